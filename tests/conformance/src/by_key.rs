//! Pipelines on pairs.

use streaming_core::Result;
use streaming_core::prelude::*;

use crate::case::{Case, words};

stream!(
    #[batch(1s)]
    fn map_values(a: DStream<(&str, i64)>, mul: i64, case: &Case) {
        a.map_values(|x| x * mul).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn flat_map_values(a: DStream<(&str, &str)>, case: &Case) {
        a.flat_map_values(words).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn group_by_key(a: DStream<(&str, i64)>, case: &Case) {
        a.group_by_key().foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn reduce_by_key(a: DStream<(&str, i64)>, case: &Case) {
        a.reduce_by_key(|x, y| x + y).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn reduce_by_key_int_keys(a: DStream<(i64, i64)>, case: &Case) {
        a.reduce_by_key(i64::max).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn combine_by_key(a: DStream<(&str, i64)>, case: &Case) {
        a.combine_by_key(|v| (v, 1), |s, v| (s.0 + v, s.1 + 1), |s, t| (s.0 + t.0, s.1 + t.1))
            .foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn cogroup(a: DStream<(&str, i64)>, b: DStream<(&str, &str)>, case: &Case) {
        a.cogroup(b).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn join(a: DStream<(&str, i64)>, b: DStream<(&str, &str)>, case: &Case) {
        a.join(b).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn left_outer_join(a: DStream<(&str, i64)>, b: DStream<(&str, &str)>, case: &Case) {
        a.left_outer_join(b).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn right_outer_join(a: DStream<(&str, i64)>, b: DStream<(&str, &str)>, case: &Case) {
        a.right_outer_join(b).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn full_outer_join(a: DStream<(&str, i64)>, b: DStream<(&str, &str)>, case: &Case) {
        a.full_outer_join(b).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }
);

pub fn run(case: &Case) -> Option<Result<()>> {
    Some(match case.pipeline.as_str() {
        "map_values" => case.run(1, map_values(case.input(0), case.param("mul"), case)),
        "flat_map_values" => case.run(1, flat_map_values(case.input(0), case)),
        "group_by_key" => case.run(1, group_by_key(case.input(0), case)),
        "reduce_by_key" => case.run(1, reduce_by_key(case.input(0), case)),
        "reduce_by_key_int_keys" => case.run(1, reduce_by_key_int_keys(case.input(0), case)),
        "combine_by_key" => case.run(1, combine_by_key(case.input(0), case)),
        "cogroup" => case.run(1, cogroup(case.input(0), case.input(1), case)),
        "join" => case.run(1, join(case.input(0), case.input(1), case)),
        "left_outer_join" => case.run(1, left_outer_join(case.input(0), case.input(1), case)),
        "right_outer_join" => case.run(1, right_outer_join(case.input(0), case.input(1), case)),
        "full_outer_join" => case.run(1, full_outer_join(case.input(0), case.input(1), case)),
        _ => return None,
    })
}
