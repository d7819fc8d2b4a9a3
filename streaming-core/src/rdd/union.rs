//! All partitions of one RDD, then all of another.

use std::sync::OnceLock;

use super::{Pass, Place, Rdd, step_line};
use crate::event_time::{Origins, Watermark};

pub(super) struct Union<L, R> {
    left: L,
    right: R,
    /// How many partitions each side has.
    partitions: OnceLock<(usize, usize)>,
}

impl<L: Rdd, R: Rdd> Union<L, R> {
    pub fn new(left: L, right: R) -> Self {
        Self { left, right, partitions: OnceLock::new() }
    }

    fn partitions(&self) -> (usize, usize) {
        *self.partitions.get_or_init(|| (self.left.prepare(), self.right.prepare()))
    }
}

impl<L: Rdd, R: Rdd<Item = L::Item>> Rdd for Union<L, R> {
    type Item = L::Item;

    fn prepare(&self) -> usize {
        let (left, right) = self.partitions();
        left + right
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, emit: impl FnMut(L::Item)) {
        match partition.checked_sub(self.partitions().0) {
            None => self.left.run(partition, pass, emit),
            Some(partition) => self.right.run(partition, pass, emit),
        }
    }

    fn size_hint(&self, partition: usize) -> usize {
        match partition.checked_sub(self.partitions().0) {
            None => self.left.size_hint(partition),
            Some(partition) => self.right.size_hint(partition),
        }
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        lines.push(step_line(stage, "union"));
        self.left.describe(stage, lines);
        lines.push(step_line(stage, "and"));
        self.right.describe(stage, lines);
    }

    fn place(&self, partition: usize) -> Place {
        match partition.checked_sub(self.partitions().0) {
            None => self.left.place(partition).on_side(false),
            Some(partition) => self.right.place(partition).on_side(true),
        }
    }

    fn watermark(&self) -> Option<Watermark> {
        Some(self.left.watermark()?.least(self.right.watermark()?))
    }

    fn origins(&self) -> Origins {
        self.left.origins().then(self.right.origins())
    }
}
