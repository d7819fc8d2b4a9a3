//! How a run ends when nothing goes wrong.

use std::thread;

use crossbeam::channel::{self, Sender};
use streaming_core::prelude::*;
use streaming_core::{ManualClock, Stop};

use crate::support::{PATIENCE, SECOND, assert_same, context, next, run, seconds, without_hanging};

stream!(
    #[batch(1s)]
    fn copy(numbers: DStream<u32>, out: Sink<u32>) {
        numbers.write_to(out);
    }

    /// Holds each batch until a stop is requested.
    #[batch(1s)]
    fn held(numbers: DStream<u32>, in_hand: Sender<()>, stop: Stop, out: Sink<u32>) {
        numbers.foreach_rdd(|_| {
            in_hand.send(()).unwrap();
            assert!(stop.wait(PATIENCE));
        });
        numbers.write_to(out);
    }

    #[batch(1h)]
    fn both(left: DStream<u32>, right: DStream<u32>, out: Sink<u32>) {
        left.union(right).write_to(out);
    }
);

#[test]
fn a_stop_finishes_the_batch_in_hand_and_starts_no_other() {
    let (clock, (in_hand, holding), (out, seen)) = (ManualClock::new(), channel::unbounded(), memory::sink::<u32>());
    let context = context(2).clock(clock.clone());
    let graph = held(memory::source([[1, 2], [3, 4]]).cloned(), in_hand, context.stop_handle(), out);
    let running = context.start(graph).unwrap();
    clock.advance(SECOND * 2);
    next(&holding);
    assert!(!running.is_finished() && seen.records().is_empty());
    running.stop().unwrap();
    assert_eq!(seen.records(), [1, 2]);
}

#[test]
fn a_stop_does_not_wait_for_the_next_tick() {
    let (out, seen) = memory::sink::<u32>();
    let running = context(1).start(copy(memory::source([[1]]).cloned(), out)).unwrap();
    let stop = running.stop_handle();
    thread::spawn(move || stop.request());
    without_hanging(|| running.await_termination()).unwrap();
    assert!(seen.records().is_empty());
}

#[test]
fn dropping_a_run_stops_it_and_keeps_what_its_channel_accepted() {
    let ((sender, numbers), (out, seen)) = (memory::channel(10), memory::sink::<u32>());
    let running = context(1).start(copy(numbers.cloned(), out)).unwrap();
    sender.send(1).unwrap();
    without_hanging(|| drop(running));
    assert_eq!((seen.records(), sender.try_send(2)), (vec![1], Err(2)));
}

#[test]
fn a_channel_loses_nothing_when_stopped_under_busy_senders() {
    for batches in 0..20 {
        let (clock, (done, completed)) = (ManualClock::new(), channel::unbounded());
        let ((sender, numbers), (out, seen)) = (memory::channel(8), memory::sink::<u32>());
        let context = context(2).clock(clock.clone()).on_batch_completed(move |_| done.send(()).unwrap());
        let running = context.start(copy(numbers.cloned(), out)).unwrap();
        let senders = [0, 1, 2].map(|first| {
            let sender = sender.clone();
            thread::spawn(move || Vec::from_iter((first..).step_by(3).take_while(|&n| sender.send(n).is_ok())))
        });
        for _ in 0..batches {
            clock.advance(SECOND);
            next(&completed);
        }
        running.stop().unwrap();
        for (accepted, first) in without_hanging(|| senders.map(|it| it.join().unwrap())).into_iter().zip(0..) {
            assert_same(accepted, seen.records().into_iter().filter(|n| n % 3 == first));
        }
        assert!(seen.batches().iter().all(|(_, records)| records.len() <= 8));
    }
}

#[test]
fn catching_up_takes_all_of_every_input_without_waiting_for_ticks() {
    let ((sender, right), (out, seen)) = (memory::channel(10), memory::sink::<u32>());
    sender.send(10).unwrap();
    let graph = both(memory::source([vec![1], vec![], vec![3]]).cloned(), right.cloned(), out);
    without_hanging(|| run(2, graph)).unwrap();
    let hours = seen.batches().into_iter().map(|(time, records)| (seconds(time) / 3600, records));
    assert_same(hours.collect(), [(1, vec![1, 10]), (3, vec![3])]);
}

#[test]
fn catching_up_on_no_input_runs_no_batch() {
    let (nothing, mut batches) = (memory::source(Vec::<Vec<u32>>::new()).cloned(), 0);
    let context = context(1).on_batch_completed(|_| batches += 1);
    context.run_until_caught_up(copy(nothing, memory::sink::<u32>().0)).unwrap();
    assert_eq!(batches, 0);
}

#[test]
fn catching_up_on_endless_input_can_be_stopped() {
    let (context, (out, seen)) = (context(1), memory::sink::<u32>());
    let stop = context.stop_handle();
    let numbers = memory::from_fn(move |time| {
        if seconds(time) == 3 {
            stop.request();
        }
        Some(vec![seconds(time) as u32])
    });
    without_hanging(|| context.run_until_caught_up(copy(numbers.cloned(), out))).unwrap();
    assert_eq!(seen.records(), [1, 2, 3]);
}
