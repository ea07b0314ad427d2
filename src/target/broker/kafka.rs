//! A Kafka topic. A record's id is the key, so its messages share a partition.

use super::{Deadline, Publisher, acknowledged, attributes, refused};
use crate::{
    config::{self, ConfigError, Sasl},
    model::{Code, Queued, Reply},
    net::{self, Redactor},
};
use futures_util::future::BoxFuture;
use rdkafka::{
    ClientConfig, ClientContext,
    error::{KafkaError, RDKafkaErrorCode},
    message::{Header, OwnedHeaders},
    producer::{BaseProducer, DeliveryFuture, FutureProducer, FutureRecord, Producer},
};
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{
    task::spawn_blocking,
    time::{timeout, timeout_at},
};

const SETTINGS: [(&str, &str); 10] = [
    ("client.id", "rowhook"),
    ("enable.idempotence", "true"),
    ("acks", "all"),
    // As the Java client does it.
    ("partitioner", "murmur2_random"),
    // A whole batch is handed over at once, so there is little to wait for.
    ("linger.ms", "1"),
    // The endpoint's timeout and the topic's size limit apply instead.
    ("message.timeout.ms", "0"),
    ("message.max.bytes", "1000000000"),
    // Firewalls forget idle connections without a word.
    ("connections.max.idle.ms", "50000"),
    ("reconnect.backoff.max.ms", "1000"),
    ("enable.metrics.push", "false"),
];
/// A producer that is looking up a host cannot be closed until that ends.
const CLOSING: Duration = Duration::from_secs(1);

pub struct Kafka {
    config: ClientConfig,
    addresses: String,
    is_encrypted: bool,
    topic: String,
    redactor: Redactor,
    /// Kept only after an attempt in which every message was answered. It would go on retrying the others.
    idle: Mutex<Option<Session>>,
}

struct Session {
    producer: FutureProducer<Trouble>,
    trouble: Trouble,
}

/// The latest reason why a connection failed. librdkafka keeps trying, so a message itself only times out.
#[derive(Clone, Default)]
struct Trouble(Arc<Mutex<Option<Reply>>>);

impl Kafka {
    pub fn new(settings: &config::Broker) -> Result<Self, ConfigError> {
        let (url, connection, login) = (&settings.url, settings.connection, settings.login()?);
        let (mut config, mut redactor) = (ClientConfig::new(), Redactor::default());
        config.extend(SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())));
        // A topic that is missing is then reported as such, before the attempt runs out of time.
        config.set("topic.metadata.propagation.max.ms", (connection.timeout.as_millis() / 3).min(30_000).to_string());
        let transport = if url.is_encrypted { "ssl" } else { "plaintext" };
        config.set("security.protocol", format!("{}{transport}", if login.is_some() { "sasl_" } else { "" }));
        if let Some((username, password)) = login {
            redactor.add_login(&username, &password);
            let mechanism = match settings.keys.sasl.unwrap_or_default() {
                Sasl::Plain => "PLAIN",
                Sasl::ScramSha256 => "SCRAM-SHA-256",
                Sasl::ScramSha512 => "SCRAM-SHA-512",
            };
            config.set("sasl.mechanism", mechanism).set("sasl.username", username).set("sasl.password", password);
        }
        let files = [
            ("ssl.ca.location", connection.ca_file.as_ref()),
            ("ssl.certificate.location", connection.client_cert.as_ref()),
            ("ssl.key.location", connection.client_key.as_ref().or(connection.client_cert.as_ref())),
        ];
        for (name, file) in files.into_iter().filter_map(|(name, file)| Some((name, file?))) {
            config.set(name, connection.place.path(file).to_string_lossy());
        }
        redactor.add_unless_a_word(&url.path);
        // Without hosts, it reads the certificates and connects to nothing.
        let unusable = |error: KafkaError| connection.place.error("", redactor.excerpt(&error.to_string(), 1_000));
        config.create::<BaseProducer>().map_err(unusable)?;
        config.set("bootstrap.servers", url.addresses());
        Ok(Self {
            config,
            addresses: url.addresses(),
            is_encrypted: url.is_encrypted,
            topic: url.path.clone(),
            redactor,
            idle: Mutex::default(),
        })
    }

    async fn send(&self, calls: &[&Queued], deadline: Deadline) -> Result<Vec<Reply>, Reply> {
        let kept = self.idle.lock().unwrap().take();
        let session = kept.map_or_else(|| Session::open(&self.config), Ok)?;
        let deliveries: Vec<_> = calls.iter().map(|call| session.enqueue(&self.topic, call)).collect();
        let mut replies = Vec::new();
        for delivery in deliveries {
            replies.push(match delivery {
                Ok(delivery) => match timeout_at(deadline.at, delivery).await {
                    Ok(Ok(Ok(at))) => acknowledged(format!("partition {}, offset {}", at.partition, at.offset)),
                    Ok(Ok(Err((error, _)))) => verdict(&error),
                    _ => session.trouble.or_timeout(deadline),
                },
                Err(error) => verdict(&error),
            });
        }
        if replies.iter().all(|reply| reply.code.is_success() || reply.code == Code::Unsendable) {
            session.trouble.0.lock().unwrap().take();
            *self.idle.lock().unwrap() = Some(session);
        } else {
            let _ = timeout(CLOSING, spawn_blocking(move || drop(session))).await;
        }
        Ok(replies)
    }

    /// Whether the topic exists.
    async fn look(&self, deadline: Deadline) -> Result<bool, Reply> {
        let (session, topic) =
            (Session::open(self.config.clone().set("allow.auto.create.topics", "false"))?, self.topic.clone());
        let look = move || {
            let found = session.producer.client().fetch_metadata(Some(&topic), deadline.limit);
            let found = found.map_err(|_| session.trouble.or_timeout(deadline))?;
            match found.topics().iter().find_map(|topic| topic.error()).map(RDKafkaErrorCode::from) {
                None => Ok(true),
                Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(false),
                Some(code) => Err(refused(code.to_string())),
            }
        };
        spawn_blocking(look).await.map_err(|error| refused(error.to_string()))?
    }

    fn redacted(&self, reply: Reply) -> Reply {
        if reply.code.is_success() { reply } else { Reply::new(reply.code, self.redactor.excerpt(&reply.text, 1_000)) }
    }
}

impl Publisher for Kafka {
    fn publish<'a>(&'a self, calls: &'a [&'a Queued], deadline: Deadline) -> BoxFuture<'a, Vec<Reply>> {
        Box::pin(async move {
            let replies = self.send(calls, deadline).await.unwrap_or_else(|reply| vec![reply; calls.len()]);
            replies.into_iter().map(|reply| self.redacted(reply)).collect()
        })
    }

    fn reach(&self, deadline: Deadline) -> BoxFuture<'_, Result<String, String>> {
        Box::pin(async move {
            let (addresses, manner) = (&self.addresses, if self.is_encrypted { "over TLS" } else { "without TLS" });
            match self.look(deadline).await {
                Ok(true) => Ok(format!("{addresses} answers {manner}, and has the topic")),
                Ok(false) => Ok(format!("{addresses} answers {manner}, but does not have the topic yet")),
                Err(reply) => Err(format!("{addresses}: {}", self.redacted(reply).text)),
            }
        })
    }
}

impl Session {
    fn open(config: &ClientConfig) -> Result<Self, Reply> {
        let trouble = Trouble::default();
        Ok(Self { producer: config.create_with_context(trouble.clone()).map_err(|error| verdict(&error))?, trouble })
    }

    fn enqueue(&self, topic: &str, call: &Queued) -> Result<DeliveryFuture, KafkaError> {
        let add =
            |headers: OwnedHeaders, (key, value): (_, String)| headers.insert(Header { key, value: Some(&value) });
        let headers = attributes(call).into_iter().fold(OwnedHeaders::new(), add);
        let record = FutureRecord::to(topic).key(&call.record_id).payload(&call.body).headers(headers);
        self.producer.send_result(record).map_err(|(error, _)| error)
    }
}

impl Trouble {
    fn or_timeout(&self, deadline: Deadline) -> Reply {
        self.0.lock().unwrap().clone().unwrap_or_else(|| net::timed_out(deadline.limit))
    }
}

impl ClientContext for Trouble {
    fn error(&self, error: KafkaError, reason: &str) {
        let code = match error.rdkafka_error_code() {
            // It follows a more telling error.
            Some(RDKafkaErrorCode::AllBrokersDown) => return,
            Some(RDKafkaErrorCode::Resolve) => "dns",
            Some(RDKafkaErrorCode::SSL) => "tls",
            // A handshake that fails is sometimes reported as a transport failure.
            Some(RDKafkaErrorCode::BrokerTransportFailure) if reason.contains("SSL routines") => "tls",
            Some(RDKafkaErrorCode::BrokerTransportFailure) => "connect",
            _ => "broker",
        };
        *self.0.lock().unwrap() = Some(Reply::new(Code::Unreachable(code), reason));
    }
}

fn verdict(error: &KafkaError) -> Reply {
    use RDKafkaErrorCode::{InvalidDifferentRecord, InvalidRecord, MessageBatchTooLarge, MessageSizeTooLarge};
    match error.rdkafka_error_code() {
        Some(code @ (MessageSizeTooLarge | MessageBatchTooLarge | InvalidRecord | InvalidDifferentRecord)) => {
            Reply::new(Code::Unsendable, code.to_string())
        }
        code => refused(code.map_or_else(|| error.to_string(), |code| code.to_string())),
    }
}
