//! The PostgreSQL sink, on a real server.

mod outages;
mod pipelines;
mod writing;

use streaming_core::{CheckpointId, Output, Result, Run, Sink, Time};

fn run(number: u64) -> Run {
    let mut run = Run::default();
    run.checkpoint = Some(CheckpointId { id: "0123456789abcdef".repeat(2), run: number });
    run
}

fn open<S: Output>(mut sink: S, run: &Run) -> S {
    sink.open(run, "out").unwrap();
    sink
}

/// Commits a batch with two records to a task.
fn commit<T: Clone, S: Sink<T>>(sink: &mut S, time: u64, records: &[T]) -> Result<()> {
    let mut parts = vec![sink.part()];
    for task in records.chunks(2) {
        let mut part = sink.part();
        task.iter().try_for_each(|record| S::write(&mut part, record.clone()))?;
        parts.push(part);
    }
    sink.commit(Time::from_millis(time), parts)
}

#[track_caller]
fn assert_says<T>(outcome: Result<T>, expected: &str) {
    let message = outcome.err().expect("there was no error").to_string();
    assert!(message.contains(expected), "{message}");
}
