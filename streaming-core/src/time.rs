//! Batch time and event time.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de};

/// A batch's or an event's time, in milliseconds since the Unix epoch.
///
/// A batch's time is also its id: times only grow, and a batch that is replayed after a crash keeps its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Time(u64);

impl Time {
    /// Later than any other: the watermark at the end of all input.
    pub const MAX: Self = Self(u64::MAX);

    /// The time `millis` milliseconds after the Unix epoch.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the Unix epoch.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// The first time from `self` on that lies a whole number of `period`s after `zero`.
    pub(crate) fn ceil(self, period: Duration, zero: Self) -> Self {
        Self(zero.0 + self.0.saturating_sub(zero.0).next_multiple_of(millis(period)))
    }

    /// The first such time after `self`.
    pub(crate) fn after(self, period: Duration, zero: Self) -> Self {
        Self(self.0 + 1).ceil(period, zero)
    }

    /// The last multiple of `period` up to `self`.
    pub(crate) fn floor(self, period: Duration) -> Self {
        Self(self.0 - self.0 % millis(period))
    }
}

#[inline]
pub(crate) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

/// Stops at the epoch.
impl Sub<Duration> for Time {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

/// Zero if `earlier` is later.
impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

/// As a `u64` is, with advice for a time that is written as text.
impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Millis;

        impl de::Visitor<'_> for Millis {
            type Value = Time;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(r#"milliseconds since 1970; for text, add `#[serde(with = "streaming_core::rfc3339")]`"#)
            }

            fn visit_u64<E>(self, millis: u64) -> Result<Time, E> {
                Ok(Time(millis))
            }

            fn visit_i64<E: de::Error>(self, millis: i64) -> Result<Time, E> {
                millis.try_into().map(Time).map_err(|_| E::invalid_value(de::Unexpected::Signed(millis), &self))
            }
        }

        deserializer.deserialize_u64(Millis)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ms", self.0)
    }
}
