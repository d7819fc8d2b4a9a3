//! A source inside a graph.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::marker::PhantomData;

use super::Visitor;
use super::bad_records::Tried;
use super::plan::StreamId;
use crate::event_time::{Origins, Watermark};
use crate::rdd::failure::{OrRaise, catch};
use crate::rdd::{Pass, Place, Rdd, step_line};
use crate::status::{self, Work};
use crate::{Batch, Input, Result, Source};

/// A source, and the batches cut from it whose jobs are yet to finish.
pub struct InputDStream<S: Input> {
    pub(crate) name: &'static str,
    pub(crate) id: StreamId,
    pub(crate) source: S,
    /// Oldest first.
    pub(crate) batches: VecDeque<Queued<S::Batch>>,
}

/// One input's share of a batch.
pub(crate) enum Queued<B> {
    /// What each process cut, with its index. Only one that stands in for a cluster has more than its own.
    Records(Vec<(usize, B)>),
    /// A share that the log does not hold. It reads as one empty partition, so that a replay, which does not ask the
    /// source for it, sees the same.
    Unlogged(Option<B>),
}

impl<B> Queued<B> {
    pub fn batches(&self) -> impl Iterator<Item = &B> {
        let unlogged = if let Self::Unlogged(batch) = self { batch.as_ref() } else { None };
        self.readable().iter().map(|(_, batch)| batch).chain(unlogged)
    }

    pub fn into_batches(self) -> impl Iterator<Item = B> {
        let (records, unlogged) = match self {
            Self::Records(records) => (records, None),
            Self::Unlogged(batch) => (Vec::new(), batch),
        };
        records.into_iter().map(|(_, batch)| batch).chain(unlogged)
    }

    fn readable(&self) -> &[(usize, B)] {
        if let Self::Records(records) = self { records } else { &[] }
    }
}

impl<S: Input> InputDStream<S> {
    pub fn new(name: &'static str, id: StreamId, source: S) -> Self {
        Self { name, id, source, batches: VecDeque::new() }
    }

    pub fn accept(&mut self, visitor: &mut impl Visitor) -> Result<()> {
        let _doing = status::doing(Work::Connector(self.id.0));
        catch(|| visitor.input(self)).flatten().map_err(|error| error.in_stream(self.name))
    }

    /// The records of the oldest batch.
    pub fn rdd<'b, T>(&'b self) -> impl Rdd<Item = Tried<T>>
    where
        S: Source<'b, T>,
    {
        let batches = self.batches.front().map_or(&[][..], Queued::readable);
        status::taken(self.id, batches.iter().map(|(_, batch)| batch));
        InputRdd::<S, T> { input: self.name, queued: self.batches.front(), batches, records: PhantomData }
    }
}

struct InputRdd<'b, S: Input, T> {
    input: &'static str,
    queued: Option<&'b Queued<S::Batch>>,
    batches: &'b [(usize, S::Batch)],
    /// Holds no `T`, so it may be shared between threads whatever `T` is.
    records: PhantomData<fn() -> T>,
}

impl<'b, S: Input, T> InputRdd<'b, S, T> {
    /// The process and the batch that a partition is of, and its number there.
    fn locate(&self, mut partition: usize) -> Option<(usize, &'b S::Batch, usize)> {
        for (writer, batch) in self.batches {
            let Some(later) = partition.checked_sub(batch.partitions()) else {
                return Some((*writer, batch, partition));
            };
            partition = later;
        }
        None
    }
}

impl<'b, S: Source<'b, T>, T> Rdd for InputRdd<'b, S, T> {
    type Item = Tried<T>;

    fn prepare(&self) -> usize {
        self.batches.iter().map(|(_, batch)| batch.partitions()).reduce(|a, b| a + b).unwrap_or(1)
    }

    #[inline]
    fn run(&self, partition: usize, _: Pass, emit: impl FnMut(Tried<T>)) {
        let Some((_, batch, partition)) = self.locate(partition) else { return };
        let emit = RefCell::new(emit);
        let (good, bad) = (|record| emit.borrow_mut()(Ok(record)), |bad| emit.borrow_mut()(Err(Box::new(bad))));
        S::read(batch, partition, good, bad).or_raise();
    }

    fn size_hint(&self, partition: usize) -> usize {
        self.locate(partition).map_or(0, |(_, batch, partition)| batch.records(partition))
    }

    fn place(&self, partition: usize) -> Place {
        Place { branch: 0, writer: self.locate(partition).map_or(0, |(writer, ..)| writer) }
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        lines.push(step_line(stage, format_args!("input of {} partitions", self.prepare())));
    }

    fn watermark(&self) -> Option<Watermark> {
        None
    }

    fn origins(&self) -> Origins {
        Origins::of(self.input, self.queued.into_iter().flat_map(Queued::batches), !self.batches.is_empty())
    }
}
