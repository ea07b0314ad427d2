//! Whether a connection to a database server is encrypted, and its certificate verified.

use super::{Report, Verdict};
use crate::{
    config::{DatabaseUrl, TlsMode},
    net::database,
};
use std::time::Duration;
use tokio::time::timeout;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Call it after a connection to `url` has succeeded.
pub(super) async fn examine(url: &DatabaseUrl, report: &mut Report) {
    let (DatabaseUrl::Postgres(server) | DatabaseUrl::MySql(server)) = url else { return };
    let probed = timeout(PROBE_TIMEOUT, database::probe_tls_mode(url)).await.unwrap_or_else(|error| Err(error.into()));
    let Some(mode) = report.require("tls", probed) else { return };
    let root_file = server.tls.root_certificates.as_ref();
    let trusted = root_file.map_or("the system's certificates".to_owned(), |file| file.path.display().to_string());
    let (is_secure, state) = match mode {
        TlsMode::Disable => (false, "not encrypted".to_owned()),
        TlsMode::Prefer | TlsMode::Require => (false, "encrypted, but the certificate is not verified".to_owned()),
        // A public CA issues certificates to anyone, for other names.
        TlsMode::VerifyCa => {
            (root_file.is_some(), format!("encrypted, and verified against {trusted} for any host name"))
        }
        TlsMode::VerifyFull => (true, format!("encrypted, and verified against {trusted} for this host name")),
    };
    match (is_secure, server.is_local()) {
        (true, _) => report.add("tls", Verdict::Ok, state),
        (_, true) => report.add("tls", Verdict::Ok, format!("{state}; the connection stays on this machine")),
        _ => report.add("tls", Verdict::Warning, format!("{state}; set sslmode=verify-full and sslrootcert in `url`")),
    };
}
