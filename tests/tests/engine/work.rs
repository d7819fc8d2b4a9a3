//! What runs when, and how often, told by counting calls.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use streaming_core::prelude::*;

use crate::support::{SECOND, context, run, seconds};

#[derive(Default)]
struct Calls(AtomicUsize);

impl Calls {
    fn note<T>(&self, result: T) -> T {
        self.0.fetch_add(1, Relaxed);
        result
    }

    fn take(&self) -> usize {
        self.0.swap(0, Relaxed)
    }
}

stream!(
    #[batch(1s)]
    fn lazy(numbers: DStream<u32>, calls: &Calls, counted: &mut Vec<usize>) {
        let sums: DStream<(u32, u32)> = numbers.map(|n| calls.note((0, n))).reduce_by_key(|a, b| calls.note(a + b));
        let recent: DStream<(u32, u32)> = sums.filter(|_| calls.note(true)).window(1s);
        let totals: DStream<(u32, u32)> = recent.update_state_by_key(|values, _| calls.note(Some(values[0])));
        totals.map(|total| calls.note(total)).foreach_rdd(|rdd| {
            counted.push(calls.take());
            assert!(rdd.to_debug_string().contains("update_state_by_key"));
            counted.push(calls.take());
            assert_eq!(rdd.collect(), [(0, 6)]);
            counted.push(calls.take());
            assert_eq!(rdd.collect(), [(0, 6)]);
            counted.push(calls.take());
        });
    }

    #[batch(1s)]
    fn used_often(numbers: DStream<u32>, calls: &Calls, out: Sink<u32>) {
        let doubled: DStream<u32> = numbers.map(|n| calls.note(n * 2));
        let odd: DStream<u32> = doubled.map(|n| calls.note(n + 1));
        let recent: DStream<u32> = doubled.window(2s);
        doubled.union(recent).union(odd).union(odd).write_to(out);
        doubled.foreach_rdd(|rdd| assert_eq!(rdd.count(), rdd.collect().len() as u64));
    }

    #[batch(1s)]
    fn seldom_seen(numbers: DStream<u32>, seen: &mut Vec<u64>) {
        let running: DStream<(u32, u32)> = numbers.key_by(|&n| n).map_with_state::<u32, u32>(|key, _, count| {
            *count.or_default() += 1;
            (key, *count.or_default())
        });
        let sums: DStream<(u32, u32)> = running.update_state_by_key(|new, sum| Some(sum.unwrap_or(0) + new[0]));
        let recent: DStream<u32> = sums.values().reduce_by_window(|a, b| a + b, 2s);
        let peeked: DStream<(u32, u32)> = numbers.key_by(|&n| n).reduce_by_key_and_window(|a, b| a + b, 4s);
        let sparse: DStream<u64> = peeked.count_by_window(1s, 4s);
        let sampled: DStream<(u32, u32)> = numbers.key_by(|&n| n).update_state_by_key(|_, n| Some(n.unwrap_or(0) + 1));
        recent.foreach_rdd(|rdd, time| seen.extend((seconds(time) == 4).then(|| u64::from(rdd.collect()[0]))));
        sparse.foreach_rdd(|rdd| seen.extend(rdd.collect()));
        sampled.values().foreach_rdd(|rdd, time| match seconds(time) {
            4 => seen.push(rdd.fold(0, |a, b| a + b).into()),
            _ => assert!(!rdd.is_empty()),
        });
    }

    #[batch(1s)]
    fn sliding(numbers: DStream<u32>, length: Duration, calls: &Calls) {
        let pairs: DStream<(u32, u32)> = numbers.map(|n| (n, 1));
        let plain: DStream<(u32, u32)> = pairs.reduce_by_key_and_window(|a, b| calls.note(a.max(b)), length);
        let inverse: DStream<(u32, u32)> =
            pairs.reduce_by_key_and_window(|a, b| calls.note(a + b), |a, b| calls.note(a - b), length, 1s);
        plain.union(inverse).foreach_rdd(|rdd| assert_eq!(rdd.count(), 2 * 256));
    }

    #[batch(1s)]
    fn touching(keys: DStream<u32>) {
        let seen: DStream<()> = keys
            .map(|key| (Counted(key), ()))
            .map_with_state::<Counted, Counted>(|key, _, state| state.update(TOUCHES.note(key)))
            .timeout(1h);
        seen.foreach_rdd(|rdd| assert!(!rdd.is_empty()));
    }
);

#[test]
fn no_closure_runs_before_an_action_and_a_second_action_repeats_only_the_last_stage() {
    let mut counted = Vec::new();
    run(2, lazy(memory::source([[1, 2, 3]]).cloned(), &Calls::default(), &mut counted)).unwrap();
    assert_eq!(counted, [0, 0, 3 + 2 + 1 + 1 + 1, 1]);
}

#[test]
fn a_stream_used_twice_is_computed_once() {
    let (calls, (out, seen)) = (Calls::default(), memory::sink::<u32>());
    run(2, used_often(memory::source([[1], [2]]).cloned(), &calls, out)).unwrap();
    assert_eq!(seen.records(), [2, 2, 3, 3, 4, 2, 4, 5, 5]);
    assert_eq!(calls.take(), 2 * 2);
}

#[test]
fn state_takes_in_the_batches_and_partitions_that_no_output_looks_at() {
    let (keys, mut seen) = (Vec::from_iter(0..6000), Vec::new());
    run(2, seldom_seen(memory::source([&keys; 4]).cloned(), &mut seen)).unwrap();
    assert_eq!(seen, [6000 * (6 + 10), 6000, 6000 * 4]);
}

#[test]
fn no_slide_reduces_more_because_its_window_is_longer() {
    let busiest_slide = |length: u32| {
        let (calls, keys, mut most) = (Calls::default(), Vec::from_iter(0..256), 0);
        let numbers = memory::source(vec![&keys; 2 * length as usize + 10]).cloned();
        let context = context(1).on_batch_completed(|_| most = most.max(calls.take()));
        context.run_until_caught_up(sliding(numbers, SECOND * length, &calls)).unwrap();
        most
    };
    let (short, long) = (busiest_slide(6), busiest_slide(60));
    assert!(short > 0 && long <= 2 * short, "{short} calls, and {long} for ten times the length");
}

static TOUCHES: Calls = Calls(AtomicUsize::new(0));

/// Counts each time that it is cloned, stored or read back.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "u32", into = "u32")]
struct Counted(u32);

impl Clone for Counted {
    fn clone(&self) -> Self {
        TOUCHES.note(Self(self.0))
    }
}

impl From<u32> for Counted {
    fn from(number: u32) -> Self {
        TOUCHES.note(Self(number))
    }
}

impl From<Counted> for u32 {
    fn from(counted: Counted) -> Self {
        counted.0
    }
}

#[test]
fn map_with_state_touches_only_the_keys_of_its_batch() {
    let touches_beside = |stored| {
        let (keys, mut last) = (memory::source([Vec::from_iter(0..stored), Vec::from_iter(0..10)]).cloned(), 0);
        context(2).on_batch_completed(|_| last = TOUCHES.take()).run_until_caught_up(touching(keys)).unwrap();
        last
    };
    // A large table encodes each key of the batch once more, to look ahead.
    let [few, many, more] = [10, 20_000, 60_000].map(touches_beside);
    assert!(few >= 10 && many <= few + 10, "{few} and {many}");
    assert_eq!(more, many);
}

/// A value that notes the most copies of it that there ever were.
#[derive(Serialize, Deserialize)]
#[serde(from = "()", into = "()")]
struct Copied;

static COPIES: AtomicUsize = AtomicUsize::new(0);
static MOST_COPIES: AtomicUsize = AtomicUsize::new(0);

impl From<()> for Copied {
    fn from((): ()) -> Self {
        MOST_COPIES.fetch_max(COPIES.fetch_add(1, Relaxed) + 1, Relaxed);
        Self
    }
}

impl From<Copied> for () {
    fn from(_: Copied) {}
}

impl Clone for Copied {
    fn clone(&self) -> Self {
        ().into()
    }
}

impl Drop for Copied {
    fn drop(&mut self) {
        COPIES.fetch_sub(1, Relaxed);
    }
}

#[test]
fn a_join_hands_each_result_on_before_it_makes_the_next() {
    stream! {
        #[batch(1s)]
        fn squares(numbers: DStream<u32>, out: Sink<u64>, kept_out: Sink<u64>) {
            let pairs: DStream<(u8, Copied)> = numbers.map(|_| (0, ().into()));
            pairs.join(pairs).count().write_to(out);
            let kept: DStream<(u8, (Copied, Copied))> = pairs.join_forever(pairs);
            kept.count().write_to(kept_out);
        }
    }
    let ((out, seen), (kept_out, kept_seen)) = (memory::sink::<u64>(), memory::sink::<u64>());
    run(2, squares(memory::source([[0; 300]]).cloned(), out, kept_out)).unwrap();
    assert_eq!([seen.records(), kept_seen.records()], [[90_000], [90_000]]);
    assert!(MOST_COPIES.load(Relaxed) < 3000, "{MOST_COPIES:?}");
}
