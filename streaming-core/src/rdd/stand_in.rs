//! Lets one process repeat a batch as a whole cluster ran it: each partition is one old process's, and says whose.

use std::cell::Cell;

use crate::Process;

thread_local! {
    /// Stages are prepared on the driver thread, which is the one that stands in.
    static WRITERS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// While this lives, the thread stands in for a cluster.
pub(crate) struct StandIn(());

impl StandIn {
    pub fn new(writers: usize) -> Self {
        WRITERS.set(Some(writers));
        Self(())
    }

    pub fn is_active() -> bool {
        WRITERS.get().is_some()
    }

    /// The old process whose share of `total` things held the one at `at`.
    pub fn owner(at: usize, total: usize) -> usize {
        Process { index: 0, count: WRITERS.get().unwrap_or(1) }.owner(at, total)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        WRITERS.set(None);
    }
}
