//! A seeded property test: a simulated API changes between any two requests, and no record is lost or sent twice.

use std::collections::HashSet;

use super::*;
use crate::support::{seed, setting};

const BUSY_POLL_COUNT: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Style {
    PageFromZero,
    PageClampingZero,
    PageWithTotal,
    Offset,
    OffsetLink,
    OffsetToken,
    OffsetHeader,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    WithoutId,
    WithoutDeletes,
    WithDeletes,
}

#[derive(Clone)]
struct Row {
    id: u64,
    updated: u64,
    revision: u64,
}

type SortKey = fn(&Row) -> (i64, u64);

struct Simulation {
    rng: fastrand::Rng,
    style: Style,
    page_size: usize,
    sort_key: SortKey,
    has_numeric_cursor: bool,
    rows: Vec<Row>,
    clock: u64,
    next_id: u64,
    is_busy: bool,
}

impl Simulation {
    fn new(seed: u64, style: Style) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let sort_keys: [SortKey; 5] = [
            |row| (row.updated as i64, row.id),
            |row| (-(row.updated as i64), row.id),
            |row| (row.id as i64, 0),
            |row| (-(row.id as i64), 0),
            |row| (((row.id + 7 * row.revision) * 7_919 % 101) as i64, row.id),
        ];
        let rows = (1..=30).map(|id| Row { id, updated: rng.u64(1..=10), revision: 0 }).collect();
        let (page_size, sort_key, has_numeric_cursor) = (rng.usize(3..=6), sort_keys[rng.usize(..5)], rng.bool());
        Self { rng, style, page_size, sort_key, has_numeric_cursor, rows, clock: 11, next_id: 31, is_busy: false }
    }

    fn change_row(&mut self) {
        // Some changes share a timestamp.
        self.clock += self.rng.u64(0..=1);
        let index = self.rng.usize(..self.rows.len());
        match self.rng.u8(..4) {
            0 if self.rows.len() > 20 => _ = self.rows.remove(index),
            1 => {
                self.rows.push(Row { id: self.next_id, updated: self.clock, revision: 0 });
                self.next_id += 1;
            }
            _ => {
                self.rows[index] =
                    Row { updated: self.clock, revision: self.rows[index].revision + 1, ..self.rows[index] }
            }
        }
    }

    fn format_time(&self, time: u64) -> String {
        let timestamp = chrono::DateTime::from_timestamp(1_600_000_000 + time as i64, 0).unwrap();
        if self.has_numeric_cursor { (10_000 + time).to_string() } else { timestamp.format("%FT%TZ").to_string() }
    }

    fn to_json(&self, row: &Row) -> Value {
        json!({ "id": row.id, "updated": self.format_time(row.updated), "revision": row.revision })
    }

    fn respond(&mut self, request: &Request) -> Reply {
        if self.is_busy && self.rng.u8(..3) > 0 {
            self.change_row();
        }
        let from = query(request).remove("from").unwrap_or_default();
        let mut rows: Vec<_> = self.rows.iter().filter(|row| self.format_time(row.updated) >= from).collect();
        rows.sort_by_key(|row| (self.sort_key)(row));
        let offset = match self.style {
            Style::PageFromZero => self.page_size * number(request, "page"),
            Style::PageWithTotal if number(request, "page") == 0 => return Reply::status(400),
            Style::PageClampingZero | Style::PageWithTotal => {
                self.page_size * number(request, "page").saturating_sub(1)
            }
            Style::Offset | Style::OffsetLink => number(request, "offset"),
            Style::OffsetToken | Style::OffsetHeader => query(request).get("cursor").map_or(0, |token| token.len()),
        };
        let records: Vec<_> = rows.iter().skip(offset).take(self.page_size).map(|row| self.to_json(row)).collect();
        let next_offset = Some(offset + self.page_size).filter(|next_offset| *next_offset < rows.len());
        match (self.style, next_offset) {
            (Style::PageWithTotal, _) => page(&records).header("x-total-count", &rows.len().to_string()),
            (Style::OffsetLink, Some(next)) => {
                page(&records).header("link", &format!("<?from={from}&offset={next}>; rel=next"))
            }
            (Style::OffsetToken, Some(next)) => reply(json!({ "orders": records, "next": "t".repeat(next) })),
            (Style::OffsetHeader, Some(next)) => page(&records).header("NextPageToken", &"t".repeat(next)),
            _ => page(&records),
        }
    }
}

fn check_scenario(seed: u64, style: Style, mode: Mode) {
    let paging = match style {
        Style::PageFromZero | Style::PageClampingZero | Style::PageWithTotal => "by = 'page'",
        Style::Offset => "by = 'offset'",
        Style::OffsetLink => "",
        Style::OffsetToken => "by = 'cursor', next = 'next'",
        Style::OffsetHeader => "by = 'cursor', next_header = 'NextPageToken'",
    };
    let keys = match mode {
        Mode::WithoutId => "",
        Mode::WithoutDeletes => "id = 'id'\ndeletes = false",
        Mode::WithDeletes => "id = 'id'",
    };
    let since = "since = { field = 'updated', param = 'from' }";
    let mut feed = Feed::new(&format!("{since}\nfirst_run = 'send'\npaging = {{ {paging} }}\n{keys}"));
    let simulation = Arc::new(Mutex::new(Simulation::new(seed, style)));
    let server = simulation.clone();
    feed.api.reply(move |request| server.lock().unwrap().respond(request));
    let scenario = format!("seed {seed}, {style:?}, {mode:?}");

    simulation.lock().unwrap().is_busy = true;
    for _ in 0..BUSY_POLL_COUNT {
        feed.project.poll();
        (0..12).for_each(|_| simulation.lock().unwrap().change_row());
    }
    assert!(feed.status()["cursor"].is_string(), "the cursor did not advance: {scenario}: {}", feed.status());
    simulation.lock().unwrap().is_busy = false;
    feed.project.poll();
    assert_eq!(feed.status()["state"], "ok", "{scenario}: {}", feed.status());
    feed.project.send();

    let simulation = simulation.lock().unwrap();
    let (events, bodies) = (feed.news(), feed.sink.bodies());
    for row in &simulation.rows {
        assert!(bodies.contains(&simulation.to_json(row)), "{} is lost: {scenario}", simulation.to_json(row));
        assert!(!events.contains(&format!("delete {}", row.id)), "false delete of {}: {scenario}", row.id);
    }
    let delete_count = events.iter().filter(|event| event.starts_with("delete")).count();
    let distinct_bodies: HashSet<_> = bodies.iter().map(Value::to_string).collect();
    // The body of a delete repeats the record's last version.
    assert_eq!(distinct_bodies.len(), bodies.len() - delete_count, "a record was sent twice: {scenario}");
}

fn check_styles(mode: Mode) {
    use Style::*;
    let styles = [PageFromZero, PageClampingZero, PageWithTotal, Offset, OffsetLink, OffsetToken, OffsetHeader];
    for round in 0..setting("ROWHOOK_TEST_LISTINGS", 1) {
        for style in styles {
            check_scenario((seed() + round) * 100 + style as u64 * 10 + mode as u64, style, mode);
        }
    }
}

#[test]
fn no_record_is_lost_without_an_id() {
    check_styles(Mode::WithoutId);
}

#[test]
fn no_record_is_lost_without_sweeps() {
    check_styles(Mode::WithoutDeletes);
}

#[test]
fn no_record_is_lost_or_falsely_deleted_with_sweeps() {
    check_styles(Mode::WithDeletes);
}
