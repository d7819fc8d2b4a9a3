//! Windows of event time, and the ways of cutting time into them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::state::Frame;
use crate::time::millis;

/// The stretch of event time that a result is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    /// Its first millisecond.
    pub start: Time,
    /// The first millisecond after it. A session ends one gap after its last record.
    pub end: Time,
    /// Whether the result is final, as all are but those of `early_results`.
    pub is_closed: bool,
}

/// How time is cut. Fixed windows start at multiples of their slide since the Unix epoch.
#[derive(Clone, Copy, Debug)]
pub enum Windows {
    Tumbling(Duration),
    /// The slide is shorter than the length.
    Sliding(Frame),
    Sessions(Duration),
}

impl Windows {
    /// The records of a key within one multiple of this and the next always share all their windows.
    pub(crate) fn bucket(self) -> Duration {
        match self {
            Self::Tumbling(length) | Self::Sessions(length) => length,
            Self::Sliding(frame) => frame.pane(),
        }
    }

    /// The end of the first window that holds `time`; for a session, the earliest that it can be.
    pub(crate) fn first_end(self, time: Time) -> Time {
        let (length, slide) = match self {
            Self::Sessions(gap) => return time + gap,
            Self::Tumbling(length) => (millis(length), millis(length)),
            Self::Sliding(frame) => (millis(frame.length), millis(frame.slide)),
        };
        let time = time.as_millis();
        Time::from_millis(time + slide - (time + slide - length % slide) % slide)
    }
}
