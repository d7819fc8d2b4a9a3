//! A checkpointed job with state, which a test runs any number of times.

use streaming_core::decode::Text;
use streaming_core::kafka::{KafkaSink, Messages};
use streaming_core::memory::Collected;
use streaming_core::prelude::*;
use streaming_core::{BatchInfo, Result, Running, Sink};
use streaming_tests::kafka::{Topic, eventually};
use streaming_tests::pipelines::numbering;
use tempfile::TempDir;

use crate::driver::{Lines, sink};

pub fn await_end(running: Running) -> Result<()> {
    eventually("the job has ended", || running.is_finished());
    running.await_termination()
}

/// Numbers `lines` into `out`.
pub fn relay<O: for<'b> Sink<(u64, &'b str)> + 'static>(lines: Lines, out: O) -> impl Graph + 'static {
    numbering(lines, false, out)
}

pub fn pairs(topic: &Topic) -> KafkaSink<Messages<Text, Text>> {
    sink(topic).messages(Text, Text)
}

pub struct Job {
    checkpoint: TempDir,
    seen: Collected<(u64, String)>,
}

impl Job {
    pub fn new() -> Self {
        Self { checkpoint: tempfile::tempdir().unwrap(), seen: memory::sink().1 }
    }

    pub fn context(&self) -> StreamingContext {
        StreamingContext::new().threads(2).handle_signals(false).checkpoint(self.checkpoint.path())
    }

    pub fn graph(&self, lines: Lines) -> impl Graph + 'static {
        relay(lines, self.seen.sink())
    }

    pub fn start(&self, lines: Lines) -> Running {
        self.context().start(self.graph(lines)).unwrap()
    }

    pub fn catch_up(&self, lines: Lines) -> Result<Vec<BatchInfo>> {
        self.catch_up_by(64 << 20, lines)
    }

    pub fn catch_up_by(&self, max_bytes: usize, lines: Lines) -> Result<Vec<BatchInfo>> {
        let mut batches = Vec::new();
        let context = self.context().max_batch_bytes(max_bytes);
        context.on_batch_completed(|batch| batches.push(batch.clone())).run_until_caught_up(self.graph(lines))?;
        Ok(batches)
    }

    /// Fails once the first batch with records is logged and written.
    pub fn crash(&self, lines: Lines) {
        let ended = self.context().run_until_caught_up(numbering(lines, true, self.seen.sink()));
        assert!(ended.unwrap_err().to_string().contains("crash"));
    }

    /// The output of all runs. Its numbers must have no gap, which shows that the state was kept.
    pub fn lines(&self) -> Vec<String> {
        let (numbers, lines): (Vec<_>, Vec<_>) = self.seen.records().into_iter().unzip();
        assert!(numbers.into_iter().eq(1..=lines.len() as u64));
        lines
    }

    pub fn await_lines(&self, count: usize) {
        eventually("the lines have come", || self.lines().len() >= count);
    }
}
