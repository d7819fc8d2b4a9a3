//! A source with several partitions, whose every batch the test writes down, and a job that counts its records.

use std::ops::Range;

use streaming_core::prelude::*;
use streaming_core::{Batch, Input, Request, Result, Run, Saved, Source, SourcePartition};

pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;
pub const DAY: u64 = 24 * 60 * MINUTE;

/// What one source partition gives in one batch.
#[derive(Clone)]
pub struct Lane<T> {
    pub records: Vec<T>,
    pub is_at_end: bool,
}

pub fn at_end<T>(records: impl IntoIterator<Item = T>) -> Lane<T> {
    Lane { records: records.into_iter().collect(), is_at_end: true }
}

pub fn behind<T>(records: impl IntoIterator<Item = T>) -> Lane<T> {
    Lane { is_at_end: false, ..at_end(records) }
}

/// After its last batch, every partition is at its end.
#[derive(Clone)]
pub struct Script<T> {
    batches: Vec<Vec<Lane<T>>>,
    next: usize,
    /// This process's partitions.
    share: Range<usize>,
}

impl<T> Script<T> {
    pub fn new(batches: impl IntoIterator<Item: IntoIterator<Item = Lane<T>>>) -> Self {
        Self { batches: batches.into_iter().map(Vec::from_iter).collect(), next: 0, share: 0..0 }
    }
}

/// A batch's number, its lanes and the number of the first. Each lane is read by two tasks.
pub struct Lanes<T>(usize, Vec<Lane<T>>, usize);

impl<T> Lanes<T> {
    fn half(&self, partition: usize) -> &[T] {
        let records = &self.1[partition / 2].records;
        let (first, second) = records.split_at(records.len() / 2);
        [first, second][partition % 2]
    }
}

impl<T: Send + Sync> Batch for Lanes<T> {
    fn partitions(&self) -> usize {
        2 * self.1.len()
    }

    fn records(&self, partition: usize) -> usize {
        self.half(partition).len()
    }

    fn source_partitions(&self) -> Vec<SourcePartition> {
        self.1.iter().zip(self.2..).map(|(lane, at)| SourcePartition::ordered(at.to_string(), lane.is_at_end)).collect()
    }

    fn source_of(&self, partition: usize) -> usize {
        partition / 2
    }
}

impl<T: Clone + Send + Sync> Input for Script<T> {
    type Batch = Lanes<T>;

    const SPREAD: bool = true;

    fn merge(&self, mut positions: Vec<Saved>) -> Result<Saved> {
        Ok(positions.remove(0))
    }

    fn open(&mut self, run: &Run, position: Option<Saved>) -> Result<()> {
        self.share = run.process.share(self.batches[0].len());
        self.next = position.map_or(Ok(0), |position| position.read())?;
        Ok(())
    }

    fn next_batch(&mut self, _: &Request) -> Result<Lanes<T>> {
        let Some(lanes) = self.batches.get(self.next) else {
            return Ok(Lanes(usize::MAX, vec![at_end([]); self.share.len()], self.share.start));
        };
        self.next += 1;
        Ok(Lanes(self.next - 1, lanes[self.share.clone()].to_vec(), self.share.start))
    }

    fn is_caught_up(&self) -> bool {
        self.next == self.batches.len()
    }

    fn position(&self) -> Result<Saved> {
        Saved::new(&self.next)
    }

    fn range(&self, batch: &Lanes<T>) -> Result<Option<Saved>> {
        (batch.0 < self.batches.len()).then(|| Saved::new(&batch.0)).transpose()
    }

    /// As with a real source, nothing tells any more which partitions were at their ends.
    fn replay(&mut self, range: &Saved) -> Result<Lanes<T>> {
        let number: usize = range.read()?;
        self.next = number + 1;
        let lanes = self.batches[number][self.share.clone()].iter().map(|lane| behind(lane.records.clone()));
        Ok(Lanes(number, lanes.collect(), self.share.start))
    }
}

impl<T: Clone + Send + Sync> Source<'_, T> for Script<T> {
    fn read(batch: &Lanes<T>, partition: usize, emit: impl FnMut(T), _: impl FnMut(DeadLetter)) -> Result<()> {
        batch.half(partition).iter().cloned().for_each(emit);
        Ok(())
    }
}

stream! {
    /// Each minute's start in minutes, and its count, of records that are their own times.
    #[batch(1s)]
    pub fn per_minute(times: DStream<u64>, out: Sink<(u64, u64)>, late: Sink<u64>) {
        let timed: DStream<u64> = times.event_time(|&time| time, 5s).idle_after(10s);
        let counts: DStream<(Window, u64)> = timed.count_in(tumbling(1min));
        counts.map(|(window, count)| (window.start.as_millis() / MINUTE, count)).write_to(out);
        timed.late_records().write_to(late);
    }

    #[batch(1s)]
    pub fn closing_when_idle(times: DStream<u64>, out: Sink<(u64, u64)>) {
        let timed: DStream<u64> = times.event_time(|&time| time, 5s).idle_after(10s).close_when_idle();
        let counts: DStream<(Window, u64)> = timed.count_in(tumbling(1min));
        counts.map(|(window, count)| (window.start.as_millis() / MINUTE, count)).write_to(out);
    }
}

/// A time in each second of these minutes.
pub fn minutes(minutes: Range<u64>) -> impl Iterator<Item = u64> + Clone {
    (minutes.start * 60..minutes.end * 60).map(|second| second * SECOND)
}
