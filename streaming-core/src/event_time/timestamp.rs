//! The types that records may give their time in.

use std::time::{Duration, SystemTime};

use crate::Time;
use crate::time::millis;

/// A record's time. Numbers are milliseconds since the Unix epoch.
///
/// A time before 1970 or after the year 9999 makes its record an outlier, which `late_records` gives.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a timestamp",
    label = "the closure of `event_time` gives this",
    note = "give a `Time`, a `SystemTime`, or milliseconds since the Unix epoch as `u64` or `i64`"
)]
pub trait Timestamp {
    /// The time, or [`Time::MAX`] if there is no such.
    fn time(self) -> Time;
}

impl Timestamp for Time {
    #[inline]
    fn time(self) -> Time {
        self
    }
}

impl Timestamp for u64 {
    #[inline]
    fn time(self) -> Time {
        Time::from_millis(self)
    }
}

impl Timestamp for i64 {
    #[inline]
    fn time(self) -> Time {
        u64::try_from(self).map_or(Time::MAX, Time::from_millis)
    }
}

/// Since the Unix epoch.
impl Timestamp for Duration {
    #[inline]
    fn time(self) -> Time {
        Time::from_millis(millis(self))
    }
}

impl Timestamp for SystemTime {
    #[inline]
    fn time(self) -> Time {
        self.duration_since(Self::UNIX_EPOCH).map_or(Time::MAX, Timestamp::time)
    }
}

/// A record without a time, such as a Kafka message may be, is an outlier.
impl<T: Timestamp> Timestamp for Option<T> {
    #[inline]
    fn time(self) -> Time {
        self.map_or(Time::MAX, T::time)
    }
}
