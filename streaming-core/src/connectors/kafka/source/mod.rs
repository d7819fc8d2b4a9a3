//! The direct source: a batch is an offset range of each partition.
//!
//! [`reader`] threads copy messages into the [`buffer`] ahead of the tick, a [`watcher`] thread looks at the
//! topics, a [`keeper`] thread commits the group's offsets, and the run's driver cuts batches
//! from the buffer through a [`session`].

mod batch;
mod buffer;
mod keeper;
mod position;
mod reader;
mod session;
mod start;
mod watcher;

use std::sync::Arc;

pub use self::batch::{KafkaBatch, OffsetRange};
use self::buffer::Lane;
use self::position::{Cursor, Partition};
use self::session::Session;
pub use self::start::Start;
use super::settings::Settings;
use super::{Messages, Values};
use crate::decode::{Bytes, Json, Text};
use crate::status::Lag;
use crate::{Error, Input, Process, Request, Result, Run, Saved};

/// Reads every partition of `topics`, from `brokers` such as `"a:9092,b:9092"`.
///
/// Choose the records' form with [`text`](KafkaSource::text), [`bytes`](KafkaSource::bytes),
/// [`json`](KafkaSource::json), [`decode`](KafkaSource::decode) or [`messages`](KafkaSource::messages).
pub fn source(brokers: impl AsRef<str>, topics: impl IntoIterator<Item = impl AsRef<str>>) -> KafkaSource {
    source_with(Settings::new(brokers.as_ref()), topics)
}

pub(super) fn source_with(settings: Settings, topics: impl IntoIterator<Item = impl AsRef<str>>) -> KafkaSource {
    let mut topics: Vec<_> = topics.into_iter().map(|topic| topic.as_ref().to_owned()).collect();
    topics.sort();
    topics.dedup();
    let options = Options {
        settings,
        topics,
        start: None,
        max_record_bytes: 16 << 20,
        accept_data_loss: false,
        resume_without_state: false,
        whole: false,
        process: Process::default(),
    };
    KafkaSource { options, format: Arc::new(()), session: None }
}

/// A source of Kafka topics, made by [`source`].
///
/// It reads only committed records. With a checkpoint each is processed exactly once. With only a `group.id`, offsets
/// are committed once a batch's outputs are done, so each is processed at least once.
#[must_use]
pub struct KafkaSource<F = ()> {
    options: Options,
    format: Arc<F>,
    session: Option<Session>,
}

#[derive(Clone)]
struct Options {
    settings: Settings,
    topics: Vec<String>,
    start: Option<Start>,
    max_record_bytes: usize,
    accept_data_loss: bool,
    resume_without_state: bool,
    /// Whether the records are whole messages, so that headers and tombstones count.
    whole: bool,
    process: Process,
}

impl Options {
    /// Whether the partition is in this process's share. A topic's partitions are dealt out in turn, so none moves when
    /// more are added, and the topics begin at processes that are evenly far apart.
    fn is_ours(&self, partition: &Partition) -> bool {
        self.topics.binary_search(&partition.topic).is_ok_and(|topic| {
            let Process { index, count } = self.process;
            (self.process.owner(topic, self.topics.len()) + partition.number as usize) % count == index
        })
    }
}

impl KafkaSource {
    /// Each value as UTF-8 text. Tombstones are left out, and counted as skipped.
    pub fn text(self) -> KafkaSource<Values<Text>> {
        self.decode(Text)
    }

    /// Each value as it is. Tombstones are left out, and counted as skipped.
    pub fn bytes(self) -> KafkaSource<Values<Bytes>> {
        self.decode(Bytes)
    }

    /// Each value as JSON. Tombstones are left out, and counted as skipped.
    pub fn json(self) -> KafkaSource<Values<Json>> {
        self.decode(Json)
    }

    /// Each value through a [decoder](crate::decode::Decode). Tombstones are left out, and counted as skipped.
    pub fn decode<V>(self, decoder: V) -> KafkaSource<Values<V>> {
        KafkaSource { options: self.options, format: Arc::new(Values(decoder)), session: None }
    }

    /// Whole [messages](super::Message), tombstones included, with a decoder for keys and one for values.
    pub fn messages<K, V>(self, keys: K, values: V) -> KafkaSource<Messages<K, V>> {
        let options = Options { whole: true, ..self.options };
        KafkaSource { options, format: Arc::new(Messages(keys, values)), session: None }
    }
}

impl<F> KafkaSource<F> {
    /// Sets one of librdkafka's settings. Those that would break the guarantee are refused when the run starts.
    pub fn set(mut self, key: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.options.settings.set(key.as_ref(), value.as_ref());
        self
    }

    /// Where to begin a topic for which neither a checkpoint nor the group has offsets. By default, at the earliest.
    pub fn start_at(mut self, start: Start) -> Self {
        self.options.start = Some(start);
        self
    }

    /// The largest record, 16 MiB by default. A larger one counts as one that does not decode.
    pub fn max_record_bytes(mut self, bytes: usize) -> Self {
        self.options.max_record_bytes = bytes;
        self
    }

    /// Goes on from the oldest record there is when unread ones have expired, or when the topic was created again
    /// between runs. The loss is logged, and expired offsets are counted as skipped. By default it ends the run.
    pub fn accept_data_loss(mut self) -> Self {
        self.options.accept_data_loss = true;
        self
    }

    /// Lets a job with windows or state resume from the group's offsets with that state empty.
    pub fn resume_without_state(mut self) -> Self {
        self.options.resume_without_state = true;
        self
    }

    fn session(&self) -> Result<&Session> {
        self.session.as_ref().ok_or_else(not_open)
    }
}

fn not_open() -> Error {
    Error::new("the Kafka source is not open")
}

impl<F: Send + Sync> Input for KafkaSource<F> {
    type Batch = KafkaBatch<F>;

    const SPREAD: bool = true;

    fn open(&mut self, run: &Run, position: Option<Saved>) -> Result<()> {
        (self.session, self.options.process) = (None, run.process);
        let cursors = position.as_ref().map(position::load).transpose()?;
        self.session = Some(Session::open(&self.options, run, cursors.unwrap_or_default())?);
        Ok(())
    }

    fn next_batch(&mut self, request: &Request) -> Result<Self::Batch> {
        let (slices, is_full) = self.session.as_mut().ok_or_else(not_open)?.cut(request.max_bytes)?;
        Ok(KafkaBatch::new(self, slices, is_full))
    }

    fn can_cut_again(&self) -> bool {
        true
    }

    fn is_caught_up(&self) -> bool {
        self.session.as_ref().is_some_and(Session::is_caught_up)
    }

    fn lag(&mut self) -> Vec<Lag> {
        self.session
            .as_ref()
            .map(|session| session.buffer.lock().lanes.iter().map(Lane::lag).collect())
            .unwrap_or_default()
    }

    fn outage(&self) -> Option<String> {
        self.session.as_ref()?.buffer.lock().outage.clone()
    }

    fn completed(&mut self, batch: Self::Batch) -> Result<()> {
        self.session()?.completed(batch.slices);
        Ok(())
    }

    fn position(&self) -> Result<Saved> {
        position::save(self.session()?.cursors())
    }

    fn merge(&self, positions: Vec<Saved>) -> Result<Saved> {
        let shares: Result<Vec<Vec<Cursor>>> = positions.iter().map(position::load).collect();
        position::save(shares?.into_iter().flatten().collect())
    }

    fn range(&self, batch: &Self::Batch) -> Result<Option<Saved>> {
        let moved = batch.slices.iter().any(|slice| slice.start != slice.end);
        moved.then(|| position::save(batch.slices.iter().map(position::Logged::of).collect())).transpose()
    }

    fn replay(&mut self, range: &Saved) -> Result<Self::Batch> {
        let slices = self.session()?.replay(&position::load(range)?)?;
        Ok(KafkaBatch::new(self, slices, false))
    }

    fn close(&mut self) -> Result<()> {
        self.session.as_mut().map_or(Ok(()), Session::close)
    }
}
