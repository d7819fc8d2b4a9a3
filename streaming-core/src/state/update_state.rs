//! `update_state_by_key`: every key's state goes through the user's function in every batch.

use super::key::Stored;
use super::keyed::Group;
use super::{KeyedState, Persistent, Share, StateValue};
use crate::rdd::exchange::Across;
use crate::rdd::shuffle::{self, Route};
use crate::rdd::stage::stage;
use crate::rdd::values_by_key::ValuesByKey;
use crate::rdd::{Key, Operator, Pair, Portable};
use crate::{Storable, Tick};

/// Each key that has state after `update` has seen its new values, with that state.
pub(crate) fn update_state_by_key<'b, T, K, V, S, I>(
    tick: &'b Tick,
    state: &'b mut KeyedState<S>,
    update: impl Fn(&[V], Option<S>) -> Option<S> + Send + Sync,
    initial: impl FnOnce() -> I + Send,
) -> impl Operator<T, Item = (K, S)>
where
    T: Pair<Key = K, Value = V>,
    K: Key + Storable<'b>,
    V: Send + Portable<'b>,
    S: StateValue,
    I: IntoIterator<Item = (K, S)>,
{
    let split = move |rows| {
        let state = state;
        state.start(tick, initial);
        let keys = state.entries();
        Share::split(&mut state.groups, rows, keys)
    };
    stage("update_state_by_key", Across(tick, Route(Stored)), split, move |share: Share<'b, Group<S>, K, V>| {
        let groups = share.update(|group, _, rows| {
            group.tidy();
            let table = &mut group.table;
            let mut values = Vec::with_capacity(shuffle::count(&rows));
            table.for_each_row(rows, |_, at, _, value| values.push((at, value)));
            let values = ValuesByKey::new(values, table.len());
            for at in 0..table.len() {
                let values = values.of(at);
                if !values.is_empty() || table.get(at).is_some() {
                    table.update(at, |state| *state = update(values, state.take()));
                    table.mark(at);
                }
            }
        });
        groups.iter().flat_map(|group| group.table.iter().map(|(key, state)| (key, state.clone())))
    })
}
