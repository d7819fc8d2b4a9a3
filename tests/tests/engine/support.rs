//! What most tests need: a context, patience with an end, and ways to compare records.

use std::fmt::Debug;
use std::thread;
use std::time::Duration;

use crossbeam::channel::{self, Receiver};
use streaming_core::prelude::*;
use streaming_core::{ManualClock, Result, testing};

/// Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const SECOND: Duration = Duration::from_secs(1);

/// A context whose first batch is one interval after zero.
pub fn context(threads: usize) -> StreamingContext<ManualClock> {
    testing::context().threads(threads)
}

pub fn run(threads: usize, graph: impl Graph) -> Result<()> {
    context(threads).run_until_caught_up(graph)
}

#[track_caller]
pub fn next<T>(receiver: &Receiver<T>) -> T {
    receiver.recv_timeout(PATIENCE).expect("nothing came")
}

#[track_caller]
pub fn without_hanging<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = channel::bounded(1);
    thread::spawn(move || done.send(work()).is_ok());
    next(&result)
}

pub fn seconds(time: Time) -> usize {
    usize::try_from(time.as_millis() / 1000).unwrap()
}

/// In the order of their keys, each key's values as they came.
pub fn by_key<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, V)> {
    let mut pairs = Vec::from_iter(pairs);
    pairs.sort_by(|a, b| a.0.cmp(&b.0));
    pairs
}

/// `assert_eq!` for long lists: shows only where they first differ.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(got: Vec<T>, expected: impl IntoIterator<Item = T>) {
    let expected = Vec::from_iter(expected);
    for at in 0..got.len().max(expected.len()) {
        assert_eq!(got.get(at), expected.get(at), "at {at}, of {} records for {}", got.len(), expected.len());
    }
}
