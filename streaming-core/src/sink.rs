//! The traits of a sink: [`Sink`] encodes typed records in tasks, and [`Output`] commits them a batch at a time.

use crate::{Result, Run, Time};

/// The half of a sink that commits batches. All calls come from the run's driver thread.
///
/// A sink is exactly once if [`commit`](Self::commit) stores the batch's time atomically with its records, as a
/// marker under the [checkpoint's id](crate::CheckpointId) and the output's name, and [`open`](Self::open) returns it.
pub trait Output: Send {
    /// What one task makes of its records.
    type Part: Send;

    /// Connects, and returns the time of the last batch that this checkpoint committed to the output `name`.
    /// Batches up to that time are not written again.
    fn open(&mut self, run: &Run, name: &str) -> Result<Option<Time>> {
        let _ = (run, name);
        Ok(None)
    }

    /// An empty part, for one task.
    fn part(&mut self) -> Self::Part;

    /// Makes a batch durable, its parts in order. Called only for batches that have records.
    fn commit(&mut self, time: Time, parts: Vec<Self::Part>) -> Result<()>;

    /// Called on each tick that has nothing to commit.
    fn idle(&mut self) -> Result<()> {
        Ok(())
    }

    /// Ends a run that went well. After an error the sink is only dropped.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A sink for `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sink for `{T}`",
    label = "the pipeline writes `{T}` to this"
)]
pub trait Sink<T>: Output {
    /// Adds a record to a task's part.
    fn write(part: &mut Self::Part, record: T) -> Result<()>;
}
