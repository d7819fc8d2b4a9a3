//! Tells users' code what becomes of each batch.

use std::time::Duration;

use crate::Time;
use crate::status::Monitor;

/// One batch, or in a cluster this process's part of it. A field that is not known yet is zero.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BatchInfo {
    /// The batch's time.
    pub time: Time,
    /// How many records all inputs gave.
    pub records: u64,
    /// How many records the sources left out by design, such as tombstones where text was asked for.
    pub skipped: u64,
    /// How many records were skipped or became dead letters because they did not decode or map.
    pub bad_records: u64,
    /// How many records `event_time` set aside, because they came too late or their time cannot be.
    pub late_records: u64,
    /// How many records turned out to be dated far ahead of their partition. They move no watermark.
    pub outliers: u64,
    /// How many bytes this process sent to the others of its cluster.
    pub bytes_sent: u64,
    /// Whether input that had arrived was left for the next batch.
    pub is_full: bool,
    /// How many outputs were due.
    pub jobs: usize,
    /// From the tick to the start of the first job.
    pub scheduling_delay: Duration,
    /// From the start of the first job to the end of the last.
    pub processing_time: Duration,
}

/// Hears of every batch, on the driver thread: the next batch waits for it, and its panic ends the run.
#[allow(unused_variables)]
pub trait StreamingListener: Send {
    /// The run is about to open. It gathers figures only if a listener keeps a clone
    /// of `monitor`.
    fn on_run_started(&mut self, monitor: &Monitor) {}

    /// The batch has been cut.
    fn on_batch_submitted(&mut self, batch: &BatchInfo) {}

    /// Its jobs are about to run.
    fn on_batch_started(&mut self, batch: &BatchInfo) {}

    /// All its jobs are done.
    fn on_batch_completed(&mut self, batch: &BatchInfo) {}
}

impl StreamingListener for () {}

/// A listener that a setting may leave out.
impl<L: StreamingListener> StreamingListener for Option<L> {
    fn on_run_started(&mut self, monitor: &Monitor) {
        self.iter_mut().for_each(|listener| listener.on_run_started(monitor));
    }

    fn on_batch_submitted(&mut self, batch: &BatchInfo) {
        self.iter_mut().for_each(|listener| listener.on_batch_submitted(batch));
    }

    fn on_batch_started(&mut self, batch: &BatchInfo) {
        self.iter_mut().for_each(|listener| listener.on_batch_started(batch));
    }

    fn on_batch_completed(&mut self, batch: &BatchInfo) {
        self.iter_mut().for_each(|listener| listener.on_batch_completed(batch));
    }
}

/// The listener bus: each listener that is added is paired with those before it.
impl<A: StreamingListener, B: StreamingListener> StreamingListener for (A, B) {
    fn on_run_started(&mut self, monitor: &Monitor) {
        self.0.on_run_started(monitor);
        self.1.on_run_started(monitor);
    }

    fn on_batch_submitted(&mut self, batch: &BatchInfo) {
        self.0.on_batch_submitted(batch);
        self.1.on_batch_submitted(batch);
    }

    fn on_batch_started(&mut self, batch: &BatchInfo) {
        self.0.on_batch_started(batch);
        self.1.on_batch_started(batch);
    }

    fn on_batch_completed(&mut self, batch: &BatchInfo) {
        self.0.on_batch_completed(batch);
        self.1.on_batch_completed(batch);
    }
}

/// A closure that hears of completed batches.
#[derive(Debug)]
pub struct OnBatchCompleted<F>(pub(super) F);

impl<F: FnMut(&BatchInfo) + Send> StreamingListener for OnBatchCompleted<F> {
    fn on_batch_completed(&mut self, batch: &BatchInfo) {
        (self.0)(batch);
    }
}
