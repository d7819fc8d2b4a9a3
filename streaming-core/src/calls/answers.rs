//! A batch's answers in the log, so that a replay gives the same results and makes no call again.
//!
//! An answer is filed under a digest of its record, since another number of processes puts records in other places.

use std::collections::{HashMap, VecDeque};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Error, Result, Saved, Storable, Tick, stored};

/// A note is the index of the process that made it, and these in the order of the records.
type Noted<U> = Vec<(u128, Result<U, String>)>;

/// Each record's digest; none if there is no log.
pub(super) fn digests<T: Serialize>(tick: &Tick, records: impl Iterator<Item = T>) -> Result<Vec<u128>> {
    let mut bytes = Vec::new();
    let digest = |record| {
        bytes.clear();
        stored::write(&record, &mut bytes)?;
        Ok(xxh3_128(&bytes))
    };
    if tick.keeps_notes() { records.map(digest).collect() } else { Ok(Vec::new()) }
}

/// Fills in the answers that the log holds. Equal records take theirs in the order they got them.
pub(super) fn recall<'b, U: Storable<'b>>(
    tick: &'b Tick,
    step: &str,
    digests: &[u128],
    answers: &mut [Option<Result<U, String>>],
) -> Result<()> {
    let changed = |error: Error| error.context("the logged answers of an unfinished batch do not fit their type");
    let mut notes: Vec<(usize, Noted<U>)> =
        tick.notes(step).map(Saved::read).collect::<Result<_>>().map_err(changed)?;
    // This process's latest note comes first.
    notes.reverse();
    notes.sort_by_key(|(process, _)| *process != tick.peers().index());
    let mut logged = HashMap::<_, VecDeque<_>>::new();
    for (digest, answer) in notes.into_iter().flat_map(|(_, noted)| noted) {
        logged.entry(digest).or_default().push_back(answer);
    }
    if !logged.is_empty() {
        answers
            .iter_mut()
            .zip(digests)
            .for_each(|(answer, digest)| *answer = logged.get_mut(digest).and_then(VecDeque::pop_front));
    }
    Ok(())
}

pub(super) fn note<U: Serialize>(
    tick: &Tick,
    step: &str,
    digests: &[u128],
    answers: &[Option<Result<U, String>>],
) -> Result<()> {
    if tick.keeps_notes() {
        let noted: Vec<_> = digests.iter().zip(answers.iter().flatten()).collect();
        tick.note(step, Saved::new(&(tick.peers().index(), noted))?);
    }
    Ok(())
}
