//! Topics on the real broker that `tests/run` starts, written and read by plain clients.

use std::time::{Duration, Instant};

use futures_executor::block_on;
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::config::FromClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::server::OwnServer;

/// How long a test waits for what must happen.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// The real broker's address.
pub fn brokers() -> String {
    std::env::var("KAFKA_BROKERS").expect("KAFKA_BROKERS, which `tests/run` sets")
}

/// A name that no other test or run uses.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:016x}", rand::random::<u64>())
}

/// Waits until `done` holds, and fails after [`TIMEOUT`].
#[track_caller]
pub fn eventually(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < TIMEOUT, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A topic. Dropping it leaves it on the broker.
pub struct Topic {
    pub brokers: String,
    pub name: String,
}

impl Topic {
    /// A new topic on the real broker.
    pub fn new(partitions: i32) -> Self {
        Self::with_config(partitions, &[])
    }

    pub fn with_config(partitions: i32, config: &[(&str, &str)]) -> Self {
        let topic = Self { brokers: brokers(), name: unique("topic") };
        topic.create(partitions, config);
        topic
    }

    pub fn client<C: FromClientConfig>(&self, settings: &[(&str, &str)]) -> C {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers);
        for &(key, value) in settings {
            config.set(key, value);
        }
        config.create().unwrap()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client(&[])
    }

    pub fn create(&self, partitions: i32, config: &[(&str, &str)]) {
        let topic =
            NewTopic { config: config.to_vec(), ..NewTopic::new(&self.name, partitions, TopicReplication::Fixed(1)) };
        block_on(self.admin().create_topics([&topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(partitions as usize);
    }

    /// Replaces all of the topic's own settings.
    pub fn reconfigure(&self, config: &[(&str, &str)]) {
        let change =
            AlterConfig { specifier: ResourceSpecifier::Topic(&self.name), entries: config.iter().copied().collect() };
        block_on(self.admin().alter_configs([&change], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    pub fn grow_to(&self, partitions: usize) {
        let grown = NewPartitions::new(&self.name, partitions);
        block_on(self.admin().create_partitions([&grown], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(partitions);
    }

    pub fn delete(&self) {
        block_on(self.admin().delete_topics(&[&self.name], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(0);
    }

    /// Deletes the topic and creates it again with one partition, as quickly as the broker can.
    pub fn replace(&self) {
        let (admin, options) = (self.admin(), AdminOptions::new());
        let topic = NewTopic::new(&self.name, 1, TopicReplication::Fixed(1));
        block_on(admin.delete_topics(&[&self.name], &options)).unwrap().remove(0).unwrap();
        block_on(admin.create_topics([&topic], &options)).unwrap().remove(0).unwrap();
        self.await_partitions(1);
    }

    pub fn delete_before(&self, partition: i32, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.name, partition, Offset::Offset(offset)).unwrap();
        block_on(self.admin().delete_records(&list, &AdminOptions::new())).unwrap();
    }

    fn partitions(&self, consumer: &BaseConsumer) -> usize {
        consumer.fetch_metadata(Some(&self.name), TIMEOUT).unwrap().topics()[0].partitions().len()
    }

    fn await_partitions(&self, count: usize) {
        let consumer: BaseConsumer = self.client(&[]);
        let has_leader = |partition| consumer.fetch_watermarks(&self.name, partition as i32, TIMEOUT).is_ok();
        eventually("the partitions are ready", || self.partitions(&consumer) == count && (0..count).all(has_leader));
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> BaseProducer {
        let producer: BaseProducer = self
            .client(&[&[("enable.idempotence", "true"), ("delivery.report.only.error", "true")], settings].concat());
        producer.client().fetch_metadata(Some(&self.name), TIMEOUT).unwrap();
        producer
    }

    /// Queues one message.
    pub fn send(&self, producer: &BaseProducer, partition: i32, key: Option<&[u8]>, value: Option<&[u8]>) {
        let record = || BaseRecord { key, payload: value, ..BaseRecord::to(&self.name).partition(partition) };
        while let Err((error, _)) = producer.send(record()) {
            assert_eq!(error, KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull));
            producer.poll(Duration::from_millis(1));
        }
    }

    /// Delivers `values`, without keys.
    pub fn write(&self, partition: i32, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.write_with(&self.producer(&[]), partition, values);
    }

    pub fn write_with(
        &self,
        producer: &BaseProducer,
        partition: i32,
        values: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) {
        values.into_iter().for_each(|value| self.send(producer, partition, None, Some(value.as_ref())));
        producer.flush(TIMEOUT).unwrap();
    }

    /// What a `read_committed` reader sees now, each partition in its order.
    pub fn messages(&self) -> Vec<OwnedMessage> {
        let consumer: BaseConsumer = self.client(&[
            ("group.id", "tests"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("fetch.wait.max.ms", "10"),
            ("fetch.queue.backoff.ms", "1"),
        ]);
        let mut unfinished: Vec<_> = (0..self.partitions(&consumer) as i32).collect();
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&self.name, 0, unfinished.len() as i32 - 1);
        list.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&list).unwrap();
        let mut messages = Vec::new();
        while !unfinished.is_empty() {
            match consumer.poll(TIMEOUT).expect("a message or a partition's end") {
                Err(KafkaError::PartitionEOF(ended)) => unfinished.retain(|&partition| partition != ended),
                message => messages.push(message.unwrap().detach()),
            }
        }
        messages
    }

    /// The messages, once there are at least `count`. A commit returns before its end is written to the partitions.
    pub fn await_messages(&self, count: usize) -> Vec<OwnedMessage> {
        eventually("the records are visible", || self.messages().len() >= count);
        self.messages()
    }

    /// The values, once there are at least `count`.
    pub fn await_values(&self, count: usize) -> Vec<String> {
        self.await_messages(count);
        self.values()
    }

    /// The values of [`messages`](Self::messages), as text.
    pub fn values(&self) -> Vec<String> {
        self.messages().iter().map(|message| String::from_utf8(message.payload().unwrap().to_vec()).unwrap()).collect()
    }
}

/// A broker of the test's own.
pub fn own_broker() -> OwnServer {
    OwnServer::start("kafka", "KAFKA_BROKERS")
}

/// A new topic with one partition.
pub fn topic_on(broker: &OwnServer) -> Topic {
    let topic = Topic { brokers: broker.address.clone(), name: unique("topic") };
    topic.create(1, &[]);
    topic
}
