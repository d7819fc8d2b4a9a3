use std::collections::BTreeSet;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use streaming_core::prelude::*;

use crate::support::*;

/// What a call does, by the last digit of its record's name: how far ahead it sets a timer, and how far it cancels one.
fn orders(name: &str) -> (Option<u64>, Option<u64>) {
    match name.as_bytes()[name.len() - 1] {
        b'0' => (Some(0), None),
        b'1' | b'2' => (Some(500), Some(200)),
        b'3' => (Some(3000), None),
        b'4' => (None, Some(300)),
        _ => (None, None),
    }
}

stream!(
    /// Gives every call: its key, time and record, and how many records the state has counted.
    #[batch(1s)]
    fn calls(events: DStream<Seen<'_>>, mut fuse: Fuse, out: Sink<(&str, u64, Option<&str>, u64)>) {
        let pairs: DStream<(&str, Seen<'_>)> = keyed(events);
        let calls: DStream<(&str, u64, Option<&str>, u64)> = pairs
            .process_with_timers::<&str, Seen<'_>, u64>(|key, event, state| {
                let (now, count) = (state.time(), state.get().copied().unwrap_or(0));
                state.emit((key, now.as_millis(), event.map(|event| event.2), count));
                match event {
                    Some((_, _, name)) => {
                        let (set, cancel) = orders(name);
                        state.update(count + 1);
                        set.into_iter().for_each(|ahead| state.set_timer(now + Duration::from_millis(ahead)));
                        cancel.into_iter().for_each(|ahead| state.cancel_timer(now + Duration::from_millis(ahead)));
                    }
                    None if count % 2 == 1 => {
                        state.remove();
                        state.set_timer(now + Duration::from_millis(100));
                    }
                    None => {}
                }
            })
            .time_to_live(2s);
        calls.write_to(out);
        calls.foreach_rdd(|_| fuse.burn());
    }

    #[batch(1s)]
    fn heartbeat(events: DStream<Seen<'_>>, period: Duration, out: Sink<u64>) {
        let pairs: DStream<(&str, Seen<'_>)> = keyed(events);
        let beats: DStream<u64> = pairs.process_with_timers::<&str, Seen<'_>, ()>(|key, _, state| {
            if key == "beat" {
                state.emit(state.time().as_millis());
                state.set_timer(state.time() + *period);
            }
        });
        beats.write_to(out);
    }

    #[batch(1s)]
    fn remembers(events: DStream<Seen<'_>>) {
        let pairs: DStream<(&str, Seen<'_>)> = keyed(events);
        let none: DStream<()> =
            pairs.process_with_timers::<&str, Seen<'_>, u64>(|_, _, state| state.update(1)).time_to_live(1min);
        let firsts: DStream<(&str, Seen<'_>)> = pairs.deduplicate(1min);
        none.foreach_rdd(|_| ());
        firsts.foreach_rdd(|_| ());
    }
);

type Call = (String, u64, Option<String>, u64);

/// One key's calls.
fn model(events: Vec<Event>) -> Vec<Call> {
    let (key, mut events) = (events[0].0.clone(), events.into_iter().peekable());
    let (mut timers, mut count, mut seen, mut calls) = (BTreeSet::new(), 0, 0, Vec::new());
    loop {
        let event = events.next_if(|event| timers.first().is_none_or(|&timer| event.1 <= timer));
        let Some(now) = event.as_ref().map(|event| event.1).or_else(|| timers.pop_first()) else { return calls };
        if now > seen + 2000 {
            count = 0;
        }
        calls.push((key.clone(), now, event.clone().map(|event| event.2), count));
        if let Some((_, _, name)) = event {
            let (set, cancel) = orders(&name);
            (count, seen) = (count + 1, now);
            timers.extend(set.map(|ahead| now + ahead));
            timers.retain(|&timer| Some(timer) != cancel.map(|ahead| now + ahead));
        } else if count % 2 == 1 {
            count = 0;
            timers.insert(now + 100);
        }
    }
}

#[test]
fn each_key_sees_its_records_and_timers_in_order_whatever_the_disorder_cuts_threads_and_restarts() {
    for seed in 0..16 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (events, count) = (events(random, "e"), random.random_range(1..20));
        let (batches, seen) = (cut(random, &events, count), memory::sink::<Call>().1);
        run_with_restarts(random, count, |given, fuse| {
            calls(memory::source(&batches[..given]).partitions(3).borrowed(), fuse, seen.sink())
        });
        let mut got = seen.records();
        got.sort_by(|a, b| a.0.cmp(&b.0));
        assert_eq!(got, Vec::from_iter(by_key(&events).into_iter().flat_map(model)), "seed {seed}");
    }
}

#[test]
fn a_timer_that_repeats_ends_with_the_input() {
    let beats = |period, last| {
        let (out, seen) = memory::sink::<u64>();
        let events = memory::source([[event("beat", 1000, "")], [event("other", last, "")]]).borrowed();
        context().run_until_caught_up(heartbeat(events, Duration::from_millis(period), out)).unwrap();
        seen.records()
    };
    assert_eq!(beats(2000, 8000), [1000, 3000, 5000, 7000]);
    assert_eq!(beats(0, 1002), [1000, 1000, 1001, 1002]);
}

#[test]
fn keys_that_are_seen_once_leave_nothing_when_their_time_has_passed() {
    let once = Vec::from_iter((0..100_000).map(|number| event(&format!("user {number}"), 10_000 + number / 10, "")));
    let mut batches = Vec::from_iter(once.chunks(10_000).map(<[_]>::to_vec));
    let checkpoint = tempfile::tempdir().unwrap();
    let state_after = |batches: &[Vec<Event>]| {
        context()
            .checkpoint(checkpoint.path())
            .run_until_caught_up(remembers(memory::source(batches).borrowed()))
            .unwrap();
        state_bytes(checkpoint.path())
    };
    assert!(state_after(&batches) > 4_000_000);
    batches.push(vec![event(TICK, 100_000, "")]);
    assert!(state_after(&batches) < 1000);
}
