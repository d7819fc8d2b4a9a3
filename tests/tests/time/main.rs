//! Event time: watermarks, late records, windows and aggregates.

mod aggregates;
mod kafka;
mod model;
mod script;
mod watermarks;
mod windows;
