//! Lazy steps on any RDD.

use std::sync::Arc;

use super::keyed_steps::{self, as_keys, both_sides};
use super::narrow::{per_partition, per_record};
use super::timing::cached;
use super::union::Union;
use super::{Data, Key, Operator, Rdd, steps};
use crate::BoxError;

/// Steps that make one RDD of another. None runs anything: [`Actions`](super::Actions) do.
pub trait Transformations: Rdd {
    /// Each record's result.
    fn map<U>(self, f: impl Fn(Self::Item) -> U + Send + Sync) -> impl Rdd<Item = U> {
        steps::map(f).apply(self)
    }

    /// Each record's result; an error ends the run.
    fn try_map<U, E: Into<BoxError>>(self, f: impl Fn(Self::Item) -> Result<U, E> + Send + Sync) -> impl Rdd<Item = U> {
        steps::try_map(f).apply(self)
    }

    /// All that each record gives, in order.
    fn flat_map<I: IntoIterator>(self, f: impl Fn(Self::Item) -> I + Send + Sync) -> impl Rdd<Item = I::Item> {
        per_record("flat_map", f).apply(self)
    }

    /// The records for which `keep` holds.
    fn filter(self, keep: impl Fn(&Self::Item) -> bool + Send + Sync) -> impl Rdd<Item = Self::Item> {
        steps::filter(keep).apply(self)
    }

    /// The results that are `Some`.
    fn filter_map<U>(self, f: impl Fn(Self::Item) -> Option<U> + Send + Sync) -> impl Rdd<Item = U> {
        per_record("filter_map", f).apply(self)
    }

    /// The same records, each shown to `look` as it passes.
    fn inspect(self, look: impl Fn(&Self::Item) + Send + Sync) -> impl Rdd<Item = Self::Item> {
        steps::inspect(look).apply(self)
    }

    /// Each record, after its key.
    fn key_by<K>(self, key: impl Fn(&Self::Item) -> K + Send + Sync) -> impl Rdd<Item = (K, Self::Item)> {
        steps::key_by(key).apply(self)
    }

    /// All that `f` gives for each partition's records.
    fn map_partitions<I: IntoIterator>(
        self,
        f: impl Fn(std::vec::IntoIter<Self::Item>) -> I + Send + Sync,
    ) -> impl Rdd<Item = I::Item> {
        steps::map_partitions(f).apply(self)
    }

    /// Each partition as one record.
    fn glom(self) -> impl Rdd<Item = Vec<Self::Item>> {
        per_partition("glom", Some).apply(self)
    }

    /// These records, then those of `other`.
    fn union(self, other: impl Rdd<Item = Self::Item>) -> impl Rdd<Item = Self::Item> {
        Union::new(self, other)
    }

    /// The same records in the same order, cut into `partitions` even parts.
    fn repartition(self, partitions: usize) -> impl Rdd<Item = Self::Item>
    where
        Self::Item: Data,
    {
        steps::repartition(partitions).apply(self)
    }

    /// The same records, computed once however many actions run. Clone the result to use it in two places.
    fn cache(self) -> impl Rdd<Item = Self::Item> + Clone
    where
        Self::Item: Data,
    {
        Arc::new(cached().apply(self))
    }

    /// The records in the order of their keys; equal ones keep their order. Use `Reverse` to descend.
    fn sort_by<K: Ord + Send>(self, key: impl Fn(&Self::Item) -> K + Send + Sync) -> impl Rdd<Item = Self::Item>
    where
        Self::Item: Data,
    {
        steps::sort_by(key).apply(self)
    }

    /// Each record with its position, from 0.
    fn zip_with_index(self) -> impl Rdd<Item = (Self::Item, u64)>
    where
        Self::Item: Data,
    {
        steps::zip_with_index().apply(self)
    }

    /// Each record with the chance `fraction` or, with replacement, `fraction` times on average (at most 100).
    fn sample(self, with_replacement: bool, fraction: f64, seed: u64) -> impl Rdd<Item = Self::Item>
    where
        Self::Item: Clone,
    {
        steps::sample(with_replacement, fraction, seed).apply(self)
    }

    /// Each different record once, in no particular order.
    fn distinct(self) -> impl Rdd<Item = Self::Item>
    where
        Self::Item: Key,
    {
        keyed_steps::distinct().apply(self)
    }

    /// The records that `other` lacks, repeated ones included, in no particular order.
    fn subtract(self, other: impl Rdd<Item = Self::Item>) -> impl Rdd<Item = Self::Item>
    where
        Self::Item: Key,
    {
        keyed_steps::subtract().apply(both_sides(as_keys().apply(self), as_keys().apply(other)))
    }

    /// Each record that `other` has too, once, in no particular order.
    fn intersection(self, other: impl Rdd<Item = Self::Item>) -> impl Rdd<Item = Self::Item>
    where
        Self::Item: Key,
    {
        keyed_steps::intersection().apply(both_sides(as_keys().apply(self), as_keys().apply(other)))
    }
}

impl<R: Rdd> Transformations for R {}
