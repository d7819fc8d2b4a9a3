//! All that a typical job names: `use streaming_core::prelude::*;`.

#[cfg(feature = "cluster")]
pub use crate::Cluster;
#[cfg(feature = "files")]
pub use crate::files;
#[cfg(feature = "kafka")]
pub use crate::kafka;
#[cfg(feature = "postgres")]
pub use crate::postgres;
pub use crate::rdd::{Actions, KeyedTransformations, Rdd, Transformations, parallelize};
#[cfg(feature = "web")]
pub use crate::web;
pub use crate::{DeadLetter, Graph, State, StreamingContext, Time, Window, memory, rate, socket, stream};
