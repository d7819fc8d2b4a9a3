//! Checkpoints, restarts, upgrades and crashes.

mod crashes;
mod damage;
mod operators;
mod running;
mod support;
mod upgrades;
