//! Pipelines that combine windows, state and streams used twice.

use std::time::Duration;

use streaming_core::Result;
use streaming_core::prelude::*;

use crate::case::{Case, running_sum};

stream!(
    #[batch(1s)]
    fn state_after_window(a: DStream<(&str, i64)>, window: Duration, slide: Duration, case: &Case) {
        let recent: DStream<(&str, i64)> = a.window(window, slide);
        let sums: DStream<(&str, (i64, i64))> = recent.update_state_by_key(|values, state| {
            let (sum, calls) = state.unwrap_or_default();
            Some((sum + values.iter().sum::<i64>(), calls + 1))
        });
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn window_after_state(a: DStream<(&str, i64)>, window: Duration, slide: Duration, case: &Case) {
        let sums: DStream<(&str, i64)> = a.update_state_by_key(running_sum);
        let recent: DStream<(&str, i64)> = sums.window(window, slide);
        recent.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn diamond_union(a: DStream<i64>, case: &Case) {
        let next: DStream<i64> = a.map(|x| x + 1);
        next.filter(|x| x % 2 == 0).union(next.map(|x| x * 10)).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn diamond_join(a: DStream<(&str, i64)>, case: &Case) {
        let sums: DStream<(&str, i64)> = a.reduce_by_key(|x, y| x + y);
        let totals: DStream<(&str, i64)> = sums.update_state_by_key(running_sum);
        sums.right_outer_join(totals).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn outputs_with_different_slides(
        a: DStream<(&str, i64)>,
        window: Duration,
        slide: Duration,
        second_window: Duration,
        second_slide: Duration,
        case: &Case,
    ) {
        let sums: DStream<(&str, i64)> = a.reduce_by_key(|x, y| x + y);
        let totals: DStream<(&str, i64)> = sums.reduce_by_key_and_window(|x, y| x + y, window, slide);
        let recent: DStream<(&str, i64)> = sums.window(second_window, second_slide);
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
        totals.foreach_rdd(|rdd, time| case.record(1, time, rdd));
        recent.count().foreach_rdd(|rdd, time| case.record(2, time, rdd));
    }
);

pub fn run(case: &Case) -> Option<Result<()>> {
    Some(match case.pipeline.as_str() {
        "state_after_window" => {
            case.run(1, state_after_window(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case))
        }
        "window_after_state" => {
            case.run(1, window_after_state(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case))
        }
        "diamond_union" => case.run(1, diamond_union(case.input(0), case)),
        "diamond_join" => case.run(1, diamond_join(case.input(0), case)),
        "outputs_with_different_slides" => case.run(
            3,
            outputs_with_different_slides(
                case.input(0),
                case.duration("window_ms"),
                case.duration("slide_ms"),
                case.duration("second_window_ms"),
                case.duration("second_slide_ms"),
                case,
            ),
        ),
        _ => return None,
    })
}
