//! Plain figures of a running job: whether it keeps up, where its time goes, and what has passed through it.
//!
//! A [listener](crate::StreamingListener) is offered the run's [`Monitor`], and any thread can then ask that for the
//! [`Status`]. The live page and the progress bar are such listeners. If none keeps the monitor, nothing is gathered.
//!
//! ```
//! use streaming_core::prelude::*;
//! use streaming_core::status::Watcher;
//!
//! stream! {
//!     #[batch(1s)]
//!     fn split(lines: DStream<&str>, out: Sink<&str>) {
//!         let words: DStream<&str> = lines.flat_map(|line| line.split(' '));
//!         words.write_to(out);
//!     }
//! }
//!
//! let (watcher, lines) = (Watcher::new(), memory::source([["a b c"]]).text());
//! StreamingContext::new().listener(watcher.clone()).run_until_caught_up(split(lines, memory::sink::<String>().0))?;
//! assert_eq!(watcher.status().stream("words").unwrap().records, 3);
//! # Ok::<(), streaming_core::Error>(())
//! ```

mod backlog;
mod board;
mod figures;
mod hooks;
mod input;
mod monitor;
mod progress;
mod reports;
mod spell;
mod survey;
mod timesheet;
mod verdict;

pub use self::figures::*;
pub(crate) use self::hooks::*;
pub use self::input::{Lag, Span, Unit};
pub use self::monitor::{Monitor, Watcher};
pub(crate) use self::progress::ProgressBar;
pub(crate) use self::reports::Reports;
pub use self::reports::Watermark;
pub use self::timesheet::{Step, Work};
pub use crate::graph::plan::Role;
