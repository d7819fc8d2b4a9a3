//! When batches run, on which threads, and what listeners hear of them.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, SystemTime};

use crossbeam::channel::{self, Sender};
use streaming_core::prelude::*;
use streaming_core::{BatchInfo, ManualClock, StreamingListener};

use crate::support::{PATIENCE, SECOND, context, next, run};

const MILLI: Duration = Duration::from_millis(1);

stream!(
    #[batch(interval)]
    fn three_slides(numbers: DStream<u32>, interval: Duration, length: Duration, slide: Duration, timeout: Duration) {
        let recent: DStream<u32> = numbers.window(length, slide);
        let counts: DStream<u64> = numbers.count_by_window(interval * 3, interval * 3);
        let seen: DStream<u32> = numbers.key_by(|&n| n).map_with_state::<u32, ()>(|key, _, _| key).timeout(timeout);
        recent.foreach_rdd(|_| ());
        counts.foreach_rdd(|_| ());
        seen.foreach_rdd(|_| ());
    }

    #[batch(1s)]
    fn mixed(numbers: DStream<u32>, slide: Duration) {
        let recent: DStream<u32> = numbers.window(slide, slide);
        let both: DStream<u32> = recent.union(numbers);
        both.foreach_rdd(|_| ());
    }

    #[batch(1s)]
    fn meeting(numbers: DStream<u32>, threads: usize, met: &(Mutex<HashSet<ThreadId>>, Condvar)) {
        numbers.foreach_partition(|_| {
            let mut here = met.0.lock().unwrap();
            here.insert(thread::current().id());
            met.1.notify_all();
            let waited = met.1.wait_timeout_while(here, PATIENCE, |here| here.len() < *threads).unwrap().1;
            assert!(!waited.timed_out(), "fewer threads came");
            thread::yield_now();
        });
    }
);

fn with_durations([interval, length, slide, timeout]: [Duration; 4]) -> impl Graph {
    three_slides(memory::source([vec![1, 2, 3], vec![], vec![4]]).cloned(), interval, length, slide, timeout)
}

fn every(interval: Duration) -> impl Graph {
    with_durations([interval, interval * 2, interval * 2, interval])
}

#[test]
fn ticks_fall_on_multiples_of_the_interval_and_late_ones_are_made_up_for() {
    let (clock, (sender, completed)) = (ManualClock::new(), channel::unbounded());
    clock.advance(MILLI * 2300);
    let note = move |it: &BatchInfo| sender.send((it.time.as_millis(), it.scheduling_delay.as_millis())).unwrap();
    let running = context(1).clock(clock.clone()).on_batch_completed(note).start(every(SECOND)).unwrap();
    let after = |millis: u32, batches| {
        clock.advance(MILLI * millis);
        Vec::from_iter((0..batches).map(|_| next(&completed)))
    };
    assert_eq!(after(700, 1), [(3000, 0)]);
    assert_eq!(after(1250, 1), [(4000, 250)]);
    assert_eq!(after(750, 1), [(5000, 0)]);
    assert_eq!(after(3100, 3), [(6000, 2100), (7000, 1100), (8000, 100)]);
    clock.advance(MILLI * 899);
    running.stop().unwrap();
    assert_eq!(completed.iter().count(), 0);
}

#[test]
fn the_system_clock_ticks_on_multiples_too_and_never_early() {
    let (sender, completed) = channel::unbounded();
    let note = move |it: &BatchInfo| sender.send((it.time.as_millis(), SystemTime::UNIX_EPOCH.elapsed())).unwrap();
    let running = StreamingContext::new().on_batch_completed(note).start(every(MILLI * 7)).unwrap();
    let ticks = Vec::from_iter((0..10).map(|_| next(&completed)));
    running.stop().unwrap();
    assert!(ticks.iter().all(|(time, now)| time % 7 == 0 && u128::from(*time) <= now.as_ref().unwrap().as_millis()));
    assert!(ticks.windows(2).all(|pair| pair[1].0 == pair[0].0 + 7), "{ticks:?}");
}

#[test]
fn each_output_that_is_due_gets_one_job_and_slides_count_from_the_start() {
    let (clock, (sender, completed)) = (ManualClock::new(), channel::unbounded());
    clock.advance(SECOND * 7);
    let note = move |batch: &BatchInfo| sender.send((batch.jobs, batch.records)).unwrap();
    let running = context(2).clock(clock.clone()).on_batch_completed(note).start(every(SECOND)).unwrap();
    clock.advance(SECOND * 6);
    assert_eq!([(); 6].map(|()| next(&completed)), [(1, 3), (2, 0), (2, 1), (2, 0), (1, 0), (3, 0)]);
    running.stop().unwrap();
}

struct Recorder(char, Sender<String>);

impl StreamingListener for Recorder {
    fn on_batch_submitted(&mut self, batch: &BatchInfo) {
        self.1.send(format!("{} submitted {}", self.0, batch.time)).unwrap();
    }

    fn on_batch_started(&mut self, batch: &BatchInfo) {
        assert_eq!((batch.jobs, batch.processing_time), (0, Duration::ZERO));
        self.1.send(format!("{} started {}", self.0, batch.time)).unwrap();
    }

    fn on_batch_completed(&mut self, batch: &BatchInfo) {
        assert!(batch.processing_time > Duration::ZERO);
        self.1.send(format!("{} completed {}", self.0, batch.time)).unwrap();
    }
}

#[test]
fn every_listener_hears_of_every_step_in_order() {
    let (sender, heard) = channel::unbounded();
    let context = context(2).listener(Recorder('a', sender.clone())).listener(Recorder('b', sender));
    context.run_until_caught_up(every(SECOND)).unwrap();
    let heard = Vec::from_iter(heard);
    for step in ["submitted", "started", "completed"] {
        let expected = (1..=3).flat_map(|second| ['a', 'b'].map(|name| format!("{name} {step} {second}000 ms")));
        assert!(heard.iter().filter(|it| it.contains(step)).cloned().eq(expected), "{heard:?}");
    }
    let at = |event: &str| heard.iter().position(|it| it == event).unwrap();
    let steps = ["a submitted 1000 ms", "a started 1000 ms", "a completed 1000 ms", "a started 2000 ms"];
    assert!(steps.map(at).is_sorted());
}

#[test]
fn tasks_run_on_exactly_as_many_threads_as_were_asked_for() {
    for threads in [1, 2, 7] {
        let met = Default::default();
        run(threads, meeting(memory::source([[1]; 3]).partitions(200).cloned(), threads, &met)).unwrap();
        assert_eq!(met.0.into_inner().unwrap().len(), threads);
    }
}

#[test]
fn bad_durations_are_refused_at_the_start() {
    let refusal = |millis: [u32; 4]| context(1).start(with_durations(millis.map(|n| MILLI * n))).unwrap_err();
    for (millis, expected) in [
        ([0, 2, 2, 1], "the batch interval of `three_slides` must not be zero"),
        ([10, 0, 20, 1], "the window of `recent` must not be zero"),
        ([10, 20, 0, 1], "the slide of `recent` must not be zero"),
        ([10, 20, 20, 0], "the timeout of `seen` must not be zero"),
        (
            [10, 25, 5, 1],
            "the window of `recent` is 25ms, but must be a multiple of 10ms; the slide of `recent` is 5ms",
        ),
    ] {
        assert!(refusal(millis).to_string().starts_with(expected), "{}", refusal(millis));
    }
    let error = run(1, with_durations([MILLI / 2, MILLI, MILLI, Duration::MAX])).unwrap_err().to_string();
    assert!(
        error.contains("is 500µs, but must be a multiple of 1ms") && error.contains("not be over 36500d"),
        "{error}"
    );

    let sliding_by = |slide| run(1, mixed(memory::source([[1]]).cloned(), slide)).map_err(|error| error.to_string());
    assert_eq!(sliding_by(SECOND), Ok(()));
    assert!(sliding_by(SECOND * 2).unwrap_err().starts_with("`both` combines streams that slide by 2s and by 1s"));
}

#[test]
fn bad_settings_are_refused_at_the_start() {
    for (context, setting) in
        [(context(0), "`threads`"), (context(4097), "`threads`"), (context(1).max_batch_bytes(0), "`max_batch_bytes`")]
    {
        assert!(context.start(every(SECOND)).unwrap_err().to_string().starts_with(setting));
    }
}
