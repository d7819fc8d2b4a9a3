//! The workloads whose batches run back to back, as `peers/README.md` defines them.

use std::hint::black_box;

use hashbrown::HashMap;
use streaming_benchmarks::counts::{Event, view_counts, word_counts};
use streaming_core::Result;
use streaming_core::prelude::*;

use crate::{Pass, time};

pub const LINES_PER_BATCH: usize = 100_000;
pub const PAIRS_PER_BATCH: usize = 500_000;

stream!(
    #[batch(1s)]
    fn longer_lines(lines: DStream<&str>, kept: &mut u64) {
        let longer: DStream<String> =
            lines.map(|line| [line, "111"].concat()).inspect(|line| _ = black_box(line.as_ptr()));
        longer.filter(|line| line.len() > 10).foreach_rdd(|rdd| *kept += rdd.count());
    }

    #[batch(1s)]
    pub fn count_words(lines: DStream<&str>, checksum: &mut [u64; 2]) {
        let counts: DStream<(&str, u64)> = word_counts(lines);
        counts.map(|(word, count)| terms(word, [1, count])).reduce(add).foreach_rdd(|sum| add_to(checksum, sum));
    }

    #[batch(1s)]
    fn sliding_sums(pairs: DStream<(u64, u64)>, checksum: &mut [u64; 1]) {
        let sums: DStream<(u64, u64)> = pairs.reduce_by_key_and_window(|a, b| a + b, 30s);
        sums.map(|(key, sum)| terms(key, [sum])).reduce(add).foreach_rdd(|sum| add_to(checksum, sum));
    }

    #[batch(1s)]
    pub fn running_sums(pairs: DStream<(u64, u64)>, checksum: &mut [u64; 3]) {
        let sums: DStream<(u64, u64, u64)> = pairs.map_with_state::<u64, u64>(|key, value, state| {
            let (value, sum) = (value.unwrap_or(0), state.or_default());
            *sum += value;
            (key, value, *sum)
        });
        sums.map(|(key, value, sum)| terms(key, [1, value, value * sum]))
            .reduce(add)
            .foreach_rdd(|sum| add_to(checksum, sum));
    }

    #[batch(1s)]
    fn views_per_campaign(events: DStream<Event<'_>>, campaigns: &HashMap<&str, &str>, checksum: &mut [u64; 2]) {
        let views: DStream<(&str, u64)> = view_counts(events, campaigns);
        views.map(|(campaign, count)| terms(campaign, [1, count])).reduce(add).foreach_rdd(|sum| add_to(checksum, sum));
    }
);

/// What a row adds to the checksum. Its key is not summed, but has to be produced.
pub fn terms<K, const N: usize>(key: K, terms: [u64; N]) -> [u64; N] {
    black_box(key);
    terms
}

fn add_to<const N: usize>(checksum: &mut [u64; N], sum: impl Rdd<Item = [u64; N]>) {
    *checksum = sum.collect().into_iter().fold(*checksum, add);
}

pub fn add<const N: usize>(a: [u64; N], b: [u64; N]) -> [u64; N] {
    std::array::from_fn(|at| a[at].wrapping_add(b[at]))
}

pub fn seed(lines: &[&str]) -> Result<Pass> {
    let mut kept = 0;
    let time = time(longer_lines(memory::source(lines.chunks(LINES_PER_BATCH)).text(), &mut kept))?;
    Ok(Pass { records: lines.len(), time, checksum: vec![kept] })
}

pub fn wordcount(lines: &[&str]) -> Result<Pass> {
    let mut checksum = [0; 2];
    let time = time(count_words(memory::source(lines.chunks(LINES_PER_BATCH)).text(), &mut checksum))?;
    Ok(Pass { records: lines.len(), time, checksum: checksum.into() })
}

pub fn sliding(pairs: &[(u64, u64)]) -> Result<Pass> {
    let mut checksum = [0];
    let time = time(sliding_sums(memory::source(pairs.chunks(PAIRS_PER_BATCH)).cloned(), &mut checksum))?;
    Ok(Pass { records: pairs.len(), time, checksum: checksum.into() })
}

pub fn state(pairs: &[(u64, u64)]) -> Result<Pass> {
    let mut checksum = [0; 3];
    let time = time(running_sums(memory::source(pairs.chunks(PAIRS_PER_BATCH)).cloned(), &mut checksum))?;
    Ok(Pass { records: pairs.len(), time, checksum: checksum.into() })
}

pub fn ysb(events: &[&str], campaigns: &HashMap<&str, &str>) -> Result<Pass> {
    let mut checksum = [0; 2];
    let time =
        time(views_per_campaign(memory::source(events.chunks(LINES_PER_BATCH)).json(), campaigns, &mut checksum))?;
    Ok(Pass { records: events.len(), time, checksum: checksum.into() })
}
