//! Looks into a checkpoint without starting the job or taking its lock.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::thread;
use std::time::Duration;

use super::Location;
use super::directory::Directory;
use super::entry::{Event, History};
use super::log::Log;
use super::manifest::{Blob, Manifest, Place};
use crate::graph::plan::Spelled;
use crate::stored::Shown;
use crate::{CheckpointId, Error, Result, Stop, Time};

/// How often to start over because a running job replaced files that were being read.
const MOST_ATTEMPTS: usize = 50;

/// What a checkpoint holds, and whether it is whole. `Display` gives it as a report.
///
/// ```no_run
/// let checkpoint = streaming_core::Inspection::of("state")?;
/// println!("{checkpoint}");
/// assert!(checkpoint.is_whole());
/// # Ok::<(), streaming_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inspection {
    /// The checkpoint's id and its latest run; `None` if the manifest is damaged, and so nothing else is known either.
    pub id: Option<CheckpointId>,
    /// How many processes that run has.
    pub processes: usize,
    /// The last tick that the positions and state cover, and the batch interval; `None` before the first checkpoint.
    pub covers: Option<(Time, Duration)>,
    /// Each input's name and its position, as text.
    pub inputs: Vec<(String, String)>,
    /// The stateful steps.
    pub steps: Vec<InspectedStep>,
    /// The sinks' names.
    pub outputs: Vec<String>,
    /// The times of the batches in the log, which a restart would replay.
    pub logged: Vec<Time>,
    /// The size of the state files, with the pieces in them that are out of date.
    pub file_bytes: u64,
    /// What would keep a job from starting. Each message names a file.
    pub damage: Vec<String>,
}

/// A stateful step in an [`Inspection`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InspectedStep {
    /// The name of the step's `let`.
    pub name: String,
    /// Its kind, window and stored types.
    pub layout: String,
    /// How many keys it holds, or records if it has no keys; `None` if the checkpoint does not say.
    pub entries: Option<u64>,
    /// The size of its stored state.
    pub bytes: u64,
}

impl Inspection {
    /// Reads the whole checkpoint and checks every checksum. It writes nothing, and the job may be running.
    ///
    /// Fails if there is no checkpoint to look at. Damage is not an error, but part of the answer.
    pub fn of(location: impl Into<Location>) -> Result<Self> {
        let location = location.into();
        // An S3 client cannot block a thread that runs async code, as the caller's may.
        let inspected = thread::scope(|scope| scope.spawn(|| inspect(&location)).join());
        inspected.unwrap_or_else(|_| Err(Error::new("the inspection's thread panicked")))
    }

    /// Whether every file that a restart needs is there and passes its checksums.
    pub fn is_whole(&self) -> bool {
        self.damage.is_empty()
    }

    fn new(directory: &Directory, manifest: &Manifest, sound: &mut HashSet<Place>) -> Self {
        let mut damage = Vec::new();
        let entries = Log::read(directory, manifest).map_err(|error| damage.push(error.to_string()));
        let events = History::new(entries.unwrap_or_default().0).events.into_iter();
        let mut damaged = HashSet::new();
        for place in manifest.steps.iter().flat_map(|(_, step)| step.pieces.values()) {
            if !sound.contains(place) && !damaged.contains(&place.file) {
                match place.read(directory) {
                    Ok(_) => _ = sound.insert(*place),
                    Err(error) => {
                        damaged.insert(place.file);
                        damage.push(error.to_string());
                    }
                }
            }
        }
        let show = |Blob(position): &Blob| position.read().map_or_else(|error| error.to_string(), |Shown(text)| text);
        let steps = manifest.steps.iter().map(|(name, step)| InspectedStep {
            name: name.clone(),
            layout: step.layout.to_string(),
            entries: step.entries,
            bytes: step.pieces.values().map(|place| place.length).sum(),
        });
        Self {
            id: Some(CheckpointId { id: manifest.id.clone(), run: manifest.run }),
            processes: manifest.other_writers + 1,
            covers: manifest.timeline.map(|timeline| (timeline.last, timeline.interval)),
            inputs: manifest.inputs.iter().map(|(name, position)| (name.clone(), show(position))).collect(),
            steps: steps.collect(),
            outputs: manifest.outputs.clone(),
            logged: events.filter(|(_, event)| matches!(event, Event::Batch(_))).map(|(time, _)| time).collect(),
            file_bytes: manifest.files.values().sum(),
            damage,
        }
    }
}

/// A running job removes files as it moves on, so damage counts only if it is found twice under the same manifest.
fn inspect(location: &Location) -> Result<Inspection> {
    // As in a run that is stopping, an outage is waited out for only a few seconds.
    let stop = Stop::default();
    stop.request();
    let directory = Directory::open(location, &stop)?;
    if directory.list()?.is_empty() {
        return Err(Error::new(format_args!("there is no checkpoint in {location}")));
    }
    let (mut sound, mut before) = (HashSet::new(), None);
    for _ in 0..MOST_ATTEMPTS {
        let manifest = Manifest::read(&directory);
        let found = match &manifest {
            Ok(manifest) => Inspection::new(&directory, manifest, &mut sound),
            Err(error) => Inspection { damage: vec![error.to_string()], ..Inspection::default() },
        };
        let now = Some((manifest.ok(), found.damage.clone()));
        if found.is_whole() || now == before {
            // What could not be read during an outage is not damaged.
            return if found.is_whole() { Ok(found) } else { directory.list().map(|_| found) };
        }
        before = now;
    }
    Err(Error::new(format_args!("the checkpoint in {location} changes faster than it can be read")))
}

impl Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(CheckpointId { id, run }) = &self.id {
            writeln!(f, "checkpoint {id}, run {run}, on {}", counted(self.processes as u64, "process", "processes"))?;
            match self.covers {
                Some((last, interval)) => writeln!(f, "covers the batches of {} up to {last}", Spelled(interval))?,
                None => writeln!(f, "covers nothing yet")?,
            }
            for (name, position) in &self.inputs {
                writeln!(f, "input {name}: {}", position.replace('\n', "\n  "))?;
            }
            for InspectedStep { name, layout, entries, bytes } in &self.steps {
                let entries = entries.map(|entries| counted(entries, "entry, ", "entries, ")).unwrap_or_default();
                writeln!(f, "step {name}: {entries}{bytes} bytes; {layout}")?;
            }
            self.outputs.iter().try_for_each(|name| writeln!(f, "sink {name}"))?;
            writeln!(f, "state files: {} bytes", self.file_bytes)?;
            write!(f, "log: {} to replay", counted(self.logged.len() as u64, "batch", "batches"))?;
            match self.logged.first().zip(self.logged.last()) {
                Some((first, last)) => writeln!(f, ", from {first} to {last}")?,
                None => writeln!(f)?,
            }
        }
        self.damage.iter().try_for_each(|damage| writeln!(f, "{damage}"))?;
        f.write_str(if self.is_whole() { "whole" } else { "NOT WHOLE" })
    }
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
