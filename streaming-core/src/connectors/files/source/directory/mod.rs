//! A watched directory: which of its files have been read, and how far.

mod sharing;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{io, mem};

use serde::{Deserialize, Serialize};

use self::sharing::{News, Sharing};
use super::cut::{Cut, Span};
use super::listing::{Listing, metadata, unless_missing};
use super::reader::{Cursor, FileId, Reader, Settings, has_settled, modified};
use crate::connectors::files::cannot;
use crate::{Error, Result, Run};

/// How many files a replay keeps open.
const MOST_REPLAYING: usize = 64;

/// A file's size and time of modification.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Stamp(u64, u64);

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self(metadata.len(), modified(metadata))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Known {
    cursor: Cursor,
    id: FileId,
    /// The file as it was when it had been read to its end.
    done: Option<Stamp>,
    /// Whether it has taken a new name since it was read. Other content under a new name is a new delivery.
    is_renamed: bool,
    /// What the listing said of it.
    #[serde(skip)]
    listed: Option<u64>,
    /// Whether it has been read to its end, and the user is yet to hear that a checkpoint holds this.
    #[serde(skip)]
    awaits_checkpoint: bool,
    /// Its length while it waits to be read, if that has been looked up.
    #[serde(skip)]
    length: Option<u64>,
}

pub struct Directory {
    root: PathBuf,
    settings: Settings,
    /// Whether the run takes only what exists at its start, as it is.
    is_snapshot: bool,
    listing: Listing,
    files: BTreeMap<OsString, Known>,
    /// Files that the last listing lost, and that a rename may bring back.
    departed: HashMap<FileId, Known>,
    queue: BTreeSet<OsString>,
    /// Files that stop in the middle of a record, with the stamp to wait for a change of, if that is worth a new try.
    waiting: BTreeMap<OsString, Option<Stamp>>,
    reader: Option<Reader>,
    /// The files that a replay has read from lately, since it may alternate between those of several processes.
    replaying: Vec<Reader>,
    sharing: Sharing,
    /// The last file that was checked for changes, and when.
    patrol: (OsString, Instant),
}

impl Directory {
    pub fn open(
        root: &Path,
        endings: &[String],
        settings: Settings,
        run: &Run,
        files: Vec<(OsString, Known)>,
    ) -> Result<Self> {
        let (sharing, listing) = (Sharing::new(run.process), Listing::new(root, endings));
        listing.check(run.checkpoint_path.as_deref())?;
        let mut directory = Self {
            root: root.to_owned(),
            settings,
            is_snapshot: run.until_caught_up,
            listing,
            files: files.into_iter().filter(|(name, _)| sharing.lists() || sharing.is_ours(name)).collect(),
            departed: HashMap::new(),
            queue: BTreeSet::new(),
            waiting: BTreeMap::new(),
            reader: None,
            replaying: Vec::new(),
            sharing,
            patrol: (OsString::new(), Instant::now()),
        };
        if directory.sharing.is_alone() {
            directory.scan()?;
        }
        Ok(directory)
    }

    pub fn position(&self) -> Vec<(&OsString, &Known)> {
        self.files.iter().filter(|(name, known)| known.cursor.offset > 0 && self.sharing.is_ours(name)).collect()
    }

    pub fn awaits_checkpoint(&self) -> bool {
        self.files.values().any(|known| known.awaits_checkpoint)
    }

    /// Tells the user which files recovery no longer needs, given the position in a durable checkpoint.
    pub fn checkpointed(&mut self, position: &[(OsString, Known)]) {
        for (name, saved) in position.iter().filter(|(_, saved)| saved.done.is_some()) {
            let known = self.files.get_mut(name).filter(|known| known.done == saved.done);
            if known.is_some_and(|known| mem::take(&mut known.awaits_checkpoint)) {
                tracing::info!("{} is read and checkpointed: it may be archived", self.root.join(name).display());
            }
        }
    }

    pub fn is_caught_up(&self) -> bool {
        self.reader.is_none() && self.queue.is_empty() && self.sharing.is_settled()
    }

    /// About how many stored bytes are in no batch yet.
    pub fn unread(&mut self) -> u64 {
        let mut unread = self.reader.as_ref().map_or(0, Reader::unread);
        for name in self.queue.iter().filter(|&name| self.reader.as_ref().is_none_or(|reader| reader.name != *name)) {
            let Some(known) = self.files.get_mut(name) else { continue };
            let look_up = || metadata(&self.root.join(name)).ok().flatten().map_or(0, |found| found.len());
            unread += known.length.get_or_insert_with(look_up).saturating_sub(known.cursor.offset);
        }
        unread
    }

    pub fn cut(&mut self, cut: &mut Cut) -> Result<()> {
        self.replaying.clear();
        if !self.is_snapshot {
            if self.sharing.is_alone() && self.listing.is_due() {
                self.scan()?;
            }
            self.check_for_changes()?;
        }
        if let Some(changed) = self.reader.take_if(|reader| !reader.resume()) {
            self.queue.insert(changed.name);
        }
        while cut.room() > 0 {
            if let Some(reader) = self.reader.take() {
                self.sharing.touch(&reader.name);
                self.read(reader, cut)?;
            } else if let Some(name) = self.queue.pop_first() {
                self.sharing.touch(&name);
                self.reader = self.start(&name)?;
            } else {
                break;
            }
        }
        self.reader.iter_mut().for_each(Reader::pause);
        Ok(())
    }

    pub fn replay(&mut self, span: &Span, cut: &mut Cut) -> Result<bool> {
        let path = self.root.join(&span.name);
        self.replaying.extend(self.reader.take());
        let held = self.replaying.extract_if(.., |reader| reader.name == span.name).last();
        let held = held.filter(|reader| reader.cursor() == span.from);
        self.replaying.drain(..self.replaying.len().saturating_sub(MOST_REPLAYING));
        let replay = || -> io::Result<_> {
            let reader = match held {
                Some(reader) => Some(reader),
                None => Reader::open(&path, span.name.clone(), &self.settings)?.at(&span.from)?,
            };
            let Some(mut reader) = reader else { return Ok(None) };
            Ok(reader.replay(span, cut)?.then_some(reader))
        };
        let Some(mut reader) = unless_missing(replay()).map_err(cannot("read", &path))?.flatten() else {
            return Ok(false);
        };
        let known = Known { cursor: reader.cursor(), id: FileId::of(&reader.metadata), ..Known::default() };
        self.files.insert(span.name.clone(), known);
        self.queue.insert(span.name.clone());
        self.sharing.touch(&span.name);
        reader.pause();
        self.reader = Some(reader);
        Ok(true)
    }

    /// Queues what is new, forgets what is gone, and lets a renamed file keep its cursor.
    fn scan(&mut self) -> Result<()> {
        let mut listed = self.listing.list()?;
        listed.sort_unstable();
        let (mut departed, mut arrivals) = (HashMap::new(), Vec::new());
        let mut before = mem::take(&mut self.files).into_iter().peekable();
        let mut files = Vec::with_capacity(listed.len());
        for (name, number) in listed {
            while let Some((gone, known)) = before.next_if(|(other, _)| *other < name) {
                self.depart(gone, known, &mut departed);
            }
            let known = before.next_if(|(other, _)| *other == name).map(|(_, known)| known);
            match known {
                Some(known) if known.listed == Some(number) => files.push((name, known)),
                _ => {
                    departed.extend(known.clone().map(|known| (known.id, known)));
                    arrivals.push((name, number, known));
                }
            }
        }
        before.for_each(|(gone, known)| self.depart(gone, known, &mut departed));

        for (name, number, namesake) in arrivals {
            let Some(metadata) = metadata(&self.root.join(&name))? else {
                self.forget(name);
                continue;
            };
            let (id, stamp) = (FileId::of(&metadata), Some(Stamp::of(&metadata)));
            let moved = departed.remove(&id).or_else(|| self.departed.remove(&id));
            // Without a time of birth, a new file that was given a used inode has the id of the old one.
            let moved = moved.filter(|moved| moved.cursor.offset > 0 && (id.1 != 0 || moved.done == stamp));
            if namesake.as_ref().is_some_and(|old| old.id != id && old.done.is_none()) {
                tracing::warn!("{} was replaced before it had been read", self.root.join(&name).display());
            }
            let mut known = match (namesake, moved) {
                (Some(same), _) if same.id == id => same,
                (None, Some(moved)) => Known { id, done: None, is_renamed: true, ..moved },
                (Some(_), Some(other)) | (Some(other), None) => Known { id, done: None, is_renamed: false, ..other },
                (None, None) => Known { id, ..Known::default() },
            };
            (known.listed, known.length) = (Some(number), Some(metadata.len()));
            if !self.sharing.is_ours(&name) {
                self.sharing.tell(News::Came {
                    name: name.clone(),
                    known: known.clone(),
                    is_unread: known.done != stamp,
                });
            } else if known.done != stamp {
                self.queue.insert(name.clone());
            }
            files.push((name, known));
        }
        (self.files, self.departed) = (files.into_iter().collect(), departed);
        self.drop_stale_reader();
        Ok(())
    }

    /// A file that was renamed in mid-read goes on under its new name.
    fn drop_stale_reader(&mut self) {
        self.reader
            .take_if(|reader| self.files.get(&reader.name).is_none_or(|now| now.id != FileId::of(&reader.metadata)));
    }

    fn depart(&mut self, name: OsString, known: Known, departed: &mut HashMap<FileId, Known>) {
        if known.done.is_none() {
            tracing::warn!("{} was moved or deleted before it had been read", self.root.join(&name).display());
        }
        self.forget(name);
        departed.insert(known.id, known);
    }

    fn forget(&mut self, name: OsString) {
        self.queue.remove(&name);
        self.waiting.remove(&name);
        if !self.sharing.is_ours(&name) {
            self.sharing.tell(News::Went { name });
        }
    }

    /// Writing to a file leaves its directory as it was, so the files are checked in turn, 2,000 a second.
    fn check_for_changes(&mut self) -> Result<()> {
        for (name, stamp) in mem::take(&mut self.waiting) {
            let Some(now) = metadata(&self.root.join(&name))? else { continue };
            if stamp.is_some_and(|stamp| stamp != Stamp::of(&now)) || has_settled(&now, self.settings.settle) {
                self.queue.insert(name);
            } else {
                self.waiting.insert(name, stamp);
            }
        }
        let (last, since) = mem::replace(&mut self.patrol, (OsString::new(), Instant::now()));
        let count = (since.elapsed().as_millis() as usize * 2).clamp(32, 10_000).min(self.files.len());
        let onwards = self.files.range::<OsString, _>((Bound::Excluded(&last), Bound::Unbounded));
        for (name, known) in onwards.chain(&self.files).take(count) {
            let is_read = known.done.is_some() && self.sharing.is_ours(name);
            if is_read && metadata(&self.root.join(name))?.map(|now| Stamp::of(&now)) != known.done {
                self.queue.insert(name.clone());
            }
            self.patrol.0.clone_from(name);
        }
        Ok(())
    }

    /// Opens a file where it was left.
    fn start(&mut self, name: &OsStr) -> Result<Option<Reader>> {
        let (path, settings) = (self.root.join(name), self.settings);
        let Some(known) = self.files.get_mut(name) else { return Ok(None) };
        let mut start = || {
            let open = || Reader::open(&path, name.to_owned(), &settings);
            let reader = open()?;
            if FileId::of(&reader.metadata) != known.id {
                return Err(io::ErrorKind::NotFound.into());
            }
            match reader.at(&known.cursor)? {
                Some(reader) => Ok(reader),
                None if known.is_renamed || settings.rereads_replaced => {
                    known.cursor = Cursor::default();
                    open()
                }
                None => Err(changed(&known.cursor)),
            }
        };
        match start() {
            Ok(reader) => {
                (known.done, known.is_renamed, known.length) = (None, false, None);
                self.sharing.found(name);
                Ok(Some(reader))
            }
            // It was moved or replaced since the listing, and the next one sorts that out.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                known.listed = None;
                let id = known.id;
                self.miss(name, id).map(|()| None)
            }
            Err(error) => self.wait_or_fail(name, error).map(|()| None),
        }
    }

    fn read(&mut self, mut reader: Reader, cut: &mut Cut) -> Result<()> {
        let (before, mut stamp) = (reader.cursor(), Some(Stamp::of(&reader.metadata)));
        let outcome = reader.read(cut);
        if before.mid_line && (reader.cursor() != before || reader.has_rest()) {
            return Err(Error::new(format_args!(
                "{} grew after its last line, which had no line ending, was read as whole; move it out of the \
                 directory, and write files under a hidden name first or set a longer `settle`",
                reader.path.display()
            )));
        }
        if matches!(outcome, Ok(true)) {
            let now = || reader.file().metadata().map_err(cannot("read", &reader.path));
            if !reader.has_rest() || self.is_snapshot || has_settled(&now()?, self.settings.settle) {
                reader.read_rest(cut);
            } else {
                self.waiting.insert(reader.name.clone(), stamp.take());
            }
        }
        if let Some(known) = self.files.get_mut(&reader.name) {
            (known.cursor, known.done) = (reader.cursor(), stamp.filter(|_| matches!(outcome, Ok(true))));
            known.awaits_checkpoint = known.done.is_some();
        }
        match outcome {
            Ok(true) => drop(self.queue.remove(&reader.name)),
            Ok(false) => self.reader = Some(reader),
            Err(error) => self.wait_or_fail(&reader.name, error)?,
        }
        Ok(())
    }

    /// A gzip file that stops short may still be arriving. Each new try unpacks it from its start, so it gets just one.
    fn wait_or_fail(&mut self, name: &OsStr, error: io::Error) -> Result<()> {
        let path = self.root.join(name);
        let is_young = metadata(&path)?.is_some_and(|now| !has_settled(&now, self.settings.settle));
        if error.kind() != io::ErrorKind::UnexpectedEof || self.is_snapshot || !is_young {
            return Err(cannot("read", &path)(error));
        }
        self.waiting.insert(name.to_owned(), None);
        Ok(())
    }
}

/// Either guess could be wrong without a sign: to read it again counts its records twice, and to skip it loses them.
fn changed(cursor: &Cursor) -> io::Error {
    let line = cursor.lines + u64::from(cursor.mid_line);
    io::Error::other(format!(
        "it was replaced or written over after it had been read up to line {line}, and that part has changed. If it \
         was edited, move it out of the directory, and put only the corrected records and those not yet read into a \
         new file: under a new name, all of it would be counted again. If it is a new delivery, give it a new name, \
         or set `.reread_replaced_files()`"
    ))
}
