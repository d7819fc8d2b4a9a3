//! The sink: tasks encode records into parts, and the driver sends a batch's parts in one transaction.

mod markers;
mod producer;
mod transactions;

use std::sync::Arc;

use self::producer::Producer;
use self::transactions::Transactions;
use super::packed::Raw;
use super::settings::Settings;
use super::{Message, Messages, Record, Values};
use crate::encode::{Bytes, Encode, Json, Text};
use crate::{Error, Output, Process, Result, Run, Sink, Time};

/// The protocol's limit is 2 GiB; `message.max.bytes` is usually met long before.
const LARGEST_RECORD: usize = i32::MAX as usize;

/// Writes to `topic`, which must exist, on `brokers` such as `"a:9092,b:9092"`.
///
/// Choose the records' form with [`text`](KafkaSink::text), [`bytes`](KafkaSink::bytes), [`json`](KafkaSink::json),
/// [`encode`](KafkaSink::encode) or [`messages`](KafkaSink::messages).
pub fn sink(brokers: impl AsRef<str>, topic: impl AsRef<str>) -> KafkaSink {
    let topic = topic.as_ref().to_owned();
    let (settings, marker_topic) = (Settings::new(brokers.as_ref()), format!("{topic}-commits"));
    let target = Target { settings, topic, marker_topic, process: Process::default() };
    KafkaSink { target, format: Arc::new(()), writer: None, spare: Vec::new() }
}

/// A sink to a Kafka topic, made by [`sink`].
///
/// With a checkpoint, each batch is one transaction, and `read_committed` readers see each record exactly once.
/// Without one, each is delivered at least once. Keys go to the same partitions as from Java's client.
#[must_use]
pub struct KafkaSink<F = ()> {
    target: Target,
    format: Arc<F>,
    writer: Option<Writer>,
    /// The buffers of the last batch's parts.
    spare: Vec<Vec<u8>>,
}

#[derive(Clone)]
struct Target {
    settings: Settings,
    topic: String,
    marker_topic: String,
    /// The writer, whose index is also its partition of the marker topic.
    process: Process,
}

enum Writer {
    Plain(Producer),
    Transactional(Box<Transactions>),
}

impl KafkaSink {
    /// Each record's `Display` as a value, without a key.
    pub fn text(self) -> KafkaSink<Values<Text>> {
        self.encode(Text)
    }

    /// Each record's bytes as a value, without a key.
    pub fn bytes(self) -> KafkaSink<Values<Bytes>> {
        self.encode(Bytes)
    }

    /// Each record's JSON as a value, without a key.
    pub fn json(self) -> KafkaSink<Values<Json>> {
        self.encode(Json)
    }

    /// Each record through an [encoder](crate::encode::Encode) as a value, without a key.
    pub fn encode<V>(self, encoder: V) -> KafkaSink<Values<V>> {
        self.with_format(Values(encoder))
    }

    /// Pairs of a key and a value, [records](Record) or [messages](Message), with an encoder for keys and one for values.
    pub fn messages<K, V>(self, keys: K, values: V) -> KafkaSink<Messages<K, V>> {
        self.with_format(Messages(keys, values))
    }

    fn with_format<F>(self, format: F) -> KafkaSink<F> {
        KafkaSink { target: self.target, format: Arc::new(format), writer: None, spare: Vec::new() }
    }
}

impl<F> KafkaSink<F> {
    /// Sets one of librdkafka's settings. Those that would break the guarantee are refused when the run starts.
    pub fn set(mut self, key: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.target.settings.set(key.as_ref(), value.as_ref());
        self
    }

    /// Names the compacted topic that records which batches are committed. By default it is the topic's name followed
    /// by `-commits`. It is created if it is missing, and only used with a checkpoint.
    pub fn marker_topic(mut self, topic: impl Into<String>) -> Self {
        self.target.marker_topic = topic.into();
        self
    }
}

/// The encoded records of one task.
pub struct KafkaPart<F> {
    format: Arc<F>,
    packed: Vec<u8>,
    /// The key and value of the record in hand.
    scratch: Vec<u8>,
}

impl<F> KafkaPart<F> {
    /// Keeps the record in `scratch`, whose key is the first `key_len` bytes.
    #[inline]
    fn keep(&mut self, key_len: Option<usize>, has_value: bool, timestamp: i64, headers: &[u8]) -> Result<()> {
        let (key, value) = self.scratch.split_at(key_len.unwrap_or(0));
        let raw = Raw {
            offset: 0,
            timestamp,
            key: key_len.map(|_| key),
            value: has_value.then_some(value),
            headers: Some(headers),
        };
        if raw.len() > LARGEST_RECORD {
            return Err(Error::new(format_args!("a record of {} bytes is too large for Kafka", raw.len())));
        }
        raw.push_to(&mut self.packed);
        self.scratch.clear();
        Ok(())
    }
}

impl<F: Send + Sync> Output for KafkaSink<F> {
    type Part = KafkaPart<F>;

    fn open(&mut self, run: &Run, name: &str) -> Result<Option<Time>> {
        (self.writer, self.target.process) = (None, run.process);
        let Some(checkpoint) = &run.checkpoint else {
            self.writer = Some(Writer::Plain(Producer::open(&self.target, None, &run.stop)?));
            return Ok(None);
        };
        let (transactions, committed) = Transactions::open(&self.target, checkpoint, name, &run.stop)?;
        self.writer = Some(Writer::Transactional(Box::new(transactions)));
        Ok(committed)
    }

    fn part(&mut self) -> Self::Part {
        KafkaPart {
            format: Arc::clone(&self.format),
            packed: self.spare.pop().unwrap_or_default(),
            scratch: Vec::new(),
        }
    }

    fn commit(&mut self, time: Time, parts: Vec<Self::Part>) -> Result<()> {
        let mut parts: Vec<_> = parts.into_iter().map(|part| part.packed).collect();
        let topic = &self.target.topic;
        let result = match &mut self.writer {
            Some(Writer::Plain(producer)) => producer.deliver(topic, &parts),
            Some(Writer::Transactional(transactions)) => transactions.commit(time, &parts),
            None => Err(Error::new("the sink is not open")),
        };
        parts.iter_mut().for_each(Vec::clear);
        self.spare = parts;
        result.map_err(|error| error.context(format_args!("cannot write to Kafka topic `{topic}`")))
    }

    fn idle(&mut self) -> Result<()> {
        match &self.writer {
            Some(Writer::Plain(producer)) => producer.serve_events(),
            Some(Writer::Transactional(transactions)) => transactions.serve_events(),
            None => {}
        }
        Ok(())
    }
}

impl<T, V: Encode<T> + Send + Sync> Sink<T> for KafkaSink<Values<V>> {
    #[inline]
    fn write(part: &mut Self::Part, record: T) -> Result<()> {
        part.format.0.encode(&record, &mut part.scratch).map_err(Error::other)?;
        part.keep(None, true, -1, &[])
    }
}

impl<Key, Value, K, V> Sink<Record<'_, Key, Value>> for KafkaSink<Messages<K, V>>
where
    K: Encode<Key> + Send + Sync,
    V: Encode<Value> + Send + Sync,
{
    #[inline]
    fn write(part: &mut Self::Part, record: Record<'_, Key, Value>) -> Result<()> {
        // librdkafka would put the current time in place of 0.
        if let Some(millis @ ..=0) = record.timestamp {
            return Err(Error::new(format_args!("a Kafka record's timestamp must be above 0, but is {millis}")));
        }
        let Messages(keys, values) = &*part.format;
        if let Some(key) = &record.key {
            keys.encode(key, &mut part.scratch).map_err(Error::other)?;
        }
        let key_len = record.key.is_some().then_some(part.scratch.len());
        if let Some(value) = &record.value {
            values.encode(value, &mut part.scratch).map_err(Error::other)?;
        }
        part.keep(key_len, record.value.is_some(), record.timestamp.unwrap_or(-1), &record.headers)
    }
}

impl<Key, Value, K, V> Sink<Message<'_, Key, Value>> for KafkaSink<Messages<K, V>>
where
    K: Encode<Key> + Send + Sync,
    V: Encode<Value> + Send + Sync,
{
    #[inline]
    fn write(part: &mut Self::Part, message: Message<'_, Key, Value>) -> Result<()> {
        Self::write(part, Record::from(message))
    }
}

impl<Key, Value, K, V> Sink<(Key, Value)> for KafkaSink<Messages<K, V>>
where
    K: Encode<Key> + Send + Sync,
    V: Encode<Value> + Send + Sync,
{
    #[inline]
    fn write(part: &mut Self::Part, pair: (Key, Value)) -> Result<()> {
        Self::write(part, Record::from(pair))
    }
}
