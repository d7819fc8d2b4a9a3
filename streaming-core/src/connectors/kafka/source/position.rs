//! What checkpoints and the batch log hold of the source.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::buffer::Slice;
use crate::{Error, Result, Saved};

const FORMAT: &str = "kafka 1";

/// A partition's identity, which is the same in every run and process.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Partition {
    pub topic: String,
    pub topic_id: u128,
    pub number: i32,
}

impl Partition {
    #[inline]
    pub fn is(&self, topic: &str, number: i32) -> bool {
        self.number == number && self.topic == topic
    }

    /// Its name on the page and in metrics.
    pub fn label(&self) -> String {
        format!("{}/{}", self.topic, self.number)
    }

    /// Whether the topic now has another id, as far as the brokers tell.
    pub fn was_recreated(&self, id: u128) -> bool {
        self.topic_id != id && self.topic_id != 0 && id != 0
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kafka topic `{}`, partition {}", self.topic, self.number)
    }
}

/// The next offset to read in a partition.
#[derive(Serialize, Deserialize)]
pub(super) struct Cursor {
    pub partition: Partition,
    pub offset: i64,
}

/// One partition's share of a logged batch.
#[derive(Serialize, Deserialize)]
pub(super) struct Logged {
    pub partition: Partition,
    pub start: i64,
    pub end: i64,
    pub at_end: bool,
    pub count: u64,
    pub checksum: u64,
}

impl Logged {
    pub fn of(slice: &Slice) -> Self {
        // Headers are left out: whether they are kept depends on the job's code, which may change between runs.
        let (count, checksum) = slice.messages().fold((0, 0u64), |(count, sum), raw| {
            let seed = (raw.offset ^ raw.timestamp.rotate_left(32)).cast_unsigned();
            let hash = |seed: u64, field: Option<&[u8]>| field.map_or(!seed, |bytes| xxh3_64_with_seed(bytes, seed));
            (count + 1, sum.wrapping_add(hash(hash(seed, raw.key), raw.value)))
        });
        let partition = Partition::clone(&slice.partition);
        Self { partition, start: slice.start, end: slice.end, at_end: slice.at_end, count, checksum }
    }
}

pub(super) fn save<T: Serialize>(entries: Vec<T>) -> Result<Saved> {
    Saved::new(&(FORMAT, entries))
}

pub(super) fn load<T: DeserializeOwned>(saved: &Saved) -> Result<Vec<T>> {
    match saved.read() {
        Ok((FORMAT, entries)) => Ok(entries),
        _ => Err(Error::new("the checkpoint's position was not written by this version of the Kafka source")),
    }
}
