//! Database servers of a test's own, which offer TLS for the name `localhost`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::database::Session;
use crate::support::{Authority, Process, provided, wait_until};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

/// The login `admin` needs the password `s3cret` over TCP, and `certified` a client certificate from `authority`.
pub struct TlsServer {
    pub authority: Authority,
    pub port: u16,
    scheme: &'static str,
    process: Option<Process>,
    directory: TempDir,
}

impl TlsServer {
    pub fn start_postgres() -> Option<Self> {
        let programs = PathBuf::from(provided("ROWHOOK_TEST_POSTGRES_BIN", "PostgreSQL's programs")?);
        let mut server = Self::prepare("postgres");
        let rules = "local all all trust\nhostssl all certified all trust clientcert=verify-ca\n\
                     host all admin all scram-sha-256\n";
        let initdb = format!(
            "-D data --no-sync --encoding UTF8 --locale C --username admin --pwfile {}",
            server.write("password", "s3cret").display()
        );
        server.spawn(&programs.join("initdb"), &initdb).wait().success();
        server.write("data/pg_hba.conf", rules);
        let arguments = format!(
            "-D data -h 127.0.0.1 -p {} -k {} -c fsync=off -c ssl=on -c ssl_cert_file=../server.pem \
             -c ssl_key_file=../server.key -c ssl_ca_file=../ca.pem",
            server.port,
            server.path("").display()
        );
        server.serve(&programs.join("postgres"), &arguments, "ready to accept connections");
        server.open_session().execute("CREATE ROLE certified LOGIN SUPERUSER");
        Some(server)
    }

    pub fn start_mariadb() -> Option<Self> {
        provided("ROWHOOK_TEST_MARIADB", "MariaDB's programs")?;
        let mut server = Self::prepare("mariadb");
        let directory = server.path("").display().to_string();
        let options = format!("--no-defaults --datadir={directory}data --innodb-log-file-size=4M --skip-name-resolve");
        server.spawn("mariadb-install-db".as_ref(), &format!("{options} --skip-test-db")).wait().success();
        server.write(
            "logins.sql",
            "CREATE DATABASE postgres;\nGRANT ALL ON *.* TO admin IDENTIFIED BY 's3cret';\n\
             GRANT ALL ON *.* TO certified IDENTIFIED BY 's3cret' REQUIRE X509;\n",
        );
        let arguments = format!(
            "{options} --bind-address=127.0.0.1 --port={} --socket={directory}socket --init-file={directory}logins.sql \
             --ssl-cert={directory}server.pem --ssl-key={directory}server.key --ssl-ca={directory}ca.pem",
            server.port
        );
        server.serve("mariadbd".as_ref(), &arguments, "ready for connections");
        Some(server)
    }

    pub fn format_url(&self, host: &str, query: &str) -> String {
        format!("{}://admin:s3cret@{host}:{}/postgres?{query}", self.scheme, self.port)
    }

    pub fn open_session(&self) -> Session {
        Session::open(&self.format_url("127.0.0.1", ""))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes a file that only the server's user can read.
    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        let (path, owner) = (self.path(name), self.directory.path().metadata().unwrap());
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        chown(&path, Some(owner.uid()), Some(owner.gid())).unwrap();
        path
    }

    fn prepare(scheme: &'static str) -> Self {
        let (authority, directory) = (Authority::generate(), TempDir::new().unwrap());
        if directory.path().metadata().unwrap().uid() == 0 {
            chown(directory.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        // Below the ports of outgoing connections and those of `support::server`.
        let mut ports = std::iter::repeat_with(|| fastrand::u16(7_000..10_000));
        let port = ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap();
        let server = Self { authority, port, scheme, process: None, directory };
        let (certificate, key) = server.authority.issue_pem(&["localhost"]);
        for (name, pem) in [("ca.pem", server.authority.pem()), ("server.pem", certificate), ("server.key", key)] {
            server.write(name, &pem);
        }
        server
    }

    fn serve(&mut self, program: &Path, arguments: &str, ready_message: &str) {
        let process = self.spawn(program, arguments);
        wait_until("the server", || process.logs().contains(ready_message));
        self.process = Some(process);
    }

    fn spawn(&self, program: &Path, arguments: &str) -> Process {
        let (mut command, owner) = (Command::new(program), self.directory.path().metadata().unwrap());
        command.args(arguments.split(' ')).current_dir(&self.directory).uid(owner.uid()).gid(owner.gid());
        Process::spawn(&mut command)
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        // PostgreSQL has child processes to end.
        if let Some(mut process) = self.process.take().filter(|_| self.scheme == "postgres") {
            process.signal(libc::SIGQUIT);
            process.wait();
        }
    }
}
