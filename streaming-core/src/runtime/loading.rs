//! Holds the other inputs back until those of the tables have been read as far as they reached at the start.
//!
//! Nothing of this is stored. Each run loads anew what its tables lack, whether the last one ended in mid-load or left
//! a backlog, and a replay goes by the log, which has no range for an input that was held back.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::graph::input::InputDStream;
use crate::graph::{Graph, Visitor};
use crate::peers::Peers;
use crate::{Input, Process, Result};

/// How often a load that goes on is reported.
const REMINDER: Duration = Duration::from_secs(30);

/// Tables load in the order written, since a later one may be made with lookups in an earlier one.
#[derive(Default)]
pub(super) struct Loading {
    /// The inputs of each table, from the first check on.
    tables: Option<Vec<BTreeSet<String>>>,
    loaded: usize,
    reported: Option<Instant>,
}

impl Loading {
    /// Finds out how far the load is. All processes call it before they cut a new batch.
    pub fn check(&mut self, graph: &mut impl Graph, peers: &Peers) -> Result<()> {
        let tables = self.tables.get_or_insert_with(|| graph.plan().table_inputs());
        while let Some(inputs) = tables.get(self.loaded) {
            let mut search = Behind { inputs, process: peers.process(), found: None };
            graph.visit(&mut search)?;
            let reported = self.reported.get_or_insert_with(Instant::now);
            if let Some(name) = search.found.filter(|_| reported.elapsed() >= REMINDER) {
                tracing::warn!("other inputs wait for `{name}`: if it has no end, use `.to_table().without_waiting()`");
                *reported = Instant::now();
            }
            if peers.any(search.found.is_some())? {
                break;
            }
            self.loaded += 1;
        }
        Ok(())
    }

    /// Whether the input gives nothing to the next batch.
    pub fn holds_back(&self, input: &str) -> bool {
        let begun = self.tables.as_ref().and_then(|tables| tables.get(..=self.loaded));
        begun.is_some_and(|begun| !begun.iter().any(|inputs| inputs.contains(input)))
    }
}

/// Finds one of the inputs that has not caught up.
struct Behind<'a> {
    inputs: &'a BTreeSet<String>,
    process: Process,
    found: Option<&'static str>,
}

impl Visitor for Behind<'_> {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        if self.inputs.contains(input.name) && self.process.reads::<S>() && !input.source.is_caught_up() {
            self.found = Some(input.name);
        }
        Ok(())
    }
}
