//! Brings a job from its last checkpoint to the present: first the logged batches, then the time that it was down.

use std::time::Duration;

use super::generator::LoggedRange;
use super::scheduler::JobScheduler;
use super::{Clock, StreamingListener};
use crate::checkpoint::{Entry, Event, History, Restored};
use crate::graph::sink::SinkOutput;
use crate::graph::{Graph, Visitor};
use crate::state::Persistent;
use crate::{Error, Output, Result, Time};

impl<G: Graph, C: Clock, L: StreamingListener> JobScheduler<G, C, L> {
    /// Returns whether it got there before a stop came.
    pub(super) fn recover(&mut self, restored: Restored) -> Result<bool> {
        if restored.timeline.is_none() {
            return Ok(true);
        }
        if !self.replay(restored)? {
            return Ok(false);
        }
        let until = self.generator.resume()?;
        if until <= self.generator.timeline.last {
            return Ok(true);
        }
        self.log().iter().try_for_each(|log| log.append(&Entry::Gap { until }))?;
        self.cross_gap(until, &History::default())
    }

    /// Runs all that the log holds, and returns whether it got to the end before a stop came.
    pub(super) fn replay(&mut self, Restored { timeline, inputs, history }: Restored) -> Result<bool> {
        self.generator.timeline = timeline.unwrap_or(self.generator.timeline);
        let end = history.events.last().map_or(self.generator.timeline.last, |(time, _)| *time);
        self.graph.visit(&mut NoSinkAfter(end))?;
        let peers = self.generator.peers.clone();
        for (time, event) in &history.events {
            let is_done = match event {
                Event::Batch(everyones) => {
                    let own = everyones.iter().enumerate().filter(|(at, _)| peers.is_alone() || *at == peers.index());
                    let ranges = own.flat_map(|(writer, ranges)| {
                        let named = inputs.iter().zip(ranges);
                        named.filter_map(move |((name, _), range)| Some((name.as_str(), writer, range.as_ref()?)))
                    });
                    self.run_until(*time, &ranges.collect::<Vec<_>>(), &history)?
                }
                Event::Gap => self.cross_gap(*time, &history)?,
            };
            if !is_done {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs a logged batch, after the ticks without input that came before it, since state ages in those too.
    fn run_until(&mut self, time: Time, ranges: &[LoggedRange<'_>], history: &History) -> Result<bool> {
        while self.generator.timeline.next() < time {
            if !self.run_logged(self.generator.timeline.next(), &[], history)? {
                return Ok(false);
            }
        }
        self.run_logged(time, ranges, history)
    }

    /// Runs only those ticks up to `until` at which a window is due that holds data from before the gap.
    fn cross_gap(&mut self, until: Time, history: &History) -> Result<bool> {
        let (began, windows) = (self.generator.timeline.last, self.graph.plan().windows());
        loop {
            let mut pending = Pending(Vec::new());
            self.graph.visit(&mut pending)?;
            let (pending, timeline) = (self.generator.peers.all(pending.0)?.concat(), self.generator.timeline);
            let next_due = |(name, slide, reach): &(String, Duration, Duration)| {
                let time = timeline.last.after(*slide, timeline.zero);
                (pending.contains(name) && time < began + *reach && time <= until).then_some(time)
            };
            let Some(time) = windows.iter().filter_map(next_due).min() else { break };
            if !self.run_logged(time, &[], history)? {
                return Ok(false);
            }
        }
        self.generator.timeline.last = until;
        Ok(true)
    }

    /// Runs a batch that the log already accounts for, unless the run is asked to stop.
    fn run_logged(&mut self, time: Time, ranges: &[LoggedRange<'_>], history: &History) -> Result<bool> {
        if self.generator.is_stopping()? {
            return Ok(false);
        }
        let log = self.log();
        self.logged = 1;
        let mut batch = self.generator.replay(&mut self.graph, time, ranges, history.notes(time), log)?;
        self.submit_job_set(&mut batch)?;
        tracing::trace!(%time, "batch replayed");
        Ok(true)
    }
}

/// Fails if a sink holds a batch that the log does not, which would take the place of a new batch of that time.
struct NoSinkAfter(Time);

impl Visitor for NoSinkAfter {
    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        let Some(committed) = output.newest.filter(|&committed| committed > self.0) else { return Ok(()) };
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
