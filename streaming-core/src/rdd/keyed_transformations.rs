//! Lazy steps on RDDs of `(key, value)` pairs.

use super::exchange::Local;
use super::keyed_steps::{self as steps, both_sides};
use super::{Data, Key, Operator, Pair, Rdd, SameKey};

/// Steps on pairs. After a shuffle the keys come in no particular order, though always in the same one for the same
/// batch, and the values of one key keep their order.
pub trait KeyedTransformations: Rdd {
    /// The keys.
    fn keys<K>(self) -> impl Rdd<Item = K>
    where
        Self::Item: Pair<Key = K>,
    {
        steps::keys().apply(self)
    }

    /// The values.
    fn values<V>(self) -> impl Rdd<Item = V>
    where
        Self::Item: Pair<Value = V>,
    {
        steps::values().apply(self)
    }

    /// Each key with its value's result.
    fn map_values<K, V, U>(self, f: impl Fn(V) -> U + Send + Sync) -> impl Rdd<Item = (K, U)>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::map_values(f).apply(self)
    }

    /// Each key with each of the things that its value gives.
    fn flat_map_values<K: Clone, V, I: IntoIterator>(
        self,
        f: impl Fn(V) -> I + Send + Sync,
    ) -> impl Rdd<Item = (K, I::Item)>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::flat_map_values(f).apply(self)
    }

    /// Each key with its values reduced to one. `reduce` must be associative.
    fn reduce_by_key<K: Key, V: Data>(self, reduce: impl Fn(V, V) -> V + Send + Sync) -> impl Rdd<Item = (K, V)>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::reduce_by_key(Local, reduce).apply(self)
    }

    /// Each key with a summary of its values: `create` starts one, `add` takes a value in and `merge` joins two.
    fn combine_by_key<K: Key, V, C: Data>(
        self,
        create: impl Fn(V) -> C + Send + Sync,
        add: impl Fn(C, V) -> C + Send + Sync,
        merge: impl Fn(C, C) -> C + Send + Sync,
    ) -> impl Rdd<Item = (K, C)>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::combine_by_key("combine_by_key", Local, create, add, merge).apply(self)
    }

    /// Each key with all its values.
    fn group_by_key<K: Key, V: Data>(self) -> impl Rdd<Item = (K, Vec<V>)>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::group_by_key(Local).apply(self)
    }

    /// Each key of either side, with its values on both.
    fn cogroup<K: Key, V: Data, W: Data>(
        self,
        other: impl Rdd<Item: Pair<Key: SameKey<K>, Value = W>>,
    ) -> impl Rdd<Item = (K, (Vec<V>, Vec<W>))>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::cogroup(Local).apply(both_sides(self, other))
    }

    /// Every pairing of a value here with a value of `other` that has its key.
    fn join<K: Key, V: Data, W: Data>(
        self,
        other: impl Rdd<Item: Pair<Key: SameKey<K>, Value = W>>,
    ) -> impl Rdd<Item = (K, (V, W))>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::join(Local).apply(both_sides(self, other))
    }

    /// A [`join`](Self::join) that also keeps the values here that have no match.
    fn left_outer_join<K: Key, V: Data, W: Data>(
        self,
        other: impl Rdd<Item: Pair<Key: SameKey<K>, Value = W>>,
    ) -> impl Rdd<Item = (K, (V, Option<W>))>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::left_outer_join(Local).apply(both_sides(self, other))
    }

    /// A [`join`](Self::join) that also keeps the values of `other` that have no match.
    fn right_outer_join<K: Key, V: Data, W: Data>(
        self,
        other: impl Rdd<Item: Pair<Key: SameKey<K>, Value = W>>,
    ) -> impl Rdd<Item = (K, (Option<V>, W))>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::right_outer_join(Local).apply(both_sides(self, other))
    }

    /// A [`join`](Self::join) that also keeps the values of either side that have no match.
    fn full_outer_join<K: Key, V: Data, W: Data>(
        self,
        other: impl Rdd<Item: Pair<Key: SameKey<K>, Value = W>>,
    ) -> impl Rdd<Item = (K, (Option<V>, Option<W>))>
    where
        Self::Item: Pair<Key = K, Value = V>,
    {
        steps::full_outer_join(Local).apply(both_sides(self, other))
    }
}

impl<R: Rdd> KeyedTransformations for R {}
