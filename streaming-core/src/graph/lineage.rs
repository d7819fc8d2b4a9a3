//! How the generated code joins named streams into one batch's lineage.

use std::convert::identity;
use std::sync::Arc;

use crate::rdd::failure::Named;
use crate::rdd::map_side::Partitions;
use crate::rdd::narrow::reshape;
use crate::rdd::stage::computed;
use crate::rdd::{Data, Operator, Pass, Rdd, tasks};

/// Gives a stream's name to whatever fails in it when it runs.
pub fn named<R: Rdd>(name: &'static str, rdd: R) -> impl Rdd<Item = R::Item> {
    Named { name, rdd }
}

pub use crate::rdd::failure::blame;

/// Holds only for the same type, and exists for its message.
#[diagnostic::on_unimplemented(
    message = "these records are `{Self}`, but are declared as `{T}`",
    label = "this gives `{Self}`",
    note = "change the declared type, or what the closure returns"
)]
pub trait Declared<T> {
    fn declared(self) -> T;
}

#[diagnostic::do_not_recommend]
impl<T> Declared<T> for T {
    #[inline(always)]
    fn declared(self) -> T {
        self
    }
}

/// Checks a stream's records against its declared type.
#[inline]
pub fn declared<T, R: Rdd<Item: Declared<T>>>(rdd: R) -> impl Rdd<Item = T> {
    reshape(Declared::declared).apply(rdd)
}

/// A stream that is used twice, and so computed once.
pub fn shared<T: Data>(rdd: impl Rdd<Item = T>) -> Arc<impl Rdd<Item = T>> {
    Arc::new(computed("cache", Partitions, identity).apply(rdd))
}

/// Takes a stream's state out of the batch that lends it.
pub fn lent<T>(state: &mut Option<T>) -> T {
    state.take().unwrap_or_else(|| unreachable!("each stream is computed once in a batch"))
}

/// A stateful stream in the hands of its only consumer, which may take its records without a copy.
pub struct Sole<R>(pub Arc<R>);

impl<R: Rdd> Rdd for Sole<R> {
    type Item = R::Item;

    fn prepare(&self) -> usize {
        R::prepare(&self.0)
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, emit: impl FnMut(R::Item)) {
        R::run(&self.0, partition, pass, emit);
    }

    fn size_hint(&self, partition: usize) -> usize {
        R::size_hint(&self.0, partition)
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        R::describe(&self.0, stage, lines);
    }
}

/// Lets a stateful stream take in whatever of this batch no output has asked for.
pub fn finish<R: Rdd>(stateful: Option<Arc<R>>) {
    if let Some(rdd) = stateful.as_deref() {
        tasks::each_partition(rdd, |partition| rdd.run(partition, Pass::Discard, drop));
    }
}
