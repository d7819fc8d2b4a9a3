//! Takes records to the processes that are to work on them. This is all that differs in a cluster.

use super::blocks::{Block, deal};
use super::digest::Digest;
use super::failure::OrRaise;
use super::map_side::MapSide;
use super::place::StandIn;
use super::portable::{Portable, fetch, pack, unpack};
use super::shuffle::{GROUPS, Row, Rows, Shuffle};
use super::stage::{even_slices, slice};
use super::{Key, Pass, Rdd, tasks};
use crate::Tick;
use crate::stored::Reader;

/// A shuffle whose rows go as far as the [`Reach`] says.
pub(crate) struct Across<X, S>(pub X, pub S);

impl<T, K, V, D: Carried<K>, X: Reach<K, V>, S: Shuffle<T, Row = Row<K, V, D>>> MapSide<T> for Across<X, S> {
    type Output = Vec<Rows<K, V, D>>;
    const DEALS: bool = X::DEALS;

    fn run(self, parent: &impl Rdd<Item = T>) -> Self::Output {
        let is_alone = self.0.is_alone();
        let tasks = self.1.sort(parent, is_alone && !StandIn::is_active());
        if is_alone { by_group(tasks) } else { self.0.exchange(tasks, &branches(parent)) }
    }
}

fn by_group<T>(tasks: Vec<Vec<Vec<T>>>) -> Vec<Vec<Vec<T>>> {
    let mut groups: Vec<Vec<Vec<T>>> = Vec::new();
    for task in tasks {
        groups.resize_with(groups.len().max(task.len()), Vec::new);
        groups.iter_mut().zip(task).filter(|(_, rows)| !rows.is_empty()).for_each(|(group, rows)| group.push(rows));
    }
    groups
}

fn branches(rdd: &impl Rdd) -> Vec<u64> {
    (0..rdd.prepare()).map(|partition| rdd.place(partition).branch).collect()
}

/// How far rows go: a batch's [`Tick`] reaches the whole cluster.
pub(crate) trait Reach<K, V>: Copy + Send + Sync {
    const DEALS: bool;

    fn is_alone(self) -> bool;

    /// Takes each task's rows by group, and gives the rows of this process's groups.
    fn exchange<D: Carried<K>>(self, tasks: Vec<Rows<K, V, D>>, branches: &[u64]) -> Vec<Rows<K, V, D>>;
}

/// For an RDD that is all in this process.
#[derive(Clone, Copy)]
pub(crate) struct Local;

impl<K, V> Reach<K, V> for Local {
    const DEALS: bool = false;

    fn is_alone(self) -> bool {
        true
    }

    fn exchange<D>(self, tasks: Vec<Rows<K, V, D>>, _: &[u64]) -> Vec<Rows<K, V, D>> {
        by_group(tasks)
    }
}

impl<'b, K: Send + Portable<'b>, V: Send + Portable<'b>> Reach<K, V> for &'b Tick {
    const DEALS: bool = true;

    fn is_alone(self) -> bool {
        self.peers.is_alone()
    }

    fn exchange<D: Carried<K>>(self, tasks: Vec<Rows<K, V, D>>, branches: &[u64]) -> Vec<Rows<K, V, D>> {
        let blocks = tasks.into_iter().zip(branches).flat_map(|(groups, &branch)| {
            groups.into_iter().enumerate().map(move |(group, rows)| Block::new(group, branch, rows))
        });
        let pack_rows = |rows: &[Row<K, V, D>], out: &mut Vec<u8>| {
            for rows in rows.chunks(128) {
                rows.iter().for_each(|row| fetch(&row.key));
                for row in rows {
                    pack(&row.key, out);
                    pack(&row.value, out);
                }
            }
        };
        let unpack_row = |reader: &mut Reader<'b>| {
            let key = unpack(reader);
            Row { digest: D::of(&key), key, value: unpack(reader) }
        };
        deal(self, blocks, GROUPS, pack_rows, unpack_row).or_raise()
    }
}

/// What a row keeps of its key's digest, which is made anew rather than sent.
pub(crate) trait Carried<K>: Send {
    fn of(key: &K) -> Self;
}

impl<K: Key> Carried<K> for Digest {
    #[inline]
    fn of(key: &K) -> Self {
        Self::of(key)
    }
}

impl<K> Carried<K> for () {
    fn of(_: &K) {}
}

/// One value from each of a parent's partitions, all of them in process 0 and none in the others.
pub(crate) struct Gathered<'b, M>(pub &'b Tick, pub M);

impl<'b, T, A: Send + Portable<'b>, M: MapSide<T, Output = Vec<A>>> MapSide<T> for Gathered<'b, M> {
    type Output = Vec<A>;
    const DEALS: bool = true;

    fn run(self, parent: &impl Rdd<Item = T>) -> Vec<A> {
        let values = self.1.run(parent);
        if self.0.peers.is_alone() {
            return values;
        }
        let blocks = values.into_iter().zip(branches(parent)).map(|(value, branch)| Block::new(0, branch, vec![value]));
        dealt(self.0, blocks, 1).into_iter().flatten().flatten().collect()
    }
}

/// This process's share of so many even slices of all processes' records, each in pieces.
pub(crate) struct Sliced<'b>(pub &'b Tick, pub usize);

impl<'b, T: Send + Portable<'b>> MapSide<T> for Sliced<'b> {
    type Output = Vec<Vec<Vec<T>>>;
    const DEALS: bool = true;

    fn run(self, parent: &impl Rdd<Item = T>) -> Self::Output {
        let (Self(tick, slices), parts) = (self, tasks::partitions(parent, Pass::Last));
        if tick.peers.is_alone() {
            return even_slices(parts, slices);
        }
        let own: Vec<_> = branches(parent).into_iter().zip(parts.iter().map(Vec::len)).collect();
        let everyones = tick.peers.all(own).or_raise().into_iter().enumerate();
        let mut sizes: Vec<_> = everyones
            .flat_map(|(from, sizes)| sizes.into_iter().map(move |(branch, len)| (branch, from, len)))
            .collect();
        sizes.sort_by_key(|&(branch, from, _)| (branch, from));
        let (mut starts, mut total) = (Vec::new(), 0);
        for (branch, from, len) in sizes {
            starts.extend((from == tick.peers.index()).then_some((branch, total)));
            total += len;
        }
        let blocks = parts.into_iter().zip(starts).flat_map(|(records, (branch, before))| {
            slice(records, before, total, slices).map(move |(at, records)| Block::new(at, branch, records))
        });
        dealt(tick, blocks, slices).drain(tick.peers.process().share(slices)).collect()
    }
}

/// Each slot's lists of records, in the process whose share it is.
fn dealt<'b, T: Send + Portable<'b>>(
    tick: &'b Tick,
    blocks: impl Iterator<Item = Block<Vec<T>>>,
    slots: usize,
) -> Vec<Vec<Vec<T>>> {
    let pack_all = |records: &[T], out: &mut Vec<u8>| records.iter().for_each(|record| pack(record, out));
    deal(tick, blocks, slots, pack_all, unpack).or_raise()
}
