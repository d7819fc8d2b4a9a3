//! Takes a shuffle's rows to the processes that own their key groups. This is all that differs in a cluster.

use std::mem;

use super::digest::Digest;
use super::failure::OrRaise;
use super::map_side::MapSide;
use super::portable::{Portable, pack, unpack};
use super::shuffle::{GROUPS, Row, Rows, group_of};
use super::{Key, Rdd, tasks};
use crate::stored::Reader;
use crate::{Result, Tick};

/// A shuffle whose rows go as far as the [`Reach`] says.
pub(crate) struct Across<X, M>(pub X, pub M);

impl<T, K, V, D: Carried<K>, X: Reach<K, V>, M: MapSide<T, Output = Vec<Rows<K, V, D>>>> MapSide<T> for Across<X, M> {
    type Output = M::Output;

    fn run(self, parent: &impl Rdd<Item = T>) -> M::Output {
        self.0.exchange(self.1.run(parent))
    }
}

/// How far rows go: a batch's [`Tick`] reaches the whole cluster.
pub(crate) trait Reach<K, V>: Copy + Send + Sync {
    fn exchange<D: Carried<K>>(self, groups: Vec<Rows<K, V, D>>) -> Vec<Rows<K, V, D>>;
}

/// For an RDD that is all in this process.
#[derive(Clone, Copy)]
pub(crate) struct Local;

impl<K, V> Reach<K, V> for Local {
    fn exchange<D>(self, groups: Vec<Rows<K, V, D>>) -> Vec<Rows<K, V, D>> {
        groups
    }
}

impl<'b, K: Send + Portable<'b>, V: Send + Portable<'b>> Reach<K, V> for &'b Tick {
    fn exchange<D: Carried<K>>(self, mut groups: Vec<Rows<K, V, D>>) -> Vec<Rows<K, V, D>> {
        if self.peers.is_alone() {
            return groups;
        }
        if groups.len() == 1 {
            // A small shuffle has not sorted its rows into groups.
            let mut sorted: Vec<_> = (0..GROUPS).map(|_| Vec::new()).collect();
            groups.drain(..).flatten().flatten().for_each(|row| sorted[row.digest.group()].push(row));
            groups.extend(sorted.into_iter().map(|rows| vec![rows]));
        }
        groups.resize_with(GROUPS, Vec::new);
        let pack_row = |row: Row<K, V, D>, out: &mut Vec<u8>| {
            pack(&row.key, out);
            pack(&row.value, out);
        };
        let unpack_row = |reader: &mut Reader<'b>| {
            let key = unpack(reader);
            Row { digest: D::of(&key), key, value: unpack(reader) }
        };
        deal(self, groups, pack_row, unpack_row).or_raise()
    }
}

/// What a row keeps of its key's digest, which is made anew rather than sent.
pub(crate) trait Carried<K>: Send {
    fn of(key: &K) -> Self;
    fn group(&self) -> usize;
}

impl<K: Key> Carried<K> for Digest {
    #[inline]
    fn of(key: &K) -> Self {
        Self::of(key)
    }

    fn group(&self) -> usize {
        group_of(self.spread())
    }
}

/// Rows for state, which are always in their groups.
impl<K> Carried<K> for () {
    fn of(_: &K) {}

    fn group(&self) -> usize {
        0
    }
}

/// How many records are worth packing or unpacking on another thread.
const RECORDS_PER_TASK: usize = 4096;

/// Sends each slot's lists to the process whose share of the slots it is. There they follow in the order of senders.
///
/// A packet is a row of blocks. A block is its slot, its number of records and its length, each a `u32`, then the records.
pub(crate) fn deal<'b, T: Send>(
    tick: &'b Tick,
    mut slots: Vec<Vec<Vec<T>>>,
    pack: impl Fn(T, &mut Vec<u8>) + Sync,
    unpack: impl Fn(&mut Reader<'b>) -> T + Sync,
) -> Result<Vec<Vec<Vec<T>>>> {
    let (process, total) = (tick.peers.process(), slots.len());
    let own = process.share(total);
    let leaving = slots.iter_mut().enumerate().filter(|(slot, _)| !own.contains(slot));
    let leaving = leaving.flat_map(|(slot, lists)| mem::take(lists).into_iter().map(move |list| (slot, list)));
    let blocks = in_tasks(leaving.map(|(slot, list)| (list.len(), (slot, list))), |(slot, list)| {
        let (records, mut block) = (list.len(), Vec::with_capacity(HEADER + list.len() * 16));
        block.resize(HEADER, 0);
        list.into_iter().for_each(|record| pack(record, &mut block));
        let header = [slot, records, block.len() - HEADER].map(|number| fitted(number).to_le_bytes());
        block[..HEADER].copy_from_slice(header.as_flattened());
        (process.owner(slot, total), block)
    });
    let packets = (0..process.count).map(|to| {
        let blocks =
            &blocks[blocks.partition_point(|block| block.0 < to)..blocks.partition_point(|block| block.0 <= to)];
        blocks.iter().map(|(_, block)| block.as_slice()).collect::<Vec<_>>().concat()
    });
    let packets = tick.peers.round(packets.collect())?;

    let mut arrived = Vec::new();
    for (from, packet) in packets.iter().enumerate() {
        let mut reader = Reader::new(packet);
        while !reader.is_empty() {
            let (slot, records) = (u32::from_le_bytes(reader.array()?), u32::from_le_bytes(reader.array()?) as usize);
            arrived.push((records, (from, slot as usize, records, reader.with_length()?)));
        }
    }
    let arrived = in_tasks(arrived.into_iter(), |(from, slot, records, bytes)| {
        let mut reader = Reader::new(tick.keep(bytes));
        (from, slot, (0..records).map(|_| unpack(&mut reader)).collect())
    });
    let mut earlier = vec![0; total];
    for (from, slot, list) in arrived {
        let at = if from < process.index { earlier[slot] } else { slots[slot].len() };
        slots[slot].insert(at, list);
        earlier[slot] += 1;
    }
    Ok(slots)
}

const HEADER: usize = 3 * size_of::<u32>();

fn fitted(number: usize) -> u32 {
    number.try_into().map_err(|_| crate::Error::new("one task has over 4 GiB for one key group")).or_raise()
}

/// Does `work` on each input that has any records, in order, in as many tasks as the records are worth.
fn in_tasks<I: Send, T: Send>(inputs: impl Iterator<Item = (usize, I)>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    let (mut shares, mut in_last) = (Vec::<Vec<I>>::new(), 0);
    for (records, input) in inputs.filter(|(records, _)| *records > 0) {
        match shares.last_mut().filter(|_| in_last < RECORDS_PER_TASK) {
            Some(share) => share.push(input),
            None => (in_last, ()) = (0, shares.push(vec![input])),
        }
        in_last += records;
    }
    tasks::concat(tasks::each(shares, |share| share.into_iter().map(&work).collect()))
}

/// One value from each of a parent's partitions, all of them in process 0 and none in the others.
pub(crate) struct Gathered<'b, M>(pub &'b Tick, pub M);

impl<'b, T, A: Send + Portable<'b>, M: MapSide<T, Output = Vec<A>>> MapSide<T> for Gathered<'b, M> {
    type Output = Vec<A>;

    fn run(self, parent: &impl Rdd<Item = T>) -> Vec<A> {
        gathered(self.0, self.1.run(parent))
    }
}

/// All processes' values in process 0, in order, and none in the others.
pub(crate) fn gathered<'b, T: Send + Portable<'b>>(tick: &'b Tick, values: Vec<T>) -> Vec<T> {
    if tick.peers.is_alone() { values } else { dealt(tick, vec![values]).swap_remove(0) }
}

/// Sends each list to the process whose share of the lists it is, and joins those that arrive there.
pub(crate) fn dealt<'b, T: Send + Portable<'b>>(tick: &'b Tick, lists: Vec<Vec<T>>) -> Vec<Vec<T>> {
    let slots = lists.into_iter().map(|list| vec![list]).collect();
    deal(tick, slots, |record, out| pack(&record, out), unpack).or_raise().into_iter().map(tasks::concat).collect()
}

pub(crate) use super::leader::to_leader;
