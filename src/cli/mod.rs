//! The command line: a file per command.

mod arguments;
mod ask;
mod backfill;
mod backup;
mod calls;
mod cancel;
mod check;
mod cleanup;
mod confirm;
mod deliveries;
mod demo;
mod doctor;
mod emit;
mod errors;
mod generate;
mod init;
mod logs;
mod move_store;
mod output;
mod pause;
mod poll;
mod preview;
mod replay;
mod reset;
mod run;
mod secret;
mod send;
mod show;
mod status;
mod test;
mod test_alert;
mod triggers;
mod try_again;

use crate::{
    config::{Config, ConfigError},
    operate::Operator,
};
use anyhow::Result;
use clap::{Parser, Subcommand};
use std::{io, num::NonZero, path::PathBuf, process::ExitCode, thread};

/// More threads would only take memory from the ERP next door.
const MOST_THREADS: usize = 4;

/// Webhooks for databases that have none.
#[derive(Parser)]
#[command(name = "rowhook", version)]
struct Cli {
    /// The config file [default: ./rowhook.toml, then /etc/rowhook/rowhook.toml]
    #[arg(short, long, global = true, env = "ROWHOOK_CONFIG", value_name = "FILE", help_heading = "Global options")]
    config: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Global options")]
    logs: logs::Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the whole product on a sample SQLite ERP and a local receiver
    Demo(demo::Args),
    /// Write a first config from a live database
    Init(init::Args),
    /// Check the config against the live systems. Sends no call
    Doctor(doctor::Args),
    /// Run the daemon. SIGHUP reloads the config, and SIGTERM stops it cleanly
    Run,
    /// Validate the config and read its secrets
    Check(check::Args),
    /// Run query runs once, sweep included, and write calls. Sends nothing
    Poll(poll::Args),
    /// Send what is due, then exit
    Send,
    /// Run the daily cleanup now
    Cleanup,
    /// Copy the store to a SQLite file, consistently even while the daemon runs
    Backup(backup::Args),
    /// Move a SQLite store into the PostgreSQL database that `store.url` names
    MoveStore(move_store::Args),
    /// Show nodes, query runs, endpoints, backlog and holds
    Status(status::Args),
    /// List calls
    Calls(calls::Args),
    /// Show one call with its body and every attempt
    Show(show::Args),
    /// Search the error log
    Errors(errors::Args),
    /// List the latest requests to inbound hooks, rejected ones too
    Deliveries(deliveries::Args),
    /// Make a secret for an inbound hook, and print its URL
    Secret(secret::Args),
    /// Show the columns that a new table would get from a sample
    Preview(preview::Args),
    /// Send failed calls once more, now
    TryAgain(try_again::Args),
    /// Send successful calls again, as new calls
    Replay(replay::Args),
    /// Make waiting calls Fail-Final
    Cancel(arguments::CallIds),
    /// Stop sending to an endpoint. Its calls are kept
    Pause(pause::Args),
    /// Send to a paused endpoint again
    Resume(pause::Args),
    /// Forget a query run's last run and stored IDs, and take a new silent baseline
    Reset(arguments::RunName),
    /// Let the next poll send what the flood guard holds
    Confirm(arguments::RunName),
    /// Write a create call for each existing row
    Backfill(backfill::Args),
    /// Send a webhook's test body now, and print the response
    Test(test::Args),
    /// Generate shell completions, man pages or the config's JSON Schema
    #[command(subcommand)]
    Generate(generate::What),
    /// Send a test message to an alert's recipients
    TestAlert(test_alert::Args),
    /// Report a user event. For an immediate webhook, wait and print the response
    Emit(emit::Args),
    /// Print the SQL of a user event's triggers, for an administrator to run
    Triggers(triggers::Args),
}

/// What a command needs from outside. It loads only what the command asks for.
struct Context {
    config: Option<PathBuf>,
    operator: Option<Operator>,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    logs::start(&cli.logs, matches!(cli.command, Command::Run));
    match execute(cli) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as with `| head`.
        Err(error) if error.is::<output::Closed>() => ExitCode::SUCCESS,
        Err(error) => {
            format!("{error:#}").lines().for_each(|line| tracing::error!("{line}"));
            ExitCode::from(if error.is::<ConfigError>() { 2 } else { 1 })
        }
    }
}

fn execute(cli: Cli) -> Result<()> {
    runtime()?.block_on(async {
        let mut context = Context { config: cli.config, operator: None };
        // Boxed, or the stack would keep several copies of it resident.
        let result = Box::pin(cli.command.run(&mut context)).await;
        crate::net::wait_for_refreshes().await;
        if let Some(operator) = context.operator {
            operator.store.close().await;
        }
        result
    })
}

fn runtime() -> io::Result<tokio::runtime::Runtime> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get).clamp(2, MOST_THREADS);
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()
}

impl Command {
    async fn run(self, context: &mut Context) -> Result<()> {
        if !matches!(self, Command::Run | Command::Send | Command::Demo(_)) {
            crate::daemon::exit_on_signal()?;
        }
        match self {
            Command::Demo(args) => demo::run(args).await,
            Command::Init(args) => init::run(context, args).await,
            Command::Doctor(args) => doctor::run(context, args).await,
            Command::Backup(args) => backup::run(context, args).await,
            Command::MoveStore(args) => move_store::run(context, args).await,
            Command::Generate(what) => generate::run(what),
            Command::Run => run::run(context).await,
            Command::Check(args) => check::run(context, args),
            Command::Poll(args) => poll::run(context, args).await,
            Command::Send => send::run(context).await,
            Command::Cleanup => cleanup::run(context).await,
            Command::Status(args) => status::run(context, args).await,
            Command::Calls(args) => calls::run(context, args).await,
            Command::Show(args) => show::run(context, args).await,
            Command::Errors(args) => errors::run(context, args).await,
            Command::Deliveries(args) => deliveries::run(context, args).await,
            Command::Secret(args) => secret::run(context, args),
            Command::Preview(args) => preview::run(context, args),
            Command::TryAgain(args) => try_again::run(context, args).await,
            Command::Replay(args) => replay::run(context, args).await,
            Command::Cancel(args) => cancel::run(context, args).await,
            Command::Pause(args) => pause::run(context, args, true).await,
            Command::Resume(args) => pause::run(context, args, false).await,
            Command::Reset(args) => reset::run(context, args).await,
            Command::Confirm(args) => confirm::run(context, args).await,
            Command::Backfill(args) => backfill::run(context, args).await,
            Command::Test(args) => test::run(context, args).await,
            Command::TestAlert(args) => test_alert::run(context, args).await,
            Command::Emit(args) => emit::run(context, args).await,
            Command::Triggers(args) => triggers::run(context, args).await,
        }
    }
}

impl Context {
    fn config(&self) -> Result<Config, ConfigError> {
        Config::load(self.config.as_deref())
    }

    async fn operator(&mut self) -> Result<Operator> {
        let operator = Operator::open(self.config()?).await?;
        Ok(self.operator.insert(operator).clone())
    }
}
