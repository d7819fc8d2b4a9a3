//! Brings a job from its last checkpoint to the present: first the logged batches, then the time that it was down.

use std::time::Duration;

use super::scheduler::JobScheduler;
use super::{Clock, StreamingListener};
use crate::checkpoint::{Blob, Entry, Restored};
use crate::graph::output::SinkOutput;
use crate::graph::{Graph, Visitor};
use crate::state::Persistent;
use crate::{Error, Output, Result, Time};

impl<G: Graph, C: Clock, L: StreamingListener> JobScheduler<G, C, L> {
    /// Returns whether it got there. If a stop came first, the checkpoint and the log stay for the next run.
    pub(super) fn recover(&mut self, Restored { timeline, inputs, entries }: Restored) -> Result<bool> {
        let Some(timeline) = timeline else { return Ok(true) };
        self.graph.visit(&mut NoSinkAfter(entries.last().map_or(timeline.last, Entry::time)))?;
        self.generator.timeline = timeline;
        for entry in entries {
            let is_done = match entry {
                Entry::Batch { time, ranges } => {
                    let ranges = inputs.iter().zip(ranges).filter_map(|((name, _), range)| Some((&**name, range?)));
                    self.replay(time, &ranges.collect::<Vec<_>>())?
                }
                Entry::Gap { until } => self.cross_gap(until)?,
            };
            if !is_done {
                return Ok(false);
            }
        }
        let until = self.generator.resume();
        if until <= self.generator.timeline.last {
            return Ok(true);
        }
        self.checkpointer.iter().try_for_each(|checkpointer| checkpointer.log().append(&Entry::Gap { until }))?;
        self.cross_gap(until)
    }

    /// Runs a logged batch, after the ticks without input that came before it, since state ages in those too.
    fn replay(&mut self, time: Time, ranges: &[(&str, Blob)]) -> Result<bool> {
        while self.generator.timeline.next() < time {
            if !self.run_logged(self.generator.timeline.next(), &[])? {
                return Ok(false);
            }
        }
        self.run_logged(time, ranges)
    }

    /// Runs only those ticks up to `until` at which a window is due that holds data from before the gap.
    fn cross_gap(&mut self, until: Time) -> Result<bool> {
        let (began, windows) = (self.generator.timeline.last, self.graph.plan().windows());
        loop {
            let mut pending = Pending(Vec::new());
            self.graph.visit(&mut pending)?;
            let timeline = self.generator.timeline;
            let next_due = |(name, slide, reach): &(String, Duration, Duration)| {
                let time = timeline.last.after(*slide, timeline.zero);
                (pending.0.contains(name) && time < began + *reach && time <= until).then_some(time)
            };
            let Some(time) = windows.iter().filter_map(next_due).min() else { break };
            if !self.run_logged(time, &[])? {
                return Ok(false);
            }
        }
        self.generator.timeline.last = until;
        Ok(true)
    }

    /// Runs a batch that the log already accounts for, unless the run is asked to stop.
    fn run_logged(&mut self, time: Time, ranges: &[(&str, Blob)]) -> Result<bool> {
        if self.generator.is_stopping() {
            return Ok(false);
        }
        let mut batch = self.generator.replay(&mut self.graph, time, ranges)?;
        self.submit_job_set(&mut batch)?;
        tracing::trace!(%time, "batch replayed");
        Ok(true)
    }
}

/// Fails if a sink holds a batch that the log does not, which would take the place of a new batch of that time.
struct NoSinkAfter(Time);

impl Visitor for NoSinkAfter {
    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        let Some(committed) = output.committed.filter(|&committed| committed > self.0) else { return Ok(()) };
        Err(Error::new(format_args!(
            "the sink is ahead of the checkpoint: it holds the batch at {committed}, but the log ends at {}; the \
             directory is an old copy, or another job runs on a copy of it",
            self.0
        )))
    }
}

/// The windows that hold data.
struct Pending(Vec<String>);

impl Visitor for Pending {
    fn state<P: Persistent>(&mut self, name: &str, state: &mut P) -> Result<()> {
        self.0.extend(state.has_output_pending().then(|| name.to_owned()));
        Ok(())
    }
}
