//! Pipelines that look at one batch at a time.

use std::cmp::Reverse;

use streaming_core::Result;
use streaming_core::prelude::*;

use crate::case::{Case, words};

stream!(
    #[batch(1s)]
    fn seed_example(a: DStream<&str>, case: &Case) {
        a.map(|line| [line, "111"].concat())
            .filter(|line| line.len() > 10)
            .foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn map(a: DStream<i64>, mul: i64, offset: i64, case: &Case) {
        a.map(|x| x * mul + offset).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn flat_map(a: DStream<&str>, case: &Case) {
        a.flat_map(words).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn filter(a: DStream<i64>, modulus: i64, case: &Case) {
        a.filter(|x| x % modulus != 0).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn map_partitions(a: DStream<i64>, min: i64, case: &Case) {
        a.map_partitions(|xs| xs.filter(|x| *x >= *min).flat_map(|x| [x, -x]))
            .foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn glom_flatten(a: DStream<i64>, case: &Case) {
        a.glom().flat_map(|xs| xs).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn repartition(a: DStream<i64>, partitions: usize, case: &Case) {
        a.repartition(partitions).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn union(a: DStream<i64>, b: DStream<i64>, case: &Case) {
        a.union(b).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn count(a: DStream<&str>, case: &Case) {
        a.count().foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn count_by_value(a: DStream<&str>, case: &Case) {
        a.count_by_value().foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn reduce(a: DStream<i64>, case: &Case) {
        a.reduce(|x, y| x + y).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn word_count(a: DStream<&str>, case: &Case) {
        a.flat_map(words)
            .map(|word| (word, 1))
            .reduce_by_key(|x, y| x + y)
            .foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn transform_sort_by(a: DStream<(&str, i64)>, case: &Case) {
        a.transform(|rdd| rdd.sort_by(|&(key, value)| (Reverse(value), key)))
            .foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn transform_distinct(a: DStream<i64>, case: &Case) {
        a.transform(|rdd| rdd.distinct()).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn transform_batch_time(a: DStream<i64>, case: &Case) {
        a.transform(|rdd, time| rdd.map(move |x| (time.as_millis(), x)))
            .foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn transform_join_table(a: DStream<(&str, i64)>, table: Vec<(String, String)>, case: &Case) {
        a.transform(|rdd| rdd.join(parallelize(table.iter().map(|(key, value)| (key.as_str(), value.as_str())))))
            .foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn transform_top(a: DStream<i64>, n: usize, case: &Case) {
        a.transform(|rdd| parallelize(rdd.top(*n))).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn transform_take_ordered(a: DStream<i64>, n: usize, case: &Case) {
        a.transform(|rdd| parallelize(rdd.take_ordered(*n))).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn transform_with(a: DStream<(&str, i64)>, b: DStream<(&str, i64)>, case: &Case) {
        a.transform_with(b, |x, y, time| x.join(y).map(move |(key, (v, w))| (key, v - w, time.as_millis())))
            .foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }
);

pub fn run(case: &Case) -> Option<Result<()>> {
    Some(match case.pipeline.as_str() {
        "seed_example" => case.run(1, seed_example(case.input(0), case)),
        "map" => case.run(1, map(case.input(0), case.param("mul"), case.param("offset"), case)),
        "flat_map" => case.run(1, flat_map(case.input(0), case)),
        "filter" => case.run(1, filter(case.input(0), case.param("modulus"), case)),
        "map_partitions" => case.run(1, map_partitions(case.input(0), case.param("min"), case)),
        "glom_flatten" => case.run(1, glom_flatten(case.input(0), case)),
        "repartition" => case.run(1, repartition(case.input(0), case.param("partitions"), case)),
        "union" => case.run(1, union(case.input(0), case.input(1), case)),
        "count" => case.run(1, count(case.input(0), case)),
        "count_by_value" => case.run(1, count_by_value(case.input(0), case)),
        "reduce" => case.run(1, reduce(case.input(0), case)),
        "word_count" => case.run(1, word_count(case.input(0), case)),
        "transform_sort_by" => case.run(1, transform_sort_by(case.input(0), case)),
        "transform_distinct" => case.run(1, transform_distinct(case.input(0), case)),
        "transform_batch_time" => case.run(1, transform_batch_time(case.input(0), case)),
        "transform_join_table" => case.run(1, transform_join_table(case.input(0), case.param("table"), case)),
        "transform_top" => case.run(1, transform_top(case.input(0), case.param("n"), case)),
        "transform_take_ordered" => case.run(1, transform_take_ordered(case.input(0), case.param("n"), case)),
        "transform_with" => case.run(1, transform_with(case.input(0), case.input(1), case)),
        _ => return None,
    })
}
