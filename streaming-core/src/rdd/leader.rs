//! Brings a whole RDD to process 0, for the steps that need all of it in one place.

use std::sync::OnceLock;

use super::blocks::{Block, send};
use super::failure::OrRaise;
use super::portable::{Portable, pack, unpack};
use super::{Operator, Pass, Rdd, tasks};
use crate::Tick;
use crate::stored::Reader;

/// All processes' partitions in process 0, and none in the others. Alone, it changes nothing.
pub(crate) fn to_leader<'b, T: Portable<'b>>(tick: &'b Tick) -> impl Operator<T, Item = T> {
    Whole { tick, parent: (), packed: OnceLock::new() }
}

/// The same at once, so that process 0 can go on by itself and do with the RDD what it likes.
pub(crate) fn at_leader<'b, R: Rdd<Item: Portable<'b>>>(parent: R, tick: &'b Tick) -> Option<Whole<'b, R>> {
    let rdd = Whole { tick, parent, packed: OnceLock::new() };
    if !tick.peers.is_alone() {
        rdd.prepare();
    }
    tick.peers.is_leader().then_some(rdd)
}

/// All of an RDD, in this process.
pub struct Whole<'b, R> {
    tick: &'b Tick,
    parent: R,
    /// Each partition's records. They stay packed, so that they can be read twice without being `Clone`.
    packed: OnceLock<Vec<&'b [u8]>>,
}

impl<'b, T: Portable<'b>> Operator<T> for Whole<'b, ()> {
    type Item = T;

    fn apply(self, parent: impl Rdd<Item = T>) -> impl Rdd<Item = T> {
        Whole { tick: self.tick, parent, packed: self.packed }
    }
}

impl<'b, R: Rdd<Item: Portable<'b>>> Whole<'b, R> {
    fn packed(&self) -> &[&'b [u8]] {
        self.packed.get_or_init(|| {
            let partitions = tasks::each_partition(&self.parent, |partition| {
                let mut bytes = Vec::new();
                self.parent.run(partition, Pass::Last, |record| pack(&record, &mut bytes));
                bytes
            });
            let blocks = partitions.into_iter().enumerate().map(|(at, bytes)| Block {
                slot: 0,
                branch: self.parent.place(at).branch,
                records: 0,
                content: bytes,
            });
            let mut blocks = send(self.tick, blocks.collect(), 1).or_raise();
            blocks.sort_by_key(|(_, block)| block.branch);
            blocks.into_iter().map(|(_, block)| block.content).collect()
        })
    }
}

impl<'b, R: Rdd<Item: Portable<'b>>> Rdd for Whole<'b, R> {
    type Item = R::Item;

    fn prepare(&self) -> usize {
        if self.tick.peers.is_alone() { self.parent.prepare() } else { self.packed().len() }
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, emit: impl FnMut(R::Item)) {
        if self.tick.peers.is_alone() {
            return self.parent.run(partition, pass, emit);
        }
        let mut reader = Reader::new(self.packed()[partition]);
        std::iter::from_fn(|| (!reader.is_empty()).then(|| unpack(&mut reader))).for_each(emit);
    }

    fn size_hint(&self, partition: usize) -> usize {
        if self.tick.peers.is_alone() { self.parent.size_hint(partition) } else { 0 }
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        self.parent.describe(stage, lines);
    }

    untimed!();
}

/// What process 0 made of a whole RDD. The others have `None`, which has no partitions.
pub(crate) struct Leaders<R>(pub Option<R>);

impl<R: Rdd> Rdd for Leaders<R> {
    type Item = R::Item;

    fn prepare(&self) -> usize {
        self.0.as_ref().map_or(0, R::prepare)
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, emit: impl FnMut(R::Item)) {
        if let Some(rdd) = &self.0 {
            rdd.run(partition, pass, emit);
        }
    }

    fn size_hint(&self, partition: usize) -> usize {
        self.0.as_ref().map_or(0, |rdd| rdd.size_hint(partition))
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        self.0.iter().for_each(|rdd| rdd.describe(stage, lines));
    }

    untimed!();
}
