//! Lists a directory and those below it, no more often than it changes.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::reader::modified;
use crate::connectors::files::cannot;
use crate::{Error, Result};

/// How programs name a file that they are still writing.
const UNFINISHED: [&str; 7] = ["._COPYING_", ".tmp", ".part", ".partial", ".filepart", ".crdownload", "~"];
/// Some file systems keep times in steps of two seconds, so a change within that time may not show.
const TIME_STEP: Duration = Duration::from_secs(3);

pub struct Listing {
    root: PathBuf,
    endings: Vec<String>,
    /// With the times at which they last changed.
    folders: Vec<(PathBuf, u64)>,
    last_change: Instant,
    /// Whether the last listing was made so long after the last change that it missed nothing.
    is_certain: bool,
    not_before: Instant,
}

impl Listing {
    pub fn new(root: &Path, endings: &[String]) -> Self {
        let (root, endings, now) = (root.to_owned(), endings.to_vec(), Instant::now());
        Self { root, endings, folders: Vec::new(), last_change: now, is_certain: false, not_before: now }
    }

    /// Fails if the root is a file, or if a checkpoint's files would be listed.
    pub fn check(&self, checkpoint: Option<&Path>) -> Result<()> {
        let Ok(root) = self.root.canonicalize() else { return Ok(()) };
        let checkpoint = checkpoint.and_then(|path| path.canonicalize().ok()).filter(|_| self.endings.is_empty());
        let problem = if root.is_file() {
            "is a file: give `files::source` its directory, or read it with `files::follow`"
        } else if checkpoint
            .is_some_and(|path| path.strip_prefix(&root).is_ok_and(|below| below.iter().all(is_visible)))
        {
            "holds the checkpoint, which would be read as input: keep that elsewhere"
        } else {
            return Ok(());
        };
        Err(Error::new(format_args!("{} {problem}", self.root.display())))
    }

    pub fn distrust(&mut self) {
        self.is_certain = false;
    }

    pub fn is_due(&self) -> bool {
        let has_changed =
            |(folder, time): &(PathBuf, u64)| !fs::metadata(folder).is_ok_and(|now| modified(&now) == *time);
        Instant::now() >= self.not_before && (!self.is_certain || self.folders.iter().any(has_changed))
    }

    /// Each file's path below the root, and a number that changes when another file takes the name.
    pub fn list(&mut self) -> Result<Vec<(OsString, u64)>> {
        let (started, mut files, mut folders) = (Instant::now(), Vec::new(), Vec::new());
        let mut below = vec![PathBuf::new()];
        while let Some(relative) = below.pop() {
            let folder = self.root.join(&relative);
            let mut list = || -> io::Result<()> {
                folders.push((folder.clone(), modified(&fs::metadata(&folder)?)));
                for entry in fs::read_dir(&folder)? {
                    let entry = entry?;
                    let name = entry.file_name();
                    match if is_visible(&name) { file_type(&entry)? } else { None } {
                        Some(kind) if kind.is_dir() => below.push(relative.join(name)),
                        Some(kind) if kind.is_file() && self.is_wanted(&name) => {
                            files.push((relative.join(name).into(), inode(&entry)));
                        }
                        _ => {}
                    }
                }
                Ok(())
            };
            match list() {
                Err(error) if error.kind() == io::ErrorKind::NotFound && relative != Path::new("") => {}
                outcome => outcome.map_err(cannot("list", &folder))?,
            }
        }
        if folders != self.folders {
            (self.folders, self.last_change) = (folders, Instant::now());
        }
        self.is_certain = started.saturating_duration_since(self.last_change) > TIME_STEP;
        // A large directory that keeps changing gets a tenth of the time.
        self.not_before = if files.len() > 1000 { started + started.elapsed() * 10 } else { started };
        Ok(files)
    }

    fn is_wanted(&self, name: &OsStr) -> bool {
        let name = name.as_encoded_bytes();
        let matches = |ending: &String| {
            name.len().checked_sub(ending.len()).is_some_and(|at| name[at..].eq_ignore_ascii_case(ending.as_bytes()))
        };
        self.endings.is_empty() || self.endings.iter().any(matches)
    }
}

/// `None` for a file that is not there.
pub fn metadata(path: &Path) -> Result<Option<Metadata>> {
    unless_missing(fs::metadata(path)).map_err(cannot("read", path))
}

pub fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    outcome.map(Some).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

fn is_visible(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    !matches!(name, [b'.' | b'_', ..] | [b'~', b'$', ..])
        && !UNFINISHED.iter().any(|end| name.ends_with(end.as_bytes()))
}

/// The type of a file or of what it links to.
fn file_type(entry: &DirEntry) -> io::Result<Option<fs::FileType>> {
    unless_missing(entry.file_type().and_then(|kind| match kind.is_symlink() {
        true => fs::metadata(entry.path()).map(|target| target.file_type()),
        false => Ok(kind),
    }))
}

#[cfg(unix)]
fn inode(entry: &DirEntry) -> u64 {
    std::os::unix::fs::DirEntryExt::ino(entry)
}

#[cfg(not(unix))]
fn inode(entry: &DirEntry) -> u64 {
    entry.metadata().map_or(0, |metadata| super::reader::FileId::of(&metadata).1)
}
