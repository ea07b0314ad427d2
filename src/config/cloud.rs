//! Logins at Amazon and Google. They come from the config alone: no metadata service is ever asked.

use super::{ClientAuth, ConfigError, OAuth2, Place, Provider, secret::Secret};
use schemars::JsonSchema;
use serde::Deserialize;

const PUBSUB_SCOPE: &str = "https://www.googleapis.com/auth/pubsub";

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aws {
    pub access_key_id: Secret,
    pub secret_access_key: Secret,
    /// For temporary credentials.
    pub session_token: Option<Secret>,
    /// By default the one in the URL's host.
    region: Option<String>,
}

/// The JSON file that Google issues for a service account.
#[derive(Deserialize)]
struct KeyFile {
    client_email: String,
    private_key: String,
    private_key_id: Option<String>,
    token_uri: String,
}

impl Aws {
    /// Amazon's hosts read like `sqs.eu-west-1.amazonaws.com`, with more before that inside a VPC.
    pub(super) fn region(&self, host: &str) -> Option<String> {
        let in_host = host.split('.').skip_while(|label| !matches!(*label, "sqs" | "sqs-fips")).nth(1);
        self.region.as_deref().or(in_host.filter(|label| label.contains('-'))).map(str::to_owned)
    }
}

/// The grant by which a service account gets its tokens for Pub/Sub.
pub(super) fn service_account(place: &Place, key: &Secret) -> Result<OAuth2, ConfigError> {
    // The parser's error may quote the key.
    let invalid = |_| place.error("service_account", "is not the JSON key file of a service account");
    let file: KeyFile = serde_json::from_str(&place.reveal("service_account", key)?).map_err(invalid)?;
    Ok(OAuth2 {
        token_url: Secret::Text(file.token_uri),
        client_id: Secret::Text(file.client_email),
        client_secret: None,
        private_key: Some(Secret::Text(file.private_key)),
        key_id: file.private_key_id.map(Secret::Text),
        algorithm: None,
        scope: Some(PUBSUB_SCOPE.to_owned()),
        audience: None,
        refresh_token: None,
        client_auth: ClientAuth::Body,
        provider: Provider::Google,
    })
}
