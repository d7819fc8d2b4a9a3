//! The clock through which a test knows that a run has nothing left to do, and makes it crash.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam::channel::Sender;

use crate::rdd::failure::raise;
use crate::{Clock, Error, ManualClock, Stop, Time};

pub(super) struct TestClock {
    pub time: ManualClock,
    /// Told of each tick that the run waits for, and dropped when the run ends.
    pub waits_for: Sender<Time>,
    pub crashes: Arc<AtomicBool>,
}

impl Clock for TestClock {
    fn now(&self) -> Duration {
        self.time.now()
    }

    fn wait_until(&self, time: Time, stop: &Stop) {
        _ = self.waits_for.send(time);
        self.time.wait_until(time, stop);
        if self.crashes.load(Ordering::SeqCst) {
            // A run that fails writes no last checkpoint and closes nothing, just as one that is killed.
            raise(Error::new("the test crashed this run"));
        }
    }
}
