//! Sinks that collect records, or hand them to a closure.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::rdd::tasks;
use crate::stored::{self, Reader};
use crate::sync::lock;
use crate::{Error, Outcome, Output, Result, Run, Sink, Time};

/// A sink that collects records, and a handle to read them by.
///
/// `T` is the records' owned form, which serde makes of them: `(String, u64)` for a stream of `(&str, u64)`.
pub fn sink<T>() -> (Collect<T>, Collected<T>) {
    let collected = Collected(Arc::new(Mutex::new(Store { batches: Vec::new(), markers: HashMap::new() })));
    (collected.sink(), collected)
}

/// The sink of [`sink`].
#[derive(Debug)]
pub struct Collect<T> {
    collected: Collected<T>,
    writer: Option<Writer>,
}

/// A checkpoint's id and a process's index.
type Writer = (String, usize);

/// What a [`sink`] has been given.
#[derive(Debug)]
pub struct Collected<T>(Arc<Mutex<Store<T>>>);

#[derive(Debug)]
struct Store<T> {
    /// Each task's records stay apart until they are asked for.
    batches: Vec<(Time, Vec<Vec<T>>)>,
    /// The time of each writer's last batch.
    markers: HashMap<Writer, Time>,
}

impl<T> Collected<T> {
    /// Each batch that had records, with its time.
    pub fn batches(&self) -> Vec<(Time, Vec<T>)>
    where
        T: Clone,
    {
        self.lock().batches.iter().map(|(time, parts)| (*time, parts.concat())).collect()
    }

    /// All records, in order.
    pub fn records(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.lock().batches.iter().flat_map(|(_, parts)| parts).flatten().cloned().collect()
    }

    /// The records that have come since the last call, which are then no longer held.
    pub fn take(&self) -> Vec<T> {
        tasks::concat(self.lock().batches.drain(..).flat_map(|(_, parts)| parts).collect())
    }

    /// Another sink into the same collection, for a restart. With a checkpoint, it repeats no batch.
    pub fn sink(&self) -> Collect<T> {
        Collect { collected: Self(Arc::clone(&self.0)), writer: None }
    }

    fn lock(&self) -> MutexGuard<'_, Store<T>> {
        lock(&self.0)
    }
}

/// One task's records.
#[derive(Debug)]
pub struct Part<T> {
    records: Vec<T>,
    /// The stored form of the last few. Reading each back at once would wait for its bytes to be written.
    unread: Vec<u8>,
}

impl<T: DeserializeOwned> Part<T> {
    const MOST_UNREAD_BYTES: usize = 4096;

    #[inline(never)]
    fn read_back(&mut self) -> Result<()> {
        let misfit =
            |error| Error::from(error).context(format_args!("cannot collect a `{}`", std::any::type_name::<T>()));
        let mut reader = Reader::new(&self.unread);
        while !reader.is_empty() {
            self.records.push(reader.read().map_err(misfit)?);
        }
        self.unread.clear();
        Ok(())
    }
}

impl<T: DeserializeOwned + Send> Output for Collect<T> {
    type Part = Part<T>;

    fn open(&mut self, run: &Run, _: &str) -> Result<Option<Time>> {
        self.writer = run.checkpoint.as_ref().map(|checkpoint| (checkpoint.id.clone(), run.process.index));
        Ok(self.writer.as_ref().and_then(|writer| self.collected.lock().markers.get(writer).copied()))
    }

    fn part(&mut self) -> Self::Part {
        Part { records: Vec::new(), unread: Vec::new() }
    }

    fn commit(&mut self, time: Time, parts: Vec<Self::Part>) -> Result<()> {
        let records =
            parts.into_iter().map(|mut part| part.read_back().map(|()| part.records)).collect::<Result<_>>()?;
        let mut store = self.collected.lock();
        store.batches.push((time, records));
        store.markers.extend(self.writer.clone().map(|writer| (writer, time)));
        Ok(())
    }
}

impl<R: Serialize, T: DeserializeOwned + Send> Sink<R> for Collect<T> {
    #[inline]
    fn write(part: &mut Part<T>, record: R) -> Result<()> {
        stored::write(&record, &mut part.unread)?;
        if part.unread.len() > Part::<T>::MOST_UNREAD_BYTES { part.read_back() } else { Ok(()) }
    }
}

/// A sink that calls `f` on each record, in the tasks, at least once. `f` may return a `Result`.
///
/// Give the closure's parameter its type, such as `|word: &str|`, so that it can borrow from any batch.
pub fn for_each<F>(f: F) -> ForEach<F> {
    ForEach(Arc::new(f))
}

/// The sink of [`for_each`].
#[derive(Debug)]
pub struct ForEach<F>(Arc<F>);

impl<F: Send + Sync> Output for ForEach<F> {
    type Part = Arc<F>;

    fn part(&mut self) -> Arc<F> {
        Arc::clone(&self.0)
    }

    fn commit(&mut self, _: Time, _: Vec<Arc<F>>) -> Result<()> {
        Ok(())
    }
}

impl<T, O: Outcome, F: Fn(T) -> O + Send + Sync> Sink<T> for ForEach<F> {
    #[inline]
    fn write(f: &mut Arc<F>, record: T) -> Result<()> {
        f(record).into_result()
    }
}
