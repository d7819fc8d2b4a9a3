//! How far a stream's event time has come.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Time;

/// A promise that no later batch of a stream has a record before `time`.
#[derive(Clone, Debug)]
pub struct Watermark {
    /// [`Time::MAX`] at the end of all input.
    pub(crate) time: Time,
    /// If every source of the stream is idle, the floor of each `event_time` step behind it.
    pub(super) idle: Vec<Floor>,
}

impl Watermark {
    /// The watermark of a union. An idle side is asked to catch up with the other, which shows in the next batch: the
    /// steps on its way here have yet to hear of it.
    pub(crate) fn least(mut self, other: Self) -> Self {
        self.idle.iter().for_each(|floor| floor.raise(other.time));
        other.idle.iter().for_each(|floor| floor.raise(self.time));
        if self.idle.is_empty() || other.idle.is_empty() {
            self.idle.clear();
        } else {
            let new: Vec<_> = other.idle.into_iter().filter(|floor| !self.idle.contains(floor)).collect();
            self.idle.extend(new);
        }
        Self { time: self.time.min(other.time), idle: self.idle }
    }

    /// Nothing is held back past the end of all input.
    pub(crate) fn lowered(self, lower: impl FnOnce(Time) -> Time) -> Self {
        Self { time: if self.time == Time::MAX { self.time } else { lower(self.time).min(self.time) }, ..self }
    }
}

/// The least that a step's watermark is to be from the next batch on.
#[derive(Clone, Debug, Default)]
pub(super) struct Floor(Arc<AtomicU64>);

impl Floor {
    fn raise(&self, time: Time) {
        self.0.fetch_max(time.as_millis(), Ordering::Relaxed);
    }

    pub fn get(&self) -> Time {
        Time::from_millis(self.0.load(Ordering::Relaxed))
    }
}

impl PartialEq for Floor {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
