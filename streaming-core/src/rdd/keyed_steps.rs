//! The operators that work by key. [`KeyedTransformations`](super::KeyedTransformations) says what each does.

#![expect(clippy::type_complexity, reason = "the types are those of the joins' records")]

use std::convert::identity;
use std::iter;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::exchange::{Across, Local, Reach};
use super::narrow::{per_record, reshape};
use super::shuffle::{Combine, PerBatch, Route, Row, Rows, coalesce, count};
use super::stage::{sized_stage, stage};
use super::sum::by_value;
use super::table::Table;
use super::union::Union;
use super::values_by_key::ValuesByKey;
use super::work::Work;
use super::{Data, Key, Operator, Pair, Rdd, SameKey};

pub fn keys<T: Pair>() -> impl Operator<T, Item = T::Key> {
    per_record("keys", |record: T| Some(record.split().0))
}

pub fn values<T: Pair>() -> impl Operator<T, Item = T::Value> {
    per_record("values", |record: T| Some(record.split().1))
}

/// Each record as a key without a value.
pub fn as_keys<K>() -> impl Operator<K, Item = (K, ())> {
    reshape(|record| (record, ()))
}

/// Each record as a key that is counted once.
pub fn ones<K>() -> impl Operator<K, Item = (K, u64)> {
    reshape(|record| (record, 1))
}

pub fn map_values<T: Pair, U>(f: impl Fn(T::Value) -> U + Send + Sync) -> impl Operator<T, Item = (T::Key, U)> {
    per_record("map_values", move |record: T| {
        let (key, value) = record.split();
        Some((key, f(value)))
    })
}

pub fn flat_map_values<T: Pair<Key: Clone>, I: IntoIterator>(
    f: impl Fn(T::Value) -> I + Send + Sync,
) -> impl Operator<T, Item = (T::Key, I::Item)> {
    per_record("flat_map_values", move |record: T| {
        let (key, value) = record.split();
        f(value).into_iter().map(move |value| (key.clone(), value))
    })
}

/// Two handles to one function, for the two sides of a shuffle.
pub fn twice<V>(f: impl Fn(V, V) -> V + Send + Sync) -> [impl Fn(V, V) -> V + Clone + Send + Sync; 2] {
    let f = Arc::new(f);
    let f = move |a, b| f(a, b);
    [f.clone(), f]
}

pub fn reduce_by_key<T: Pair<Key = K, Value = V>, K: Key, V: Data>(
    reach: impl Reach<K, V>,
    reduce: impl Fn(V, V) -> V + Send + Sync,
) -> impl Operator<T, Item = (K, V)> {
    let [add, merge] = twice(reduce);
    combine_by_key("reduce_by_key", reach, identity, add, merge)
}

pub fn combine_by_key<T: Pair<Key = K, Value = V>, K: Key, V, C: Data>(
    name: &'static str,
    reach: impl Reach<K, C>,
    create: impl Fn(V) -> C + Send + Sync,
    add: impl Fn(C, V) -> C + Send + Sync,
    merge: impl Fn(C, C) -> C + Send + Sync,
) -> impl Operator<T, Item = (K, C)> {
    let map_side = Across(reach, Combine { placement: PhantomData::<PerBatch>, create, add: by_value(add) });
    stage(name, map_side, coalesce, move |rows: Rows<K, C>| {
        let mut table = Table::sized_for(&rows);
        rows.into_iter().flatten().for_each(|row| table.merge(row, &merge));
        table.into_pairs()
    })
}

pub fn count_by_value<K: Key>(reach: impl Reach<K, u64>) -> impl Operator<K, Item = (K, u64)> {
    ones().then(reduce_by_key(reach, |a, b| a + b))
}

pub fn distinct<K: Key>() -> impl Operator<K, Item = K> {
    as_keys().then(combine_by_key("distinct", Local, drop, |(), ()| (), |(), ()| ())).then(reshape(|(key, ())| key))
}

pub fn group_by_key<T: Pair<Key = K, Value = V>, K: Key, V: Data>(
    reach: impl Reach<K, V>,
) -> impl Operator<T, Item = (K, Vec<V>)> {
    stage("group_by_key", Across(reach, Route(PerBatch)), coalesce, |rows: Rows<K, V>| grouped(rows, Vec::push))
}

/// Each key with a group that `add` has put its values in.
fn grouped<K: Key, V, G: Default>(rows: Rows<K, V>, add: impl Fn(&mut G, V)) -> impl Iterator<Item = (K, G)> {
    let mut table = Table::sized_for(&rows);
    rows.into_iter().flatten().for_each(|Row { digest, key, value }| {
        let at = table.position(digest, key, G::default);
        add(&mut table.rows[at].value, value);
    });
    table.into_pairs()
}

#[derive(Serialize, Deserialize)]
pub enum Side<V, W> {
    Left(V),
    Right(W),
}

/// A record of [`both_sides`].
pub type Sided<K, V, W> = (K, Side<V, W>);

/// The pairs of two RDDs as one, each value marked with its side.
///
/// The left partitions come first and a shuffle keeps order, so a group's left rows precede its right ones. The joins
/// rely on that.
pub fn both_sides<K, V, W>(
    left: impl Rdd<Item: Pair<Key = K, Value = V>>,
    right: impl Rdd<Item: Pair<Key: SameKey<K>, Value = W>>,
) -> impl Rdd<Item = Sided<K, V, W>> {
    fn side<T: Pair<Key: SameKey<K>>, K, S>(
        mark: impl Fn(T::Value) -> S + Send + Sync,
    ) -> impl Operator<T, Item = (K, S)> {
        reshape(move |record: T| {
            let (key, value) = record.split();
            (key.same(), mark(value))
        })
    }
    Union::new(side(Side::Left).apply(left), side(Side::Right).apply(right))
}

pub fn cogroup<K: Key, V: Data, W: Data>(
    reach: impl Reach<K, Side<V, W>>,
) -> impl Operator<Sided<K, V, W>, Item = (K, (Vec<V>, Vec<W>))> {
    stage("cogroup", Across(reach, Route(PerBatch)), coalesce, |rows: Rows<K, Side<V, W>>| {
        grouped(rows, |(left, right): &mut (Vec<V>, Vec<W>), side| match side {
            Side::Left(value) => left.push(value),
            Side::Right(value) => right.push(value),
        })
    })
}

pub fn join<K: Key, V: Data, W: Data>(
    reach: impl Reach<K, Side<V, W>>,
) -> impl Operator<Sided<K, V, W>, Item = (K, (V, W))> {
    joining("join", reach, Option::zip)
}

pub fn left_outer_join<K: Key, V: Data, W: Data>(
    reach: impl Reach<K, Side<V, W>>,
) -> impl Operator<Sided<K, V, W>, Item = (K, (V, Option<W>))> {
    joining("left_outer_join", reach, |left, right| Some((left?, right)))
}

pub fn right_outer_join<K: Key, V: Data, W: Data>(
    reach: impl Reach<K, Side<V, W>>,
) -> impl Operator<Sided<K, V, W>, Item = (K, (Option<V>, W))> {
    joining("right_outer_join", reach, |left, right| Some((left, right?)))
}

pub fn full_outer_join<K: Key, V: Data, W: Data>(
    reach: impl Reach<K, Side<V, W>>,
) -> impl Operator<Sided<K, V, W>, Item = (K, (Option<V>, Option<W>))> {
    joining("full_outer_join", reach, |left, right| Some((left, right)))
}

/// What `pair` keeps of each two values with one key, and of each value that has no partner.
fn joining<K: Key, V: Data, W: Data, P: Data>(
    name: &'static str,
    reach: impl Reach<K, Side<V, W>>,
    pair: impl Fn(Option<V>, Option<W>) -> Option<P> + Send + Sync,
) -> impl Operator<Sided<K, V, W>, Item = (K, P)> {
    sized_stage(name, Across(reach, Route(PerBatch)), coalesce, count, Joining(pair))
}

struct Joining<F>(F);

impl<K: Key, V: Data, W: Data, P, F> Work<Rows<K, Side<V, W>>> for Joining<F>
where
    F: Fn(Option<V>, Option<W>) -> Option<P> + Send + Sync,
{
    type Item = (K, P);

    fn push(&self, rows: Rows<K, Side<V, W>>, mut emit: impl FnMut((K, P))) {
        let (mut table, mut turns, mut right) = (Table::sized_for(&rows), Vec::with_capacity(count(&rows)), Vec::new());
        // Each left value has a turn, and so has each key without any: a group's left rows come before its right ones.
        for rows in rows {
            for Row { digest, key, value } in rows {
                let (new, at) = (table.rows.len(), table.position(digest, key, || ()));
                match value {
                    Side::Left(value) => turns.push((at, Some(value))),
                    Side::Right(value) => {
                        turns.extend((at == new).then_some((at, None)));
                        right.push((at, value));
                    }
                }
            }
        }
        let right = ValuesByKey::new(right, table.rows.len());
        for (at, mut left) in turns {
            // `emit` is called in one place, so that it is inlined.
            let mut partners = right.of(at).iter();
            loop {
                let (right, is_last) = (partners.next().cloned(), partners.len() == 0);
                if let Some(pair) = self.0(if is_last { left.take() } else { left.clone() }, right) {
                    emit((table.rows[at].key.clone(), pair));
                }
                if is_last {
                    break;
                }
            }
        }
    }
}

pub fn subtract<K: Key>() -> impl Operator<Sided<K, (), ()>, Item = K> {
    let lacking = |(key, [left, right]): (K, [usize; 2])| iter::repeat_n(key, if right == 0 { left } else { 0 });
    counted_by_side("subtract").then(per_record("", lacking))
}

pub fn intersection<K: Key>() -> impl Operator<Sided<K, (), ()>, Item = K> {
    let shared = |(key, [left, right]): (K, [usize; 2])| (left > 0 && right > 0).then_some(key);
    counted_by_side("intersection").then(per_record("", shared))
}

fn counted_by_side<K: Key>(name: &'static str) -> impl Operator<Sided<K, (), ()>, Item = (K, [usize; 2])> {
    let one = |side| if let Side::Left(()) = side { [1, 0] } else { [0, 1] };
    let merge = |a: [usize; 2], b: [usize; 2]| [a[0] + b[0], a[1] + b[1]];
    combine_by_key(name, Local, one, move |counts, side| merge(counts, one(side)), merge)
}
