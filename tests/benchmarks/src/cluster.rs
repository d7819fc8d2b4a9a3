//! `wordcount` on several processes, and what a cluster costs as it grows.

use std::time::Instant;

use streaming_benchmarks::counts::word_counts;
use streaming_core::prelude::*;
use streaming_core::{BatchInfo, Result};

use crate::Pass;
use crate::in_memory::{LINES_PER_BATCH, count_words};

stream!(
    #[batch(1s)]
    fn write_counts(lines: DStream<&str>, out: Sink<usize>) {
        let counts: DStream<(&str, u64)> = word_counts(lines);
        counts.map_partitions(|counts| [counts.len()]).write_to(out);
    }
);

pub fn wordcount(lines: &[&str], cluster: &Cluster) -> Result<Pass> {
    let (mut checksum, start) = ([0; 2], Instant::now());
    let graph = count_words(memory::source(lines.chunks(LINES_PER_BATCH)).text(), &mut checksum);
    StreamingContext::new().cluster(cluster.clone()).threads(1).run_until_caught_up(graph)?;
    Ok(Pass { records: lines.len(), time: start.elapsed(), checksum: checksum.into() })
}

/// Prints what process 0 sends for each line that it reads, and the time of a batch of one line for each process.
pub fn costs(lines: &[&str], cluster: &Cluster) -> Result<()> {
    const SMALL_BATCHES: usize = 300;
    let processes = cluster.process().count;
    let run = |lines: &[&str], per_batch, partitions| {
        let (mut batches, lines) = (Vec::new(), memory::source(lines.chunks(per_batch)).partitions(partitions).text());
        let note = |batch: &BatchInfo| batches.push((Instant::now(), batch.clone()));
        let context = StreamingContext::new().cluster(cluster.clone()).threads(1).on_batch_completed(note);
        context.run_until_caught_up(write_counts(lines, memory::sink::<usize>().0)).map(|()| batches)
    };
    let per_process = LINES_PER_BATCH / 2;
    let large = &run(&lines[..per_process * processes], per_process * processes, processes)?[0].1;
    let small = run(&lines[..SMALL_BATCHES * processes], processes, processes)?;
    if cluster.process().index == 0 {
        let per_batch = (small[SMALL_BATCHES - 1].0 - small[0].0) / (SMALL_BATCHES as u32 - 1);
        let per_line = large.bytes_sent as f64 / large.records as f64;
        println!("{processes} processes: {per_line:.1} bytes sent per line, {per_batch:.2?} per small batch");
    }
    Ok(())
}
