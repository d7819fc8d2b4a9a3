//! The state of an `event_time` step: every source partition's progress, and the watermark that follows from it.
//!
//! All processes of a cluster hold the same. What does not follow from the records, such as idleness, is noted.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::progress::{Progress, Rules};
use super::watermark::Floor;
use super::{SourcePartition, Watermark};
use crate::state::{EVERYWHERE, Persistent, Piece, PieceId, Schema};
use crate::{Result, Saved, Tick, Time};

/// How long a partition that is read to its end holds the watermark, unless `idle_after` says otherwise.
const IDLE_AFTER: Duration = Duration::from_secs(30);

/// The state of an `event_time` step.
pub struct EventClock {
    pub(super) name: String,
    lateness: Duration,
    idle_after: Duration,
    /// With `close_when_idle`, the batch interval.
    idle_pace: Option<Duration>,
    known: Known,
    /// What the last checkpoint holds.
    saved: Option<Known>,
    floor: Floor,
    schema: Schema,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Known {
    watermark: Time,
    partitions: BTreeMap<String, Partition>,
    /// Whether the partitions without records are known too.
    is_surveyed: bool,
    /// For how long event time has gone on by itself, with `close_when_idle`.
    drift: Duration,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Partition {
    progress: Progress,
    status: Status,
    /// The last batch in which it had records, or else the first that knew it.
    last_heard: Time,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Status {
    /// Its progress bounds the watermark.
    Flowing,
    /// It has a backlog in no order, so the watermark waits.
    Behind,
    Idle,
    /// The source no longer has it.
    Gone,
}

/// What a process has seen of one of its source partitions in a batch.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub source: SourcePartition,
    /// `None` if it had no records.
    pub progress: Option<Progress>,
}

/// Processes that share a partition, as those do that read one directory, have one sighting of it together.
fn merged(of_processes: Vec<Vec<Sighting>>) -> Vec<Sighting> {
    let mut all: Vec<_> = of_processes.into_iter().flatten().collect();
    all.sort_by(|a, b| a.source.name.cmp(&b.source.name));
    all.dedup_by(|other, kept| {
        let is_same = other.source.name == kept.source.name;
        let reached = |sighting: &Sighting| sighting.progress.as_ref().map(|progress| progress.reached);
        if is_same && reached(other) > reached(kept) {
            kept.progress = other.progress.take();
        }
        kept.source.is_at_end &= !is_same || other.source.is_at_end;
        is_same
    });
    all
}

type Changes = Vec<(String, Status)>;

impl EventClock {
    /// For the stream `name`. With an `idle_pace`, event time goes on by so much in each batch while all are idle.
    pub fn new(name: String, lateness: Duration, idle_after: Option<Duration>, idle_pace: Option<Duration>) -> Self {
        let (idle_after, schema) = (idle_after.unwrap_or(IDLE_AFTER), Schema::new("watermark", None));
        let (known, saved, floor) = Default::default();
        Self { name, lateness, idle_after, idle_pace, known, saved, floor, schema }
    }

    pub(super) fn rules(&self, tick: &Tick) -> Rules {
        Rules { lateness: self.lateness, watermark: self.known.watermark.max(self.floor.get()), batch_time: tick.time }
    }

    pub(super) fn progress(&self, source: &SourcePartition) -> Progress {
        self.known.partitions.get(&source.name).map(|partition| partition.progress.clone()).unwrap_or_default()
    }

    /// Takes in what this process and the others have seen in a batch.
    pub(super) fn advance(&mut self, tick: &Tick, sightings: Vec<Sighting>) -> Result<Watermark> {
        let rules = self.rules(tick);
        let sightings = merged(tick.peers().all(sightings)?);
        for Sighting { source, progress } in &sightings {
            let Some(progress) = progress.clone() else { continue };
            // What is safe to assume, should the note of anything else be lost in a crash.
            let status = if source.is_ordered { Status::Flowing } else { Status::Behind };
            self.known.partitions.insert(source.name.clone(), Partition { progress, status, last_heard: tick.time });
            self.known.drift = Duration::ZERO;
        }
        if tick.is_replay() {
            for changes in tick.notes(&self.name).map(Saved::read).collect::<Result<Vec<_>>>()? {
                self.apply(changes, rules);
            }
        } else if !sightings.is_empty() {
            let changes = self.changes(&sightings, tick.time);
            if !changes.is_empty() || !self.known.is_surveyed {
                if tick.keeps_notes() && tick.peers().is_leader() {
                    tick.note(&self.name, Saved::new(&changes)?);
                }
                self.apply(changes, rules);
            }
        }

        let is_idle = self.known.is_surveyed && self.waited_for().next().is_none();
        if let Some(pace) = self.idle_pace.filter(|_| is_idle) {
            self.known.drift = self.known.drift.max(self.idle_after - pace.min(self.idle_after)) + pace;
        }
        let reached = match self.waited_for().map(|(_, reached)| reached).min() {
            _ if !self.known.is_surveyed => None,
            Some(least) => least,
            None => {
                let furthest = self.known.partitions.values().filter_map(|partition| partition.progress.reached).max();
                furthest.map(|furthest| furthest + self.known.drift)
            }
        };
        let time = if tick.is_end { Time::MAX } else { reached.unwrap_or_default() - self.lateness };
        self.known.watermark = rules.watermark.max(time);
        let holder = || self.waited_for().min_by_key(|&(_, reached)| reached).map_or("", |(name, _)| name).to_owned();
        let shown = Some(self.known.watermark).filter(|&time| time > Time::default());
        tick.report_watermark(&self.name, shown, holder);
        Ok(Watermark { time: self.known.watermark, idle: Vec::from_iter(is_idle.then(|| self.floor.clone())) })
    }

    /// The partitions that are not idle, and how far each is known to have come.
    fn waited_for(&self) -> impl Iterator<Item = (&str, Option<Time>)> {
        let busy = self.known.partitions.iter().filter(|(_, partition)| partition.status != Status::Idle);
        busy.map(|(name, it)| (name.as_str(), it.progress.reached.filter(|_| it.status == Status::Flowing)))
    }

    fn changes(&self, sightings: &[Sighting], now: Time) -> Changes {
        let mut unseen: BTreeMap<_, _> = self.known.partitions.iter().collect();
        let mut changes = Changes::new();
        for Sighting { source, .. } in sightings {
            let known = unseen.remove(&source.name);
            let status = match source.is_at_end {
                true if known.is_some_and(|known| now - known.last_heard >= self.idle_after) => Status::Idle,
                false if !source.is_ordered => Status::Behind,
                _ => Status::Flowing,
            };
            if known.is_none_or(|known| known.status != status) {
                changes.push((source.name.clone(), status));
            }
        }
        let gone = unseen.into_iter().filter(|(_, known)| now - known.last_heard >= self.idle_after);
        changes.extend(gone.map(|(name, _)| (name.clone(), Status::Gone)));
        changes
    }

    fn apply(&mut self, changes: Changes, rules: Rules) {
        self.known.is_surveyed = true;
        for (name, status) in changes {
            if status == Status::Gone {
                self.known.partitions.remove(&name);
                continue;
            }
            let new = Partition { progress: Progress::default(), status, last_heard: rules.batch_time };
            let partition = self.known.partitions.entry(name).or_insert(new);
            partition.status = status;
            if status == Status::Idle {
                partition.progress.fall_idle(partition.last_heard, rules);
            }
        }
    }
}

impl Persistent for EventClock {
    const IS_EVERYWHERE: bool = true;

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn entries(&self) -> usize {
        self.known.partitions.len()
    }

    fn clear(&mut self) {
        (self.known, self.saved, self.floor) = Default::default();
    }

    fn save(&mut self) -> Result<Vec<Piece>> {
        self.known.watermark = self.known.watermark.max(self.floor.get());
        let is_new = self.saved.as_ref() != Some(&self.known);
        let bytes = is_new.then(|| Saved::new(self.saved.insert(self.known.clone()))).transpose()?;
        Ok(vec![Piece { id: PieceId { group: EVERYWHERE, kind: 0, number: 0 }, bytes: bytes.map(|saved| saved.0) }])
    }

    fn load(&mut self, pieces: &[(PieceId, &[u8])]) -> Result<()> {
        for (_, bytes) in pieces {
            self.known = Saved(bytes.to_vec()).read()?;
            self.saved = Some(self.known.clone());
        }
        Ok(())
    }
}
