//! What runs an RDD.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::exchange::Local;
use super::failure::OrRaise;
use super::map_side::{Fold, MapSide};
use super::narrow::reshape;
use super::{Data, Key, KeyedTransformations, Operator, Pair, Pass, Rdd, keyed_steps, tasks};
use crate::Outcome;

/// Runs an RDD's stages as parallel tasks, and gives a result.
///
/// Each action runs the steps since the last shuffle or [`cache`](super::Transformations::cache) anew. If one of them
/// fails, the action does not return: the run ends with that error.
pub trait Actions: Rdd {
    /// All records, in order.
    fn collect(&self) -> Vec<Self::Item>
    where
        Self::Item: Send,
    {
        tasks::concat(tasks::partitions(self, Pass::Again))
    }

    /// The number of records.
    fn count(&self) -> u64 {
        self.aggregate(0, |count, _| count + 1, |a, b| a + b)
    }

    /// The first `n` records. Partitions are run one by one, until there are enough.
    fn take(&self, n: usize) -> Vec<Self::Item> {
        let mut taken = Vec::new();
        for partition in 0..self.prepare() {
            if taken.len() == n {
                break;
            }
            self.run(partition, Pass::Again, |record| {
                if taken.len() < n {
                    taken.push(record);
                }
            });
        }
        taken
    }

    /// The first record.
    fn first(&self) -> Option<Self::Item> {
        self.take(1).pop()
    }

    /// Whether there is no record.
    fn is_empty(&self) -> bool {
        self.first().is_none()
    }

    /// Calls `f` on each record, in the tasks. It may return a `Result`, whose error ends the run.
    fn foreach<O: Outcome>(&self, f: impl Fn(Self::Item) -> O + Sync) {
        tasks::each_partition(self, |partition| {
            self.run(partition, Pass::Again, |record| f(record).into_result().or_raise());
        });
    }

    /// Calls `f` on each partition's records, in the tasks. It may return a `Result`, whose error ends the run.
    fn foreach_partition<O: Outcome>(&self, f: impl Fn(std::vec::IntoIter<Self::Item>) -> O + Sync) {
        tasks::each_partition(self, |partition| {
            f(tasks::records(self, partition, Pass::Again).into_iter()).into_result().or_raise();
        });
    }

    /// Each partition's records added to a copy of `zero`, and those results merged in order.
    fn aggregate<A: Data>(&self, zero: A, add: impl Fn(A, Self::Item) -> A + Sync, merge: impl Fn(A, A) -> A) -> A {
        let parts = tasks::each_partition(self, |partition| {
            let mut sum = Some(zero.clone());
            self.run(partition, Pass::Again, |record| sum = sum.take().map(|sum| add(sum, record)));
            sum
        });
        parts.into_iter().flatten().fold(zero, merge)
    }

    /// The records folded into one. `f` must be associative, and `zero` must change nothing.
    fn fold(&self, zero: Self::Item, f: impl Fn(Self::Item, Self::Item) -> Self::Item + Sync) -> Self::Item
    where
        Self::Item: Data,
    {
        self.aggregate(zero, &f, &f)
    }

    /// The records reduced to one, if there are any. `f` must be associative.
    fn reduce(&self, f: impl Fn(Self::Item, Self::Item) -> Self::Item + Sync) -> Option<Self::Item>
    where
        Self::Item: Data,
    {
        self.aggregate(None, |sum, record| merged(sum, Some(record), &f), |a, b| merged(a, b, &f))
    }

    /// The `n` smallest records, ascending.
    fn take_ordered(&self, n: usize) -> Vec<Self::Item>
    where
        Self::Item: Ord + Data,
    {
        let offer = |smallest: &mut BinaryHeap<Self::Item>, record| {
            if smallest.len() < n {
                smallest.push(record);
            } else if smallest.peek().is_some_and(|largest| record < *largest) {
                smallest.pop();
                smallest.push(record);
            }
        };
        let mut smallest = BinaryHeap::new();
        let parts = Fold { start: |_| BinaryHeap::new(), add: offer }.run(&self);
        parts.into_iter().flatten().for_each(|record| offer(&mut smallest, record));
        smallest.into_sorted_vec()
    }

    /// The `n` largest records, descending.
    fn top(&self, n: usize) -> Vec<Self::Item>
    where
        Self::Item: Ord + Data,
    {
        reshape(Reverse).apply(self).take_ordered(n).into_iter().map(|Reverse(record)| record).collect()
    }

    /// How often each record occurs.
    fn count_by_value(&self) -> HashMap<Self::Item, u64>
    where
        Self::Item: Key,
    {
        keyed_steps::count_by_value(Local).apply(self).collect_as_map()
    }

    /// How many records each key has.
    fn count_by_key<K: Key>(&self) -> HashMap<K, u64>
    where
        Self::Item: Pair<Key = K>,
    {
        self.keys().count_by_value()
    }

    /// Each key's last value.
    fn collect_as_map<K: Key, V: Send>(&self) -> HashMap<K, V>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        reshape(Pair::split).apply(self).collect().into_iter().collect()
    }

    /// The lineage: a line per step, the last one first, each earlier stage indented further. Runs nothing.
    fn to_debug_string(&self) -> String {
        let mut lines = Vec::new();
        self.describe(0, &mut lines);
        lines.join("\n")
    }
}

impl<R: Rdd> Actions for R {}

/// Both values reduced to one, or the one that is there.
#[inline(always)]
pub(crate) fn merged<V>(earlier: Option<V>, later: Option<V>, reduce: impl FnOnce(V, V) -> V) -> Option<V> {
    match (earlier, later) {
        (Some(earlier), Some(later)) => Some(reduce(earlier, later)),
        (earlier, later) => earlier.or(later),
    }
}
