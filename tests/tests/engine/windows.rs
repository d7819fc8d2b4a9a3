//! Every window operator against working the window out anew from its batches.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rand::prelude::*;
use streaming_core::prelude::*;

use crate::support::{SECOND, assert_same, by_key, run, seconds};
use crate::workload::{Batch, Digest, Place, Shape, concat, grouped};

/// What one slide must hold.
struct Window<'a> {
    records: Vec<(&'a str, u32)>,
    groups: BTreeMap<&'a str, Vec<u32>>,
}

impl<'a> Window<'a> {
    fn of(batches: &'a [Batch]) -> Self {
        let records = batches.iter().flatten().map(|(key, value)| (key.as_str(), *value)).collect();
        Self { records, groups: grouped(batches) }
    }

    fn values(&self) -> impl Iterator<Item = u32> {
        self.records.iter().map(|record| record.1)
    }

    fn per_key<T>(&self, f: impl Fn(&'a str, &[u32]) -> T) -> impl Iterator<Item = (&'a str, T)> {
        self.groups.iter().map(move |(key, values)| (*key, f(key, values)))
    }
}

struct Model<'a> {
    /// By the second at which they are due.
    windows: BTreeMap<usize, Window<'a>>,
    checks: AtomicUsize,
}

impl<'a> Model<'a> {
    fn at(&self, time: Time) -> &Window<'a> {
        self.checks.fetch_add(1, Ordering::Relaxed);
        self.windows.get(&seconds(time)).expect("no window is due")
    }
}

const OUTPUTS: usize = 11;

stream!(
    #[batch(1s)]
    fn all_windows(pairs: DStream<(&str, u32)>, length: Duration, slide: Duration, model: &Model<'_>) {
        let records: DStream<(&str, u32)> = pairs.window(length, slide);
        records.foreach_rdd(|rdd, time| assert_same(rdd.collect(), model.at(time).records.clone()));

        let groups: DStream<(&str, Vec<u32>)> = pairs.group_by_key_and_window(length, slide);
        groups.foreach_rdd(|rdd, time| assert_same(by_key(rdd.collect()), model.at(time).groups.clone()));

        let count: DStream<u64> = pairs.count_by_window(length, slide);
        count.foreach_rdd(|rdd, time| assert_eq!(rdd.collect(), [model.at(time).records.len() as u64]));

        let counts: DStream<(&str, u64)> = pairs.keys().count_by_value_and_window(length, slide);
        counts.foreach_rdd(|rdd, time| {
            assert_same(by_key(rdd.collect()), model.at(time).per_key(|_, values| values.len() as u64));
        });

        let digest: DStream<Digest> = pairs.values().map(Digest::of).reduce_by_window(Digest::then, length, slide);
        digest.foreach_rdd(|rdd, time| {
            assert_same(rdd.collect(), model.at(time).values().map(Digest::of).reduce(Digest::then));
        });

        let sum: DStream<u32> = pairs.values().reduce_by_window(|a, b| a + b, |a, b| a - b, length, slide);
        sum.foreach_rdd(|rdd, time| assert_same(rdd.collect(), model.at(time).values().reduce(|a, b| a + b)));

        let oldest: DStream<&str> = pairs.keys().reduce_by_window(|a, _| a, length, slide);
        oldest.foreach_rdd(|rdd, time| assert_same(rdd.collect(), model.at(time).records.first().map(|it| it.0)));

        let digests: DStream<(Place<'_>, Digest)> = pairs
            .map(|(key, value)| (Place::of(key), Digest::of(value)))
            .reduce_by_key_and_window(Digest::then, length, slide);
        digests.foreach_rdd(|rdd, time| {
            let got = rdd.collect().into_iter().map(|(place, digest)| (place.name, (place.floor, Some(digest))));
            assert_same(by_key(got), model.at(time).per_key(|key, all| (Place::of(key).floor, Digest::of_all(all))));
        });

        let lists: DStream<(String, Vec<u32>)> =
            pairs.map(|(key, value)| (key.to_owned(), vec![value])).reduce_by_key_and_window(concat, length, slide);
        lists.foreach_rdd(|rdd, time| {
            let expected = model.at(time).groups.iter().map(|(key, values)| (key.to_string(), values.clone()));
            assert_same(by_key(rdd.collect()), expected);
        });

        // Many of these sums are zero, which must not be taken for an absent key.
        let sums: DStream<(&str, u32)> =
            pairs.map_values(|value| value % 2).reduce_by_key_and_window(|a, b| a + b, |a, b| a - b, length, slide);
        sums.foreach_rdd(|rdd, time| {
            assert_same(by_key(rdd.collect()), model.at(time).per_key(|_, all| all.iter().map(|it| it % 2).sum()));
        });

        let newest: DStream<(u32, &str)> =
            pairs.map(|(key, value)| (value, key)).reduce_by_key_and_window(|_, b| b, length, slide);
        newest.foreach_rdd(|rdd, time| {
            let swapped = model.at(time).records.iter().map(|&(key, value)| (value, key));
            assert_same(by_key(rdd.collect()), swapped.collect::<BTreeMap<_, _>>());
        });
    }

    #[batch(1s)]
    fn nested(numbers: DStream<u32>, frames: [Duration; 4], out: Sink<Vec<u32>>) {
        let inner: DStream<u32> = numbers.window(frames[0], frames[1]);
        let outer: DStream<Vec<u32>> = inner.map(|number| vec![number]).reduce_by_window(concat, frames[2], frames[3]);
        outer.write_to(out);
    }
);

fn check(batches: &[Batch], length: usize, slide: usize, partitions: usize, threads: usize) {
    println!("length {length}, slide {slide}, {partitions} partitions, {threads} threads");
    let due = (slide..=batches.len()).step_by(slide);
    let windows = due.map(|end| (end, Window::of(&batches[end.saturating_sub(length)..end]))).collect();
    let model = Model { windows, checks: AtomicUsize::new(0) };
    let pairs = memory::source(batches).partitions(partitions).borrowed();
    run(threads, all_windows(pairs, SECOND * length as u32, SECOND * slide as u32, &model)).unwrap();
    assert_eq!(model.checks.load(Ordering::Relaxed), OUTPUTS * (batches.len() / slide));
}

#[test]
fn windows_of_every_length_and_slide_equal_the_model() {
    let random = &mut StdRng::seed_from_u64(1);
    for (length, slide) in (1..=8).flat_map(|length| (1..=6).map(move |slide| (length, slide))) {
        let mut batches = Shape::Few.batches(40, random);
        // Long enough for any of these windows to drain, and then fill again.
        batches[15..25].fill(Vec::new());
        check(&batches, length, slide, random.random_range(1..4), random.random_range(1..4));
    }
}

#[test]
fn windows_equal_the_model_while_keys_come_and_go() {
    let random = &mut StdRng::seed_from_u64(2);
    for (length, slide) in [(1, 1), (2, 1), (5, 1), (4, 2), (6, 4), (5, 3), (2, 5), (3, 3)] {
        check(&Shape::Churn.batches(30, random), length, slide, 3, 2);
    }
}

#[test]
fn a_window_with_more_slides_than_key_groups_equals_the_model() {
    check(&Shape::Few.batches(320, &mut StdRng::seed_from_u64(3)), 150, 1, 1, 1);
}

#[test]
fn windows_of_large_batches_equal_the_model() {
    let random = &mut StdRng::seed_from_u64(4);
    check(&Shape::LongTail.batches(4, random), 3, 2, 1, 2);
    check(&Shape::Distinct.batches(4, random), 2, 1, 3, 7);
}

#[test]
fn a_window_of_a_window_takes_in_each_inner_slide() {
    let random = &mut StdRng::seed_from_u64(5);
    for _ in 0..30 {
        let [length, slide, outer_length, outer_slide] = [(); 4].map(|()| random.random_range(1..5_u32));
        let frames = [length, slide, outer_length * slide, outer_slide * slide];
        let (out, seen) = memory::sink::<Vec<u32>>();
        let numbers = memory::source((1..=40).map(|second| [second])).cloned();
        run(2, nested(numbers, frames.map(|seconds| SECOND * seconds), out)).unwrap();

        let last = |end: u32, length| end.saturating_sub(length) + 1..=end;
        let outer = |end| last(end, frames[2]).filter(|end| end % slide == 0).flat_map(|end| last(end, length));
        assert_same(seen.records(), (1..=40).filter(|end| end % frames[3] == 0).map(|end| outer(end).collect()));
    }
}
