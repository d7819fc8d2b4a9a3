//! What becomes of records that do not decode, or that `try_map` refuses.

use std::sync::Arc;

use serde::Serialize;

use crate::rdd::failure::raise;
use crate::rdd::narrow::{per_record, per_record_with, reshape};
use crate::rdd::timing::in_place;
use crate::rdd::{Data, Operator, Rdd};
use crate::{BoxError, DeadLetter, Error, Saved, Tick, Time};

/// A record, or why there is none.
pub type Tried<T> = Result<T, Box<DeadLetter>>;

/// The default: the first bad record ends the run.
#[inline]
pub fn or_fail<T>(tried: impl Rdd<Item = Tried<T>>) -> impl Rdd<Item = T> {
    reshape(unwrap).apply(tried)
}

#[inline(always)]
fn unwrap<T>(tried: Tried<T>) -> T {
    tried.unwrap_or_else(|bad| fail(&bad))
}

#[cold]
fn fail(bad: &DeadLetter) -> ! {
    raise(Error::bad_record(format_args!(
        "{bad} (to go on past such records, use `.skip_bad_records()` or `.dead_letters()`)"
    )))
}

/// Tries every record once, and counts the bad ones.
pub fn set_aside<T: Data>(tried: impl Rdd<Item = Tried<T>>, tick: &Tick) -> Arc<impl Rdd<Item = Tried<T>>> {
    Arc::new(counting(tick).apply(tried))
}

fn counting<T: Data>(tick: &Tick) -> impl Operator<Tried<T>, Item = Tried<T>> {
    let count = |partitions: Vec<Vec<Tried<T>>>| {
        let mut bad = partitions.iter().flatten().filter_map(|tried| tried.as_ref().err());
        if let Some(first) = bad.next() {
            let records = 1 + bad.count() as u64;
            tracing::warn!("{records} bad records in the batch at {}; the first is {first}", tick.time);
            tick.bad_records.add(records);
            crate::status::bad_records(tick.time, records, first);
        }
        partitions
    };
    in_place("set bad records aside", count, std::convert::identity::<Vec<Tried<T>>>)
}

pub fn good<T>(tried: impl Rdd<Item = Tried<T>>) -> impl Rdd<Item = T> {
    per_record("", Result::ok).apply(tried)
}

pub fn dead_letters<T>(tried: impl Rdd<Item = Tried<T>>) -> impl Rdd<Item = DeadLetter> {
    per_record("dead_letters", Result::err).then(reshape(unbox)).apply(tried)
}

#[expect(clippy::boxed_local)]
fn unbox<T>(boxed: Box<T>) -> T {
    *boxed
}

/// `try_map` whose bad records are skipped, so that no copy of them is needed.
pub fn try_map_skipping<T, U: Data, E: Into<BoxError>>(
    parent: impl Rdd<Item = T>,
    tick: &Tick,
    stream: &'static str,
    f: impl Fn(T) -> Result<U, E> + Send + Sync,
) -> impl Rdd<Item = U> {
    good(set_aside(trying(tick, stream, f, no_copy::<T>).apply(parent), tick))
}

/// `try_map` whose bad records become dead letters: text and bytes as they are, anything else as JSON.
pub fn try_map_keeping<T: Clone + Serialize, U, E: Into<BoxError>>(
    parent: impl Rdd<Item = T>,
    tick: &Tick,
    stream: &'static str,
    f: impl Fn(T) -> Result<U, E> + Send + Sync,
) -> impl Rdd<Item = Tried<U>> {
    trying(tick, stream, f, T::clone).apply(parent)
}

fn no_copy<T>(_: &T) {}

fn trying<T, U, E: Into<BoxError>, C: Serialize>(
    tick: &Tick,
    stream: &'static str,
    f: impl Fn(T) -> Result<U, E> + Send + Sync,
    copy: impl Fn(&T) -> C + Send + Sync,
) -> impl Operator<T, Item = Tried<U>> {
    let time = tick.time;
    per_record_with(
        "try_map",
        |partition| (partition, 0_u64),
        move |(partition, number), record| {
            *number += 1;
            let copy = copy(&record);
            Some(
                f(record)
                    .map_err(|error| dead_letter(stream, time, (*partition, *number), error.into().to_string(), &copy)),
            )
        },
    )
}

#[cold]
pub(crate) fn dead_letter(
    stream: &str,
    time: Time,
    (partition, number): (usize, u64),
    error: String,
    record: &impl Serialize,
) -> Box<DeadLetter> {
    let origin = format!("`{stream}`, batch at {time}, partition {partition}, record {number}");
    Box::new(DeadLetter { origin, error, bytes: bytes_of(record) })
}

fn bytes_of(record: &impl Serialize) -> Vec<u8> {
    let saved = Saved::new(record).unwrap_or_else(|error| raise(error));
    // JSON cannot hold every value, such as a map with tuples for keys. The stored form can.
    saved.read().map(<[u8]>::to_vec).or_else(|_| serde_json::to_vec(record)).unwrap_or(saved.0)
}
