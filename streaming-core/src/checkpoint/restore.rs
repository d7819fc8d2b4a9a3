//! Fits a checkpoint to the pipeline as it is now, or says why it does not fit, before anything is written.

use std::sync::Arc;
use std::time::Duration;

use super::checkpointer::{Checkpointer, Migrated};
use super::directory::Directory;
use super::entry::History;
use super::location::Location;
use super::log::Log;
use super::manifest::{Blob, Manifest, Step, Timeline};
use crate::graph::input::InputDStream;
use crate::graph::sink::SinkOutput;
use crate::graph::{Graph, Visitor};
use crate::peers::Peers;
use crate::rdd::failure::OrRaise;
use crate::rdd::tasks;
use crate::state::{Migration, Persistent};
use crate::{CheckpointId, Error, Input, Output, Result, Stop};

/// What the user has said of the changes since the checkpoint was written.
#[derive(Debug, Default)]
pub(crate) struct Upgrades {
    pub inputs: Changes,
    pub steps: Changes,
    pub migrations: Vec<(String, Migration)>,
}

#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub renamed: Vec<(String, String)>,
    pub dropped: Vec<String>,
}

impl Changes {
    /// Once a checkpoint has the new name, the renaming is done, and the old name is free for something else.
    fn rename<T>(&self, stored: &mut [(String, T)]) {
        for (old, new) in &self.renamed {
            if stored.iter().all(|(name, _)| name != new) {
                stored.iter_mut().filter(|(name, _)| name == old).for_each(|(name, _)| name.clone_from(new));
            }
        }
    }

    fn drops(&self, name: &str) -> bool {
        self.dropped.iter().any(|dropped| dropped == name)
    }
}

/// Where a job keeps its checkpoints, and how.
#[derive(Debug)]
pub(crate) struct Settings {
    pub location: Location,
    /// Ends the wait for a store that is down.
    pub stop: Stop,
    pub interval: Duration,
    pub upgrades: Upgrades,
}

/// What a run is to pick up from.
#[derive(Default)]
pub(crate) struct Restored {
    /// `None` in a job's first run.
    pub timeline: Option<Timeline>,
    /// The checkpoint's inputs and their positions, in the order of the history's ranges.
    pub inputs: Vec<(String, Blob)>,
    pub history: History,
}

/// A directory that is locked and read, and not yet written to.
pub(crate) struct Found {
    directory: Arc<Directory>,
    /// With the next run's number.
    manifest: Manifest,
    history: History,
    /// The number for the log's next segment.
    segment: u64,
}

impl Found {
    pub fn lock(settings: &Settings) -> Result<Self> {
        let check = |(name, migration): &(String, Migration)| migration.check().map_err(|error| error.in_stream(name));
        settings.upgrades.migrations.iter().try_for_each(check)?;
        let directory = Arc::new(Directory::lock(&settings.location, &settings.stop)?);
        let mut manifest = Manifest::read(&directory)?;
        manifest.run += 1;
        // A frozen process of the last run may yet write its next state file.
        manifest.last_file += manifest.other_writers as u64 + 1;
        let (entries, segment) = Log::read(&directory, &manifest)?;
        Ok(Self { directory, manifest, history: History::new(entries), segment })
    }

    pub fn id(&self) -> CheckpointId {
        CheckpointId { id: self.manifest.id.clone(), run: self.manifest.run }
    }

    /// How many processes the last run had.
    pub fn writers(&self) -> usize {
        self.manifest.other_writers + 1
    }

    pub fn has_batches(&self) -> bool {
        !self.history.events.is_empty()
    }
}

/// Loads this process's share of the graph's state, and takes the next run number. Process 0 brings what it `found`.
pub(crate) fn restore(
    found: Option<Found>,
    Settings { location, stop, interval, upgrades }: &Settings,
    lanes: [Peers; 2],
    graph: &mut impl Graph,
) -> Result<(Checkpointer, Restored)> {
    let (peers, process) = (&lanes[0], lanes[0].process());
    let (directory, segment, read) = match found {
        Some(Found { directory, manifest, history, segment }) => (directory, Some(segment), (manifest, history)),
        None => (Arc::new(Directory::open(location, stop)?), None, Default::default()),
    };
    let (mut stored, history) = peers.decided(|| Ok(read))?;
    if history.events.is_empty() {
        stored.other_writers = process.count - 1;
    }

    let mut manifest = stored.clone();
    upgrades.inputs.rename(&mut manifest.inputs);
    upgrades.steps.rename(&mut manifest.steps);
    let mut names = Names::default();
    graph.visit(&mut names)?;
    names.check_steps(&manifest, &upgrades.steps)?;
    names.check_inputs(&manifest, &upgrades.inputs, &history)?;
    names.check_outputs(&manifest, &history)?;
    let mut load = Load { directory: &directory, steps: &manifest.steps, upgrades, peers, migrated: Migrated::new() };
    graph.visit(&mut load)?;
    let migrated = load.migrated;
    manifest.steps.iter_mut().for_each(|(_, step)| step.pieces.retain(|id, _| id.is_saved_by(process)));

    peers.decided(|| stored.write(&directory))?;
    if !peers.is_leader() && !Manifest::read(&directory).is_ok_and(|seen| seen == stored) {
        let problem = "does not hold what process 0 has just written: all processes must share the checkpoint";
        return Err(Error::new(format_args!("{location} {problem}")));
    }
    tracing::debug!(run = stored.run, entries = history.events.len(), "checkpoint restored");
    let log = segment.map(|segment| Log::create(&directory, &stored.id, segment)).transpose()?;
    let restored = Restored { timeline: manifest.timeline, inputs: manifest.inputs.clone(), history };
    Ok((Checkpointer::new(directory, log, lanes, manifest, migrated, *interval), restored))
}

/// The parts of the pipeline as it is now.
#[derive(Default)]
struct Names {
    inputs: Vec<String>,
    steps: Vec<String>,
    outputs: Vec<String>,
}

impl Visitor for Names {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        self.inputs.push(input.name.to_owned());
        Ok(())
    }

    fn state<P: Persistent>(&mut self, name: &str, _: &mut P) -> Result<()> {
        self.steps.push(name.to_owned());
        Ok(())
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        self.outputs.push(output.name.to_owned());
        Ok(())
    }
}

const FINISH_FIRST: &str = "start the job once with it, and stop it gracefully";

impl Names {
    fn check_steps(&self, manifest: &Manifest, changes: &Changes) -> Result<()> {
        let Some((_, name)) = missing(&manifest.steps, &self.steps, changes).next() else { return Ok(()) };
        let new = added(&manifest.steps, &self.steps).unwrap_or("new_name");
        let message = format!(
            "the checkpoint has state for this step, but the pipeline has no stateful step of that name: if it was \
             renamed, add `.rename_state({name:?}, {new:?})` to the context; to drop the state and keep the \
             positions, add `.drop_state({name:?})`"
        );
        Err(Error::new(message).in_stream(name))
    }

    fn check_inputs(&self, manifest: &Manifest, changes: &Changes, history: &History) -> Result<()> {
        for (at, name) in missing(&manifest.inputs, &self.inputs, changes) {
            // Taken for a new input, a renamed one would be read from its start again.
            let message = if let Some(new) = added(&manifest.inputs, &self.inputs) {
                format!(
                    "this input is gone and `{new}` is new: if it was renamed, add `.rename_input({name:?}, {new:?})` \
                     to the context; if not, add `.drop_input({name:?})`"
                )
            } else if history.has_batches_of(at) {
                format!(
                    "this input is gone, but the last run left batches of it unfinished: {FINISH_FIRST}, or give them \
                     up with `.drop_input({name:?})`"
                )
            } else {
                continue;
            };
            return Err(Error::new(message).in_stream(name));
        }
        Ok(())
    }

    /// A sink's marker goes by its name, so under another name it would be given the logged batches a second time.
    fn check_outputs(&self, manifest: &Manifest, history: &History) -> Result<()> {
        match manifest.outputs.iter().find(|name| !history.events.is_empty() && !self.outputs.contains(name)) {
            Some(name) => Err(Error::new(format_args!(
                "the sink `{name}` is gone or renamed, but the last run may have left its output unfinished: \
                 {FINISH_FIRST}"
            ))),
            None => Ok(()),
        }
    }
}

/// What the checkpoint has, the pipeline has not, and the user has not given up; each with its place.
fn missing<'a, T>(
    stored: &'a [(String, T)],
    now: &[String],
    changes: &Changes,
) -> impl Iterator<Item = (usize, &'a String)> {
    stored.iter().map(|(name, _)| name).enumerate().filter(|(_, name)| !now.contains(name) && !changes.drops(name))
}

/// The first name that the pipeline has and the checkpoint has not.
fn added<'a, T>(stored: &[(String, T)], now: &'a [String]) -> Option<&'a str> {
    now.iter().find(|name| stored.iter().all(|(known, _)| known != *name)).map(String::as_str)
}

struct Load<'a> {
    directory: &'a Directory,
    steps: &'a [(String, Step)],
    upgrades: &'a Upgrades,
    peers: &'a Peers,
    migrated: Migrated,
}

impl Visitor for Load<'_> {
    fn state<P: Persistent>(&mut self, name: &str, state: &mut P) -> Result<()> {
        let Some((_, step)) = self.steps.iter().find(|(known, _)| known == name) else { return Ok(()) };
        let own = step.pieces.iter().filter(|(id, _)| id.is_loaded_by(self.peers.process()));
        let pieces = tasks::each(own.collect(), |(&id, place)| Ok((id, place.read(self.directory)?)));
        let mut pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;

        let (mut layout, mut is_migrated) = (step.layout.clone(), false);
        let now = state.schema().layout();
        let mut migrations = self.upgrades.migrations.iter().filter(|(step, _)| step == name);
        // Processes see different values, and must come to one verdict.
        while let Some(misfit) = self.peers.all(state.schema().misfit(&layout, &pieces)?)?.into_iter().flatten().next()
        {
            let refuses = |migration: &Migration| self.peers.any(!migration.takes(&layout, now, &pieces)).or_raise();
            if let Some((_, migration)) = migrations.find(|(_, migration)| !refuses(migration)) {
                migration.apply(&mut layout, now, &mut pieces)?;
                is_migrated = true;
            } else if self.upgrades.steps.drops(name) {
                tracing::warn!("dropping the state of `{name}`: {misfit}");
                return Ok(());
            } else {
                return Err(Error::new(format_args!(
                    "{misfit}: to convert its values, add `.migrate_state({name:?}, |old: Old| -> New {{ .. }})` to \
                     the context; to drop the state and keep the positions, add `.drop_state({name:?})`"
                )));
            }
        }

        state.load(&pieces.iter().map(|(id, bytes)| (*id, bytes.as_slice())).collect::<Vec<_>>())?;
        if is_migrated {
            self.migrated.extend(pieces.into_iter().map(|(id, bytes)| ((name.to_owned(), id), bytes)));
        }
        Ok(())
    }
}
