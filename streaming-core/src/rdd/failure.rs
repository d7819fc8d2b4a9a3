//! Carries an error or a panic from inside a fused loop to the job, with the name of the stream it arose in.
//!
//! Actions return plain values, so an error unwinds as a panic does, only without the panic hook.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};

use super::{Pass, Rdd, step_line};
use crate::{Error, Result};

/// Ends the job with `error`. Outside a job, it panics with it.
#[cold]
pub(crate) fn raise(error: Error) -> ! {
    if cfg!(panic = "abort") || !CATCHING.get() {
        // Nothing will catch it, so the hook has to tell the cause.
        panic!("{error}");
    }
    panic::resume_unwind(Box::new(error))
}

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> T;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    #[inline(always)]
    fn or_raise(self) -> T {
        self.unwrap_or_else(|error| raise(error.into()))
    }
}

/// Runs `work`, and turns what it raises or panics with into an error.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T> {
    let was_catching = CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(was_catching);
    outcome.map_err(|payload| {
        let error = match payload.downcast::<Error>() {
            Ok(error) => *error,
            Err(payload) => {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                Error::new(text.or(payload.downcast_ref().copied()).unwrap_or("no message")).context("panicked")
            }
        };
        match UNWINDING.take().blamed {
            Some(stream) => error.in_stream(stream),
            None => error,
        }
    })
}

/// What the unwinding of this thread has passed so far.
#[derive(Default)]
struct Unwinding {
    /// Streams that were only handing a record on, and whose own frames are still to come.
    handing_on: usize,
    blamed: Option<&'static str>,
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static UNWINDING: RefCell<Unwinding> = RefCell::default();
}

/// Dropped only by unwinding, so it costs a running loop nothing.
enum Frame {
    Computing(&'static str),
    HandingOn,
}

impl Frame {
    #[inline(always)]
    fn around<T>(self, work: impl FnOnce() -> T) -> T {
        let result = work();
        std::mem::forget(self);
        result
    }
}

impl Drop for Frame {
    #[cold]
    fn drop(&mut self) {
        UNWINDING.with_borrow_mut(|unwinding| match self {
            Self::HandingOn => unwinding.handing_on += 1,
            Self::Computing(_) if unwinding.handing_on > 0 => unwinding.handing_on -= 1,
            Self::Computing(stream) => _ = unwinding.blamed.get_or_insert(stream),
        });
    }
}

/// Runs `work`, and blames `stream` for its failure unless a stream nearer to the cause is to blame.
pub fn blame<T>(stream: &'static str, work: impl FnOnce() -> T) -> T {
    Frame::Computing(stream).around(work)
}

/// A named stream's lineage, which takes the blame for the steps since the previous name.
pub(crate) struct Named<R> {
    pub name: &'static str,
    pub rdd: R,
}

impl<R: Rdd> Rdd for Named<R> {
    type Item = R::Item;

    forward_time!(self => self.rdd);

    fn prepare(&self) -> usize {
        blame(self.name, || self.rdd.prepare())
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, mut emit: impl FnMut(R::Item)) {
        let hand_on = move |record| Frame::HandingOn.around(|| emit(record));
        blame(self.name, || self.rdd.run(partition, pass, hand_on));
    }

    fn size_hint(&self, partition: usize) -> usize {
        self.rdd.size_hint(partition)
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        lines.push(step_line(stage, format_args!("[{}]", self.name)));
        self.rdd.describe(stage, lines);
    }
}
