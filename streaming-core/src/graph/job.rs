//! The work that one tick sets off.

use std::cell::Cell;

use super::plan::StreamId;
use crate::checkpoint::{Blob, Entry, Log};
use crate::rdd::failure::catch;
use crate::status;
use crate::{Result, Tick};

/// One output's work for one batch: a lineage and what to do with it, not yet run.
#[must_use]
pub struct Job<'a, F> {
    pub(super) output: &'a str,
    pub(super) id: StreamId,
    pub(super) run: F,
}

/// All jobs of one batch. They run one after another on the driver thread, each with all cores for its tasks.
pub struct JobSet {
    pub tick: Tick,
    /// How many jobs are done.
    jobs: Cell<usize>,
    /// Whether a sink may have committed.
    is_committing: Cell<bool>,
    /// In process 0 of a job with a checkpoint.
    log: Option<Log>,
    /// The entry of a batch without input, which is logged only if something comes to depend on it.
    unlogged: Cell<Option<Entry>>,
}

impl JobSet {
    pub(crate) fn new(tick: Tick, log: Option<Log>) -> Self {
        Self { tick, jobs: Cell::new(0), is_committing: Cell::new(false), log, unlogged: Cell::new(None) }
    }

    /// Puts off logging this batch until it has output or notes, which in an idle job none has.
    pub(crate) fn log_if_needed(&self, entry: Option<Entry>) {
        self.unlogged.set(entry);
    }

    /// Returns once all that the output depends on is in the log, and every process has its output ready.
    pub(super) fn before_commit(&self, has_output: bool) -> Result<()> {
        if self.tick.keeps_notes() {
            self.log(has_output)?;
            self.is_committing.set(true);
            self.tick.peers.decided(|| Ok(()))?;
        }
        Ok(())
    }

    /// Logs the notes that no output has needed.
    pub(crate) fn finish(&self) -> Result<()> {
        if self.tick.keeps_notes() { self.log(false) } else { Ok(()) }
    }

    fn log(&self, has_output: bool) -> Result<()> {
        let notes: Vec<_> = self.tick.take_notes().into_iter().map(|(step, note)| (step, Blob(note))).collect();
        let (outputs, notes): (Vec<bool>, Vec<_>) = self.tick.peers.gather((has_output, notes))?.into_iter().unzip();
        let (Some(log), notes) = (&self.log, Vec::from_iter(notes.into_iter().flatten())) else { return Ok(()) };
        if outputs.contains(&true) || !notes.is_empty() {
            self.unlogged.take().iter().try_for_each(|entry| log.append(entry))?;
        }
        if notes.is_empty() { Ok(()) } else { log.append(&Entry::Notes { time: self.tick.time, notes }) }
    }

    /// Whether anything outside the job may have seen this batch.
    pub(crate) fn has_had_effect(&self) -> bool {
        self.is_committing.get() || self.jobs() > 0
    }

    /// Runs an output's job, if it has one in this batch.
    pub fn run(&self, job: Option<Job<'_, impl FnOnce(&Self) -> Result<()>>>) -> Result<()> {
        let Some(Job { output, id, run }) = job else { return Ok(()) };
        let _doing = status::running_output(id);
        catch(|| run(self)).flatten().map_err(|error| error.in_stream(output))?;
        self.jobs.set(self.jobs.get() + 1);
        Ok(())
    }

    pub(crate) fn jobs(&self) -> usize {
        self.jobs.get()
    }
}
