//! The connector in whole pipelines.

use streaming_core::decode::Text;
use streaming_core::kafka::Message;
use streaming_core::prelude::*;
use streaming_tests::kafka::{Topic, eventually, unique};

use crate::driver::{assert_fails, mock, numbers, source};

stream! {
    #[batch(1s)]
    fn main_job(lines: DStream<&str>, mut kept: &mut Vec<String>) {
        lines.map(|line| [line, "111"].concat()).filter(|line| line.len() > 10).foreach_rdd(|rdd, _| kept.extend(rdd.collect()));
    }
}

stream! {
    #[batch(10ms)]
    fn copy(messages: DStream<Message<'_, &str, &str>>, out: Sink<Message<'_, &str, &str>>) {
        messages.write_to(out);
    }
}

stream! {
    #[batch(1s)]
    fn failing(names: DStream<&str>, out: Sink<&str>) {
        names.write_to(out);
    }
}

stream! {
    #[batch(1s)]
    fn setting_aside(names: DStream<&str>, out: Sink<&str>, bad: Sink<DeadLetter>) {
        names.write_to(out);
        names.dead_letters().write_to(bad);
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
fn a_graceful_stop_commits_its_last_batch_so_that_two_runs_copy_each_record_once() {
    let (from, to, group) = (Topic::new(1), Topic::new(1), unique("group"));
    let job = || {
        let messages = source(&from).set("group.id", &group).messages(Text, Text);
        copy(messages, kafka::sink(&to.brokers, &to.name).messages(Text, Text))
    };
    from.write(0, numbers(1..6));
    let context = StreamingContext::new();
    let stop = context.stop_handle();
    let first = context.on_batch_completed(move |batch| {
        if batch.records > 0 {
            stop.request();
        }
    });
    let running = first.start(job()).unwrap();
    eventually("the job has stopped", || running.is_finished());
    running.await_termination().unwrap();
    from.write(0, numbers(6..10));
    StreamingContext::new().run_until_caught_up(job()).unwrap();
    assert_eq!(to.values(), numbers(1..10));
}

#[test]
fn a_poison_record_fails_the_job_or_is_set_aside() {
    let (cluster, topic) = mock();
    cluster.create_topic("out", 1, 1).unwrap();
    let out = Topic { brokers: topic.brokers.clone(), name: "out".into() };
    topic.write(0, [&br#""a""#[..], br#""b"#, br#""c""#, b"\xff", br#""e""#]);
    let (names, sink) = (|| source(&topic).json(), || kafka::sink(&out.brokers, "out").text());
    assert_fails(
        StreamingContext::new().run_until_caught_up(failing(names(), sink())),
        &["`test`, partition 0, offset 1"],
    );

    let (bad, letters) = memory::sink::<DeadLetter>();
    StreamingContext::new().run_until_caught_up(setting_aside(names(), sink(), bad)).unwrap();
    assert_eq!(out.values(), ["a", "c", "e"]);
    assert_eq!(letters.records().into_iter().map(|letter| letter.bytes).collect::<Vec<_>>(), [&b"\"b"[..], b"\xff"]);
}
