//! The operators behind [`Transformations`](super::Transformations), which says what each does.

use rayon::slice::ParallelSliceMut;

use super::exchange::{Gathered, Sliced};
use super::failure::{OrRaise, raise};
use super::keyed_steps::twice;
use super::map_side::{Fold, Partitions};
use super::narrow::{per_partition, per_record, per_record_with};
use super::stage::{computed, even_slices, sized_stage, slices, stage};
use super::tasks::{self, concat};
use super::{Data, Operator, Portable, merged};
use crate::{BoxError, Error, Tick};

/// The most partitions that `repartition` makes.
const MOST_PARTITIONS: usize = 1 << 20;

pub fn map<T, U>(f: impl Fn(T) -> U + Send + Sync) -> impl Operator<T, Item = U> {
    per_record("map", move |record| Some(f(record)))
}

pub fn try_map<T, U, E: Into<BoxError>>(f: impl Fn(T) -> Result<U, E> + Send + Sync) -> impl Operator<T, Item = U> {
    per_record("try_map", move |record| Some(f(record).map_err(Error::other).or_raise()))
}

pub fn filter<T>(keep: impl Fn(&T) -> bool + Send + Sync) -> impl Operator<T, Item = T> {
    per_record("filter", move |record| keep(&record).then_some(record))
}

pub fn inspect<T>(look: impl Fn(&T) + Send + Sync) -> impl Operator<T, Item = T> {
    per_record("inspect", move |record| Some(record).inspect(&look))
}

pub fn key_by<T, K>(key: impl Fn(&T) -> K + Send + Sync) -> impl Operator<T, Item = (K, T)> {
    per_record("key_by", move |record| Some((key(&record), record)))
}

pub fn map_partitions<T, I: IntoIterator>(
    f: impl Fn(std::vec::IntoIter<T>) -> I + Send + Sync,
) -> impl Operator<T, Item = I::Item> {
    per_partition("map_partitions", move |records: Vec<T>| f(records.into_iter()))
}

pub fn repartition<T: Data>(partitions: usize) -> impl Operator<T, Item = T> {
    let partitions = checked(partitions);
    sized_stage("repartition", Partitions, move |parts| even_slices(parts, partitions), length_of, in_turn)
}

/// The same for the records of all processes, each of which gets its share of the partitions.
pub fn repartition_across<'b, T: Data + Portable<'b>>(tick: &'b Tick, partitions: usize) -> impl Operator<T, Item = T> {
    sized_stage("repartition", Sliced(tick, checked(partitions)), std::convert::identity, length_of, in_turn)
}

#[expect(clippy::ptr_arg, reason = "a stage's input is this very type")]
fn length_of<T>(pieces: &Vec<Vec<T>>) -> usize {
    pieces.iter().map(Vec::len).sum()
}

fn in_turn<T>(pieces: Vec<Vec<T>>) -> impl Iterator<Item = T> {
    pieces.into_iter().flatten()
}

fn checked(partitions: usize) -> usize {
    if !(1..=MOST_PARTITIONS).contains(&partitions) {
        raise(Error::new(format_args!("`repartition` takes 1 to {MOST_PARTITIONS} partitions, not {partitions}")));
    }
    partitions
}

pub fn sort_by<T: Data, K: Ord + Send>(key: impl Fn(&T) -> K + Send + Sync) -> impl Operator<T, Item = T> {
    computed("sort_by", Partitions, move |parts| {
        // Records move with their keys. Sorting the keys alone leaves a shuffle of the records that misses the cache.
        let by_key = |a: &(K, T), b: &(K, T)| a.0.cmp(&b.0);
        let mut runs = concat(tasks::each(parts, |records: Vec<T>| {
            let mut run = Vec::from_iter(records.into_iter().map(|record| (key(&record), record)));
            run.sort_by(by_key);
            run
        }));
        runs.par_sort_by(by_key);
        slices(runs.into_iter().map(|(_, record)| record).collect())
    })
}

pub fn zip_with_index<T: Data>() -> impl Operator<T, Item = (T, u64)> {
    let split = |parts: Vec<Vec<T>>| {
        let mut next = 0;
        let number = |records: Vec<T>| {
            let first = next;
            next += records.len() as u64;
            (records, first)
        };
        parts.into_iter().map(number).collect()
    };
    stage("zip_with_index", Partitions, split, |(records, first): (Vec<T>, u64)| records.into_iter().zip(first..))
}

pub fn sample<T: Clone>(with_replacement: bool, fraction: f64, seed: u64) -> impl Operator<T, Item = T> {
    let most = if with_replacement { 100.0 } else { 1.0 };
    if !(0.0..=most).contains(&fraction) {
        raise(Error::new(format_args!("this `sample` takes a fraction from 0 to {most}, not {fraction}")));
    }
    let poisson_limit = (-fraction).exp();
    let start =
        move |partition| fastrand::Rng::with_seed(seed ^ (partition as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    per_record_with("sample", start, move |random, record| {
        let copies = if with_replacement {
            let products = std::iter::successors(Some(1.0), |product| Some(product * random.f64()));
            products.skip(1).take_while(|&product| product > poisson_limit).count()
        } else {
            usize::from(random.f64() < fraction)
        };
        std::iter::repeat_n(record, copies)
    })
}

/// One record, in process 0: the sum of what `weigh` makes of each record.
pub fn sum<T>(name: &'static str, tick: &Tick, weigh: impl Fn(T) -> u64 + Send + Sync) -> impl Operator<T, Item = u64> {
    let sums = Gathered(tick, Fold { start: |_| 0, add: move |sum: &mut u64, record| *sum += weigh(record) });
    computed(name, sums, |sums| Vec::from_iter(tick.peers.is_leader().then(|| vec![sums.into_iter().sum()])))
}

/// One record: the number of records.
pub fn count<T>(tick: &Tick) -> impl Operator<T, Item = u64> {
    sum("count", tick, |_| 1)
}

/// The records reduced to one, if there are any.
pub fn reduce<'b, T: Data + Portable<'b>>(
    tick: &'b Tick,
    f: impl Fn(T, T) -> T + Send + Sync,
) -> impl Operator<T, Item = T> {
    let [add, merge] = twice(f);
    let add = move |sum: &mut Option<T>, record| *sum = merged(sum.take(), Some(record), &add);
    let parts = Gathered(tick, Fold { start: |_| None, add });
    computed("reduce", parts, |parts| {
        let reduced = parts.into_iter().flatten().reduce(merge);
        Vec::from_iter(tick.peers.is_leader().then(|| Vec::from_iter(reduced)))
    })
}
