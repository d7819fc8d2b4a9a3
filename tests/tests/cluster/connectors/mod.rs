//! Each connector as several processes call it, with the batches and the failures in the test's hands.

mod directory;
mod group;
mod sinks;
mod sources;

use streaming_core::{CheckpointId, Process, Result, Run};

/// A process's view of run `number` of one checkpoint.
fn run(number: u64, index: usize, count: usize) -> Run {
    let mut run = Run::default();
    run.checkpoint = Some(CheckpointId { id: "c".repeat(32), run: number });
    run.process = Process { index, count };
    run
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

#[track_caller]
fn assert_says<T>(outcome: Result<T>, expected: &str) {
    let message = outcome.err().expect("there was no error").to_string();
    assert!(message.contains(expected), "{message}");
}
