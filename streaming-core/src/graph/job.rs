//! The work that one tick sets off.

use std::cell::Cell;

use crate::rdd::failure::catch;
use crate::{Result, Tick};

/// One output's work for one batch: a lineage and what to do with it, not yet run.
#[must_use]
pub struct Job<'a, F> {
    pub(super) output: &'a str,
    pub(super) run: F,
}

/// All jobs of one batch. They run one after another on the driver thread, each with all cores for its tasks.
pub struct JobSet {
    pub tick: Tick,
    jobs: Cell<usize>,
}

impl JobSet {
    pub(crate) fn new(tick: Tick) -> Self {
        Self { tick, jobs: Cell::new(0) }
    }

    /// Runs an output's job, if it has one in this batch.
    pub fn run(&self, job: Option<Job<'_, impl FnOnce(&Self) -> Result<()>>>) -> Result<()> {
        let Some(Job { output, run }) = job else { return Ok(()) };
        self.jobs.set(self.jobs.get() + 1);
        catch(|| run(self)).flatten().map_err(|error| error.in_stream(output))
    }

    /// How many jobs have been run.
    pub(crate) fn jobs(&self) -> usize {
        self.jobs.get()
    }
}
