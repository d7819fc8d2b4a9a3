//! Quiet and slow partitions on a real broker.

use std::time::Duration;

use streaming_core::prelude::*;
use streaming_core::testing;
use streaming_tests::kafka::{Topic, eventually};

use crate::script::{MINUTE, minutes};

stream! {
    #[batch(10ms)]
    fn per_minute(times: DStream<u64>, idle: Duration, out: Sink<(u64, u64)>, late: Sink<u64>) {
        let timed: DStream<u64> = times.event_time(|&time| time, 0s).idle_after(idle).close_when_idle();
        let counts: DStream<(Window, u64)> = timed.count_in(tumbling(1min));
        counts.map(|(window, count)| (window.start.as_millis() / MINUTE, count)).write_to(out);
        timed.late_records().write_to(late);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn an_empty_partition_holds_no_window_for_long_and_the_last_closes_on_idleness() {
    let topic = Topic::new(2);
    topic.write(0, minutes(0..5).map(|time| time.to_string()));
    let (out, late) = (testing::output::<(u64, u64)>(), testing::output::<u64>());
    let times = kafka::source(&topic.brokers, [&topic.name]).json();
    let graph = per_minute(times, Duration::from_millis(300), out.sink(), late.sink());
    let running = StreamingContext::new().handle_signals(false).threads(4).start(graph).unwrap();
    eventually("all windows are out", || out.records().len() == 5);
    running.stop().unwrap();
    assert_eq!((out.take(), late.take()), ((0..5).map(|minute| (minute, 60)).collect(), vec![]));
}

#[test]
#[ignore = "needs Kafka"]
fn a_partition_that_the_batch_limit_holds_up_is_not_idle() {
    let topic = Topic::new(2);
    topic.write(0, minutes(0..60).map(|time| time.to_string()));
    topic.write(1, minutes(0..60).flat_map(|time| [time; 10]).map(|time| time.to_string()));
    let (out, late) = (testing::output::<(u64, u64)>(), testing::output::<u64>());
    let times = kafka::source(&topic.brokers, [&topic.name]).json();
    let graph = per_minute(times, Duration::from_millis(20), out.sink(), late.sink());
    testing::context().max_batch_bytes(16 << 10).run_until_caught_up(graph).unwrap();
    assert!(out.batches().len() > 10, "windows close as the backlog is read");
    assert_eq!((out.take(), late.take()), ((0..60).map(|minute| (minute, 660)).collect(), vec![]));
}

#[test]
#[ignore = "needs Kafka"]
fn the_figures_name_the_partition_that_holds_the_watermark() {
    let (topic, watcher) = (Topic::new(3), streaming_core::status::Watcher::new());
    [0, 2].into_iter().for_each(|partition| topic.write(partition, minutes(0..5).map(|time| time.to_string())));
    let (out, late) = (testing::output::<(u64, u64)>(), testing::output::<u64>());
    let times = kafka::source(&topic.brokers, [&topic.name]).json();
    let graph = per_minute(times, Duration::from_hours(1), out.sink(), late.sink());
    let running = StreamingContext::new().listener(watcher.clone()).start(graph).unwrap();
    eventually("all records are read", || watcher.status().totals.records == 600);
    running.stop().unwrap();
    assert_eq!(watcher.status().watermarks[0].held_by, format!("times: {}/1", topic.name));
    assert_eq!(out.take(), []);
}
