//! The connector in whole pipelines.

use rdkafka::Message as _;
use rdkafka::producer::Producer;
use streaming_core::decode::Text;
use streaming_core::kafka::Message;
use streaming_core::prelude::*;
use streaming_tests::kafka::{TIMEOUT, Topic, unique};
use streaming_tests::pipelines::fail_if;

use crate::driver::{assert_fails, numbers, sink, source};
use crate::job::{Job, await_end};

stream! {
    #[batch(1s)]
    fn main_job(lines: DStream<&str>, mut kept: &mut Vec<String>) {
        lines.map(|line| [line, "111"].concat()).filter(|line| line.len() > 10).foreach_rdd(|rdd, _| kept.extend(rdd.collect()));
    }

    /// Copies messages, and counts each key's values since its last tombstone.
    #[batch(10ms)]
    fn copy(messages: DStream<Message<'_, &str, &str>>, crash: bool, out: Sink<Message<'_, &str, &str>>, counts: Sink<u64>) {
        messages.write_to(out);
        let counted: DStream<u64> = messages
            .map(|message| (message.key.map(str::to_owned), message.value.is_some()))
            .map_with_state::<Option<String>, u64>(|_, has_value, count| {
                if has_value == Some(true) {
                    *count.or_default() += 1;
                    *count.or_default()
                } else {
                    count.remove();
                    0
                }
            });
        counted.write_to(counts);
        messages.foreach_rdd(|rdd| fail_if(*crash && rdd.count() > 0));
    }

    #[batch(1s)]
    fn failing(names: DStream<&str>, out: Sink<&str>) {
        names.write_to(out);
    }

    #[batch(1s)]
    fn skipping(names: DStream<&str>, crash: bool, out: Sink<&str>) {
        let good: DStream<&str> = names.skip_bad_records();
        good.write_to(out);
        good.foreach_rdd(|rdd| fail_if(rdd.count() > 0 && *crash));
    }

    #[batch(1s)]
    fn setting_aside(names: DStream<&str>, crash: bool, out: Sink<&str>, bad: Sink<DeadLetter>) {
        names.dead_letters().write_to(bad);
        names.foreach_rdd(|rdd| fail_if(*crash && rdd.count() > 0));
        names.write_to(out);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_main_job_gets_a_million_lines_on_four_partitions_in_four_codecs_once() {
    let topic = Topic::new(4);
    // Odd numbers are padded, so that they pass the filter.
    let line = |number: usize| format!("{number:0width$}", width = number % 2 * 8);
    for (partition, codec) in ["gzip", "snappy", "lz4", "zstd"].into_iter().enumerate() {
        let lines = (partition * 250_000..(partition + 1) * 250_000).map(line);
        topic.write_with(&topic.producer(&[("compression.type", codec)]), partition as i32, lines);
    }
    let (mut kept, mut records) = (Vec::new(), 0);
    let context = StreamingContext::new().on_batch_completed(|batch| records += batch.records);
    context.run_until_caught_up(main_job(source(&topic).text(), &mut kept)).unwrap();
    assert_eq!(records, 1_000_000);
    // The sort is stable, so this also checks the order within each partition.
    kept.sort_by_cached_key(|line| line[..8].parse::<usize>().unwrap() / 250_000);
    assert!(kept.into_iter().eq((1..1_000_000).step_by(2).map(|number| line(number) + "111")));
}

#[test]
#[ignore = "needs Kafka"]
fn without_a_checkpoint_a_graceful_stop_commits_its_last_batch_to_the_group() {
    let (from, to, group) = (Topic::new(1), Topic::new(1), unique("group"));
    let job = || failing(source(&from).set("group.id", &group).json(), sink(&to).text());
    let write = |range| from.write(0, numbers(range).iter().map(|number| format!("{number:?}")));
    write(1..6);
    let context = StreamingContext::new();
    let stop = context.stop_handle();
    let first = context.on_batch_completed(move |batch| {
        if batch.records > 0 {
            stop.request();
        }
    });
    await_end(first.start(job()).unwrap()).unwrap();
    write(6..10);
    StreamingContext::new().run_until_caught_up(job()).unwrap();
    assert_eq!(to.values(), numbers(1..10));
}

#[test]
#[ignore = "needs Kafka"]
fn tombstones_are_copied_once_and_a_deleted_key_stays_deleted_through_a_crash() {
    let (from, to, job, (_, counts)) = (Topic::new(1), Topic::new(1), Job::new(), memory::sink::<u64>());
    let pairs = [(Some("k"), Some("1")), (Some("k"), None), (Some("k"), Some("")), (None, Some("2"))]
        .map(|(key, value)| (key.map(str::as_bytes), value.map(str::as_bytes)));
    let producer = from.producer(&[]);
    for (pairs, crash) in [(&pairs[..1], false), (&pairs[1..2], true), (&[], false), (&pairs[2..], false)] {
        pairs.iter().for_each(|&(key, value)| from.send(&producer, 0, key, value));
        producer.flush(TIMEOUT).unwrap();
        let graph = copy(source(&from).messages(Text, Text), crash, sink(&to).messages(Text, Text), counts.sink());
        assert_eq!(job.context().run_until_caught_up(graph).is_err(), crash);
    }
    assert_eq!(counts.records(), [1, 0, 1, 1]);
    let copies = to.await_messages(4);
    assert_eq!(copies.iter().map(|copy| (copy.key(), copy.payload())).collect::<Vec<_>>(), pairs);
}

/// Good JSON, truncated JSON, good, and then invalid UTF-8, good.
const POISONED: [&[&[u8]]; 2] = [&[br#""a""#, br#""b"#, br#""c""#], &[b"\xff", br#""e""#]];

/// Runs `attempt` with a crash after the first half of the records, and without one after the second.
fn poison(from: &Topic, mut attempt: impl FnMut(bool) -> streaming_core::Result<()>) {
    from.write(0, POISONED[0]);
    assert_fails(attempt(true), &["crash"]);
    from.write(0, POISONED[1]);
    attempt(false).unwrap();
}

#[test]
#[ignore = "needs Kafka"]
fn a_poison_record_fails_every_run_until_the_job_skips_it() {
    let (from, to, job) = (Topic::new(1), Topic::new(1), Job::new());
    from.write(0, POISONED.concat());
    for _ in 0..2 {
        let ended = job.context().run_until_caught_up(failing(source(&from).json(), sink(&to).text()));
        assert_fails(ended, &[&from.name, "partition 0, offset 1"]);
    }
    job.context().run_until_caught_up(skipping(source(&from).json(), false, sink(&to).text())).unwrap();
    assert_eq!(to.await_values(3), ["a", "c", "e"]);
}

#[test]
#[ignore = "needs Kafka"]
fn skipped_poison_records_are_counted_once_through_a_crash() {
    let (from, to, job, mut bad) = (Topic::new(1), Topic::new(1), Job::new(), 0);
    poison(&from, |crash| {
        let context = job.context().on_batch_completed(|batch| bad += batch.bad_records);
        context.run_until_caught_up(skipping(source(&from).json(), crash, sink(&to).text()))
    });
    assert_eq!(to.await_values(3), ["a", "c", "e"]);
    assert_eq!(bad, 2);
}

#[test]
#[ignore = "needs Kafka"]
fn dead_letters_are_written_once_through_a_crash_between_two_sinks() {
    let (from, to, bad, job) = (Topic::new(1), Topic::new(1), Topic::new(1), Job::new());
    poison(&from, |crash| {
        let graph = setting_aside(source(&from).json(), crash, sink(&to).text(), sink(&bad).json());
        job.context().run_until_caught_up(graph)
    });
    assert_eq!(to.await_values(3), ["a", "c", "e"]);
    let letters: Vec<DeadLetter> = bad.await_values(2).iter().map(|json| serde_json::from_str(json).unwrap()).collect();
    let found: Vec<_> = letters.iter().map(|letter| (letter.origin.clone(), letter.bytes.as_slice())).collect();
    let at = |offset| format!("Kafka topic `{}`, partition 0, offset {offset}", from.name);
    assert_eq!(found, [(at(1), POISONED[0][1]), (at(3), POISONED[1][0])]);
    assert!(letters[0].error.contains("EOF"), "{}", letters[0]);
}
