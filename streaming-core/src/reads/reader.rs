//! The asking side.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Address, Readable, Reads};
use crate::{Error, Saved};

/// Reads the state of the stream `S` by key, as of the last finished batch. Clones are cheap, and any thread can use one.
///
/// A read that comes during a batch waits for that batch's end.
///
/// ```
/// use streaming_core::prelude::*;
///
/// stream! {
///     #[batch(10ms)]
///     fn visits(pages: DStream<&str>) {
///         let totals: DStream<(&str, usize)> =
///             pages.map(|page| (page, ())).update_state_by_key(|new, total| Some(total.unwrap_or(0) + new.len()));
///         totals.print();
///     }
/// }
///
/// let running = StreamingContext::new().start(visits(memory::source([["/"]]).text()))?;
/// let totals = running.state(visits::Totals);
/// assert_eq!(totals.get("/never-seen")?, None);
/// # Ok::<(), streaming_core::Error>(())
/// ```
pub struct StateReader<S> {
    reads: Reads,
    address: Arc<Address>,
    stream: PhantomData<fn() -> S>,
}

impl<S> StateReader<S> {
    pub(crate) fn new<K, V>(reads: &Reads, stream: &S) -> Self
    where
        S: Readable<K, V>,
    {
        Self { reads: reads.clone(), address: Arc::new(stream.address()), stream: PhantomData }
    }

    /// A copy of what the state holds for `key`. It blocks the thread.
    pub fn get<K: Serialize, V: DeserializeOwned>(&self, key: impl Borrow<K>) -> Result<Option<V>, ReadError>
    where
        S: Readable<K, V>,
    {
        pollster::block_on(self.get_async(key))
    }

    /// [`get`](Self::get) for async code, on any executor.
    pub fn get_async<K: Serialize, V: DeserializeOwned>(
        &self,
        key: impl Borrow<K>,
    ) -> impl Future<Output = Result<Option<V>, ReadError>> + Send
    where
        S: Readable<K, V>,
    {
        let asked = Saved::new(key.borrow()).and_then(|key| self.reads.ask(&self.address, key));
        async move {
            let value = asked?.await.map_err(|_| ReadError::Ended)??;
            Ok(value.map(|value| value.read()).transpose().map_err(|error| error.in_stream(&self.address.step))?)
        }
    }
}

impl<S> Clone for StateReader<S> {
    fn clone(&self) -> Self {
        Self { reads: self.reads.clone(), address: Arc::clone(&self.address), stream: PhantomData }
    }
}

impl<S> fmt::Debug for StateReader<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StateReader").field(&self.address.step).finish()
    }
}

/// Why a read has no answer. None of these harms the run.
#[derive(Debug)]
pub enum ReadError {
    /// The run has ended.
    Ended,
    /// The cluster has lost a process. Reads work again once it is back and the job has recovered.
    Recovering,
    /// Another process of the cluster holds the key.
    Elsewhere {
        /// That process's [index](crate::Process::index).
        process: usize,
    },
    /// The read is mistaken, such as in the state's name or types.
    Invalid(Error),
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended => f.write_str("the run has ended, and its state can no longer be read"),
            Self::Recovering => f.write_str("the cluster has lost a process: ask again once the job has recovered"),
            Self::Elsewhere { process } => write!(f, "process {process} of the cluster holds this key: ask there"),
            Self::Invalid(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ReadError {}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        Self::Invalid(error)
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self::other(error)
    }
}
