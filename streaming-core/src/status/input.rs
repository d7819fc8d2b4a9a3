//! What a source can tell of its progress.

use serde::{Deserialize, Serialize};

/// What a source counts its input in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Records, or their offsets.
    Records,
    /// Bytes.
    Bytes,
}

/// The stretch of one source partition or file that a batch holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The partition, such as `clicks/3`, or the file.
    pub partition: String,
    /// Where the stretch starts.
    pub start: u64,
    /// Where the next one will.
    pub end: u64,
    /// What `start` and `end` count.
    pub unit: Unit,
}

/// How much of one source partition has arrived, and is in no batch yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lag {
    /// The partition. It becomes a metric's label, so a source must not make up ever new ones.
    pub partition: String,
    /// How much is waiting.
    pub behind: u64,
    /// What `behind` counts.
    pub unit: Unit,
}
