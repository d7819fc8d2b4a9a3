//! Joins across batches, timers, duplicates and tables.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::hash::Hash;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use streaming_core::prelude::*;

use crate::digest::{add, digest, sum};
use crate::event_time::{Watermark, in_order, seconds, time_of};
use crate::load::{FEW, HOT, KEPT, KEYED, LARGE, Load, MEDIUM, Pair, SIZES, SMALL, scrambled};
use crate::table::Table;

/// The right side of a join is every 500th record.
pub fn is_right(pair: &Pair) -> bool {
    pair.1.is_multiple_of(500)
}

fn is_rare(pair: &Pair) -> bool {
    pair.1.is_multiple_of(5000)
}

/// A key's left records, each with whether it has had a partner, and its right ones. Both are in order of arrival.
type Sides<V> = (VecDeque<(u64, V, bool)>, VecDeque<(u64, V)>);

/// Pairs each record with the right ones of its key in the next 100 ms. `digest` also sees those without a partner.
pub fn joined<K: Hash + Eq + Copy, V: Copy>(
    load: &Load,
    shape: impl Fn(Pair) -> (K, V),
    digest: impl Fn(K, V, Option<V>) -> Option<u64>,
) -> u64 {
    let (mut held, mut oldest_first) = (HashMap::<K, Sides<V>>::new(), VecDeque::<(u64, K, bool)>::new());
    let (mut watermark, mut checksum) = (Watermark::default(), 0_u64);
    let mut emit = |key, left, right| checksum = checksum.wrapping_add(digest(key, left, right).unwrap_or(0));
    for &pair in load.pairs() {
        let Some(now) = watermark.admit(pair.1) else { continue };
        let (key, value) = shape(pair);
        let (lefts, rights) = held.entry(key).or_default();
        let partners = rights.iter().filter(|right| (now..=now + 100).contains(&right.0));
        lefts.push_back((now, value, partners.map(|right| emit(key, value, Some(right.1))).count() > 0));
        oldest_first.push_back((now, key, is_right(&pair)));
        if is_right(&pair) {
            for (_, left, is_matched) in lefts.iter_mut().filter(|left| (now - 100..=now).contains(&left.0)) {
                emit(key, *left, Some(value));
                *is_matched = true;
            }
            rights.push_back((now, value));
        }
        while let Some((_, key, is_right)) = oldest_first.pop_front_if(|oldest| oldest.0 + 100 < watermark.0) {
            held.entry(key).and_replace_entry_with(|_, (mut lefts, mut rights)| {
                lefts.pop_front().filter(|left| !left.2).into_iter().for_each(|left| emit(key, left.1, None));
                rights.pop_front_if(|_| is_right);
                (!lefts.is_empty()).then_some((lefts, rights))
            });
        }
    }
    for (key, (lefts, _)) in held {
        lefts.into_iter().filter(|left| !left.2).for_each(|left| emit(key, left.1, None));
    }
    checksum
}

/// An impression in each millisecond, under an id of its own.
fn impression((_, time): Pair) -> Pair {
    (scrambled(time), time)
}

/// A click in every tenth millisecond, on an impression that is up to 12 minutes old.
fn click((_, time): Pair) -> Option<Pair> {
    time.is_multiple_of(10).then(|| (scrambled(time.saturating_sub(scrambled(time) % 720_000)), time))
}

/// It knows that the input is in order, and that no id has two impressions.
fn attributed(load: &Load) -> u64 {
    let (mut held, mut oldest_first, mut checksum) = (HashMap::new(), VecDeque::<Pair>::new(), 0);
    for &pair in load.pairs() {
        let (id, now) = impression(pair);
        while let Some((id, shown)) = oldest_first.pop_front_if(|(_, shown)| *shown + 600_000 < now) {
            if let Some((_, false)) = held.remove(&id) {
                add(&mut checksum, (id, shown, None::<u64>));
            }
        }
        held.insert(id, (now, false));
        oldest_first.push_back((id, now));
        if let Some((id, (shown, is_clicked))) = click(pair).and_then(|(id, _)| Some((id, held.get_mut(&id)?))) {
            add(&mut checksum, (id, *shown, Some(now)));
            *is_clicked = true;
        }
    }
    let unclicked = held.into_iter().filter(|(_, (_, is_clicked))| !is_clicked);
    checksum.wrapping_add(sum(unclicked.map(|(id, (shown, _))| (id, shown, None::<u64>))))
}

pub fn joins(table: &mut Table) {
    operator!(table, "holding/join_within", KEYED, |pairs| {
        let timed: DStream<Pair> = pairs.event_time(|pair| time_of(pair.1), 16ms);
    } -> [(u64, Pair)] { timed.join_within(timed.filter(is_right), 0s, 100ms) },
    |load| joined(load, |pair| pair, |key, left, right| Some(digest((key, left, right?)))));
    operator!(table, "holding/left_outer_join_within", KEYED, |pairs| {
        let timed: DStream<Pair> = pairs.event_time(|pair| time_of(pair.1), 16ms);
    } -> [(u64, (u64, Option<u64>))] { timed.left_outer_join_within(timed.filter(is_right), 0s, 100ms) },
    |load| joined(load, |pair| pair, |key, left, right| Some(digest((key, left, right)))));
    operator!(table, "holding/join_of_ids", SIZES, |pairs| {
        let timed: DStream<Pair> = pairs.event_time(|pair| pair.1, 1ms);
    } -> [(u64, (u64, Option<u64>))] { timed.map(impression).left_outer_join_within(timed.filter_map(click), 0s, 10min) },
    |load| attributed(load));
    operator!(table, "holding/join_in", KEYED, |pairs| {
        let timed: DStream<Pair> = pairs.event_time(|pair| time_of(pair.1), 16ms);
        let joined: DStream<(u64, (Window, Pair))> = timed.join_in(timed.filter(is_rare), tumbling(1s));
    } -> [(u64, Pair)] { joined.map_values(|(_, both)| both) }, |load| {
        let add = |(lefts, rights): &mut (Vec<Pair>, HashMap<u64, Vec<u64>>), pair: Pair| {
            lefts.push(pair);
            if is_rare(&pair) {
                rights.entry(pair.0).or_default().push(pair.1);
            }
        };
        seconds(load, add, |_, (lefts, rights)| {
            sum(lefts.iter().flat_map(|(key, left)| rights.get(key).into_iter().flatten().map(move |right| (key, left, right))))
        })
    });
    operator!(table, "holding/join_forever", KEYED, |pairs, others = rows| -> [(u64, Pair)] { pairs.join_forever(others) },
    |load, rows| {
        let (mut held, mut checksum) = (HashMap::<u64, [Vec<u64>; 2]>::new(), 0);
        let sides = [load.pairs(), &rows.concat()];
        for start in (0..sides[0].len().max(sides[1].len())).step_by(load.batch) {
            for (side, pairs) in sides.iter().enumerate() {
                for &(key, value) in pairs.iter().skip(start).take(load.batch) {
                    let both = held.entry(key).or_default();
                    let pairings = both[1 - side].iter().map(|&other| if side == 0 { (value, other) } else { (other, value) });
                    pairings.for_each(|pairing| add(&mut checksum, (key, pairing)));
                    both[side].push(value);
                }
            }
        }
        checksum
    });
}

/// The keys that have let a record through, and when each may again.
#[derive(Default)]
struct Shut(HashSet<u64>, VecDeque<Pair>);

impl Shut {
    fn is_first(&mut self, key: u64, now: u64, duration: u64) -> bool {
        while let Some((key, _)) = self.1.pop_front_if(|oldest| oldest.1 <= now) {
            self.0.remove(&key);
        }
        self.0.insert(key).then(|| self.1.push_back((key, now + duration))).is_some()
    }
}

pub fn timers(table: &mut Table) {
    operator!(table, "holding/process_with_timers", KEYED, |pairs| {
        let timed: DStream<Pair> = pairs.event_time(|pair| time_of(pair.1), 16ms);
    } -> [Pair] {
        timed.process_with_timers::<u64, u64, u64>(|key, number, state| match (number, state.remove()) {
            (Some(number), Some(sum)) => state.update(sum + number),
            (Some(number), None) => (state.update(number), state.set_timer(state.time() + Duration::from_millis(100))).0,
            (None, sum) => state.emit((key, sum.unwrap_or(0))),
        })
    }, |load| {
        let (mut sums, mut timers, mut checksum) = (HashMap::new(), VecDeque::<Pair>::new(), 0);
        in_order(load, |now, (key, number)| {
            while let Some((key, _)) = timers.pop_front_if(|timer| timer.1 < now) {
                add(&mut checksum, (key, sums.remove(&key).unwrap_or(0)));
            }
            *sums.entry(key).or_insert_with(|| (timers.push_back((key, now + 100)), 0).1) += number;
        });
        checksum.wrapping_add(sum(sums))
    });
    operator!(table, "holding/deduplicate", KEPT, |pairs| -> [Pair] { pairs.deduplicate(10s) }, |load| {
        let (mut shut, mut now) = (Shut::default(), 0);
        load.each(|batch| {
            now += 1;
            sum(batch.iter().filter(|pair| shut.is_first(pair.0, now, 10)))
        })
    });
    operator!(table, "holding/deduplicate_timed", KEYED, |pairs| {
        let timed: DStream<Pair> = pairs.event_time(|pair| time_of(pair.1), 16ms);
    } -> [Pair] { timed.deduplicate(100ms) }, |load| {
        let (mut shut, mut checksum) = (Shut::default(), 0);
        in_order(load, |now, pair| if shut.is_first(pair.0, now, 100) { add(&mut checksum, pair) });
        checksum
    });
}

/// A row for three quarters of the keys.
fn rows(load: &Load) -> Vec<Vec<Pair>> {
    let rows: Vec<_> = (0..load.keys.count()).filter(|key| key % 4 != 3).map(|key| (key, scrambled(key))).collect();
    rows.chunks(load.batch).map(Vec::from).collect()
}

fn looked_up(load: &Load, rows: &[Vec<Pair>]) -> u64 {
    let table: HashMap<u64, u64> = rows.iter().flatten().copied().collect();
    load.each(|batch| sum(batch.iter().map(|pair| (pair, table.get(&pair.0)))))
}

pub fn tables(table: &mut Table) {
    operator!(table, "holding/lookup", KEPT, |pairs, changes = rows| {
        let current: Table<u64, u64> = changes.map_values(Some).to_table();
    } -> [(u64, (u64, Option<u64>))] { pairs.lookup(current) }, |load, rows| looked_up(load, &rows));

    stream! {
        #[batch(1s)]
        fn job(pairs: DStream<Pair>, rows: &[Vec<Pair>], checksum: &mut u64) {
            let current: Table<u64, u64> = refreshed(1d, || Ok::<_, Infallible>(rows.iter().flatten().copied()));
            let results: DStream<(u64, (u64, Option<u64>))> = pairs.lookup(current);
            results
                .map(digest)
                .reduce(u64::wrapping_add)
                .foreach_rdd(|sum| *checksum = sum.collect().into_iter().fold(*checksum, u64::wrapping_add));
        }
    }
    case!(
        table,
        "state/refreshed",
        // A refreshed table has at most 5 million rows.
        [SMALL, MEDIUM, LARGE, FEW, HOT],
        |trial| {
            let mut checksum = 0;
            trial.run(job(memory::source(trial.batches()).cloned(), &rows(trial), &mut checksum))?;
            Ok(checksum)
        },
        |trial| {
            let rows = rows(trial);
            Ok(trial.time(|| looked_up(trial, &rows)))
        }
    );
}
