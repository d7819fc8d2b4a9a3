//! Which partition of which source each task's records come from.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::Batch;

/// A part of a source that has an event time of its own, as one batch finds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourcePartition {
    /// What tells it from the source's others, in every batch, run and process.
    pub name: String,
    /// Whether it is known to hold nothing after this batch. One that is slow or cannot be reached is not at its end.
    pub is_at_end: bool,
    /// Whether its records come about in the order of their times.
    pub is_ordered: bool,
}

impl SourcePartition {
    /// A partition whose records come about in the order of their times, as those of a log do.
    pub fn ordered(name: impl Into<String>, is_at_end: bool) -> Self {
        Self { name: name.into(), is_at_end, is_ordered: true }
    }

    /// A partition whose backlog may be in any order. It holds the watermark whenever it is not at its end.
    pub fn unordered(name: impl Into<String>, is_at_end: bool) -> Self {
        Self { is_ordered: false, ..Self::ordered(name, is_at_end) }
    }
}

/// The source partitions behind an RDD.
#[derive(Debug, Default)]
pub struct Origins {
    pub(super) sources: Vec<SourcePartition>,
    /// For each of the RDD's partitions, its place in `sources`, if it has one.
    pub(super) of_partitions: Vec<Option<usize>>,
}

impl Origins {
    /// Those of an input's share of a batch. Unless that `is_read`, the input has a single empty partition.
    pub(crate) fn of<'b>(input: &str, batches: impl Iterator<Item = &'b (impl Batch + 'b)>, is_read: bool) -> Self {
        let (mut sources, mut of_partitions) = (Vec::new(), Vec::new());
        for batch in batches {
            of_partitions.extend((0..batch.partitions()).map(|at| Some(sources.len() + batch.source_of(at))));
            sources.append(&mut batch.source_partitions());
        }
        for SourcePartition { name, .. } in &mut sources {
            *name = if name.is_empty() { input.to_owned() } else { format!("{input}: {name}") };
        }
        Self { sources, of_partitions: if is_read { of_partitions } else { vec![None] } }
    }

    /// Those of a union. A source partition that is on both sides is read twice over, and so counts as two.
    pub(crate) fn then(mut self, mut other: Self) -> Self {
        let mut taken: HashSet<_> = self.sources.iter().map(|source| source.name.clone()).collect();
        for source in &mut other.sources {
            while !taken.insert(source.name.clone()) {
                source.name.push('\'');
            }
        }
        self.of_partitions.extend(other.of_partitions.iter().map(|at| at.map(|at| at + self.sources.len())));
        self.sources.append(&mut other.sources);
        self
    }
}
