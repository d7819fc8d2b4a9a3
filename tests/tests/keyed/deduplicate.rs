use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use streaming_core::prelude::*;

use crate::support::*;

stream!(
    /// Only its caller knows whether it has event time.
    fn firsts(pairs: DStream<(&str, &str)>) -> DStream<(&str, &str)> {
        pairs.deduplicate(3s)
    }

    #[batch(1s)]
    fn both(
        events: DStream<Seen<'_>>,
        mut fuse: Fuse,
        by_event: Sink<(&str, u64)>,
        by_batch: Sink<&str>,
        after_shuffle: Sink<&str>,
        arrivals: Sink<Seen<'_>>,
    ) {
        events.write_to(arrivals);
        let pairs: DStream<(&str, Seen<'_>)> = keyed(events);
        let timed: DStream<(&str, &str)> = firsts(pairs.map_values(|event| event.2));
        let timed_firsts: DStream<(&str, u64)> = times(timed);
        let untimed: DStream<(&str, &str)> = firsts(events.filter(|it| it.0 != TICK).map(|it| (it.0, it.2)));
        let dropped: DStream<(&str, &str)> = pairs.map_values(|event| event.2).reduce_by_key(|a, _| a).deduplicate(3s);
        timed_firsts.write_to(by_event);
        timed.foreach_rdd(|_| fuse.burn());
        untimed.values().write_to(by_batch);
        dropped.values().write_to(after_shuffle);
    }
);

/// The events that come at least three seconds after the last one kept of their key.
fn model(events: impl IntoIterator<Item = Event>) -> Vec<(String, u64)> {
    let (mut open_at, mut kept) = (HashMap::new(), Vec::new());
    for (key, time, name) in events {
        if key != TICK && open_at.get(&key).is_none_or(|&open| time >= open) {
            open_at.insert(key, time + 3000);
            kept.push((name, time));
        }
    }
    sorted(kept)
}

#[test]
fn it_goes_by_event_time_where_there_is_any_and_else_by_batch_time() {
    for seed in 0..16 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (events, count) = (events(random, "e"), random.random_range(1..20));
        let batches = cut(random, &events, count);
        let by_event = memory::sink::<(String, u64)>().1;
        let [by_batch, after_shuffle] = [(); 2].map(|()| memory::sink::<String>().1);
        let arrivals = memory::sink::<Event>().1;
        run_with_restarts(random, count, |given, fuse| {
            let events = memory::source(&batches[..given]).borrowed();
            both(events, fuse, by_event.sink(), by_batch.sink(), after_shuffle.sink(), arrivals.sink())
        });
        assert_eq!(sorted(by_event.records()), model(by_key(&events).concat()), "seed {seed}");
        let arrived = arrivals
            .batches()
            .into_iter()
            .flat_map(|(time, events)| events.into_iter().map(move |(key, _, name)| (key, time.as_millis(), name)));
        let names = Vec::from_iter(model(arrived).into_iter().map(|(name, _)| name));
        assert_eq!(sorted(by_batch.records()), names, "seed {seed}");
        assert_eq!(sorted(after_shuffle.records()), names, "seed {seed}");
    }
}
