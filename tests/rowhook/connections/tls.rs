//! A URL that asks for TLS never connects in clear text, and trusts only what it names.

use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

use super::servers::TlsServer;
use super::{Role, assert_omits, get_tls_finding};
use crate::support::database::READER_PASSWORD;
use crate::support::{Authority, Database, Engine, Project, wait_until};

/// A project in which `other.pem` is an unrelated CA, and both `ca.pem` and the system's roots are `ca_file`.
fn create_project(role: Role, url: &str, ca_file: &Path) -> Project {
    let mut project = role.create_project(url);
    project.write("other.pem", Authority::generate().pem());
    project.write("ca.pem", std::fs::read(ca_file).unwrap());
    project.set_env("SSL_CERT_FILE", ca_file);
    project
}

#[track_caller]
fn assert_handshake_fails(project: &Project) {
    assert_omits(&project.run(&["doctor"]).expect_code(1).mentions(&["invalid peer certificate"]), &["s3cret"]);
}

on_engines!(a_server_without_tls_is_refused: postgres, pgbouncer, mariadb);
fn a_server_without_tls_is_refused(db: &Database) {
    let queries = "ssl=true ssl=1 ssl_mode=REQUIRED sslMode=VERIFY_CA useSSL=true requiressl=1 tls=true \
                   ssl_verify_cert=true ssl-verify-server-cert=on sslrootcert=system ssl_ca=ca.pem \
                   sslmode=prefer&sslrootcert=ca.pem";
    for query in queries.split(' ') {
        for role in Role::list_for(db.url()) {
            let project = role.create_project(&format!("{}?{query}", db.url()));
            project.write("ca.pem", Authority::generate().pem());
            project.run(&["doctor"]).expect_code(1).mentions(&["does not support TLS"]);
        }
    }
    let finding = get_tls_finding(&Role::Source.create_project(db.url()));
    assert!(finding.starts_with("ok: not encrypted"), "{finding}");
}

#[test]
fn postgres_is_verified() {
    let Some(server) = TlsServer::start_postgres() else { return };
    assert_verification(&server);
    assert_delivery(&server, "sslmode=verify-full", true);

    let url = server.format_url("127.0.0.1", "ssl=true");
    let mut project = create_project(Role::Source, &url, &server.path("ca.pem"));
    project.remove_env("ROWHOOK_STORE__URL");
    project.set_env("PGSSLMODE", "verify-full");
    assert_handshake_fails(&project);

    // As `openssl req -x509` makes it.
    let (mut params, key) = (CertificateParams::new(["localhost".to_owned()]).unwrap(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = server.write("server.pem", &params.self_signed(&key).unwrap().pem());
    server.write("server.key", &key.serialize_pem());
    server.open_session().execute("SELECT pg_reload_conf()");
    let url = server.format_url("localhost", "sslmode=verify-full&sslrootcert=ca.pem");
    let project = create_project(Role::Source, &url, &certificate);
    wait_until("the self-signed certificate", || project.run(&["doctor"]).code == Some(0));
    assert_handshake_fails(&create_project(Role::Source, &url, &server.path("ca.pem")));
}

#[test]
fn mariadb_is_verified() {
    let Some(server) = TlsServer::start_mariadb() else { return };
    assert_verification(&server);
    assert_delivery(&server, "ssl-mode=VERIFY_IDENTITY", false);
}

fn assert_verification(server: &TlsServer) {
    for &role in Role::list_for(&server.format_url("", "")) {
        let create = |host, query| create_project(role, &server.format_url(host, query), &server.path("ca.pem"));
        for (host, query) in [
            ("localhost", "sslmode=verify-full&sslrootcert=other.pem"),
            ("localhost", "sslmode=verify-ca&sslrootcert=other.pem"),
            ("localhost", "sslmode=require&sslrootcert=other.pem"),
            ("localhost", "ssl-ca=other.pem"),
            ("127.0.0.1", "sslmode=verify-full&sslrootcert=ca.pem"),
            ("127.0.0.1", "sslrootcert=system"),
        ] {
            assert_handshake_fails(&create(host, query));
        }
        // 0.0.0.0 reaches this machine, but is no loopback address.
        for (host, query, expected) in [
            (
                "localhost",
                "sslmode=verify-full&sslrootcert=ca.pem",
                "ok: encrypted, and verified against ca.pem for this",
            ),
            ("localhost", "sslrootcert=system", "ok: encrypted, and verified against the system's"),
            ("0.0.0.0", "sslmode=require&sslrootcert=ca.pem", "ok: encrypted, and verified against ca.pem for any"),
            ("0.0.0.0", "sslmode=verify-ca", "warning: encrypted, and verified against the system's"),
            ("0.0.0.0", "", "warning: encrypted, but the certificate is not verified"),
            ("0.0.0.0", "sslmode=disable", "warning: not encrypted"),
        ] {
            let finding = get_tls_finding(&create(host, query));
            assert!(finding.starts_with(expected), "{role:?} with {query}: {finding}");
        }
    }

    let (certificate, key) = server.authority.issue_pem(&["certified"]);
    for (query, code) in [
        ("ssl-ca=ca.pem", 1),
        ("ssl-ca=ca.pem&sslcert=client.pem&sslkey=client.key", 0),
        ("sslcert=client.pem&sslkey=client.key", 0),
    ] {
        let url = server.format_url("localhost", query).replace("admin", "certified");
        let project = create_project(Role::Source, &url, &server.path("ca.pem"));
        project.write("client.pem", &certificate);
        project.write("client.key", &key);
        project.run(&["doctor"]).expect_code(code);
    }
}

/// Copies 3 MB from an outbox into a table, with every connection verified.
fn assert_delivery(server: &TlsServer, mode: &str, is_store: bool) {
    let url = server.format_url("localhost", &format!("{mode}&ssl-ca={}", server.path("ca.pem").display()));
    let mut project = Project::new(&format!(
        "[source.erp]\nurl = '{url}'\n[user_event.notes]\nsource = 'erp'\ntable = 'notes'\ncolumns = ['body']\n\
         [endpoint.copy]\nurl = '{url}'\ntable = 'copy'\n\
         [webhook.copy]\nfrom = 'notes'\nendpoint = 'copy'\npayload = 'record'"
    ));
    if is_store {
        project.set_env("ROWHOOK_STORE__URL", &url);
    }
    let mut session = server.open_session();
    session.execute("CREATE TABLE notes (id int PRIMARY KEY, body text)");
    session.execute(&project.ok(&["triggers", "notes"]).stdout.replace("GRANT ", "-- GRANT "));
    let daemon = project.daemon();
    (0..50).for_each(|id| session.execute(&format!("INSERT INTO notes VALUES ({id}, repeat('x', 60000))")));
    let sql = "SELECT sum(length(body)) FROM copy";
    wait_until("the copy", || session.try_rows(sql).is_ok_and(|rows| rows[0][0] == "3000000"));
    daemon.stop();
}

/// MySQL generates a CA of its own, and its plugins take the password itself over TLS.
#[test]
fn mysql_is_verified_with_each_plugin() {
    let Some(db) = Database::create(Engine::MySql) else { return };
    let ca_file = Path::new(&db.value("SELECT @@datadir")).join("ca.pem");
    let create = |url: &str, query| create_project(Role::Source, &format!("{url}?{query}"), &ca_file);
    assert_handshake_fails(&create(db.url(), "ssl-mode=VERIFY_CA&ssl-ca=other.pem"));
    assert_handshake_fails(&create(db.url(), "ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem"));
    // The second login with `caching_sha2_password` is served from the cache.
    for plugin in ["caching_sha2_password", "sha256_password"] {
        db.execute(&format!("ALTER USER {} IDENTIFIED WITH {plugin} BY '{READER_PASSWORD}'", db.name));
        for _ in 0..2 {
            let finding = get_tls_finding(&create(db.url(), "ssl-ca=ca.pem"));
            assert!(finding.starts_with("ok: encrypted, and verified"), "{finding}");
        }
        let wrong_password = create(&db.url().replace(READER_PASSWORD, "wrong"), "ssl-ca=ca.pem");
        wrong_password.run(&["doctor"]).expect_code(1).mentions(&["Access denied"]);
    }
}
