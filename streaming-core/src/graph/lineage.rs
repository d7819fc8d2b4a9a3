//! How the generated code joins named streams into one batch's lineage.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use super::DStream;
use super::plan::StreamId;
use crate::rdd::failure::Named;
use crate::rdd::timing::cached;
use crate::rdd::{Data, Operator, Pass, Rdd, forward_time, tasks};
use crate::status::{self, Work};

/// One batch's RDD of the named stream `S`, under a type that says no more than that.
///
/// An RDD's own type spells out every step and closure before it. Handed from stream to stream, it would double with
/// each closure and each stream used twice, and soon pass the compiler's limits. Stable Rust cannot put what a function
/// returns into a field without naming it, so this holds a bare pointer, and gets the type back from `S::compute`.
/// Every call is still static.
pub struct Lineage<'b, S: DStream<'b, Batch>, Batch> {
    /// A leaked `Box` of the RDD that `S::compute` gave.
    rdd: NonNull<()>,
    id: StreamId,
    /// Whether its records are computed ahead, so that none of its operators runs in a consumer's task.
    is_cached: bool,
    /// Invariant, since the RDD's type depends on all three.
    types: PhantomData<*mut (&'b (), S, Batch)>,
}

// SAFETY: it owns nothing but an `Rdd`, and those are `Send`.
unsafe impl<'b, S: DStream<'b, Batch>, Batch> Send for Lineage<'b, S, Batch> {}

// SAFETY: it lends nothing but an `Rdd`, and those are `Sync`.
unsafe impl<'b, S: DStream<'b, Batch>, Batch> Sync for Lineage<'b, S, Batch> {}

impl<'b, S: DStream<'b, Batch>, Batch> Lineage<'b, S, Batch> {
    /// Calls [`DStream::compute`].
    #[doc(hidden)]
    pub fn compute(id: StreamId, is_cached: bool, batch: Batch, needs: S::Needs) -> (Option<Self>, impl FnOnce()) {
        let _doing = status::doing(Work::Stage(id.0));
        let (rdd, finish) = S::compute(batch, needs);
        (
            rdd.map(|rdd| Self {
                rdd: NonNull::from(Box::leak(Box::new(rdd))).cast(),
                id,
                is_cached,
                types: PhantomData,
            }),
            finish,
        )
    }

    fn pointer(&self) -> NonNull<impl Rdd<Item = S::Item> + use<'b, S, Batch>> {
        fn result_of<A, B, R, F>(_: impl FnOnce(A, B) -> (Option<R>, F), rdd: NonNull<()>) -> NonNull<R> {
            rdd.cast()
        }
        result_of(S::compute, self.rdd)
    }

    #[inline(always)]
    fn rdd(&self) -> &(impl Rdd<Item = S::Item> + use<'b, S, Batch>) {
        // SAFETY: only `compute` makes a `Lineage`, of a box of this very type, which lives until `drop`.
        unsafe { self.pointer().as_ref() }
    }
}

impl<'b, S: DStream<'b, Batch>, Batch> Drop for Lineage<'b, S, Batch> {
    fn drop(&mut self) {
        // SAFETY: `compute` leaked a box of this very type, and nothing else frees it. What the RDD borrows is named by
        // `'b`, `S` or `Batch`, and the compiler keeps that alive for any `Drop`.
        drop(unsafe { Box::from_raw(self.pointer().as_ptr()) });
    }
}

impl<'b, S: DStream<'b, Batch>, Batch> Rdd for Lineage<'b, S, Batch> {
    type Item = S::Item;

    forward_time!(self => *self.rdd());

    fn prepare(&self) -> usize {
        let _doing = status::doing(Work::Stage(self.id.0));
        self.rdd().prepare()
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, mut emit: impl FnMut(S::Item)) {
        // Never true. The compiler limits how often one function appears in a row of calls that are new to it; meeting
        // `emit` here, it counts the calls that hand a record on apart from those that ask for it.
        if let Some(record) = None {
            emit(record);
        }
        status::computing(self.id, self.is_cached);
        let mut records = 0;
        let counted = &mut records;
        self.rdd().run(partition, pass, move |record| {
            emit(record);
            *counted += 1;
        });
        status::computed(self.id, partition, records);
    }

    fn size_hint(&self, partition: usize) -> usize {
        self.rdd().size_hint(partition)
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        self.rdd().describe(stage, lines);
    }
}

/// A closure that is never called, and whose short name stands for the long type of the RDD that it would return.
pub trait Witness {
    type Rdd;
}

impl<W: FnOnce() -> Option<R>, R> Witness for W {
    type Rdd = R;
}

/// A stretch of a long chain, which the compiler need not look into again at each later step.
pub struct Sealed<W: Witness>(Box<W::Rdd>);

pub fn sealed<W: FnOnce() -> Option<R>, R: Rdd>(rdd: R, _: W) -> Sealed<W> {
    Sealed(Box::new(rdd))
}

impl<W: Witness<Rdd: Rdd>> Rdd for Sealed<W> {
    type Item = <W::Rdd as Rdd>::Item;

    forward_time!(self => *self.0);

    fn prepare(&self) -> usize {
        self.0.prepare()
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, emit: impl FnMut(Self::Item)) {
        self.0.run(partition, pass, emit);
    }

    fn size_hint(&self, partition: usize) -> usize {
        self.0.size_hint(partition)
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        self.0.describe(stage, lines);
    }
}

/// Spells out the records' type, which rust-analyzer cannot find through a [`Lineage`], but needs for completion.
#[inline]
pub fn records_of<T>(rdd: impl Rdd<Item = T>) -> impl Rdd<Item = T> {
    rdd
}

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

/// Checks a stream's records against its declared type, with a closure that calls [`Declared::declared`].
#[inline]
pub fn declared<R: Rdd, T>(rdd: R, check: impl Fn(R::Item) -> T + Send + Sync) -> impl Rdd<Item = T> {
    Declaring(rdd, check)
}

/// A step of its own, since the compiler limits how often one function may appear in a row of calls.
struct Declaring<R, F>(R, F);

impl<R: Rdd, T, F: Fn(R::Item) -> T + Send + Sync> Rdd for Declaring<R, F> {
    type Item = T;

    forward_time!(self => self.0);

    fn prepare(&self) -> usize {
        self.0.prepare()
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, mut emit: impl FnMut(T)) {
        self.0.run(partition, pass, move |record| emit((self.1)(record)));
    }

    fn size_hint(&self, partition: usize) -> usize {
        self.0.size_hint(partition)
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        self.0.describe(stage, lines);
    }
}

/// A stream that is used twice, and so computed once.
pub fn shared<T: Data>(rdd: impl Rdd<Item = T>) -> impl Rdd<Item = T> {
    cached().apply(rdd)
}

/// A stateful stream in the hands of its only consumer, which may take its records without a copy.
pub struct Sole<R>(pub Arc<R>);

impl<R: Rdd> Rdd for Sole<R> {
    type Item = R::Item;

    forward_time!(self => *self.0);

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

/// A closure that lets a stateful stream take in whatever of this batch no output has asked for.
pub fn finish<R: Rdd>(id: StreamId, stateful: Option<Arc<R>>) -> impl FnOnce() {
    move || {
        if let Some(rdd) = stateful.as_deref() {
            let _doing = status::doing(Work::Stage(id.0));
            tasks::each_partition(rdd, |partition| rdd.run(partition, Pass::Discard, drop));
        }
    }
}
