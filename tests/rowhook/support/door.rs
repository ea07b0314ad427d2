//! A daemon with inbound hooks, and a bare HTTP client to call them with.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;

use super::{Database, PATIENCE, Process, Project, wait_for, wait_until};

pub const TOKEN: &str = "hook-token-5d1e";
pub const BEARER: (&str, &str) = ("authorization", "Bearer hook-token-5d1e");

/// The config of the hook `shop`, whose webhook `feed` goes to the endpoint `out`. By default it takes [`TOKEN`].
pub fn config(hook: &str, endpoint: &str) -> String {
    let token = format!("verify = 'token'\nsecret = '{TOKEN}'");
    let verify = if hook.contains("verify") { "" } else { &token };
    format!(
        "[listen]\ninbound = '127.0.0.1:0'\n[inbound.shop]\n{verify}\n{hook}\n\
         [webhook.feed]\nfrom = 'shop'\nendpoint = 'out'\n[endpoint.out]\n{endpoint}\n"
    )
}

pub fn compute_hmac(secret: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body).finalize().into_bytes().to_vec()
}

/// The keys of an endpoint that is the table `landed`.
pub fn table_in(db: &Database) -> String {
    format!("url = '{}'\ntable = 'landed'\n", db.admin_url())
}

/// Where a daemon takes inbound requests, once it does.
pub fn address_of(daemon: &Process) -> SocketAddr {
    wait_for("the inbound listener", || {
        let logs = daemon.logs();
        let (_, url) = logs.split_once("inbound listens on ")?;
        url.split_once("://")?.1.split_once(['\n', '"'])?.0.parse().ok()
    })
}

pub struct Door {
    pub daemon: Process,
    pub address: SocketAddr,
    pub project: Project,
}

impl Door {
    pub fn open(project: Project) -> Self {
        let daemon = project.daemon();
        Self { address: address_of(&daemon), daemon, project }
    }

    /// Its calls land in a SQLite file of the project.
    pub fn new(hook: &str) -> Self {
        Self::open(Project::new(&config(hook, "url = 'sqlite:out.db'\ntable = 'landed'")))
    }

    pub fn to_table(db: &Database, hook: &str, endpoint: &str) -> Self {
        Self::open(Project::new(&config(hook, &(table_in(db) + endpoint))))
    }

    pub fn connect(&self) -> Caller {
        Caller::new(self.address).unwrap()
    }

    #[track_caller]
    pub fn post(&self, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        self.connect().post("/in/shop", headers, body.as_ref()).unwrap()
    }

    /// Posts with the token.
    #[track_caller]
    pub fn send(&self, body: impl AsRef<[u8]>) -> Answer {
        self.post(&[BEARER], body)
    }

    /// Posts each body, and waits until no call is Pending.
    #[track_caller]
    pub fn land(&self, bodies: &[&str]) {
        for body in bodies {
            self.send(body).expect(200);
            self.settle();
        }
    }

    /// Waits until every call has had its attempt.
    #[track_caller]
    pub fn settle(&self) {
        wait_until("the calls", || {
            let failing = self.project.store_sql("SELECT error_message FROM webhook_call WHERE status = 'Fail-Retry'");
            assert!(failing.is_empty(), "{:?}", failing[0]);
            self.count("Pending") == 0
        });
    }

    pub fn count(&self, status: &str) -> i64 {
        self.project.store_number(&format!("SELECT count(*) FROM webhook_call WHERE status = '{status}'"))
    }

    /// The body of each call in the store.
    pub fn bodies(&self) -> Vec<String> {
        let rows = self.project.store_sql("SELECT body FROM webhook_call ORDER BY id");
        rows.iter().map(|row| row[0].as_str().unwrap().to_owned()).collect()
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub retry_after: Option<u64>,
    pub body: String,
}

impl Answer {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn mentions(self, text: &str) -> Self {
        assert!(self.body.contains(text), "{text:?} is not in {}", self.body);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// One connection.
pub struct Caller(pub BufReader<TcpStream>);

pub fn request(target: &str, headers: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("POST {target} HTTP/1.1\r\nhost: hooks\r\n{headers}content-length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

impl Caller {
    pub fn new(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn post(&mut self, target: &str, headers: &[(&str, &str)], body: &[u8]) -> io::Result<Answer> {
        self.write(request(target, headers, body))?;
        self.answer()
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())
    }

    pub fn answer(&mut self) -> io::Result<Answer> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let number = |name: &str| head.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
        let mut body = vec![0; number("content-length:").unwrap_or(0) as usize];
        self.0.read_exact(&mut body)?;
        let (status, body) = (head[9..12].parse().unwrap(), String::from_utf8(body).unwrap());
        Ok(Answer { status, retry_after: number("retry-after:"), body })
    }
}
