//! Checkpoints, restarts, upgrades and crashes.

mod crashes;
mod damage;
mod mending;
mod operators;
mod running;
mod sources;
mod support;
mod target;
mod upgrades;
