//! Connecting to MySQL and MariaDB.

use super::{
    Driver,
    tunnel::{Stream, Upstream, reject_unencrypted_server},
};
use crate::config::{ServerUrl, TlsMode};
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use std::io;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// The capability CLIENT_SSL, as a bit of the second byte of the flags.
const SSL_FLAG: u8 = 0x08;
/// An SSLRequest is this prefix of the handshake response.
const SSL_REQUEST_BYTES: usize = 32;
const OK_HEADER: u8 = 0x00;
const ERROR_HEADER: u8 = 0xff;
/// The replies of `caching_sha2_password`, and the request to switch to `sha256_password`.
const FAST_AUTH_SUCCESS: &[u8] = b"\x01\x03";
const FULL_AUTH_REQUEST: &[u8] = b"\x01\x04";
const SHA256_AUTH_SWITCH: &[u8] = b"\xfesha256_password\0";

struct Packet {
    sequence_id: u8,
    payload: Vec<u8>,
}

impl Driver for MySqlConnectOptions {
    fn from_server_url(url: &ServerUrl) -> sqlx::Result<Self> {
        let mut options = Self::new()
            .port(url.port)
            .charset("utf8mb4")
            .timezone("+00:00".to_owned())
            .statement_cache_capacity(url.statement_cache_capacity)
            .ssl_mode(match url.tls.mode {
                TlsMode::Disable => MySqlSslMode::Disabled,
                TlsMode::Prefer => MySqlSslMode::Preferred,
                _ => MySqlSslMode::Required,
            });
        type Setter = fn(MySqlConnectOptions, &str) -> MySqlConnectOptions;
        let setters: [(_, Setter); _] = [
            (&url.host, Self::host),
            (&url.socket, |options, path| options.socket(path)),
            (&url.user, Self::username),
            (&url.password, Self::password),
            (&url.database, Self::database),
            (&url.collation, Self::collation),
            (&url.tls.server_name, Self::tls_sni_servername),
        ];
        for (value, set) in setters {
            options = value.as_deref().into_iter().fold(options, set);
        }
        if let Some((certificate, key)) = &url.tls.client_identity {
            options = options.ssl_client_cert(url.place.path(&certificate.path));
            options = options.ssl_client_key(url.place.path(&key.path));
        }
        Ok(options)
    }

    fn require_tls(self) -> Self {
        self.ssl_mode(MySqlSslMode::Required)
    }

    fn route_to_tunnel(self, address: &str) -> Self {
        self.socket(address).ssl_mode(MySqlSslMode::Disabled)
    }

    fn get_socket_path(&self, address: &str) -> String {
        address.to_owned()
    }

    async fn start_tls(client: &mut Stream, upstream: &Upstream) -> io::Result<Stream> {
        let mut server = upstream.connect().await?;
        let greeting = Packet::read(&mut server).await?;
        if let [ERROR_HEADER, _, _, message @ ..] = &greeting.payload[..] {
            return Err(io::Error::other(String::from_utf8_lossy(message)));
        }
        // The server's version ends in NUL. The connection id, 8 bytes of the nonce and a filler precede the flags.
        let flags = greeting.payload.iter().position(|byte| *byte == 0).and_then(|end| greeting.payload.get(end + 15));
        if flags.is_none_or(|flags| flags & SSL_FLAG == 0) {
            return Err(reject_unencrypted_server());
        }
        greeting.write(client).await?;
        let Packet { sequence_id, mut payload } = Packet::read(client).await?;
        payload.get(..SSL_REQUEST_BYTES).ok_or(io::ErrorKind::InvalidData)?;
        payload[1] |= SSL_FLAG;
        Packet { sequence_id, payload: payload[..SSL_REQUEST_BYTES].to_vec() }.write(&mut server).await?;
        let mut server = upstream.perform_handshake(server).await?;
        Packet { sequence_id: sequence_id.wrapping_add(1), payload }.write(&mut server).await?;
        relay_authentication(client, &mut server, upstream.url.password.as_deref().unwrap_or_default()).await?;
        Ok(server)
    }

    fn encode_error(error: &io::Error) -> Vec<u8> {
        const CONNECTION_ERROR: u16 = 2002;
        let message = format!("#08001{error}");
        let payload = [&[ERROR_HEADER], &CONNECTION_ERROR.to_le_bytes()[..], message.as_bytes()].concat();
        Packet { sequence_id: 0, payload }.encode()
    }

    fn explain_protocol_error(message: &str) -> Option<String> {
        let plugin = match message.split_once("unknown authentication plugin: ") {
            Some((_, plugin)) => plugin.split(' ').next()?,
            None => message.contains("mysql_cleartext_plugin").then_some("mysql_clear_password")?,
        };
        Some(format!(
            "the login needs the authentication plugin `{plugin}`, which is not supported; \
             change it to mysql_native_password, or on MySQL to caching_sha2_password"
        ))
    }
}

/// Relays packets until the server accepts or rejects the login. Over TLS the SHA-256 plugins expect the password
/// itself, where sqlx, which sees no TLS, would ask for an RSA key. So those requests are answered here.
async fn relay_authentication(client: &mut Stream, server: &mut Stream, password: &str) -> io::Result<()> {
    loop {
        let request = Packet::read(server).await?;
        if request.payload == FULL_AUTH_REQUEST || request.payload.starts_with(SHA256_AUTH_SWITCH) {
            let payload = [password.as_bytes(), b"\0"].concat();
            Packet { sequence_id: request.sequence_id.wrapping_add(1), payload }.write(server).await?;
            continue;
        }
        request.write(client).await?;
        match &request.payload[..] {
            [OK_HEADER | ERROR_HEADER, ..] => return Ok(()),
            FAST_AUTH_SUCCESS => {}
            _ => Packet::read(client).await?.write(server).await?,
        }
    }
}

impl Packet {
    async fn read(stream: &mut Stream) -> io::Result<Self> {
        let header = stream.read_u32_le().await?;
        let mut payload = vec![0; header as usize & 0xff_ffff];
        stream.read_exact(&mut payload).await?;
        Ok(Self { sequence_id: (header >> 24) as u8, payload })
    }

    fn encode(&self) -> Vec<u8> {
        [&(self.payload.len() as u32).to_le_bytes()[..3], &[self.sequence_id], &self.payload].concat()
    }

    async fn write(&self, stream: &mut Stream) -> io::Result<()> {
        stream.write_all(&self.encode()).await?;
        stream.flush().await
    }
}
