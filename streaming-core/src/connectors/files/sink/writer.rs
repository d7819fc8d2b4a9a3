//! The protocol that makes files exactly once.
//!
//! A batch is appended to a hidden file and synced, and is committed when the marker takes the new length. To publish,
//! the marker first says that the file is ready; only then is it renamed. So recovery never has to look for a published
//! file, which a consumer may have taken away.

use std::fmt::Display;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::marker::{Committed, Encoding, Marker, Unfinished};
use crate::connectors::files::cannot;
use crate::connectors::writer_suffix;
use crate::{Error, Result, Run, Time};

/// The files that one process writes for one output.
#[derive(Debug)]
pub struct Writer {
    directory: PathBuf,
    name: String,
    index: usize,
    /// Without a checkpoint it is taken with the first record, so that a run without any leaves nothing.
    slot: Option<Slot>,
}

impl Writer {
    /// Publishes what earlier runs committed and left unfinished. Also gives this writer's last batch.
    pub fn open(directory: &Path, name: &str, run: &Run) -> Result<(Self, Option<Time>)> {
        create_directory(directory).map_err(cannot("create", directory))?;
        let index = run.process.index;
        let mut writer = Self { directory: directory.to_owned(), name: file_name(name), index, slot: None };
        let Some(checkpoint) = &run.checkpoint else {
            Slot::recover_all((0..).map(|number| writer.stem(number)))?;
            return Ok((writer, None));
        };
        let stem = |index| writer.stem(format_args!("{}{}", checkpoint.id, writer_suffix(index)));
        let refused = |why: String| cannot("write to", directory)(why);
        let in_use = || refused("another run of this checkpoint is writing there; end that process".into());
        let mut slot = Slot::recover(stem(index))?.ok_or_else(in_use)?;
        if slot.committed.run > checkpoint.run {
            let (later, ours) = (slot.committed.run, checkpoint.run);
            return Err(refused(format!("run {later} of this checkpoint has taken over from run {ours}")));
        }
        slot.committed.run = checkpoint.run;
        slot.marker.write(&slot.committed)?;
        if index == 0 {
            // What the writers of a larger cluster left.
            Slot::recover_all((run.process.count..).map(stem))?;
        }
        let batch = writer.slot.insert(slot).committed.batch;
        Ok((writer, batch))
    }

    fn stem(&self, owner: impl Display) -> PathBuf {
        self.directory.join(format!(".{}-{owner}", self.name))
    }

    /// Each writer of a checkpoint has a slot of its own. Others take the first numbered slot that is free.
    fn slot(&mut self) -> Result<&mut Slot> {
        let mut number = 0;
        loop {
            if let Some(slot) = self.slot.take() {
                return Ok(self.slot.insert(slot));
            }
            self.slot = Slot::recover(self.stem(number))?;
            number += 1;
        }
    }

    /// Starts a file. The one before it must have been published.
    pub fn begin(&mut self, time: Time, extension: &str, encoding: Encoding, header: &[u8]) -> Result<()> {
        let unique = RandomState::new().hash_one(time);
        let (millis, writer) = (time.as_millis(), writer_suffix(self.index));
        let name = format!("{}-{millis:013}-{unique:016x}{writer}.{extension}", self.name);
        let slot = self.slot()?;
        let path = slot.path(OPEN);
        let mut file = File::create(&path).map_err(cannot("create", &path))?;
        file.write_all(header).map_err(cannot("write", &path))?;
        slot.sync_directory()?;
        slot.file = Some((file, Unfinished { name, length: header.len() as u64, encoding, ready: false }));
        Ok(())
    }

    /// Commits a batch to the file that was begun.
    pub fn append<'a>(&mut self, time: Time, parts: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let slot = self.slot()?;
        let path = slot.path(OPEN);
        let (file, unfinished) = slot.file.as_mut().ok_or_else(|| Error::new("no file was begun"))?;
        for part in parts {
            file.write_all(part).map_err(cannot("write", &path))?;
            unfinished.length += part.len() as u64;
        }
        file.sync_data().map_err(cannot("write", &path))?;
        (slot.committed.batch, slot.committed.file) = (Some(time), Some(unfinished.clone()));
        slot.marker.write(&slot.committed)
    }

    /// The size of the unfinished file.
    pub fn length(&self) -> u64 {
        self.slot.as_ref().and_then(|slot| slot.committed.file.as_ref()).map_or(0, |file| file.length)
    }

    /// Publishes the unfinished file, if there is one.
    pub fn publish(&mut self) -> Result<()> {
        self.slot.as_mut().filter(|slot| slot.file.is_some()).map_or(Ok(()), Slot::publish)
    }
}

const MARKER: &str = "marker";
const OPEN: &str = "open";
const CONVERTED: &str = "converted";

/// A marker and the hidden files that it speaks of, all named `stem` and an extension.
#[derive(Debug)]
struct Slot {
    stem: PathBuf,
    marker: Marker,
    committed: Committed,
    file: Option<(File, Unfinished)>,
}

impl Slot {
    fn exists(stem: &Path) -> bool {
        [MARKER, OPEN].iter().any(|extension| stem.with_added_extension(extension).exists())
    }

    /// Publishes what was left in those of `stems` that are free, up to the first that does not exist.
    fn recover_all(stems: impl Iterator<Item = PathBuf>) -> Result<()> {
        stems.take_while(|stem| Self::exists(stem)).try_for_each(|stem| Self::recover(stem).map(drop))
    }

    /// Takes the slot and publishes what was left in it; `None` if it is in use.
    fn recover(stem: PathBuf) -> Result<Option<Self>> {
        let Some(mut marker) = Marker::lock(&stem.with_added_extension(MARKER))? else { return Ok(None) };
        let (committed, open) = (marker.read()?, stem.with_added_extension(OPEN));
        if committed.is_none() && open.exists() {
            return Err(cannot("finish", &open)("its marker is gone, so nothing tells how much of it was committed"));
        }
        let mut slot = Self { stem, marker, committed: committed.unwrap_or_default(), file: None };
        slot.publish()?;
        Ok(Some(slot))
    }

    /// Each step may be taken again after a crash.
    fn publish(&mut self) -> Result<()> {
        self.file = None;
        if let Some(file) = self.committed.file.clone() {
            let finished = self.path(if file.encoding == Encoding::Final { OPEN } else { CONVERTED });
            if !file.ready {
                self.finish(&file)?;
                self.committed.file = Some(Unfinished { ready: true, ..file.clone() });
                self.marker.write(&self.committed)?;
            }
            let renamed = fs::rename(&finished, self.stem.with_file_name(&file.name));
            unless_gone(renamed).map_err(cannot("publish", &finished))?;
            self.sync_directory()?;
            self.committed.file = None;
        }
        self.marker.write(&self.committed)?;
        let open = self.path(OPEN);
        unless_gone(fs::remove_file(&open)).map_err(cannot("remove", &open))
    }

    /// Cuts off what was not committed, and gives the rest its final form.
    fn finish(&self, unfinished: &Unfinished) -> Result<()> {
        let path = self.path(OPEN);
        let finish = || -> Result<()> {
            let file = File::options().read(true).write(true).open(&path)?;
            let (found, length) = (file.metadata()?.len(), unfinished.length);
            if found < length {
                return Err(Error::new(format_args!("{length} bytes were committed to it, but it has {found}")));
            }
            if found > length {
                file.set_len(length)?;
                file.sync_data()?;
            }
            match unfinished.encoding {
                Encoding::Final => Ok(()),
                #[cfg(feature = "parquet")]
                Encoding::Rows => {
                    let converted = File::create(self.path(CONVERTED))?;
                    super::parquet::convert(&file, &converted).map_err(Error::other)?;
                    converted.sync_data()?;
                    self.sync_directory()
                }
                #[cfg(not(feature = "parquet"))]
                Encoding::Rows => Err(Error::new("it is to be Parquet, which needs the `parquet` feature")),
            }
        };
        finish().map_err(cannot("finish", &path))
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.stem.with_added_extension(extension)
    }

    fn sync_directory(&self) -> Result<()> {
        sync_parent(&self.stem).map_err(cannot("sync the directory of", &self.stem))
    }
}

fn create_directory(directory: &Path) -> io::Result<()> {
    let missing: Vec<_> = directory.ancestors().take_while(|path| *path != Path::new("") && !path.exists()).collect();
    fs::create_dir_all(directory)?;
    missing.into_iter().try_for_each(sync_parent)
}

/// Makes a file's name durable. Only Unix needs that, or allows it.
fn sync_parent(path: &Path) -> io::Result<()> {
    let parent = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    if cfg!(unix) { File::open(parent)?.sync_all() } else { Ok(()) }
}

fn unless_gone(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// An output's name as the start of a visible file's name. Different names stay different.
fn file_name(output: &str) -> String {
    let plain = output.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_');
    let plain: String = plain.skip_while(|&c| c == '_').take(64).collect();
    if plain == output { plain } else { format!("{plain}{:08x}", xxh3_64(output.as_bytes()) as u32) }
}
