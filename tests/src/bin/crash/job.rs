//! The job that the crash test kills: windowed, stateful, and with two sinks, so that a batch can be half committed.

use std::time::Duration;

use streaming_core::prelude::*;
use streaming_core::{Output, Result, Run, Sink};

pub const INTERVAL: Duration = Duration::from_millis(10);
pub const SLIDE: Duration = Duration::from_millis(50);
pub const KEYS: i64 = 7;

/// A batch's time, what the row is, a key and a value.
pub type Row = (i64, String, i64, i64);

/// A row without its time.
pub type Entry = (&'static str, i64, i64);

/// Adds the batch's time to each record of a sink. `transform` could too, but in a cluster only on process 0.
pub struct Timed<S>(pub S);

impl<S: Sink<Row>> Output for Timed<S> {
    type Part = Vec<Entry>;

    fn open(&mut self, run: &Run, name: &str) -> Result<Option<Time>> {
        self.0.open(run, name)
    }

    fn part(&mut self) -> Vec<Entry> {
        Vec::new()
    }

    fn commit(&mut self, time: Time, parts: Vec<Vec<Entry>>) -> Result<()> {
        let mut part = self.0.part();
        for (kind, key, value) in parts.into_iter().flatten() {
            S::write(&mut part, (time.as_millis().cast_signed(), kind.to_owned(), key, value))?;
        }
        self.0.commit(time, vec![part])
    }

    fn idle(&mut self) -> Result<()> {
        self.0.idle()
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}

impl<S: Sink<Row>> Sink<Entry> for Timed<S> {
    fn write(part: &mut Vec<Entry>, entry: Entry) -> Result<()> {
        part.push(entry);
        Ok(())
    }
}

stream!(
    #[batch(INTERVAL)]
    pub fn sums(numbers: DStream<u64>, batches: Sink<Entry>, windows: Sink<Entry>) {
        let pairs: DStream<(i64, i64)> = numbers.map(|number| (number.cast_signed() % KEYS, number.cast_signed()));
        let totals: DStream<(i64, i64)> = pairs.map_with_state::<i64, i64>(|key, value, total| {
            *total.or_default() += value.unwrap_or(0);
            (key, *total.or_default())
        });
        let tumbling: DStream<(i64, i64)> = pairs.reduce_by_key_and_window(|a, b| a + b, SLIDE, SLIDE);
        let sliding: DStream<(i64, i64)> = pairs.reduce_by_key_and_window(|a, b| a + b, SLIDE * 3, SLIDE);

        let total_rows: DStream<Entry> = totals.map(|(key, value)| ("total", key, value));
        pairs.map(|(key, value)| ("input", key, value)).union(total_rows).write_to(batches);
        let sliding_rows: DStream<Entry> = sliding.map(|(key, value)| ("sliding", key, value));
        tumbling.map(|(key, value)| ("tumbling", key, value)).union(sliding_rows).write_to(windows);
    }
);
