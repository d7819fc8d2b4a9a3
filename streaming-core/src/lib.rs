//! Micro-batch stream processing, checked while compiling.

#![deny(missing_docs)]

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
pub mod aggregate;
#[allow(missing_docs, reason = "it is public only for generated code")]
mod calls;
mod checkpoint;
#[cfg(feature = "cluster")]
mod cluster;
mod connectors;
mod error;
#[allow(missing_docs, reason = "most of it is public only for generated code")]
mod event_time;
#[allow(missing_docs, reason = "most of it is public only for generated code")]
mod graph;
mod peers;
pub mod prelude;
pub mod rdd;
mod reads;
mod run;
mod runtime;
mod sink;
mod source;
mod state;
pub mod status;
mod stored;
mod sync;
pub mod testing;
mod tick;
mod time;
#[cfg(feature = "web")]
pub mod web;

#[cfg(feature = "s3")]
pub use self::checkpoint::S3;
pub use self::checkpoint::{InspectedStep, Inspection, Location};
#[cfg(feature = "cluster")]
pub use self::cluster::Cluster;
#[cfg(feature = "files")]
pub use self::connectors::files;
#[cfg(feature = "kafka")]
pub use self::connectors::kafka;
#[cfg(feature = "postgres")]
pub use self::connectors::postgres;
pub use self::connectors::{decode, encode, memory, rate, socket};
pub use self::error::{BoxError, Error, Outcome, Result};
pub use self::event_time::{SourcePartition, Timestamp, Window, rfc3339};
pub use self::graph::output::ForEachDStream;
pub use self::graph::plan::Plan;
pub use self::graph::{DStream, Graph, Lineage};
pub use self::peers::Process;
pub use self::reads::{ByName, ReadError, Readable, StateReader};
pub use self::run::{Backoff, CheckpointId, Run, Stop};
pub use self::runtime::{
    BatchInfo, Clock, ManualClock, OnBatchCompleted, Running, StreamingContext, StreamingListener, SystemClock,
};
pub use self::sink::{Output, Sink};
pub use self::source::{Batch, DeadLetter, Input, Request, Source};
pub use self::state::{State, TimedState};
pub use self::stored::{Saved, Storable};
pub use self::tick::Tick;
pub use self::time::Time;

/// Declares pipelines and fragments, checks them, and generates their code.
///
/// ```
/// use streaming_core::prelude::*;
///
/// stream! {
///     /// How often each word was seen in the last 30 seconds, every second.
///     #[batch(1s)]
///     fn trending(lines: DStream<&str>, min_len: usize, out: Sink<(&str, u64)>) {
///         let words: DStream<&str> = lines.flat_map(|line| line.split(' ')).filter(|word| word.len() >= *min_len);
///         let counts: DStream<(&str, u64)> = words.count_by_value_and_window(30s, 1s);
///         counts.write_to(out);
///     }
/// }
///
/// let lines = memory::source([["a rose"], ["is a rose"]]).text();
/// let (out, seen) = memory::sink::<(String, u64)>();
/// StreamingContext::new().run_until_caught_up(trending(lines, 4, out))?;
/// assert_eq!(seen.records(), [("rose".into(), 1), ("rose".into(), 2)]);
/// # Ok::<(), streaming_core::Error>(())
/// ```
///
/// This makes `fn trending`, which binds the parameters and returns a [`Graph`], and `mod trending`, with a
/// [`DStream`] struct for each named stream.
///
/// - A `DStream<T>` parameter takes any [`Source`] of `T`, and a `Sink<T>` parameter any [`Sink`].
/// - Closures see other parameters as shared references. Only `foreach_rdd` sees a `mut` or `&mut` one.
/// - A window or state ends a `let` with a type. Its name is the state's name in checkpoints.
/// - A duration is a literal in `ms`, `s`, `min`, `h` or `d`, or any expression that gives a `Duration`.
/// - A function that returns a `DStream<T>` and has no `#[batch(..)]` is a fragment, which pipelines can call.
#[macro_export]
macro_rules! stream {
    ($($functions:tt)*) => {
        $crate::__private::stream! { $crate; $($functions)* }
    };
}
