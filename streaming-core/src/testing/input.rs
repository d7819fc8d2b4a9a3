//! An input that, like a broker, outlives the runs that read it.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::connectors::memory::Feed;
use crate::memory::Values;
use crate::sync::lock;
use crate::{Error, Request, Result, Run, Saved};

/// An input without records yet.
pub fn input<T>() -> TestInput<T> {
    TestInput(Arc::new(Mutex::new(History { batches: Vec::new(), pushed: Vec::new() })))
}

/// Holds all that was ever pushed, so that a run can read it again after a crash.
#[derive(Debug)]
pub struct TestInput<T>(Arc<Mutex<History<T>>>);

#[derive(Debug)]
struct History<T> {
    batches: Vec<Arc<[T]>>,
    pushed: Vec<T>,
}

impl<T> TestInput<T> {
    /// Adds values to the next batch.
    pub fn push(&self, values: impl IntoIterator<Item = T>) {
        self.lock().pushed.extend(values);
    }

    /// A source of the values, for one run. One of [`Values`]' methods says how the pipeline sees them.
    pub fn source(&self) -> Values<Pushed<T>> {
        Values::new(Pushed { input: Self(Arc::clone(&self.0)), taken: 0 })
    }

    fn lock(&self) -> MutexGuard<'_, History<T>> {
        lock(&self.0)
    }
}

/// The feed of [`TestInput::source`].
#[derive(Debug)]
pub struct Pushed<T> {
    input: TestInput<T>,
    taken: usize,
}

impl<T> Pushed<T> {
    fn take(&mut self) -> Option<Arc<[T]>> {
        let mut history = self.input.lock();
        if self.taken == history.batches.len() && !history.pushed.is_empty() {
            let batch = mem::take(&mut history.pushed).into();
            history.batches.push(batch);
        }
        history.batches.get(self.taken).cloned().inspect(|_| self.taken += 1)
    }
}

impl<T: Send + Sync> Feed for Pushed<T> {
    type Value = T;
    type Values = Arc<[T]>;

    fn open(&mut self, _: &Run, position: Option<Saved>) -> Result<()> {
        self.taken = position.map_or(Ok(0), |position| position.read())?;
        if self.taken > self.input.lock().batches.len() { Err(another_input()) } else { Ok(()) }
    }

    fn next(&mut self, _: &Request) -> Result<Option<Arc<[T]>>> {
        Ok(self.take())
    }

    fn put_back(&mut self, _: Arc<[T]>) {
        self.taken -= 1;
    }

    fn is_caught_up(&self) -> bool {
        let history = self.input.lock();
        self.taken == history.batches.len() && history.pushed.is_empty()
    }

    fn position(&self) -> Result<Saved> {
        Saved::new(&self.taken)
    }

    fn range(&self, _: &Arc<[T]>) -> Result<Saved> {
        Saved::new(&())
    }

    fn replay(&mut self, _: &Saved) -> Result<Arc<[T]>> {
        self.take().ok_or_else(another_input)
    }
}

fn another_input() -> Error {
    Error::new("the checkpoint has read more than this input holds: make the input once, outside the closure")
}
