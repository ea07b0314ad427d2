use super::{Context, output};
use crate::config::{ConfigError, Location};
use anyhow::{Context as _, Result, ensure};
use std::path::{self, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// The SQLite store, or a backup. It is left as it is
    file: PathBuf,
}

pub async fn run(context: &mut Context, args: Args) -> Result<()> {
    let (config, file) = (context.config()?, path::absolute(&args.file)?);
    let location = config.store.location()?;
    ensure!(matches!(location, Location::Server(_)), ConfigError("set `store.url` to postgres://… first".to_owned()));
    ensure!(file.try_exists()?, ConfigError(format!("there is no store at {}", file.display())));
    let moved = context.operator().await?.store.take_over(&file).await;
    moved.with_context(|| format!("cannot move the store {}", file.display()))?;
    output::line(format_args!("Moved the store to {location}. Start no daemon on {} again.", file.display()))
}
