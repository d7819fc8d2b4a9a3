//! `map_async`: each record goes through an async function, many at a time, and comes out in its place.
//!
//! The driver polls all of a batch's futures itself. So they need not be `Send`, may borrow for the batch, and share one
//! bound on their number however many threads there are.

mod answers;
mod flight;
mod runtime;

use std::convert::identity;
use std::time::Duration;

use serde::Serialize;

use crate::graph::bad_records::{Tried, dead_letter, good, set_aside};
use crate::graph::plan::{Plan, StreamId};
use crate::rdd::failure::OrRaise;
use crate::rdd::timing::in_place;
use crate::rdd::{Data, Operator, Rdd};
use crate::{BoxError, Error, Result, Storable, Tick};

/// The name and the settings of a `map_async`.
pub struct Calls {
    step: String,
    limits: Limits,
}

#[derive(Clone, Copy)]
struct Limits {
    concurrency: usize,
    timeout: Duration,
    retries: u32,
}

const MOST_CONCURRENCY: usize = 100_000;

#[doc(hidden)]
impl Plan {
    pub fn calls(
        &mut self,
        stream: StreamId,
        concurrency: Option<usize>,
        timeout: Option<Duration>,
        retries: Option<u32>,
    ) -> Calls {
        let (step, concurrency) = (self.name_of(stream).to_owned(), concurrency.unwrap_or(64));
        if !(1..=MOST_CONCURRENCY).contains(&concurrency) {
            self.refuse(format!("the concurrency of `{step}` is {concurrency}, but must be 1 to {MOST_CONCURRENCY}"));
        }
        let timeout = self.duration(stream, "timeout", timeout.unwrap_or(Duration::from_secs(30)));
        Calls { step, limits: Limits { concurrency, timeout, retries: retries.unwrap_or(5) } }
    }
}

/// A record that `map_async` can take.
#[diagnostic::on_unimplemented(
    message = "`map_async` cannot take a `{Self}`",
    label = "a retry needs a copy of each record, and recovery its digest",
    note = "derive `Clone` and `Serialize` for it"
)]
pub trait Question: Data + Serialize {}

#[diagnostic::do_not_recommend]
impl<T: Data + Serialize> Question for T {}

/// A result that `map_async` can give.
#[diagnostic::on_unimplemented(
    message = "`map_async` cannot give a `{Self}`",
    label = "its answers are logged, so that recovery need not call again",
    note = "derive `Clone`, `Serialize` and `Deserialize` for it"
)]
pub trait Answer<'b>: Data + Storable<'b> {}

#[diagnostic::do_not_recommend]
impl<'b, U: Data + Storable<'b>> Answer<'b> for U {}

/// The default: a call that fails for good ends the run.
pub fn map_async<'b, T: Question, U: Answer<'b>, E: Into<BoxError>>(
    parent: impl Rdd<Item = T>,
    tick: &'b Tick,
    calls: &'b mut Calls,
    call: impl AsyncFn(T) -> Result<U, E> + Send + Sync,
) -> impl Rdd<Item = U> {
    good(calling(tick, calls, OnFailure::EndTheRun, call).apply(parent))
}

/// `map_async` whose failed records are skipped.
pub fn map_async_skipping<'b, T: Question, U: Answer<'b>, E: Into<BoxError>>(
    parent: impl Rdd<Item = T>,
    tick: &'b Tick,
    calls: &'b mut Calls,
    call: impl AsyncFn(T) -> Result<U, E> + Send + Sync,
) -> impl Rdd<Item = U> {
    good(set_aside(map_async_keeping(parent, tick, calls, call), tick))
}

/// `map_async` whose failed records become dead letters.
pub fn map_async_keeping<'b, T: Question, U: Answer<'b>, E: Into<BoxError>>(
    parent: impl Rdd<Item = T>,
    tick: &'b Tick,
    calls: &'b mut Calls,
    call: impl AsyncFn(T) -> Result<U, E> + Send + Sync,
) -> impl Rdd<Item = Tried<U>> {
    calling(tick, calls, OnFailure::SetAside, call).apply(parent)
}

#[derive(Clone, Copy, PartialEq)]
enum OnFailure {
    EndTheRun,
    SetAside,
}

fn calling<'b, T: Question, U: Answer<'b>, E: Into<BoxError>>(
    tick: &'b Tick,
    calls: &'b Calls,
    on_failure: OnFailure,
    call: impl AsyncFn(T) -> Result<U, E> + Send + Sync,
) -> impl Operator<T, Item = Tried<U>> {
    let split = move |partitions: Vec<Vec<T>>| {
        let records: Vec<_> = partitions.iter().flatten().collect();
        let mut answers = answer_all(tick, calls, on_failure, &records, &call).or_raise().into_iter().flatten();
        let answered = |(partition, records): (usize, &Vec<T>)| {
            let tried = |((record, number), answer): ((&T, u64), Result<U, String>)| {
                answer.map_err(|error| dead_letter(&calls.step, tick.time, (partition, number), error, record))
            };
            records.iter().zip(1..).zip(&mut answers).map(tried).collect()
        };
        partitions.iter().enumerate().map(answered).collect()
    };
    in_place("map_async", split, identity::<Vec<Tried<U>>>)
}

/// An answer for each record: from the log if it holds one, and else from a call.
fn answer_all<'b, T: Question, U: Answer<'b>, E: Into<BoxError>>(
    tick: &'b Tick,
    Calls { step, limits }: &Calls,
    on_failure: OnFailure,
    records: &[&T],
    call: &impl AsyncFn(T) -> Result<U, E>,
) -> Result<Vec<Option<Result<U, String>>>> {
    let (digests, mut answers) = (answers::digests(tick, records.iter())?, vec![None; records.len()]);
    answers::recall(tick, step, &digests, &mut answers)?;
    let is_open = |answer: &Option<Result<_, _>>| match answer {
        Some(answer) => answer.is_err() && on_failure == OnFailure::EndTheRun,
        None => true,
    };
    let open: Vec<_> = (0..records.len()).filter(|&at| is_open(&answers[at])).collect();
    if open.is_empty() {
        return Ok(answers);
    }
    let done = |at: usize, outcome: Result<U>| {
        answers[at] = Some(match outcome {
            Err(error) if on_failure == OnFailure::EndTheRun => return Err(failed(at, error)),
            outcome => outcome.map_err(|error| error.to_string()),
        });
        Ok(())
    };
    flight::call_all(open, *limits, &tick.stop.clone().unwrap_or_default(), |at| call(records[at].clone()), done)?;
    answers::note(tick, step, &digests, &answers)?;
    Ok(answers)
}

#[cold]
fn failed(at: usize, error: Error) -> Error {
    error.context(format_args!(
        "the call for record {} failed (to go on past such records, use `.skip_bad_records()` or `.dead_letters()`)",
        at + 1
    ))
}
