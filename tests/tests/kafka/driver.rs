//! Calls a source or a sink as a run would, with the batch boundaries in the test's hands.

use std::ops::Range;

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use streaming_core::decode::Text;
use streaming_core::kafka::{self, KafkaBatch, KafkaSink, KafkaSource, Values};
use streaming_core::{Batch, CheckpointId, DeadLetter, Input, Request, Result, Run, Saved, Sink, Source, Time};
use streaming_tests::kafka::{Topic, eventually};

pub type Lines = KafkaSource<Values<Text>>;

pub fn source(topic: &Topic) -> KafkaSource {
    kafka::source(&topic.brokers, [&topic.name])
}

pub fn sink(topic: &Topic) -> KafkaSink {
    kafka::sink(&topic.brokers, &topic.name)
}

pub fn mock() -> (MockCluster<'static, DefaultProducerContext>, Topic) {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("test", 1, 1).unwrap();
    let topic = Topic { brokers: cluster.bootstrap_servers(), name: "test".into() };
    (cluster, topic)
}

pub fn numbers(range: Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

pub fn catching_up() -> Run {
    let mut run = Run::default();
    run.until_caught_up = true;
    run
}

pub fn checkpointed(id: &str, number: u64) -> Run {
    let mut run = Run::default();
    run.checkpoint = Some(CheckpointId { id: id.into(), run: number });
    run
}

pub fn opened<I: Input>(mut input: I, run: &Run, position: Option<&Saved>) -> Result<I> {
    input.open(run, position.cloned()).map(|()| input)
}

pub fn cut<I: Input>(input: &mut I, max_bytes: usize) -> Result<I::Batch> {
    input.next_batch(&Request::new(Time::default(), max_bytes))
}

pub fn read<'b, S: Source<'b, T>, T>(batch: &'b S::Batch) -> (Vec<T>, Vec<DeadLetter>) {
    let (mut records, mut dead) = (Vec::new(), Vec::new());
    for partition in 0..batch.partitions() {
        let before = records.len() + dead.len();
        S::read(batch, partition, |record| records.push(record), |letter| dead.push(letter)).unwrap();
        assert_eq!(batch.records(partition), records.len() + dead.len() - before);
    }
    (records, dead)
}

pub fn lines(batch: &KafkaBatch<Values<Text>>) -> Vec<String> {
    let (lines, dead) = read::<Lines, String>(batch);
    assert_eq!(dead, []);
    lines
}

/// One batch with all that the topic holds.
pub fn everything<I: Input>(input: I) -> I::Batch {
    cut(&mut opened(input, &catching_up(), None).unwrap(), usize::MAX).unwrap()
}

/// Runs until caught up, and returns the lines and the last position.
pub fn drain(source: Lines, position: Option<&Saved>, max_bytes: usize) -> Result<(Vec<String>, Saved)> {
    let mut source = opened(source, &catching_up(), position)?;
    let mut all = Vec::new();
    while !source.is_caught_up() {
        let batch = cut(&mut source, max_bytes)?;
        all.extend(lines(&batch));
        source.completed(batch)?;
    }
    let position = source.position()?;
    source.close().map(|()| (all, position))
}

/// Ticks until `count` lines have come.
pub fn await_lines(source: &mut Lines, count: usize) -> Vec<String> {
    let mut all = Vec::new();
    eventually("the lines have come", || {
        let batch = cut(source, 1 << 20).unwrap();
        all.extend(lines(&batch));
        source.completed(batch).unwrap();
        all.len() >= count
    });
    all
}

pub fn commit<S: Sink<T>, T>(sink: &mut S, time: u64, records: impl IntoIterator<Item = T>) -> Result<()> {
    let mut part = sink.part();
    records.into_iter().try_for_each(|record| S::write(&mut part, record))?;
    sink.commit(Time::from_millis(time), vec![part])
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, phrases: &[&str]) -> String {
    let message = result.err().expect("an error").to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message:?} lacks one of {phrases:?}");
    message
}
