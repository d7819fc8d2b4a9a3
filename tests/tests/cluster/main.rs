//! Several processes that run one job.

mod backpressure;
mod connectors;
mod crashes;
mod launch;
mod lockstep;
