//! Plain clients, which make topics, feed jobs and read their results.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::config::FromClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::{Result, Topics};

pub const PARTITIONS: i32 = 4;
/// How long to wait for what must happen.
pub const TIMEOUT: Duration = Duration::from_secs(60);

fn client<C: FromClientConfig>(brokers: &str, settings: &[(&str, &str)]) -> Result<C> {
    let mut config = ClientConfig::new();
    for &(key, value) in [("bootstrap.servers", brokers), ("socket.nagle.disable", "true")].iter().chain(settings) {
        config.set(key, value);
    }
    Ok(config.create()?)
}

pub fn create(topics: &Topics, settings: &[String]) -> Result {
    let admin: AdminClient<DefaultClientContext> = client(&topics.brokers, &[])?;
    let consumer: BaseConsumer = client(&topics.brokers, &[])?;
    for name in [&topics.input, &topics.output] {
        let config = settings.iter().filter_map(|setting| setting.split_once('=')).collect();
        let topic = NewTopic { config, ..NewTopic::new(name, PARTITIONS, TopicReplication::Fixed(1)) };
        for created in pollster::block_on(admin.create_topics([&topic], &AdminOptions::new()))? {
            created.map_err(|(name, code)| format!("cannot create {name}: {code}"))?;
        }
        let has_leaders = || {
            // Or librdkafka would go on answering from its cache that the topic is unknown.
            consumer.fetch_metadata(Some(name), TIMEOUT)?;
            (0..PARTITIONS).try_for_each(|at| consumer.fetch_watermarks(name, at, TIMEOUT).map(drop))
        };
        let started = Instant::now();
        while let Err(error) = has_leaders() {
            if started.elapsed() > TIMEOUT {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    Ok(())
}

/// Reads all of `topic` that is committed, from its beginning.
pub fn reader(brokers: &str, topic: &str, settings: &[(&str, &str)]) -> Result<BaseConsumer> {
    let common = [("group.id", "reader"), ("enable.auto.commit", "false"), ("fetch.queue.backoff.ms", "1")];
    let consumer: BaseConsumer = client(brokers, &[&common, settings].concat())?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(topic, 0, PARTITIONS - 1);
    partitions.set_all_offsets(Offset::Beginning)?;
    consumer.assign(&partitions)?;
    Ok(consumer)
}

/// Sends values without keys, compressed with lz4. Whoever reads them notices any that were lost.
pub struct Writer<'a> {
    pub producer: BaseProducer,
    topic: &'a str,
}

impl<'a> Writer<'a> {
    pub fn new(brokers: &str, topic: &'a str, linger_ms: &str) -> Result<Self> {
        let settings = [
            ("compression.type", "lz4"),
            ("enable.idempotence", "true"),
            ("delivery.report.only.error", "true"),
            ("linger.ms", linger_ms),
        ];
        let producer: BaseProducer = client(brokers, &settings)?;
        producer.client().fetch_metadata(Some(topic), TIMEOUT)?;
        Ok(Self { producer, topic })
    }

    /// The partitions take turns by `turn`.
    pub fn send(&self, turn: usize, value: &[u8]) -> Result {
        let partition = (turn % PARTITIONS as usize) as i32;
        loop {
            match self.producer.send(BaseRecord::<(), _>::to(self.topic).partition(partition).payload(value)) {
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) => {
                    self.producer.poll(Duration::from_millis(1));
                }
                sent => return Ok(sent.map_err(|(error, _)| error)?),
            }
        }
    }

    /// The crate's `flush` waits in steps of 100 ms.
    pub fn flush(&self) {
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(Duration::from_millis(1));
        }
    }
}

pub fn fill(topics: &Topics, values: impl Iterator<Item = impl AsRef<[u8]>>) -> Result {
    let writer = Writer::new(&topics.brokers, &topics.input, "50")?;
    values.enumerate().try_for_each(|(turn, value)| writer.send(turn, value.as_ref()))?;
    writer.flush();
    Ok(())
}

pub fn sleep_until(due: Instant) {
    std::thread::sleep(due.saturating_duration_since(Instant::now()));
}
