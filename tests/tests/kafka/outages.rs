//! A checkpointed job that is stopped, or whose broker goes away.

use std::time::{Duration, Instant};

use rdkafka::Message as _;
use streaming_core::prelude::*;
use streaming_core::{Backoff, BatchInfo, ManualClock, Stop, StreamingListener};
use streaming_tests::kafka::{Topic, eventually, own_broker, topic_on};

use crate::driver::{assert_fails, drain, mock, numbers, source};
use crate::job::{Job, await_end, pairs, relay};

stream! {
    #[batch(1s)]
    fn in_nines(lines: DStream<&str>, out: Sink<&str>) {
        let nine: DStream<&str> = lines.window(9s, 9s);
        nine.write_to(out);
    }
}

/// Calls a closure when a batch with records is about to run.
struct InMidBatch<F>(F);

impl<F: FnMut() + Send> StreamingListener for InMidBatch<F> {
    fn on_batch_started(&mut self, batch: &BatchInfo) {
        if batch.records > 0 {
            self.0();
        }
    }
}

/// Holds the first batch with records: it requests the first `Stop` that is returned, and waits for the second.
fn gate() -> (impl StreamingListener + 'static, Stop, Stop) {
    let (reached, opened) = (Stop::default(), Stop::default());
    let handles = (reached.clone(), opened.clone());
    let hold = move || {
        reached.request();
        opened.wait(Duration::from_secs(60));
    };
    (InMidBatch(hold), handles.0, handles.1)
}

/// The topic has the lines 1 to `last` once, each under its own number.
#[track_caller]
fn assert_numbered(topic: &Topic, last: usize) {
    assert_eq!(topic.await_values(last), numbers(1..last + 1));
    assert!(topic.messages().iter().all(|message| message.key() == message.payload()));
}

#[test]
#[ignore = "needs Kafka"]
fn a_stop_in_mid_batch_writes_and_checkpoints_that_batch() {
    let (from, to, job) = (Topic::new(1), Topic::new(1), Job::new());
    let graph = || relay(source(&from).text(), pairs(&to));
    from.write(0, numbers(1..6));
    let context = job.context();
    let stop = context.stop_handle();
    await_end(context.listener(InMidBatch(move || stop.request())).start(graph()).unwrap()).unwrap();
    assert_numbered(&to, 5);
    from.write(0, numbers(6..10));
    let mut records = 0;
    job.context().on_batch_completed(|batch| records += batch.records).run_until_caught_up(graph()).unwrap();
    assert_eq!(records, 4);
    assert_numbered(&to, 9);
}

#[test]
fn a_stop_keeps_an_open_window_and_does_not_emit_it() {
    let ((_cluster, topic), job, (_, seen)) = (mock(), Job::new(), memory::sink::<String>());
    topic.write(0, numbers(1..10));
    let record_by_record = || job.context().clock(ManualClock::new()).max_batch_bytes(1);
    let graph = || in_nines(source(&topic).text(), seen.sink());
    let context = record_by_record();
    let (stop, mut batches) = (context.stop_handle(), 0);
    let stop_in_the_fifth = || {
        batches += 1;
        if batches == 5 {
            stop.request();
        }
    };
    context.listener(InMidBatch(stop_in_the_fifth)).run_until_caught_up(graph()).unwrap();
    // The sixth batch is logged while the fifth runs, so it is finished too.
    assert_eq!((batches, seen.records()), (6, vec![]));
    record_by_record().run_until_caught_up(graph()).unwrap();
    assert_eq!(seen.records(), numbers(1..10));
}

#[test]
fn a_start_during_an_election_waits_for_the_leader() {
    let (cluster, topic) = mock();
    cluster.create_topic("another", 2, 1).unwrap();
    topic.write(0, ["a"]);
    cluster.partition_leader(&topic.name, 0, None).unwrap();
    let both = kafka::source(&topic.brokers, ["another", &topic.name]).text();
    let (lines, _) = std::thread::scope(|scope| {
        let reading = scope.spawn(|| drain(both, None, usize::MAX));
        std::thread::sleep(Duration::from_secs(1));
        cluster.partition_leader(&topic.name, 0, Some(1)).unwrap();
        reading.join().unwrap().unwrap()
    });
    assert_eq!(lines, ["a"]);
}

#[test]
#[ignore = "needs Java, for a broker of its own"]
fn a_killed_broker_is_waited_out_and_a_stop_without_it_leaves_a_usable_checkpoint() {
    let broker = own_broker();
    let (from, waited, stopped) = (topic_on(&broker), topic_on(&broker), topic_on(&broker));
    let graph = |to| relay(source(&from).text(), pairs(to));
    from.write(0, numbers(1..6));
    let (patient, impatient) = (Job::new(), Job::new());
    let [(waiting, first), (stopping, second)] = [(&patient, &waited), (&impatient, &stopped)].map(|(job, to)| {
        let (listener, reached, opened) = gate();
        let running = job.context().listener(listener).start(graph(to)).unwrap();
        eventually("a batch is in hand", || reached.is_requested());
        (running, opened)
    });

    broker.kill();
    first.request();
    second.request();
    let started = Instant::now();
    assert_fails(stopping.stop(), &[&stopped.name, "stopped before"]);
    assert!(started.elapsed() < Backoff::GRACE * 3);
    assert!(!waiting.is_finished());

    broker.restart();
    from.write(0, numbers(6..10));
    assert_numbered(&waited, 9);
    waiting.stop().unwrap();
    impatient.context().run_until_caught_up(graph(&stopped)).unwrap();
    assert_numbered(&stopped, 9);
}

#[test]
fn fifty_stops_with_a_silent_broker_say_what_is_left_undone_and_keep_the_checkpoint() {
    let stop = || {
        let ((cluster, topic), job) = (mock(), Job::new());
        let lines = || source(&topic).text().set("group.id", "g");
        topic.write(0, ["a"]);
        let (listener, reached, opened) = gate();
        let running = job.context().listener(listener).start(job.graph(lines())).unwrap();
        eventually("a batch is in hand", || reached.is_requested());
        // Silent rather than down, since another socket could take its port meanwhile.
        cluster.broker_round_trip_time(1, Duration::from_secs(600)).unwrap();
        opened.request();
        let started = Instant::now();
        assert_fails(running.stop(), &["stopped before", "commit"]);
        assert!(started.elapsed() < Backoff::GRACE * 3);

        cluster.broker_round_trip_time(1, Duration::ZERO).unwrap();
        topic.write(0, ["b"]);
        job.catch_up(lines()).unwrap();
        assert_eq!(job.lines(), ["a", "b"]);
    };
    std::thread::scope(|scope| (0..50).for_each(|_| drop(scope.spawn(stop))));
}

#[test]
#[ignore = "needs Kafka"]
fn a_stop_after_the_topic_is_deleted_returns_and_keeps_the_checkpoint() {
    let (topic, job) = (Topic::new(1), Job::new());
    let lines = || source(&topic).text().set("group.id", &topic.name);
    topic.write(0, ["a"]);
    let running = job.start(lines());
    job.await_lines(1);
    topic.delete();
    let started = Instant::now();
    // The deletion may or may not have been noticed by now.
    if let Err(error) = running.stop() {
        assert!(error.to_string().contains(&topic.name), "{error}");
    }
    assert!(started.elapsed() < Backoff::GRACE * 3);
    topic.create(1, &[]);
    topic.write(0, ["b"]);
    job.catch_up(lines().accept_data_loss()).unwrap();
    assert_eq!(job.lines(), ["a", "b"]);
}
