//! Waits for ticks, and cuts a batch on each.

use std::time::Duration;

use super::pace::Pace;
use super::{BatchInfo, Clock};
use crate::checkpoint::{Blob, Entry, Timeline};
use crate::graph::input::{InputDStream, Queued};
use crate::graph::job::JobSet;
use crate::graph::{Graph, Visitor};
use crate::time::millis;
use crate::{Batch, Input, Request, Result, Run, Tick, Time};

/// Makes a [`JobSet`] for each multiple of the interval. A late tick is made up for, never dropped or moved.
pub(super) struct JobGenerator<C> {
    clock: C,
    run: Run,
    pace: Pace,
    /// Its `last` is the last batch that was cut.
    pub timeline: Timeline,
    /// Whether the run takes no more input than its sources have already accepted.
    ending: bool,
}

/// A batch that has been cut, whose data waits in the graph's inputs.
pub(super) struct Submitted {
    pub jobs: JobSet,
    pub info: BatchInfo,
    /// What the clock showed when the batch fell due.
    pub due: Duration,
    /// With a checkpoint, what each input gave.
    ranges: Vec<Option<Blob>>,
    max_bytes: usize,
    full: bool,
}

impl Submitted {
    /// Whether any input gave something that must be logged.
    pub fn has_input(&self) -> bool {
        self.ranges.iter().any(Option::is_some)
    }

    pub fn take_entry(&mut self) -> Entry {
        Entry::Batch { time: self.info.time, ranges: self.ranges.iter_mut().map(Option::take).collect() }
    }
}

impl<C: Clock> JobGenerator<C> {
    pub fn new(clock: C, run: Run, max_batch_bytes: usize) -> Self {
        let zero = Time::from_millis(millis(clock.now())).floor(run.interval);
        let pace = Pace::new(run.interval, max_batch_bytes);
        let timeline = Timeline { zero, last: zero, interval: run.interval, lead: Duration::ZERO };
        Self { clock, run, pace, timeline, ending: false }
    }

    pub fn now(&self) -> Duration {
        self.clock.now()
    }

    pub fn is_stopping(&self) -> bool {
        self.run.stop.is_requested()
    }

    /// Whether the next batch can be cut without waiting.
    pub fn is_late(&self) -> bool {
        self.run.until_caught_up || self.now() >= self.due(self.timeline.next())
    }

    /// Goes over from the logged run's interval and clock to this run's, and gives the last tick that has passed.
    ///
    /// A job that is ahead of the clock stays as far ahead, rather than going back or waiting.
    pub fn resume(&mut self) -> Time {
        let (now, timeline) = (Time::from_millis(millis(self.clock.now())), &mut self.timeline);
        (timeline.interval, timeline.lead) = (self.run.interval, timeline.lead.max(timeline.last - now));
        (now + timeline.lead).after(timeline.interval, timeline.zero) - timeline.interval
    }

    /// Waits for the next tick and cuts its batch, unless the run is over.
    pub fn next(&mut self, graph: &mut impl Graph) -> Result<Option<Submitted>> {
        let time = self.timeline.next();
        let Some(due) = self.wait_for(time, graph)? else { return Ok(None) };
        let origin = if self.run.checkpoint.is_some() { Origin::SourcesToLog } else { Origin::Sources };
        self.cut(graph, time, due, origin).map(Some)
    }

    /// Cuts a batch again, from the ranges of the inputs that gave any.
    pub fn replay(&mut self, graph: &mut impl Graph, time: Time, ranges: &[(&str, Blob)]) -> Result<Submitted> {
        self.cut(graph, time, self.now(), Origin::Log(ranges))
    }

    fn cut(&mut self, graph: &mut impl Graph, time: Time, due: Duration, origin: Origin<'_>) -> Result<Submitted> {
        let max_bytes = self.pace.max_bytes();
        let (mut jobs, info) =
            (JobSet::new(Tick::new(time, self.timeline.zero)), BatchInfo { time, ..BatchInfo::default() });
        jobs.tick.stop = Some(self.run.stop.clone());
        let mut batch = Submitted { jobs, info, due, ranges: Vec::new(), max_bytes, full: false };
        graph.visit(&mut Cut(&mut batch, origin)).map_err(|error| error.at(time))?;
        self.timeline.last = time;
        Ok(batch)
    }

    /// What the clock shows when the batch at `time` falls due.
    fn due(&self, time: Time) -> Duration {
        Duration::from_millis((time - self.timeline.lead).as_millis())
    }

    pub fn completed(&mut self, batch: &Submitted) {
        self.pace.observe(batch.max_bytes, batch.full, batch.info.processing_time);
    }

    /// Returns when the batch at `time` fell due, or `None` if there is to be no such batch.
    fn wait_for(&mut self, time: Time, graph: &mut impl Graph) -> Result<Option<Duration>> {
        let due = self.due(time);
        if self.run.until_caught_up {
            self.ending |= !any_input(graph, Question::HasBacklog)?;
        } else if !self.ending {
            if self.now() + self.run.interval / 2 < due {
                self.pace.note_time_to_spare();
            }
            self.run.reads.serve_until(time - self.timeline.lead, &self.clock, &self.run, graph);
        }
        self.ending |= self.run.stop.is_requested();
        if self.ending && !any_input(graph, Question::HoldsRecordsWhenSealed)? {
            return Ok(None);
        }
        Ok(Some(if self.ending || self.run.until_caught_up { self.now() } else { due }))
    }
}

/// Where a batch comes from.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Sources,
    SourcesToLog,
    Log(&'a [(&'a str, Blob)]),
}

struct Cut<'a>(&'a mut Submitted, Origin<'a>);

impl Visitor for Cut<'_> {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        let Submitted { info, ranges, max_bytes, full, .. } = self.0;
        let request = Request::new(info.time, *max_bytes);
        let queued = match self.1 {
            Origin::Sources => Queued::Records(input.source.next_batch(&request)?),
            Origin::SourcesToLog => {
                let batch = input.source.next_batch(&request)?;
                let range = input.source.range(&batch)?;
                let queued = if range.is_some() { Queued::Records(batch) } else { Queued::Unlogged(Some(batch)) };
                ranges.push(range.map(Blob));
                queued
            }
            Origin::Log(logged) => match logged.iter().find(|(name, _)| *name == input.name) {
                Some((_, range)) => Queued::Records(input.source.replay(&range.0)?),
                None => Queued::Unlogged(None),
            },
        };
        if let Queued::Records(batch) | Queued::Unlogged(Some(batch)) = &queued {
            info.records += (0..batch.partitions()).map(|partition| batch.records(partition) as u64).sum::<u64>();
            info.skipped += batch.skipped() as u64;
            *full |= batch.is_full();
        }
        input.batches.push_back(queued);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Question {
    HasBacklog,
    HoldsRecordsWhenSealed,
    NeedsItsLog,
}

pub(super) fn any_input(graph: &mut impl Graph, question: Question) -> Result<bool> {
    struct Ask(Question, bool);

    impl Visitor for Ask {
        fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
            self.1 |= match self.0 {
                Question::HasBacklog => !input.source.is_caught_up(),
                Question::HoldsRecordsWhenSealed => input.source.seal(),
                Question::NeedsItsLog => !input.source.can_cut_again(),
            };
            Ok(())
        }
    }

    let mut ask = Ask(question, false);
    graph.visit(&mut ask)?;
    Ok(ask.1)
}
