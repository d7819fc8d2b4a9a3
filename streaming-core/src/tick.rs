//! What the steps of a pipeline know of the batch they are in.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::Time;

/// One batch's place in time.
#[derive(Debug)]
pub struct Tick {
    /// The batch's time.
    pub time: Time,
    /// One interval before the job's very first batch. Slides count from here.
    pub(crate) zero: Time,
    bad_records: AtomicU64,
}

impl Tick {
    pub(crate) fn new(time: Time, zero: Time) -> Self {
        Self { time, zero, bad_records: AtomicU64::new(0) }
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

    pub(crate) fn bad_records(&self) -> u64 {
        self.bad_records.load(Ordering::Relaxed)
    }
}
