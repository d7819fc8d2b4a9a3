//! The engine's behaviour, from outside: operators against naive models, the runtime under a manual clock, and failures.

mod bad_records;
mod ending;
mod failures;
mod order;
mod rdds;
#[cfg(target_os = "linux")]
mod signals;
mod state;
mod support;
mod ticks;
mod windows;
mod work;
mod workload;
