//! `map_with_state`: each record goes through the user's function with its key's state.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::key::Stored;
use super::keyed::Group;
use super::table::KeyTable;
use super::{KeyedState, Share, StateValue};
use crate::rdd::exchange::Across;
use crate::rdd::map_side::Fold;
use crate::rdd::shuffle::{self, GROUPS, Route};
use crate::rdd::stage::{sized_stage, stage};
use crate::rdd::work::Work;
use crate::rdd::{Data, Key, Operator, Pair, Portable};
use crate::{Storable, Tick, Time};

/// One key's state, as the function of `map_with_state` sees it.
#[derive(Debug)]
pub struct State<S> {
    value: Option<S>,
    time: Time,
    timing_out: bool,
}

impl<S> State<S> {
    /// Whether the key has state.
    pub fn exists(&self) -> bool {
        self.value.is_some()
    }

    /// The state, if the key has any.
    pub fn get(&self) -> Option<&S> {
        self.value.as_ref()
    }

    /// The state, to change in place.
    pub fn get_mut(&mut self) -> Option<&mut S> {
        self.value.as_mut()
    }

    /// The state, to change in place; a key without any gets the default first.
    pub fn or_default(&mut self) -> &mut S
    where
        S: Default,
    {
        self.value.get_or_insert_default()
    }

    /// Sets the state.
    pub fn update(&mut self, state: S) {
        self.value = Some(state);
    }

    /// Removes the state at once, and gives it.
    pub fn remove(&mut self) -> Option<S> {
        self.value.take()
    }

    /// Whether this call is for a timeout. It then has no value, and the state goes whatever the function does.
    pub fn is_timing_out(&self) -> bool {
        self.timing_out
    }

    /// The batch's time.
    pub fn time(&self) -> Time {
        self.time
    }
}

/// Hands the key groups from a `map_with_state` to its snapshots, as they are done with the batch.
pub struct Snapshots<'b, K, S>(Arc<[OnceLock<&'b KeyTable<S>>; GROUPS]>, PhantomData<K>);

impl<K, S> Default for Snapshots<'_, K, S> {
    fn default() -> Self {
        Self(Arc::new([const { OnceLock::new() }; GROUPS]), PhantomData)
    }
}

impl<K, S> Clone for Snapshots<'_, K, S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0), PhantomData)
    }
}

/// What `map` gives for each record, and for each key that times out.
pub(crate) fn map_with_state<'b, T, K, V, S, U, I>(
    tick: &'b Tick,
    (state, snapshots): (&'b mut KeyedState<S>, Snapshots<'b, K, S>),
    map: impl Fn(Time, K, Option<V>, &mut State<S>) -> Option<U> + Send + Sync,
    initial: impl FnOnce() -> I + Send,
) -> impl Operator<T, Item = U>
where
    K: Key + Storable<'b>,
    V: Send + Portable<'b>,
    S: StateValue,
    U: Data,
    T: Pair<Key = K, Value = V>,
    I: IntoIterator<Item = (K, S)>,
{
    let work = Mapping { time: tick.time, timeout: state.timeout, snapshots, map };
    let split = move |rows| {
        let state = state;
        state.start(tick, initial);
        Share::split(&mut state.groups, rows, 0)
    };
    sized_stage("map_with_state", Across(tick, Route(Stored)), split, Share::count, work)
}

struct Mapping<'b, K, S, F> {
    time: Time,
    timeout: Option<Duration>,
    snapshots: Snapshots<'b, K, S>,
    map: F,
}

impl<'b, K: Key + Storable<'b>, V, S: StateValue, U, F> Work<Share<'b, Group<S>, K, V>> for Mapping<'b, K, S, F>
where
    F: Fn(Time, K, Option<V>, &mut State<S>) -> Option<U> + Send + Sync,
{
    type Item = U;

    fn push(&self, share: Share<'b, Group<S>, K, V>, mut emit: impl FnMut(U)) {
        let (&Self { time, timeout, ref snapshots, ref map }, first) = (self, share.first);
        let mut timed_out = Vec::new();
        let groups = share.update(|group, number, rows| {
            group.tidy();
            let Group { table, expiry } = group;
            expiry.iter_mut().for_each(|expiry| expiry.resume(table, time));
            table.for_each_row(rows, |table, at, key, value| {
                let (result, has_state) = table.update(at, |slot| {
                    let mut state = State { value: slot.take(), time, timing_out: false };
                    let result = map(time, key, Some(value), &mut state);
                    *slot = state.value;
                    (result, slot.is_some())
                });
                table.mark(at);
                if let Some(expiry) = expiry.as_mut().filter(|_| has_state) {
                    expiry.see(at, time);
                }
                if let Some(result) = result {
                    emit(result);
                }
            });
            for at in
                expiry.as_mut().zip(timeout).into_iter().flat_map(|(expiry, timeout)| expiry.expired(time - timeout))
            {
                table.mark(at);
                timed_out.extend(table.update(at, Option::take).map(|state| (number - first, at, state)));
            }
        });
        // Only now can keys be lent for the rest of the batch.
        for (group, at, state) in timed_out {
            let state = &mut State { value: Some(state), time, timing_out: true };
            map(time, groups[group].table.key(at), None, state).into_iter().for_each(&mut emit);
        }
        groups.iter().zip(&snapshots.0[first..]).for_each(|(group, done)| _ = done.set(&group.table));
    }
}

/// Runs a `map_with_state`, and gives every key with its state after this batch.
pub(crate) fn state_snapshots<'b, T, K: Data + Storable<'b>, S: StateValue>(
    snapshots: Snapshots<'b, K, S>,
) -> impl Operator<T, Item = (K, S)> {
    let split = move |_| {
        let tables: Vec<_> = snapshots.0.iter().filter_map(|table| table.get().copied()).collect();
        let per_task = shuffle::groups_per_task(tables.iter().map(|table| table.live()).sum());
        tables.chunks(per_task).map(<[_]>::to_vec).collect()
    };
    stage("state_snapshots", Fold { start: drop, add: |(): &mut (), _| () }, split, |tables: Vec<&'b KeyTable<S>>| {
        tables.into_iter().flat_map(|table| table.iter().map(|(key, state)| (key, state.clone())))
    })
}
