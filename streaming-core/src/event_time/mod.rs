//! Event time: when records say that they happened, and how far their sources have come.
//!
//! `event_time` decides once which records are late, so no later step sees one behind its watermark.

mod checks;
mod clock;
mod origins;
mod plan;
mod progress;
pub mod rfc3339;
mod step;
mod timestamp;
mod watermark;
mod window;

pub use self::checks::Timing;
pub use self::clock::EventClock;
pub use self::origins::{Origins, SourcePartition};
pub use self::step::{Late, event_time, late_records};
pub use self::timestamp::Timestamp;
pub use self::watermark::Watermark;
pub use self::window::{Window, Windows};
