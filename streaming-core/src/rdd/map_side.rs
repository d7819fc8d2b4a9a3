//! The ways in which a stage runs the one before it. Those of shuffles are in [`shuffle`](super::shuffle).

use super::{Data, Pass, Rdd, tasks};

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

/// For each partition, what the function makes of a copy of the value and each record.
pub(crate) struct Fold<F, A>(pub F, pub A);

impl<T, A: Data, F: Fn(&mut A, T) + Send + Sync> MapSide<T> for Fold<F, A> {
    type Output = Vec<A>;

    fn run(self, parent: &impl Rdd<Item = T>) -> Vec<A> {
        tasks::each_partition(parent, |partition| {
            let mut sum = self.1.clone();
            parent.run(partition, Pass::Last, |record| (self.0)(&mut sum, record));
            sum
        })
    }
}
