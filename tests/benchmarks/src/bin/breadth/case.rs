//! How a case is written, and what its two sides are given.

use std::cell::Cell;
use std::ops::Deref;
use std::path::Path;
use std::time::{Duration, Instant};

use streaming_core::BoxError;
use streaming_core::prelude::*;

use crate::load::Load;

/// A side's checksum.
pub type Outcome = Result<u64, BoxError>;

/// One pass of one side. Only what it hands to [`time`](Self::time) or [`run`](Self::run) is timed.
pub struct Trial<'a> {
    pub load: Load,
    pub threads: usize,
    /// Empty at first.
    pub directory: &'a Path,
    pub took: Cell<Duration>,
}

impl Deref for Trial<'_> {
    type Target = Load;

    fn deref(&self) -> &Load {
        &self.load
    }
}

impl Trial<'_> {
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.took.set(start.elapsed());
        result
    }

    pub fn context(&self) -> StreamingContext {
        let context = StreamingContext::new().threads(self.threads).progress_bar(false).handle_signals(false);
        if self.is_checkpointed { context.checkpoint(self.directory.join("checkpoint")) } else { context }
    }

    pub fn run(&self, graph: impl Graph) -> streaming_core::Result<()> {
        self.time(|| self.context().run_until_caught_up(graph))
    }
}

/// Whether `name` holds any of the filter's parts, which commas separate.
pub const fn is_chosen(name: &str, filter: &str) -> bool {
    let (name, filter) = (name.as_bytes(), filter.as_bytes());
    let (mut part, mut at, mut matched) = (0, 0, 0);
    loop {
        if part + matched == filter.len() || filter[part + matched] == b',' {
            return true;
        } else if at + matched == name.len() {
            while part < filter.len() && filter[part] != b',' {
                part += 1;
            }
            if part == filter.len() {
                return false;
            }
            (part, at, matched) = (part + 1, 0, 0);
        } else if name[at + matched] == filter[part + matched] {
            matched += 1;
        } else {
            (at, matched) = (at + 1, 0);
        }
    }
}

/// A case from its two sides. Each pipeline takes seconds to build, so the filter can leave it out of the binary too.
macro_rules! case {
    ($table:ident, $name:expr, $loads:expr, $ours:expr, $plain:expr $(,)?) => {
        if const { $crate::case::is_chosen($name, if let Some(all) = option_env!("BREADTH_CASES") { all } else { "" }) }
        {
            $table.case($name, &$loads, &$ours, &$plain);
        }
    };
}

/// A case on the load's pairs, and maybe a second input: the stream of results, any statements before it, and the loop.
macro_rules! operator {
    ($table:ident, $name:expr, $loads:expr,
     |$pairs:ident $(, $other:ident = $batches:path)?| $({ $($before:tt)* })? -> [$($record:tt)*] { $($chain:tt)* },
     |$load:ident $(, $given:ident)?| $plain:expr $(,)?
    ) => {{
        stream! {
            #[batch(1s)]
            fn job($pairs: DStream<Pair>, $($other: DStream<Pair>,)? checksum: &mut u64) {
                $($($before)*)?
                let results: DStream<$($record)*> = $($chain)*;
                results
                    .map(|result| $crate::digest::digest(result))
                    .reduce(u64::wrapping_add)
                    .foreach_rdd(|sum| *checksum = sum.collect().into_iter().fold(*checksum, u64::wrapping_add));
            }
        }
        case!($table, $name, $loads, |trial| {
            let (pairs, mut checksum) = (memory::source(trial.batches()).cloned(), 0);
            trial.run(job(pairs, $(memory::source($batches(trial)).cloned(),)? &mut checksum))?;
            Ok(checksum)
        }, |$load| {
            let ($($given,)?) = ($($batches($load),)?);
            Ok($load.time(|| $plain))
        });
    }};
}
