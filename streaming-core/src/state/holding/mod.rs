//! The steps that hold records by key: joins across batches, timers, `deduplicate` and tables.
//!
//! Each keeps an [`Entry`] of its own kind for a key. The rest they share: the records' bytes, the queue of keys whose
//! time has come, and checkpoints.

pub(crate) mod deduplicate;
pub(crate) mod join;
pub(crate) mod lookup;
pub(crate) mod process;
mod shelf;
mod sort;
mod timed_state;
mod timeline;
pub(crate) mod to_table;
pub(crate) mod window_join;

use std::mem;

use serde::Serialize;

use self::shelf::{Held, Shelf};
pub use self::timed_state::TimedState;
use super::key::Stored;
use super::table::KeyTable;
use super::timer_queue::TimerQueue;
use super::{Persistent, Piece, PieceId, Rows, Schema, Share, group_of_saved, load_groups, save_groups};
use crate::rdd::exchange::Across;
use crate::rdd::narrow::reshape;
use crate::rdd::shuffle::{self, GROUPS, Route};
use crate::rdd::timing::current;
use crate::rdd::{Operator, Pair, merged};
use crate::stored::Reader;
use crate::{Result, Saved, Tick, Time};

/// Rows whose values come after their times.
type TimedRows<K, V> = Rows<K, (Time, V)>;
type TimedShare<'b, E, K, V> = Share<'b, Group<E>, K, (Time, V)>;

/// What a step holds for one key.
trait Entry: Default + Send + Sync {
    /// The step's durations. They are not stored, so a restart may change them.
    type Settings: Copy + Send + Sync;

    fn is_empty(&self) -> bool;

    /// The time after which the step has something to do for the key.
    fn due(&self, settings: Self::Settings) -> Option<Time>;

    fn for_each_held(&mut self, visit: impl FnMut(&mut Held));

    fn write(&self, shelf: &Shelf, out: &mut Vec<u8>) -> Result<()>;

    fn read(shelf: &mut Shelf, reader: &mut Reader<'_>) -> Result<Self>;

    /// What readers outside the run see of it.
    fn shown(&self, _: &Shelf) -> Result<Option<Saved>> {
        Ok(None)
    }
}

/// An entry for each key that is not done with.
struct Holding<E: Entry> {
    groups: Vec<Group<E>>,
    schema: Schema,
}

impl<E: Entry> Holding<E> {
    fn new(schema: Schema, settings: E::Settings) -> Self {
        Self { groups: (0..GROUPS).map(|_| Group::new(settings)).collect(), schema }
    }

    fn shares<K, V>(&mut self, rows: Vec<Rows<K, V>>) -> Vec<Share<'_, Group<E>, K, V>> {
        // Some keys may be due. The queues know how many only roughly, and not alike after a restart.
        let due = self.entries().min(1 << 13);
        Share::split(&mut self.groups, rows, due)
    }
}

/// A key without an entry is stored as an empty one.
impl<E: Entry> Persistent for Holding<E> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn entries(&self) -> usize {
        self.groups.iter().map(|group| group.keys.table.live()).sum()
    }

    fn bytes(&self) -> usize {
        self.groups
            .iter()
            .map(|group| group.keys.table.footprint() + group.keys.queue.bytes() + group.shelf.usage().0)
            .sum()
    }

    fn read(&self, key: &Saved) -> Result<Option<Saved>> {
        let Group { keys, shelf } = &self.groups[group_of_saved(key)];
        keys.table.get_saved(key).map_or(Ok(None), |entry| entry.shown(shelf))
    }

    fn save(&mut self) -> Result<Vec<Piece>> {
        save_groups(&mut self.groups, |group, number| {
            group.tidy();
            let Group { keys, shelf } = group;
            keys.table.save(number, |_, entry, out| entry.unwrap_or(&E::default()).write(shelf, out))
        })
    }

    fn load(&mut self, pieces: &[(PieceId, &[u8])]) -> Result<()> {
        load_groups(&mut self.groups, pieces, |group, pieces| {
            let Group { keys, shelf } = group;
            keys.table.load(pieces, |_, reader| Ok(Some(E::read(shelf, reader)?).filter(|entry| !entry.is_empty())))?;
            keys.requeue();
            // Later pieces have replaced records of earlier ones.
            group.repack();
            Ok(())
        })
    }

    fn clear(&mut self) {
        self.groups.iter_mut().for_each(|group| *group = Group::new(group.keys.settings));
    }
}

/// Implements [`Persistent`] for a step's state by one of its fields.
macro_rules! persistent {
    ($field:ident, $($header:tt)*) => {
        $($header)* {
            fn schema(&self) -> &$crate::state::Schema {
                self.$field.schema()
            }

            fn entries(&self) -> usize {
                self.$field.entries()
            }

            fn bytes(&self) -> usize {
                self.$field.bytes()
            }

            fn read(&self, key: &$crate::Saved) -> $crate::Result<Option<$crate::Saved>> {
                self.$field.read(key)
            }

            fn clear(&mut self) {
                self.$field.clear();
            }

            fn save(&mut self) -> $crate::Result<Vec<$crate::state::Piece>> {
                self.$field.save()
            }

            fn load(&mut self, pieces: &[($crate::state::PieceId, &[u8])]) -> $crate::Result<()> {
                self.$field.load(pieces)
            }
        }
    };
}

use persistent;

/// The two are apart so that records can be lent for the batch while their keys still change.
struct Group<E: Entry> {
    keys: Keys<E>,
    shelf: Shelf,
}

impl<E: Entry> Group<E> {
    fn new(settings: E::Settings) -> Self {
        let keys = Keys { table: KeyTable::default(), queue: TimerQueue::default(), settings };
        Self { keys, shelf: Shelf::default() }
    }

    /// Lets go of what is done with, once that repays going through all keys. It comes before a batch, since records of
    /// the last one may have borrowed from it.
    fn tidy(&mut self) {
        if self.keys.table.tidy().is_some() || self.keys.queue.is_cluttered() {
            self.keys.requeue();
        }
        match self.shelf.usage() {
            (0, _) => self.shelf = Shelf::default(),
            (used, released) if released > used + 16 * self.keys.table.len() => self.repack(),
            _ => {}
        }
    }

    fn repack(&mut self) {
        // It will grow about as far again, and growing would copy it.
        let (used, released) = self.shelf.usage();
        let room = Shelf::with_capacity((used + released).min(4 * used) * 9 / 8);
        let old = mem::replace(&mut self.shelf, room);
        for at in 0..self.keys.table.len() {
            self.keys.table.update(at, |entry| {
                entry.iter_mut().for_each(|entry| entry.for_each_held(|held| self.shelf.take_over(held, &old)));
            });
        }
    }
}

struct Keys<E: Entry> {
    table: KeyTable<E>,
    queue: TimerQueue,
    settings: E::Settings,
}

impl<E: Entry> Keys<E> {
    /// Lets `change` work on a key's entry, which goes if it is then empty and else waits for its time.
    #[inline(always)]
    fn change(&mut self, at: usize, change: impl FnOnce(&mut E)) {
        Self::change_in(&mut self.table, &mut self.queue, self.settings, at, change);
    }

    /// The same with each row in turn. `fetch` may ask for the memory that an entry points to.
    #[inline(always)]
    fn change_each<K: Serialize, V>(
        &mut self,
        rows: Rows<K, V>,
        fetch: impl Fn(&E),
        mut change: impl FnMut(&mut E, K, V),
    ) {
        let Self { table, queue, settings } = self;
        table.for_each_row_fetching(rows, fetch, |table, at, key, value| {
            Self::change_in(table, queue, *settings, at, |entry| change(entry, key, value));
        });
    }

    #[inline(always)]
    fn change_in(
        table: &mut KeyTable<E>,
        queue: &mut TimerQueue,
        settings: E::Settings,
        at: usize,
        change: impl FnOnce(&mut E),
    ) {
        table.mark(at);
        table.update(at, |slot| {
            let entry = slot.get_or_insert_default();
            change(entry);
            match entry.due(settings) {
                Some(time) => queue.wake(at, time),
                None if entry.is_empty() => *slot = None,
                None => {}
            }
        });
    }

    /// The rows that `keep` holds for, given their keys' entries, each with its key's position.
    fn place_if<K: Serialize, V>(
        &mut self,
        rows: Rows<K, V>,
        keep: impl Fn(Option<&E>, &V) -> bool,
    ) -> Vec<(usize, K, V)> {
        let mut placed = Vec::with_capacity(shuffle::count(&rows));
        self.table.for_each_row(rows, |table, at, key, value| {
            if keep(table.get(at), &value) {
                placed.push((at, key, value));
            }
        });
        placed
    }

    fn requeue(&mut self) {
        self.queue =
            (0..self.table.len()).filter_map(|at| Some((at, self.table.get(at)?.due(self.settings)?))).collect();
    }
}

/// Puts each record's event time before its value, so that it goes along to the key's group.
fn timed<T: Pair>() -> impl Operator<T, Item = (T::Key, (Time, T::Value))> {
    reshape(|record: T| {
        let (key, value) = record.split();
        (key, (current(), value))
    })
}

fn to_their_groups(tick: &Tick) -> Across<&Tick, Route<Stored>> {
    Across(tick, Route(Stored))
}

#[inline(always)]
fn earlier<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    merged(one, other, Ord::min)
}
