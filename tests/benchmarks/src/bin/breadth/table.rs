//! Runs the cases, and prints a row for each load.

use std::cell::Cell;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use streaming_core::BoxError;

use crate::case::{Outcome, Trial, is_chosen};
use crate::load::{Keys, LARGE, Load, MEDIUM};

/// The sides take turns, and a time is the best of as many rounds as start within this.
const PATIENCE: Duration = Duration::from_secs(1);
const MOST_ROUNDS: usize = 7;
/// Taking more than so many times as long as the loop is a gap.
const SLOW: f64 = 2.0;
/// So is a cost that grows so many times more than the loop's. Less than this may be noise.
const GROWS: f64 = 1.5;

type Side<'a> = &'a dyn Fn(&Trial<'_>) -> Outcome;

/// Nanoseconds per record.
struct Row {
    load: Load,
    plain: f64,
    /// On one thread and on two.
    ours: [f64; 2],
}

pub struct Table {
    filter: String,
    rows: usize,
    gaps: usize,
    failures: usize,
}

impl Table {
    pub fn new(filter: String) -> Self {
        println!("{:<42}   batch keys ckpt     loop 1 thread 2 threads   1/loop  2/loop  gap", "ns per record");
        Self { filter, rows: 0, gaps: 0, failures: 0 }
    }

    pub fn case(&mut self, name: &str, loads: &[Load], ours: Side<'_>, plain: Side<'_>) {
        let mut rows = Vec::new();
        for &load in loads.iter().filter(|_| is_chosen(name, &self.filter)) {
            match Row::measure(load, ours, plain) {
                Ok(row) => {
                    let (gaps, Row { plain, ours: [one, two], .. }) = (row.gaps(&rows), &row);
                    let ratios = format!("{:8.2}{:8.2}", one / plain, two / plain);
                    println!("{name:<42} {load} {plain:8.1} {one:8.1} {two:9.1} {ratios}  {}", gaps.join(", "));
                    (self.rows, self.gaps) = (self.rows + 1, self.gaps + usize::from(!gaps.is_empty()));
                    rows.push(row);
                }
                Err(error) => {
                    println!("{name:<42} {load} FAILED: {error}");
                    self.failures += 1;
                }
            }
        }
    }

    pub fn finish(&self) -> ExitCode {
        println!("{} rows, {} with a gap; {} failed", self.rows, self.gaps, self.failures);
        if self.failures > 0 || self.rows == 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}

impl Row {
    fn measure(load: Load, ours: Side<'_>, plain: Side<'_>) -> Result<Self, BoxError> {
        load.pairs();
        let (start, mut expected, mut best) = (Instant::now(), None, [Duration::MAX; 3]);
        for _ in (0..MOST_ROUNDS).take_while(|&round| round == 0 || start.elapsed() < PATIENCE) {
            for ((side, threads), best) in [(plain, 1), (ours, 1), (ours, 2)].into_iter().zip(&mut best) {
                let directory = tempfile::tempdir()?;
                let trial = Trial { load, threads, directory: directory.path(), took: Cell::new(Duration::MAX) };
                let checksum = side(&trial)?;
                if checksum != *expected.get_or_insert(checksum) {
                    return Err(BoxError::from("the checksums differ"));
                }
                *best = trial.took.get().min(*best);
            }
        }
        let [plain, ours @ ..] = best.map(|time| time.as_secs_f64() * 1e9 / load.records as f64);
        Ok(Self { load, plain, ours })
    }

    fn gaps(&self, earlier: &[Self]) -> Vec<&'static str> {
        if self.load.is_checkpointed || self.load.batch < MEDIUM.batch {
            return Vec::new();
        }
        let [is_slow_on_one, is_slow_on_two] = self.ours.map(|ours| ours > SLOW * self.plain);
        let slow = match (is_slow_on_one, is_slow_on_two) {
            (true, true) => Some("SLOW"),
            (true, false) => Some("slow on 1"),
            (false, true) => Some("slow on 2"),
            (false, false) => None,
        };
        // Many keys are compared with a thousand, and large batches with medium ones.
        let before = if self.load.keys == Keys::TenMillion { LARGE } else { MEDIUM };
        let smaller = earlier.iter().find(|row| row.load.batch == before.batch && self.load.batch == LARGE.batch);
        let grows = smaller.is_some_and(|smaller| {
            let allowed = GROWS * (self.plain / smaller.plain).max(1.0);
            self.ours.iter().zip(smaller.ours).all(|(large, small)| large / small > allowed)
        });
        slow.into_iter().chain(grows.then_some("GROWS")).collect()
    }
}
