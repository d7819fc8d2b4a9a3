//! Decides when to checkpoint, and takes from the graph what the store is to write.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::directory::Directory;
use super::log::Log;
use super::manifest::{Blob, Manifest, Timeline};
use super::store::{self, Snapshot};
use crate::graph::input::InputDStream;
use crate::graph::sink::SinkOutput;
use crate::graph::{Graph, Visitor};
use crate::peers::Peers;
use crate::state::{Persistent, PieceId};
use crate::status::{self, Work};
use crate::{CheckpointId, Error, Input, Output, Process, Result};

/// A replay runs every tick since the checkpoint, empty ones too, and holds the log in memory. These bound both.
const MOST_TICKS: u64 = 10_000;
const MOST_LOG_BYTES: u64 = 128 << 20;

/// Pieces that a step was loaded from, but that no file holds in that form.
pub(super) type Migrated = HashMap<(String, PieceId), Vec<u8>>;

/// A checkpoint, unless there was no need for one, and how long it took to write.
type Written = (Option<Manifest>, Duration);

/// A run's hold on its checkpoint directory.
pub(crate) struct Checkpointer {
    directory: Arc<Directory>,
    /// Only process 0 has the log.
    log: Option<Log>,
    peers: Peers,
    /// For the thread that writes.
    writers: Peers,
    /// The last durable checkpoint.
    last: Arc<Manifest>,
    migrated: Migrated,
    writing: Option<JoinHandle<Result<Written>>>,
    interval: Duration,
    /// What the clock showed at the last snapshot.
    taken_at: Duration,
    /// How many ticks have passed since a checkpoint that was sure to be written.
    ticks: u64,
}

impl Checkpointer {
    pub(super) fn new(
        directory: Arc<Directory>,
        log: Option<Log>,
        [peers, writers]: [Peers; 2],
        last: Manifest,
        migrated: Migrated,
        interval: Duration,
    ) -> Self {
        let (last, taken_at) = (Arc::new(last), Duration::ZERO);
        Self { directory, log, peers, writers, last, migrated, writing: None, interval, taken_at, ticks: 0 }
    }

    pub fn id(&self) -> CheckpointId {
        CheckpointId { id: self.last.id.clone(), run: self.last.run }
    }

    pub fn log(&self) -> Option<&Log> {
        self.log.as_ref()
    }

    /// Counts a tick, and takes note of a checkpoint that has been written meanwhile, or has failed.
    pub fn tick(&mut self, graph: &mut impl Graph) -> Result<()> {
        self.ticks += 1;
        let Some(writing) = &self.writing else { return Ok(()) };
        // If one process is done, the others are about to be.
        if self.peers.any(writing.is_finished())? { self.finish(graph) } else { Ok(()) }
    }

    /// Only process 0 can tell.
    pub fn is_due(&self, now: Duration) -> bool {
        let is_time = self.writing.is_none() && now.saturating_sub(self.taken_at) >= self.interval;
        is_time || self.ticks >= MOST_TICKS || self.log().is_some_and(|log| log.bytes() >= MOST_LOG_BYTES)
    }

    /// Begins a checkpoint, which is written in the background. Every batch that was cut must be done.
    pub fn begin(&mut self, graph: &mut impl Graph, timeline: Timeline, now: Duration) -> Result<()> {
        self.snapshot(graph, timeline, now, self.ticks >= MOST_TICKS)
    }

    /// Writes a checkpoint, and waits for it.
    pub fn write(&mut self, graph: &mut impl Graph, timeline: Timeline, now: Duration) -> Result<()> {
        self.snapshot(graph, timeline, now, true)?;
        self.finish(graph)
    }

    fn snapshot(
        &mut self,
        graph: &mut impl Graph,
        timeline: Timeline,
        now: Duration,
        mut is_needed: bool,
    ) -> Result<()> {
        let _doing = status::doing(Work::Checkpoint);
        self.finish(graph)?;
        if let Some(log) = self.log.as_mut().filter(|log| log.bytes() > 0) {
            *log = Log::create(&self.directory, &self.last.id, log.number() + 1)?;
            is_needed = true;
        }
        let (log, is_needed) = (self.log().map_or(0, Log::number), self.peers.any(is_needed)?);
        let (inputs, outputs, steps) = Default::default();
        let mut snapshot = Snapshot { timeline, log, inputs, outputs, steps, is_needed };
        graph.visit(&mut Save(&mut snapshot, std::mem::take(&mut self.migrated), &self.peers))?;
        tracing::trace!(time = %timeline.last, "snapshot taken");
        (self.taken_at, self.ticks) = (now, if is_needed { 0 } else { self.ticks });

        let (directory, peers, last) = (Arc::clone(&self.directory), self.writers.clone(), Arc::clone(&self.last));
        let began = Instant::now();
        let write = move || Ok((store::write(&directory, &peers, &last, snapshot)?, began.elapsed()));
        self.writing = Some(thread::Builder::new().name("stream-checkpoint".into()).spawn(write)?);
        Ok(())
    }

    fn finish(&mut self, graph: &mut impl Graph) -> Result<()> {
        let Some(writing) = self.writing.take() else { return Ok(()) };
        let _doing = status::doing(Work::Checkpoint);
        let written = writing.join().unwrap_or_else(|_| Err(Error::new("the checkpoint's thread panicked")))?;
        let (Some(manifest), took) = written else { return Ok(()) };
        let bytes = manifest.steps.iter().flat_map(|(_, step)| step.pieces.values()).map(|place| place.length).sum();
        status::checkpointed(manifest.timeline.map(|timeline| timeline.last).unwrap_or_default(), took, bytes);
        self.last = Arc::new(manifest);
        graph.visit(&mut Checkpointed(self.last.inputs.iter(), self.peers.process()))
    }
}

/// A run that fails still lets go of the directory before it returns.
impl Drop for Checkpointer {
    fn drop(&mut self) {
        self.writing.take().map(JoinHandle::join);
    }
}

struct Save<'a>(&'a mut Snapshot, Migrated, &'a Peers);

impl Visitor for Save<'_> {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        let (source, peers) = (&input.source, self.2);
        let position = if S::SPREAD && !peers.is_alone() {
            Blob(source.merge(peers.all(Blob(source.position()?))?.into_iter().map(|Blob(own)| own).collect())?)
        } else {
            peers.decided(|| source.position().map(Blob))?
        };
        self.0.inputs.push((input.name.to_owned(), position));
        Ok(())
    }

    fn state<P: Persistent>(&mut self, name: &str, state: &mut P) -> Result<()> {
        let mut pieces = state.save()?;
        pieces.retain(|piece| piece.id.is_saved_by(self.2.process()));
        if !self.1.is_empty() {
            for piece in pieces.iter_mut().filter(|piece| piece.bytes.is_none()) {
                piece.bytes = self.1.remove(&(name.to_owned(), piece.id));
            }
        }
        // State that is the same in all processes is counted by the one that saves it.
        let entries = if pieces.is_empty() { 0 } else { state.entries() as u64 };
        self.0.steps.push((name.to_owned(), state.schema().layout().clone(), pieces, entries));
        Ok(())
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        self.0.outputs.push(output.name.to_owned());
        Ok(())
    }
}

struct Checkpointed<'a>(std::slice::Iter<'a, (String, Blob)>, Process);

impl Visitor for Checkpointed<'_> {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        self.0
            .next()
            .filter(|_| self.1.reads::<S>())
            .map_or(Ok(()), |(_, position)| input.source.checkpointed(&position.0))
    }
}
