//! How a directory or a log becomes batches, positions and logged ranges.

use std::ffi::OsString;
use std::mem;

use encoding_rs::Encoding;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cut::{Cut, Place, Span};
use super::directory::{Directory, Known};
use super::log::{Log, Progress};
use super::{FileSource, Options};
use crate::connectors::files::csv::Csv;
use crate::connectors::lines::{BLOCK_BYTES, Blocks, Lines};
use crate::decode::Decode;
use crate::status::{self, Lag, Unit};
use crate::{Batch, DeadLetter, Error, Input, Request, Result, Run, Saved, Source, SourcePartition};

pub enum Files {
    Directory(Box<Directory>),
    Log(Box<Log>),
    /// A log that process 0 follows.
    Elsewhere,
}

/// A variant's name carries the version of its form.
#[derive(Serialize, Deserialize)]
enum Position<D = Vec<(OsString, Known)>> {
    DirectoryV1(D),
    LogV1(Progress),
}

#[derive(Serialize, Deserialize)]
enum Range {
    SpansV1 { spans: Vec<Span>, since: u64 },
}

impl<F: Format> FileSource<F> {
    fn files(&mut self) -> Result<&mut Files> {
        self.files.as_mut().ok_or_else(not_open)
    }

    fn batch(&mut self, cut: Cut, is_full: bool) -> FileBatch<F> {
        self.spare = cut.spare;
        let since = if let Some(Files::Log(log)) = &self.files { log.progress.since } else { 0 };
        let mut blocks = Blocks::new(&self.format, self.options.settings.framing, cut.blocks, is_full);
        for (records, place) in blocks.records.iter_mut().zip(&cut.places) {
            *records = records.saturating_sub(usize::from(place.from.offset == 0 && self.format.has_header()));
        }
        // A log goes on in time through its rotations, but a directory's files may each cover the same hours.
        let source = match &self.files {
            Some(Files::Log(_)) => Some(SourcePartition::ordered("", !is_full)),
            Some(Files::Directory(_)) => Some(SourcePartition::unordered("", !is_full)),
            Some(Files::Elsewhere) | None => None,
        };
        FileBatch { blocks, source, places: cut.places, since }
    }
}

fn not_open() -> Error {
    Error::new("the file source was not opened")
}

/// One batch of a [`FileSource`].
pub struct FileBatch<F> {
    blocks: Blocks<F>,
    places: Vec<Place>,
    since: u64,
    source: Option<SourcePartition>,
}

impl<F: Send + Sync> Batch for FileBatch<F> {
    fn partitions(&self) -> usize {
        self.blocks.partitions()
    }

    fn records(&self, partition: usize) -> usize {
        self.blocks.records(partition)
    }

    fn is_full(&self) -> bool {
        self.blocks.is_full()
    }

    fn spans(&self) -> Vec<status::Span> {
        let mut blocks = self.blocks.blocks.iter();
        let span = |places: &[Place]| {
            let (partition, start) = (places[0].name.to_string_lossy().into_owned(), places[0].from.offset);
            let length: u64 = blocks.by_ref().take(places.len()).map(|block| block.piece.length).sum();
            status::Span { partition, start, end: start + length, unit: Unit::Bytes }
        };
        self.places.chunk_by(|a, b| a.name == b.name && a.from.offset < b.from.offset).map(span).collect()
    }

    fn source_partitions(&self) -> Vec<SourcePartition> {
        Vec::from_iter(self.source.clone())
    }
}

/// What a format does when a batch is cut.
#[diagnostic::on_unimplemented(
    message = "this file source has no format",
    note = "choose one, such as `.text()`, `.json()` or `.csv()`"
)]
pub trait Format: Send + Sync {
    /// Whether a file's first row is not a record.
    fn has_header(&self) -> bool {
        false
    }
}

impl<D: Send + Sync> Format for Lines<D> {}

impl Format for Csv {
    fn has_header(&self) -> bool {
        !self.is_headless
    }
}

impl<F: Format> Input for FileSource<F> {
    type Batch = FileBatch<F>;

    const SPREAD: bool = true;

    fn open(&mut self, run: &Run, position: Option<Saved>) -> Result<()> {
        let Options { path, is_log, endings, encoding, settings } = &mut self.options;
        if let Some(label) = encoding {
            let unknown = || Error::new(format_args!("`{label}` is not the name of an encoding"));
            settings.encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)?;
        }
        let foreign =
            || Error::new(format_args!("the checkpoint is of another kind of source than {}", path.display()));
        let position = position.map(|saved| saved.read::<Position>().map_err(|_| foreign())).transpose()?;
        let directory = |files| Directory::open(path, endings, *settings, run, files).map(Box::new);
        let log = |progress| Log::open(path, *settings, run, progress).map(Box::new);
        self.files = Some(match (position, *is_log) {
            (_, true) if run.process.index > 0 => Files::Elsewhere,
            (None, false) => Files::Directory(directory(Vec::new())?),
            (None, true) => Files::Log(log(None)?),
            (Some(Position::DirectoryV1(files)), false) => Files::Directory(directory(files)?),
            (Some(Position::LogV1(progress)), true) => Files::Log(log(Some(progress))?),
            _ => return Err(foreign()),
        });
        Ok(())
    }

    fn confer(&mut self, _: &Request, all: impl FnMut(Saved) -> Result<Vec<Saved>>) -> Result<()> {
        if let Files::Directory(directory) = self.files()? { directory.confer(all) } else { Ok(()) }
    }

    fn next_batch(&mut self, request: &Request) -> Result<Self::Batch> {
        let mut cut = Cut::new(request.max_bytes, mem::take(&mut self.spare));
        match self.files()? {
            Files::Directory(directory) => directory.cut(&mut cut)?,
            Files::Log(log) => log.cut(&mut cut)?,
            Files::Elsewhere => {}
        }
        Ok(self.batch(cut, !self.is_caught_up()))
    }

    fn can_cut_again(&self) -> bool {
        true
    }

    fn is_caught_up(&self) -> bool {
        match &self.files {
            Some(Files::Directory(directory)) => directory.is_caught_up(),
            Some(Files::Log(log)) => log.is_caught_up,
            Some(Files::Elsewhere) => true,
            None => false,
        }
    }

    fn lag(&mut self) -> Vec<Lag> {
        let behind = match &mut self.files {
            Some(Files::Directory(directory)) => directory.unread(),
            Some(Files::Log(log)) => log.unread(),
            Some(Files::Elsewhere) | None => return Vec::new(),
        };
        vec![Lag { partition: self.options.path.display().to_string(), behind, unit: Unit::Bytes }]
    }

    fn completed(&mut self, batch: Self::Batch) -> Result<()> {
        let buffers = batch.blocks.blocks.into_iter().map(|block| block.piece.bytes);
        self.spare = buffers.filter(|buffer| (BLOCK_BYTES..2 * BLOCK_BYTES).contains(&buffer.capacity())).collect();
        Ok(())
    }

    fn position(&self) -> Result<Saved> {
        Saved::new(&match self.files.as_ref().ok_or_else(not_open)? {
            Files::Directory(directory) => Position::DirectoryV1(directory.position()),
            Files::Log(log) => Position::LogV1(log.progress),
            Files::Elsewhere => Position::DirectoryV1(Vec::new()),
        })
    }

    fn merge(&self, positions: Vec<Saved>) -> Result<Saved> {
        let mut files = Vec::new();
        for position in positions {
            match position.read::<Position>()? {
                Position::DirectoryV1(share) => files.extend(share),
                Position::LogV1(_) => return Ok(position),
            }
        }
        Saved::new(&Position::DirectoryV1(files))
    }

    fn range(&self, FileBatch { blocks, places, since, .. }: &Self::Batch) -> Result<Option<Saved>> {
        let spans = (&blocks.blocks, places).into_par_iter().map(|(block, place)| Span {
            name: place.name.clone(),
            from: place.from,
            length: block.piece.length,
            exceeds: block.piece.exceeds,
            checksum: Span::checksum(&block.piece),
        });
        (!places.is_empty()).then(|| Saved::new(&Range::SpansV1 { spans: spans.collect(), since: *since })).transpose()
    }

    fn replay(&mut self, range: &Saved) -> Result<Self::Batch> {
        let Range::SpansV1 { spans, since } = range.read()?;
        let mut cut = Cut::new(usize::MAX, Vec::new());
        for span in &spans {
            let is_same = match self.files()? {
                Files::Directory(directory) => directory.replay(span, &mut cut)?,
                Files::Log(log) => {
                    log.progress.since = since;
                    log.replay(span, &mut cut)?
                }
                Files::Elsewhere => false,
            };
            if !is_same {
                let Options { path, is_log, .. } = &self.options;
                let file = if *is_log { path.with_file_name(&span.name) } else { path.join(&span.name) };
                return Err(Error::new(format_args!(
                    "{} is gone or has changed, but recovery must read it again from line {}, since no checkpoint was \
                     taken after that was read: put the file back as it was, and archive it after the next checkpoint \
                     or a graceful stop",
                    file.display(),
                    span.from.lines + 1
                )));
            }
        }
        Ok(self.batch(cut, false))
    }

    fn checkpointed(&mut self, position: &Saved) -> Result<()> {
        if let Files::Directory(directory) = self.files()?
            && directory.awaits_checkpoint()
            && let Position::DirectoryV1(files) = position.read::<Position>()?
        {
            directory.checkpointed(&files);
        }
        Ok(())
    }
}

/// Adds the way out to a record that was rejected for not being UTF-8.
#[cold]
fn with_advice(mut letter: DeadLetter) -> DeadLetter {
    if str::from_utf8(&letter.bytes).is_err_and(|error| error.to_string() == letter.error) {
        letter.error += "; if the file is not UTF-8, name its encoding, as in `.encoding(\"windows-1252\")`";
    }
    letter
}

impl<'b, T, D: Decode<'b, T> + Send + Sync> Source<'b, T> for FileSource<Lines<D>> {
    #[inline]
    fn read(
        batch: &'b Self::Batch,
        partition: usize,
        emit: impl FnMut(T),
        mut reject: impl FnMut(DeadLetter),
    ) -> Result<()> {
        batch.blocks.read(partition, emit, |letter| reject(with_advice(letter)));
        Ok(())
    }
}

impl<'b, T: Deserialize<'b>> Source<'b, T> for FileSource<Csv> {
    #[inline]
    fn read(
        FileBatch { blocks, places, .. }: &'b Self::Batch,
        partition: usize,
        mut emit: impl FnMut(T),
        mut reject: impl FnMut(DeadLetter),
    ) -> Result<()> {
        let (scratch, mut reject) = (blocks.arena.scratch(), |letter| reject(with_advice(letter)));
        for index in blocks.partitions[partition].clone() {
            let Place { from, head, .. } = &places[index];
            let head = head.as_deref().map_or(&[][..], Vec::as_slice);
            blocks.format.read(&blocks.blocks[index], from.offset, head, &scratch, &mut emit, &mut reject)?;
        }
        Ok(())
    }
}
