//! Micro-batch stream processing, checked while compiling.

#![deny(missing_docs)]

mod connectors;
mod error;
mod run;
mod sink;
mod source;
mod stored;
mod time;

#[cfg(feature = "files")]
pub use self::connectors::files;
#[cfg(feature = "postgres")]
pub use self::connectors::postgres;
pub use self::connectors::{decode, encode, rate, socket};
pub use self::error::{BoxError, Error, Outcome, Result};
pub use self::run::{Backoff, CheckpointId, Run, Stop};
pub use self::sink::{Output, Sink};
pub use self::source::{Batch, DeadLetter, Input, Request, Source};
pub use self::stored::{Saved, Storable};
pub use self::time::Time;
