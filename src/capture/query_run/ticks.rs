//! What one config's pollers hand on to the next, so that a reload keeps the schedules.

use crate::{
    config::{QueryRun, Schedule},
    model::Time,
    render::Reads,
};
use chrono::Utc;
use std::{
    collections::HashMap,
    mem,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::time::Instant;

/// Stands in for a `cron` that names no further date.
const FALLBACK_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct TickHistory {
    /// Intervals count from here, so that equal ones stay in step.
    origin: Instant,
    /// By query run: when its last successful poll became due, and its settings then.
    last_ticks: Arc<Mutex<HashMap<String, (Moment, Settings)>>>,
}

#[derive(Clone)]
struct Settings {
    run: Arc<QueryRun>,
    /// What its webhooks read, if that includes old values, which the stored IDs then have to keep.
    kept_values: Option<Reads>,
}

/// One query run's schedule.
pub struct Ticker {
    history: TickHistory,
    settings: Settings,
    /// Whether an earlier config had the query run, and it is due at once all the same.
    pub is_overdue: bool,
    next: Tick,
    /// A tick whose poll has not succeeded yet. A reload repeats it.
    unfinished: Option<Moment>,
}

type Moment = (Instant, Time);

enum Tick {
    After(Instant),
    At(Time),
}

impl TickHistory {
    pub fn new() -> Self {
        Self { origin: Instant::now(), last_ticks: Arc::default() }
    }
}

impl Ticker {
    /// It ticks at once if the query run is new, or reads other data than before.
    pub fn new(history: TickHistory, run: Arc<QueryRun>, reads: Reads) -> Self {
        let settings = Settings { run: run.clone(), kept_values: Some(reads).filter(|reads| reads.old) };
        let last_tick = history.last_ticks.lock().expect("no holder panics").get(run.name()).cloned();
        let is_known = last_tick.is_some();
        let is_unchanged =
            |earlier: &Settings| earlier.run.reads_same_data(&run) && earlier.kept_values == settings.kept_values;
        let last_tick = last_tick.filter(|(_, earlier)| is_unchanged(earlier)).map(|(moment, _)| moment);
        let next = match (&run.schedule, last_tick) {
            (Schedule::Every(_), None) => Tick::After(history.origin),
            (Schedule::Cron(..), None) => Tick::At(Time::UNIX_EPOCH),
            (Schedule::Every(interval), Some((last, _))) => {
                Tick::After(get_next_multiple(history.origin, *interval, last))
            }
            (cron, Some((_, last))) => Tick::At(last + cron.until_next(last).unwrap_or(FALLBACK_WAIT)),
        };
        let is_due = match next {
            Tick::After(time) => time <= Instant::now(),
            Tick::At(time) => time <= Utc::now(),
        };
        Self { history, settings, is_overdue: is_known && is_due, next, unfinished: None }
    }

    /// Ticks that were missed count as one.
    pub fn has_ticked(&mut self) -> bool {
        let (now, wall) = (Instant::now(), Utc::now());
        let wait = || self.settings.run.schedule.until_next(wall).unwrap_or(FALLBACK_WAIT);
        let has_ticked = match &mut self.next {
            Tick::After(time) if *time <= now => {
                *time = get_next_multiple(*time, wait(), now);
                true
            }
            Tick::After(_) => false,
            // Worked out anew each time, since the clock may have been set back.
            Tick::At(time) => mem::replace(time, wall + wait()) <= wall,
        };
        if has_ticked {
            self.unfinished = Some((now, wall));
        }
        has_ticked
    }

    /// Records that the poll for the last tick has succeeded.
    pub fn finish_tick(&mut self) {
        if let Some(moment) = self.unfinished.take() {
            let mut last_ticks = self.history.last_ticks.lock().expect("no holder panics");
            last_ticks.insert(self.settings.run.name().to_owned(), (moment, self.settings.clone()));
        }
    }

    /// `None` for `cron`, which goes by the wall clock.
    pub fn get_next_instant(&self) -> Option<Instant> {
        if let Tick::After(time) = self.next { Some(time) } else { None }
    }
}

/// The first instant after `now` that is a whole number of `interval`s from `origin`.
fn get_next_multiple(origin: Instant, interval: Duration, now: Instant) -> Instant {
    now + interval - Duration::from_nanos(((now - origin).as_nanos() % interval.as_nanos()) as u64)
}
