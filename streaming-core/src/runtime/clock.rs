//! Where ticks come from.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use crossbeam::channel::{self, Sender, select};

use crate::sync::lock;
use crate::{Stop, Time};

/// The time that a run goes by.
pub trait Clock: Send {
    /// The time since the Unix epoch. It never goes back.
    fn now(&self) -> Duration;

    /// Returns once it is `time`, or a stop is requested.
    fn wait_until(&self, time: Time, stop: &Stop);
}

/// The system's time when this was made, and the steady clock from there, so that setting the time disturbs no run.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock {
    since_epoch: Duration,
    started: Instant,
}

impl Default for SystemClock {
    fn default() -> Self {
        Self { since_epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), started: Instant::now() }
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.since_epoch + self.started.elapsed()
    }

    fn wait_until(&self, time: Time, stop: &Stop) {
        stop.wait(Duration::from_millis(time.as_millis()).saturating_sub(self.now()));
    }
}

/// A clock that moves only when it is told to. It starts at zero, and its clones share one time.
#[derive(Clone, Debug, Default)]
pub struct ManualClock(Arc<Mutex<Manual>>);

#[derive(Debug, Default)]
struct Manual {
    now: Duration,
    /// Dropped to wake those who wait.
    waiting: Vec<Sender<()>>,
}

impl ManualClock {
    /// A clock at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the time on, and returns without waiting for the batches that fall due.
    pub fn advance(&self, by: Duration) {
        let mut clock = self.lock();
        clock.now = clock.now.saturating_add(by);
        let waiting = std::mem::take(&mut clock.waiting);
        drop(clock);
        drop(waiting);
    }

    fn lock(&self) -> MutexGuard<'_, Manual> {
        lock(&self.0)
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Duration {
        self.lock().now
    }

    fn wait_until(&self, time: Time, stop: &Stop) {
        while !stop.is_requested() {
            let (waker, moved) = channel::bounded::<()>(1);
            let mut clock = self.lock();
            if clock.now >= Duration::from_millis(time.as_millis()) {
                return;
            }
            clock.waiting.push(waker);
            drop(clock);
            select! {
                recv(moved) -> _ => {}
                recv(stop.receiver) -> _ => {}
            }
        }
    }
}
