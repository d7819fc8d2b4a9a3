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
        reach: [Duration; 2],
        mut fuse: Fuse,
        inner: Sink<(&str, &str)>,
        outer: Sink<(&str, Option<&str>)>,
        outer_times: Sink<(&str, u64)>,
    ) {
        let left: DStream<(&str, Seen<'_>)> = keyed(lefts);
        let right: DStream<(&str, Seen<'_>)> = keyed(rights);
        let pairs: DStream<(&str, (Seen<'_>, Seen<'_>))> = left.join_within(right, 700ms);
        let all: DStream<(&str, (Seen<'_>, Option<&str>))> =
            left.left_outer_join_within(right.map_values(|right| right.2), reach[0], reach[1]);
        let timed: DStream<(&str, u64)> = times(all.map_values(|(left, _)| left.2));
        pairs.map(|(_, (left, right))| (left.2, right.2)).write_to(inner);
        all.map(|(_, (left, right))| (left.2, right)).write_to(outer);
        pairs.foreach_rdd(|_| fuse.burn());
        timed.write_to(outer_times);
    }

    #[batch(1s)]
    fn clicks(shown: DStream<Seen<'_>>, clicked: DStream<Seen<'_>>, out: Sink<(&str, Option<&str>)>) {
        let left: DStream<(&str, Seen<'_>)> = keyed(shown);
        let right: DStream<(&str, Seen<'_>)> = keyed(clicked);
        let all: DStream<(&str, (Seen<'_>, Option<Seen<'_>>))> = left.left_outer_join_within(right, 0s, 5s);
        all.map(|(_, (left, right))| (left.2, right.map(|right| right.2))).write_to(out);
    }
);

/// Each left event, with the names of its partners.
fn model(lefts: &[Event], rights: &[Event], [before, after]: [u64; 2]) -> Vec<(Event, Vec<String>)> {
    let rights = by_key(rights);
    let partners = |left: &Event| {
        let same_key = rights.binary_search_by(|events| events[0].0.cmp(&left.0)).map_or(&[][..], |at| &rights[at]);
        let near = same_key.iter().filter(|right| right.1 + before >= left.1 && right.1 <= left.1 + after);
        (left.clone(), near.map(|right| right.2.clone()).collect())
    };
    by_key(lefts).iter().flatten().map(partners).collect()
}

#[test]
fn joins_do_not_depend_on_disorder_cuts_threads_or_restarts() {
    for seed in 0..16 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (lefts, rights, batches) = (events(random, "l"), events(random, "r"), random.random_range(1..16));
        let (left_batches, right_batches) = (cut(random, &lefts, batches), cut(random, &rights, batches));
        let reach = [[0, 1500], [300, 0], [2000, 400], [0, 0]][seed as usize % 4];
        let (inner, outer) = (memory::sink::<(String, String)>().1, memory::sink::<(String, Option<String>)>().1);
        let times = memory::sink::<(String, u64)>().1;
        run_with_restarts(random, batches, |given, fuse| {
            let [left, right] = [&left_batches, &right_batches].map(|all| memory::source(&all[..given]).borrowed());
            joins(left, right, reach.map(Duration::from_millis), fuse, inner.sink(), outer.sink(), times.sink())
        });

        let pairs = model(&lefts, &rights, [700, 700]).into_iter();
        let pairs = pairs.flat_map(|(left, rights)| rights.into_iter().map(move |right| (left.2.clone(), right)));
        assert_eq!(sorted(inner.records()), sorted(pairs), "seed {seed}");
        let mut all = Vec::new();
        for (left, rights) in model(&lefts, &rights, reach) {
            all.extend(rights.is_empty().then(|| (left.clone(), None)));
            all.extend(rights.into_iter().map(|right| (left.clone(), Some(right))));
        }
        let names = all.iter().map(|(left, right)| (left.2.clone(), right.clone()));
        assert_eq!(sorted(outer.records()), sorted(names), "seed {seed}");

        // A step after the join sees each key's results in the order of the left times, so none was behind its watermark.
        let seen = times.records();
        assert_eq!(sorted(seen.clone()), sorted(all.iter().map(|(left, _)| (left.2.clone(), left.1))), "seed {seed}");
        let keys: std::collections::HashMap<_, _> = lefts.iter().map(|left| (&left.2, &left.0)).collect();
        let mut last = std::collections::HashMap::new();
        assert!(seen.iter().all(|(name, time)| last.insert(keys[name], time) <= Some(time)), "seed {seed}");
    }
}

#[test]
fn a_pair_comes_at_once_and_a_lone_record_when_both_sides_have_passed_its_reach() {
    let tick = |time| vec![event(TICK, time, "")];
    let shown = [vec![event("a", 1000, "a"), event("b", 1000, "b")], tick(9000), vec![], vec![], vec![]];
    let clicked = [vec![], vec![event("a", 999, "early"), event("a", 2000, "click")], tick(7000), tick(7001), vec![]];
    let (out, seen) = memory::sink::<(String, Option<String>)>();
    context()
        .run_until_caught_up(clicks(memory::source(shown).borrowed(), memory::source(clicked).borrowed(), out))
        .unwrap();
    let batches = seen.batches().into_iter().filter(|(_, records)| !records.is_empty());
    assert_eq!(
        Vec::from_iter(batches.map(|(time, records)| (time.as_millis() / 1000, records))),
        [(2, vec![("a".into(), Some("click".into()))]), (4, vec![("b".into(), None)])]
    );
}

/// All of one side waits for the other. Comparing each record with each would take 1,600,000,000 steps.
#[test]
fn a_hot_key_costs_what_it_gives_and_leaves_nothing() {
    let side = |offset: u64| (0..40_000_u64).map(move |number| event("hot", number * 10_000 + offset, ""));
    let end = event(TICK, 400_100_000, "");
    let shown = [Vec::from_iter(side(0).chain([end.clone()]))];
    let clicked = Vec::from_iter(side(5000).chain([end]));
    let (checkpoint, (out, seen)) = (tempfile::tempdir().unwrap(), memory::sink::<(String, Option<String>)>());
    let job = clicks(memory::source(shown).borrowed(), memory::source(clicked.chunks(1000)).borrowed(), out);
    context().checkpoint(checkpoint.path()).run_until_caught_up(job).unwrap();
    assert_eq!(seen.records(), vec![(String::new(), Some(String::new())); 40_000]);
    assert!(state_bytes(checkpoint.path()) < 1000);
}
