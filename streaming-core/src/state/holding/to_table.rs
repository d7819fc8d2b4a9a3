//! `to_table` keeps the last row of each key.

use std::marker::PhantomData;

use super::{Entry, Group, Held, Holding, Shelf, persistent, to_their_groups};
use crate::rdd::stage::stage;
use crate::rdd::{Data, Key, Operator};
use crate::state::{Persistent, Schema, Share};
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
pub(super) struct Current(pub Option<Held>);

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
pub struct Table<'b, K, V>(pub(super) &'b Group<Current>, PhantomData<fn() -> (K, V)>);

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
            let set = |Current(current): &mut Current, _, row: Option<V>| {
                current.iter().for_each(|&old| shelf.release(old));
                *current = row.map(|row| shelf.put(&row));
            };
            keys.change_each(rows, |_| (), set);
        });
        groups.iter().map(|group| Table(group, PhantomData))
    })
}
