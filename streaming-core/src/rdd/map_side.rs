//! The ways in which a stage runs the one before it. Those of shuffles are in [`shuffle`](super::shuffle).

use super::{Pass, Rdd, tasks};

/// Runs a parent's tasks, and gives what they made.
pub(crate) trait MapSide<T>: Send {
    type Output;

    /// Whether the stage's partitions are dealt out to processes anew, rather than being where the parent's are.
    const DEALS: bool = false;

    fn run(self, parent: &impl Rdd<Item = T>) -> Self::Output;
}

/// `None` does not run the parent.
impl<T, M: MapSide<T, Output: Default>> MapSide<T> for Option<M> {
    type Output = M::Output;
    const DEALS: bool = M::DEALS;

    fn run(self, parent: &impl Rdd<Item = T>) -> M::Output {
        self.map(|map_side| map_side.run(parent)).unwrap_or_default()
    }
}

/// Every partition's records.
pub(crate) struct Partitions;

impl<T: Send> MapSide<T> for Partitions {
    type Output = Vec<Vec<T>>;

    fn run(self, parent: &impl Rdd<Item = T>) -> Vec<Vec<T>> {
        tasks::partitions(parent, Pass::Last)
    }
}

/// For each partition, what `add` makes of each record and of a value that `start` makes for about so many.
pub(crate) struct Fold<Start, Add> {
    pub start: Start,
    pub add: Add,
}

impl<T, A: Send, Start, Add> MapSide<T> for Fold<Start, Add>
where
    Start: Fn(usize) -> A + Send + Sync,
    Add: Fn(&mut A, T) + Send + Sync,
{
    type Output = Vec<A>;

    fn run(self, parent: &impl Rdd<Item = T>) -> Vec<A> {
        tasks::each_partition(parent, |partition| {
            let mut sum = (self.start)(parent.size_hint(partition));
            parent.run(partition, Pass::Last, |record| (self.add)(&mut sum, record));
            sum
        })
    }
}
