//! The numbers 0, 1, 2 and so on at a steady rate, for load tests.
//!
//! ```
//! let numbers = streaming_core::rate::source(100_000).limit(1_000_000);
//! ```

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::status::{Lag, Span, Unit};
use crate::{Batch, DeadLetter, Error, Input, Request, Result, Run, Saved, Source, SourcePartition, Time};

const PARTITION: &str = "numbers";

/// Gives `per_second` numbers, as `u64`, for each second of batch time. A job that falls behind gets the backlog.
/// The processes of a cluster share them.
pub fn source(per_second: u64) -> RateSource {
    RateSource { per_second, limit: None, next: 0, due: 0, start: None, agreed_bytes: None, run: Run::default() }
}

/// A source of numbers; see [`source`].
#[derive(Debug)]
#[must_use]
pub struct RateSource {
    per_second: u64,
    limit: Option<u64>,
    next: u64,
    /// Where the last batch would have ended, had it had room.
    due: u64,
    /// The time from which this run counts, and the number it started with.
    start: Option<(Time, u64)>,
    /// The least that any process of a cluster may take in the next batch.
    agreed_bytes: Option<usize>,
    run: Run,
}

impl RateSource {
    /// Ends after `count` numbers. A run until caught up needs this, and takes them as fast as it can.
    pub fn limit(mut self, count: u64) -> Self {
        self.limit = Some(count);
        self
    }
}

/// One batch of a [`RateSource`].
#[derive(Debug)]
pub struct Numbers {
    numbers: Range<u64>,
    /// Those of all processes.
    whole: Range<u64>,
    is_full: bool,
}

/// A position or a range. The variant's name carries the version.
#[derive(Serialize, Deserialize)]
enum Stored {
    NumbersV1(u64, u64),
    /// One process's numbers, and those of all.
    ShareV1(Range<u64>, Range<u64>),
}

impl Numbers {
    fn step(&self) -> u64 {
        (self.numbers.end - self.numbers.start).div_ceil(64).max(16 << 10)
    }

    fn partition(&self, partition: usize) -> Range<u64> {
        let start = self.numbers.start + partition as u64 * self.step();
        start..self.numbers.end.min(start + self.step())
    }
}

impl Batch for Numbers {
    fn partitions(&self) -> usize {
        (self.numbers.end - self.numbers.start).div_ceil(self.step()) as usize
    }

    fn records(&self, partition: usize) -> usize {
        self.partition(partition).count()
    }

    fn is_full(&self) -> bool {
        self.is_full
    }

    fn spans(&self) -> Vec<Span> {
        let Range { start, end } = self.numbers;
        (start < end)
            .then(|| Span { partition: PARTITION.into(), start, end, unit: Unit::Records })
            .into_iter()
            .collect()
    }

    fn source_partitions(&self) -> Vec<SourcePartition> {
        vec![SourcePartition::ordered("", !self.is_full)]
    }
}

impl Input for RateSource {
    type Batch = Numbers;

    const SPREAD: bool = true;

    fn open(&mut self, run: &Run, position: Option<Saved>) -> Result<()> {
        if run.until_caught_up && self.limit.is_none() {
            return Err(Error::new("a rate source never catches up: give it a `limit`"));
        }
        (self.run, self.start) = (run.clone(), None);
        position.map_or(Ok(()), |position| self.replay(&position).map(drop))
    }

    fn confer(&mut self, request: &Request, mut all: impl FnMut(Saved) -> Result<Vec<Saved>>) -> Result<()> {
        let bounds: Result<Vec<usize>> = all(Saved::new(&request.max_bytes)?)?.iter().map(Saved::read).collect();
        self.agreed_bytes = bounds?.into_iter().min();
        Ok(())
    }

    fn next_batch(&mut self, request: &Request) -> Result<Numbers> {
        let (since, first) = *self.start.get_or_insert((request.time - self.run.interval, self.next));
        let earned = (request.time - since).as_millis() * u128::from(self.per_second) / 1000;
        let earned = u64::try_from(earned).ok().filter(|_| !self.run.until_caught_up).unwrap_or(u64::MAX);
        let due = first.saturating_add(earned).min(self.limit.unwrap_or(u64::MAX)).max(self.next);
        self.due = due;
        let each = (self.agreed_bytes.take().unwrap_or(request.max_bytes) / size_of::<u64>()).max(1);
        let end = due.min(self.next.saturating_add(each.saturating_mul(self.run.process.count) as u64));
        let whole = std::mem::replace(&mut self.next, end)..end;
        let share = self.run.process.share((end - whole.start) as usize);
        let numbers = whole.start + share.start as u64..whole.start + share.end as u64;
        Ok(Numbers { numbers, whole, is_full: end < due })
    }

    fn is_caught_up(&self) -> bool {
        self.limit.is_some_and(|limit| self.next >= limit)
    }

    fn lag(&mut self) -> Vec<Lag> {
        let behind = self.due.saturating_sub(self.next).div_ceil(self.run.process.count as u64);
        vec![Lag { partition: PARTITION.into(), behind, unit: Unit::Records }]
    }

    fn position(&self) -> Result<Saved> {
        Saved::new(&Stored::NumbersV1(self.next, self.next))
    }

    /// All processes have the same.
    fn merge(&self, positions: Vec<Saved>) -> Result<Saved> {
        positions.into_iter().next().ok_or_else(|| Error::new("there is no position to merge"))
    }

    fn range(&self, Numbers { numbers, whole, .. }: &Numbers) -> Result<Option<Saved>> {
        (!whole.is_empty()).then(|| Saved::new(&Stored::ShareV1(numbers.clone(), whole.clone()))).transpose()
    }

    fn replay(&mut self, range: &Saved) -> Result<Numbers> {
        let (numbers, whole) = match range.read()? {
            Stored::NumbersV1(start, end) => (start..end, start..end),
            Stored::ShareV1(numbers, whole) => (numbers, whole),
        };
        self.next = whole.end;
        Ok(Numbers { numbers, whole, is_full: false })
    }
}

impl Source<'_, u64> for RateSource {
    #[inline]
    fn read(batch: &Numbers, partition: usize, emit: impl FnMut(u64), _: impl FnMut(DeadLetter)) -> Result<()> {
        batch.partition(partition).for_each(emit);
        Ok(())
    }
}
