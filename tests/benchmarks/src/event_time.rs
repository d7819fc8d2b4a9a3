//! Counts by key in tumbling windows of event time, and the plain loop that does the same on one thread.

use std::collections::BTreeMap;
use std::time::Instant;

use hashbrown::HashMap;
use streaming_core::Result;
use streaming_core::prelude::*;

use crate::in_memory::{PAIRS_PER_BATCH, add, sum};
use crate::{Pass, time};

const LENGTH: u64 = 10_000;
const LATENESS: u64 = 100;

/// 20 million keys and times: 100 a millisecond, up to 99 ms out of order.
pub fn events(keys: u64) -> &'static [(u64, u64)] {
    let pairs = crate::data::pairs(20_000_000, keys).iter().zip(0..);
    pairs.map(|(&(key, jitter), number)| (key, number / 100 + jitter)).collect::<Vec<_>>().leak()
}

stream!(
    #[batch(1s)]
    fn counts_per_window(events: DStream<(u64, u64)>, checksum: &mut [u64; 2]) {
        let timed: DStream<(u64, u64)> = events.event_time(|event| event.1, 100ms);
        let counts: DStream<(u64, (Window, u64))> = timed.keys().count_by_value_in(tumbling(10s));
        counts.foreach_rdd(|rdd| {
            *checksum = add(*checksum, sum(rdd, |(key, (window, count))| (key, [1, count * window.start.as_millis()])));
        });
    }
);

pub fn tumbling(events: &[(u64, u64)]) -> Result<Pass> {
    let mut checksum = [0; 2];
    let time = time(counts_per_window(memory::source(events.chunks(PAIRS_PER_BATCH)).cloned(), &mut checksum))?;
    Ok(Pass { records: events.len(), time, checksum: checksum.into() })
}

pub fn plain_loop(events: &[(u64, u64)]) -> Result<Pass> {
    let (started, mut checksum, mut reached) = (Instant::now(), [0; 2], 0);
    let mut open = BTreeMap::<u64, HashMap<u64, u64>>::new();
    for batch in events.chunks(PAIRS_PER_BATCH).map(Some).chain([None]) {
        for &(key, time) in batch.unwrap_or_default() {
            reached = reached.max(time);
            if time + LATENESS >= reached {
                *open.entry(time - time % LENGTH).or_default().entry(key).or_default() += 1;
            }
        }
        for (start, counts) in open.extract_if(.., |start, _| batch.is_none() || start + LENGTH + LATENESS <= reached) {
            checksum = counts.into_values().fold(checksum, |sums, count| add(sums, [1, count * start]));
        }
    }
    Ok(Pass { records: events.len(), time: started.elapsed(), checksum: checksum.into() })
}
