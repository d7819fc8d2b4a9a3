//! What checkpoints cost a running job, and how long a restart takes.

use std::path::Path;
use std::time::{Duration, Instant};

use streaming_core::Result;
use streaming_core::prelude::*;

use crate::Pass;
use crate::in_memory::{PAIRS_PER_BATCH, running_sums};

const DURATION: Duration = Duration::from_secs(30);
/// More than any machine gets through in that time.
const MOST_BATCHES: usize = 100_000;

/// `state`'s input over and over. Each engine gets through its own number of records, so there is no checksum to
/// compare; that every record was counted is checked here.
pub fn repeated(pairs: &[(u64, u64)], checkpoint: Option<&Path>) -> Result<Pass> {
    let (context, mut checksum, mut records) = (context(checkpoint), [0; 3], 0);
    let input = memory::source(pairs.chunks(PAIRS_PER_BATCH).cycle().take(MOST_BATCHES)).cloned();
    let (stop, start) = (context.stop_handle(), Instant::now());
    let context = context.on_batch_completed(|batch| {
        records += batch.records;
        if start.elapsed() >= DURATION {
            stop.request();
        }
    });
    context.run_until_caught_up(running_sums(input, &mut checksum))?;
    assert_eq!(checksum[0], records);
    Ok(Pass { records: records as usize, time: start.elapsed(), checksum: Vec::new() })
}

pub fn checkpointed(pairs: &[(u64, u64)]) -> Result<Pass> {
    repeated(pairs, Some(tempfile::tempdir()?.path()))
}

/// Times a start on `state`'s checkpoint, up to its first batch. That batch repeats the input's first, and its checksum
/// shows that the state came back.
pub fn recovery(pairs: &[(u64, u64)]) -> Result<Pass> {
    let (directory, mut checksum) = (tempfile::tempdir()?, [0; 3]);
    let input = memory::source(pairs.chunks(PAIRS_PER_BATCH)).cloned();
    context(Some(directory.path())).run_until_caught_up(running_sums(input, &mut checksum))?;
    until_the_extra_batch(pairs, Some(directory.path()), checksum)
}

/// The same state, by running `state`.
pub fn recomputation(pairs: &[(u64, u64)]) -> Result<Pass> {
    until_the_extra_batch(pairs, None, [0; 3])
}

fn until_the_extra_batch(pairs: &[(u64, u64)], checkpoint: Option<&Path>, mut checksum: [u64; 3]) -> Result<Pass> {
    let input = memory::source(pairs.chunks(PAIRS_PER_BATCH).chain([&pairs[..PAIRS_PER_BATCH]])).cloned();
    let (start, mut time) = (Instant::now(), Duration::ZERO);
    let context = context(checkpoint).on_batch_completed(|batch| time = start.elapsed() - batch.processing_time);
    context.run_until_caught_up(running_sums(input, &mut checksum))?;
    Ok(Pass { records: pairs.len(), time, checksum: checksum.into() })
}

fn context(checkpoint: Option<&Path>) -> StreamingContext {
    checkpoint.into_iter().fold(StreamingContext::new().threads(2), StreamingContext::checkpoint)
}
