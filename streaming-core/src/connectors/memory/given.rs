//! Sources whose batches the program gives whole.

use std::collections::VecDeque;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::values::{Feed, Values};
use crate::{Error, Request, Result, Saved, Time};

/// One of `batches` on each tick, and then empty ones. A batch is an array, a `Vec` or a slice, so `data.chunks(n)` will
/// do. With a checkpoint, a restart must be given the same batches, and more if it likes.
pub fn source<T, B: AsRef<[T]>>(batches: impl IntoIterator<Item = B>) -> Values<Given<B, T>> {
    Values::new(Given { batches: batches.into_iter().collect(), taken: 0, value: PhantomData })
}

/// The feed of [`source`].
#[derive(Debug)]
pub struct Given<B, T> {
    batches: VecDeque<B>,
    taken: usize,
    value: PhantomData<T>,
}

impl<T: Send, B: AsRef<[T]> + Send + Sync> Given<B, T> {
    fn take(&mut self) -> Option<B> {
        self.batches.pop_front().inspect(|_| self.taken += 1)
    }

    fn take_again(&mut self) -> Result<B> {
        self.take().ok_or_else(|| {
            Error::new(format_args!("the checkpoint has read more than the {} batches given", self.taken))
        })
    }
}

impl<T: Send, B: AsRef<[T]> + Send + Sync> Feed for Given<B, T> {
    type Value = T;
    type Values = B;

    fn open(&mut self, position: Option<Saved>) -> Result<()> {
        let taken: usize = position.map_or(Ok(0), |position| position.read())?;
        (0..taken).try_for_each(|_| self.take_again().map(drop))
    }

    fn next(&mut self, _: &Request) -> Result<Option<B>> {
        Ok(self.take())
    }

    fn is_caught_up(&self) -> bool {
        self.batches.is_empty()
    }

    fn position(&self) -> Result<Saved> {
        Saved::new(&self.taken)
    }

    fn range(&self, values: &B) -> Result<Saved> {
        Saved::new(&values.as_ref().len())
    }

    fn replay(&mut self, range: &Saved) -> Result<B> {
        let (logged, batch): (usize, _) = (range.read()?, self.take_again()?);
        match batch.as_ref().len() {
            len if len == logged => Ok(batch),
            len => Err(Error::new(format_args!("batch {} had {logged} values, and now has {len}", self.taken))),
        }
    }
}

/// What `next` gives on each tick, until it gives `None`. With a checkpoint, the values go into the batch log.
pub fn from_fn<T, F: FnMut(Time) -> Option<Vec<T>>>(next: F) -> Values<FromFn<F>> {
    Values::new(FromFn { next, ended: false })
}

/// The feed of [`from_fn`].
#[derive(Debug)]
pub struct FromFn<F> {
    next: F,
    ended: bool,
}

impl<T: Serialize + DeserializeOwned + Send + Sync, F: FnMut(Time) -> Option<Vec<T>> + Send> Feed for FromFn<F> {
    type Value = T;
    type Values = Vec<T>;

    fn next(&mut self, request: &Request) -> Result<Option<Vec<T>>> {
        let values = if self.ended { None } else { (self.next)(request.time) };
        self.ended = values.is_none();
        Ok(values.filter(|values| !values.is_empty()))
    }

    fn is_caught_up(&self) -> bool {
        self.ended
    }

    fn range(&self, values: &Vec<T>) -> Result<Saved> {
        Saved::new(values)
    }

    fn replay(&mut self, range: &Saved) -> Result<Vec<T>> {
        range.read()
    }
}
