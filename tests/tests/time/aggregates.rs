//! The aggregates against exact answers, and through a checkpoint.

use rand::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use streaming_core::aggregate::{
    Aggregate, Count, Distinct, Frequent, Max, MaxBy, Mean, Min, MinBy, Quantiles, Sum, TopK,
};
use streaming_core::prelude::*;
use streaming_core::testing::{self, TestRun};
use streaming_core::{Saved, rfc3339};

use crate::script::{MINUTE, Script, at_end};

/// Adds the values to as many parts, and merges those, each after a trip through its stored form.
fn in_parts<A: Aggregate<T> + Serialize + DeserializeOwned, T: Clone>(values: &[T], parts: usize) -> A {
    let mut all = A::default();
    for values in values.chunks(values.len().div_ceil(parts).max(1)) {
        let mut part = A::default();
        values.iter().for_each(|value| part.add(value.clone()));
        all.merge(Saved::new(&part).unwrap().read().unwrap());
    }
    all
}

#[test]
fn the_best_items_keep_their_ties_however_they_are_merged() {
    let scored = [(f64::NAN, "none"), (2.0, "a"), (1.0, "b"), (3.0, "c"), (f64::NAN, "none"), (1.0, "d"), (3.0, "e")];
    let lent = Vec::from_iter(scored.iter().map(|(score, item)| (*score, &item.as_bytes()[0])));
    for parts in 1..=scored.len() {
        let (most, least): (MaxBy<f64, String>, MinBy<f64, u8>) = (in_parts(&scored, parts), in_parts(&lent, parts));
        assert_eq!((most.score(), most.get().concat()), (Some(&3.0), "ce".into()));
        assert_eq!((least.score(), least.get()), (Some(&1.0), &b"bd"[..]));
    }
    let none: MaxBy<f64, u8> = in_parts(&[(f64::NAN, 1)], 1);
    assert_eq!((none.score(), none.get()), (None, &[][..]));
}

#[test]
fn quantiles_are_within_a_percent_however_they_are_merged() {
    let mut random = StdRng::seed_from_u64(1);
    let mut values: Vec<f64> = (0..10_001).map(|_| random.random_range(-3.0..9.0_f64).exp() - 1.0).collect();
    let [whole, merged]: [Quantiles; 2] = [1, 37].map(|parts| in_parts(&values, parts));
    values.sort_by(f64::total_cmp);
    for (share, exact) in [0, 100, 5000, 9900, 10_000].map(|rank| (rank as f64 / 1e4, values[rank])) {
        assert!((whole.get(share) - exact).abs() <= exact.abs() * 0.01, "{share}: {} for {exact}", whole.get(share));
        assert_eq!(whole.get(share), merged.get(share));
    }
    assert!(whole.get(1.5).is_nan() && in_parts::<Quantiles, _>(&[f64::NAN, f64::INFINITY], 2).get(0.5).is_nan());
    assert_eq!(in_parts::<Quantiles, _>(&[250], 1).get(0.99), 250.0);
    let few = in_parts::<Quantiles, _>(&[10, 100, 1000, 10_000], 2);
    for (share, exact) in [(0.0, 10.0), (0.25, 10.0), (0.26, 100.0), (0.5, 100.0), (0.75, 1e3), (0.76, 1e4), (1.0, 1e4)]
    {
        assert!((few.get(share) / exact - 1.0).abs() <= 0.01, "{share}: {}", few.get(share));
    }
}

#[test]
fn distinct_counts_are_close_however_they_are_merged() {
    for count in [0_u64, 1, 200, 1000, 50_000] {
        let values: Vec<_> = (0..count).chain(0..count).collect();
        let [whole, merged] = [1, 37].map(|parts| in_parts::<Distinct, _>(&values, parts).get());
        assert!(whole.abs_diff(count) <= if count <= 200 { 0 } else { count / 20 }, "{whole} for {count}");
        assert_eq!(whole, merged);
    }
}

#[test]
fn small_and_large_parts_merge_to_what_adding_gives() {
    type All = (Quantiles, Distinct, TopK<u64, 5>);
    let mut random = StdRng::seed_from_u64(2);
    let read = |all: &All| ([0.0, 0.3, 0.9, 1.0].map(|share| all.0.get(share)), all.1.get(), all.2.get().to_vec());
    for _ in 0..200 {
        let (mut added, mut merged) = (All::default(), All::default());
        for _ in 0..4 {
            let mut part = All::default();
            for _ in 0..*[1, 3, 63, 64, 65, 700].choose(&mut random).unwrap() {
                let value = random.random_range(1..100_000_u64);
                [&mut added, &mut part].into_iter().for_each(|all| all.add((value, value, value)));
            }
            Aggregate::<(u64, u64, u64)>::merge(&mut merged, part);
            assert_eq!(read(&merged), read(&added));
        }
        assert_eq!(read(&Saved::new(&merged).unwrap().read().unwrap()), read(&added));
    }
}

#[test]
fn frequent_texts_stand_out_among_many_rare_ones() {
    let text = |number: u32| if number % 10 < 3 { format!("hot {}", number % 10 / 2) } else { number.to_string() };
    let top = in_parts::<Frequent, _>(&(0..20_000).map(text).collect::<Vec<_>>(), 5).top(2);
    assert_eq!([&top[0].0, &top[1].0], ["hot 0", "hot 1"]);
    assert!((3930..=4000).contains(&top[0].1) && (1930..=2000).contains(&top[1].1), "{top:?}");
    assert_eq!(in_parts::<Frequent, _>(&["b", "a", "c", "c"], 2).top(2), [("c".into(), 2), ("a".into(), 1)]);
}

#[test]
fn exact_aggregates_are_exact() {
    let values = [5, -2, 9, 9, 1, 8].map(|value| (value, value, value, value, value, value));
    let all: (Count, Sum<i32>, Mean, Min<i32>, Max<i32>, TopK<i32, 3>) = in_parts(&values, 2);
    assert_eq!((all.0.0, all.1.0, all.2.get(), all.3.0, all.4.0), (6, 30, 5.0, Some(-2), Some(9)));
    assert_eq!(all.5.get(), [9, 9, 8]);
    assert_eq!(in_parts::<Max<f64>, _>(&[f64::NAN, 1.0, f64::NAN], 1), Max(Some(1.0)));
}

stream! {
    #[batch(1s)]
    fn sketched(times: DStream<u64>, out: Sink<(f64, u64)>) {
        let timed: DStream<u64> = times.event_time(|&time| time, 0s);
        let both: DStream<(Window, (Quantiles, Distinct))> = timed.map(|time| (time, time)).aggregate_in(tumbling(1min));
        both.map(|(_, (times, distinct))| (times.get(1.0), distinct.get())).write_to(out);
    }

    #[batch(1s)]
    fn swapped(times: DStream<u64>) {
        let timed: DStream<u64> = times.event_time(|&time| time, 0s);
        let both: DStream<(Window, (Quantiles, Quantiles))> = timed.map(|time| (time, time)).aggregate_in(tumbling(1min));
        both.print();
    }
}

#[test]
fn a_checkpoint_keeps_sketches_and_tells_them_apart() {
    let (script, out) = (Script::new([[at_end([1, 2, 2])], [at_end([3, MINUTE])]]), testing::output::<(f64, u64)>());
    let mut run = TestRun::new(|| sketched(script.clone(), out.sink()));
    run.tick().unwrap();
    run.restart().unwrap();
    run.tick().unwrap();
    assert_eq!(out.take(), [(3.0, 3)]);
    let error = run.upgrade(|| swapped(script.clone())).unwrap_err().to_string();
    assert!(error.contains("hyperloglog"), "{error}");
}

#[test]
fn times_are_read_as_people_write_them() {
    for text in ["1970-01-02T01:00:00+01:00", "1970-01-02 00:00:00.0004z", "1970-01-01T23:00:00-0100"] {
        assert_eq!(rfc3339::parse(text).unwrap(), Time::from_millis(86_400_000), "{text}");
    }
    let error = rfc3339::parse("1970-01-02T00:00:00").unwrap_err().to_string();
    assert!(error.starts_with("`1970-01-02T00:00:00` is not a time such as"), "{error}");
}
