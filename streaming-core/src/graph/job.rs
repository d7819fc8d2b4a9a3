//! The work that one tick sets off.

use std::cell::Cell;

use crate::checkpoint::{Entry, Log};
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
    /// How many jobs are done.
    jobs: Cell<usize>,
    /// Where to log a batch without input, should it have output.
    unlogged: Cell<Option<(Log, Entry)>>,
}

impl JobSet {
    pub(crate) fn new(tick: Tick) -> Self {
        Self { tick, jobs: Cell::new(0), unlogged: Cell::new(None) }
    }

    /// Puts off logging this batch until a sink is about to commit it, which in an idle job none is.
    pub(crate) fn log_on_output(&self, log: &Log, entry: Entry) {
        self.unlogged.set(Some((log.clone(), entry)));
    }

    pub(super) fn before_commit(&self) -> Result<()> {
        self.unlogged.take().map_or(Ok(()), |(log, entry)| log.append(&entry))
    }

    /// Runs an output's job, if it has one in this batch.
    pub fn run(&self, job: Option<Job<'_, impl FnOnce(&Self) -> Result<()>>>) -> Result<()> {
        let Some(Job { output, run }) = job else { return Ok(()) };
        catch(|| run(self)).flatten().map_err(|error| error.in_stream(output))?;
        self.jobs.set(self.jobs.get() + 1);
        Ok(())
    }

    pub(crate) fn jobs(&self) -> usize {
        self.jobs.get()
    }
}
