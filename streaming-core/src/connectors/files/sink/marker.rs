//! The marker: one disk sector, overwritten in place, that says what a writer has committed.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::connectors::files::cannot;
use crate::{Error, Result, Time};

const VERSION: &str = "streaming-marker-1";
/// A disk writes a sector whole or not at all, so a marker is never torn.
const SECTOR: usize = 512;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Committed {
    /// The last batch that was written.
    pub batch: Option<Time>,
    pub file: Option<Unfinished>,
    /// The latest of the checkpoint's runs to have taken the marker.
    #[serde(default)]
    pub run: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unfinished {
    /// The name it will be published under.
    pub name: String,
    /// How many of its bytes are committed.
    pub length: u64,
    pub encoding: Encoding,
    /// Whether only the rename is left, which may have happened.
    pub ready: bool,
}

/// What an unfinished file holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    /// The bytes that will be published.
    Final,
    /// Rows that will be turned into Parquet.
    Rows,
}

/// A marker file, locked for as long as this lives.
#[derive(Debug)]
pub struct Marker {
    file: File,
    path: PathBuf,
}

impl Marker {
    /// Opens or creates the marker; `None` if another writer holds it.
    pub fn lock(path: &Path) -> Result<Option<Self>> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
        let file = file.map_err(cannot("open", path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { file, path: path.to_owned() })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cannot("lock", path)(cause)),
        }
    }

    /// `None` if nothing was ever written.
    pub fn read(&mut self) -> Result<Option<Committed>> {
        let mut bytes = Vec::new();
        (&self.file).take(SECTOR as u64).read_to_end(&mut bytes).map_err(cannot("read", &self.path))?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let parse = || {
            let (checksum, json) = str::from_utf8(&bytes).ok()?.strip_prefix(VERSION)?.trim().split_once(' ')?;
            (checksum == checksum_of(json)).then(|| serde_json::from_str(json).ok())?
        };
        let damaged = || cannot("read", &self.path)("the marker is damaged, or was written by a later version");
        parse().map(Some).ok_or_else(damaged)
    }

    pub fn write(&mut self, committed: &Committed) -> Result<()> {
        let json = serde_json::to_string(committed).map_err(Error::other)?;
        let line = format!("{VERSION} {} {json}", checksum_of(&json));
        let sector = format!("{line:0$}\n", SECTOR - 1);
        if sector.len() != SECTOR {
            return Err(cannot("write", &self.path)("the files' extension must be short, and ASCII"));
        }
        let mut file = &self.file;
        let written = file.rewind().and_then(|()| file.write_all(sector.as_bytes())).and_then(|()| file.sync_data());
        written.map_err(cannot("write", &self.path))
    }
}

fn checksum_of(json: &str) -> String {
    format!("{:016x}", xxh3_64(json.as_bytes()))
}
