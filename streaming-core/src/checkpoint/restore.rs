//! Fits a checkpoint to the pipeline as it is now, or says why it does not fit, before anything is written.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::checkpointer::{Checkpointer, Migrated};
use super::directory::Directory;
use super::log::{Entry, Log};
use super::manifest::{Blob, Manifest, Step, Timeline};
use crate::graph::input::InputDStream;
use crate::graph::output::SinkOutput;
use crate::graph::{Graph, Visitor};
use crate::rdd::tasks;
use crate::state::{Migration, Persistent};
use crate::{Error, Input, Output, Result};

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

/// What a run is to pick up from.
#[derive(Default)]
pub(crate) struct Restored {
    /// `None` in a job's first run.
    pub timeline: Option<Timeline>,
    /// The checkpoint's inputs and their positions, in the order of the entries' ranges.
    pub inputs: Vec<(String, Blob)>,
    pub entries: Vec<Entry>,
}

/// Locks the directory, loads the graph's state from it, and takes the next run number.
pub(crate) fn restore(
    path: &Path,
    interval: Duration,
    upgrades: &Upgrades,
    graph: &mut impl Graph,
) -> Result<(Checkpointer, Restored)> {
    upgrades.migrations.iter().try_for_each(|(name, migration)| migration.check().map_err(|e| e.in_stream(name)))?;
    let directory = Arc::new(Directory::lock(path)?);
    let mut stored = Manifest::read(&directory)?;
    stored.run += 1;
    let (entries, segment) = Log::read(&directory, &stored)?;

    let mut manifest = stored.clone();
    upgrades.inputs.rename(&mut manifest.inputs);
    upgrades.steps.rename(&mut manifest.steps);
    let mut names = Names::default();
    graph.visit(&mut names)?;
    names.check_steps(&manifest, &upgrades.steps)?;
    names.check_inputs(&manifest, &upgrades.inputs, &entries)?;
    names.check_outputs(&manifest, &entries)?;
    let mut load = Load { directory: &directory, steps: &manifest.steps, upgrades, migrated: Migrated::new() };
    graph.visit(&mut load)?;
    let migrated = load.migrated;

    stored.write(&directory)?;
    tracing::debug!(run = stored.run, entries = entries.len(), "checkpoint restored");
    let log = Log::create(&directory, &stored.id, segment)?;
    let restored = Restored { timeline: manifest.timeline, inputs: manifest.inputs.clone(), entries };
    Ok((Checkpointer::new(directory, log, manifest, migrated, interval), restored))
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

    fn check_inputs(&self, manifest: &Manifest, changes: &Changes, entries: &[Entry]) -> Result<()> {
        for (at, name) in missing(&manifest.inputs, &self.inputs, changes) {
            let is_logged =
                |entry: &Entry| matches!(entry, Entry::Batch { ranges, .. } if matches!(ranges.get(at), Some(Some(_))));
            // Taken for a new input, a renamed one would be read from its start again.
            let message = if let Some(new) = added(&manifest.inputs, &self.inputs) {
                format!(
                    "this input is gone and `{new}` is new: if it was renamed, add `.rename_input({name:?}, {new:?})` \
                     to the context; if not, add `.drop_input({name:?})`"
                )
            } else if entries.iter().any(is_logged) {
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
    fn check_outputs(&self, manifest: &Manifest, entries: &[Entry]) -> Result<()> {
        match manifest.outputs.iter().find(|name| !entries.is_empty() && !self.outputs.contains(name)) {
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
    migrated: Migrated,
}

impl Visitor for Load<'_> {
    fn state<P: Persistent>(&mut self, name: &str, state: &mut P) -> Result<()> {
        let Some((_, step)) = self.steps.iter().find(|(known, _)| known == name) else { return Ok(()) };
        let pieces = tasks::each(step.pieces.iter().collect(), |(&id, place)| Ok((id, place.read(self.directory)?)));
        let mut pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;

        let (mut layout, mut is_migrated) = (step.layout.clone(), false);
        let mut migrations = self.upgrades.migrations.iter().filter(|(step, _)| step == name);
        while let Some(misfit) = state.schema().misfit(&layout, &pieces)? {
            if let Some((_, migration)) = migrations.find(|(_, migration)| migration.takes(&layout, &pieces)) {
                migration.apply(&mut layout, &mut pieces)?;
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
