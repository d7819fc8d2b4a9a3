//! Drives a source or a sink by hand, so that a test decides what happens between two ticks.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use streaming_core::{Batch, CheckpointId, DeadLetter, Input, Request, Result, Run, Saved, Sink, Source, Time};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        File::options().create(true).append(true).open(self.path(name)).unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Makes it seem that the file was last written `seconds` ago.
    pub fn age(&self, name: &str, seconds: u64) {
        File::open(self.path(name)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(seconds)).unwrap();
    }

    /// The files that a reader sees, or those that it does not, in order.
    pub fn files(&self, hidden: bool) -> Vec<PathBuf> {
        let mut paths: Vec<_> = fs::read_dir(self.root()).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.file_name().unwrap().to_str().unwrap().starts_with('.') == hidden);
        paths.sort();
        paths
    }

    pub fn hidden(&self, extension: &str) -> PathBuf {
        self.files(true).into_iter().find(|path| path.extension().unwrap() == extension).unwrap()
    }

    pub fn published(&self) -> Vec<String> {
        self.files(false).iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn numbered(prefix: &str, numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{prefix} {number}\n")).collect()
}

pub fn until_caught_up() -> Run {
    let mut run = Run::default();
    run.until_caught_up = true;
    run
}

pub fn checkpointed(id: char) -> Run {
    let mut run = Run::default();
    run.checkpoint = Some(CheckpointId { id: id.to_string().repeat(32), run: 1 });
    run
}

pub fn records<'b, T, S: Source<'b, T>>(batch: &'b S::Batch) -> (Vec<T>, Vec<DeadLetter>) {
    let (mut good, mut bad) = (Vec::new(), Vec::new());
    for partition in 0..batch.partitions() {
        S::read(batch, partition, |record| good.push(record), |letter| bad.push(letter)).unwrap();
    }
    (good, bad)
}

/// One batch of everything in a directory.
pub fn whole<S: Input>(mut source: S) -> S::Batch {
    source.open(&until_caught_up(), None).unwrap();
    source.next_batch(&Request::new(Time::default(), 64 << 20)).unwrap()
}

/// A source of text, with the position and the ranges that a checkpoint would hold.
pub struct Job<S, M> {
    make: M,
    run: Run,
    pub source: S,
    pub position: Saved,
    /// Each logged batch, with its records.
    log: Vec<(Saved, Vec<String>)>,
    pub rejected: Vec<DeadLetter>,
}

impl<S: for<'b> Source<'b, String>, M: Fn() -> S> Job<S, M> {
    pub fn start(make: M) -> Self {
        Self::start_in(Run::default(), make)
    }

    pub fn start_in(run: Run, make: M) -> Self {
        let mut source = make();
        source.open(&run, None).unwrap();
        Self { position: source.position().unwrap(), make, run, source, log: Vec::new(), rejected: Vec::new() }
    }

    pub fn try_tick(&mut self, max_bytes: usize) -> Result<Vec<String>> {
        let batch = self.source.next_batch(&Request::new(Time::default(), max_bytes))?;
        let (lines, rejected) = records::<_, S>(&batch);
        let counted: usize = (0..batch.partitions()).map(|partition| batch.records(partition)).sum();
        assert_eq!(counted, lines.len() + rejected.len());
        self.rejected.extend(rejected);
        self.log.extend(self.source.range(&batch)?.map(|range| (range, lines.clone())));
        self.source.completed(batch)?;
        Ok(lines)
    }

    pub fn tick(&mut self) -> Vec<String> {
        self.try_tick(64 << 20).unwrap()
    }

    pub fn checkpoint(&mut self) {
        self.position = self.source.position().unwrap();
        self.log.clear();
    }

    /// Starts again from the checkpoint, and checks that each logged batch comes back as it was.
    pub fn try_crash(&mut self) -> Result<()> {
        self.source = (self.make)();
        self.source.open(&self.run, Some(self.position.clone()))?;
        for (range, lines) in &self.log {
            assert!(records::<String, S>(&self.source.replay(range)?).0 == *lines, "a replayed batch differs");
        }
        Ok(())
    }

    pub fn crash(&mut self) {
        self.try_crash().unwrap();
    }
}

pub const NOTHING: [&str; 0] = [];

pub fn commit<T: Clone, S: Sink<T>>(sink: &mut S, time: u64, records: &[T]) -> Result<()> {
    let mut part = sink.part();
    records.iter().try_for_each(|record| S::write(&mut part, record.clone()))?;
    let parts = vec![sink.part(), part];
    sink.commit(Time::from_millis(time), parts)
}

#[track_caller]
pub fn assert_says<T>(outcome: Result<T>, expected: &str) {
    let message = outcome.err().expect("there was no error").to_string();
    assert!(message.contains(expected), "{message}");
}
