//! Pipelines with windows.

use std::time::Duration;

use streaming_core::Result;
use streaming_core::prelude::*;

use crate::case::{Case, words};

stream!(
    #[batch(1s)]
    fn window_tumbling(a: DStream<i64>, window: Duration, case: &Case) {
        let recent: DStream<i64> = a.window(window, window);
        recent.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn window_sliding(a: DStream<i64>, window: Duration, slide: Duration, case: &Case) {
        let recent: DStream<i64> = a.window(window, slide);
        recent.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn window_of_window(
        a: DStream<i64>,
        window: Duration,
        slide: Duration,
        outer_window: Duration,
        outer_slide: Duration,
        case: &Case,
    ) {
        let inner: DStream<i64> = a.window(window, slide);
        let outer: DStream<i64> = inner.window(outer_window, outer_slide);
        outer.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn window_default_slide(a: DStream<i64>, window: Duration, slide: Duration, outer_window: Duration, case: &Case) {
        let inner: DStream<i64> = a.window(window, slide);
        let outer: DStream<i64> = inner.window(outer_window);
        outer.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn reduce_by_window(a: DStream<i64>, window: Duration, slide: Duration, case: &Case) {
        let highest: DStream<i64> = a.reduce_by_window(i64::max, window, slide);
        highest.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn group_by_key_and_window(a: DStream<(&str, i64)>, window: Duration, slide: Duration, case: &Case) {
        let groups: DStream<(&str, Vec<i64>)> = a.group_by_key_and_window(window, slide);
        groups.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn reduce_by_key_and_window(a: DStream<(&str, i64)>, window: Duration, slide: Duration, case: &Case) {
        let highest: DStream<(&str, i64)> = a.reduce_by_key_and_window(i64::max, window, slide);
        highest.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn join_windows(
        a: DStream<(&str, i64)>,
        b: DStream<(&str, &str)>,
        window: Duration,
        slide: Duration,
        right_window: Duration,
        case: &Case,
    ) {
        let left: DStream<(&str, i64)> = a.window(window, slide);
        let right: DStream<(&str, &str)> = b.window(right_window, slide);
        left.join(right).foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn trending(a: DStream<&str>, window: Duration, slide: Duration, min_len: usize, case: &Case) {
        let long: DStream<&str> = a.flat_map(words).filter(|word| word.len() >= *min_len);
        let counts: DStream<(&str, i64)> =
            long.map(|word| (word, 1)).reduce_by_key_and_window(|x, y| x + y, window, slide);
        counts.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn count_by_window(a: DStream<i64>, window: Duration, slide: Duration, case: &Case) {
        let counts: DStream<u64> = a.count_by_window(window, slide);
        counts.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn count_by_value_and_window(a: DStream<&str>, window: Duration, slide: Duration, case: &Case) {
        let counts: DStream<(&str, u64)> = a.count_by_value_and_window(window, slide);
        counts.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn reduce_by_window_inverse(a: DStream<i64>, window: Duration, slide: Duration, case: &Case) {
        let sums: DStream<i64> = a.reduce_by_window(|x, y| x + y, |x, y| x - y, window, slide);
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }

    #[batch(1s)]
    fn reduce_by_key_and_window_inverse(a: DStream<(&str, i64)>, window: Duration, slide: Duration, case: &Case) {
        let sums: DStream<(&str, i64)> = a.reduce_by_key_and_window(|x, y| x + y, |x, y| x - y, window, slide);
        sums.foreach_rdd(|rdd, time| case.record(0, time, rdd));
    }
);

pub fn run(case: &Case) -> Option<Result<()>> {
    Some(match case.pipeline.as_str() {
        "window_tumbling" => case.run(1, window_tumbling(case.input(0), case.duration("window_ms"), case)),
        "window_sliding" | "window_shorter_than_slide" => {
            case.run(1, window_sliding(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case))
        }
        "window_of_window" => case.run(
            1,
            window_of_window(
                case.input(0),
                case.duration("window_ms"),
                case.duration("slide_ms"),
                case.duration("outer_window_ms"),
                case.duration("outer_slide_ms"),
                case,
            ),
        ),
        "window_default_slide" => case.run(
            1,
            window_default_slide(
                case.input(0),
                case.duration("window_ms"),
                case.duration("slide_ms"),
                case.duration("outer_window_ms"),
                case,
            ),
        ),
        "reduce_by_window" => {
            case.run(1, reduce_by_window(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case))
        }
        "group_by_key_and_window" => case.run(
            1,
            group_by_key_and_window(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case),
        ),
        "reduce_by_key_and_window" => case.run(
            1,
            reduce_by_key_and_window(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case),
        ),
        "join_windows" => case.run(
            1,
            join_windows(
                case.input(0),
                case.input(1),
                case.duration("window_ms"),
                case.duration("slide_ms"),
                case.duration("right_window_ms"),
                case,
            ),
        ),
        "trending" => case.run(
            1,
            trending(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case.param("min_len"), case),
        ),
        "count_by_window" => {
            case.run(1, count_by_window(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case))
        }
        "count_by_value_and_window" => case.run(
            1,
            count_by_value_and_window(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case),
        ),
        "reduce_by_window_inverse" => case.run(
            1,
            reduce_by_window_inverse(case.input(0), case.duration("window_ms"), case.duration("slide_ms"), case),
        ),
        "reduce_by_key_and_window_inverse" => case.run(
            1,
            reduce_by_key_and_window_inverse(
                case.input(0),
                case.duration("window_ms"),
                case.duration("slide_ms"),
                case,
            ),
        ),
        _ => return None,
    })
}
