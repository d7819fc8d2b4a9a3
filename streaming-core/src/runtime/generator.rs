//! Waits for ticks, and cuts a batch on each.

use std::time::Duration;

use super::loading::Loading;
use super::pace::Pace;
use super::parts::{Question, any_input};
use super::{BatchInfo, Clock};
use crate::checkpoint::{Blob, Entry, Log, Ranges, Timeline};
use crate::graph::input::{InputDStream, Queued};
use crate::graph::job::JobSet;
use crate::graph::{Graph, Visitor};
use crate::peers::Peers;
use crate::status::{self, Work};
use crate::tick::{Logging, Note};
use crate::time::millis;
use crate::{Batch, CheckpointId, Input, Request, Result, Run, Tick, Time};

/// Makes a [`JobSet`] for each multiple of the interval. A late tick is made up for, never dropped or moved.
pub(super) struct JobGenerator<C> {
    clock: C,
    pub run: Run,
    pub peers: Peers,
    pace: Pace,
    /// Its `last` is the last batch that was cut.
    pub timeline: Timeline,
    intake: Intake,
    loading: Loading,
}

#[derive(Clone, Copy, PartialEq)]
enum Intake {
    Open,
    /// The run takes no more input than its sources have already accepted.
    Stopping,
    /// The same, because all input is done.
    CaughtUp,
}

/// A batch that has been cut, whose data waits in the graph's inputs.
pub(super) struct Submitted {
    pub jobs: JobSet,
    pub info: BatchInfo,
    /// What the clock showed when the batch fell due.
    pub due: Duration,
    /// Whether any input of any process gave something that must be logged.
    pub has_input: bool,
    /// If so, what process 0 must log before the jobs run.
    pub entry: Option<Entry>,
    max_bytes: usize,
}

/// A logged range, with its input's name and the process that cut it.
pub(super) type LoggedRange<'a> = (&'a str, usize, &'a Blob);

impl<C: Clock> JobGenerator<C> {
    pub fn new(clock: C, run: Run, max_batch_bytes: usize) -> Self {
        let (pace, zero) = (Pace::new(run.interval, max_batch_bytes), Time::default());
        let timeline = Timeline { zero, last: zero, interval: run.interval, lead: Duration::ZERO };
        Self { clock, run, peers: Peers::default(), pace, timeline, intake: Intake::Open, loading: Loading::default() }
    }

    /// Starts at the present, as a job without a past does.
    pub fn begin(&mut self, peers: Peers, checkpoint: Option<CheckpointId>) -> Result<()> {
        (self.run.process, self.run.checkpoint, self.peers) = (peers.process(), checkpoint, peers);
        let zero = self.agreed_now()?.floor(self.run.interval);
        self.timeline = Timeline { zero, last: zero, interval: self.run.interval, lead: Duration::ZERO };
        (self.intake, self.loading) = (Intake::Open, Loading::default());
        Ok(())
    }

    fn agreed_now(&self) -> Result<Time> {
        self.peers.decided(|| Ok(Time::from_millis(millis(self.clock.now()))))
    }

    pub fn now(&self) -> Duration {
        self.clock.now()
    }

    /// Whether any process has been asked to stop.
    pub fn is_stopping(&self) -> Result<bool> {
        self.peers.any(self.run.stop.is_requested())
    }

    /// Whether the next batch can be cut without waiting.
    pub fn is_late(&self) -> bool {
        self.run.until_caught_up || self.now() >= self.due(self.timeline.next())
    }

    /// Goes over from the logged run's interval and clock to this run's, and gives the last tick that has passed.
    ///
    /// A job that is ahead of the clock stays as far ahead, rather than going back or waiting.
    pub fn resume(&mut self) -> Result<Time> {
        let (now, timeline) = (self.agreed_now()?, &mut self.timeline);
        (timeline.interval, timeline.lead) = (self.run.interval, timeline.lead.max(timeline.last - now));
        Ok((now + timeline.lead).after(timeline.interval, timeline.zero) - timeline.interval)
    }

    /// Waits for the next tick and cuts its batch, unless the run is over.
    pub fn next(&mut self, graph: &mut impl Graph, log: Option<Log>) -> Result<Option<Submitted>> {
        let time = self.timeline.next();
        let Some(due) = self.wait_for(time, graph)? else { return self.end_of_input(graph, time) };
        self.loading.check(graph, &self.peers)?;
        if self.run.checkpoint.is_none() {
            return self.cut(graph, JobSet::new(self.tick(time, Logging::Off), None), due, Origin::Sources).map(Some);
        }
        let (jobs, mut ranges) = (JobSet::new(self.tick(time, Logging::New), log), Ranges::new());
        let mut batch = self.cut(graph, jobs, due, Origin::SourcesToLog(&mut ranges))?;
        batch.has_input = self.peers.any(ranges.iter().any(Option::is_some))?;
        let ranges = if batch.has_input { self.peers.gather(ranges)? } else { vec![ranges] };
        let entry = Some(Entry::batch(time, ranges.into_iter()));
        if batch.has_input {
            batch.entry = entry;
        } else {
            batch.jobs.log_if_needed(entry);
        }
        Ok(Some(batch))
    }

    /// Without a checkpoint no input can follow that of a run until caught up, and one more batch tells event time so.
    fn end_of_input(&mut self, graph: &mut impl Graph, time: Time) -> Result<Option<Submitted>> {
        let intake = std::mem::replace(&mut self.intake, Intake::Stopping);
        if intake != Intake::CaughtUp || self.run.checkpoint.is_some() || !graph.plan().has_event_time() {
            return Ok(None);
        }
        let mut tick = self.tick(time, Logging::Off);
        tick.is_end = true;
        self.cut(graph, JobSet::new(tick, None), self.now(), Origin::Log(&[])).map(Some)
    }

    /// Cuts a batch again, from the ranges of the inputs that gave any.
    pub fn replay(
        &mut self,
        graph: &mut impl Graph,
        time: Time,
        ranges: &[LoggedRange<'_>],
        notes: Vec<Note>,
        log: Option<Log>,
    ) -> Result<Submitted> {
        self.cut(graph, JobSet::new(self.tick(time, Logging::Replayed(notes)), log), self.now(), Origin::Log(ranges))
    }

    fn tick(&self, time: Time, logging: Logging) -> Tick {
        let mut tick = Tick::new(time, self.timeline.zero);
        (tick.peers, tick.logging, tick.stop) = (self.peers.clone(), logging, Some(self.run.stop.clone()));
        tick
    }

    fn cut(&mut self, graph: &mut impl Graph, jobs: JobSet, due: Duration, origin: Origin<'_>) -> Result<Submitted> {
        let (time, max_bytes) = (jobs.tick.time, self.pace.max_bytes());
        let info = BatchInfo { time, ..BatchInfo::default() };
        let mut batch = Submitted { jobs, info, due, has_input: false, entry: None, max_bytes };
        graph.visit(&mut Cut(&mut batch, origin, &self.loading)).map_err(|error| error.at(time))?;
        self.timeline.last = time;
        Ok(batch)
    }

    /// What the clock shows when the batch at `time` falls due.
    fn due(&self, time: Time) -> Duration {
        Duration::from_millis((time - self.timeline.lead).as_millis())
    }

    pub fn completed(&mut self, batch: &Submitted) {
        self.pace.observe(batch.max_bytes, batch.info.is_full, batch.info.processing_time);
    }

    /// Returns when the batch at `time` fell due, or `None` if there is to be no such batch.
    fn wait_for(&mut self, time: Time, graph: &mut impl Graph) -> Result<Option<Duration>> {
        let (due, process) = (self.due(time), self.run.process);
        if self.intake == Intake::Open {
            if !self.run.until_caught_up {
                if self.now() + self.run.interval / 2 < due {
                    self.pace.note_time_to_spare();
                }
                let _doing = status::doing(Work::Idle);
                self.run.reads.serve_until(time - self.timeline.lead, &self.clock, &self.run, graph);
            }
            let goes_on = !self.run.until_caught_up || any_input(graph, process, Question::HasBacklog)?;
            let everyone = self.peers.all((self.run.stop.is_requested(), goes_on))?;
            if everyone.iter().any(|&(is_stopping, _)| is_stopping) {
                self.run.stop.request();
                self.intake = Intake::Stopping;
            } else if everyone.iter().all(|&(_, goes_on)| !goes_on) {
                self.intake = Intake::CaughtUp;
            }
        }
        if self.intake == Intake::Open {
            return Ok(Some(if self.run.until_caught_up { self.now() } else { due }));
        }
        let holds_records = any_input(graph, process, Question::HoldsRecordsWhenSealed)?;
        Ok(self.peers.any(holds_records)?.then(|| self.now()))
    }
}

/// Where a batch comes from.
enum Origin<'a> {
    Sources,
    SourcesToLog(&'a mut Ranges),
    Log(&'a [LoggedRange<'a>]),
}

struct Cut<'a, 'b>(&'a mut Submitted, Origin<'b>, &'a Loading);

impl Visitor for Cut<'_, '_> {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        let Submitted { jobs, info, max_bytes, .. } = self.0;
        let (request, peers) = (Request::new(info.time, *max_bytes), &jobs.tick.peers);
        let mut next_batch = || {
            if self.2.holds_back(input.name) {
                return Ok(None);
            }
            if S::SPREAD && !peers.is_alone() {
                let all = |own| Ok(peers.all(Blob(own))?.into_iter().map(|Blob(word)| word).collect());
                input.source.confer(&request, all)?;
            }
            peers.process().reads::<S>().then(|| input.source.next_batch(&request)).transpose()
        };
        let queued = match &mut self.1 {
            Origin::Sources => Queued::Records(Vec::from_iter(next_batch()?.map(|batch| (peers.index(), batch)))),
            Origin::SourcesToLog(ranges) => {
                let batch = next_batch()?;
                let range = batch.as_ref().map(|batch| input.source.range(batch)).transpose()?.flatten();
                ranges.push(range.map(Blob));
                match (batch, ranges.last()) {
                    (Some(batch), Some(Some(_))) => Queued::Records(vec![(peers.index(), batch)]),
                    (batch, _) => Queued::Unlogged(batch),
                }
            }
            Origin::Log(logged) => {
                let own = logged.iter().filter(|(name, ..)| *name == input.name);
                let batches = own.map(|(_, writer, Blob(range))| Ok((*writer, input.source.replay(range)?)));
                Queued::Records(batches.collect::<Result<_>>()?)
            }
        };
        for batch in queued.batches() {
            info.records += (0..batch.partitions()).map(|partition| batch.records(partition) as u64).sum::<u64>();
            info.skipped += batch.skipped() as u64;
            info.is_full |= batch.is_full();
        }
        input.batches.push_back(queued);
        Ok(())
    }
}
