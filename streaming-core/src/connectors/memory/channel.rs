//! A source that the program pushes values into.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::values::{Feed, Values};
use crate::sync::lock;
use crate::{Error, Request, Result, Run, Saved};

/// A sender, and a source whose batches are what was sent since the last tick, up to `capacity` values.
///
/// A stop loses no value that was accepted. With a checkpoint the values go into the batch log at the tick, so a crash
/// loses only those sent since.
pub fn channel<T>(capacity: usize) -> (Sender<T>, Values<Channel<T>>) {
    let queue = Mutex::new(Queue { values: Vec::new(), sealed: false });
    let shared = Arc::new(Shared { queue, has_room: Condvar::new(), capacity: capacity.max(1) });
    (Sender(Arc::clone(&shared)), Values::new(Channel { shared, has_backlog: false }))
}

#[derive(Debug)]
struct Shared<T> {
    queue: Mutex<Queue<T>>,
    has_room: Condvar,
    capacity: usize,
}

#[derive(Debug)]
struct Queue<T> {
    values: Vec<T>,
    sealed: bool,
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, Queue<T>> {
        lock(&self.queue)
    }

    /// Refuses all further values, and returns whether any are left.
    fn seal(&self) -> bool {
        let mut queue = self.lock();
        queue.sealed = true;
        self.has_room.notify_all();
        !queue.values.is_empty()
    }
}

/// Pushes values into a pipeline, from any number of threads.
#[derive(Debug)]
pub struct Sender<T>(Arc<Shared<T>>);

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Sender<T> {
    /// Adds a value to the next batch, and waits if that is full. Fails once the run is ending.
    pub fn send(&self, value: T) -> Result<()> {
        let is_full = |queue: &mut Queue<T>| !queue.sealed && queue.values.len() >= self.0.capacity;
        let mut queue = self.0.has_room.wait_while(self.0.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        if queue.sealed {
            return Err(Error::new("the run has ended, and takes no more values"));
        }
        queue.values.push(value);
        Ok(())
    }

    /// The same without waiting, as async code needs: gives the value back if the batch is full or the run is ending.
    pub fn try_send(&self, value: T) -> Result<(), T> {
        let mut queue = self.0.lock();
        if queue.sealed || queue.values.len() >= self.0.capacity {
            return Err(value);
        }
        queue.values.push(value);
        Ok(())
    }
}

/// The feed of [`channel`].
#[derive(Debug)]
pub struct Channel<T> {
    shared: Arc<Shared<T>>,
    /// Whether values from before the start are still waiting.
    has_backlog: bool,
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Feed for Channel<T> {
    type Value = T;
    type Values = Vec<T>;

    fn open(&mut self, _: &Run, _: Option<Saved>) -> Result<()> {
        self.has_backlog = !self.shared.lock().values.is_empty();
        Ok(())
    }

    fn next(&mut self, _: &Request) -> Result<Option<Vec<T>>> {
        let values = std::mem::take(&mut self.shared.lock().values);
        self.shared.has_room.notify_all();
        self.has_backlog = false;
        Ok(Some(values).filter(|values| !values.is_empty()))
    }

    fn put_back(&mut self, values: Vec<T>) {
        self.shared.lock().values.splice(..0, values);
    }

    fn is_caught_up(&self) -> bool {
        !self.has_backlog
    }

    fn seal(&mut self) -> bool {
        self.shared.seal()
    }

    fn range(&self, values: &Vec<T>) -> Result<Saved> {
        Saved::new(values)
    }

    fn replay(&mut self, range: &Saved) -> Result<Vec<T>> {
        range.read()
    }
}

impl<T> Drop for Channel<T> {
    fn drop(&mut self) {
        self.shared.seal();
    }
}
