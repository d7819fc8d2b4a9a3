//! What the function of `process_with_timers` can do.

use std::time::Duration;

use super::timeline::Timeline;
use crate::Time;

/// One key's state `S` and its timers, and the step's output of `U`.
pub struct TimedState<'a, S, U> {
    pub(super) value: &'a mut Option<S>,
    pub(super) timers: &'a mut Timeline<()>,
    pub(super) out: &'a mut Vec<(Time, U)>,
    pub(super) time: Time,
    /// If this call is for a timer, the latest time that it may set another for.
    pub(super) horizon: Option<Time>,
}

impl<S, U> TimedState<'_, S, U> {
    /// The event time of the record, or the time that the timer was set for.
    pub fn time(&self) -> Time {
        self.time
    }

    /// Puts out a record, whose event time is [`time`](Self::time).
    pub fn emit(&mut self, record: U) {
        self.out.push((self.time, record));
    }

    /// Has the function called without a value at `time`, after the key's records of that time.
    ///
    /// A key has at most one timer for each time. One that is set for the past fires next.
    pub fn set_timer(&mut self, time: Time) {
        let time = match self.horizon {
            None => time.max(self.time),
            Some(_) => time.max(self.time + Duration::from_millis(1)),
        };
        if self.horizon.is_none_or(|horizon| time <= horizon && time > self.time) {
            self.timers.remove(time);
            self.timers.push(time, ());
        }
    }

    /// Removes the key's timer for `time`, if it has one.
    pub fn cancel_timer(&mut self, time: Time) {
        self.timers.remove(time);
    }

    /// Removes all of the key's timers.
    pub fn cancel_timers(&mut self) {
        *self.timers = Timeline::Empty;
    }

    /// Whether the key has state.
    pub fn exists(&self) -> bool {
        self.value.is_some()
    }

    /// The state, if the key has any.
    pub fn get(&self) -> Option<&S> {
        self.value.as_ref()
    }

    /// The state, to change in place.
    pub fn get_mut(&mut self) -> Option<&mut S> {
        self.value.as_mut()
    }

    /// The state, to change in place; a key without any gets the default first.
    pub fn or_default(&mut self) -> &mut S
    where
        S: Default,
    {
        self.value.get_or_insert_default()
    }

    /// Sets the state.
    pub fn update(&mut self, state: S) {
        *self.value = Some(state);
    }

    /// Removes the state, and gives it. The key's timers stay.
    pub fn remove(&mut self) -> Option<S> {
        self.value.take()
    }
}
