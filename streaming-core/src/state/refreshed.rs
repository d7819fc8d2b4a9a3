//! A lookup table that a user's function loads every so often.
//!
//! Process 0 loads it and works out what has changed. The changes are noted in the log and sent to the other processes,
//! so all hold the same table in the same batch, a replayed one too.

use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;

use super::key::{Encoded, encoded};
use super::table::{KeyTable, owned_bytes};
use super::{EVERYWHERE, Persistent, Piece, PieceId, Schema, StateValue, kind};
use crate::graph::plan::{Plan, Spelled, StreamId};
use crate::rdd::failure::OrRaise;
use crate::rdd::narrow::per_record;
use crate::rdd::{Actions, Operator, Pair, Rdd, SameKey, parallelize};
use crate::run::doubling;
use crate::{BoxError, Error, Result, Saved, Storable, Tick, Time, stored};

/// A key table can index three times this, which leaves room for the keys that have gone.
const MOST_ROWS: usize = 5_000_000;

/// Stored keys, each with its new row or none.
type Changes<V> = Vec<(Vec<u8>, Option<V>)>;

/// The state of a refreshed table with rows `V`.
pub struct RefreshedState<V> {
    step: String,
    every: Duration,
    /// `None` until the first load.
    rows: Option<KeyTable<V>>,
    /// Not stored, so that each run begins with a refresh.
    due: Time,
    /// How many refreshes in a row have failed.
    failures: u32,
    schema: Schema,
}

#[doc(hidden)]
impl Plan {
    /// The state of a table with keys `K`.
    pub fn refreshed<K: Storable<'static>, V: StateValue>(
        &mut self,
        stream: StreamId,
        every: Duration,
    ) -> RefreshedState<V> {
        self.table(stream, false);
        let (step, every) = (self.name_of(stream).to_owned(), self.duration(stream, "refresh interval", every));
        let schema = Schema::new("refreshed table", None).with::<K>("key").with::<V>("row");
        RefreshedState { step, every, rows: None, due: Time::default(), failures: 0, schema }
    }
}

impl<V: StateValue> RefreshedState<V> {
    const FIRST_PAUSE: Duration = Duration::from_secs(1);

    fn refresh(&mut self, tick: &Tick, load: impl FnOnce() -> Result<KeyTable<V>>) -> Result<()> {
        let noted: Vec<_> = tick.notes(&self.step).map(Saved::read).collect::<Result<_>>()?;
        noted.into_iter().for_each(|changes| self.apply(changes));
        if self.rows.is_some() && (tick.is_replay() || tick.time < self.due) {
            return Ok(());
        }
        let changes = tick.peers().decided(|| self.decide(tick, load))?;
        let pause = doubling(Self::FIRST_PAUSE, self.failures, self.every);
        (self.due, self.failures) =
            if changes.is_some() { (tick.time + self.every, 0) } else { (tick.time + pause, self.failures + 1) };
        changes.into_iter().for_each(|changes| self.apply(changes));
        Ok(())
    }

    /// Loads the table, and gives its changes unless that fails.
    fn decide(&self, tick: &Tick, load: impl FnOnce() -> Result<KeyTable<V>>) -> Result<Option<Changes<V>>> {
        let changes = match (load(), &self.rows) {
            (Ok(new), Some(old)) => changes(old, &new)?,
            (Ok(new), None) => changes(&KeyTable::default(), &new)?,
            (Err(error), None) => return Err(error.context("cannot load the table")),
            (Err(error), Some(_)) => {
                let (step, every) = (&self.step, Spelled(self.every));
                tracing::warn!(
                    "cannot refresh `{step}`, which keeps its rows and is tried again within {every}: {error}"
                );
                return Ok(None);
            }
        };
        if tick.keeps_notes() && (self.rows.is_none() || !changes.is_empty()) {
            tick.note(&self.step, Saved::new(&changes)?);
        }
        Ok(Some(changes))
    }

    fn apply(&mut self, changes: Changes<V>) {
        let rows = self.rows.get_or_insert_default();
        for (key, row) in changes {
            let at = rows.position_encoded(Encoded::from(&Saved(key)));
            rows.update(at, |slot| *slot = row);
            rows.mark(at);
        }
        rows.tidy();
    }
}

/// Rows are compared in their stored form, which asks nothing more of their type.
fn changes<V: StateValue>(old: &KeyTable<V>, new: &KeyTable<V>) -> Result<Changes<V>> {
    let gone = old.encoded_rows().filter(|&(_, key, _)| new.get_encoded(key).is_none());
    let mut changes: Changes<V> = gone.map(|(at, ..)| (old.stored_key(at).to_vec(), None)).collect();
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for (at, key, row) in new.encoded_rows() {
        before.clear();
        after.clear();
        stored::write(&old.get_encoded(key), &mut before)?;
        stored::write(&Some(row), &mut after)?;
        if before != after {
            changes.push((new.stored_key(at).to_vec(), Some(row.clone())));
        }
    }
    Ok(changes)
}

/// It is stored as keyed state without a timeout is, and an empty piece tells that it has been loaded.
impl<V: StateValue> Persistent for RefreshedState<V> {
    const IS_EVERYWHERE: bool = true;

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn entries(&self) -> usize {
        self.rows.as_ref().map_or(0, KeyTable::live)
    }

    fn bytes(&self) -> usize {
        self.rows.as_ref().map_or(0, |rows| rows.footprint() + owned_bytes(rows.live(), rows.sample().into_iter()))
    }

    fn read(&self, key: &Saved) -> Result<Option<Saved>> {
        self.rows.as_ref().ok_or_else(|| Error::new("the table is not loaded until the first batch"))?.read(key)
    }

    fn clear(&mut self) {
        (self.rows, self.due, self.failures) = Default::default();
    }

    fn save(&mut self) -> Result<Vec<Piece>> {
        let Some(rows) = &mut self.rows else { return Ok(Vec::new()) };
        let mut pieces = rows.save(EVERYWHERE, |_, row, out| {
            stored::write(&row, out)?;
            Ok(stored::write(&None::<Time>, out)?)
        })?;
        pieces.push(Piece { id: PieceId { group: EVERYWHERE, kind: kind::REST, number: 0 }, bytes: Some(Vec::new()) });
        Ok(pieces)
    }

    fn load(&mut self, pieces: &[(PieceId, &[u8])]) -> Result<()> {
        if pieces.is_empty() {
            return Ok(());
        }
        self.rows.insert(KeyTable::default()).load(pieces, |_, reader| {
            let (row, _): (_, Option<Time>) = (reader.read()?, reader.read()?);
            Ok(row)
        })
    }
}

/// A refreshed table as one batch sees it, and the only record of its RDD.
pub struct Table<'b, K, V>(Option<&'b KeyTable<V>>, PhantomData<fn() -> K>);

impl<K, V> Clone for Table<'_, K, V> {
    fn clone(&self) -> Self {
        Self(self.0, PhantomData)
    }
}

/// A loaded key that stands for the table's `K`.
#[diagnostic::on_unimplemented(
    message = "the table's keys are declared as `{K}`, but are loaded as `{Self}`",
    label = "this loads `{Self}` keys"
)]
pub trait LoadedKey<K>: Serialize {}

#[diagnostic::do_not_recommend]
impl<K: Serialize> LoadedKey<K> for K {}

#[diagnostic::do_not_recommend]
impl LoadedKey<&str> for String {}

/// Refreshes the table if that is due, before any of the batch's records is looked at.
pub fn table<'b, K, V: StateValue, L: LoadedKey<K>, I: IntoIterator<Item = (L, V)>, E: Into<BoxError>>(
    tick: &Tick,
    state: &'b mut RefreshedState<V>,
    load: impl FnOnce() -> Result<I, E>,
) -> impl Rdd<Item = Table<'b, K, V>> {
    let load = || {
        let mut table = KeyTable::default();
        for (key, row) in load().map_err(Error::other)? {
            if table.len() == MOST_ROWS {
                return Err(Error::new(format_args!(
                    "it has over {MOST_ROWS} rows, which is the limit: use `to_table`"
                )));
            }
            let at = table.position(&key);
            table.update(at, |slot| *slot = Some(row));
        }
        Ok(table)
    };
    state.refresh(tick, load).or_raise();
    parallelize([Table(state.rows.as_ref(), PhantomData)])
}

/// Each pair with its key's row, where the pair is.
pub fn lookup<'b, K: Serialize, L: SameKey<K>, T, V: StateValue>(
    parent: impl Rdd<Item: Pair<Key = K, Value = T>>,
    table: impl Rdd<Item = Table<'b, L, V>>,
) -> impl Rdd<Item = (K, (T, Option<V>))> {
    looking_up(table.first().and_then(|table| table.0)).apply(parent)
}

fn looking_up<P: Pair<Key: Serialize>, V: StateValue>(
    rows: Option<&KeyTable<V>>,
) -> impl Operator<P, Item = (P::Key, (P::Value, Option<V>))> {
    per_record("lookup", move |pair: P| {
        let (key, value) = pair.split();
        let row = encoded(
            &key,
            #[inline(always)]
            |key| rows?.get_encoded(key),
        );
        Some((key, (value, row.cloned())))
    })
}
