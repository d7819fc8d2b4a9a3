//! The file that is the checkpoint: replacing it moves a job from one checkpoint to the next.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::directory::{Directory, Name, random_id};
use crate::state::{Layout, PieceId};
use crate::{Result, Saved, Time};

const VERSION: &str = "streaming-checkpoint-1\n";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub id: String,
    pub run: u64,
    /// `None` until a run has got as far as its first checkpoint.
    pub timeline: Option<Timeline>,
    /// The first log segment with batches that came after this checkpoint.
    pub log: u64,
    /// Each input's position. The log lists ranges in this order.
    pub inputs: Vec<(String, Blob)>,
    pub outputs: Vec<String>,
    pub steps: Vec<(String, Step)>,
    /// How many bytes of pieces, live or not, each state file holds.
    pub files: BTreeMap<u64, u64>,
    /// The number of the last state file that was written.
    pub last_file: u64,
    /// How many processes besides process 0 write to the sinks, and have ranges in the log.
    #[serde(default)]
    pub other_writers: usize,
}

/// Where a job is in time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timeline {
    /// One interval before the job's very first batch.
    pub zero: Time,
    /// The last tick that is done.
    pub last: Time,
    pub interval: Duration,
    /// How far batch time runs ahead of the clock.
    pub lead: Duration,
}

impl Timeline {
    /// The tick that follows `last`.
    pub fn next(&self) -> Time {
        self.last.after(self.interval, self.zero)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    pub layout: Layout,
    pub pieces: BTreeMap<PieceId, Place>,
    /// How many keys or records the pieces hold. Only people read it.
    #[serde(default)]
    pub entries: Option<u64>,
}

/// Where a piece of state is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Place {
    pub file: u64,
    pub offset: u64,
    pub length: u64,
    pub checksum: u64,
}

impl Place {
    pub fn read(&self, directory: &Directory) -> Result<Vec<u8>> {
        let name = Name::State(self.file);
        let bytes = directory.read_range(name, self.offset, self.length)?;
        if xxh3_64(&bytes) != self.checksum {
            return Err(directory.damaged(name, format_args!("the piece at byte {} fails its checksum", self.offset)));
        }
        Ok(bytes)
    }
}

impl Manifest {
    /// The directory's manifest, or one with a new id if the directory has not been used.
    pub fn read(directory: &Directory) -> Result<Self> {
        let names = directory.list()?;
        if names.is_empty() {
            return Ok(Self { id: random_id(), ..Self::default() });
        }
        if !names.contains(&Name::Manifest) {
            return Err(directory.damaged(Name::Manifest, format_args!("it is missing, though {} is there", names[0])));
        }
        let bytes = directory.read(Name::Manifest)?;
        match directory.after_version(Name::Manifest, VERSION, &bytes)?.split_first_chunk() {
            Some((&checksum, content)) if u64::from_le_bytes(checksum) == xxh3_64(content) => {
                Saved(content.to_vec()).read()
            }
            _ => Err(directory.damaged(Name::Manifest, "it fails its checksum")),
        }
    }

    pub fn write(&self, directory: &Directory) -> Result<()> {
        let Saved(content) = Saved::new(self)?;
        directory.write(Name::Manifest, [VERSION.as_bytes(), &xxh3_64(&content).to_le_bytes(), &content])
    }
}

/// A source's position or range, inside a record of ours.
#[derive(Clone, PartialEq)]
pub(crate) struct Blob(pub Saved);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(Saved(bytes.to_vec())))
    }
}
