//! Connections to databases.

mod dropped_packets;
mod logins;
mod parameters;
mod servers;
mod sqlite_owners;
mod tls;

use serde_json::Value;

use crate::support::{Output, Project};

/// What a database URL can be used for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Source,
    Target,
    Store,
}

impl Role {
    /// The roles that the engine of `url` can have.
    fn list_for(url: &str) -> &'static [Self] {
        let is_mysql = url.starts_with("mysql") || url.starts_with("mariadb");
        if is_mysql { &[Self::Source, Self::Target] } else { &[Self::Source, Self::Target, Self::Store] }
    }

    /// A project that has `url` in this role and nothing else. Only `check` and the commands that connect read it.
    fn create_project(self, url: &str) -> Project {
        let mut project = Project::new(match self {
            Self::Source => "[source.erp]\nurl = { env = 'URL' }",
            Self::Target => "[endpoint.copy]\nurl = { env = 'URL' }\ntable = 'copy'",
            Self::Store => "[store]\nurl = { env = 'URL' }",
        });
        project.remove_env("ROWHOOK_STORE__URL");
        project.set_env("URL", url);
        project
    }
}

/// Runs `doctor`, which must pass, and returns its `tls` finding like `ok: …`.
#[track_caller]
fn get_tls_finding(project: &Project) -> String {
    let findings = project.json(&["doctor"]);
    let finding = findings.iter().find(|finding| finding["check"] == "tls").unwrap_or(&Value::Null);
    format!("{}: {}", finding["result"], finding["message"]).replace('"', "")
}

#[track_caller]
fn assert_omits(output: &Output, secrets: &[&str]) {
    assert!(!secrets.iter().any(|secret| output.text().contains(secret)), "{}", output.text());
}
