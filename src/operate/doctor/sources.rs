//! Each source's login, and what its query runs cost together.

use super::{Report, Verdict, query_run, roughly, tls};
use crate::{
    config::{Config, QueryRun},
    model::pace,
    source::Source,
};
use chrono::Utc;
use futures_util::future::join_all;
use std::time::Duration;

/// A delete that is this much later than the schedule suggests would surprise its reader.
const NOTICEABLE: Duration = Duration::from_mins(1);

pub(super) async fn examine(config: &Config) -> Vec<Report> {
    let each = config.sources.iter().map(|(name, settings)| examine_one(config, name, Source::new(settings.clone())));
    join_all(each).await.into_iter().flatten().collect()
}

async fn examine_one(config: &Config, name: &str, source: Source) -> Vec<Report> {
    let mut own = Report::new(format!("source.{name}"));
    if own.require("login", async { source.snapshot().await?.finish().await }.await).is_none() {
        return vec![own];
    }
    own.add("login", Verdict::Ok, "connected");
    if let Ok(url) = source.settings.url() {
        tls::examine(&url, &mut own).await;
    }

    // One at a time, which spares the ERP and keeps the timings apart.
    let mut runs = Vec::new();
    for run in config.query_runs.values().filter(|run| run.source == name) {
        let mut report = Report::new(format!("query_run.{}", run.name()));
        let cost = query_run::examine(config, &source, run, &mut report).await;
        runs.push((run, cost, report));
    }
    let interval = |run: &QueryRun| run.schedule.interval(Utc::now());
    let demands: Vec<_> =
        runs.iter().filter_map(|(run, cost, _)| Some(cost.as_ref()?.div_duration_f64(interval(run)))).collect();
    for (run, cost, report) in &mut runs {
        if let Some(cost) = *cost {
            report_sweep(report, cost, pace::rest(cost, demands.clone()), interval(run));
        }
    }
    [own].into_iter().chain(runs.into_iter().map(|(.., report)| report)).collect()
}

/// A sweep starts on the first tick after its rest.
fn report_sweep(report: &mut Report, cost: Duration, rest: Duration, interval: Duration) {
    let period = interval.mul_f64((cost + rest).div_duration_f64(interval).ceil().max(1.0));
    let facts =
        format!("a sweep takes about {}, so a delete is found within {}", roughly(cost), roughly(period + cost));
    if period > interval + NOTICEABLE {
        let fix = "sweeps are spaced out to spare the database; fewer `columns` or a `where` make them cheaper";
        report.add("sweep", Verdict::Warning, format!("{facts}: {fix}"));
    } else {
        report.add("sweep", Verdict::Ok, facts);
    }
}
