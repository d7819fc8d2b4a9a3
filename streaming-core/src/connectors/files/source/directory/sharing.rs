//! A directory that the processes of a cluster read together.
//!
//! A file's name says who reads it. Processes that each listed the directory could disagree on a rename, and then read
//! a file twice or not at all. So only process 0 lists it: before each batch it hears how far the others have read, and
//! tells them which of their files have come and gone, a renamed one with its cursor.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::mem;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Directory, FileId, Known};
use crate::{Error, Process, Result, Saved};

#[derive(Default)]
pub struct Sharing {
    process: Process,
    /// Whether the directory has been listed since it was opened, and since a process last missed a file.
    is_listed: bool,
    /// What process 0 is yet to tell.
    news: Vec<News>,
    /// The files that process 0 is yet to hear of.
    touched: BTreeSet<OsString>,
    /// Files that process 0 has listed and this one did not find, and since when.
    missed: HashMap<OsString, (FileId, Instant)>,
}

#[derive(Serialize, Deserialize)]
pub enum News {
    Came { name: OsString, known: Known, is_unread: bool },
    Went { name: OsString },
}

#[derive(Serialize, Deserialize)]
struct Report {
    /// With whether each was missed.
    files: Vec<(OsString, Known, bool)>,
    will_list: bool,
}

impl Sharing {
    pub fn new(process: Process) -> Self {
        Self { process, is_listed: process.count == 1, ..Self::default() }
    }

    pub fn is_alone(&self) -> bool {
        self.process.count == 1
    }

    pub fn lists(&self) -> bool {
        self.process.index == 0
    }

    pub fn is_ours(&self, name: &OsStr) -> bool {
        self.is_alone() || xxh3_64(name.as_encoded_bytes()) % self.process.count as u64 == self.process.index as u64
    }

    pub fn is_settled(&self) -> bool {
        self.is_listed && self.missed.is_empty()
    }

    pub fn tell(&mut self, news: News) {
        self.news.push(news);
    }

    pub fn touch(&mut self, name: &OsStr) {
        if !self.lists() {
            self.touched.insert(name.to_owned());
        }
    }

    pub fn found(&mut self, name: &OsStr) {
        self.missed.remove(name);
    }
}

impl Directory {
    pub fn confer(&mut self, mut all: impl FnMut(Saved) -> Result<Vec<Saved>>) -> Result<()> {
        let Sharing { touched, missed, is_listed, .. } = &mut self.sharing;
        let files = mem::take(touched).into_iter().filter_map(|name| {
            let (known, is_missed) = (self.files.get(&name)?.clone(), missed.contains_key(&name));
            Some((name, known, is_missed))
        });
        let (files, is_listed) = (files.collect(), *is_listed);
        let will_list = self.sharing.lists() && (!is_listed || (!self.is_snapshot && self.listing.is_due()));
        let reports = all(Saved::new(&Report { files, will_list })?)?;
        if self.sharing.lists() {
            self.sharing.is_listed = true;
            reports.iter().try_for_each(|report| report.read().map(|report| self.hear(report)))?;
            if will_list {
                self.scan()?;
                all(Saved::new(&mem::take(&mut self.sharing.news))?)?;
            }
        } else if reports[0].read::<Report>()?.will_list {
            self.sharing.is_listed = true;
            self.follow(all(Saved::new(&())?)?[0].read()?);
        }
        Ok(())
    }

    fn hear(&mut self, report: Report) {
        for (name, known, is_missed) in report.files {
            let listed = self.files.get(&name).and_then(|before| before.listed).filter(|_| !is_missed);
            self.files.insert(name, Known { listed, ..known });
            self.sharing.is_listed &= !is_missed;
        }
    }

    fn follow(&mut self, news: Vec<News>) {
        for news in news {
            match news {
                News::Came { name, known, is_unread } if self.sharing.is_ours(&name) => {
                    if is_unread {
                        self.queue.insert(name.clone());
                    } else {
                        self.sharing.found(&name);
                    }
                    self.files.insert(name, known);
                }
                News::Went { name } if self.sharing.is_ours(&name) => {
                    self.files.remove(&name);
                    self.sharing.found(&name);
                    self.forget(name);
                }
                _ => {}
            }
        }
        self.drop_stale_reader();
    }

    /// Notes that a listed file is not there. If process 0 goes on listing it, the two do not see the same directory.
    pub(super) fn miss(&mut self, name: &OsStr, id: FileId) -> Result<()> {
        if self.sharing.lists() {
            self.listing.distrust();
            return Ok(());
        }
        match self.sharing.missed.get(name).filter(|(missed, _)| *missed == id) {
            Some((_, since)) if since.elapsed() >= self.settings.settle => {
                return Err(Error::new(format_args!(
                    "process 0 sees {}, but process {} sees another file there or none: all must mount the same \
                     directory, on a file system that gives them the same inode numbers",
                    self.root.join(name).display(),
                    self.sharing.process.index
                )));
            }
            Some(_) => {}
            None => drop(self.sharing.missed.insert(name.to_owned(), (id, Instant::now()))),
        }
        Ok(())
    }
}
