//! Both state operators against a plain map.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::prelude::*;
use serde::{Deserialize, Serialize};
use streaming_core::prelude::*;

use crate::support::{assert_same, by_key, run, seconds};
use crate::workload::{Batch, Digest, Place, Shape, grouped, key};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Visit {
    values: Vec<u32>,
    idle: u8,
}

/// Drops a key on some values, and in its third batch without any.
fn age(values: &[u32], visit: Option<Visit>) -> Option<Visit> {
    let mut visit = visit.unwrap_or_default();
    visit.values.extend(values);
    visit.idle = if values.is_empty() { visit.idle + 1 } else { 0 };
    (visit.idle < 3 && values.last().is_none_or(|value| value % 7 != 0)).then_some(visit)
}

/// The state after a value, which removes it, only reads it or adds to it.
fn step(value: u32, state: Option<Digest>) -> Option<Digest> {
    match value % 5 {
        0 => None,
        1 => state,
        _ => Some(state.map_or(Digest::of(value), |state| state.then(Digest::of(value)))),
    }
}

/// A call's value, and the state that it found.
type Call = (Option<u32>, Option<Digest>);

fn call(value: Option<u32>, state: &mut State<Digest>) -> Call {
    assert_eq!((state.is_timing_out(), state.exists()), (value.is_none(), state.get().is_some()));
    let found = state.get().copied();
    // A key that is timing out goes even though this updates it.
    match step(value.unwrap_or(2), found) {
        Some(next) => state.update(next),
        None => assert_eq!(state.remove(), found),
    }
    (value, found)
}

/// What one batch must give.
struct Expected<'a> {
    visits: Vec<(&'a str, Visit)>,
    calls: Vec<(&'a str, Call)>,
    snapshot: Vec<(&'a str, Digest)>,
    lasting: Vec<(&'a str, Digest)>,
}

fn model<'a>(batches: &'a [Batch], initial: &'a [String], timeout: Duration) -> Vec<Expected<'a>> {
    let mut visits: BTreeMap<_, _> = initial.iter().map(|key| (key.as_str(), Visit::default())).collect();
    let mut expiring: BTreeMap<_, _> = initial.iter().map(|key| (key.as_str(), (Digest::of(0), 1))).collect();
    let mut lasting = BTreeMap::new();
    let expect = |(batch, now): (&'a Batch, u64)| {
        let groups = grouped([batch]);
        for key in visits.keys().chain(groups.keys()).copied().collect::<BTreeSet<_>>() {
            let visit = age(groups.get(key).map_or(&[], Vec::as_slice), visits.remove(key));
            visits.extend(visit.map(|visit| (key, visit)));
        }
        let mut calls = Vec::new();
        for (key, value) in batch.iter().map(|(key, value)| (key.as_str(), *value)) {
            let found = expiring.remove(key).map(|(state, _)| state);
            calls.push((key, (Some(value), found)));
            expiring.extend(step(value, found).map(|state| (key, (state, now))));
            let next = step(value, lasting.remove(key));
            lasting.extend(next.map(|state| (key, state)));
        }
        let expired = expiring.extract_if(.., |_, (_, seen)| Duration::from_secs(now - *seen) > timeout);
        calls.extend(expired.map(|(key, (state, _))| (key, (None, Some(state)))));
        Expected {
            visits: visits.clone().into_iter().collect(),
            calls: by_key(calls),
            snapshot: expiring.iter().map(|(key, (state, _))| (*key, *state)).collect(),
            lasting: lasting.clone().into_iter().collect(),
        }
    };
    batches.iter().zip(1..).map(expect).collect()
}

fn at<'m, 'a>(model: &'m [Expected<'a>], time: Time, checks: &mut usize) -> &'m Expected<'a> {
    *checks += 1;
    &model[seconds(time) - 1]
}

stream!(
    #[batch(1s)]
    fn all_state(
        pairs: DStream<(&str, u32)>,
        initial: &[String],
        timeout: Duration,
        model: &[Expected<'_>],
        checks: &mut usize,
    ) {
        let visits: DStream<(&str, Visit)> =
            pairs.update_state_by_key(age).initial_state(initial.iter().map(|key| (key.as_str(), Visit::default())));
        visits.foreach_rdd(|rdd, time| assert_same(by_key(rdd.collect()), at(model, time, checks).visits.clone()));

        let calls: DStream<(&str, Call)> = pairs
            .map_with_state::<&str, Digest>(|key, value, state| (key, call(value, state)))
            .initial_state(initial.iter().map(|key| (key.as_str(), Digest::of(0))))
            .timeout(timeout);
        calls.foreach_rdd(|rdd, time| assert_same(by_key(rdd.collect()), at(model, time, checks).calls.clone()));
        calls.state_snapshots().foreach_rdd(|rdd, time| {
            assert_same(by_key(rdd.collect()), at(model, time, checks).snapshot.clone());
        });

        let silent: DStream<()> = pairs
            .map(|(key, value)| (Place::of(key), value))
            .map_with_state::<Place<'_>, Digest>(|time, _, value, state| {
                assert_eq!(time, state.time());
                call(value, state);
                None
            });
        silent.state_snapshots().map(|(place, state)| (place.name, state)).foreach_rdd(|rdd, time| {
            assert_same(by_key(rdd.collect()), at(model, time, checks).lasting.clone());
        });
    }
);

fn check(batches: &[Batch], random: &mut StdRng, timeout: Duration, partitions: usize) {
    let initial: Vec<_> = (0..random.random_range(0..40)).map(key).collect();
    let threads = random.random_range(1..8);
    println!("timeout {timeout:?}, {} initial keys, {partitions} partitions, {threads} threads", initial.len());
    let (model, mut checks) = (model(batches, &initial, timeout), 0);
    let pairs = memory::source(batches).partitions(partitions).borrowed();
    run(threads, all_state(pairs, &initial, timeout, &model, &mut checks)).unwrap();
    assert_eq!(checks, 4 * batches.len());
}

fn timeouts() -> impl Iterator<Item = Duration> {
    [1, 999, 1000, 1500, 2000, 5000, 3_600_000].into_iter().map(Duration::from_millis)
}

#[test]
fn state_of_a_few_keys_equals_the_model() {
    let random = &mut StdRng::seed_from_u64(1);
    for (timeout, partitions) in timeouts().flat_map(|timeout| (1..5).map(move |partitions| (timeout, partitions))) {
        check(&Shape::Few.batches(40, random), random, timeout, partitions);
    }
}

#[test]
fn state_equals_the_model_while_keys_come_and_go() {
    let random = &mut StdRng::seed_from_u64(2);
    timeouts().for_each(|timeout| check(&Shape::Churn.batches(30, random), random, timeout, 3));
}

#[test]
fn state_of_large_batches_equals_the_model() {
    let random = &mut StdRng::seed_from_u64(3);
    let shapes = [Shape::LongTail, Shape::Few, Shape::Distinct, Shape::Few, Shape::Few, Shape::Churn, Shape::Distinct];
    check(&shapes.map(|shape| shape.batch(0, random)), random, Duration::from_secs(1), 5);
}

stream!(
    #[batch(1s)]
    fn rounds(numbers: DStream<u64>, out: Sink<u64>) {
        let last: DStream<u64> = numbers.key_by(|&number| number).map_with_state::<u64, u64>(|_, key, _, state| {
            *state.or_default() += 1;
            (state.get() == Some(&2)).then_some(key)
        });
        last.write_to(out);
    }
);

#[test]
fn every_key_is_found_again_in_tables_of_several_pages() {
    let (keys, (out, seen)) = (Vec::from_iter(0..150_000), memory::sink::<u64>());
    run(2, rounds(memory::source([&keys, &keys]).cloned(), out)).unwrap();
    let mut found = seen.records();
    found.sort_unstable();
    assert_same(found, keys);
}
