//! Every RDD transformation and action against plain iterators.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use rand::prelude::*;
use streaming_core::prelude::*;

use crate::support::{assert_same, by_key};
use crate::workload::{Batch, Digest, Shape, concat, grouped};

/// Calls `check` with two batches and a number of partitions, from empty to large.
fn for_all_inputs(check: impl Fn(&Batch, &Batch, usize)) {
    let random = &mut StdRng::seed_from_u64(1);
    let small = [Shape::Few; 30].into_iter().chain([Shape::Churn; 8]);
    for shape in small {
        check(&shape.batch(0, random), &shape.batch(1, random), random.random_range(1..20));
    }
    check(&Shape::LongTail.batch(0, random), &Shape::Churn.batch(0, random), 1);
    check(&Shape::Distinct.batch(0, random), &Shape::Distinct.batch(0, random), 3);
}

fn pairs(batch: &Batch) -> impl Iterator<Item = (&str, u32)> + Clone {
    batch.iter().map(|(key, value)| (key.as_str(), *value))
}

fn rdd_of(batch: &Batch, partitions: usize) -> impl Rdd<Item = (&str, u32)> {
    parallelize(pairs(batch)).repartition(partitions)
}

fn sorted<T: Ord>(records: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut records = Vec::from_iter(records);
    records.sort();
    records
}

#[test]
fn narrow_transformations_keep_the_order_of_iterators() {
    for_all_inputs(|batch, other, partitions| {
        let (rdd, plain) = (&rdd_of(batch, partitions), || pairs(batch));
        assert_same(rdd.map(|it| it.1 * 2).collect(), plain().map(|it| it.1 * 2));
        assert_same(rdd.try_map(|it| u16::try_from(it.1)).collect(), plain().map(|it| it.1 as u16));
        assert_same(rdd.flat_map(|it| 0..it.1 % 3).collect(), plain().flat_map(|it| 0..it.1 % 3));
        assert_same(rdd.filter(|it| it.1 > 500).collect(), plain().filter(|it| it.1 > 500));
        assert_same(rdd.filter_map(|it| it.0.get(3..)).collect(), plain().filter_map(|it| it.0.get(3..)));
        assert_same(rdd.key_by(|it| it.1).collect(), plain().map(|it| (it.1, it)));
        assert_same(rdd.keys().collect(), plain().map(|it| it.0));
        assert_same(rdd.values().collect(), plain().map(|it| it.1));
        assert_same(rdd.map_values(|value| !value).collect(), plain().map(|it| (it.0, !it.1)));
        let spread = plain().flat_map(|(key, value)| (0..value % 3).map(move |n| (key, n)));
        assert_same(rdd.flat_map_values(|value| 0..value % 3).collect(), spread);
        assert_same(rdd.union(rdd_of(other, 2)).union(rdd).collect(), plain().chain(pairs(other)).chain(plain()));
        assert_same(rdd.zip_with_index().collect(), plain().zip(0..));

        let seen = Mutex::new(Vec::new());
        assert_same(rdd.inspect(|it| seen.lock().unwrap().push(*it)).cache().collect(), plain());
        assert_same(sorted(seen.into_inner().unwrap()), sorted(plain()));

        let parts = rdd.glom().collect();
        assert_eq!(parts.len(), partitions);
        assert!(parts.iter().all(|part| part.len().abs_diff(batch.len() / partitions) <= 1));
        assert_same(rdd.map_partitions(Iterator::rev).collect(), parts.iter().flat_map(|it| it.iter().rev().copied()));
        assert_same(parts.concat(), plain());
    });
}

#[test]
fn shuffles_give_each_key_its_values_in_order() {
    for_all_inputs(|batch, _, partitions| {
        let (rdd, groups) = (&rdd_of(batch, partitions), grouped([batch]));
        assert_same(by_key(rdd.group_by_key().collect()), groups.clone());
        assert_same(by_key(rdd.map_values(|value| vec![value]).reduce_by_key(concat).collect()), groups.clone());
        let digests = rdd.combine_by_key(Digest::of, |sum, value| sum.then(Digest::of(value)), Digest::then);
        assert_same(by_key(digests.collect()), groups.iter().map(|(key, all)| (*key, Digest::of_all(all).unwrap())));
        assert_same(sorted(rdd.keys().distinct().collect()), groups.keys().copied());
        assert_same(rdd.sort_by(|it| it.0).collect(), by_key(pairs(batch)));
    });
}

#[test]
fn joins_and_set_operations_equal_nested_loops() {
    for_all_inputs(|batch, other, partitions| {
        let (left, right) = (&rdd_of(batch, partitions), &rdd_of(other, 2));
        let mut sides = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        pairs(batch).for_each(|(key, value)| sides.entry(key).or_default().0.push(value));
        pairs(other).for_each(|(key, value)| sides.entry(key).or_default().1.push(value));
        assert_same(by_key(left.cogroup(right).collect()), sides.clone());

        let or_none = |all: &[u32]| if all.is_empty() { vec![None] } else { all.iter().copied().map(Some).collect() };
        let mut full = Vec::new();
        for (key, (lefts, rights)) in &sides {
            for left in or_none(lefts) {
                full.extend(or_none(rights).into_iter().map(|right| (*key, (left, right))));
            }
        }
        let full = || full.iter().copied();
        assert_same(by_key(left.full_outer_join(right).collect()), full());
        assert_same(by_key(left.left_outer_join(right).collect()), full().filter_map(|(k, (l, r))| Some((k, (l?, r)))));
        assert_same(
            by_key(left.right_outer_join(right).collect()),
            full().filter_map(|(k, (l, r))| Some((k, (l, r?)))),
        );
        assert_same(by_key(left.join(right).collect()), full().filter_map(|(k, (l, r))| Some((k, (l?, r?)))));

        let (shared, only_left): (Vec<_>, Vec<_>) = pairs(batch).map(|it| it.0).partition(|it| !sides[it].1.is_empty());
        assert_same(sorted(left.keys().subtract(right.keys()).collect()), sorted(only_left));
        assert_same(sorted(left.keys().intersection(right.keys()).collect()), BTreeSet::from_iter(shared));
    });
}

#[test]
fn actions_equal_those_of_iterators() {
    for_all_inputs(|batch, _, partitions| {
        let (rdd, plain) = (&rdd_of(batch, partitions), || pairs(batch));
        assert_eq!((rdd.count(), rdd.first(), rdd.is_empty()), (batch.len() as u64, plain().next(), batch.is_empty()));
        let (values, ascending) = (Vec::from_iter(plain().map(|it| it.1)), sorted(plain().map(|it| it.1)));
        for n in [0, 1, 7, usize::MAX] {
            assert_same(rdd.take(n), plain().take(n));
            assert_same(rdd.values().take_ordered(n), ascending.iter().copied().take(n));
            assert_same(rdd.values().top(n), ascending.iter().copied().rev().take(n));
        }
        assert_same(rdd.values().sort_by(|&it| Reverse(it)).collect(), ascending.into_iter().rev());
        assert_eq!(rdd.values().map(Digest::of).reduce(Digest::then), Digest::of_all(&values));
        assert_eq!(rdd.values().fold(0, |a, b| a + b), values.iter().sum::<u32>());
        assert_same(rdd.aggregate(Vec::new(), |all, it| concat(all, vec![it.1]), concat), values);

        let counts: HashMap<_, _> = grouped([batch]).into_iter().map(|(key, all)| (key, all.len() as u64)).collect();
        assert_eq!(rdd.count_by_key(), counts);
        assert_eq!(rdd.keys().count_by_value(), counts);
        assert_eq!(rdd.collect_as_map(), plain().collect());

        let seen = Mutex::new(Vec::new());
        rdd.foreach(|it| seen.lock().unwrap().push(it));
        rdd.foreach_partition(|part| seen.lock().unwrap().extend(part));
        assert_same(sorted(seen.into_inner().unwrap()), sorted(plain().chain(plain())));
    });
}

#[test]
fn a_sample_has_about_its_fraction_and_follows_from_its_seed() {
    let rdd = &parallelize(0..20_000).repartition(4);
    for (with_replacement, fraction) in
        [(false, 0.0), (false, 0.1), (false, 1.0), (true, 0.0), (true, 0.5), (true, 3.0)]
    {
        let sample = rdd.sample(with_replacement, fraction, 1).collect();
        assert!((sample.len() as f64 - 20_000.0 * fraction).abs() <= 2000.0 * fraction, "{}", sample.len());
        assert!(sample.is_sorted());
        assert_eq!(sample.windows(2).any(|pair| pair[0] == pair[1]), with_replacement && fraction > 0.0);
        assert_same(rdd.sample(with_replacement, fraction, 1).collect(), sample);
    }
    assert_ne!(rdd.sample(false, 0.5, 1).collect(), rdd.sample(false, 0.5, 2).collect());
    let parts = rdd.sample(false, 0.5, 1).map(|number| number % 5000).glom().collect();
    assert_ne!(parts[0], parts[1]);
}
