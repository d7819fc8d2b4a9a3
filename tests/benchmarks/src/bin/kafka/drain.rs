//! The workloads that read a full topic, as `peers/README.md` defines them.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use streaming_benchmarks::counts::{Event, view_counts, word_counts};
use streaming_core::prelude::*;

use crate::{Pass, Result, Topics};

stream!(
    #[batch(1s)]
    fn count_words(lines: DStream<&str>, checksum: &mut [u64; 2]) {
        let counts: DStream<(&str, u64)> = word_counts(lines);
        counts.foreach_rdd(|rdd| *checksum = add(*checksum, rdd.aggregate([0; 2], take, add)));
    }

    #[batch(1s)]
    fn views_per_campaign(events: DStream<Event<'_>>, campaigns: &HashMap<&str, &str>, checksum: &mut [u64; 2]) {
        let views: DStream<(&str, u64)> = view_counts(events, campaigns);
        views.foreach_rdd(|rdd| *checksum = add(*checksum, rdd.aggregate([0; 2], take, add)));
    }
);

fn take(sums: [u64; 2], (key, count): (&str, u64)) -> [u64; 2] {
    add(sums, [count, count * key.chars().next().map_or(0, u64::from)])
}

fn add(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

pub fn wordcount(topics: &Topics) -> Result<Pass> {
    let (lines, mut checksum) = (kafka::source(&topics.brokers, [&topics.input]).text(), [0; 2]);
    let (records, time) = time(count_words(lines, &mut checksum))?;
    Ok(Pass { records, time, checksum: checksum.into() })
}

pub fn ysb(topics: &Topics, campaigns: &HashMap<&str, &str>) -> Result<Pass> {
    let (events, mut checksum) = (kafka::source(&topics.brokers, [&topics.input]).json(), [0; 2]);
    let (records, time) = time(views_per_campaign(events, campaigns, &mut checksum))?;
    Ok(Pass { records, time, checksum: checksum.into() })
}

/// The records of a run, and the time from the start of its first batch to the end of its last.
pub fn time(graph: impl Graph) -> Result<(u64, Duration)> {
    let (mut records, mut start, mut time) = (0, None, Duration::ZERO);
    let context = StreamingContext::new().threads(2).on_batch_completed(|batch| {
        records += batch.records;
        time = start.get_or_insert_with(|| Instant::now() - batch.processing_time).elapsed();
    });
    context.run_until_caught_up(graph)?;
    Ok((records, time))
}
