//! What sources and sinks are told about the run they are part of.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};

use crate::reads::Reads;
use crate::sync::lock;
use crate::{Error, Process, Result};

/// One run of a pipeline, from its start to its end.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Run {
    /// The batch interval.
    pub interval: Duration,
    /// Whether the run ends once the input that exists at its start is done.
    pub until_caught_up: bool,
    /// Whether the pipeline has windows or state.
    pub stateful: bool,
    /// The checkpoint that the run writes, if any.
    pub checkpoint: Option<CheckpointId>,
    /// Where that is, if on a disk.
    pub checkpoint_path: Option<PathBuf>,
    /// This process's place in the cluster.
    pub process: Process,
    /// Tells when the run is asked to stop.
    pub stop: Stop,
    pub(crate) reads: Reads,
}

/// Tells one checkpoint directory, and one run on it, from all others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckpointId {
    /// 32 hexadecimal digits, drawn when the directory was first used.
    pub id: String,
    /// Counts the runs on the directory, from 1. A sink can use it to refuse writes from an earlier run.
    pub run: u64,
}

/// A handle that asks a run to stop, from any thread. The run first finishes the batch in hand.
#[derive(Clone, Debug)]
pub struct Stop {
    /// Dropped to make the request, which wakes every receiver at once.
    sender: Arc<Mutex<Option<Sender<()>>>>,
    pub(crate) receiver: Receiver<()>,
    follower: Arc<Mutex<Option<Stop>>>,
}

impl Default for Stop {
    fn default() -> Self {
        let (sender, receiver) = channel::bounded(1);
        Self { sender: Arc::new(Mutex::new(Some(sender))), receiver, follower: Arc::default() }
    }
}

impl Stop {
    /// Asks the run to stop, and returns at once.
    pub fn request(&self) {
        lock(&self.sender).take();
        lock(&self.follower).take().inspect(Self::request);
    }

    /// A handle that is requested with this one, and can be by itself. It takes the place of the last such.
    pub(crate) fn follower(&self) -> Self {
        let follower = Self::default();
        *lock(&self.follower) = Some(follower.clone());
        if self.is_requested() {
            follower.request();
        }
        follower
    }

    /// Whether the run has been asked to stop.
    pub fn is_requested(&self) -> bool {
        self.receiver.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// Sleeps for `duration`, or until a stop is requested. Returns whether one is.
    pub fn wait(&self, duration: Duration) -> bool {
        self.receiver.recv_timeout(duration) == Err(RecvTimeoutError::Disconnected)
    }
}

/// The pause that follows an attempt with so many `failures` before it.
pub(crate) fn doubling(first: Duration, failures: u32, longest: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(failures)).min(longest)
}

/// Paces the attempts to reach a server that is down: logs each failure, and waits longer each time.
#[derive(Debug)]
pub struct Backoff {
    stop: Stop,
    failures: u32,
    deadline: Option<Instant>,
}

impl Backoff {
    const FIRST_PAUSE: Duration = Duration::from_millis(50);
    const LONGEST_PAUSE: Duration = Duration::from_secs(2);
    /// How long attempts go on after a stop was requested.
    pub const GRACE: Duration = Duration::from_secs(5);

    /// For one outage.
    pub fn new(stop: &Stop) -> Self {
        Self { stop: stop.clone(), failures: 0, deadline: None }
    }

    /// Waits before the next attempt. Gives `failure` back once the run has been stopping for [`Self::GRACE`].
    pub fn wait(&mut self, failure: Error) -> Result<()> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(failure.context("stopped before this could be completed"));
        }
        crate::status::retrying(&failure);
        let pause = doubling(Self::FIRST_PAUSE, self.failures, Self::LONGEST_PAUSE);
        tracing::warn!("{failure}; trying again in {pause:?}");
        if self.stop.wait(pause) {
            self.deadline.get_or_insert_with(|| Instant::now() + Self::GRACE);
            std::thread::sleep(Self::FIRST_PAUSE * 5);
        }
        self.failures = self.failures.saturating_add(1);
        Ok(())
    }
}
