//! The traits of a source: [`Input`] cuts batches, and [`Source`] reads typed records from them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::status::{Lag, Span};
use crate::{Error, Result, Run, Saved, Time};

/// The half of a source that cuts its input into batches. All calls come from the run's driver thread.
///
/// A run calls [`open`](Self::open); then [`replay`](Self::replay) for each batch that was logged after the last
/// checkpoint; then [`next_batch`](Self::next_batch) on each tick; and at last [`close`](Self::close). It may cut one
/// batch before the previous one is [`completed`](Self::completed).
///
/// To be used with a checkpoint, a source implements [`position`](Self::position), [`range`](Self::range) and
/// [`replay`](Self::replay).
pub trait Input: Send {
    /// One batch's data, which its records may borrow.
    type Batch: Batch;

    /// Whether each process of a cluster opens the source, and reads [its share](Run::process). If not, process 0
    /// reads all of it. A source that is spread implements [`merge`](Self::merge) too.
    const SPREAD: bool = false;

    /// Connects, and moves to `position` if a checkpoint holds one. In a cluster it is called anew, with or without a
    /// `close` before it, when the job goes back to its checkpoint.
    fn open(&mut self, run: &Run, position: Option<Saved>) -> Result<()> {
        let _ = (run, position);
        Ok(())
    }

    /// Lets the processes of a cluster agree on the next batch, if the source is [spread](Self::SPREAD). Each calls
    /// this before each [`next_batch`](Self::next_batch). `all` takes this process's word and gives every process's,
    /// in order; all must call it equally often.
    fn confer(&mut self, request: &Request, all: impl FnMut(Saved) -> Result<Vec<Saved>>) -> Result<()> {
        let _ = (request, all);
        Ok(())
    }

    /// Takes what has arrived, within the request's bound.
    ///
    /// This must not wait for records that do not exist yet. In a run [until caught up](Run::until_caught_up) it
    /// should wait for those that do.
    fn next_batch(&mut self, request: &Request) -> Result<Self::Batch>;

    /// Whether everything that existed at [`open`](Self::open) has been cut into batches.
    fn is_caught_up(&self) -> bool;

    /// What has arrived and is in no batch yet, by partition, for those who watch the job. It must not wait.
    fn lag(&mut self) -> Vec<Lag> {
        Vec::new()
    }

    /// Why the source cannot be reached just now, if it gives empty batches meanwhile. This too is for those who watch.
    fn outage(&self) -> Option<String> {
        None
    }

    /// Called when the run is ending, before each further batch. A source that cannot be read again stops accepting
    /// records, and returns whether it still holds any: the run cuts batches until none does.
    fn seal(&mut self) -> bool {
        false
    }

    /// Takes a batch back once all its outputs are done, in the order of cutting.
    fn completed(&mut self, batch: Self::Batch) -> Result<()> {
        let _ = batch;
        Ok(())
    }

    /// Takes a batch back that had not been logged when a cluster lost a process, the newest first. A source that
    /// cannot be read again keeps its records for the batches after the next [`open`](Self::open).
    fn put_back(&mut self, batch: Self::Batch) {
        let _ = batch;
    }

    /// Where the next batch starts, for a checkpoint. One is taken right after the first `open`, too.
    fn position(&self) -> Result<Saved> {
        Err(not_replayable())
    }

    /// Joins the positions of all processes, given in order, into one that any number of processes can open.
    fn merge(&self, positions: Vec<Saved>) -> Result<Saved> {
        let _ = positions;
        Err(Error::new("this source is spread over a cluster, so a checkpoint needs it to implement `merge`"))
    }

    /// What the batch log must hold to read `batch` again and to check that it is the same; `None` if the batch is
    /// empty and left the position as it was.
    fn range(&self, batch: &Self::Batch) -> Result<Option<Saved>> {
        let _ = batch;
        Err(not_replayable())
    }

    /// Reads a logged batch again and moves past it, or fails if its content has changed.
    fn replay(&mut self, range: &Saved) -> Result<Self::Batch> {
        let _ = range;
        Err(not_replayable())
    }

    /// Whether a logged batch can be forgotten, because its records are cut again from the position before it. If all
    /// inputs say so, a batch that fails on a bad record before it has any effect is, so the record can be mended.
    fn can_cut_again(&self) -> bool {
        false
    }

    /// Tells that a checkpoint with this position is durable: nothing before it will be replayed.
    fn checkpointed(&mut self, position: &Saved) -> Result<()> {
        let _ = position;
        Ok(())
    }

    /// Ends a run that went well. After an error the source is only dropped.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

fn not_replayable() -> Error {
    Error::new(
        "this source cannot read a batch again, which a checkpoint needs: implement `position`, `range` and `replay`",
    )
}

/// One batch of one input.
pub trait Batch: Send + Sync {
    /// How many tasks read the batch. It must follow from the data alone, never from the number of threads.
    fn partitions(&self) -> usize;

    /// How many records a partition holds, those that will not decode included.
    fn records(&self, partition: usize) -> usize;

    /// Whether [`Request::max_bytes`] kept input that had arrived out of this batch.
    fn is_full(&self) -> bool {
        false
    }

    /// Where the batch lies in each partition or file that gave something, for those who watch the job.
    fn spans(&self) -> Vec<Span> {
        Vec::new()
    }

    /// How many records the source left out by design, such as tombstones where text was asked for.
    fn skipped(&self) -> usize {
        0
    }

    /// For event time: every partition of the source that this process reads, also those without records here.
    ///
    /// By default there is one, in no order, which is at its end unless the batch [is full](Self::is_full).
    fn source_partitions(&self) -> Vec<crate::SourcePartition> {
        vec![crate::SourcePartition::unordered("", !self.is_full())]
    }

    /// The place among the [source partitions](Self::source_partitions) of the one that `partition` is read from.
    /// Several partitions may share one, in their order.
    fn source_of(&self, partition: usize) -> usize {
        let _ = partition;
        0
    }
}

/// A source of `T`, which may borrow from the batch for `'b`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a source of `{T}`",
    label = "the pipeline reads `{T}` from this",
    note = "a source of raw records needs a decoder, such as `.text()` or `.json()`; Kafka's `.messages(..)` gives `kafka::Message`s"
)]
pub trait Source<'b, T>: Input {
    /// Passes each record of a partition to `emit`, in order, or to `reject` if it does not decode.
    ///
    /// This runs in a task, and may run more than once for a partition.
    fn read(
        batch: &'b Self::Batch,
        partition: usize,
        emit: impl FnMut(T),
        reject: impl FnMut(DeadLetter),
    ) -> Result<()>;
}

/// What a tick asks of a source.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The batch's time.
    pub time: Time,
    /// About how much memory the batch may take. It follows the job's pace. One record may always exceed it.
    pub max_bytes: usize,
}

impl Request {
    /// A request, for testing a source by itself.
    pub fn new(time: Time, max_bytes: usize) -> Self {
        Self { time, max_bytes }
    }
}

/// A record that could not be decoded or mapped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DeadLetter {
    /// Where it came from, such as a file and line.
    pub origin: String,
    /// What was wrong with it.
    pub error: String,
    /// The record as it arrived.
    pub bytes: Vec<u8>,
}

impl fmt::Display for DeadLetter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.error)
    }
}
