//! The figures themselves. Lengths of time are in seconds, and totals count from the start of the run.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Lag, Role, Span, Step, Watermark};
use crate::Time;

/// One process of a job, at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// The pipeline's name.
    pub job: String,
    /// The batch interval.
    pub interval: f64,
    /// This process's index in its cluster.
    pub process: usize,
    /// The context's settings, in words. Those of connectors, which may be secret, are not among them.
    pub settings: Vec<(String, String)>,
    /// When the run started, by the system's clock.
    pub started: Time,
    /// When this was taken, by the same clock.
    pub now: Time,
    /// How far the run has come.
    pub phase: Phase,
    /// Whether the job keeps up, in all its processes.
    pub standing: Standing,
    /// The same in one sentence, with the step that is to blame if it does not.
    pub summary: String,
    /// The step that most of the work goes to while the job does not keep up.
    pub slow_step: Option<Step>,
    /// The sums over all batches.
    pub totals: Totals,
    /// Records a second, in the latest sample.
    pub rate: f64,
    /// How much of the present backlog is done, from 0 to 1, if there is one and the sources tell their lag.
    pub progress: Option<f64>,
    /// Inputs, named streams and outputs, each after its parents.
    pub streams: Vec<Stream>,
    /// Where the time goes.
    pub steps: Vec<Step>,
    /// The latest watermark of each step that has one.
    pub watermarks: Vec<Watermark>,
    /// How many checkpoints have been written.
    pub checkpoints: u64,
    /// The latest of them.
    pub last_checkpoint: Option<Checkpoint>,
    /// The latest batches' first bad records, oldest first.
    pub bad_records: VecDeque<BadRecord>,
    /// The latest batches, oldest first.
    pub batches: VecDeque<Batch>,
    /// The latest stretches of a second or a batch, whichever is longer, oldest first.
    pub samples: VecDeque<Sample>,
    /// The cluster's other processes as they last told of themselves, with their latest batch and no samples.
    pub peers: Vec<Status>,
}

impl Status {
    /// The input, named stream or output of this name.
    pub fn stream(&self, name: &str) -> Option<&Stream> {
        self.streams.iter().find(|stream| stream.name == name)
    }
}

/// How far a run has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// It is joining its cluster, or opening its connectors.
    #[default]
    Starting,
    /// It is loading its checkpoint, or replaying the batches after it.
    Recovering,
    /// It takes new input.
    Running,
    /// It waits for a process of its cluster, which the text names.
    PeerLost(String),
    /// It ended well.
    Stopped,
    /// It ended with this error.
    Failed(String),
}

/// Whether a job keeps up with its input, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// Batches start on time, and take all that has arrived.
    #[default]
    KeepingUp,
    /// It is behind, and at its present pace will be for this many seconds.
    CatchingUp(f64),
    /// It is behind, and whether it gains is not known.
    Behind,
    /// It is behind, and does not gain.
    FallingBehind,
    /// A source cannot be reached.
    CutOff,
    /// No batch has ended in this many seconds of work.
    Stalled(f64),
}

/// Sums over a run's batches, replayed ones included.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// Completed batches.
    pub batches: u64,
    /// Records that the inputs gave.
    pub records: u64,
    /// Records that the sources left out by design.
    pub skipped: u64,
    /// Records that were skipped or became dead letters.
    pub bad_records: u64,
    /// Records that came behind the watermark.
    pub late_records: u64,
    /// The batches' processing times.
    pub processing: f64,
    /// What was sent to other processes.
    pub bytes_sent: u64,
}

/// An input, a named stream or an output.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stream {
    /// Its name, which no other has.
    pub name: String,
    /// Which of these it is.
    pub role: Role,
    /// The places of its parents in [`Status::streams`].
    pub parents: Vec<usize>,
    /// Its operators, with a bar where a new stage starts.
    pub operators: String,
    /// Its window and slide, in words.
    pub timing: String,
    /// Whether it is an output that writes to a sink.
    pub has_sink: bool,
    /// False for a table, the sorting step of a `route` and an output without a sink, whose `records` stay at zero.
    pub counts_records: bool,
    /// The records that it gave, or wrote. One that is computed twice counts once.
    pub records: u64,
    /// How many keys, or else records, its state holds.
    pub keys: u64,
    /// About how much memory its state takes.
    pub bytes: u64,
    /// What waits in an input's source.
    pub lag: Vec<Lag>,
    /// Why an input's source cannot be reached.
    pub outage: Option<String>,
}

/// A completed batch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Batch {
    /// Its time.
    pub time: Time,
    /// How many batches right before it it stands for, since neither they nor it had input or output.
    pub idle_before: u64,
    /// What the inputs gave.
    pub records: u64,
    /// From the tick to the first job.
    pub delay: f64,
    /// From the first job to the end of the last.
    pub processing: f64,
    /// Whether it left input that had arrived for the next batch.
    pub is_full: bool,
    /// Its first spans, each after its input's place in [`Status::streams`].
    pub spans: Vec<(usize, Span)>,
    /// How many further spans it had.
    pub more_spans: usize,
    /// The places of the outputs that ran, each with the records that it wrote to its sink.
    pub outputs: Vec<(usize, u64)>,
}

/// Some batches in a row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// When they ended, by the system's clock.
    pub at: Time,
    /// Records a second, in all processes.
    pub rate: f64,
    /// Their longest scheduling delay.
    pub delay: f64,
    /// Their mean processing time.
    pub processing: f64,
}

/// A durable checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The last batch that it holds.
    pub time: Time,
    /// When it was found written, by the system's clock.
    pub at: Time,
    /// How long the writing took, beside the job.
    pub seconds: f64,
    /// The size of the state that it holds.
    pub bytes: u64,
}

/// A record that did not decode or map. Its content is not kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BadRecord {
    /// Its batch.
    pub time: Time,
    /// Where it came from.
    pub origin: String,
    /// What was wrong with it.
    pub error: String,
    /// How many bad records its step met in that batch.
    pub among: u64,
}
