//! Sources and sinks. They use only the public traits, and nothing in the core depends on them.

pub mod decode;
pub mod encode;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "kafka")]
pub mod kafka;
mod lines;
pub mod memory;
#[cfg(feature = "postgres")]
pub mod postgres;
pub mod rate;
#[cfg(any(feature = "files", feature = "postgres"))]
mod row;
pub mod socket;

/// What tells the names that a cluster's writers store apart. Writer 0 has those of a job that runs alone.
#[cfg(any(feature = "files", feature = "kafka", feature = "postgres"))]
fn writer_suffix(index: usize) -> String {
    if index == 0 { String::new() } else { format!("-{index}") }
}
