//! Pipelines with state by key.

use std::time::Duration;

use streaming_core::Result;
use streaming_core::prelude::*;

use crate::case::{Case, running_sum};

fn summing<'a>(key: &'a str, value: Option<i64>, state: &mut State<i64>) -> (&'a str, i64, i64) {
    let (value, sum) = (value.unwrap(), state.or_default());
    *sum += value;
    (key, value, *sum)
}

fn capped<'a>(key: &'a str, value: Option<i64>, state: &mut State<i64>, limit: i64) -> (&'a str, Option<i64>, i64) {
    let before = state.remove();
    let sum = before.unwrap_or(0) + value.unwrap();
    if sum.abs() < limit {
        state.update(sum);
    }
    (key, before, sum)
}

fn expiring<'a>(key: &'a str, value: Option<i64>, state: &mut State<i64>) -> (&'a str, &'a str, i64) {
    if state.is_timing_out() {
        (key, "timeout", *state.get().unwrap())
    } else {
        (key, "update", summing(key, value, state).2)
    }
}

fn reading<'a>(key: &'a str, value: Option<i64>, state: &mut State<i64>) -> (&'a str, &'a str, Option<i64>) {
    let event = if value.is_some_and(|value| value < 0) { "read" } else { expiring(key, value, state).1 };
    (key, event, state.get().copied())
}

stream!(
    #[batch(1s)]
    fn update_state_sum(a: DStream<(&str, i64)>, case: &Case) {
        let sums: DStream<(&str, i64)> = a.update_state_by_key(running_sum);
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn update_state_remove(a: DStream<(&str, i64)>, limit: i64, case: &Case) {
        let sums: DStream<(&str, i64)> =
            a.update_state_by_key(|values, sum| running_sum(values, sum).filter(|sum| sum.abs() < *limit));
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn update_state_aging(a: DStream<(&str, i64)>, max_idle: i64, case: &Case) {
        let aged: DStream<(&str, (i64, i64))> = a.update_state_by_key(|values, state| {
            let (sum, idle) = state.unwrap_or_default();
            match values {
                [] => (idle < *max_idle).then_some((sum, idle + 1)),
                _ => Some((sum + values.iter().sum::<i64>(), 0)),
            }
        });
        aged.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn update_state_initial(a: DStream<(&str, i64)>, initial: Vec<(String, i64)>, case: &Case) {
        let sums: DStream<(&str, i64)> = a
            .update_state_by_key(|values, sum| Some(running_sum(values, sum)? - 1))
            .initial_state(initial.iter().map(|(key, sum)| (key.as_str(), *sum)));
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn map_with_state_sum(a: DStream<(&str, i64)>, case: &Case) {
        let sums: DStream<(&str, i64, i64)> = a.map_with_state::<&str, i64>(summing);
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn map_with_state_remove(a: DStream<(&str, i64)>, limit: i64, case: &Case) {
        let sums: DStream<(&str, Option<i64>, i64)> =
            a.map_with_state::<&str, i64>(|key, value, state| capped(key, value, state, *limit));
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn map_with_state_optional(a: DStream<(&str, i64)>, case: &Case) {
        let highs: DStream<(&str, i64, u64)> = a.map_with_state::<&str, i64>(|time, key, value, state| {
            let value = value.filter(|value| Some(value) > state.get())?;
            state.update(value);
            Some((key, value, time.as_millis()))
        });
        highs.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn map_with_state_initial(a: DStream<(&str, i64)>, initial: Vec<(String, i64)>, case: &Case) {
        let sums: DStream<(&str, i64, i64)> =
            a.map_with_state::<&str, i64>(summing).initial_state(initial.iter().map(|(key, sum)| (key.as_str(), *sum)));
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
        sums.state_snapshots().foreach_rdd(|rdd, time| case.record(1, time, rdd));
    }

    #[batch(1s)]
    fn map_with_state_snapshots(a: DStream<(&str, i64)>, limit: i64, case: &Case) {
        let sums: DStream<(&str, Option<i64>, i64)> =
            a.map_with_state::<&str, i64>(|key, value, state| capped(key, value, state, *limit));
        sums.state_snapshots().foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn map_with_state_timeout(a: DStream<(&str, i64)>, timeout: Duration, case: &Case) {
        let events: DStream<(&str, &str, i64)> = a.map_with_state::<&str, i64>(expiring).timeout(timeout);
        events.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn map_with_state_timeout_read(a: DStream<(&str, i64)>, timeout: Duration, case: &Case) {
        let events: DStream<(&str, &str, Option<i64>)> = a.map_with_state::<&str, i64>(reading).timeout(timeout);
        events.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn map_with_state_timeout_initial(
        a: DStream<(&str, i64)>,
        timeout: Duration,
        initial: Vec<(String, i64)>,
        case: &Case,
    ) {
        let events: DStream<(&str, &str, i64)> = a
            .map_with_state::<&str, i64>(expiring)
            .initial_state(initial.iter().map(|(key, sum)| (key.as_str(), *sum)))
            .timeout(timeout);
        events.foreach_rdd(|rdd, time| case.record(0, time, rdd));
        events.state_snapshots().foreach_rdd(|rdd, time| case.record(1, time, rdd));
    }
);

pub fn run(case: &Case) -> Option<Result<()>> {
    Some(match case.pipeline.as_str() {
        "update_state_sum" => case.run(1, update_state_sum(case.input(0), case)),
        "update_state_remove" => case.run(1, update_state_remove(case.input(0), case.param("limit"), case)),
        "update_state_aging" => case.run(1, update_state_aging(case.input(0), case.param("max_idle"), case)),
        "update_state_initial" => case.run(1, update_state_initial(case.input(0), case.param("initial"), case)),
        "map_with_state_sum" => case.run(1, map_with_state_sum(case.input(0), case)),
        "map_with_state_remove" => case.run(1, map_with_state_remove(case.input(0), case.param("limit"), case)),
        "map_with_state_optional" => case.run(1, map_with_state_optional(case.input(0), case)),
        "map_with_state_initial" => case.run(2, map_with_state_initial(case.input(0), case.param("initial"), case)),
        "map_with_state_snapshots" => case.run(1, map_with_state_snapshots(case.input(0), case.param("limit"), case)),
        "map_with_state_timeout" => {
            case.run(1, map_with_state_timeout(case.input(0), case.duration("timeout_ms"), case))
        }
        "map_with_state_timeout_read" => {
            case.run(1, map_with_state_timeout_read(case.input(0), case.duration("timeout_ms"), case))
        }
        "map_with_state_timeout_initial" => case.run(
            2,
            map_with_state_timeout_initial(case.input(0), case.duration("timeout_ms"), case.param("initial"), case),
        ),
        _ => return None,
    })
}
