//! Who may read and write the config, its secrets and the store.

use super::{Report, Verdict, tls};
use crate::{
    config::{Config, DatabaseUrl, Location, Secrets},
    store::Store,
};
use std::{
    fs::{self, OpenOptions},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
};

const OTHERS_READ: u32 = 0o004;
const OTHERS_WRITE: u32 = 0o002;

pub(super) async fn examine(config: &Config) -> [Report; 2] {
    let (mut store_report, mut report) = (Report::new("store"), Report::new("files"));
    let store = match config.store.location() {
        Ok(Location::File(path)) => path.clone(),
        location => {
            if report.require("store", Store::exists(&config.store).await).is_some()
                && let Ok(Location::Server(url)) = location
            {
                tls::examine(&DatabaseUrl::Postgres(url.clone()), &mut store_report).await;
            }
            // What a node writes in `store.folder` has names of its own.
            config.store.folder.join("…")
        }
    };
    examine_permissions(config, &store, &mut report);
    [store_report, report]
}

fn examine_permissions(config: &Config, store: &Path, report: &mut Report) {
    let unwritable = |error| format!("cannot write {}: {error}; run as its owner", store.display());
    report.require("store", try_writing(store).map_err(unwritable));
    let Some(secrets) = report.require("permissions", Secrets::of(&config.path)) else { return };

    let mut refuse = |path: &Path, right: u32, why: &str| {
        if fs::metadata(path).is_ok_and(|file| file.mode() & right != 0) {
            let (verb, letter) = if right == OTHERS_READ { ("read", 'r') } else { ("write", 'w') };
            let message = format!("every user may {verb} {}, which {why}; use chmod o-{letter}", path.display());
            report.add("permissions", Verdict::Warning, message);
        }
    };
    refuse(&config.path, OTHERS_WRITE, "says where data goes");
    if !secrets.written_out.is_empty() {
        refuse(&config.path, OTHERS_READ, &format!("holds a secret in {}", secrets.written_out.join(", ")));
    }
    secrets.files.iter().for_each(|file| refuse(file, OTHERS_READ, "holds a secret"));
    refuse(store, OTHERS_READ, "holds the bodies of calls");
    if report.findings.is_empty() {
        report.add("permissions", Verdict::Ok, "secrets are private, and the store can be written");
    }
}

/// SQLite makes files beside the store, so its folder counts too.
fn try_writing(store: &Path) -> io::Result<()> {
    if store.try_exists()? {
        OpenOptions::new().write(true).open(store)?;
    }
    store
        .ancestors()
        .skip(1)
        .find(|folder| folder.exists())
        .map_or(Ok(()), |folder| tempfile::tempfile_in(folder).map(drop))
}
