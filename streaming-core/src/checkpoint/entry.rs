//! What the batch log says, and what a replay makes of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Blob;
use crate::Time;
use crate::tick::Note;

/// One process's part of a batch: a range for each input that gave anything.
pub(crate) type Ranges = Vec<Option<Blob>>;

/// Fields are stored by name, so an entry can come to hold more.
#[derive(Serialize, Deserialize)]
pub(crate) enum Entry {
    /// A batch. The ticks since the one before had no input.
    Batch {
        time: Time,
        /// Those of process 0.
        ranges: Ranges,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        others: Vec<Ranges>,
    },
    /// The job was down from the entry before, up to and including the tick at `until`.
    Gap { until: Time },
    /// What else the batch at `time` depends on. It may follow the entry of a later batch.
    Notes { time: Time, notes: Vec<(String, Blob)> },
    /// The batches from `time` on had no effect, and are not to be replayed.
    Forget { time: Time },
}

impl Entry {
    /// From each process's ranges, in order.
    pub fn batch(time: Time, mut ranges: impl Iterator<Item = Ranges>) -> Self {
        Self::Batch { time, ranges: ranges.next().unwrap_or_default(), others: ranges.collect() }
    }

    pub fn time(&self) -> Time {
        let (Self::Batch { time, .. } | Self::Gap { until: time } | Self::Notes { time, .. } | Self::Forget { time }) =
            self;
        *time
    }
}

/// What has happened since a checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct History {
    /// In the order of their times.
    pub events: Vec<(Time, Event)>,
    notes: BTreeMap<Time, Vec<(String, Blob)>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    /// Each process's ranges.
    Batch(Vec<Ranges>),
    /// The last tick of a time that the job was down.
    Gap,
}

impl History {
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut this = Self::default();
        for entry in entries {
            match entry {
                Entry::Batch { time, ranges, mut others } => {
                    others.insert(0, ranges);
                    this.events.push((time, Event::Batch(others)));
                }
                Entry::Gap { until } => this.events.push((until, Event::Gap)),
                Entry::Notes { time, notes } => this.notes.entry(time).or_default().extend(notes),
                Entry::Forget { time } => {
                    this.events.retain(|(at, _)| *at < time);
                    this.notes.split_off(&time);
                }
            }
        }
        this
    }

    /// Whether the input at this place among the checkpoint's gave anything.
    pub fn has_batches_of(&self, input: usize) -> bool {
        let gave = |ranges: &Ranges| matches!(ranges.get(input), Some(Some(_)));
        self.events.iter().any(|(_, event)| matches!(event, Event::Batch(ranges) if ranges.iter().any(gave)))
    }

    pub fn notes(&self, time: Time) -> Vec<Note> {
        let notes = self.notes.get(&time).into_iter().flatten();
        notes.map(|(step, Blob(note))| (step.clone(), note.clone())).collect()
    }
}
