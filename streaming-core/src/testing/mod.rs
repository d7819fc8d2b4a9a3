//! Tests a pipeline with no broker and no sleep: push records, advance the clock, and look at outputs and state.
//!
//! ```
//! use streaming_core::prelude::*;
//! use streaming_core::testing::{self, TestRun};
//!
//! stream! {
//!     #[batch(1s)]
//!     fn visits(pages: DStream<&str>, out: Sink<(&str, usize)>) {
//!         let totals: DStream<(&str, usize)> =
//!             pages.map(|page| (page, ())).update_state_by_key(|new, total| Some(total.unwrap_or(0) + new.len()));
//!         totals.write_to(out);
//!     }
//! }
//!
//! let (pages, out) = (testing::input(), testing::output::<(String, usize)>());
//! let mut run = TestRun::new(|| visits(pages.source().text(), out.sink()));
//!
//! pages.push(["/", "/"]);
//! run.tick()?;
//! run.crash_and_restart()?;
//! assert_eq!(out.take(), [("/".into(), 2)]);
//! assert_eq!(run.state(visits::Totals, "/")?, Some(2));
//! # Ok::<(), streaming_core::Error>(())
//! ```

mod clock;
mod input;
mod run;

pub use self::input::{Pushed, TestInput, input};
pub use self::run::TestRun;
use crate::memory::{self, Collected};
use crate::{ManualClock, StreamingContext};

/// Collects what its [sinks](Collected::sink) are given, exactly once through any crash.
///
/// `T` is the records' owned form: `(String, u64)` for a stream of `(&str, u64)`.
pub fn output<T>() -> Collected<T> {
    memory::sink().1
}

/// A context for a test whose batches are all given up front, to [run until caught up](StreamingContext::run_until_caught_up).
///
/// Its clock stands at zero, so the first batch's time is one interval, and it leaves signals alone.
pub fn context() -> StreamingContext<ManualClock> {
    StreamingContext::new().handle_signals(false).clock(ManualClock::new())
}
