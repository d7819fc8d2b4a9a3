//! A checkpointed job whose topics change under it.

use std::time::Duration;

use rdkafka::producer::Producer;
use streaming_core::BatchInfo;
use streaming_core::kafka::Start;
use streaming_tests::kafka::{TIMEOUT, Topic, eventually};

use crate::driver::{assert_fails, numbers, source};
use crate::job::{Job, await_end, pairs, relay};

#[test]
#[ignore = "needs Kafka"]
fn expired_offsets_stop_the_job_unless_the_loss_is_accepted() {
    let (topic, job) = (Topic::new(1), Job::new());
    let lines = || source(&topic).text().set("auto.offset.reset", "smallest");
    topic.write(0, numbers(0..100));
    job.catch_up(lines()).unwrap();
    topic.write(0, numbers(100..300));
    topic.delete_before(0, 200);
    assert_fails(job.catch_up(lines()), &[&topic.name, "partition 0", "100-199"]);
    let batches = job.catch_up(lines().accept_data_loss()).unwrap();
    assert_eq!(batches.iter().map(|batch| batch.skipped).sum::<u64>(), 100);
    assert_eq!(job.lines(), [numbers(0..100), numbers(200..300)].concat());
}

#[test]
#[ignore = "needs Kafka"]
fn a_recreated_topic_is_refused_whether_shorter_or_longer() {
    let (topic, job) = (Topic::new(1), Job::new());
    topic.write(0, numbers(0..500));
    job.catch_up(source(&topic).text()).unwrap();
    for length in [300, 800] {
        topic.delete();
        topic.create(1, &[]);
        topic.write(0, numbers(0..length));
        assert_fails(job.catch_up(source(&topic).text()), &["created again", "500", &length.to_string()]);
    }
    job.catch_up(source(&topic).text().accept_data_loss()).unwrap();
    assert_eq!(job.lines(), [numbers(0..500), numbers(0..800)].concat());
}

#[test]
#[ignore = "needs Kafka"]
fn a_running_job_emits_nothing_of_a_recreated_topic() {
    // librdkafka goes on at its old offset. In an empty topic that offset is never out of range.
    for _ in 0..3 {
        let (topic, job) = (Topic::new(1), Job::new());
        let eager = source(&topic).text().set("topic.metadata.refresh.interval.ms", "20");
        let running = job.start(eager);
        topic.replace();
        topic.write(0, ["new"]);
        assert_fails(await_end(running), &[&topic.name, "was deleted"]);
        assert_eq!(job.lines(), [""; 0]);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_deleted_topic_ends_a_running_job() {
    let topic = Topic::new(1);
    let job = Job::new();
    let running = job.start(source(&topic).text());
    topic.delete();
    assert_fails(await_end(running), &[&topic.name, "was deleted"]);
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
    let (crashed, fresh) = (Job::new(), Job::new());
    write("abbbccccdd", 0);
    crashed.crash(source(&topic).text());
    for (key, offset) in [("d", 10), ("e", 11)] {
        std::thread::sleep(Duration::from_millis(200));
        write(key, offset);
    }
    eventually("the log is compacted", || topic.values() == ["0", "3", "7", "10", "11"]);

    let batches = fresh.catch_up_by(1, source(&topic).text()).unwrap();
    assert_eq!(batches.iter().map(|batch| batch.records).sum::<u64>(), 5);
    assert_eq!(fresh.lines(), ["0", "3", "7", "10", "11"]);
    assert_fails(crashed.catch_up(source(&topic).text()), &["0-9", "from 10 records to 3"]);
    let batches = crashed.catch_up(source(&topic).text().accept_data_loss()).unwrap();
    assert_eq!(batches.iter().map(|batch| batch.records).filter(|&records| records > 0).collect::<Vec<_>>(), [3, 2]);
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
        let lines = || source(&topic).text().start_at(Start::Offsets(vec![(topic.name.clone(), 0, offset)]));
        let job = Job::new();
        if offset % 3 == 0 {
            job.crash(lines());
        }
        job.catch_up_by(1, lines()).unwrap();
        let mut read = job.lines();
        read.sort();
        let expected: Vec<_> = [0, 1, 2, 7, 99].iter().filter(|&&at| at >= offset).map(i64::to_string).collect();
        assert_eq!(read, expected);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn added_partitions_are_read_from_their_beginning() {
    let (topic, job) = (Topic::new(2), Job::new());
    topic.write(0, ["old"]);
    let latest = || source(&topic).text().start_at(Start::Latest);
    let running = job.start(latest());
    topic.grow_to(3);
    topic.write(2, numbers(0..10));
    job.await_lines(10);
    running.stop().unwrap();
    topic.grow_to(4);
    topic.write(3, numbers(10..20));
    job.catch_up(latest()).unwrap();
    assert_eq!(job.lines(), numbers(0..20));
}

#[test]
#[ignore = "needs Kafka"]
fn a_skewed_backlog_is_bounded_from_the_first_batch_and_checkpointed_on_the_way() {
    let (topic, job) = (Topic::new(4), Job::new());
    let line = |number: usize| format!("{number:0200}");
    for (partition, range) in [0..48_500, 48_500..49_000, 49_000..49_500, 49_500..50_000].into_iter().enumerate() {
        topic.write(partition as i32, range.map(line));
    }
    let (mut first, context) = (Vec::new(), job.context().checkpoint_interval(Duration::ZERO));
    let crash_later = |batch: &BatchInfo| {
        first.push(batch.records);
        assert!(first.iter().sum::<u64>() < 40_000, "crash");
    };
    let context = context.max_batch_bytes(512 << 10).on_batch_completed(crash_later);
    assert_fails(context.run_until_caught_up(job.graph(source(&topic).text())), &["crash"]);
    assert!(first[0] * 200 <= 256 << 10 && first.iter().all(|records| records * 200 <= 512 << 10), "{first:?}");
    let rest = job.catch_up(source(&topic).text()).unwrap();
    assert!(rest.iter().map(|batch| batch.records).sum::<u64>() < 50_000, "no checkpoint was written on the way");
    let mut lines = job.lines();
    lines.sort();
    assert!(lines.into_iter().eq((0..50_000).map(line)));
}

#[test]
#[ignore = "needs Kafka"]
fn a_full_queue_is_waited_for_and_no_run_passes_a_refused_record() {
    let (from, to, job) = (Topic::new(1), Topic::with_config(1, &[("max.message.bytes", "20000")]), Job::new());
    let run = |codec| {
        let out = pairs(&to).set("queue.buffering.max.messages", "100").set("compression.type", codec);
        job.context().run_until_caught_up(relay(source(&from).text(), out))
    };
    from.write(0, numbers(0..5000));
    run("none").unwrap();
    let last = vec!["fine".into(), "x".repeat(30_000)];
    from.write(0, &last);
    for _ in 0..2 {
        assert_fails(run("none"), &[&to.name, "too large"]);
    }
    assert!(to.await_values(5000) == numbers(0..5000));
    // Compressed, the record fits.
    run("lz4").unwrap();
    assert!(to.await_values(5002) == [numbers(0..5000), last].concat());
}
