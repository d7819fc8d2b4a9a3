//! The DStream operators that keep something, each built from the steps of `rdd` and `state`.
//!
//! The public functions know the parent's type, so that users' closures get theirs inferred, and so hold no closure.

use std::borrow::Borrow;
use std::time::Duration;

use crate::rdd::exchange::Local;
use crate::rdd::keyed_steps::{self, twice};
use crate::rdd::narrow::reshape;
use crate::rdd::timing::in_place;
use crate::rdd::{Data, Key, Operator, Pair, Portable, Rdd, steps};
use crate::state::{self, Frame, KeyedState, RecordWindow, ReducedWindow, Snapshots, State, StateValue};
use crate::{Storable, Tick, Time};

/// Keeps owned records for the rest of the batch, and lends them.
pub fn by_ref<'b, B: ?Sized + Sync + 'b, T: Borrow<B> + Send + Sync>(
    parent: impl Rdd<Item = T>,
    _: &Tick,
    held: &'b mut Vec<Vec<T>>,
) -> impl Rdd<Item = &'b B> {
    lending(held).apply(parent)
}

fn lending<'b, B: ?Sized + Sync + 'b, T: Borrow<B> + Send + Sync>(
    held: &'b mut Vec<Vec<T>>,
) -> impl Operator<T, Item = &'b B> {
    held.clear();
    let split = move |partitions| {
        let held = held;
        *held = partitions;
        held.iter().collect()
    };
    in_place("by_ref", split, |records: &'b Vec<T>| records.iter().map(T::borrow))
}

/// The bounds of all state, so that their failure reads the same wherever it is met.
pub fn keeps<K: Storable<'static>, S: StateValue, R: Rdd>(rdd: R) -> impl Rdd<Item = R::Item> {
    rdd
}

/// Calls `new` under a bound whose failure reads better.
pub fn reduced_window<K: Storable<'static>, V: StateValue>(frame: Frame) -> ReducedWindow<V> {
    ReducedWindow::new::<K>(frame)
}

/// Calls `new` under a bound whose failure reads better.
pub fn keyed_state<K: Storable<'static>, S: StateValue>(timeout: Option<Duration>) -> KeyedState<S> {
    KeyedState::new::<K>(timeout)
}

pub fn window<'b, T: Data + Storable<'b>>(
    parent: impl Rdd<Item = T>,
    tick: &'b Tick,
    state: &'b mut RecordWindow,
) -> impl Rdd<Item = T> {
    state::window(tick, state).apply(parent)
}

pub fn group_by_key_and_window<'b, K: Key + Storable<'b>, V: Data + Storable<'b>>(
    parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
    tick: &'b Tick,
    state: &'b mut RecordWindow,
) -> impl Rdd<Item = (K, Vec<V>)> {
    reshape(Pair::split).then(state::window(tick, state)).then(keyed_steps::group_by_key(Local)).apply(parent)
}

pub fn reduce_by_key_and_window<'b, K: Key + Storable<'b>, V: StateValue>(
    parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
    tick: &'b Tick,
    state: &'b mut ReducedWindow<V>,
    f: impl Fn(V, V) -> V + Send + Sync,
) -> impl Rdd<Item = (K, V)> {
    state::reduce_by_key_and_window(tick, state, f).apply(parent)
}

pub fn reduce_by_window<'b, V: StateValue>(
    parent: impl Rdd<Item = V>,
    tick: &'b Tick,
    state: &'b mut ReducedWindow<V>,
    f: impl Fn(V, V) -> V + Send + Sync,
) -> impl Rdd<Item = V> {
    reducing_window(tick, state, f).apply(parent)
}

fn reducing_window<'b, V: StateValue>(
    tick: &'b Tick,
    state: &'b mut ReducedWindow<V>,
    f: impl Fn(V, V) -> V + Send + Sync,
) -> impl Operator<V, Item = V> {
    let [per_batch, per_window] = twice(f);
    steps::reduce(tick, per_batch).then(under_one_key(state::reduce_by_key_and_window(tick, state, per_window)))
}

pub fn count_by_window<'b>(
    parent: impl Rdd,
    tick: &'b Tick,
    state: &'b mut ReducedWindow<u64>,
) -> impl Rdd<Item = u64> {
    counting_window(tick, state).apply(parent)
}

fn counting_window<'b, T>(tick: &'b Tick, state: &'b mut ReducedWindow<u64>) -> impl Operator<T, Item = u64> {
    // Zeros stay out of the window, so that one without records holds nothing.
    let counts = steps::count(tick).then(steps::filter(|&count| count > 0));
    let sum = under_one_key(state::reduce_by_key_and_window(tick, state, |a, b| a + b));
    counts.then(sum).then(steps::sum("count_by_window", tick, std::convert::identity))
}

pub fn count_by_value_and_window<'b, K: Key + Storable<'b>>(
    parent: impl Rdd<Item = K>,
    tick: &'b Tick,
    state: &'b mut ReducedWindow<u64>,
) -> impl Rdd<Item = (K, u64)> {
    keyed_steps::ones().then(state::reduce_by_key_and_window(tick, state, std::ops::Add::add)).apply(parent)
}

pub fn reduce_by_key_and_window_borrowed<'b, K: Key + Storable<'b>, V: Data + Storable<'b>>(
    parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
    tick: &'b Tick,
    state: &'b mut RecordWindow,
    f: impl Fn(V, V) -> V + Send + Sync,
) -> impl Rdd<Item = (K, V)> {
    reducing_anew(tick, state, f).apply(parent)
}

pub fn reduce_by_window_borrowed<'b, V: Data + Storable<'b>>(
    parent: impl Rdd<Item = V>,
    tick: &'b Tick,
    state: &'b mut RecordWindow,
    f: impl Fn(V, V) -> V + Send + Sync,
) -> impl Rdd<Item = V> {
    under_one_key(reducing_anew(tick, state, f)).apply(parent)
}

/// For values that borrow, which can be kept only in their stored form: each slide reduces the window's batches anew.
fn reducing_anew<'b, T: Pair<Key = K, Value = V>, K: Key + Storable<'b>, V: Data + Storable<'b>>(
    tick: &'b Tick,
    state: &'b mut RecordWindow,
    f: impl Fn(V, V) -> V + Send + Sync,
) -> impl Operator<T, Item = (K, V)> {
    let [per_batch, per_window] = twice(f);
    let reduced_anew = state::window(tick, state).then(keyed_steps::reduce_by_key(Local, per_window));
    keyed_steps::reduce_by_key(tick, per_batch).then(reduced_anew)
}

fn under_one_key<V>(keyed: impl Operator<((), V), Item = ((), V)>) -> impl Operator<V, Item = V> {
    reshape(|value| ((), value)).then(keyed).then(reshape(|((), value)| value))
}

/// Windows slide without an inverse function, so one that is given is only type-checked.
pub fn inverse<V>(_: impl Fn(V, V) -> V) {}

pub fn update_state_by_key<
    'b,
    K: Key + Storable<'b>,
    V: Send + Portable<'b>,
    S: StateValue,
    I: IntoIterator<Item = (K, S)>,
>(
    parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
    tick: &'b Tick,
    state: &'b mut KeyedState<S>,
    update: impl Fn(&[V], Option<S>) -> Option<S> + Send + Sync,
    initial: impl FnOnce() -> I + Send,
) -> impl Rdd<Item = (K, S)> {
    state::update_state_by_key(tick, state, update, initial).apply(parent)
}

/// Holds only for the same type, and exists for its message.
#[diagnostic::on_unimplemented(
    message = "the keys are `{Self}`, but are written as `{K}`",
    label = "keyed by `{Self}`",
    note = "write the records' own key type in `map_with_state::<Key, State>`: a borrowed key is copied into the state"
)]
pub trait WrittenKey<K> {
    fn written(self) -> K;
}

#[diagnostic::do_not_recommend]
impl<K> WrittenKey<K> for K {
    #[inline(always)]
    fn written(self) -> K {
        self
    }
}

pub fn map_with_state<
    'b,
    K: Key + Storable<'b>,
    V: Send + Portable<'b>,
    S: StateValue,
    U: Data,
    I: IntoIterator<Item = (K, S)>,
>(
    parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
    tick: &'b Tick,
    state: (&'b mut KeyedState<S>, Snapshots<'b, K, S>),
    map: impl Fn(K, Option<V>, &mut State<S>) -> U + Send + Sync,
    initial: impl FnOnce() -> I + Send,
) -> impl Rdd<Item = U> {
    map_with_state_timed(parent, tick, state, untimed(map), initial)
}

fn untimed<K, V, S, U>(
    map: impl Fn(K, V, &mut S) -> U + Send + Sync,
) -> impl Fn(Time, K, V, &mut S) -> Option<U> + Send + Sync {
    move |_, key, value, state| Some(map(key, value, state))
}

pub fn map_with_state_timed<
    'b,
    K: Key + Storable<'b>,
    V: Send + Portable<'b>,
    S: StateValue,
    U: Data,
    I: IntoIterator<Item = (K, S)>,
>(
    parent: impl Rdd<Item: Pair<Key = K, Value = V>>,
    tick: &'b Tick,
    state: (&'b mut KeyedState<S>, Snapshots<'b, K, S>),
    map: impl Fn(Time, K, Option<V>, &mut State<S>) -> Option<U> + Send + Sync,
    initial: impl FnOnce() -> I + Send,
) -> impl Rdd<Item = U> {
    state::map_with_state(tick, state, map, initial).apply(parent)
}

pub fn state_snapshots<'b, K: Data + Storable<'b>, S: StateValue>(
    mapped: impl Rdd,
    snapshots: Snapshots<'b, K, S>,
) -> impl Rdd<Item = (K, S)> {
    state::state_snapshots(snapshots).apply(mapped)
}
