//! Writes a checkpoint: new pieces into one state file, then the manifest, and then removes what it no longer names.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::directory::{Directory, Name};
use super::manifest::{Blob, Manifest, Place, Step, Timeline};
use crate::peers::Peers;
use crate::state::{Layout, Piece};
use crate::{Error, Result};

const VERSION: &str = "streaming-state-1\n";

/// A job between two batches.
pub(super) struct Snapshot {
    pub timeline: Timeline,
    pub log: u64,
    pub inputs: Vec<(String, Blob)>,
    pub outputs: Vec<String>,
    /// Each with its number of entries.
    pub steps: Vec<(String, Layout, Vec<Piece>, u64)>,
    /// Whether to write it even if only the time has moved since the last one.
    pub is_needed: bool,
}

/// Writes the checkpoint that follows `last`, and gives it; `None` if there is no need for one.
///
/// Both name only this process's pieces. The manifest on disk names everyone's.
pub(super) fn write(
    directory: &Directory,
    peers: &Peers,
    last: &Manifest,
    snapshot: Snapshot,
) -> Result<Option<Manifest>> {
    let Snapshot { timeline, log, inputs, outputs, steps, is_needed } = snapshot;
    let first_file = last.last_file + 1;
    let mut file = StateFile { number: first_file + peers.index() as u64, length: 0, pieces: Vec::new() };
    let place = |(name, layout, pieces, entries): (String, Layout, Vec<Piece>, u64)| {
        let before = last.steps.iter().find(|(known, _)| *known == name).map(|(_, step)| &step.pieces);
        let pieces = pieces.into_iter().map(|Piece { id, bytes }| {
            file.place(bytes, before.and_then(|pieces| pieces.get(&id).copied())).map(|place| (id, place))
        });
        Ok((name, Step { layout, pieces: pieces.collect::<Result<_>>()?, entries: Some(entries) }))
    };
    let mut steps = steps.into_iter().map(place).collect::<Result<Vec<_>>>()?;
    if !peers.any(is_needed || steps != last.steps || inputs != last.inputs)? {
        return Ok(None);
    }

    let mut files = worth_keeping(&last.files, &steps, peers)?;
    for place in steps.iter_mut().flat_map(|(_, step)| step.pieces.values_mut()) {
        if place.file != file.number && !files.contains_key(&place.file) {
            *place = file.add(place.read(directory)?, place.checksum);
        }
    }
    if !file.pieces.is_empty() {
        let pieces = file.pieces.iter().map(Vec::as_slice);
        directory.write(Name::State(file.number), [VERSION.as_bytes()].into_iter().chain(pieces))?;
        tracing::trace!(bytes = file.length, "state durable");
    }
    files.extend(peers.all((!file.pieces.is_empty()).then_some((file.number, file.length)))?.into_iter().flatten());

    let (id, timeline, last_file) = (last.id.clone(), Some(timeline), last.last_file + peers.count() as u64);
    let manifest = Manifest { id, timeline, log, inputs, outputs, steps, files, last_file, ..*last };
    let everyones = peers.gather(manifest.steps.clone())?;
    peers.decided(|| {
        Manifest { steps: joined(everyones), ..manifest.clone() }.write(directory)?;
        tracing::debug!(time = %snapshot.timeline.last, bytes = file.length, "checkpoint durable");
        directory.retain(|name| match name {
            Name::Manifest => true,
            Name::Log(number) => number >= manifest.log,
            Name::State(number) => manifest.files.contains_key(&number),
        })
    })?;
    Ok(Some(manifest))
}

/// Each step with the pieces of all processes.
fn joined(everyones: Vec<Vec<(String, Step)>>) -> Vec<(String, Step)> {
    let join = |mut all: Vec<(String, Step)>, more: Vec<(String, Step)>| {
        for ((_, step), (_, more)) in all.iter_mut().zip(more) {
            step.pieces.extend(more.pieces);
            step.entries = step.entries.zip(more.entries).map(|(some, more)| some + more);
        }
        all
    };
    everyones.into_iter().reduce(join).unwrap_or_default()
}

/// The files that are at least half live. Moving the pieces out of the others keeps the disk within twice the state.
fn worth_keeping(files: &BTreeMap<u64, u64>, steps: &[(String, Step)], peers: &Peers) -> Result<BTreeMap<u64, u64>> {
    let mut live = BTreeMap::<u64, u64>::new();
    for place in steps.iter().flat_map(|(_, step)| step.pieces.values()) {
        *live.entry(place.file).or_default() += place.length;
    }
    let (live, mut files) = (peers.all(live)?, files.clone());
    files.retain(|number, length| {
        let live = live.iter().filter_map(|live| live.get(number).copied()).reduce(|a, b| a + b);
        live.is_some_and(|live| live * 2 >= *length)
    });
    Ok(files)
}

/// The state file that is being put together.
struct StateFile {
    number: u64,
    length: u64,
    pieces: Vec<Vec<u8>>,
}

impl StateFile {
    /// A piece stays where it was `before`, unless it has other bytes now.
    fn place(&mut self, bytes: Option<Vec<u8>>, before: Option<Place>) -> Result<Place> {
        let Some(bytes) = bytes else {
            return before.ok_or_else(|| Error::new("a step relies on a piece of state that was never written"));
        };
        let checksum = xxh3_64(&bytes);
        let same = before.filter(|place| place.checksum == checksum && place.length == bytes.len() as u64);
        Ok(same.unwrap_or_else(|| self.add(bytes, checksum)))
    }

    fn add(&mut self, bytes: Vec<u8>, checksum: u64) -> Place {
        let (offset, length) = (VERSION.len() as u64 + self.length, bytes.len() as u64);
        self.length += length;
        self.pieces.push(bytes);
        Place { file: self.number, offset, length, checksum }
    }
}
