//! A checkpoint's files in a file system, where a lock keeps other runs out.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::directory::{Files, Growing, LOCK, Name};

/// What a file's name ends in until it is whole.
const UNFINISHED: &str = ".new";

pub(super) struct Disk {
    path: PathBuf,
    lock: Option<File>,
}

impl Disk {
    pub fn new(path: &Path) -> io::Result<Self> {
        Ok(Self { path: std::path::absolute(path)?, lock: None })
    }

    fn entries(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    /// Opens a file to change it in place, and makes what it holds durable.
    fn edit(&self, name: Name) -> io::Result<File> {
        let file = File::options().write(true).open(self.path_of(name))?;
        file.sync_data().map(|()| file)
    }

    fn path_of(&self, name: Name) -> PathBuf {
        self.path.join(name.to_string())
    }
}

impl Files for Disk {
    fn lock(&mut self) -> io::Result<()> {
        let missing = self.path.ancestors().take_while(|folder| !folder.exists()).count();
        fs::create_dir_all(&self.path)?;
        self.path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())?;
        let lock = File::options().append(true).create(true).open(self.path.join(LOCK))?;
        lock.try_lock().map_err(|refusal| match refusal {
            TryLockError::WouldBlock => io::Error::other("another run is using it"),
            TryLockError::Error(cause) => cause,
        })?;
        self.lock = Some(lock);
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<Name>> {
        Ok(self.entries()?.iter().filter_map(|text| Name::parse(text)).collect())
    }

    fn read(&self, name: Name) -> io::Result<Vec<u8>> {
        fs::read(self.path_of(name))
    }

    fn read_range(&self, name: Name, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        File::open(self.path_of(name))?.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }

    fn write(&self, name: Name, parts: &[&[u8]]) -> io::Result<()> {
        let unfinished = self.path.join(format!("{name}{UNFINISHED}"));
        let write = || {
            let mut file = BufWriter::with_capacity(1 << 16, File::create(&unfinished)?);
            parts.iter().try_for_each(|part| file.write_all(part))?;
            file.into_inner()?.sync_all()?;
            tracing::trace!(%name, "file written");
            fs::rename(&unfinished, self.path_of(name))?;
            File::open(&self.path)?.sync_all()
        };
        // On a full disk, the space is better given back.
        write().inspect_err(|_| _ = fs::remove_file(&unfinished))
    }

    fn begin(&self, name: Name, header: &[u8]) -> io::Result<Box<dyn Growing>> {
        self.write(name, &[header])?;
        Ok(Box::new(OpenFile { file: self.edit(name)?, length: header.len() as u64 }))
    }

    fn settle(&self, name: Name) -> io::Result<Vec<u8>> {
        // The run that wrote the last entry may have died before syncing it.
        self.edit(name)?;
        self.read(name)
    }

    fn remove(&self, names: &[Name]) -> io::Result<()> {
        let is_unfinished = |text: &String| text.strip_suffix(UNFINISHED).and_then(Name::parse).is_some();
        for name in self.entries()?.into_iter().filter(is_unfinished).chain(names.iter().map(Name::to_string)) {
            fs::remove_file(self.path.join(&name))?;
            tracing::trace!(%name, "file removed");
        }
        Ok(())
    }
}

/// Closing would not be enough while a child process that is being started shares the descriptor.
impl Drop for Disk {
    fn drop(&mut self) {
        self.lock.iter().for_each(|lock| _ = lock.unlock());
    }
}

struct OpenFile {
    file: File,
    length: u64,
}

impl Growing for OpenFile {
    fn append(&mut self, record: &[u8], header: &[u8]) -> io::Result<()> {
        self.file.write_all_at(record, self.length)?;
        tracing::trace!("log entry written");
        self.file.sync_data()?;
        self.length += record.len() as u64;
        // It needs no sync of its own: an older header is still true.
        self.file.write_all_at(header, 0)
    }

    fn is_full(&self) -> bool {
        false
    }
}
