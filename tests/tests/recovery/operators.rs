//! Every window and state operator gives the same records in the same order, float sums included, through restarts.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;
use std::time::Duration;

use rand::prelude::*;
use streaming_core::prelude::*;
use streaming_core::{ManualClock, Result, testing};
use streaming_tests::pipelines::fail_if;

use crate::support::{assert_fails, contents, context, copy_of, directory};

/// What each stream gave in each second.
#[derive(Default, Clone)]
pub struct Seen(pub BTreeMap<(u64, &'static str), String>);

impl Seen {
    fn note(&mut self, time: Time, stream: &'static str, records: Vec<impl Debug>) {
        let (key, records) = ((time.as_millis() / 1000, stream), format!("{records:?}"));
        if let Some(before) = self.0.insert(key, records.clone()) {
            assert_eq!(before, records, "the replay of {key:?} differs");
        }
    }

    /// From the second `from` on, this holds exactly what `expected` does.
    #[track_caller]
    pub fn assert_is(&self, expected: &Self, from: u64) {
        for (key, records) in expected.0.range((from, "")..) {
            assert_eq!(self.0.get(key), Some(records), "at {key:?}");
        }
        assert!(self.0.keys().all(|key| expected.0.contains_key(key)));
    }
}

stream!(
    #[batch(1s)]
    fn everything(pairs: DStream<(&str, f64)>, crash_at: Option<Time>, seen: &mut Seen) {
        let records: DStream<(&str, f64)> = pairs.window(3s, 2s);
        let counted: DStream<u64> = pairs.count_by_window(4s, 1s);
        let summed: DStream<f64> = pairs.map(|(_, value)| value).reduce_by_window(|a, b| a + b, 7s, 1s);
        let by_value: DStream<(&str, u64)> = pairs.map(|(key, _)| key).count_by_value_and_window(2s, 5s);
        let grouped: DStream<(&str, Vec<f64>)> = pairs.group_by_key_and_window(4s, 2s);
        let sliding: DStream<(&str, f64)> = pairs.reduce_by_key_and_window(|a, b| a + b, 9s, 1s);
        let paned: DStream<(&str, f64)> = pairs.reduce_by_key_and_window(|a, b| a + b, 12s, 3s);
        let nested: DStream<(&str, f64)> = paned.reduce_by_key_and_window(|a, b| a + b, 9s, 6s);
        let borrowed: DStream<&str> = pairs.map(|(key, _)| key).reduce_by_window(|a, b| a.max(b), 3s, 1s);
        let decaying: DStream<(&str, f64)> = pairs
            .update_state_by_key(|values, old| {
                Some(old.unwrap_or(0.0) * 0.3 + values.iter().sum::<f64>()).filter(|sum| *sum > 0.5)
            })
            .initial_state([("initial", 1e6)]);
        let sessions: DStream<(&str, f64, bool)> = pairs
            .map_with_state::<&str, f64>(|key, value, state| {
                *state.or_default() += value.unwrap_or(0.0);
                let sum = *state.or_default();
                if sum > 25.0 {
                    state.remove();
                }
                (key, sum, state.is_timing_out())
            })
            .timeout(3s);

        records.foreach_rdd(|rdd, time| seen.note(time, "records", rdd.collect()));
        counted.foreach_rdd(|rdd, time| seen.note(time, "counted", rdd.collect()));
        summed.foreach_rdd(|rdd, time| seen.note(time, "summed", rdd.collect()));
        by_value.foreach_rdd(|rdd, time| seen.note(time, "by_value", rdd.collect()));
        grouped.foreach_rdd(|rdd, time| seen.note(time, "grouped", rdd.collect()));
        pairs.foreach_rdd(|_, time| fail_if(Some(time) == *crash_at));
        sliding.foreach_rdd(|rdd, time| seen.note(time, "sliding", rdd.collect()));
        paned.foreach_rdd(|rdd, time| seen.note(time, "paned", rdd.collect()));
        nested.foreach_rdd(|rdd, time| seen.note(time, "nested", rdd.collect()));
        borrowed.foreach_rdd(|rdd, time| seen.note(time, "borrowed", rdd.collect()));
        decaying.foreach_rdd(|rdd, time| seen.note(time, "decaying", rdd.collect()));
        sessions.foreach_rdd(|rdd, time| seen.note(time, "sessions", rdd.collect()));
        sessions.state_snapshots().foreach_rdd(|rdd, time| seen.note(time, "snapshots", rdd.collect()));
    }
);

/// Bursts and silences, over short and long keys that drift. It is plain arithmetic, since a fixture depends on it.
#[derive(Clone, Copy)]
pub struct Input {
    seed: u64,
    keys: u64,
}

impl Input {
    fn at(self, second: u64) -> Vec<(String, f64)> {
        let draw = |number: u64| {
            let mixed = (self.seed * 1_000_003 + number).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32
        };
        let is_silent = draw(second / 5) % 4 == 0 || draw(second + 500) % 5 == 0;
        let record = |number| {
            let key = draw(second * 9973 + number) % self.keys + second / 8 * self.keys / 2;
            (format!("{key:0width$}", width = key as usize % 3 * 9), draw(second * 7919 + number) as f64 / 4.3e8)
        };
        (0..if is_silent { 0 } else { 1 + draw(second) % self.keys }).map(record).collect()
    }

    /// Runs up to the second `last`, and there stops or crashes.
    pub fn run(self, context: StreamingContext<ManualClock>, last: u64, crash: bool, seen: &mut Seen) -> Result<()> {
        let (stop, last) = (context.stop_handle(), Time::from_millis(last * 1000));
        let pairs = memory::from_fn(move |time| {
            if time >= last {
                stop.request();
            }
            Some(self.at(time.as_millis() / 1000))
        });
        context.run_until_caught_up(everything(pairs.borrowed(), crash.then_some(last), seen))
    }

    pub fn undisturbed(self, last: u64) -> Seen {
        let mut seen = Seen::default();
        self.run(testing::context(), last, false, &mut seen).unwrap();
        seen
    }
}

#[test]
fn restarts_at_random_batches_change_nothing() {
    for seed in 0..12 {
        let (mut random, checkpoint) = (StdRng::seed_from_u64(seed), directory());
        let (input, mut seen, mut second) = (Input { seed, keys: [3, 40, 500][seed as usize % 3] }, Seen::default(), 0);
        while second < 50 {
            second += random.random_range(1..8);
            let (interval, crash) = (Duration::from_secs(random.random_range(0..2)), second < 50 && random.random());
            let context = context(&checkpoint).threads(random.random_range(1..4)).checkpoint_interval(interval);
            let ended = input.run(context, second, crash, &mut seen);
            if crash { assert_fails(ended, &["crash"]) } else { ended.unwrap() }
        }
        seen.assert_is(&input.undisturbed(second), 0);
    }
}

pub const SMALL: Input = Input { seed: 2, keys: 6 };
/// In the checkpoint that [`crash_small`] leaves, the first second that is only in the log.
pub const LOGGED_FROM: u64 = 17;

pub fn crash_small(checkpoint: &Path) {
    for (last, crash) in [(13, false), (LOGGED_FROM - 1, false), (23, true)] {
        assert_eq!(SMALL.run(context(checkpoint), last, crash, &mut Seen::default()).is_err(), crash);
    }
}

/// A new format gets a new fixture, written by `crash_small`. Those that exist are never changed.
#[test]
fn the_checkpoints_of_every_format_open() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/checkpoints");
    if let Some(name) = std::env::var_os("NEW_FIXTURE") {
        crash_small(&fixtures.join(name));
    }
    for fixture in std::fs::read_dir(fixtures).unwrap() {
        let (checkpoint, mut seen) = (copy_of(fixture.unwrap().path()), Seen::default());
        assert!(contents(&checkpoint).keys().any(|name| name.starts_with("state-")));
        SMALL.run(context(&checkpoint), 40, false, &mut seen).unwrap();
        seen.assert_is(&SMALL.undisturbed(40), LOGGED_FROM);
        assert_eq!(seen.0.keys().next().unwrap().0, LOGGED_FROM);
    }
}
