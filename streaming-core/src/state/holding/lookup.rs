//! `to_table` keeps the last row of each key, and `lookup` reads it.

use std::marker::PhantomData;

use super::{Entry, Group, Held, Holding, Shelf, persistent, timed, to_their_groups};
use crate::rdd::shuffle::{self, Row};
use crate::rdd::stage::stage;
use crate::rdd::timing::unstamped;
use crate::rdd::{Data, Key, Operator, Pair, Pass, Portable, Rdd, tasks};
use crate::state::{Persistent, Rows, Schema, Share};
use crate::stored::Reader;
use crate::{Result, Saved, Storable, Tick, Time};

/// The state of `to_table`.
pub struct TableState {
    holding: Holding<Current>,
}

impl TableState {
    /// For keys `K` and rows `V`.
    pub fn new<K: Storable<'static>, V: Storable<'static>>() -> Self {
        Self { holding: Holding::new(Schema::new("table", None).with::<K>("key").with::<V>("row"), ()) }
    }
}

persistent!(holding, impl Persistent for TableState);

/// A key's row.
#[derive(Default)]
struct Current(Option<Held>);

/// It is stored as a byte that is 1 if there is a row, and the row.
impl Entry for Current {
    type Settings = ();

    #[inline]
    fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    fn due(&self, (): ()) -> Option<Time> {
        None
    }

    fn for_each_held(&mut self, visit: impl FnMut(&mut Held)) {
        self.0.iter_mut().for_each(visit);
    }

    fn write(&self, shelf: &Shelf, out: &mut Vec<u8>) -> Result<()> {
        out.push(self.0.is_some().into());
        self.0.iter().for_each(|&row| out.extend_from_slice(shelf.stored(row)));
        Ok(())
    }

    fn read(shelf: &mut Shelf, reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self(if reader.array()? == [0] { None } else { Some(shelf.put_stored(reader.raw()?)) }))
    }

    fn shown(&self, shelf: &Shelf) -> Result<Option<Saved>> {
        Ok(self.0.map(|row| Saved(shelf.stored(row).to_vec())))
    }
}

/// One key group of a table, once it has taken in the batch's changes. A table's RDD has one for each group, in order.
pub struct Table<'b, K, V>(&'b Group<Current>, PhantomData<fn() -> (K, V)>);

impl<K, V> Clone for Table<'_, K, V> {
    fn clone(&self) -> Self {
        Self(self.0, PhantomData)
    }
}

/// Sets the row of each key that comes with one, and removes that of each key that comes without.
pub(crate) fn to_table<'b, K: Key + Storable<'b>, V: Data + Storable<'b>>(
    tick: &'b Tick,
    state: &'b mut TableState,
) -> impl Operator<(K, Option<V>), Item = Table<'b, K, V>> {
    let split = move |rows| {
        let state = state;
        Share::split(&mut state.holding.groups, rows, 0)
    };
    stage("to_table", to_their_groups(tick), split, |share: Share<'b, Group<Current>, K, Option<V>>| {
        let groups = share.update(|group, _, rows| {
            group.tidy();
            let Group { keys, shelf } = group;
            for (at, _, row) in keys.place(rows) {
                keys.change(at, |Current(current)| {
                    current.iter().for_each(|&old| shelf.release(old));
                    *current = row.map(|row| shelf.put(&row));
                });
            }
        });
        groups.iter().map(|group| Table(group, PhantomData))
    })
}

/// Each record with its key's row. `table` is a named stream, so its type is short enough for a closure to hold.
pub(crate) fn lookup<'b, T, K, V, J, R>(
    tick: &'b Tick,
    table: impl Rdd<Item = Table<'b, J, R>>,
) -> impl Operator<T, Item = (K, (V, Option<R>))>
where
    T: Pair<Key = K, Value = V>,
    K: Key + Storable<'b>,
    V: Data + Portable<'b>,
    R: Data + Storable<'b>,
{
    type Work<'b, K, V> = Vec<(&'b Group<Current>, Rows<K, (Time, V)>)>;
    let split = move |rows: Vec<Rows<K, (Time, V)>>| {
        let groups = tasks::partitions(&table, Pass::Last).into_iter().flatten().map(|table| table.0);
        let per_task = shuffle::groups_per_task(rows.iter().map(shuffle::count).sum());
        let mut work = groups.zip(rows);
        std::iter::from_fn(|| Some(work.by_ref().take(per_task).collect()).filter(|work: &Vec<_>| !work.is_empty()))
            .collect()
    };
    let work = |work: Work<'b, K, V>| {
        let lists = work.into_iter().flat_map(|(group, lists)| lists.into_iter().map(move |rows| (group, rows)));
        lists.flat_map(|(Group { keys, shelf }, rows)| {
            let mut found = Vec::with_capacity(rows.len());
            keys.table.find_each(&rows, |current| found.push(current.and_then(|current| current.0)));
            let ahead = |found: &[Option<Held>], at| found.get(at).copied().flatten().map(|row| shelf.prefetch(row));
            (0..AHEAD).for_each(|at| _ = ahead(&found, at));
            rows.into_iter().enumerate().map(move |(at, Row { key, value: (time, value), .. })| {
                ahead(&found, at + AHEAD);
                (time, (key, (value, found[at].map(|row| shelf.get(row)))))
            })
        })
    };
    timed().then(stage("lookup", to_their_groups(tick), split, work)).then(unstamped())
}

/// How many rows ahead a lookup asks for a row's bytes.
const AHEAD: usize = 8;
