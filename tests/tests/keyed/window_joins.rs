use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use streaming_core::prelude::*;

use crate::support::*;

stream!(
    #[batch(1s)]
    fn joins(
        lefts: DStream<Seen<'_>>,
        rights: DStream<Seen<'_>>,
        mut fuse: Fuse,
        in_windows: Sink<(Window, (&str, &str))>,
        result_times: Sink<(&str, u64)>,
        ever: Sink<(&str, &str)>,
    ) {
        let left: DStream<(&str, Seen<'_>)> = keyed(lefts);
        let right: DStream<(&str, Seen<'_>)> = keyed(rights);
        let pairs: DStream<(&str, (Window, (&str, &str)))> =
            left.map_values(|it| it.2).join_in(right.map_values(|it| it.2), tumbling(1500ms));
        let timed: DStream<(&str, u64)> = times(pairs.map_values(|(_, (left, _))| left));
        // One side has event time, and the other has none.
        let all: DStream<(&str, (&str, &str))> =
            left.map_values(|it| it.2).join_forever(rights.map(|(key, _, name)| (key, name)));
        pairs.values().write_to(in_windows);
        pairs.foreach_rdd(|_| fuse.burn());
        timed.write_to(result_times);
        all.values().write_to(ever);
    }

    #[batch(1s)]
    fn latest(events: DStream<Seen<'_>>, length: Duration, out: Sink<&str>) {
        let pairs: DStream<(&str, Seen<'_>)> = keyed(events);
        let lasts: DStream<(Window, u64)> = pairs.map(|(_, it)| it.1).reduce_in(tumbling(2s), u64::max);
        let names: DStream<(u64, (Window, (&str, ())))> =
            pairs.map(|(_, it)| (it.1, it.2)).join_in(lasts.map(|(_, time)| (time, ())), tumbling(length));
        names.map(|(_, (_, (name, ())))| name).write_to(out);
    }
);

#[test]
fn the_pairs_do_not_depend_on_disorder_cuts_threads_or_restarts() {
    for seed in 0..10 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (lefts, rights, batches) = (events(random, "l"), events(random, "r"), random.random_range(1..16));
        let (left_batches, right_batches) = (cut(random, &lefts, batches), cut(random, &rights, batches));
        let in_windows = memory::sink::<(Window, (String, String))>().1;
        let (times, ever) = (memory::sink::<(String, u64)>().1, memory::sink::<(String, String)>().1);
        run_with_restarts(random, batches, |given, fuse| {
            let [left, right] = [&left_batches, &right_batches].map(|all| memory::source(&all[..given]).borrowed());
            joins(left, right, fuse, in_windows.sink(), times.sink(), ever.sink())
        });

        let (rights, mut all, mut near) = (by_key(&rights), Vec::new(), Vec::new());
        for left in by_key(&lefts).concat() {
            for right in rights.iter().filter(|events| events[0].0 == left.0).flatten() {
                let names = (left.2.clone(), right.2.clone());
                let [start, end] = [0, 1].map(|step| Time::from_millis((left.1 / 1500 + step) * 1500));
                let window = Window { start, end, is_closed: true };
                near.extend((left.1 / 1500 == right.1 / 1500).then(|| (window, names.clone())));
                all.push(names);
            }
        }
        let last_milliseconds = near.iter().map(|(window, (left, _))| (left.clone(), window.end.as_millis() - 1));
        assert_eq!(sorted(times.records()), sorted(last_milliseconds), "seed {seed}");
        assert_eq!(sorted(in_windows.records()), sorted(near), "seed {seed}");
        assert_eq!(sorted(ever.records()), sorted(all), "seed {seed}");
    }
}

#[test]
fn a_result_meets_its_windows_records_which_then_go_and_a_restart_keeps_the_length() {
    let events = Vec::from_iter((0..4000).map(|at| event("k", at * 10, &at.to_string())));
    let events = [events, vec![event(TICK, 60_000, "")]].concat();
    let (checkpoint, seen) = (tempfile::tempdir().unwrap(), memory::sink::<String>().1);
    let run = |seconds| {
        let job = latest(memory::source(events.chunks(70)).borrowed(), Duration::from_secs(seconds), seen.sink());
        context().checkpoint(checkpoint.path()).run_until_caught_up(job)
    };
    run(2).unwrap();
    assert_eq!(sorted(seen.records()), sorted((1..=20).map(|window| (window * 200 - 1).to_string())));
    assert!(state_bytes(checkpoint.path()) < 2000);
    let error = run(4).unwrap_err().to_string();
    assert!(error.contains("holds a join of 2s every 2s"), "{error}");
}
