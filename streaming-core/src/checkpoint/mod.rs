//! What a job keeps on disk to go on exactly where it was: a log of batches, and checkpoints of positions and state.
//!
//! A batch is [logged](log) before anything can act on it. Now and then the [`Checkpointer`] takes what has changed
//! between two batches, and the [`store`] writes it in the background. A restart [restores](restore) the last
//! checkpoint, and the runtime replays the log from there.
//!
//! In a cluster each process reads and writes the state of its own key groups. Process 0 does all the rest.

mod checkpointer;
mod directory;
mod disk;
mod entry;
mod inspect;
mod location;
mod log;
mod manifest;
mod restore;
#[cfg(feature = "s3")]
mod s3;
mod store;

pub(crate) use self::checkpointer::Checkpointer;
pub(crate) use self::entry::{Entry, Event, History, Ranges};
pub use self::inspect::{InspectedStep, Inspection};
pub use self::location::Location;
pub(crate) use self::log::Log;
pub(crate) use self::manifest::{Blob, Timeline};
pub(crate) use self::restore::{Found, Restored, Settings, Upgrades, restore};
#[cfg(feature = "s3")]
pub use self::s3::S3;
