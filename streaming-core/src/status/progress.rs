//! The line that a terminal shows while a job catches up.

use std::io::{self, IsTerminal as _, Write as _};
use std::time::{Duration, Instant};

use super::{Monitor, Standing, Status, spell};
use crate::{BatchInfo, StreamingListener};

/// A backlog that is gone sooner is not shown.
const FIRST_DRAWN: Duration = Duration::from_millis(500);
const REDRAWN: Duration = Duration::from_millis(100);
const CELLS: usize = 20;

const ERASE: &str = "\r\x1b[2K";
/// Lines are cut at the terminal's edge between these two, so there is only ever one to erase.
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";
/// Fills the last column, so that whatever else is printed starts on a line of its own.
const PARK: &str = "\x1b[9999C ";

/// A listener that draws on standard error, if that is a terminal.
pub(crate) struct ProgressBar {
    is_wanted: bool,
    monitor: Option<Monitor>,
    catch_up: Option<CatchUp>,
}

struct CatchUp {
    began: Instant,
    records: u64,
    drawn: Option<Instant>,
}

impl ProgressBar {
    pub fn new(is_wanted: bool) -> Self {
        Self { is_wanted, monitor: None, catch_up: None }
    }
}

impl StreamingListener for ProgressBar {
    fn on_run_started(&mut self, monitor: &Monitor) {
        let is_capable = io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        self.monitor = (self.is_wanted && is_capable).then(|| monitor.clone());
    }

    fn on_batch_completed(&mut self, batch: &BatchInfo) {
        let Some(monitor) = self.monitor.as_ref().filter(|_| batch.is_full) else {
            self.catch_up = None;
            return;
        };
        let new = || CatchUp { began: Instant::now() - batch.processing_time, records: 0, drawn: None };
        let CatchUp { began, records, drawn } = self.catch_up.get_or_insert_with(new);
        *records += batch.records;
        if began.elapsed() >= FIRST_DRAWN && drawn.is_none_or(|drawn| drawn.elapsed() >= REDRAWN) {
            let line = line(&monitor.status(), *records, began.elapsed());
            _ = io::stderr().write_all([ERASE, NO_WRAP, &line, WRAP, PARK].concat().as_bytes());
            *drawn = Some(Instant::now());
        }
    }
}

impl Drop for CatchUp {
    fn drop(&mut self) {
        if self.drawn.is_some() {
            _ = io::stderr().write_all(ERASE.as_bytes());
        }
    }
}

fn line(status: &Status, records: u64, elapsed: Duration) -> String {
    let done = match status.progress {
        Some(done) => {
            format!("[{:-<CELLS$}] {:3.0}%", "#".repeat((done * CELLS as f64) as usize), (done * 100.0).floor())
        }
        None => format!("{} records", spell::count(records as f64)),
    };
    let rate = if status.samples.len() > 1 { status.rate } else { records as f64 / elapsed.as_secs_f64() };
    let left = match status.standing {
        Standing::CatchingUp(seconds) => format!(", {} left", spell::seconds(seconds)),
        Standing::FallingBehind => ", not gaining".into(),
        _ => String::new(),
    };
    format!("catching up {done}, {} records/s{left}", spell::count(rate))
}
