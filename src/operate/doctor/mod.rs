//! Checks a config against the live systems. It sends no call, and keeps nothing but a rotated refresh token.

mod endpoints;
mod files;
mod pulls;
mod query_run;
mod sources;
mod stamps;
mod tls;
mod triggers;

use crate::config::Config;
use serde::Serialize;
use std::{fmt::Display, time::Duration};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// It works, but not as well as it could.
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Finding {
    /// A table of the config, such as `source.erp`, or else `config` or `files`.
    pub subject: String,
    pub check: &'static str,
    pub result: Verdict,
    pub message: String,
    /// A statement that would mend it, for the database's administrator.
    pub sql: Option<String>,
}

/// The findings about one subject.
struct Report {
    subject: String,
    findings: Vec<Finding>,
}

pub async fn doctor(config: &Config) -> Vec<Finding> {
    let (sources, pulls, triggers, endpoints) = tokio::join!(
        sources::examine(config),
        pulls::examine(config),
        triggers::examine(config),
        endpoints::examine(config)
    );
    let mut reports: Vec<_> = [sources, pulls, triggers, endpoints].into_iter().flatten().collect();
    let is_reported = |text: &str| reports.iter().flat_map(|it| &it.findings).any(|it| it.message.contains(text));
    let mut rest = Report::new("config");
    for problem in super::check(config).into_iter().filter(|problem| !is_reported(&problem.0)) {
        rest.add("secrets", Verdict::Failed, problem);
    }
    reports.push(rest);
    reports.extend(files::examine(config).await);
    reports.into_iter().flat_map(|report| report.findings).collect()
}

impl Report {
    fn new(subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), findings: Vec::new() }
    }

    fn add(&mut self, check: &'static str, result: Verdict, message: impl Display) -> &mut Finding {
        let (subject, message) = (self.subject.clone(), format!("{message:#}"));
        self.findings.push_mut(Finding { subject, check, result, message, sql: None })
    }

    fn has_failed(&self) -> bool {
        self.findings.iter().any(|finding| finding.result == Verdict::Failed)
    }

    /// Fails the check unless there is a value.
    fn require<T>(&mut self, check: &'static str, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.add(check, Verdict::Failed, error)).ok()
    }
}

/// Such as `40ms`, `15s` or `2h 5m`.
fn roughly(span: Duration) -> String {
    let rounded = match span.as_secs() {
        0 => Duration::from_millis(span.subsec_millis().max(1).into()),
        seconds @ ..600 => Duration::from_secs(seconds),
        seconds @ ..172_800 => Duration::from_mins(seconds / 60),
        seconds => return format!("{} days", seconds / 86_400),
    };
    humantime::format_duration(rounded).to_string()
}
