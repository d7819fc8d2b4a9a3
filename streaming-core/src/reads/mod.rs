//! Reads of a running pipeline's state, by key.
//!
//! State has no locks. A reader queues its question, and the driver answers between two batches.

mod reader;
mod server;

use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

pub use self::reader::{ReadError, StateReader};
pub(crate) use self::server::Reads;
use crate::state::shape;

/// A stream that keeps a `V` for each key `K`. [`stream!`](crate::stream) implements this for such streams' structs.
#[diagnostic::on_unimplemented(
    message = "`{Self}` keeps no state that can be read by key",
    label = "this stream's state is read here",
    note = "name a stream that ends in state by key, a table or a window of event time"
)]
pub trait Readable<K, V> {
    #[doc(hidden)]
    fn address(&self) -> Address;
}

/// Which state a reader asks for, and what only the running graph can confirm about it.
#[derive(Debug)]
pub struct Address {
    step: String,
    pipeline: Option<&'static str>,
    key_shape: Option<String>,
}

impl Address {
    /// The state of a stream of `pipeline`.
    pub fn new(pipeline: &'static str, step: &str) -> Self {
        Self { step: step.to_owned(), pipeline: Some(pipeline), key_shape: None }
    }
}

/// State that has no struct to name it by, such as a fragment's. Each read checks its name and types.
pub struct ByName<K, V>(String, PhantomData<fn() -> (K, V)>);

impl<K, V> ByName<K, V> {
    /// The state that the [`Plan`](crate::Plan) shows as `step`, such as `"visits.totals"`.
    pub fn new(step: impl Into<String>) -> Self {
        Self(step.into(), PhantomData)
    }
}

impl<K, V> fmt::Debug for ByName<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ByName").field(&self.0).finish()
    }
}

impl<K: DeserializeOwned, V> Readable<K, V> for ByName<K, V> {
    fn address(&self) -> Address {
        Address { step: self.0.clone(), pipeline: None, key_shape: Some(shape::of::<K>()) }
    }
}
