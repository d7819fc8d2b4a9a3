//! Times as text, such as `2026-03-01T12:00:00.250+01:00`. For a field of type [`Time`], write
//! `#[serde(with = "streaming_core::rfc3339")]`.
//!
//! ```
//! use streaming_core::rfc3339;
//!
//! let time = rfc3339::parse("2026-03-01 12:00:00.25+01:00")?;
//! assert_eq!(rfc3339::format(time), "2026-03-01T11:00:00.250Z");
//! # Ok::<(), streaming_core::Error>(())
//! ```

use std::fmt;

use chrono::{DateTime, FixedOffset, SecondsFormat};
use serde::{Deserializer, Serializer, de};

use crate::{Error, Result, Time, Timestamp};

/// Reads a date and time with its offset from UTC, which may be `Z`, `+01:00` or `+0100`.
pub fn parse(text: &str) -> Result<Time> {
    let parsed = DateTime::parse_from_rfc3339(text).or_else(|_| text.parse::<DateTime<FixedOffset>>());
    let wrong = |error| Error::new(format_args!("`{text}` is not a time such as `2026-03-01T12:00:00Z`: {error}"));
    Ok(parsed.map_err(wrong)?.timestamp_millis().time())
}

/// Writes a time in UTC, with milliseconds if it has any. One too late for a calendar is written as its number.
pub fn format(time: Time) -> String {
    let date = i64::try_from(time.as_millis()).ok().and_then(DateTime::from_timestamp_millis);
    date.map_or_else(|| time.to_string(), |date| date.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}

/// For serde.
pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format(*time))
}

/// For serde.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    struct Text;

    impl de::Visitor<'_> for Text {
        type Value = Time;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a time such as `2026-03-01T12:00:00Z`")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Time, E> {
            parse(text).map_err(E::custom)
        }
    }

    deserializer.deserialize_str(Text)
}
