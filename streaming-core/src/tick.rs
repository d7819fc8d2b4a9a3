//! What the steps of a pipeline know of the batch they are in.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::peers::Peers;
use crate::status::Reports;
use crate::sync::lock;
use crate::{Saved, Stop, Time};

/// One batch: its place in time, and what its steps share.
#[derive(Default)]
pub struct Tick {
    /// The batch's time.
    pub time: Time,
    /// One interval before the job's very first batch. Slides count from here.
    pub(crate) zero: Time,
    /// Whether this is an empty batch after all input that there will ever be, which closes every window.
    pub(crate) is_end: bool,
    pub(crate) bad_records: Counter,
    pub(crate) late_records: Counter,
    pub(crate) outliers: Counter,
    pub(crate) reports: Reports,
    pub(crate) peers: Peers,
    /// For steps that wait.
    pub(crate) stop: Option<Stop>,
    /// What other processes sent, which records borrow.
    received: boxcar::Vec<Vec<u8>>,
    pub(crate) logging: Logging,
    /// The notes that are not logged yet.
    notes: Mutex<Vec<Note>>,
}

/// Something besides its input that a step's results depend on, under the step's name.
pub(crate) type Note = (String, Saved);

/// What the batch log has to do with a batch.
#[derive(Default)]
pub(crate) enum Logging {
    #[default]
    Off,
    New,
    Replayed(Vec<Note>),
}

impl std::fmt::Debug for Tick {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tick").field("time", &self.time).finish_non_exhaustive()
    }
}

impl Tick {
    pub(crate) fn new(time: Time, zero: Time) -> Self {
        Self { time, zero, ..Self::default() }
    }

    pub(crate) fn peers(&self) -> &Peers {
        &self.peers
    }

    /// Holds `bytes` for as long as the batch lasts.
    pub(crate) fn keep(&self, bytes: Vec<u8>) -> &[u8] {
        &self.received[self.received.push(bytes)]
    }

    pub(crate) fn keeps_notes(&self) -> bool {
        !matches!(self.logging, Logging::Off)
    }

    pub(crate) fn is_replay(&self) -> bool {
        matches!(self.logging, Logging::Replayed(_))
    }

    /// Has `note` logged before any sink commits what is computed from here on, and by the end of the batch.
    pub(crate) fn note(&self, step: &str, note: Saved) {
        if self.keeps_notes() {
            lock(&self.notes).push((step.to_owned(), note));
        }
    }

    /// In a replay, what all processes noted for `step` in this batch before the run ended.
    pub(crate) fn notes(&self, step: &str) -> impl Iterator<Item = &Saved> {
        let notes = if let Logging::Replayed(notes) = &self.logging { notes.as_slice() } else { &[] };
        notes.iter().filter(move |(name, _)| name == step).map(|(_, note)| note)
    }

    pub(crate) fn take_notes(&self) -> Vec<Note> {
        std::mem::take(&mut lock(&self.notes))
    }

    /// Whether a stream with this slide has a batch now.
    pub fn is_due(&self, slide: Duration) -> bool {
        self.next(slide) == self.time
    }

    /// The first time from now on at which a `period` ends.
    pub(crate) fn next(&self, period: Duration) -> Time {
        self.time.ceil(period, self.zero)
    }
}

/// A number of records, which any task can add to.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, records: u64) {
        self.0.fetch_add(records, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
