//! Adds up what the hooks report.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant, SystemTime};

use super::backlog::Backlog;
use super::survey::{Allowance, Survey};
use super::timesheet::Timesheet;
use super::verdict::{self, Occupation};
use super::{BadRecord, Batch, Checkpoint, Phase, Role, Sample, Span, Standing, Status, Stream, Watermark};
use crate::graph::plan::Node;
use crate::time::millis;
use crate::{BatchInfo, DeadLetter, Plan, Time};

const KEPT_BATCHES: usize = 20;
const KEPT_SAMPLES: usize = 300;
const KEPT_BAD_RECORDS: usize = 10;
const KEPT_SPANS: usize = 256;
const KEPT_CHARS: usize = 500;
/// A little under a second, so that batches a second apart are a sample each.
const SAMPLE: Duration = Duration::from_millis(900);

pub(super) struct Board {
    /// Without what [`Self::status`] works out.
    pub status: Status,
    pub timesheet: Timesheet,
    pub allowance: Allowance,
    pub retrying: Option<String>,
    /// The batch that is running.
    pub batch: Batch,
    /// Its records, by stream and partition.
    counts: Vec<Vec<u64>>,
    /// The batches since the last sample.
    sample: OpenSample,
    /// Each stream's lag.
    lags: Vec<Backlog>,
    delay: Backlog,
    started: Instant,
}

#[derive(Default)]
struct OpenSample {
    since: Duration,
    batches: u32,
    records: u64,
    delay: Duration,
    processing: Duration,
}

impl Board {
    pub fn new(plan: &Plan, process: usize, settings: Vec<(String, String)>) -> Self {
        let (job, interval, streams) = (plan.name().to_owned(), plan.interval().as_secs_f64(), streams(plan));
        let timed = plan.nodes().iter().filter(|node| node.steps.iter().any(|&(name, _)| name == "event_time"));
        let unknown = |node: &Node| Watermark { step: node.name.clone(), time: None, held_by: String::new() };
        let (watermarks, started) = (timed.map(unknown).collect(), wall_clock());
        Self {
            timesheet: Timesheet::new(streams.len(), plan.interval()),
            allowance: Allowance::default(),
            retrying: None,
            batch: Batch::default(),
            counts: vec![Vec::new(); streams.len()],
            sample: OpenSample::default(),
            lags: streams.iter().map(|_| Backlog::default()).collect(),
            delay: Backlog::default(),
            started: Instant::now(),
            status: Status { job, interval, process, settings, started, streams, watermarks, ..Status::default() },
        }
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    /// A partition that is computed again gives the same records, or none if only its effect on state is wanted.
    pub fn count(&mut self, stream: usize, partition: usize, records: u64) {
        let counts = &mut self.counts[stream];
        counts.resize(counts.len().max(partition + 1), 0);
        counts[partition] = counts[partition].max(records);
    }

    pub fn add_spans(&mut self, input: usize, spans: Vec<Span>) {
        let room = KEPT_SPANS - self.batch.spans.len();
        self.batch.more_spans += spans.len().saturating_sub(room);
        self.batch.spans.extend(spans.into_iter().take(room).map(|span| (input, span)));
    }

    pub fn add_bad_records(&mut self, time: Time, among: u64, first: &DeadLetter) {
        let [origin, error] = [&first.origin, &first.error].map(|text| text.chars().take(KEPT_CHARS).collect());
        keep(&mut self.status.bad_records, KEPT_BAD_RECORDS, BadRecord { time, origin, error, among });
    }

    pub fn add_checkpoint(&mut self, time: Time, took: Duration, bytes: u64) {
        self.status.checkpoints += 1;
        self.status.last_checkpoint = Some(Checkpoint { time, at: wall_clock(), seconds: took.as_secs_f64(), bytes });
    }

    pub fn add_survey(&mut self, survey: Survey) {
        survey.enter_in(&mut self.status.streams);
        let now = self.age().as_secs_f64();
        for (stream, backlog) in self.status.streams.iter().zip(&mut self.lags).filter(|(it, _)| !it.lag.is_empty()) {
            backlog.read(now, stream.lag.iter().map(|lag| lag.behind as f64).sum());
        }
    }

    /// Forgets a batch that did not complete.
    pub fn drop_batch(&mut self) {
        self.batch = Batch::default();
        self.counts.iter_mut().for_each(Vec::clear);
    }

    pub fn end_batch(&mut self, info: &BatchInfo, watermarks: Vec<Watermark>) {
        self.timesheet.end_batch();
        self.retrying = None;
        let (delay, processing) = (info.scheduling_delay.as_secs_f64(), info.processing_time.as_secs_f64());
        let (time, records, is_full) = (info.time, info.records, info.is_full);
        let mut batch = Batch { time, records, delay, processing, is_full, ..mem::take(&mut self.batch) };
        let Status { totals, streams, batches, .. } = &mut self.status;
        totals.batches += 1;
        totals.records += records;
        totals.skipped += info.skipped;
        totals.bad_records += info.bad_records;
        totals.late_records += info.late_records;
        totals.processing += processing;
        batch.outputs.iter_mut().for_each(|(output, records)| *records = self.counts[*output].iter().sum());
        for (stream, counts) in streams.iter_mut().zip(&mut self.counts) {
            stream.records += counts.drain(..).filter(|_| stream.counts_records).sum::<u64>();
        }
        let is_idle = |it: &Batch| it.records == 0 && it.spans.is_empty() && it.outputs.iter().all(|(_, n)| *n == 0);
        if let Some(before) = batches.pop_back_if(|before| is_idle(before) && is_idle(&batch)) {
            batch.idle_before = before.idle_before + 1;
        }
        keep(batches, KEPT_BATCHES, batch);
        for watermark in watermarks {
            match self.status.watermarks.iter_mut().find(|known| known.step == watermark.step) {
                Some(known) => *known = watermark,
                None => self.status.watermarks.push(watermark),
            }
        }

        let now = self.age();
        if !is_full {
            self.lags.iter_mut().for_each(Backlog::clear);
        }
        // A hiccup of the machine is many intervals of a quick job, and no cause for alarm.
        if delay > self.status.interval.max(0.25) {
            self.delay.read(now.as_secs_f64(), delay)
        } else {
            self.delay.clear()
        }
        self.add_to_sample(info, now.saturating_sub(info.processing_time));
    }

    /// Samples go by when batches began, which is steadier than when they end.
    fn add_to_sample(&mut self, info: &BatchInfo, began: Duration) {
        let open = &mut self.sample;
        open.batches += 1;
        open.records += info.records;
        open.delay = open.delay.max(info.scheduling_delay);
        open.processing += info.processing_time;
        let length = began.saturating_sub(open.since);
        if length >= SAMPLE {
            let open = mem::replace(open, OpenSample { since: began, ..OpenSample::default() });
            self.status.rate = open.records as f64 / length.as_secs_f64();
            let rate = self.status.rate + self.status.peers.iter().map(|peer| peer.rate).sum::<f64>();
            let (delay, processing) = (open.delay.as_secs_f64(), (open.processing / open.batches).as_secs_f64());
            keep(&mut self.status.samples, KEPT_SAMPLES, Sample { at: wall_clock(), rate, delay, processing });
        }
    }

    pub fn status(&mut self) -> Status {
        if !matches!(self.status.phase, Phase::Stopped | Phase::Failed(_)) {
            self.timesheet.book();
        }
        let mut status = self.status.clone();
        let (busy, work) = self.timesheet.open_work(&status.streams);
        (status.now, status.steps) = (wall_clock(), self.timesheet.steps(&status.streams));
        status.standing = self.standing(busy);
        status.progress = self.progress();
        verdict::conclude(&mut status, &Occupation { work, retrying: self.retrying.as_deref() });
        status
    }

    /// What the other processes are told.
    pub fn brief(&self) -> Status {
        let status = &self.status;
        Status {
            process: status.process,
            now: wall_clock(),
            phase: status.phase.clone(),
            standing: self.standing(0.0),
            totals: status.totals.clone(),
            streams: status.streams.clone(),
            steps: self.timesheet.steps(&status.streams),
            watermarks: status.watermarks.clone(),
            bad_records: status.bad_records.clone(),
            batches: status.batches.back().cloned().into_iter().collect(),
            job: status.job.clone(),
            interval: status.interval,
            started: status.started,
            rate: status.rate,
            ..Status::default()
        }
    }

    fn is_full(&self) -> bool {
        self.status.batches.back().is_some_and(|last| last.is_full)
    }

    fn progress(&self) -> Option<f64> {
        self.lags.iter().filter(|_| self.is_full()).filter_map(Backlog::progress).reduce(f64::min)
    }

    /// This process's own, if it has been `busy` for so many seconds since its last batch.
    fn standing(&self, busy: f64) -> Standing {
        let usual = self.status.batches.back().map_or(0.0, |last| last.processing).max(self.status.interval);
        if busy > 2.0 * usual.max(1.0) {
            return Standing::Stalled(busy);
        }
        if self.status.streams.iter().any(|stream| stream.outage.is_some()) {
            return Standing::CutOff;
        }
        let by_lag =
            || self.lags.iter().filter_map(Backlog::standing).reduce(verdict::worse).unwrap_or(Standing::Behind);
        self.is_full().then(by_lag).into_iter().chain(self.delay.standing()).fold(Standing::KeepingUp, verdict::worse)
    }
}

/// The plan's streams. Two outputs of one kind on one stream have one name there, so the later ones get a number.
fn streams(plan: &Plan) -> Vec<Stream> {
    let nodes = plan.nodes();
    let ends_in = |node: &Node, operator| node.steps.last().is_some_and(|&(name, _)| name == operator);
    let stream = |(at, node): (usize, &Node)| Stream {
        name: match nodes[..at].iter().filter(|earlier| earlier.name == node.name).count() {
            0 => node.name.clone(),
            earlier => format!("{} #{}", node.name, earlier + 1),
        },
        role: node.role,
        parents: node.parents.iter().map(|parent| parent.0).collect(),
        operators: node.stages(),
        timing: node.timing(),
        has_sink: ends_in(node, "write_to"),
        counts_records: ends_in(node, "write_to")
            || !(node.role == Role::Output || node.table.is_some() || ends_in(node, "route")),
        records: 0,
        keys: 0,
        bytes: 0,
        lag: Vec::new(),
        outage: None,
    };
    nodes.iter().enumerate().map(stream).collect()
}

fn keep<T>(history: &mut VecDeque<T>, most: usize, latest: T) {
    if history.len() == most {
        history.pop_front();
    }
    history.push_back(latest);
}

fn wall_clock() -> Time {
    Time::from_millis(millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()))
}
