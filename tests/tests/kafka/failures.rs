//! The source when topics change under it and brokers go away.

use std::time::{Duration, Instant};

use rdkafka::producer::Producer;
use streaming_core::kafka::Start;
use streaming_core::{Backoff, Batch, Input, Run};
use streaming_tests::kafka::{TIMEOUT, Topic, eventually};

use crate::driver::*;

#[test]
#[ignore = "needs Kafka"]
fn expired_offsets_stop_the_job_unless_the_loss_is_accepted() {
    let topic = Topic::new(1);
    topic.write(0, numbers(0..100));
    let (_, position) = drain(source(&topic).text(), None, 1 << 20).unwrap();
    topic.write(0, numbers(100..300));
    topic.delete_before(0, 200);
    let restart = || source(&topic).text().set("auto.offset.reset", "smallest");
    assert_fails(drain(restart(), Some(&position), 1), &[&topic.name, "partition 0", "100-199"]);
    let mut accepting = opened(restart().accept_data_loss(), &catching_up(), Some(&position)).unwrap();
    let batch = cut(&mut accepting, 1 << 20).unwrap();
    assert_eq!((lines(&batch), batch.skipped()), (numbers(200..300), 100));
}

#[test]
#[ignore = "needs Kafka"]
fn offsets_that_expire_under_a_running_job_are_noticed() {
    let topic = Topic::new(1);
    topic.write(0, (0..500).map(|number| format!("{number:010}").repeat(10_000)));
    let mut strict = opened(source(&topic).text(), &catching_up(), None).unwrap();
    let mut accepting = opened(source(&topic).text().accept_data_loss(), &catching_up(), None).unwrap();
    topic.delete_before(0, 490);
    let error = std::iter::repeat_with(|| cut(&mut strict, 1 << 20)).take(500).find(Result::is_err).unwrap();
    assert_fails(error, &["-489 were deleted"]);
    let (mut records, mut skipped) = (0, 0);
    while !accepting.is_caught_up() {
        let batch = cut(&mut accepting, 1 << 20).unwrap();
        (records, skipped) = (records + batch.records(0), skipped + batch.skipped());
    }
    assert!(skipped > 0 && records + skipped == 500);
}

#[test]
#[ignore = "needs Kafka"]
fn a_recreated_topic_is_refused_whether_shorter_or_longer() {
    let topic = Topic::new(1);
    topic.write(0, numbers(0..500));
    let (_, position) = drain(source(&topic).text(), None, 1 << 20).unwrap();
    for length in [300, 800] {
        topic.delete();
        topic.create(1, &[]);
        topic.write(0, numbers(0..length));
        assert_fails(drain(source(&topic).text(), Some(&position), 1), &["created again", "500", &length.to_string()]);
    }
    assert_eq!(drain(source(&topic).text().accept_data_loss(), Some(&position), 1 << 20).unwrap().0, numbers(0..800));
}

#[test]
#[ignore = "needs Kafka"]
fn a_deleted_topic_ends_a_running_job() {
    let topic = Topic::new(1);
    let mut running = opened(source(&topic).text(), &Run::default(), None).unwrap();
    topic.delete();
    eventually("the job fails", || cut(&mut running, 1).is_err());
    assert_fails(cut(&mut running, 1), &[&topic.name, "was deleted"]);
}

#[test]
#[ignore = "needs Kafka"]
fn compaction_leaves_gaps_and_a_replay_notices_it() {
    let config = [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    let topic = Topic::with_config(1, &config);
    let producer = topic.producer(&[]);
    let write = |keys: &str, first: usize| {
        for (key, value) in keys.bytes().zip(numbers(first..20)) {
            topic.send(&producer, 0, Some(&[key]), Some(value.as_bytes()));
        }
        producer.flush(TIMEOUT).unwrap();
    };
    write("abbbccccdd", 0);
    let mut before = opened(source(&topic).text(), &catching_up(), None).unwrap();
    let start = before.position().unwrap();
    let batch = cut(&mut before, 1 << 20).unwrap();
    let range = before.range(&batch).unwrap().unwrap();
    for (key, offset) in [("d", 10), ("e", 11)] {
        std::thread::sleep(Duration::from_millis(200));
        write(key, offset);
    }
    eventually("the log is compacted", || topic.values() == ["0", "3", "7", "10", "11"]);

    assert_eq!(drain(source(&topic).text(), None, 1).unwrap().0, ["0", "3", "7", "10", "11"]);
    let mut strict = opened(source(&topic).text(), &catching_up(), Some(&start)).unwrap();
    assert_fails(strict.replay(&range), &["0-9", "from 10 records to 3"]);
    let mut accepting = opened(source(&topic).text().accept_data_loss(), &catching_up(), Some(&start)).unwrap();
    assert_eq!(lines(&accepting.replay(&range).unwrap()), ["0", "3", "7"]);
    assert_eq!(accepting.position().unwrap(), before.position().unwrap());
}

#[test]
#[ignore = "needs Kafka"]
fn only_committed_records_are_read_from_any_offset_and_an_open_transaction_holds_only_its_partition() {
    let topic = Topic::new(2);
    let producer = topic.producer(&[("transactional.id", &topic.name)]);
    producer.init_transactions(TIMEOUT).unwrap();
    for (values, commit) in
        [(&["0", "1", "2"][..], Some(true)), (&["x", "x"], Some(false)), (&["7"], Some(true)), (&["x"], None)]
    {
        producer.begin_transaction().unwrap();
        topic.write_with(&producer, 0, values);
        match commit {
            Some(true) => producer.commit_transaction(TIMEOUT).unwrap(),
            Some(false) => producer.abort_transaction(TIMEOUT).unwrap(),
            None => {}
        }
    }
    topic.write(1, ["99"]);
    for offset in 0..=9 {
        let start = Start::Offsets(vec![(topic.name.clone(), 0, offset)]);
        let (mut read, _) = drain(source(&topic).text().start_at(start), None, 1).unwrap();
        read.sort();
        let expected: Vec<_> = [0, 1, 2, 7, 99].iter().filter(|&&at| at >= offset).map(i64::to_string).collect();
        assert_eq!(read, expected);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn added_partitions_are_read_from_their_beginning() {
    let topic = Topic::new(2);
    topic.write(0, ["old"]);
    let latest = || source(&topic).text().start_at(Start::Latest);
    let mut running = opened(latest(), &Run::default(), None).unwrap();
    topic.grow_to(3);
    topic.write(2, numbers(0..10));
    assert_eq!(await_lines(&mut running, 10), numbers(0..10));
    let position = running.position().unwrap();
    drop(running);
    topic.grow_to(4);
    topic.write(3, numbers(10..20));
    assert_eq!(drain(latest(), Some(&position), 1).unwrap().0, numbers(10..20));
}

#[test]
fn an_outage_is_waited_out() {
    let (cluster, topic) = mock();
    let mut running = opened(source(&topic).text().set("group.id", "g"), &Run::default(), None).unwrap();
    topic.write(0, numbers(0..5));
    assert_eq!(await_lines(&mut running, 5), numbers(0..5));
    cluster.broker_down(1).unwrap();
    std::thread::sleep(Duration::from_secs(2));
    assert!(lines(&cut(&mut running, 1).unwrap()).is_empty());
    cluster.broker_up(1).unwrap();
    topic.write(0, numbers(5..9));
    assert_eq!(await_lines(&mut running, 4), numbers(5..9));
    running.close().unwrap();
}

#[test]
fn fifty_stops_without_a_broker_return_and_say_what_is_left_undone() {
    let stop = || {
        let (cluster, topic) = mock();
        topic.write(0, ["a"]);
        let mut running = opened(source(&topic).text().set("group.id", "g"), &catching_up(), None).unwrap();
        let batch = cut(&mut running, 1).unwrap();
        cluster.broker_down(1).unwrap();
        let started = Instant::now();
        running.completed(batch).unwrap();
        assert_fails(running.close(), &["stopped before", "commit"]);
        drop(running);
        assert!(started.elapsed() < Backoff::GRACE * 3);
    };
    std::thread::scope(|scope| (0..50).for_each(|_| drop(scope.spawn(stop))));
}
