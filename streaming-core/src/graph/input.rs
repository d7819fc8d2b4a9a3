//! A source inside a graph.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::marker::PhantomData;

use super::Visitor;
use super::bad_records::Tried;
use crate::rdd::failure::{OrRaise, catch};
use crate::rdd::{Pass, Rdd, step_line};
use crate::{Batch, Input, Result, Source};

/// A source, and the batches cut from it whose jobs are yet to finish.
pub struct InputDStream<S: Input> {
    pub(crate) name: &'static str,
    pub(crate) source: S,
    /// Oldest first.
    pub(crate) batches: VecDeque<Queued<S::Batch>>,
}

/// One input's share of a batch.
pub(crate) enum Queued<B> {
    Records(B),
    /// A share that the log does not hold. It reads as one empty partition, so that a replay, which does not ask the
    /// source for it, sees the same.
    Unlogged(Option<B>),
}

impl<S: Input> InputDStream<S> {
    pub fn new(name: &'static str, source: S) -> Self {
        Self { name, source, batches: VecDeque::new() }
    }

    pub fn accept(&mut self, visitor: &mut impl Visitor) -> Result<()> {
        catch(|| visitor.input(self)).flatten().map_err(|error| error.in_stream(self.name))
    }

    /// The records of the oldest batch.
    pub fn rdd<'b, T>(&'b self) -> impl Rdd<Item = Tried<T>>
    where
        S: Source<'b, T>,
    {
        let batch = if let Some(Queued::Records(batch)) = self.batches.front() { Some(batch) } else { None };
        InputRdd::<S, T> { batch, records: PhantomData }
    }
}

struct InputRdd<'b, S: Input, T> {
    batch: Option<&'b S::Batch>,
    /// Holds no `T`, so it may be shared between threads whatever `T` is.
    records: PhantomData<fn() -> T>,
}

impl<'b, S: Source<'b, T>, T> Rdd for InputRdd<'b, S, T> {
    type Item = Tried<T>;

    fn prepare(&self) -> usize {
        self.batch.map_or(1, Batch::partitions)
    }

    #[inline]
    fn run(&self, partition: usize, _: Pass, emit: impl FnMut(Tried<T>)) {
        let Some(batch) = self.batch else { return };
        let emit = RefCell::new(emit);
        let (good, bad) = (|record| emit.borrow_mut()(Ok(record)), |bad| emit.borrow_mut()(Err(Box::new(bad))));
        S::read(batch, partition, good, bad).or_raise();
    }

    fn size_hint(&self, partition: usize) -> usize {
        self.batch.map_or(0, |batch| batch.records(partition))
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        lines.push(step_line(stage, format_args!("input of {} partitions", self.prepare())));
    }
}
