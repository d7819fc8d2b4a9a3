//! A value per key, for `update_state_by_key` and `map_with_state`.

use std::time::Duration;

use serde::Serialize;

use super::key::Stored;
use super::table::{KeyTable, owned_bytes};
use super::timer_queue::TimerQueue;
use super::{EVERYWHERE, Persistent, Piece, PieceId, Schema, StateValue, kind, load_groups, save_groups};
use crate::rdd::shuffle::{GROUPS, Placement, group_of};
use crate::{Result, Storable, Tick, Time, stored};

/// The state of a step that keeps an `S` for each key.
pub struct KeyedState<S> {
    pub(super) groups: Vec<Group<S>>,
    pub(super) timeout: Option<Duration>,
    /// Whether a batch has run, and so the initial state is in.
    started: bool,
    schema: Schema,
}

impl<S: StateValue> KeyedState<S> {
    /// For keys of type `K`, which expire when they have had no record for over `timeout`.
    pub fn new<K: Storable<'static>>(timeout: Option<Duration>) -> Self {
        let schema = Schema::new("keyed state", None).with::<K>("key").with::<S>("state");
        Self { groups: (0..GROUPS).map(|_| Group::new(timeout)).collect(), timeout, started: false, schema }
    }

    /// Takes in the initial state if this is the job's first batch.
    pub(super) fn start<K: Serialize, I: IntoIterator<Item = (K, S)>>(
        &mut self,
        tick: &Tick,
        initial: impl FnOnce() -> I,
    ) {
        if std::mem::replace(&mut self.started, true) {
            return;
        }
        let own = tick.peers.process().share(GROUPS);
        for (key, state) in initial() {
            let group = group_of(Stored::digest(&key).spread());
            if !own.contains(&group) {
                continue;
            }
            let Group { table, expiry } = &mut self.groups[group];
            let at = table.position(&key);
            table.update(at, |value| *value = Some(state));
            expiry.iter_mut().for_each(|expiry| expiry.see(at, tick.time));
        }
    }
}

/// A value is stored as an `Option<S>`, then the `Option<Time>` at which its key was last seen.
impl<S: StateValue> Persistent for KeyedState<S> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn entries(&self) -> usize {
        self.groups.iter().map(|group| group.table.live()).sum()
    }

    fn read(&self, key: &crate::Saved) -> Result<Option<crate::Saved>> {
        self.groups[super::group_of_saved(key)].table.read(key)
    }

    fn clear(&mut self) {
        self.groups.fill_with(|| Group::new(self.timeout));
        self.started = false;
    }

    fn bytes(&self) -> usize {
        let times = |expiry: &Expiry| size_of_val(&*expiry.seen) + expiry.queue.bytes();
        let held: usize =
            self.groups.iter().map(|group| group.table.footprint() + group.expiry.as_ref().map_or(0, times)).sum();
        held + owned_bytes(self.entries(), self.groups.iter().filter_map(|group| group.table.sample()))
    }

    fn save(&mut self) -> Result<Vec<Piece>> {
        let mut pieces = save_groups(&mut self.groups, |group, number| {
            group.tidy();
            let seen = |at| group.expiry.as_ref().and_then(|expiry| *expiry.seen.get(at)?);
            group.table.save(number, |at, value, out| {
                stored::write(&value, out)?;
                Ok(stored::write(&seen(at), out)?)
            })
        })?;
        let started = PieceId { group: EVERYWHERE, kind: kind::REST, number: 0 };
        pieces.extend(self.started.then_some(Piece { id: started, bytes: Some(Vec::new()) }));
        Ok(pieces)
    }

    fn load(&mut self, pieces: &[(PieceId, &[u8])]) -> Result<()> {
        self.started = !pieces.is_empty();
        load_groups(&mut self.groups, pieces, |Group { table, expiry }, pieces| {
            table.load(pieces, |at, reader| {
                let (value, seen) = (reader.read()?, reader.read()?);
                if let Some(expiry) = expiry {
                    *expiry.slot(at) = seen;
                }
                Ok(value)
            })?;
            expiry.iter_mut().for_each(|expiry| expiry.loaded = true);
            Ok(())
        })
    }
}

pub(super) struct Group<S> {
    pub table: KeyTable<S>,
    pub expiry: Option<Expiry>,
}

impl<S> Group<S> {
    fn new(timeout: Option<Duration>) -> Self {
        Self { table: KeyTable::default(), expiry: timeout.map(|_| Expiry::default()) }
    }

    /// Lets go of removed keys. It comes before a batch, since records of the last one may have borrowed them.
    pub fn tidy(&mut self) {
        let Some(expiry) = &mut self.expiry else { return drop(self.table.tidy()) };
        if let Some(moved) = self.table.tidy() {
            // A dropped key shares its new position with the next key that is kept, which comes last and so wins.
            let mut seen = vec![None; self.table.len() + 1];
            moved
                .into_iter()
                .zip(0..)
                .for_each(|(to, from)| seen[to as usize] = expiry.seen.get(from).copied().flatten());
            seen.pop();
            expiry.seen = seen;
            expiry.requeue();
        }
    }
}

/// Finds the keys that have timed out without looking at the others.
#[derive(Default)]
pub(super) struct Expiry {
    /// When each key was last seen, if it is in the queue.
    seen: Vec<Option<Time>>,
    /// Each such key once, with a time no later than that. A key seen since is put back when it comes up.
    queue: TimerQueue,
    /// Whether `seen` comes from a checkpoint, and the queue is yet to be made.
    loaded: bool,
}

impl Expiry {
    /// Makes the queue after a restart. Keys from before the step had a timeout count as seen now.
    pub fn resume<S>(&mut self, table: &mut KeyTable<S>, now: Time) {
        if !std::mem::take(&mut self.loaded) {
            return;
        }
        for at in 0..table.len() {
            if table.get(at).is_some() && self.slot(at).is_none() {
                *self.slot(at) = Some(now);
                table.mark(at);
            }
        }
        self.requeue();
    }

    #[inline]
    pub fn see(&mut self, at: usize, now: Time) {
        if self.slot(at).replace(now).is_none() {
            self.queue.wake(at, now);
        }
    }

    /// The keys last seen before `limit`, in the table's order. Some may have lost their state since.
    pub fn expired(&mut self, limit: Time) -> Vec<usize> {
        let mut expired = self.queue.take_due(limit);
        expired.retain(|&at| {
            self.seen[at].take_if(|seen| *seen < limit);
            self.seen[at].inspect(|&seen| self.queue.wake(at, seen)).is_none()
        });
        expired
    }

    #[inline]
    fn slot(&mut self, at: usize) -> &mut Option<Time> {
        if at >= self.seen.len() {
            self.seen.resize(at + 1, None);
        }
        &mut self.seen[at]
    }

    fn requeue(&mut self) {
        self.queue = self.seen.iter().zip(0..).filter_map(|(seen, at)| Some((at, (*seen)?))).collect();
    }
}
