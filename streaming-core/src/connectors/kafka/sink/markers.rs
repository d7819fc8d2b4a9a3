//! The marker topic, which says what each output has committed and which process writes it.
//!
//! It is compacted, so a marker stays for ever. A consumer group's offsets could be committed in the transaction too,
//! but they expire after a week, and nothing would tell an expired marker from none.
//!
//! Each writer of a cluster has a partition to itself. In a shared one, the transaction that a dead peer left open would
//! hide all later markers until it timed out.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::admin::{
    AdminClient, AdminOptions, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication, TopicResult,
};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use serde::{Deserialize, Serialize};

use super::super::client::{Observer, REQUEST_TIMEOUT, StopDeadline};
use super::super::packed::Raw;
use super::super::source::source_with;
use super::super::{KafkaSource, Message, Messages, Start};
use super::Target;
use super::producer::{Failure, Producer};
use crate::decode::Bytes;
use crate::{Batch, Error, Input, Process, Request, Result, Run, Source, Stop, Time};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A value in the marker topic. Its key is the transactional id and the variant's name.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "marker")]
pub(super) enum Marker {
    /// Written in each batch's transaction.
    #[serde(rename = "batch-1")]
    Batch { time: Time },
    /// Written by each producer before its first batch.
    #[serde(rename = "claim-1")]
    Claim(Claim),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Claim {
    /// The checkpoint's run.
    pub run: u64,
    /// Tells apart two processes on copies of one checkpoint.
    pub process: u64,
    /// Counts the producers of one process.
    pub attempt: u64,
}

impl Marker {
    pub fn send(self, producer: &mut Producer, target: &Target, id: &str) -> Result<(), Failure> {
        let key = format!("{id}/{}", if matches!(self, Self::Batch { .. }) { "batch" } else { "claim" });
        let value = serde_json::to_vec(&self).map_err(|error| Failure::Final(Error::other(error)))?;
        let raw = Raw { offset: 0, timestamp: -1, key: Some(key.as_bytes()), value: Some(&value), headers: None };
        producer.send(&target.marker_topic, Some(target.process.index as i32), &raw)
    }
}

/// What the marker topic says of one output.
#[derive(Default)]
pub(super) struct History {
    pub committed: Option<Time>,
    /// The last claim of the highest run.
    pub owner: Option<Claim>,
}

impl History {
    /// Reads the markers of the output `id`: up to the claim `until`, or else those that are visible now. Only the
    /// former is sure to be whole, since another output's open transaction hides all that follows its first record.
    pub fn read(target: &Target, id: &str, until: Option<Claim>, stop: &Stop) -> Result<Self> {
        let mut settings = target.settings.clone();
        settings.remove("group.id");
        let mut markers =
            source_with(settings, [&target.marker_topic]).start_at(Start::Earliest).messages(Bytes, Bytes);
        // Among this many readers, each one's share is the partition of its own number.
        let process = Process { index: target.process.index, count: i32::MAX as usize };
        markers.open(&Run { stop: stop.clone(), process, ..Run::default() }, None)?;
        let prefix = format!("{id}/");
        let mut deadline = StopDeadline::new(stop);
        let mut history = Self::default();
        while until.is_some() || !markers.is_caught_up() {
            if deadline.has_passed() {
                return Err(Error::new("stopped before the markers were read"));
            }
            std::thread::sleep(POLL_INTERVAL);
            let batch = markers.next_batch(&Request::new(Time::default(), 4 << 20))?;
            let mut values = Vec::new();
            let mut keep = |message: Message<'_, &[u8], Vec<u8>>| {
                values.extend(
                    message.value.filter(|_| message.key.is_some_and(|key| key.starts_with(prefix.as_bytes()))),
                );
            };
            for partition in 0..batch.partitions() {
                KafkaSource::<Messages<Bytes, Bytes>>::read(&batch, partition, &mut keep, drop)?;
            }
            for value in values {
                match serde_json::from_slice(&value).map_err(|error| Error::other(error).context("unknown marker"))? {
                    Marker::Claim(claim) if Some(claim) == until => return Ok(history),
                    Marker::Claim(claim) if history.owner.is_some_and(|owner| owner.run > claim.run) => {}
                    Marker::Claim(claim) => history.owner = Some(claim),
                    Marker::Batch { time } => history.committed = Some(time),
                }
            }
        }
        Ok(history)
    }
}

/// Creates the marker topic or this writer's partition if it is missing, and fails if markers would expire.
/// Other writers may be doing the same.
pub(super) fn prepare_topic(producer: &Producer, target: &Target, stop: &Stop) -> Result<()> {
    let (name, Process { index, count }) = (target.marker_topic.as_str(), target.process);
    let admin: AdminClient<Observer> = target.settings.create()?;
    let options = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT)).operation_timeout(Some(REQUEST_TIMEOUT));
    let partitions = || {
        let topics = producer.describe(target, name, stop)?;
        Ok::<_, Error>(topics.iter().find(|topic| !topic.is_missing()).map(|topic| topic.partitions as usize))
    };
    let refusal = |results: KafkaResult<Vec<TopicResult>>, lost_race: Code| {
        let codes = results.map_err(Error::other)?.into_iter().filter_map(Result::err);
        Ok::<_, Error>(codes.map(|(_, code)| code).find(|code| *code != lost_race))
    };
    let needed = count.max(index + 1);

    if partitions()?.is_none() {
        // The open segment is never compacted, and every start reads it, so it is kept small.
        let topic = NewTopic::new(name, needed as i32, TopicReplication::Fixed(-1))
            .set("cleanup.policy", "compact")
            .set("segment.bytes", "4194304");
        if let Some(code) = refusal(block_on(admin.create_topics([&topic], &options)), Code::TopicAlreadyExists)? {
            return Err(Error::new(format_args!("cannot create it: {code}; create it with `cleanup.policy=compact`")));
        }
        once_known(partitions)?;
    } else {
        let policy = once_known(|| {
            let configs = block_on(admin.describe_configs([&ResourceSpecifier::Topic(name)], &options));
            let config = configs.map_err(Error::other)?.into_iter().find_map(Result::ok);
            Ok(config.and_then(|config| config.get("cleanup.policy")?.value.clone()))
        })?;
        let unreadable = "cannot read its `cleanup.policy`; the sink needs the right to describe its configs";
        let policy = policy.ok_or_else(|| Error::new(unreadable))?;
        if policy != "compact" {
            return Err(Error::new(format_args!(
                "`cleanup.policy={policy}` would let markers expire; set it to `compact`"
            )));
        }
    }
    if index > 0 && partitions()? <= Some(index) {
        let grown = block_on(admin.create_partitions([&NewPartitions::new(name, needed)], &options));
        if let Some(code) = refusal(grown, Code::InvalidPartitions)? {
            return Err(Error::new(format_args!(
                "cannot add to it: {code}; give it {needed} partitions, one a process"
            )));
        }
        once_known(|| Ok(partitions()?.filter(|&partitions| partitions > index)))?;
    }
    Ok(())
}

/// Asks until there is an answer, or time is up. A change to a topic takes a moment to reach every broker.
fn once_known<T>(ask: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
    let started = Instant::now();
    loop {
        match ask()? {
            None if started.elapsed() < REQUEST_TIMEOUT => std::thread::sleep(POLL_INTERVAL),
            answer => return Ok(answer),
        }
    }
}

/// Waits for an admin request, which the client's own thread completes within its timeout.
fn block_on<T>(request: impl Future<Output = T>) -> T {
    let mut request = pin!(request);
    loop {
        match request.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => return answer,
            Poll::Pending => std::thread::sleep(POLL_INTERVAL),
        }
    }
}
