//! Connecting to PostgreSQL.

use super::{
    Driver,
    tunnel::{Stream, Upstream, reject_unencrypted_server},
};
use crate::config::{ServerUrl, TlsMode};
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use std::io;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use url::Url;

/// The message's length, and the code 80877103.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

impl Driver for PgConnectOptions {
    fn from_server_url(url: &ServerUrl) -> sqlx::Result<Self> {
        // Only from a URL does sqlx take raw `options`, and look up the resulting login in the password file.
        let (port, host_address) = (Some(url.port.to_string()), url.host_address.map(|address| address.to_string()));
        // libpq looks up a socket as `localhost`.
        let host = url.host.clone().or_else(|| url.socket.as_ref().map(|_| "localhost".to_owned()));
        let parameters = [
            ("host", &host),
            ("host", &url.socket),
            ("hostaddr", &host_address),
            ("port", &port),
            ("user", &url.user),
            ("password", &url.password),
            ("dbname", &url.database),
            ("application_name", &url.application_name),
        ];
        let parameters = parameters.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let parameters = parameters.chain(url.options.iter().map(|options| ("options", options)));
        let mut options = Self::from_url(&Url::parse_with_params("postgres://", parameters).expect("a valid base"))?
            .statement_cache_capacity(url.statement_cache_capacity)
            // PgBouncer refuses `extra_float_digits` at start-up.
            .extra_float_digits(None)
            .ssl_mode(match url.tls.mode {
                TlsMode::Disable => PgSslMode::Disable,
                TlsMode::Prefer => PgSslMode::Prefer,
                _ => PgSslMode::Require,
            });
        if let Some((certificate, key)) = &url.tls.client_identity {
            let [certificate, key] = [certificate, key].map(|file| url.place.path(&file.path));
            options = options.ssl_client_cert(certificate).ssl_client_key(key);
        }
        Ok(if options.get_application_name().is_some() { options } else { options.application_name("rowhook") })
    }

    fn require_tls(self) -> Self {
        self.ssl_mode(PgSslMode::Require)
    }

    fn route_to_tunnel(self, address: &str) -> Self {
        self.socket(address).ssl_mode(PgSslMode::Disable)
    }

    fn get_socket_path(&self, address: &str) -> String {
        format!("{address}/.s.PGSQL.{}", self.get_port())
    }

    async fn start_tls(_: &mut Stream, upstream: &Upstream) -> io::Result<Stream> {
        let mut server = upstream.connect().await?;
        server.write_all(&SSL_REQUEST).await?;
        match server.read_u8().await? {
            b'S' => upstream.perform_handshake(server).await,
            _ => Err(reject_unencrypted_server()),
        }
    }

    fn encode_error(error: &io::Error) -> Vec<u8> {
        // A pool retries 57P03, as it does a direct connection that is refused.
        let code = if error.kind() == io::ErrorKind::ConnectionRefused { "57P03" } else { "08001" };
        let fields = format!("SFATAL\0C{code}\0M{error}\0\0");
        [b"E", &(fields.len() as u32 + 4).to_be_bytes()[..], fields.as_bytes()].concat()
    }

    fn explain_protocol_error(message: &str) -> Option<String> {
        let advice = "use scram-sha-256, md5, password, cert or peer for this login in pg_hba.conf";
        message.contains("authentication method").then(|| format!("{message}; {advice}"))
    }
}
