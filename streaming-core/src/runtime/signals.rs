//! Turns SIGINT and SIGTERM into a graceful stop, for as long as a thread waits for a run.

use std::sync::{Mutex, MutexGuard};
use std::thread;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::sync::lock;
use crate::{Error, Result, Stop};

/// The runs that are waited for, once signals have been taken over. A handler cannot be removed again, so with no run
/// left to stop, the signal does what it would have done.
static WAITED_FOR: Mutex<Option<Vec<Stop>>> = Mutex::new(None);

/// While this lives, a first signal stops the run and a second ends the process.
#[derive(Debug)]
pub(super) struct StopOnSignal(Stop);

impl StopOnSignal {
    pub fn new(stop: &Stop) -> Result<Self> {
        let mut runs = waited_for();
        if runs.is_none() {
            listen().map_err(|error| Error::from(error).context("cannot listen for signals"))?;
        }
        runs.get_or_insert_default().push(stop.clone());
        Ok(Self(stop.clone()))
    }
}

impl Drop for StopOnSignal {
    fn drop(&mut self) {
        waited_for().iter_mut().for_each(|runs| runs.retain(|run| !run.receiver.same_channel(&self.0.receiver)));
    }
}

fn listen() -> std::io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let listen = move || {
        for signal in signals.forever() {
            let runs = waited_for().as_mut().map(std::mem::take).unwrap_or_default();
            if runs.is_empty() {
                _ = emulate_default_handler(signal);
            }
            tracing::info!("stopping after the batch in hand; signal again to end at once");
            runs.iter().for_each(Stop::request);
        }
    };
    thread::Builder::new().name("stream-signals".into()).spawn(listen).map(drop)
}

fn waited_for() -> MutexGuard<'static, Option<Vec<Stop>>> {
    lock(&WAITED_FOR)
}
