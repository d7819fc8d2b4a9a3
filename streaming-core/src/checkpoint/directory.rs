//! A checkpoint's files, on a disk or in a bucket: the only code that knows which.

use std::fmt::{self, Display};
use std::io;

use super::disk::Disk;
use super::location::{Kind, Location};
use crate::{Error, Result, Stop};

/// The file that says which run may write.
pub(super) const LOCK: &str = "lock";

/// A file of a checkpoint directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    Manifest,
    Log(u64),
    State(u64),
}

impl Name {
    pub fn parse(text: &str) -> Option<Self> {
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

/// What keeps a checkpoint's files.
pub(super) trait Files: Send + Sync {
    /// Makes this the one run that can write the manifest and the log.
    fn lock(&mut self) -> io::Result<()>;

    /// Our finished files.
    fn list(&self) -> io::Result<Vec<Name>>;

    fn read(&self, name: Name) -> io::Result<Vec<u8>>;

    fn read_range(&self, name: Name, offset: u64, length: u64) -> io::Result<Vec<u8>>;

    /// Makes or replaces a file durably. After a crash it is either whole or as it was before.
    fn write(&self, name: Name, parts: &[&[u8]]) -> io::Result<()>;

    /// Writes a file that is going to grow.
    fn begin(&self, name: Name, header: &[u8]) -> io::Result<Box<dyn Growing>>;

    /// Reads a file that an earlier run began, and makes sure that it will neither shrink nor grow any more.
    fn settle(&self, name: Name) -> io::Result<Vec<u8>>;

    /// Removes these files, and any that are unfinished.
    fn remove(&self, names: &[Name]) -> io::Result<()>;
}

/// A segment of the log that is being written.
pub(super) trait Growing: Send {
    /// Returns once `record` is durable. `header` replaces the file's first bytes, but no sooner than that.
    fn append(&mut self, record: &[u8], header: &[u8]) -> io::Result<()>;

    /// Whether the log had better go on in another file.
    fn is_full(&self) -> bool;
}

/// A checkpoint's files, with errors that name them.
pub(super) struct Directory {
    location: Location,
    files: Box<dyn Files>,
    is_locked: bool,
}

impl Directory {
    /// For the one run that may write the manifest and the log. Creates the directory if it is missing.
    pub fn lock(location: &Location, stop: &Stop) -> Result<Self> {
        let mut this = Self::open(location, stop)?;
        this.files.lock().map_err(cannot_open(location))?;
        Ok(Self { is_locked: true, ..this })
    }

    /// For a process whose cluster holds the lock, or one that only reads. An outage is waited out until `stop`.
    #[cfg_attr(not(feature = "s3"), expect(unused_variables, reason = "a disk has no outages"))]
    pub fn open(location: &Location, stop: &Stop) -> Result<Self> {
        location.check()?;
        let files: Box<dyn Files> = match &location.0 {
            Kind::Disk(path) => Box::new(Disk::new(path).map_err(cannot_open(location))?),
            #[cfg(feature = "s3")]
            Kind::S3(s3) => Box::new(super::s3::Bucket::new(s3, stop).map_err(cannot_open(location))?),
        };
        Ok(Self { location: location.clone(), files, is_locked: false })
    }

    /// Our finished files, in order.
    pub fn list(&self) -> Result<Vec<Name>> {
        let cannot = |cause| Error::from(cause).context(format_args!("cannot list {}", self.location));
        let mut names = self.files.list().map_err(cannot)?;
        names.sort_unstable();
        Ok(names)
    }

    pub fn read(&self, name: Name) -> Result<Vec<u8>> {
        self.files.read(name).map_err(self.cannot("read", name))
    }

    pub fn read_range(&self, name: Name, offset: u64, length: u64) -> Result<Vec<u8>> {
        self.files.read_range(name, offset, length).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged(name, "it is cut short"),
            _ => self.cannot("read", name)(cause),
        })
    }

    /// Reads a segment of the log. The run that has the lock is about to act on it, and so settles it.
    pub fn read_segment(&self, name: Name) -> Result<Vec<u8>> {
        if self.is_locked { self.files.settle(name).map_err(self.cannot("read", name)) } else { self.read(name) }
    }

    pub fn write<'a>(&self, name: Name, parts: impl IntoIterator<Item = &'a [u8]>) -> Result<()> {
        self.files.write(name, &Vec::from_iter(parts)).map_err(self.cannot("write", name))
    }

    pub fn begin(&self, name: Name, header: &[u8]) -> Result<Box<dyn Growing>> {
        self.files.begin(name, header).map_err(self.cannot("write", name))
    }

    /// Removes those of our files that are unfinished or not `needed`. No write may be under way.
    pub fn retain(&self, needed: impl Fn(Name) -> bool) -> Result<()> {
        let names: Vec<_> = self.list()?.into_iter().filter(|&name| !needed(name)).collect();
        let cannot = |cause| Error::from(cause).context(format_args!("cannot remove old files from {}", self.location));
        self.files.remove(&names).map_err(cannot)
    }

    pub fn cannot(&self, verb: &str, name: Name) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::from(cause).context(format_args!("cannot {verb} {}", self.path_of(name)))
    }

    pub fn damaged(&self, name: Name, how: impl Display) -> Error {
        Error::new(format_args!(
            "the checkpoint file {} is damaged: {how}; put it back from a copy, or start afresh in an empty directory",
            self.path_of(name)
        ))
    }

    /// What follows a file's first line, which must name the format that this version writes.
    pub fn after_version<'a>(&self, name: Name, version: &str, bytes: &'a [u8]) -> Result<&'a [u8]> {
        bytes.strip_prefix(version.as_bytes()).ok_or_else(|| {
            let (path, version) = (self.path_of(name), version.trim_end());
            Error::new(format_args!(
                "the checkpoint file {path} does not start with `{version}`: it is damaged, or a later version wrote it"
            ))
        })
    }

    fn path_of(&self, name: Name) -> String {
        format!("{}/{name}", self.location.to_string().trim_end_matches('/'))
    }
}

fn cannot_open(location: &Location) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::from(cause).context(format_args!("cannot open the checkpoint in {location}"))
}

/// 32 hexadecimal digits. The global generator can be seeded, which must not make two of these the same.
pub(super) fn random_id() -> String {
    let random = || std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    format!("{:016x}{:016x}", random(), random())
}
