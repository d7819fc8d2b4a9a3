//! Plain figures of a running job.

mod input;
mod reports;

pub use self::input::{Lag, Span, Unit};
pub(crate) use self::reports::Reports;
