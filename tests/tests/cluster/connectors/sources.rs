use std::io::Write;
use std::net::TcpListener;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use streaming_core::{Request, Source, Time, kafka, memory, rate, socket};
use streaming_tests::kafka::{TIMEOUT, Topic, brokers, eventually, unique};

use super::group::{Group, records};
use super::{assert_says, run, sorted};

#[test]
fn given_batches_are_shared_in_order() {
    let numbers: Vec<u64> = (0..200).collect();
    let batches: Vec<_> = numbers.chunks(10).map(<[u64]>::to_vec).collect();
    let make = move |_| memory::source(batches.clone()).partitions(5).cloned();
    assert_eq!(Group::start(3, true, make.clone()).tick(1), [vec![0, 1, 2, 3], vec![4, 5, 6, 7], vec![8, 9]]);
    assert_eq!(Group::start(3, true, make).drain_through_failures(1, |_, _| ())[..160], numbers[..160]);
}

#[test]
fn a_rate_is_shared_whatever_each_process_may_take() {
    let make = |_| rate::source(1).limit(1000);
    assert_eq!(Group::start(3, true, make).tick(16), [[0, 1], [2, 3], [4, 5]]);
    assert_eq!(sorted(Group::start(3, true, make).drain_through_failures(16, |_, _| ())), sorted(0..1000));
}

/// Cuts `one` and `two`, which are not logged when the source is opened again.
fn loses_nothing<S: for<'b> Source<'b, String>>(mut source: S, mut send: impl FnMut(&str)) {
    let cut = |source: &mut S| {
        let mut batch = None;
        eventually("a line has come", || {
            let cut = batch.insert(source.next_batch(&Request::new(Time::default(), 1 << 20)).unwrap());
            !records::<String, S>(cut).is_empty()
        });
        batch.unwrap()
    };
    source.open(&run(1, 0, 2), None).unwrap();
    let position = source.position().unwrap();
    let batches = ["one", "two"].map(|line| {
        send(line);
        cut(&mut source)
    });
    send("three");
    batches.into_iter().rev().for_each(|batch| source.put_back(batch));
    source.open(&run(2, 0, 2), Some(position)).unwrap();
    let mut lines = Vec::new();
    while lines.len() < 3 {
        lines.extend(records::<String, S>(&cut(&mut source)));
    }
    assert_eq!(lines, ["one", "two", "three"]);
}

#[test]
fn sources_that_cannot_be_read_again_keep_what_was_not_logged() {
    let (sender, source) = memory::channel::<String>(1);
    loses_nothing(source.text(), |line| sender.send(line.into()).unwrap());

    let (sender, lines) = std::sync::mpsc::channel::<String>();
    let source = memory::from_fn(move |_| Some(lines.try_iter().collect()));
    loses_nothing(source.text(), |line| sender.send(line.into()).unwrap());

    let (server, mut connection) = (TcpListener::bind("127.0.0.1:0").unwrap(), None);
    loses_nothing(socket::source(server.local_addr().unwrap().to_string()), |line| {
        writeln!(connection.get_or_insert_with(|| server.accept().unwrap().0), "{line}").unwrap();
    });
}

/// Writes `count` lines to each of the partitions, and gives them.
fn fill(topic: &Topic, partitions: std::ops::Range<i32>, count: usize) -> Vec<String> {
    let producer = topic.producer(&[]);
    let write = |partition| {
        let lines: Vec<_> = (0..count).map(|line| format!("{} {partition} {line:04}", topic.name)).collect();
        topic.write_with(&producer, partition, &lines);
        lines
    };
    partitions.flat_map(write).collect()
}

#[test]
#[ignore = "needs Kafka"]
fn partitions_are_spread_evenly_and_stay_where_they_are_as_more_come() {
    let topics = [Topic::new(2), Topic::new(2)];
    let written = topics.each_ref().map(|topic| fill(topic, 0..2, 1));
    let names = topics.each_ref().map(|topic| topic.name.clone());
    let mut group = Group::<_, String>::start(4, false, move |_| kafka::source(brokers(), &names).text());
    let mut await_lines = |count| {
        let mut shares = vec![Vec::new(); 4];
        eventually("the lines have come", || {
            shares.iter_mut().zip(group.tick(1 << 20)).for_each(|(share, more)| share.extend(more));
            shares.concat().len() >= count
        });
        shares
    };
    let before = await_lines(4);
    assert_eq!(sorted(before.concat()), sorted(written.concat()));
    assert!(before.iter().all(|share| share.len() == 1), "{before:?}");

    topics.iter().for_each(|topic| topic.grow_to(4));
    let written = topics.each_ref().map(|topic| fill(topic, 0..4, 1));
    let after = await_lines(8);
    assert_eq!(sorted(after.concat()), sorted(written.concat()));
    assert!(after.iter().zip(&before).all(|(after, before)| after.len() == 2 && after.contains(&before[0])));
    group.rescale(3);
    assert!(group.sources.iter().all(streaming_core::Input::is_caught_up));
}

#[test]
#[ignore = "needs Kafka"]
fn kafka_is_read_once_through_failures_and_the_group_gets_every_offset() {
    let (topic, group_id) = (Topic::new(3), unique("group"));
    let written = fill(&topic, 0..3, 300);
    let (name, id) = (topic.name.clone(), group_id.clone());
    let mut group = Group::start(3, true, move |_| kafka::source(brokers(), [&name]).set("group.id", &id).text());
    let read: Vec<String> = group.drain_through_failures(200, |_, _| ());
    assert_eq!(sorted(read), written);

    let consumer: BaseConsumer = topic.client(&[("group.id", &group_id)]);
    eventually("the offsets are committed", || {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&topic.name, 0, 2);
        let committed = consumer.committed_offsets(list, TIMEOUT).unwrap();
        committed.elements().iter().all(|partition| partition.offset() == Offset::Offset(300))
    });
}

#[test]
#[ignore = "needs Kafka"]
fn a_logged_partition_that_has_become_another_processs_is_not_replayed() {
    let mut topics = [Topic::new(1), Topic::new(1)];
    topics.sort_by_key(|topic| topic.name.clone());
    fill(&topics[1], 0..1, 1);
    let name = topics[1].name.clone();
    let mut group = Group::<_, String>::start(2, true, move |_| kafka::source(brokers(), [&name]).text());
    group.drain(1 << 20);
    group.sources.fill_with(|| kafka::source(brokers(), topics.iter().map(|topic| &topic.name)).text());
    assert_says(group.go_back(), "run the job once with the old topics");
}
