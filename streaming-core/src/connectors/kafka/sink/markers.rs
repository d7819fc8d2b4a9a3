//! The marker topic, which says what each output has committed and which process writes it.
//!
//! It is compacted, so a marker stays for ever. A consumer group's offsets could be committed in the transaction too,
//! but they expire after a week, and nothing would tell an expired marker from none.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode as Code;
use serde::{Deserialize, Serialize};

use super::super::client::{Observer, REQUEST_TIMEOUT, StopDeadline};
use super::super::packed::Raw;
use super::super::source::source_with;
use super::super::{KafkaSource, Message, Messages, Start};
use super::Target;
use super::producer::{Failure, Producer};
use crate::decode::Bytes;
use crate::{Error, Input, Request, Result, Run, Source, Stop, Time};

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
        producer.send(&target.marker_topic, Some(0), &raw)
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
        markers.open(&Run { stop: stop.clone(), ..Run::default() }, None)?;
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
            let keep = |message: Message<'_, &[u8], Vec<u8>>| {
                values.extend(
                    message.value.filter(|_| message.key.is_some_and(|key| key.starts_with(prefix.as_bytes()))),
                );
            };
            KafkaSource::<Messages<Bytes, Bytes>>::read(&batch, 0, keep, drop)?;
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

/// Creates the marker topic if it is missing, and fails if it would let markers expire.
pub(super) fn prepare_topic(producer: &Producer, target: &Target, stop: &Stop) -> Result<()> {
    let name = target.marker_topic.as_str();
    let admin: AdminClient<Observer> = target.settings.create()?;
    let options = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT)).operation_timeout(Some(REQUEST_TIMEOUT));
    let is_missing = || Ok::<_, Error>(producer.describe(target, name, stop)?.iter().any(|topic| topic.is_missing()));
    if is_missing()? {
        // The open segment is never compacted, and every start reads it, so it is kept small.
        let topic = NewTopic::new(name, 1, TopicReplication::Fixed(-1))
            .set("cleanup.policy", "compact")
            .set("segment.bytes", "4194304");
        for result in block_on(admin.create_topics([&topic], &options)).map_err(Error::other)? {
            if let Some((_, code)) = result.err().filter(|(_, code)| *code != Code::TopicAlreadyExists) {
                return Err(Error::new(format_args!(
                    "cannot create it: {code}; create it with `cleanup.policy=compact`"
                )));
            }
        }
        let started = std::time::Instant::now();
        while is_missing()? && started.elapsed() < REQUEST_TIMEOUT {
            std::thread::sleep(POLL_INTERVAL);
        }
        return Ok(());
    }
    for result in block_on(admin.describe_configs([&ResourceSpecifier::Topic(name)], &options)).map_err(Error::other)? {
        let policy = result.ok().and_then(|config| config.get("cleanup.policy")?.value.clone());
        match policy.as_deref() {
            Some("compact") => {}
            Some(policy) => {
                return Err(Error::new(format_args!(
                    "`cleanup.policy={policy}` would let markers expire; set it to `compact`"
                )));
            }
            None => {
                return Err(Error::new(
                    "cannot read its `cleanup.policy`; the sink needs the right to describe its configs",
                ));
            }
        }
    }
    Ok(())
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
