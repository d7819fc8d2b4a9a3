//! A followed log, and the files that rotation makes of it.
//!
//! A file is recognised by its content, since inodes are used again and rotation may copy or compress it.

use std::cmp::Reverse;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cut::{Cut, Span};
use super::listing::{metadata, unless_missing};
use super::reader::{Cursor, FileId, Reader, Settings, has_settled, modified};
use crate::connectors::files::cannot;
use crate::{Result, Run};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    cursor: Cursor,
    id: FileId,
    /// Rotated files that were last written before this time have been dealt with.
    pub since: u64,
}

pub struct Log {
    path: PathBuf,
    settings: Settings,
    /// Whether the run ends at the log's end, and so does not wait for late writes to a rotated file.
    is_snapshot: bool,
    /// Whether no later run will go on from there either, and so a last line need not end.
    is_final: bool,
    pub progress: Progress,
    reader: Option<Reader>,
    pub is_caught_up: bool,
}

type Candidate = (PathBuf, Metadata);

impl Log {
    pub fn open(path: &Path, settings: Settings, run: &Run, saved: Option<Progress>) -> Result<Self> {
        let (progress, is_snapshot) = (saved.unwrap_or_default(), run.until_caught_up);
        let is_final = is_snapshot && run.checkpoint.is_none();
        let mut log = Self {
            path: path.to_owned(),
            settings,
            is_snapshot,
            is_final,
            progress,
            reader: None,
            is_caught_up: false,
        };
        match metadata(path)? {
            Some(found) if !found.is_file() => return Err(cannot("follow", path)("it is not a file")),
            None if is_snapshot && saved.is_none() => return Err(cannot("follow", path)("there is no such file")),
            None => tracing::warn!("waiting for {} to appear", path.display()),
            Some(_) => {}
        }
        let newest = log.rotated()?.last().map_or(0, |(_, metadata)| modified(metadata));
        log.progress.since = saved.map_or(newest, |saved| saved.since);
        Ok(log)
    }

    pub fn cut(&mut self, cut: &mut Cut) -> Result<()> {
        let held = self.reader.take().and_then(|mut reader| reader.resume().then_some(reader));
        let Some(mut reader) = held.map_or_else(|| self.locate(), |reader| Ok(Some(reader)))? else {
            self.is_caught_up = true;
            return Ok(());
        };
        loop {
            // Taken first, so that a file that has settled is read to its very end.
            let before = reader.file().metadata().map_err(cannot("read", &reader.path))?;
            self.is_caught_up = reader.read(cut).map_err(cannot("read", &reader.path))?;
            self.note(&reader, &before);
            let is_live = metadata(&self.path)?.is_some_and(|live| FileId::of(&live) == self.progress.id);
            if !self.is_caught_up || is_live || !(self.is_snapshot || has_settled(&before, self.settings.settle)) {
                break;
            }
            let Some(next) = self.successor()? else { break };
            reader.read_rest(cut);
            self.progress = Progress { since: self.progress.since.max(modified(&before)), ..Progress::default() };
            reader = next;
        }
        if self.is_final && self.is_caught_up {
            reader.read_rest(cut);
        }
        self.keep(reader);
        Ok(())
    }

    /// What is left of the file in hand and of the live one. Rotated files between the two are not looked for.
    pub fn unread(&self) -> u64 {
        let live = metadata(&self.path).ok().flatten();
        let (length, is_begun) = live.map_or((0, false), |live| (live.len(), FileId::of(&live) == self.progress.id));
        match &self.reader {
            Some(reader) => reader.unread() + if is_begun { 0 } else { length },
            None => length.saturating_sub(if is_begun { self.progress.cursor.offset } else { 0 }),
        }
    }

    pub fn replay(&mut self, span: &Span, cut: &mut Cut) -> Result<bool> {
        let mut held = self.reader.take().filter(|reader| reader.cursor() == span.from);
        let mut candidates = if held.is_some() && span.from.offset > 0 { Vec::new() } else { self.all()? };
        loop {
            if let Some(mut reader) = held.take()
                && reader.replay(span, cut).map_err(cannot("read", &reader.path))?
            {
                self.progress.cursor = reader.cursor();
                self.progress.id = FileId::of(&reader.metadata);
                self.keep(reader);
                return Ok(true);
            }
            let Some((path, _)) = candidates.pop() else { return Ok(false) };
            held = self.with(&path, |reader| reader.at(&span.from))?.flatten();
        }
    }

    fn note(&mut self, reader: &Reader, metadata: &Metadata) {
        self.progress.cursor = reader.cursor();
        self.progress.id = FileId::of(metadata);
        if reader.cursor().offset > 0 {
            self.progress.since = self.progress.since.max(modified(metadata));
        }
    }

    /// A file of which nothing has been read cannot be recognised, so it is looked for anew on each tick.
    fn keep(&mut self, mut reader: Reader) {
        reader.pause();
        self.reader = Some(reader).filter(|reader| reader.cursor().offset > 0);
        if self.reader.is_none() {
            self.progress.id = FileId::default();
        }
    }

    /// Finds the file that was being read, or else the one after it.
    fn locate(&mut self) -> Result<Option<Reader>> {
        let Progress { cursor, id, .. } = self.progress;
        if cursor.offset == 0 {
            return self.successor();
        }
        let mut candidates = self.all()?;
        candidates.sort_by_key(|(_, metadata)| FileId::of(metadata) == id);
        for (path, _) in candidates.iter().rev() {
            if let Some(reader) = self.with(path, |reader| reader.at(&cursor))?.flatten() {
                return Ok(Some(reader));
            }
        }
        let next = self.successor()?;
        if next.is_some() {
            let (path, lines) = (self.path.display(), cursor.lines);
            tracing::warn!("{path} was truncated or deleted with no copy left; any lines after line {lines} are lost");
        }
        Ok(next)
    }

    /// Opens the file that was written after the one in `progress`, once it has content: until then the writer may
    /// still have the old one open.
    fn successor(&self) -> Result<Option<Reader>> {
        let (Progress { cursor, id, since }, rotated) = (self.progress, self.rotated()?);
        let mut current = rotated.iter().rposition(|(_, metadata)| id.1 != 0 && FileId::of(metadata) == id);
        for (index, (path, _)) in rotated.iter().enumerate().rev().filter(|_| cursor.offset > 0) {
            if current.is_none() && self.with(path, |mut reader| reader.starts_like(&cursor))? == Some(true) {
                current = Some(index);
            }
        }
        let later = match current {
            Some(index) => rotated.get(index + 1),
            None => rotated.iter().find(|(_, metadata)| modified(metadata) > since),
        };
        let next = self.with(later.map_or(&self.path, |(path, _)| path), Ok)?;
        // A rotation since the listing has given the names to other files.
        let ids = |files: &[Candidate]| files.iter().map(|(_, metadata)| FileId::of(metadata)).collect::<Vec<_>>();
        let is_steady = ids(&self.rotated()?) == ids(&rotated);
        Ok(next.filter(|next| is_steady && next.metadata.len() > 0))
    }

    /// Opens a file for `work`; `None` if it is gone.
    fn with<T>(&self, path: &Path, work: impl FnOnce(Reader) -> io::Result<T>) -> Result<Option<T>> {
        let reader = Reader::open(path, path.file_name().unwrap_or_default().to_owned(), &self.settings);
        unless_missing(reader.and_then(work)).map_err(cannot("read", path))
    }

    /// The rotated files and then the log itself.
    fn all(&self) -> Result<Vec<Candidate>> {
        let mut files = self.rotated()?;
        files.extend(metadata(&self.path)?.map(|metadata| (self.path.clone(), metadata)));
        Ok(files)
    }

    /// The rotated files that have content, oldest first.
    fn rotated(&self) -> Result<Vec<Candidate>> {
        let folder = self.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let log = self.path.file_name().unwrap_or_default().to_string_lossy();
        let mut files = Vec::new();
        for entry in fs::read_dir(folder).map_err(cannot("list", folder))? {
            let path = entry.map_err(cannot("list", folder))?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(number) = rotation_number(&log, &name) else { continue };
            // While a file is being compressed, both forms exist.
            let is_twin = name.ends_with(".gz") && path.with_extension("").exists();
            if let Some(found) = metadata(&path)?.filter(|found| found.is_file() && found.len() > 0 && !is_twin) {
                files.push((modified(&found), Reverse(number), (path, found)));
            }
        }
        files.sort_by(|a, b| (a.0, a.1, &a.2.0).cmp(&(b.0, b.1, &b.2.0)));
        Ok(files.into_iter().map(|(_, _, file)| file).collect())
    }
}

/// Whether `name` is that of a rotated `log`: `app.log.1`, `app.log-20270104.gz`, `app.1.log` or `app-2027-01-04.log`.
/// Gives the number, or 0 for a date. `app-1.log` is more likely another program's log.
fn rotation_number(log: &str, name: &str) -> Option<u32> {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    let (stem, extension) = log.split_at(log.rfind('.').unwrap_or(log.len()));
    let added = name.strip_prefix(log).or_else(|| name.strip_prefix(stem)?.strip_suffix(extension))?;
    let is_date = added.bytes().filter(u8::is_ascii_digit).count() >= 8
        && added.starts_with(['.', '-', '_'])
        && added.bytes().all(|byte| byte.is_ascii_digit() || b".-_T:".contains(&byte));
    if is_date { Some(0) } else { added.strip_prefix('.')?.parse().ok() }
}
