//! Sources whose batches the program gives whole.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::values::{Feed, Values};
use crate::{Error, Process, Request, Result, Run, Saved, Time};

/// One of `batches` on each tick, and then empty ones. A batch is an array, a `Vec` or a slice, so `data.chunks(n)` will
/// do. With a checkpoint, a restart must be given the same batches, and more if it likes. So must each process of a
/// cluster, which reads its share of their partitions.
pub fn source<T, B: AsRef<[T]>>(batches: impl IntoIterator<Item = B>) -> Values<Given<B, T>> {
    let (batches, process) = (batches.into_iter().map(Arc::new).collect(), Process::default());
    let given = Given { batches, first: 0, taken: 0, may_go_back: false, process, reader: process, value: PhantomData };
    Values::new(given)
}

/// The feed of [`source`].
#[derive(Debug)]
pub struct Given<B, T> {
    /// Those from number `first` on.
    batches: VecDeque<Arc<B>>,
    first: usize,
    taken: usize,
    /// Whether batches are kept until a checkpoint has passed them.
    may_go_back: bool,
    process: Process,
    reader: Process,
    value: PhantomData<T>,
}

/// One of the given batches.
#[derive(Debug)]
pub struct Taken<B> {
    batch: Arc<B>,
    number: usize,
}

impl<T, B: AsRef<[T]>> AsRef<[T]> for Taken<B> {
    #[inline]
    fn as_ref(&self) -> &[T] {
        B::as_ref(&self.batch)
    }
}

/// A range of a cluster's process. One that runs alone logs just the length.
#[derive(Serialize, Deserialize)]
enum Range {
    ShareV1 { number: usize, len: usize, index: usize, count: usize },
}

impl<B, T> Given<B, T> {
    fn take(&mut self) -> Option<Taken<B>> {
        let (batch, number) = (Arc::clone(self.batches.get(self.taken.checked_sub(self.first)?)?), self.taken);
        self.taken += 1;
        if !self.may_go_back {
            self.forget(self.taken);
        }
        Some(Taken { batch, number })
    }

    fn forget(&mut self, before: usize) {
        while self.first < before && self.batches.pop_front().is_some() {
            self.first += 1;
        }
    }

    fn given(&self) -> usize {
        self.first + self.batches.len()
    }

    fn too_few(&self) -> Error {
        Error::new(format_args!("the checkpoint has read more than the {} batches given", self.given()))
    }
}

impl<T: Send, B: AsRef<[T]> + Send + Sync> Feed for Given<B, T> {
    type Value = T;
    type Values = Taken<B>;

    const SPREAD: bool = true;

    fn open(&mut self, run: &Run, position: Option<Saved>) -> Result<()> {
        (self.process, self.may_go_back) = (run.process, run.checkpoint.is_some());
        self.taken = position.map_or(Ok(self.first), |position| position.read())?;
        if self.taken < self.first {
            return Err(Error::new("the checkpoint has gone back to batches that an earlier one had passed"));
        }
        if self.taken > self.given() { Err(self.too_few()) } else { Ok(()) }
    }

    fn reader(&self) -> Process {
        self.reader
    }

    fn next(&mut self, _: &Request) -> Result<Option<Taken<B>>> {
        self.reader = self.process;
        Ok(self.take())
    }

    fn is_caught_up(&self) -> bool {
        self.taken == self.given()
    }

    fn position(&self) -> Result<Saved> {
        Saved::new(&self.taken)
    }

    fn checkpointed(&mut self, position: &Saved) -> Result<()> {
        position.read().map(|taken| self.forget(taken))
    }

    fn range(&self, taken: &Taken<B>) -> Result<Saved> {
        let (len, Process { index, count }) = (taken.as_ref().len(), self.process);
        if count == 1 {
            Saved::new(&len)
        } else {
            Saved::new(&Range::ShareV1 { number: taken.number, len, index, count })
        }
    }

    fn replay(&mut self, range: &Saved) -> Result<Taken<B>> {
        let alone = range.read().map(|len| Range::ShareV1 { number: self.taken, len, index: 0, count: 1 });
        let Range::ShareV1 { number, len: logged, index, count } = alone.or_else(|_| range.read())?;
        (self.taken, self.reader) = (number, Process { index, count });
        let taken = self.take().ok_or_else(|| self.too_few())?;
        match taken.as_ref().len() {
            len if len == logged => Ok(taken),
            len => Err(Error::new(format_args!("batch {} had {logged} values, and now has {len}", self.taken))),
        }
    }
}

/// What `next` gives on each tick, until it gives `None`. With a checkpoint, the values go into the batch log.
/// In a cluster, only process 0 calls it.
pub fn from_fn<T, F: FnMut(Time) -> Option<Vec<T>>>(next: F) -> Values<FromFn<F>> {
    Values::new(FromFn { next, ended: false, returned: Vec::new() })
}

/// The feed of [`from_fn`].
#[derive(Debug)]
pub struct FromFn<F> {
    next: F,
    ended: bool,
    /// Batches that were put back, the oldest last.
    returned: Vec<Result<Saved>>,
}

impl<T: Serialize + DeserializeOwned + Send + Sync, F: FnMut(Time) -> Option<Vec<T>> + Send> Feed for FromFn<F> {
    type Value = T;
    type Values = Vec<T>;

    fn next(&mut self, request: &Request) -> Result<Option<Vec<T>>> {
        if let Some(values) = self.returned.pop() {
            return values?.read().map(Some);
        }
        let values = if self.ended { None } else { (self.next)(request.time) };
        self.ended = values.is_none();
        Ok(values.filter(|values| !values.is_empty()))
    }

    fn is_caught_up(&self) -> bool {
        self.ended && self.returned.is_empty()
    }

    fn seal(&mut self) -> bool {
        !self.returned.is_empty()
    }

    fn put_back(&mut self, values: Vec<T>) {
        self.returned.push(Saved::new(&values));
    }

    fn range(&self, values: &Vec<T>) -> Result<Saved> {
        Saved::new(values)
    }

    fn replay(&mut self, range: &Saved) -> Result<Vec<T>> {
        range.read()
    }
}
