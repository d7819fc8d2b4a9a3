//! The checkpoint directory: the only code that knows where checkpoints are kept.

use std::fmt::{self, Display};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// What a file's name ends in until it is whole.
const UNFINISHED: &str = ".new";

/// A file of a checkpoint directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    Manifest,
    Log(u64),
    State(u64),
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let name = match text.split_once('-') {
            Some(("log", number)) => Self::Log(number.parse().ok()?),
            Some(("state", number)) => Self::State(number.parse().ok()?),
            _ => Self::Manifest,
        };
        (name.to_string() == text).then_some(name)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Manifest => f.write_str("checkpoint"),
            Self::Log(number) => write!(f, "log-{number:010}"),
            Self::State(number) => write!(f, "state-{number:010}"),
        }
    }
}

/// A directory that no other run can open while this lives.
pub(super) struct Directory {
    path: PathBuf,
    lock: Option<File>,
}

impl Directory {
    /// Creates the directory if it is missing.
    pub fn lock(path: &Path) -> Result<Self> {
        let open = || {
            let path = std::path::absolute(path)?;
            let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
            fs::create_dir_all(&path)?;
            path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())?;
            let lock = File::options().append(true).create(true).open(path.join("lock"))?;
            match lock.try_lock() {
                Ok(()) => Ok(Self { path, lock: Some(lock) }),
                Err(TryLockError::WouldBlock) => Err(io::Error::other("another run is using it")),
                Err(TryLockError::Error(cause)) => Err(cause),
            }
        };
        open().map_err(|cause| Error::from(cause).context(format!("cannot open the checkpoint in {}", path.display())))
    }

    /// For a process whose cluster holds the lock.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { path: std::path::absolute(path)?, lock: None })
    }

    /// Our finished files, in order.
    pub fn list(&self) -> Result<Vec<Name>> {
        let mut names: Vec<_> = self.entries()?.iter().filter_map(|text| Name::parse(text)).collect();
        names.sort_unstable();
        Ok(names)
    }

    pub fn read(&self, name: Name) -> Result<Vec<u8>> {
        fs::read(self.path_of(name)).map_err(self.cannot("read", name))
    }

    pub fn read_range(&self, name: Name, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        match File::open(self.path_of(name)).and_then(|file| file.read_exact_at(&mut bytes, offset)) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Err(self.damaged(name, "it is cut short")),
            read => read.map(|()| bytes).map_err(self.cannot("read", name)),
        }
    }

    /// Makes or replaces a file durably. After a crash it is either whole or as it was before.
    pub fn write<'a>(&self, name: Name, parts: impl IntoIterator<Item = &'a [u8]>) -> Result<()> {
        let unfinished = self.path.join(format!("{name}{UNFINISHED}"));
        let write = || {
            let mut file = BufWriter::with_capacity(1 << 16, File::create(&unfinished)?);
            parts.into_iter().try_for_each(|part| file.write_all(part))?;
            file.into_inner()?.sync_all()?;
            tracing::trace!(%name, "file written");
            fs::rename(&unfinished, self.path_of(name))?;
            File::open(&self.path)?.sync_all()
        };
        // On a full disk, the space is better given back.
        write().inspect_err(|_| _ = fs::remove_file(&unfinished)).map_err(self.cannot("write", name))
    }

    /// Opens a file to change it in place, and makes what it holds durable.
    pub fn edit(&self, name: Name) -> Result<File> {
        let file = File::options().write(true).open(self.path_of(name));
        file.and_then(|file| file.sync_data().map(|()| file)).map_err(self.cannot("open", name))
    }

    /// Removes those of our files that are unfinished or not `needed`. No write may be under way.
    pub fn retain(&self, needed: impl Fn(Name) -> bool) -> Result<()> {
        for text in self.entries()? {
            let stem = text.strip_suffix(UNFINISHED);
            if let Some(name) = Name::parse(stem.unwrap_or(&text)).filter(|&name| stem.is_some() || !needed(name)) {
                fs::remove_file(self.path.join(&text)).map_err(self.cannot("remove", name))?;
                tracing::trace!(%name, "file removed");
            }
        }
        Ok(())
    }

    pub fn cannot(&self, verb: &str, name: Name) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::from(cause).context(format_args!("cannot {verb} {}", self.path_of(name).display()))
    }

    pub fn damaged(&self, name: Name, how: impl Display) -> Error {
        Error::new(format_args!(
            "the checkpoint file {} is damaged: {how}; put it back from a copy, or start afresh in an empty directory",
            self.path_of(name).display()
        ))
    }

    /// What follows a file's first line, which must name the format that this version writes.
    pub fn after_version<'a>(&self, name: Name, version: &str, bytes: &'a [u8]) -> Result<&'a [u8]> {
        bytes.strip_prefix(version.as_bytes()).ok_or_else(|| {
            let (path, version) = (self.path_of(name), version.trim_end());
            Error::new(format_args!(
                "the checkpoint file {} does not start with `{version}`: it is damaged, or a later version wrote it",
                path.display()
            ))
        })
    }

    fn entries(&self) -> Result<Vec<String>> {
        let list = || -> io::Result<_> {
            fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
        };
        list().map_err(|cause| Error::from(cause).context(format!("cannot list {}", self.path.display())))
    }

    fn path_of(&self, name: Name) -> PathBuf {
        self.path.join(name.to_string())
    }
}

/// Closing would not be enough while a child process that is being started shares the descriptor.
impl Drop for Directory {
    fn drop(&mut self) {
        self.lock.iter().for_each(|lock| _ = lock.unlock());
    }
}
