//! URLs and secrets, which are read only when they are needed.

use super::Place;
use schemars::JsonSchema;
use serde::Deserialize;
use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

/// A shorter secret can be guessed over the network.
pub const MIN_SECRET_CHARS: usize = 16;

/// Text, or where to find it.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = r#"expected text, { env = "NAME" }, { file = "path" } or { credential = "name" }"#)]
pub enum Secret {
    Text(String),
    Env { env: String },
    File { file: PathBuf },
    Credential { credential: String },
}

impl Secret {
    pub fn is_text(&self) -> bool {
        matches!(self, Secret::Text(_))
    }

    pub(super) fn file(&self, place: &Place) -> Option<PathBuf> {
        match self {
            Secret::File { file } => Some(place.path(file)),
            Secret::Credential { credential } => Some(credential_path(place, credential)),
            Secret::Text(_) | Secret::Env { .. } => None,
        }
    }

    pub(super) fn reveal(&self, place: &Place) -> Result<String, String> {
        let text = match self {
            Secret::Text(text) => return Ok(text.clone()),
            Secret::Env { env } => {
                env::var(env).map_err(|_| format!("the variable {env} is not set; set it for rowhook"))?
            }
            Secret::File { file } => read(&place.path(file))?,
            Secret::Credential { credential } => read(&credential_path(place, credential))?,
        };
        // Editors add a line end, and some a byte order mark.
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(format!("{self:?} is empty; put the secret there")),
            text => Ok(text.to_owned()),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Secret::Text(_) => write!(f, "a secret"),
            Secret::Env { env } => write!(f, "the variable {env}"),
            Secret::File { file } => write!(f, "the file {}", file.display()),
            Secret::Credential { credential } => write!(f, "the credential {credential}"),
        }
    }
}

/// The unit loads a whole folder as the credential `rowhook`, and systemd puts that before each name.
fn credential_path(place: &Place, name: &str) -> PathBuf {
    match env::var_os("CREDENTIALS_DIRECTORY").map(PathBuf::from) {
        Some(folder) => {
            Some(folder.join(format!("rowhook_{name}"))).filter(|path| path.exists()).unwrap_or(folder.join(name))
        }
        None => place.path("credentials").join(name),
    }
}

fn read(path: &Path) -> Result<String, String> {
    let bytes = fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    String::from_utf8(bytes).map_err(|_| format!("{} is in another encoding; save it as UTF-8", path.display()))
}
