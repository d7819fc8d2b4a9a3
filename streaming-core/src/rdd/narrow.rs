//! The two steps that stay within a partition; every narrow operator is one of them.

use super::{Operator, Pass, Rdd, step_line, tasks};

/// Turns each record into any number of records.
pub(crate) fn per_record<T, I: IntoIterator>(
    name: &'static str,
    step: impl Fn(T) -> I + Send + Sync,
) -> impl Operator<T, Item = I::Item> {
    per_record_with(name, |_| (), move |(): &mut (), record| step(record))
}

/// The same, with a value that `start` makes of the partition's number.
pub(crate) fn per_record_with<T, S, I: IntoIterator>(
    name: &'static str,
    start: impl Fn(usize) -> S + Send + Sync,
    step: impl Fn(&mut S, T) -> I + Send + Sync,
) -> impl Operator<T, Item = I::Item> {
    Narrow { name, parent: (), step: PerRecord { start, step } }
}

/// Turns each whole partition into any number of records.
pub(crate) fn per_partition<T, I: IntoIterator>(
    name: &'static str,
    step: impl Fn(Vec<T>) -> I + Send + Sync,
) -> impl Operator<T, Item = I::Item> {
    Narrow { name, parent: (), step: PerPartition(step) }
}

struct Narrow<R, S> {
    name: &'static str,
    parent: R,
    step: S,
}

impl<T, S: Step<T>> Operator<T> for Narrow<(), S> {
    type Item = S::Item;

    fn apply(self, parent: impl Rdd<Item = T>) -> impl Rdd<Item = S::Item> {
        Narrow { name: self.name, parent, step: self.step }
    }
}

trait Step<T>: Send + Sync {
    type Item;

    fn run(&self, parent: &impl Rdd<Item = T>, partition: usize, pass: Pass, emit: impl FnMut(Self::Item));
}

struct PerRecord<S, F> {
    start: S,
    step: F,
}

impl<T, L, I: IntoIterator, S, F> Step<T> for PerRecord<S, F>
where
    S: Fn(usize) -> L + Send + Sync,
    F: Fn(&mut L, T) -> I + Send + Sync,
{
    type Item = I::Item;

    #[inline]
    fn run(&self, parent: &impl Rdd<Item = T>, partition: usize, pass: Pass, mut emit: impl FnMut(I::Item)) {
        let mut local = (self.start)(partition);
        parent.run(partition, pass, move |record| {
            #[expect(clippy::redundant_closure, reason = "a call through `&mut` is not inlined across codegen units")]
            (self.step)(&mut local, record).into_iter().for_each(|item| emit(item));
        });
    }
}

struct PerPartition<F>(F);

impl<T, I: IntoIterator, F: Fn(Vec<T>) -> I + Send + Sync> Step<T> for PerPartition<F> {
    type Item = I::Item;

    fn run(&self, parent: &impl Rdd<Item = T>, partition: usize, pass: Pass, emit: impl FnMut(I::Item)) {
        (self.0)(tasks::records(parent, partition, pass)).into_iter().for_each(emit);
    }
}

impl<R: Rdd, S: Step<R::Item>> Rdd for Narrow<R, S> {
    type Item = S::Item;

    forward_time!(self => self.parent);

    fn prepare(&self) -> usize {
        self.parent.prepare()
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, emit: impl FnMut(S::Item)) {
        self.step.run(&self.parent, partition, pass, emit);
    }

    fn size_hint(&self, partition: usize) -> usize {
        self.parent.size_hint(partition)
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        if !self.name.is_empty() {
            lines.push(step_line(stage, self.name));
        }
        self.parent.describe(stage, lines);
    }
}

/// A change of shape that belongs to another operator, and so has no line of its own in the lineage.
pub(crate) fn reshape<T, U>(step: impl Fn(T) -> U + Send + Sync) -> impl Operator<T, Item = U> {
    per_record("", move |record| Some(step(record)))
}
