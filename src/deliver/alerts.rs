//! Takes news to a person: as an email, or as one request to an endpoint. Neither waits in a queue.

use crate::{
    config::{Alert, AlertRoute, Config, ConfigError},
    model::{Action, Queued, alert::Notice, time},
    net::{self, Mailer},
    target::{Message, Target},
};
use anyhow::{Result, ensure};
use chrono::Utc;
use serde_json::json;
use std::sync::Arc;
use uuid::Uuid;

const TYPE: &str = "rowhook.alert";

pub enum Messenger {
    Email(Box<Mailer>),
    Endpoint(Arc<dyn Target>),
}

impl Messenger {
    /// Reads the secrets, and connects to nothing yet.
    pub fn open(config: &Config, alert: &Alert) -> Result<Self, ConfigError> {
        Ok(match &alert.route {
            AlertRoute::Email(email) => Self::Email(Box::new(Mailer::new(email, &net::host_name())?)),
            AlertRoute::Endpoint(name) => Self::Endpoint(super::create_target(config, &config.endpoints[name])?),
        })
    }

    /// Connects, and sends nothing. Says what worked or what failed.
    pub async fn reach(&self) -> Result<String, String> {
        match self {
            Self::Email(mailer) => match mailer.reach().await {
                Ok(()) => Ok("the mail server answers".to_owned()),
                Err(error) => Err(format!("{error:#}")),
            },
            Self::Endpoint(target) => target.reach().await,
        }
    }

    /// All of `news`, which is not empty, goes in one message.
    pub async fn send(&self, news: &[Notice]) -> Result<()> {
        let host = net::host_name();
        let paragraphs =
            news.iter().map(|notice| format!("{}.\n{}", notice.headline, notice.detail).trim_end().to_owned());
        let text = paragraphs.collect::<Vec<_>>().join("\n\n");
        match self {
            Self::Email(mailer) => {
                let more = if news.len() > 1 { format!(", and {} more", news.len() - 1) } else { String::new() };
                mailer.send(&format!("rowhook on {host}: {}{more}", news[0].headline), text + "\n").await
            }
            Self::Endpoint(target) => {
                let (id, now) = (Uuid::new_v4().to_string(), Utc::now());
                // Chat services read `<…>` in `text` as a mention or a link.
                let text = format!("rowhook on {host}: {text}").replace('&', "&amp;").replace('<', "&lt;");
                let data = json!({ "host": host, "alerts": news });
                let body = json!({ "type": TYPE, "timestamp": time::format(now), "text": text, "data": data });
                let call = Queued::unstored(&id, TYPE, Action::Create, &news[0].subject, body.to_string(), now);
                let reply = target.send(Message { id: &id, calls: &[call] }).await;
                ensure!(reply.code.is_success(), reply.summary());
                Ok(())
            }
        }
    }
}
