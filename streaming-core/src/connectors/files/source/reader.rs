//! Reads one file in blocks, from a cursor that also tells whether the file is still the same.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::content::Content;
use super::cut::{Cut, Span};
use crate::connectors::lines::{BLOCK_BYTES, Block, Cutter, Framing, HEAD_BYTES, Piece, TAIL_BYTES, count_lines};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub framing: Framing,
    pub encoding: &'static Encoding,
    pub max_record_bytes: usize,
    /// How long a file must be left alone to count as finished.
    pub settle: Duration,
    /// Whether other content under a known name is a new file, and not an error.
    pub rereads_replaced: bool,
}

/// A place between two records, in a file's unpacked and converted content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub offset: u64,
    pub lines: u64,
    /// Hashes of the first and the last bytes before it.
    head: u64,
    tail: u64,
    /// Whether the line before it had no ending.
    pub mid_line: bool,
}

/// A file's inode and time of birth, each 0 where the system has none. Both survive a rename.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId(pub u64, pub u64);

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self(inode, nanos(metadata.created()))
    }
}

/// When a file was last written, in nanoseconds since the epoch.
pub fn modified(metadata: &Metadata) -> u64 {
    nanos(metadata.modified())
}

fn nanos(time: io::Result<SystemTime>) -> u64 {
    time.ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).map_or(0, |age| age.as_nanos() as u64)
}

/// Whether a file has been left alone for `settle`. A time far ahead was set on purpose, which writers do last.
pub fn has_settled(metadata: &Metadata, settle: Duration) -> bool {
    Duration::from_nanos(nanos(Ok(SystemTime::now())).abs_diff(modified(metadata))) >= settle
}

pub struct Reader {
    pub path: PathBuf,
    /// The file's name in the batch log.
    pub name: OsString,
    /// As it was when the file was opened.
    pub metadata: Metadata,
    origin: Arc<str>,
    framing: Framing,
    content: Content,
    cutter: Cutter,
    cursor: Cursor,
    head: Arc<Vec<u8>>,
    tail: Vec<u8>,
    at_end: bool,
    /// What the stored bytes were like when reading paused.
    probe: Option<u64>,
}

impl Reader {
    /// Opens a file at its start.
    pub fn open(path: &Path, name: OsString, settings: &Settings) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut cutter = Cutter::new(settings.framing, settings.max_record_bytes);
        Ok(Self {
            path: path.to_owned(),
            name,
            metadata: file.metadata()?,
            origin: path.to_string_lossy().into(),
            framing: settings.framing,
            content: Content::open(file, settings.encoding, &mut cutter.pending)?,
            cutter,
            cursor: Cursor::default(),
            head: Arc::default(),
            tail: Vec::new(),
            at_end: false,
            probe: None,
        })
    }

    /// Whether a file that was just opened starts as the one that `cursor` is in.
    pub fn starts_like(&mut self, cursor: &Cursor) -> io::Result<bool> {
        let length = cursor.offset.min(HEAD_BYTES as u64) as usize;
        Ok(self.fill_to(length)? && xxh3_64(&self.cutter.pending[..length]) == cursor.head)
    }

    /// Moves a file that was just opened to `cursor`; `None` if its content is not what was read up to there.
    pub fn at(mut self, cursor: &Cursor) -> io::Result<Option<Self>> {
        if cursor.offset == 0 {
            return Ok(Some(self));
        }
        if !self.starts_like(cursor)? {
            return Ok(None);
        }
        self.head = Arc::new(self.cutter.pending[..cursor.offset.min(HEAD_BYTES as u64) as usize].to_vec());
        let tail = cursor.offset.min(TAIL_BYTES as u64) as usize;
        let mut skip = cursor.offset - tail as u64;
        loop {
            let pending = &mut self.cutter.pending;
            skip -= pending.drain(..skip.min(pending.len() as u64) as usize).len() as u64;
            if skip == 0 || self.content.seek(skip)? {
                break;
            }
            if !self.content.read(pending, BLOCK_BYTES)? && pending.is_empty() {
                return Ok(None);
            }
        }
        if !self.fill_to(tail)? {
            return Ok(None);
        }
        self.tail = self.cutter.pending.drain(..tail).collect();
        self.cursor = *cursor;
        Ok((xxh3_64(&self.tail) == cursor.tail).then_some(self))
    }

    fn fill_to(&mut self, length: usize) -> io::Result<bool> {
        let pending = &mut self.cutter.pending;
        while let missing @ 1.. = length.saturating_sub(pending.len()) {
            if !self.content.read(pending, missing)? {
                if pending.len() < length {
                    self.content.end(pending);
                }
                break;
            }
        }
        Ok(pending.len() >= length)
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    pub fn file(&self) -> &File {
        self.content.file()
    }

    /// Whether the start of a record has been read, but not its end.
    pub fn has_rest(&self) -> bool {
        !self.cutter.pending.is_empty()
    }

    /// About how many of the file's bytes are in no batch yet.
    pub fn unread(&self) -> u64 {
        let mut file = self.file();
        let (length, position) = (file.metadata().map_or(0, |now| now.len()), file.stream_position().unwrap_or(0));
        length.saturating_sub(position) + self.cutter.pending.len() as u64
    }

    /// Adds whole records to `cut` until it is full, or until the file's end, for which this gives true.
    pub fn read(&mut self, cut: &mut Cut) -> io::Result<bool> {
        loop {
            // The header of CSV is looked for among the first rows, so these are best taken together.
            let needs_head = self.cursor.offset == 0 && matches!(self.framing, Framing::Csv { .. });
            let want = cut.room().clamp(if needs_head { HEAD_BYTES } else { 1 }, BLOCK_BYTES);
            let held = self.cutter.pending.len();
            if self.at_end && held == 0 {
                return Ok(true);
            }
            if cut.room() == 0 {
                return Ok(false);
            }
            if held >= want || self.at_end {
                if let Some(piece) = self.cutter.cut(false) {
                    self.add(piece, cut);
                    continue;
                } else if self.at_end {
                    return Ok(true);
                }
            }
            let pending = &mut self.cutter.pending;
            // Doubling keeps the search for a long record's end linear.
            let count = if held < want { want - held } else { pending.len() };
            cut.reserve(pending, count.min(self.metadata.len() as usize + 1));
            self.at_end = !self.content.read(pending, count)?;
        }
    }

    /// At the end of a finished file, adds its last record even though that has no line ending.
    pub fn read_rest(&mut self, cut: &mut Cut) {
        if self.has_rest() {
            self.content.end(&mut self.cutter.pending);
        }
        while let Some(piece) = self.cutter.cut(true) {
            self.add(piece, cut);
        }
    }

    /// Adds what `span` logged to `cut`; false if the content differs.
    pub fn replay(&mut self, span: &Span, cut: &mut Cut) -> io::Result<bool> {
        while let missing @ 1.. = span.length.saturating_sub(self.cutter.arrived()) {
            if span.exceeds.is_some() {
                self.cutter.drop_middle();
            }
            if !self.fill_to(self.cutter.pending.len() + missing.min(BLOCK_BYTES as u64) as usize)? {
                return Ok(false);
            }
        }
        let piece = self.cutter.take_exactly(span.length, span.exceeds);
        let is_same = Span::checksum(&piece) == span.checksum;
        if is_same {
            self.add(piece, cut);
        }
        Ok(is_same)
    }

    fn add(&mut self, mut piece: Piece, cut: &mut Cut) {
        let (from, bytes) = (self.cursor, &piece.bytes);
        if self.head.len() < HEAD_BYTES {
            let more = bytes.len().min(HEAD_BYTES - self.head.len());
            Arc::make_mut(&mut self.head).extend_from_slice(&bytes[..more]);
            self.cursor.head = xxh3_64(&self.head);
        }
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        self.cursor.tail = xxh3_64(&self.tail);
        self.cursor.offset += piece.length;
        self.cursor.lines += count_lines(bytes);
        self.cursor.mid_line = !matches!(bytes.last(), Some(b'\n' | b'\r'));
        if piece.exceeds.is_some() {
            piece.bytes.truncate(HEAD_BYTES);
            piece.bytes.shrink_to_fit();
        }
        let head = matches!(self.framing, Framing::Csv { .. }).then(|| Arc::clone(&self.head));
        cut.push(&self.name, from, head, Block { piece, origin: Arc::clone(&self.origin), lines: from.lines });
    }

    /// Notes what the file is like, until the next tick.
    pub fn pause(&mut self) {
        self.probe = self.take_probe().ok();
    }

    /// False if the file was cut short or written over since the pause.
    pub fn resume(&mut self) -> bool {
        self.at_end = false;
        self.probe.is_some() && self.probe == self.take_probe().ok()
    }

    /// A hash of the first stored bytes and of the last that were read.
    fn take_probe(&self) -> io::Result<u64> {
        let (mut file, mut bytes) = (self.file(), [0; 2 * TAIL_BYTES]);
        let position = file.stream_position()?;
        let length = position.min(TAIL_BYTES as u64);
        for (start, half) in [0, position - length].into_iter().zip(bytes.chunks_mut(TAIL_BYTES)) {
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut half[..length as usize])?;
        }
        Ok(xxh3_64(&bytes))
    }
}
