//! Takes over a checkpoint from another number of processes.
//!
//! State and positions belong to no process, but a crash can leave a batch that only some writers have committed. So
//! process 0 first replays the log by itself, standing in for each of the old processes at the sinks.

use super::parts::{Abandon, Close};
use super::scheduler::JobScheduler;
use super::{Clock, StreamingListener};
use crate::checkpoint::{Found, Settings};
use crate::graph::sink::SinkOutput;
use crate::graph::{Graph, Visitor};
use crate::rdd::place::StandIn;
use crate::{Output, Process, Result, Run};

impl<G: Graph, C: Clock, L: StreamingListener> JobScheduler<G, C, L> {
    /// Locks the checkpoint, and makes it fit for `count` processes; `None` if a stop comes first.
    pub(super) fn take_over(&mut self, settings: &Settings, count: usize) -> Result<Option<Found>> {
        let mut found = Found::lock(settings)?;
        let writers = found.writers();
        if writers != count && found.has_batches() {
            tracing::info!("finishing the batches that {writers} processes left, before going on with {count}");
            let _stand_in = StandIn::new(writers);
            let restored = self.open(Some(found), Some(settings), Default::default(), Some(writers))?;
            let is_done = self.replay(restored)?;
            if is_done {
                self.checkpoint(self.generator.timeline)?;
            }
            self.graph.visit(&mut Close(Process::default()))?;
            self.graph.visit(&mut Abandon { logged: 0 })?;
            self.checkpointer = None;
            if !is_done {
                return Ok(None);
            }
            found = Found::lock(settings)?;
        }
        for index in count..writers {
            let (process, checkpoint) = (Process { index, count: writers }, Some(found.id()));
            self.graph.visit(&mut Retire(Run { process, checkpoint, ..self.generator.run.clone() }))?;
        }
        Ok(Some(found))
    }
}

/// Has the sinks shut out a writer that is no more, and publish what it had committed.
struct Retire(Run);

impl Visitor for Retire {
    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        output.sink.open(&self.0, output.name)?;
        output.sink.close()
    }
}
