//! Checkpoints, restarts, upgrades and crashes.

mod crashes;
mod damage;
mod inspection;
mod mending;
mod operators;
mod running;
mod s3;
mod sources;
mod support;
mod target;
mod upgrades;
