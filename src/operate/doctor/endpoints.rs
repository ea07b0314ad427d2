//! Whether each endpoint and mail server can be reached.

use super::{Report, Verdict, tls};
use crate::{
    config::{Config, ConfigError},
    deliver::{Messenger, create_target},
};
use futures_util::future::join_all;

pub(super) async fn examine(config: &Config) -> Vec<Report> {
    let endpoints = config.endpoints.iter().map(async |(name, endpoint)| {
        let opened = create_target(config, endpoint);
        let mut report = reach(format!("endpoint.{name}"), opened, async |target| target.reach().await).await;
        if let Some(Ok(url)) = endpoint.table.as_ref().filter(|_| !report.has_failed()).map(|table| table.url()) {
            tls::examine(&url, &mut report).await;
        }
        report
    });
    let alerts = config.alerts.iter().map(|(name, alert)| {
        reach(format!("alert.{name}"), Messenger::open(config, alert), async |messenger| messenger.reach().await)
    });
    let (endpoints, alerts) = tokio::join!(join_all(endpoints), join_all(alerts));
    [endpoints, alerts].into_iter().flatten().collect()
}

async fn reach<T>(
    subject: String,
    opened: Result<T, ConfigError>,
    connect: impl AsyncFnOnce(T) -> Result<String, String>,
) -> Report {
    let mut report = Report::new(subject);
    if let Some(peer) = report.require("secrets", opened)
        && let Some(reached) = report.require("connect", connect(peer).await)
    {
        report.add("connect", Verdict::Ok, reached);
    }
    report
}
