//! What the flags leave open is asked at a terminal, and takes its default elsewhere.

use super::{Context, ask, output};
use crate::{
    config::{self, ConfigError, Connection, DatabaseUrl, suggest},
    net::IN_URL,
    operate::init::{Candidate, Draft, Proposal, Receiver},
    source::Source,
};
use anyhow::{Result, ensure};
use chrono_tz::Tz;
use percent_encoding::utf8_percent_encode;
use std::{path, sync::Arc};
use url::Url;

/// More would scroll the question away. The others can be chosen by name.
const MOST_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The database: postgres://user:password@host/name, mysql://…, mariadb://… or sqlite:path
    #[arg(long, alias = "url", env = "ROWHOOK_INIT_SOURCE", hide_env_values = true, value_name = "URL")]
    source: Option<String>,
    /// A table to watch; repeat it for more [default: those of a known ERP, else up to ten with a key and stamps]
    #[arg(long = "table", value_name = "NAME")]
    tables: Vec<String>,
    /// The zone of timestamps that are stored without one [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = config::zone_named)]
    timezone: Option<Tz>,
    /// Where calls go. Without it, the webhooks are commented out
    #[arg(long, env = "ROWHOOK_INIT_ENDPOINT", hide_env_values = true, value_name = "URL")]
    endpoint: Option<String>,
    /// The endpoint's bearer token
    #[arg(long, env = "ROWHOOK_INIT_BEARER", hide_env_values = true, value_name = "TOKEN", requires = "endpoint")]
    bearer: Option<String>,
    /// Allow an endpoint on another host that is not encrypted
    #[arg(long)]
    allow_http: bool,
    /// Replace the config and its credentials
    #[arg(long)]
    force: bool,
    /// Ask nothing, even at a terminal
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let path = path::absolute(context.config.as_deref().unwrap_or("rowhook.toml".as_ref()))?;
    if let Some(file) = Draft::files(&path).find(|file| !args.force && file.exists()) {
        return Err(usage(format!("{} exists already; pass --force to replace it", file.display())));
    }
    let asks = !args.yes && ask::is_possible();
    let given = args.endpoint.as_deref().map(|url| receiver(url, args.bearer.clone(), args.allow_http)).transpose()?;

    let (source, proposal) = match &args.source {
        Some(url) => look_at(url, asks).await?,
        None if asks => ask_for_source().await?,
        None => return Err(usage("name the database with --source URL, or run this at a terminal".to_owned())),
    };
    if let Some(erp) = proposal.erp {
        output::line(format_args!("This looks like {erp}, so its presets supply the keys and stamps."))?;
    }
    let tables = match &args.tables[..] {
        [] if asks => ask_for_tables(&proposal)?,
        [] => choose(&proposal, proposal.candidates[..proposal.proposed.max(1)].iter().map(|it| it.table.as_str()))?,
        names => choose(&proposal, names.iter().map(String::as_str))?,
    };
    let timezone = match args.timezone {
        None if asks => {
            ask::until("Time zone of timestamps without one", "UTC", |name| config::zone_named(name).map_err(usage))?
        }
        zone => zone.unwrap_or_default(),
    };
    let receiver = if given.is_none() && asks { ask_for_receiver(args.allow_http)? } else { given };

    let draft = Draft { source, timezone, tables, receiver };
    let files = draft.write(&path)?;
    output::line(format_args!(
        "Watching {} of {}:",
        draft.tables.len(),
        output::count(proposal.candidates.len() as u64, "table")
    ))?;
    draft.tables.iter().try_for_each(|table| output::line(format_args!("  {}", describe(table))))?;
    files.iter().try_for_each(|file| output::line(format_args!("Wrote {}", file.display())))?;
    output::line("Next, `rowhook doctor` checks it against the live systems, and `rowhook run` starts it.")
}

async fn ask_for_source() -> Result<(DatabaseUrl, Proposal)> {
    ask::say("Name the database, such as postgres://reader@localhost/erp, mysql://… or sqlite:erp.db.")?;
    loop {
        match look_at(&ask::text("Database URL", "")?, true).await {
            Err(error) => ask::say(&format!("{error:#}"))?,
            found => return found,
        }
    }
}

async fn look_at(url: &str, asks: bool) -> Result<(DatabaseUrl, Proposal)> {
    let mut settings = config::Source::at(url)?;
    if let DatabaseUrl::Postgres(url) | DatabaseUrl::MySql(url) = settings.url()?
        && asks
        && url.password.is_none()
        && let Some(password) = ask::secret("Password")?
    {
        settings = config::Source::at(&url.format_with_password(&utf8_percent_encode(&password, IN_URL).to_string()))?;
    }
    Ok((settings.url()?, Proposal::of(&Source::new(Arc::new(settings))).await?))
}

fn ask_for_tables(proposal: &Proposal) -> Result<Vec<Candidate>> {
    let listed = &proposal.candidates[..proposal.candidates.len().min(MOST_LISTED)];
    for (table, number) in listed.iter().zip(1..) {
        ask::say(&format!("{number:4}  {}", describe(table)))?;
    }
    if listed.len() < proposal.candidates.len() {
        ask::say(&format!("      and {} more", proposal.candidates.len() - listed.len()))?;
    }
    let default: Vec<_> = (1..=proposal.proposed).map(|number| number.to_string()).collect();
    ask::until("Tables to watch, by number or name", &default.join(", "), |answer| {
        let by_number = |word: &str| listed.get(word.parse::<usize>().ok()?.checked_sub(1)?);
        let words = answer.split(',').map(str::trim);
        choose(proposal, words.map(|word| by_number(word).map_or(word, |table| &table.table)))
    })
}

fn choose<'a>(proposal: &Proposal, names: impl Iterator<Item = &'a str>) -> Result<Vec<Candidate>> {
    let (mut chosen, known) = (Vec::<Candidate>::new(), proposal.candidates.iter());
    for name in names {
        let unknown =
            || format!("the login can read no table `{name}`; {}", suggest(name, known.clone().map(|it| &it.table)));
        let table = known.clone().find(|it| it.table == name).ok_or_else(|| usage(unknown()))?;
        let keyless =
            format!("`{name}` has no primary key; choose another table, and add this one with its `id` later");
        ensure!(table.preset.is_some() || !table.key.is_empty(), ConfigError(keyless));
        if chosen.iter().all(|it| it.table != name) {
            chosen.push(table.clone());
        }
    }
    Ok(chosen)
}

fn ask_for_receiver(allow_http: bool) -> Result<Option<Receiver>> {
    let read = |url: &str| (!url.is_empty()).then(|| receiver(url, None, allow_http)).transpose();
    let Some(receiver) = ask::until("URL to call (Enter to decide later)", "", read)? else { return Ok(None) };
    Ok(Some(Receiver { token: ask::secret("Its bearer token")?, ..receiver }))
}

fn receiver(url: &str, token: Option<String>, allow_http: bool) -> Result<Receiver> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| usage("write the endpoint's URL like https://example.com/hook".to_owned()))?;
    let is_exposed = url.scheme() == "http" && !Connection::is_loopback(&url);
    let unencrypted = "http:// is not encrypted; use https://, or pass --allow-http";
    ensure!(allow_http || !is_exposed, ConfigError(unencrypted.to_owned()));
    Ok(Receiver { url, token: token.filter(|token| !token.trim().is_empty()), allow_http: is_exposed })
}

fn describe(table: &Candidate) -> String {
    let stamps: Vec<_> = [&table.created, &table.modified].into_iter().flatten().map(String::as_str).collect();
    let facts = match (&table.preset, table.key.join(", "), stamps.join(", ")) {
        (Some(preset), ..) => format!("preset {preset}"),
        (_, key, _) if key.is_empty() => "no key".to_owned(),
        (_, key, stamps) if stamps.is_empty() => format!("key {key}; no stamps"),
        (_, key, stamps) => format!("key {key}; stamps {stamps}"),
    };
    format!("{:24} {facts}", table.table)
}

fn usage(problem: String) -> anyhow::Error {
    ConfigError(problem).into()
}
