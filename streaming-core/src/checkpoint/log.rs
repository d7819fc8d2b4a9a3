//! The batch log, in segments. Each run and each checkpoint begins a new one, and so does a segment that is full.
//!
//! A segment's header says how much of it is known to be durable. That tells damage, which is an error, from the torn
//! end of a write that nothing has acted on, which is ignored.

use std::sync::{Arc, Mutex, MutexGuard};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::directory::{Directory, Growing, Name};
use super::entry::Entry;
use super::manifest::Manifest;
use crate::Result;
use crate::status::{self, Work};
use crate::stored::{self, Reader};
use crate::sync::lock;

const VERSION: &str = "streaming-log-1\n";
/// A length and a checksum.
const PREFIX: usize = 16;
const HEADER: usize = VERSION.len() + PREFIX;

/// A handle on the segment that is being written.
#[derive(Clone)]
pub(crate) struct Log(Arc<Mutex<Segment>>);

struct Segment {
    directory: Arc<Directory>,
    id: String,
    number: u64,
    file: Box<dyn Growing>,
    length: u64,
    /// The size of the entries in this segment and the full ones before it.
    bytes: u64,
}

impl Segment {
    fn begin(directory: &Arc<Directory>, id: &str, number: u64, bytes: u64) -> Result<Self> {
        let length = HEADER as u64;
        let file = directory.begin(Name::Log(number), &header(length, seed(id, number)))?;
        Ok(Self { directory: Arc::clone(directory), id: id.to_owned(), number, file, length, bytes })
    }
}

impl Log {
    pub(super) fn create(directory: &Arc<Directory>, id: &str, number: u64) -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Segment::begin(directory, id, number, 0)?))))
    }

    /// The entries that follow a checkpoint, and the number for the next segment.
    pub(super) fn read(directory: &Directory, manifest: &Manifest) -> Result<(Vec<Entry>, u64)> {
        let numbers = directory.list()?.into_iter().filter_map(|name| match name {
            Name::Log(number) => Some(number),
            _ => None,
        });
        let last = numbers.fold(manifest.log, u64::max);
        let (mut entries, mut before_last) = (Vec::new(), 0);
        for number in (manifest.log..=last).filter(|_| manifest.timeline.is_some()) {
            before_last = entries.len();
            read_segment(directory, Name::Log(number), seed(&manifest.id, number), &mut entries)?;
        }
        // An empty segment is used again, so that starts which keep failing pile up no files.
        let next = last + u64::from(entries.len() > before_last);
        Ok((entries, next))
    }

    /// Returns once `entry` is durable.
    pub fn append(&self, entry: &Entry) -> Result<()> {
        let _doing = status::doing(Work::Log);
        let segment = &mut *self.lock();
        if segment.file.is_full() {
            *segment = Segment::begin(&segment.directory, &segment.id, segment.number + 1, segment.bytes)?;
        }
        let Segment { directory, id, number, file, length, bytes } = segment;
        let (seed, mut record) = (seed(id, *number), vec![0; PREFIX]);
        stored::write(entry, &mut record)?;
        let (head, content) = record.split_at_mut(PREFIX);
        head.copy_from_slice(&prefix(content.len() as u64, xxh3_64_with_seed(content, seed)));
        let added = record.len() as u64;
        file.append(&record, &header(*length + added, seed)).map_err(directory.cannot("write", Name::Log(*number)))?;
        (*length, *bytes) = (*length + added, *bytes + added);
        tracing::trace!(time = %entry.time(), "log entry durable");
        Ok(())
    }

    pub(super) fn number(&self) -> u64 {
        self.lock().number
    }

    /// The size of the entries since the log was created.
    pub fn bytes(&self) -> u64 {
        self.lock().bytes
    }

    fn lock(&self) -> MutexGuard<'_, Segment> {
        lock(&self.0)
    }
}

fn read_segment(directory: &Directory, name: Name, seed: u64, entries: &mut Vec<Entry>) -> Result<()> {
    let bytes = directory.read_segment(name)?;
    let header = split_prefix(directory.after_version(name, VERSION, &bytes)?);
    let header = header.filter(|&(durable, checksum, _)| prefix(durable, checksum) == durable_mark(durable, seed));
    let (durable, _, mut rest) = header.ok_or_else(|| directory.damaged(name, "its header fails its checksum"))?;
    while let Some((content, after)) = split_record(rest, seed) {
        entries.push(Reader::new(content).read()?);
        rest = after;
    }
    let end = bytes.len() - rest.len();
    if (end as u64) < durable {
        return Err(directory.damaged(name, format_args!("the entry at byte {end} is cut short or fails its checksum")));
    }
    Ok(())
}

fn split_record(bytes: &[u8], seed: u64) -> Option<(&[u8], &[u8])> {
    let (length, checksum, rest) = split_prefix(bytes)?;
    rest.split_at_checked(length.try_into().ok()?).filter(|(content, _)| xxh3_64_with_seed(content, seed) == checksum)
}

/// Ties checksums to one segment of one checkpoint, so that no other file passes for it.
fn seed(id: &str, number: u64) -> u64 {
    xxh3_64(id.as_bytes()) ^ number
}

fn header(durable: u64, seed: u64) -> Vec<u8> {
    [VERSION.as_bytes(), &durable_mark(durable, seed)].concat()
}

fn durable_mark(length: u64, seed: u64) -> [u8; PREFIX] {
    prefix(length, xxh3_64_with_seed(&length.to_le_bytes(), seed))
}

fn prefix(length: u64, checksum: u64) -> [u8; PREFIX] {
    (u128::from(length) | u128::from(checksum) << 64).to_le_bytes()
}

fn split_prefix(bytes: &[u8]) -> Option<(u64, u64, &[u8])> {
    let (&prefix, rest) = bytes.split_first_chunk()?;
    let prefix = u128::from_le_bytes(prefix);
    Some((prefix as u64, (prefix >> 64) as u64, rest))
}
