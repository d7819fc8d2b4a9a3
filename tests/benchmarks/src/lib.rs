//! Pipelines that several benchmarks share, or that are tested too.

pub mod counts;
pub mod nexmark;
