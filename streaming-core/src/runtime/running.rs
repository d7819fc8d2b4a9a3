//! A run in the background, which threads and async tasks can wait for and stop.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::thread;

use futures_channel::oneshot;

use super::signals::StopOnSignal;
use crate::rdd::failure::catch;
use crate::reads::{Readable, Reads, StateReader};
use crate::{Error, Result, Stop};

/// A pipeline that runs in the background. It is a future of how the run ends, on any executor.
///
/// Dropping it stops the run. The drop waits for the end, as [`stop`](Self::stop) does, unless this came from
/// [`start_async`](crate::StreamingContext::start_async) or has been polled: an executor is never held up.
#[derive(Debug)]
#[must_use = "dropping this stops the run: call `await_termination`, or await it"]
pub struct Running {
    /// `None` once the outcome has been given.
    outcome: Option<oneshot::Receiver<Result<()>>>,
    stop: Stop,
    reads: Reads,
    handle_signals: bool,
    /// Held from the start, if that was asked for.
    _signals: Option<StopOnSignal>,
    is_async: bool,
}

/// Tells that the connectors are open and the job has recovered.
pub(super) struct Opened(oneshot::Sender<()>);

impl Opened {
    pub fn tell(self) {
        _ = self.0.send(());
    }
}

impl Running {
    /// Calls `run` on a thread of its own at once. The future waits until the run is open.
    pub(super) fn spawn(
        stop: Stop,
        reads: Reads,
        handle_signals: Option<bool>,
        run: impl FnOnce(Opened) -> Result<()> + Send + 'static,
    ) -> impl Future<Output = Result<Self>> + Send {
        let ((opened, is_open), (ended, outcome)) = (oneshot::channel(), oneshot::channel());
        let served = reads.clone();
        let drive = move || {
            let outcome = catch(|| run(Opened(opened))).flatten();
            served.close();
            if let Err(Err(unheard)) = ended.send(outcome) {
                tracing::error!("{unheard}");
            }
        };
        let signals = (handle_signals == Some(true)).then(|| StopOnSignal::new(&stop)).transpose();
        let running = signals.and_then(|_signals| {
            thread::Builder::new().name("stream-run".into()).spawn(drive)?;
            let handle_signals = handle_signals.is_none();
            Ok(Self { outcome: Some(outcome), stop, reads, handle_signals, _signals, is_async: true })
        });
        async {
            let mut running = running?;
            if is_open.await.is_err() {
                (&mut running).await?;
            }
            Ok(running)
        }
    }

    /// Makes the drop wait for the run's end.
    pub(super) fn blocking(mut self) -> Self {
        self.is_async = false;
        self
    }

    /// Blocks until the run fails or is stopped, by a [handle](Self::stop_handle), SIGINT or SIGTERM.
    ///
    /// Async code awaits `self` instead, which leaves signals alone.
    pub fn await_termination(self) -> Result<()> {
        let _signals = self.handle_signals.then(|| StopOnSignal::new(&self.stop)).transpose()?;
        pollster::block_on(self)
    }

    /// Finishes the batch in hand, closes the sources and sinks, and returns how the run ended.
    pub fn stop(self) -> Result<()> {
        pollster::block_on(self.stop_async())
    }

    /// [`stop`](Self::stop) for async code.
    pub fn stop_async(mut self) -> impl Future<Output = Result<()>> + Send {
        self.stop.request();
        self.is_async = true;
        self
    }

    /// A handle that stops the run from another thread or task.
    pub fn stop_handle(&self) -> Stop {
        self.stop.clone()
    }

    /// Whether the run has ended, well or not.
    pub fn is_finished(&self) -> bool {
        self.outcome.is_none() || self.reads.is_closed()
    }

    /// A handle that reads the state of `stream`, such as `my_pipeline::Totals`, by key.
    pub fn state<S: Readable<K, V>, K, V>(&self, stream: S) -> StateReader<S> {
        StateReader::new(&self.reads, &stream)
    }
}

/// Once it has told how the run ended, it gives `Ok(())`.
impl Future for Running {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.is_async = true;
        let Some(outcome) = &mut self.outcome else { return Poll::Ready(Ok(())) };
        let outcome = ready!(Pin::new(outcome).poll(context));
        self.outcome = None;
        Poll::Ready(outcome.unwrap_or_else(|_| Err(Error::new("the driver thread panicked"))))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.request();
        let Some(mut outcome) = self.outcome.take() else { return };
        let outcome = if self.is_async {
            outcome.close();
            outcome.try_recv().ok().flatten()
        } else {
            pollster::block_on(outcome).ok()
        };
        if let Some(Err(unheard)) = outcome {
            tracing::error!("{unheard}");
        }
    }
}
