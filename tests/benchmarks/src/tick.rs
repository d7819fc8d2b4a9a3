//! The time from a tick to its result, seen from the thread that moves the clock, as for Spark.

use std::time::{Duration, Instant};

use crossbeam::channel::{self, Sender};
use streaming_benchmarks::counts::word_counts;
use streaming_core::prelude::*;
use streaming_core::{Error, ManualClock, Result};

use crate::Pass;
use crate::in_memory::{add, terms};

const LINES_PER_BATCH: usize = 100;

stream!(
    #[batch(1s)]
    fn count_words(lines: DStream<&str>, results: Sender<[u64; 2]>) {
        let counts: DStream<(&str, u64)> = word_counts(lines);
        counts.foreach_rdd(|rdd| results.send(rdd.map(|(word, count)| terms(word, [1, count])).fold([0; 2], add)));
    }
);

pub fn tick(lines: &'static [&'static str]) -> Result<Pass> {
    let (clock, (sender, results)) = (ManualClock::new(), channel::unbounded());
    let graph = count_words(memory::source(lines.chunks(LINES_PER_BATCH)).text(), sender);
    let running = StreamingContext::new().threads(2).clock(clock.clone()).start(graph)?;
    let (mut times, mut checksum) = (Vec::new(), [0; 2]);
    for _ in lines.chunks(LINES_PER_BATCH) {
        let start = Instant::now();
        clock.advance(Duration::from_secs(1));
        checksum = add(checksum, results.recv().map_err(Error::other)?);
        times.push(start.elapsed());
    }
    running.stop()?;
    times.sort();
    Ok(Pass { records: LINES_PER_BATCH, time: times[times.len() / 2], checksum: checksum.into() })
}
