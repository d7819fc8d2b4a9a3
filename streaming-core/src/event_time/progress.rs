//! How far one source partition has come, and which of its records are late or absurd.
//!
//! It looks at one record after another, so where batches are cut changes nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::time::millis;

/// A record that is more than this, and the lateness, ahead of its partition is a leap.
const LONGEST_STEP: Duration = Duration::from_secs(10 * 60);

/// So many leaps in a row are a real gap.
const CONFIRMING_LEAPS: usize = 3;

/// No time zone is this far ahead.
const AHEAD_OF_ANY_CLOCK: Duration = Duration::from_secs(15 * 3600);

/// The end of the year 9999. Microseconds that are taken for milliseconds lie past it.
const LATEST: Time = Time::from_millis(253_402_300_800_000);

/// The year 2001. A clock that shows less is a test's, or has never been set.
const EARLIEST_REAL_CLOCK: Time = Time::from_millis(978_307_200_000);

/// What one batch's records are judged by.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub lateness: Duration,
    /// The last batch's.
    pub watermark: Time,
    pub batch_time: Time,
}

impl Rules {
    fn step(self) -> Duration {
        LONGEST_STEP + self.lateness
    }
}

/// What became of some records.
#[derive(Default)]
pub(super) struct Verdicts {
    /// The places of those that are late, or whose time cannot be.
    pub set_aside: Vec<usize>,
    /// How many leaps came to nothing, and one of them.
    pub outliers: u64,
    pub outlier: Time,
}

impl Verdicts {
    fn outlier(&mut self, time: Time) {
        (self.outliers, self.outlier) = (self.outliers + 1, time);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The latest time that is believed.
    pub reached: Option<Time>,
    /// The last records, if they are too far ahead to be believed yet. A partition's very first record is one.
    leaps: Vec<Time>,
}

impl Progress {
    /// The unit that a job's very first `times` seem to be in, if in it they are all of the years 2001 to 2099.
    pub fn mistaken_unit(&self, times: &[Time], rules: Rules) -> Option<&'static str> {
        let times = || self.leaps.iter().chain(times).filter(|&&time| time != Time::MAX);
        if self.reached.is_some() || rules.watermark > Time::default() || times().nth(1).is_none() {
            return None;
        }
        let are_in = |per_second: u64| {
            times().all(|time| (1_000_000_000..4_100_000_000).contains(&(time.as_millis() / per_second)))
        };
        let units = [("seconds", 1), ("microseconds", 1_000_000), ("nanoseconds", 1_000_000_000)];
        units.into_iter().find(|&(_, per_second)| are_in(per_second)).map(|(unit, _)| unit)
    }

    pub fn judge(&mut self, times: &[Time], is_ordered: bool, rules: Rules) -> Verdicts {
        let (mut verdicts, mut at) = (Verdicts::default(), 0);
        let lateness = if is_ordered { rules.lateness } else { Duration::MAX };
        loop {
            at += self.follow(&times[at..], lateness, rules);
            let Some(&time) = times.get(at) else { return verdicts };
            if !self.weigh(time, lateness, rules, &mut verdicts) || time < rules.watermark {
                verdicts.set_aside.push(at);
            }
            at += 1;
        }
    }

    /// Goes along with the ordinary records at the start of `times`, and tells how many those are.
    fn follow(&mut self, times: &[Time], lateness: Duration, rules: Rules) -> usize {
        let Some(reached) = self.reached.filter(|_| self.leaps.is_empty()) else { return 0 };
        let (mut reached, watermark) = (reached.as_millis(), rules.watermark.as_millis());
        let (lateness, step) = (millis(lateness), millis(rules.step()));
        // Branches, which hardly ever go the other way, keep each record from waiting for the verdict on the last.
        let unusual = times.iter().map(|time| time.as_millis()).position(|time| {
            if time < watermark || time.saturating_add(lateness) < reached || time > reached + step {
                return true;
            }
            reached = reached.max(time);
            false
        });
        self.reached = Some(Time::from_millis(reached));
        unusual.unwrap_or(times.len())
    }

    /// Takes in any record, and tells whether it is on time for this partition.
    fn weigh(&mut self, time: Time, lateness: Duration, rules: Rules, verdicts: &mut Verdicts) -> bool {
        let step = rules.step();
        let is_leap = self.reached.is_none_or(|reached| time > reached + step);
        if time >= LATEST || (is_leap && self.clock(rules).is_some_and(|now| time > now + AHEAD_OF_ANY_CLOCK)) {
            verdicts.outlier(time);
            return false;
        }
        let reached = match self.reached {
            Some(reached) => reached,
            None => match self.leaps.pop() {
                Some(first) if first <= time + step => *self.reached.insert(first),
                refuted => {
                    refuted.into_iter().for_each(|first| verdicts.outlier(first));
                    self.leaps.push(time);
                    return true;
                }
            },
        };
        if time < reached - lateness {
            return false;
        }
        if time <= reached + step {
            self.reached = Some(reached.max(time));
            self.leaps.drain(..).filter(|&leap| leap > time + step).for_each(|leap| verdicts.outlier(leap));
        } else {
            self.leaps.push(time);
            if self.leaps.len() >= CONFIRMING_LEAPS {
                self.confirm(rules);
            }
        }
        true
    }

    /// Believes the least of the leaps, but not past the present, and then those that are no leaps from there.
    fn confirm(&mut self, rules: Rules) {
        let Some((at, &least)) = self.leaps.iter().enumerate().min_by_key(|&(_, &time)| time) else { return };
        self.leaps.remove(at);
        let mut reached = self.clock(rules).map_or(least, |now| least.min(now));
        if reached == least {
            self.leaps.retain(|&leap| {
                let is_leap = leap > reached + rules.step();
                reached = if is_leap { reached } else { reached.max(leap) };
                is_leap
            });
        }
        self.reached = self.reached.max(Some(reached));
    }

    /// Believes the leaps that agree with the time at which they `arrived`, since no more records follow to confirm them.
    pub fn fall_idle(&mut self, arrived: Time, rules: Rules) {
        let is_live = |leap: &mut Time| (arrived - rules.step()..=arrived + rules.lateness).contains(leap);
        self.reached = self.reached.max(self.leaps.extract_if(.., is_live).max());
    }

    /// The batch's time, unless the records so far show that it tells nothing about them.
    fn clock(&self, rules: Rules) -> Option<Time> {
        let known = self.reached.or(Some(rules.watermark).filter(|&time| time > Time::default()))?;
        Some(rules.batch_time).filter(|&now| now >= EARLIEST_REAL_CLOCK && known <= now + rules.step())
    }
}
