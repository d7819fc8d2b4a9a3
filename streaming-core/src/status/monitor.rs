//! The handles through which other threads see a run.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use super::board::Board;
use super::{Phase, Status};
use crate::sync::lock;
use crate::{Plan, Result, StreamingListener};

/// A handle on one run's figures, which stay readable after it has ended.
#[derive(Clone)]
pub struct Monitor(Arc<Mutex<Board>>);

impl Monitor {
    pub(crate) fn new(plan: &Plan, process: usize, settings: Vec<(String, String)>) -> Self {
        Self(Arc::new(Mutex::new(Board::new(plan, process, settings))))
    }

    /// The figures as they are now. This never waits for a batch.
    pub fn status(&self) -> Status {
        self.board().status()
    }

    pub(super) fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.0)
    }

    /// Whether a listener has kept a clone.
    pub(crate) fn is_watched(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub(crate) fn end(&self, outcome: &Result<()>) {
        self.board().status.phase =
            outcome.as_ref().map_or_else(|error| Phase::Failed(error.to_string()), |()| Phase::Stopped);
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").finish_non_exhaustive()
    }
}

/// A listener that keeps the [`Monitor`] of the latest run that it, or a clone of it, was given to.
#[derive(Clone, Debug, Default)]
pub struct Watcher(Arc<Mutex<Option<Monitor>>>);

impl Watcher {
    /// A watcher of no run yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The run's figures as they are now, or empty ones if none has started.
    pub fn status(&self) -> Status {
        let monitor = lock(&self.0).clone();
        monitor.map_or_else(|| Status { summary: "Waiting for a job.".into(), ..Status::default() }, |it| it.status())
    }
}

impl StreamingListener for Watcher {
    fn on_run_started(&mut self, monitor: &Monitor) {
        *lock(&self.0) = Some(monitor.clone());
    }
}
