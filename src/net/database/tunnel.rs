//! TLS on behalf of sqlx, which always adds the system's roots to the trusted certificates and accepts neither a TLS
//! configuration nor a socket of ours. It connects to a Unix socket in this process instead, and each connection is
//! relayed over TLS. No byte of the login is passed on before the server's certificate is verified.

use super::Driver;
use crate::config::{ConfigError, ServerUrl};
use rustls::{ClientConfig, pki_types::ServerName};
use std::{io, process, sync::Arc, time::Duration};
use tokio::{
    io::{AsyncWriteExt, copy, split},
    net::{TcpStream, UnixListener, UnixStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsConnector;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub type Stream = Box<dyn crate::net::Stream>;

/// Accepts connections until it is dropped. Those that are open then stay open.
pub struct Tunnel {
    pub address: String,
    _stop: DropGuard,
}

/// The server at the other end.
pub struct Upstream {
    pub url: Arc<ServerUrl>,
    connector: TlsConnector,
    server_name: ServerName<'static>,
}

impl Tunnel {
    pub fn start<O: Driver>(options: &O, upstream: Upstream) -> io::Result<Self> {
        // An abstract socket needs no writable directory, and leaves no file after a crash.
        let address = format!("\0rowhook-{}", Uuid::new_v4().simple());
        let (listener, stop) = (UnixListener::bind(options.get_socket_path(&address))?, CancellationToken::new());
        tokio::spawn(stop.clone().run_until_cancelled_owned(accept_clients::<O>(listener, upstream.into())));
        Ok(Self { address, _stop: stop.drop_guard() })
    }
}

impl Upstream {
    pub fn new(url: Arc<ServerUrl>, config: ClientConfig) -> Result<Self, ConfigError> {
        let name = url.tls.server_name.clone().or_else(|| url.host.clone()).unwrap_or_default();
        let server_name = name.try_into().map_err(|_| url.place.error("url", "the host is no valid name for TLS"))?;
        Ok(Self { url, connector: Arc::new(config).into(), server_name })
    }

    pub async fn connect(&self) -> io::Result<Stream> {
        let url = &self.url;
        let stream = match (&url.socket, url.host_address) {
            (Some(path), _) => return Ok(Box::new(UnixStream::connect(path).await?)),
            (_, Some(address)) => TcpStream::connect((address, url.port)).await?,
            _ => TcpStream::connect((url.host.as_deref().unwrap_or_default(), url.port)).await?,
        };
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }

    pub async fn perform_handshake(&self, server: Stream) -> io::Result<Stream> {
        let trusted = self.url.tls.root_certificates.as_ref().map_or("the system's certificates", |file| &file.label);
        let explain = |error| io::Error::other(format!("the TLS handshake failed, trusting only {trusted}: {error}"));
        let stream = self.connector.connect(self.server_name.clone(), server).await.map_err(explain)?;
        Ok(Box::new(stream))
    }
}

pub fn reject_unencrypted_server() -> io::Error {
    io::Error::other("`url` requires TLS: server does not support TLS")
}

async fn accept_clients<O: Driver>(listener: UnixListener, upstream: Arc<Upstream>) {
    loop {
        match listener.accept().await {
            // An abstract socket has no permissions, and another process must not use the client certificate.
            Ok((client, _)) if client.peer_cred().is_ok_and(|peer| peer.pid() == Some(process::id() as i32)) => {
                tokio::spawn(relay::<O>(Box::new(client), upstream.clone()));
            }
            Ok(_) => {}
            Err(_) => sleep(ACCEPT_BACKOFF).await,
        }
    }
}

/// Ends when either side closes, so that dropping a connection closes the one to the server.
async fn relay<O: Driver>(mut client: Stream, upstream: Arc<Upstream>) -> io::Result<()> {
    let started = timeout(HANDSHAKE_TIMEOUT, O::start_tls(&mut client, &upstream)).await;
    let server = match started.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
        Ok(server) => server,
        Err(error) => {
            client.write_all(&O::encode_error(&error)).await?;
            // Closing first would fail the client's next write, before it has read the error.
            return copy(&mut client, &mut tokio::io::sink()).await.map(drop);
        }
    };
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (split(client), split(server));
    tokio::select! {
        result = copy(&mut from_server, &mut to_client) => result.map(drop),
        result = copy(&mut from_client, &mut to_server) => result.map(drop),
    }
}
