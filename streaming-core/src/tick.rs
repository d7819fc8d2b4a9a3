//! What the steps of a pipeline know of the batch they are in.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bumpalo_herd::Herd;

use crate::peers::Peers;
use crate::status::Reports;
use crate::{Saved, Time};

/// One batch's place in time.
pub struct Tick {
    /// The batch's time.
    pub time: Time,
    /// One interval before the job's very first batch. Slides count from here.
    pub(crate) zero: Time,
    /// Whether this is an empty batch after all input that there will ever be, which closes every window.
    pub(crate) is_end: bool,
    bad_records: AtomicU64,
    outliers: AtomicU64,
    pub(crate) reports: Reports,
    pub(crate) peers: Peers,
    /// For steps that wait.
    pub(crate) stop: Option<crate::Stop>,
    /// What other processes sent, which records borrow.
    received: Herd,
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
        let (bad_records, reports, peers, received, logging, notes) = Default::default();
        Self {
            time,
            zero,
            is_end: false,
            outliers: AtomicU64::new(0),
            stop: None,
            bad_records,
            reports,
            peers,
            received,
            logging,
            notes,
        }
    }

    pub(crate) fn peers(&self) -> &Peers {
        &self.peers
    }

    /// A copy of `bytes` that lasts as long as the batch.
    pub(crate) fn keep(&self, bytes: &[u8]) -> &[u8] {
        self.received.get().alloc_slice_copy(bytes)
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
            self.notes.lock().unwrap_or_else(PoisonError::into_inner).push((step.to_owned(), note));
        }
    }

    /// In a replay, what all processes noted for `step` in this batch before the run ended.
    pub(crate) fn notes(&self, step: &str) -> impl Iterator<Item = &Saved> {
        let notes = if let Logging::Replayed(notes) = &self.logging { notes.as_slice() } else { &[] };
        notes.iter().filter(move |(name, _)| name == step).map(|(_, note)| note)
    }

    pub(crate) fn take_notes(&self) -> Vec<Note> {
        std::mem::take(&mut self.notes.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether a stream with this slide has a batch now.
    pub fn is_due(&self, slide: Duration) -> bool {
        self.next(slide) == self.time
    }

    /// The first time from now on at which a `period` ends.
    pub(crate) fn next(&self, period: Duration) -> Time {
        self.time.ceil(period, self.zero)
    }

    pub(crate) fn count_bad_records(&self, records: u64) {
        self.bad_records.fetch_add(records, Ordering::Relaxed);
    }

    pub(crate) fn count_outliers(&self, records: u64) {
        self.outliers.fetch_add(records, Ordering::Relaxed);
    }

    pub(crate) fn outliers(&self) -> u64 {
        self.outliers.load(Ordering::Relaxed)
    }

    pub(crate) fn bad_records(&self) -> u64 {
        self.bad_records.load(Ordering::Relaxed)
    }
}
