//! Which batches a window covers.

use std::time::Duration;

use crate::rdd::shuffle::GROUPS;
use crate::time::millis;
use crate::{Tick, Time};

/// A window's length and slide. At time `t` it holds the batches in `(t - length, t]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub length: Duration,
    pub slide: Duration,
}

impl Frame {
    /// Batches up to this time are in no window that is still to be emitted.
    pub(super) fn expired_until(self, tick: &Tick) -> Time {
        tick.next(self.slide) - self.length
    }

    /// Whether this batch is in any window. With a slide longer than the window, some are not.
    pub(super) fn covers(self, tick: &Tick) -> bool {
        tick.time > self.expired_until(tick)
    }

    /// The longest period that is always wholly inside a window or wholly outside.
    pub(crate) fn pane(self) -> Duration {
        let (mut a, mut b) = (millis(self.length), millis(self.slide));
        while b != 0 {
            (a, b) = (b, a % b);
        }
        Duration::from_millis(a)
    }

    /// Holds for each `group` at one emission in each length of the window, and for different groups at different ones.
    pub(super) fn is_turn_of(self, group: usize, tick: &Tick) -> bool {
        let slide = millis(self.slide);
        let turns = millis(self.length).div_ceil(slide);
        tick.is_due(self.slide)
            && (millis(tick.time - tick.zero) / slide) % turns == group as u64 * turns / GROUPS as u64
    }
}
