//! The job that the crash test kills: windowed, stateful, and with two sinks, so that a batch can be half committed.

use std::time::Duration;

use streaming_core::prelude::*;

pub const INTERVAL: Duration = Duration::from_millis(10);
pub const SLIDE: Duration = Duration::from_millis(50);

/// A batch's time, what the row is, a key and a value.
pub type Row = (i64, String, i64, i64);

fn rows(rdd: impl Rdd<Item = (i64, i64)>, time: Time, kind: &'static str) -> impl Rdd<Item = Row> {
    rdd.map(move |(key, value)| (time.as_millis().cast_signed(), kind.to_owned(), key, value))
}

stream!(
    #[batch(INTERVAL)]
    pub fn sums(numbers: DStream<u64>, batches: Sink<Row>, windows: Sink<Row>) {
        let pairs: DStream<(i64, i64)> = numbers.map(|number| (number.cast_signed() % 7, number.cast_signed()));
        let totals: DStream<(i64, i64)> = pairs.map_with_state::<i64, i64>(|key, value, total| {
            *total.or_default() += value.unwrap_or(0);
            (key, *total.or_default())
        });
        let tumbling: DStream<(i64, i64)> = pairs.reduce_by_key_and_window(|a, b| a + b, SLIDE, SLIDE);
        let sliding: DStream<(i64, i64)> = pairs.reduce_by_key_and_window(|a, b| a + b, SLIDE * 3, SLIDE);

        let total_rows: DStream<Row> = totals.transform(|rdd, time| rows(rdd, time, "total"));
        pairs.transform(|rdd, time| rows(rdd, time, "input")).union(total_rows).write_to(batches);
        let sliding_rows: DStream<Row> = sliding.transform(|rdd, time| rows(rdd, time, "sliding"));
        tumbling.transform(|rdd, time| rows(rdd, time, "tumbling")).union(sliding_rows).write_to(windows);
    }
);
