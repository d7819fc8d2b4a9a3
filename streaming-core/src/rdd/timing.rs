//! How event time travels through a lineage.
//!
//! Records keep their plain types. A step that yields timed records puts each one's time into a cell of its task before
//! it hands the record on, so every step that works record by record keeps event time without knowing of it.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use super::map_side::MapSide;
use super::stage::sized_stage;
use super::{Data, Operator, Pass, Rdd, tasks};
use crate::Time;
use crate::event_time::{Origins, Watermark};

thread_local! {
    static CURRENT: Cell<Time> = const { Cell::new(Time::from_millis(0)) };
}

/// The event time of the record that this task is handing on. It means nothing in a stream without event time.
#[inline(always)]
pub(crate) fn current() -> Time {
    CURRENT.get()
}

/// Runs a loop that sets the cell. Its thread may have taken it up while waiting inside another task's record.
#[inline(always)]
fn restoring(run: impl FnOnce()) {
    let outer = CURRENT.get();
    run();
    CURRENT.set(outer);
}

/// Makes the time before each record its event time.
pub(crate) fn unstamped<T>() -> impl Operator<(Time, T), Item = T> {
    Unstamped(())
}

struct Unstamped<R>(R);

impl<T> Operator<(Time, T)> for Unstamped<()> {
    type Item = T;

    fn apply(self, parent: impl Rdd<Item = (Time, T)>) -> impl Rdd<Item = T> {
        Unstamped(parent)
    }
}

/// The methods of a step that changes neither the partitions nor the printed lineage.
macro_rules! same_partitions {
    () => {
        fn prepare(&self) -> usize {
            self.0.prepare()
        }

        fn size_hint(&self, partition: usize) -> usize {
            self.0.size_hint(partition)
        }

        fn describe(&self, stage: usize, lines: &mut Vec<String>) {
            self.0.describe(stage, lines);
        }
    };
}

impl<T, R: Rdd<Item = (Time, T)>> Rdd for Unstamped<R> {
    type Item = T;

    same_partitions!();
    forward_time!(self => self.0);

    #[inline]
    fn run(&self, partition: usize, pass: Pass, mut emit: impl FnMut(T)) {
        restoring(|| {
            self.0.run(partition, pass, move |(time, record)| {
                CURRENT.set(time);
                emit(record);
            });
        });
    }
}

/// For each partition, its records' times. It is empty if they have none.
pub(crate) type Times = Arc<OnceLock<Vec<Vec<Time>>>>;

/// Gives records the times that are known once their RDD is prepared.
pub(crate) fn timed_by<T>(times: Times) -> impl Operator<T, Item = T> {
    TimedBy((), times)
}

struct TimedBy<R>(R, Times);

impl<T> Operator<T> for TimedBy<()> {
    type Item = T;

    fn apply(self, parent: impl Rdd<Item = T>) -> impl Rdd<Item = T> {
        TimedBy(parent, self.1)
    }
}

impl<R: Rdd> Rdd for TimedBy<R> {
    type Item = R::Item;

    same_partitions!();
    forward_time!(self => self.0);

    #[inline]
    fn run(&self, partition: usize, pass: Pass, mut emit: impl FnMut(R::Item)) {
        let mut times = self.1.get().and_then(|times| times.get(partition)).map_or(&[][..], Vec::as_slice).iter();
        restoring(|| {
            self.0.run(partition, pass, move |record| {
                if let Some(&time) = times.next() {
                    CURRENT.set(time);
                }
                emit(record);
            });
        });
    }
}

/// A stage that gives one record for each of the parent's, in its place, and keeps event time if there is any.
pub(crate) fn in_place<T: Send, U, I: Send + AsRef<[U]>, O: IntoIterator<Item: Data>>(
    name: &'static str,
    split: impl FnOnce(Vec<Vec<T>>) -> Vec<I> + Send,
    work: impl Fn(I) -> O + Send + Sync,
) -> impl Operator<T, Item = O::Item> {
    let times = Times::default();
    sized_stage(name, KeepTimes(Arc::clone(&times)), split, |input: &I| input.as_ref().len(), work)
        .then(timed_by(times))
}

/// The same records, computed once.
pub(crate) fn cached<T: Data>() -> impl Operator<T, Item = T> {
    in_place("cache", std::convert::identity, std::convert::identity::<Vec<T>>)
}

struct KeepTimes(Times);

impl<T: Send> MapSide<T> for KeepTimes {
    type Output = Vec<Vec<T>>;

    fn run(self, parent: &impl Rdd<Item = T>) -> Vec<Vec<T>> {
        let is_timed = parent.watermark().is_some();
        let partitions = tasks::each_partition(parent, |partition| {
            let expected = parent.size_hint(partition);
            let (mut records, mut times) =
                (tasks::room_for(expected), tasks::room_for(if is_timed { expected } else { 0 }));
            parent.run(partition, Pass::Last, |record| {
                records.push(record);
                if is_timed {
                    times.push(current());
                }
            });
            (tasks::fitted(records), tasks::fitted(times))
        });
        let (records, times) = partitions.into_iter().unzip();
        _ = self.0.set(times);
        records
    }
}

/// A map side that also gives the parent's watermark: no later batch has a record before it.
pub(crate) struct Watermarked<M>(pub M);

impl<T, M: MapSide<T>> MapSide<T> for Watermarked<M> {
    type Output = (M::Output, Time);
    const DEALS: bool = M::DEALS;

    fn run(self, parent: &impl Rdd<Item = T>) -> Self::Output {
        (self.0.run(parent), parent.watermark().map(|watermark| watermark.time).unwrap_or_default())
    }
}

/// Follows a step that will yet give records from before its parent's watermark, which `lower` is given.
pub(crate) fn held_back<T>(lower: impl Fn(Time) -> Time + Send + Sync) -> impl Operator<T, Item = T> {
    with_watermark(move |parent| parent.map(|watermark| watermark.lowered(&lower)))
}

/// The same records, with the watermark that `change` makes of the parent's once that is prepared.
pub(crate) fn with_watermark<T>(
    change: impl Fn(Option<Watermark>) -> Option<Watermark> + Send + Sync,
) -> impl Operator<T, Item = T> {
    WithWatermark((), change)
}

struct WithWatermark<R, F>(R, F);

impl<T, F: Fn(Option<Watermark>) -> Option<Watermark> + Send + Sync> Operator<T> for WithWatermark<(), F> {
    type Item = T;

    fn apply(self, parent: impl Rdd<Item = T>) -> impl Rdd<Item = T> {
        WithWatermark(parent, self.1)
    }
}

impl<R: Rdd, F: Fn(Option<Watermark>) -> Option<Watermark> + Send + Sync> Rdd for WithWatermark<R, F> {
    type Item = R::Item;

    same_partitions!();

    #[inline]
    fn run(&self, partition: usize, pass: Pass, emit: impl FnMut(R::Item)) {
        self.0.run(partition, pass, emit);
    }

    fn watermark(&self) -> Option<Watermark> {
        self.0.prepare();
        (self.1)(self.0.watermark())
    }

    fn origins(&self) -> Origins {
        self.0.origins()
    }

    fn place(&self, partition: usize) -> super::Place {
        self.0.place(partition)
    }
}
