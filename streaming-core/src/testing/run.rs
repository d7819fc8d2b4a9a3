//! A real run on a real checkpoint, which moves only when the test says so.

use std::borrow::Borrow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fmt, fs};

use crossbeam::channel::{self, Receiver, Sender};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::clock::TestClock;
use crate::time::millis;
use crate::{BatchInfo, Clock, Error, Graph, ManualClock, Readable, Result, Running, StreamingContext, Time};

type Start<'a> = Box<dyn FnMut(StreamingContext<TestClock>, Sender<BatchInfo>) -> Result<Running> + 'a>;

/// A pipeline under test. Each method returns once the run has done all that follows from it.
///
/// The run starts on first use, with a checkpoint in a temporary directory and a clock at zero.
pub struct TestRun<'a> {
    context: Box<dyn FnMut() -> StreamingContext + 'a>,
    start: Start<'a>,
    clock: ManualClock,
    checkpoint: PathBuf,
    is_temporary: bool,
    completed: (Sender<BatchInfo>, Receiver<BatchInfo>),
    phase: Phase,
}

enum Phase {
    New,
    Up(Up),
    Down,
}

struct Up {
    running: Running,
    waits_for: Receiver<Time>,
    next_tick: Time,
    crashes: Arc<AtomicBool>,
}

impl<'a> TestRun<'a> {
    /// `graph` binds the pipeline to its sources and sinks, and is called again for each restart.
    pub fn new<G: Graph + 'static>(graph: impl FnMut() -> G + 'a) -> Self {
        Self {
            context: Box::new(StreamingContext::new),
            start: starting(graph),
            clock: ManualClock::new(),
            checkpoint: env::temp_dir().join(format!("stream-test-{:032x}", fastrand::u128(..))),
            is_temporary: true,
            completed: channel::unbounded(),
            phase: Phase::New,
        }
    }

    /// Takes the settings of each start, but for the clock and the checkpoint's place, from `context`.
    #[must_use]
    pub fn context(mut self, context: impl FnMut() -> StreamingContext + 'a) -> Self {
        self.context = Box::new(context);
        self
    }

    /// Starts the clock at `time` instead of zero.
    #[must_use]
    pub fn starting_at(self, time: Time) -> Self {
        self.move_to(time);
        self
    }

    /// Uses `directory`, such as a copy of a released version's checkpoint, and leaves it in place afterwards.
    #[must_use]
    pub fn checkpoint_in(mut self, directory: impl Into<PathBuf>) -> Self {
        (self.checkpoint, self.is_temporary) = (directory.into(), false);
        self
    }

    /// Starts the run and lets it recover, as its first use otherwise does.
    pub fn start(mut self) -> Result<Self> {
        self.up()?;
        Ok(self)
    }

    /// The batches that have completed since the last call, replayed ones included.
    pub fn take_batches(&mut self) -> Vec<BatchInfo> {
        self.completed.1.try_iter().collect()
    }

    /// What the clock shows.
    pub fn now(&self) -> Time {
        Time::from_millis(millis(self.clock.now()))
    }

    /// Moves the clock to the next tick, and runs its batch of all that was pushed since the last.
    pub fn tick(&mut self) -> Result<()> {
        let time = self.up()?.next_tick;
        self.move_to(time);
        self.settle()
    }

    /// Moves the clock on, and runs each batch that falls due.
    pub fn advance(&mut self, by: Duration) -> Result<()> {
        let until = self.now() + by;
        while self.up()?.next_tick <= until {
            self.tick()?;
        }
        self.move_to(until);
        Ok(())
    }

    /// What the state of `stream`, such as `my_pipeline::Totals`, holds for `key`.
    pub fn state<K: Serialize, V: DeserializeOwned>(
        &mut self,
        stream: impl Readable<K, V>,
        key: impl Borrow<K>,
    ) -> Result<Option<V>> {
        Ok(self.up()?.running.state(stream).get(key)?)
    }

    /// Ends the run without notice, unless it has failed already, and starts one that recovers from the checkpoint.
    pub fn crash_and_restart(&mut self) -> Result<()> {
        self.crash_and_restart_after(Duration::ZERO)
    }

    /// The same, with time in between in which the job is down.
    pub fn crash_and_restart_after(&mut self, downtime: Duration) -> Result<()> {
        if let Some(up) = self.take_down()? {
            up.crashes.store(true, Ordering::SeqCst);
            _ = up.running.stop();
        }
        self.clock.advance(downtime);
        self.launch()
    }

    /// Stops the run gracefully, and returns how it ended.
    pub fn stop(&mut self) -> Result<()> {
        self.take_down()?.map_or(Ok(()), |up| up.running.stop())
    }

    /// Stops the run gracefully, and starts another.
    pub fn restart(&mut self) -> Result<()> {
        self.stop()?;
        self.launch()
    }

    /// Stops the run gracefully, and starts a changed pipeline on its checkpoint.
    pub fn upgrade<G: Graph + 'static>(&mut self, graph: impl FnMut() -> G + 'a) -> Result<()> {
        self.stop()?;
        self.start = starting(graph);
        self.launch()
    }

    /// The checkpoint's directory. A temporary one is removed when this is dropped.
    pub fn checkpoint(&self) -> &Path {
        &self.checkpoint
    }

    fn move_to(&self, time: Time) {
        self.clock.advance(time - self.now());
    }

    fn up(&mut self) -> Result<&mut Up> {
        if let Phase::New = self.phase {
            self.launch()?;
        }
        match &mut self.phase {
            Phase::Up(up) => Ok(up),
            _ => Err(Error::new("the run has ended: `restart` starts another")),
        }
    }

    fn take_down(&mut self) -> Result<Option<Up>> {
        if let Phase::New = self.phase {
            self.launch()?;
        }
        Ok(if let Phase::Up(up) = std::mem::replace(&mut self.phase, Phase::Down) { Some(up) } else { None })
    }

    fn launch(&mut self) -> Result<()> {
        self.phase = Phase::Down;
        let ((tells, waits_for), crashes) = (channel::unbounded(), Arc::default());
        let clock = TestClock { time: self.clock.clone(), waits_for: tells, crashes: Arc::clone(&crashes) };
        let running =
            (self.start)((self.context)().checkpoint(&self.checkpoint).clock(clock), self.completed.0.clone())?;
        self.phase = Phase::Up(Up { running, waits_for, next_tick: Time::default(), crashes });
        self.settle()
    }

    /// Waits until the run waits for a tick that is yet to come, or has ended.
    fn settle(&mut self) -> Result<()> {
        let (now, up) = (self.now(), self.up()?);
        match up.waits_for.iter().find(|&time| time > now) {
            Some(time) => up.next_tick = time,
            None => self.stop()?,
        }
        Ok(())
    }
}

fn starting<'a, G: Graph + 'static>(mut graph: impl FnMut() -> G + 'a) -> Start<'a> {
    Box::new(move |context, completed| {
        context.on_batch_completed(move |batch| _ = completed.send(batch.clone())).start(graph())
    })
}

impl fmt::Debug for TestRun<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestRun").field("now", &self.now()).finish_non_exhaustive()
    }
}

impl Drop for TestRun<'_> {
    fn drop(&mut self) {
        self.phase = Phase::Down;
        if self.is_temporary {
            _ = fs::remove_dir_all(&self.checkpoint);
        }
    }
}
