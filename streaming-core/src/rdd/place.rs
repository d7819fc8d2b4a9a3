//! Where a partition stands among those of all processes, so that a cluster and one process give the same results.

use std::cell::Cell;

use crate::Process;

/// One process would have the partitions in the order of their branches, and then of the processes that have them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The way down the unions to the partition, from the highest bit: 0 for a left side and 1 for a right one.
    pub(crate) branch: u64,
    /// For a process that [stands in](StandIn) for a cluster, the one of its processes that had the partition.
    pub(crate) writer: usize,
}

impl Place {
    /// That of a partition which was dealt to its process, as one of `total`.
    pub(crate) fn dealt(partition: usize, total: usize) -> Self {
        Self {
            branch: 0,
            writer: Process { index: 0, count: WRITERS.get().unwrap_or(1) }.owner(partition, total.max(1)),
        }
    }

    /// As a union sees it.
    pub(crate) fn on_side(self, is_right: bool) -> Self {
        Self { branch: u64::from(is_right) << 63 | self.branch >> 1, ..self }
    }
}

thread_local! {
    /// Stages are prepared on the driver thread, which is the one that stands in.
    static WRITERS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// While this lives, the thread repeats batches as a cluster ran them: no partition mixes two processes' records.
pub(crate) struct StandIn(());

impl StandIn {
    pub fn new(writers: usize) -> Self {
        WRITERS.set(Some(writers));
        Self(())
    }

    pub fn is_active() -> bool {
        WRITERS.get() > Some(1)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        WRITERS.set(None);
    }
}
