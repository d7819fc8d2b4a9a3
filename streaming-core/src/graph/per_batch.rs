//! The DStream operators that need a whole batch and keep nothing. Unlike an RDD's methods, they span a cluster.
//!
//! These functions know the parent's type, so that users' closures get theirs inferred, and so hold no closure.

use std::borrow::Borrow;

use crate::rdd::keyed_steps::{self, both_sides};
use crate::rdd::leader::{Leaders, Whole, at_leader};
use crate::rdd::{Data, Key, Operator, Pair, Portable, Rdd, SameKey, steps};
use crate::{Tick, Time};

pub fn count(parent: impl Rdd, tick: &Tick) -> impl Rdd<Item = u64> {
    steps::count(tick).apply(parent)
}

pub fn reduce<'b, T: Data + Portable<'b>>(
    parent: impl Rdd<Item = T>,
    tick: &'b Tick,
    f: impl Fn(T, T) -> T + Send + Sync,
) -> impl Rdd<Item = T> {
    steps::reduce(tick, f).apply(parent)
}

pub fn count_by_value<'b, K: Key + Portable<'b>>(
    parent: impl Rdd<Item = K>,
    tick: &'b Tick,
) -> impl Rdd<Item = (K, u64)> {
    keyed_steps::count_by_value(tick).apply(parent)
}

pub fn repartition<'b, T: Data + Portable<'b>>(
    parent: impl Rdd<Item = T>,
    tick: &'b Tick,
    partitions: impl Borrow<usize>,
) -> impl Rdd<Item = T> {
    steps::repartition_across(tick, *partitions.borrow()).apply(parent)
}

pub fn reduce_by_key<'b, K: Key + Portable<'b>, V: Data + Portable<'b>>(
    parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
    tick: &'b Tick,
    reduce: impl Fn(V, V) -> V + Send + Sync,
) -> impl Rdd<Item = (K, V)> {
    keyed_steps::reduce_by_key(tick, reduce).apply(parent)
}

pub fn combine_by_key<'b, K: Key + Portable<'b>, V, C: Data + Portable<'b>>(
    parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
    tick: &'b Tick,
    create: impl Fn(V) -> C + Send + Sync,
    add: impl Fn(C, V) -> C + Send + Sync,
    merge: impl Fn(C, C) -> C + Send + Sync,
) -> impl Rdd<Item = (K, C)> {
    keyed_steps::combine_by_key("combine_by_key", tick, create, add, merge).apply(parent)
}

pub fn group_by_key<'b, K: Key + Portable<'b>, V: Data + Portable<'b>>(
    parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
    tick: &'b Tick,
) -> impl Rdd<Item = (K, Vec<V>)> {
    keyed_steps::group_by_key(tick).apply(parent)
}

macro_rules! joins {
    ($($name:ident: $values:ty,)*) => {$(
        pub fn $name<'b, K: Key + Portable<'b>, V: Data + Portable<'b>, W: Data + Portable<'b>>(
            parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
            tick: &'b Tick,
            other: impl Rdd<Item: Pair<Key: SameKey<K>, Value = W>>,
        ) -> impl Rdd<Item = (K, $values)> {
            keyed_steps::$name(tick).apply(both_sides(parent, other))
        }
    )*};
}

joins! {
    cogroup: (Vec<V>, Vec<W>),
    join: (V, W),
    left_outer_join: (V, Option<W>),
    right_outer_join: (Option<V>, W),
    full_outer_join: (Option<V>, Option<W>),
}

pub fn transform<'b, R: Rdd<Item: Portable<'b>>, O: Rdd>(
    parent: R,
    tick: &'b Tick,
    f: impl FnOnce(Whole<'b, R>) -> O,
) -> impl Rdd<Item = O::Item> {
    Leaders(at_leader(parent, tick).map(f))
}

pub fn transform_timed<'b, R: Rdd<Item: Portable<'b>>, O: Rdd>(
    parent: R,
    tick: &'b Tick,
    f: impl FnOnce(Whole<'b, R>, Time) -> O,
) -> impl Rdd<Item = O::Item> {
    Leaders(at_leader(parent, tick).map(|rdd| f(rdd, tick.time)))
}

pub fn transform_with<'b, R: Rdd<Item: Portable<'b>>, S: Rdd<Item: Portable<'b>>, O: Rdd>(
    parent: R,
    tick: &'b Tick,
    other: S,
    f: impl FnOnce(Whole<'b, R>, Whole<'b, S>) -> O,
) -> impl Rdd<Item = O::Item> {
    Leaders(at_leader(parent, tick).zip(at_leader(other, tick)).map(|(left, right)| f(left, right)))
}

pub fn transform_with_timed<'b, R: Rdd<Item: Portable<'b>>, S: Rdd<Item: Portable<'b>>, O: Rdd>(
    parent: R,
    tick: &'b Tick,
    other: S,
    f: impl FnOnce(Whole<'b, R>, Whole<'b, S>, Time) -> O,
) -> impl Rdd<Item = O::Item> {
    Leaders(at_leader(parent, tick).zip(at_leader(other, tick)).map(|(left, right)| f(left, right, tick.time)))
}
