//! Email by SMTP.

use super::redact::Redactor;
use crate::config::{ConfigError, Email};
use anyhow::{Result, anyhow};
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{MessageBuilder, header::ContentType},
    transport::smtp::{
        self,
        authentication::Credentials,
        client::{Certificate, Tls, TlsParameters},
        extension::ClientId,
    },
};
use percent_encoding::percent_decode_str;
use std::time::Duration;
use tokio::time::timeout;
use uuid::Uuid;

const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_ERROR: usize = 500;

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    addressed: MessageBuilder,
    domain: String,
    redactor: Redactor,
}

impl Mailer {
    /// Reads the secret and connects to nothing. `own_name` is this host's.
    pub fn new(settings: &Email, own_name: &str) -> Result<Self, ConfigError> {
        let url = settings.url()?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let (tls, port) = match url.scheme() {
            "smtps" => (Tls::Wrapper(tls(settings, host)?), 465),
            _ if settings.uses_starttls(&url) => (Tls::Required(tls(settings, host)?), 587),
            _ => (Tls::None, 25),
        };
        let mut transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host)
            .port(url.port().unwrap_or(port))
            .tls(tls)
            .hello_name(ClientId::Domain(own_name.to_owned()));
        let mut redactor = Redactor::default();
        if let Some(password) = url.password() {
            let [user, password] = [url.username(), password].map(|part| percent_decode_str(part).decode_utf8_lossy());
            redactor.add_login(&user, &password);
            // AUTH PLAIN sends this in base64.
            redactor.add(&format!("\0{user}\0{password}"));
            transport = transport.credentials(Credentials::new(user.into_owned(), password.into_owned()));
        }
        let from = Message::builder().from(settings.from.clone()).header(ContentType::TEXT_PLAIN);
        Ok(Self {
            transport: transport.build(),
            addressed: settings.to.iter().cloned().fold(from, MessageBuilder::to),
            domain: settings.from.email.domain().to_owned(),
            redactor,
        })
    }

    pub async fn send(&self, subject: &str, text: String) -> Result<()> {
        let id = format!("<{}@{}>", Uuid::new_v4(), self.domain);
        let message = self.addressed.clone().message_id(Some(id)).subject(subject).body(text)?;
        self.finish(self.transport.send(message)).await
    }

    /// Connects and logs in, and sends nothing.
    pub async fn reach(&self) -> Result<()> {
        self.finish(self.transport.test_connection()).await
    }

    async fn finish<T>(&self, exchange: impl Future<Output = Result<T, smtp::Error>>) -> Result<()> {
        let late = |_| anyhow!("the mail server did not answer within {}", humantime::format_duration(TIMEOUT));
        let sent = timeout(TIMEOUT, exchange).await.map_err(late)?;
        sent.map(drop).map_err(|error| anyhow!(self.redactor.excerpt(&error.to_string(), LONGEST_ERROR)))
    }
}

fn tls(settings: &Email, host: &str) -> Result<TlsParameters, ConfigError> {
    let (place, mut parameters) = (&settings.place, TlsParameters::builder(host.to_owned()));
    if let Some(path) = &settings.ca_file {
        let certificates = Certificate::from_pem(&place.read("ca_file", path)?);
        parameters = parameters.add_root_certificate(certificates.map_err(|error| place.error("ca_file", error))?);
    }
    parameters.build().map_err(|error| place.error("smtp", error))
}
