//! Checkpoints, restarts, upgrades and crashes.

mod crashes;
mod damage;
mod inspection;
mod mending;
mod operators;
mod running;
#[cfg(feature = "s3")]
mod s3;
mod sources;
mod support;
mod target;
mod upgrades;
