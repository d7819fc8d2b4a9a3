//! The threads that copy fetched messages into the buffer.

use std::time::Duration;

use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::super::message::push_header;
use super::super::native::{Fetched, Queue};
use super::super::packed::Raw;
use super::buffer::{Fetch, Lane, PATIENCE, Pool, State};
use super::session::Shared;
use super::start::Bounds;
use crate::{Error, Result};

/// How many messages are copied under one lock.
const MESSAGES_AT_ONCE: usize = 1024;

/// Reads the lanes of the consumer `number`.
pub(super) fn run(shared: &Shared, number: usize) -> Result<()> {
    let (Shared { buffer, closing, .. }, consumer) = (shared, &shared.consumers[number]);
    let queue = Queue::new(consumer.client());
    let mut fetched = Vec::with_capacity(MESSAGES_AT_ONCE);
    let (mut headers, mut highest) = (Vec::new(), None);
    while !closing.is_requested() {
        consumer.context().drain(|| drop(consumer.poll(Duration::ZERO)));
        if !steer(shared, number, &queue)? {
            continue;
        }
        queue.take(PATIENCE, &mut fetched);
        let mut out_of_range = Vec::new();
        let mut state = buffer.lock();
        for run in fetched.chunk_by(Fetched::is_beside) {
            let index = run[0].topic().and_then(|topic| state.lane(topic, run[0].partition()));
            let Some(index) = index else {
                run.iter().for_each(|stray| tracing::warn!("Kafka: {}", stray.error_text()));
                continue;
            };
            let State { lanes, pool, .. } = &mut *state;
            let lane = &mut lanes[index];
            if lane.fetch != Fetch::Running {
                continue;
            }
            for message in run {
                match message.error() {
                    None => keep(shared, message, lane, pool, &mut headers)?,
                    Some(Code::PartitionEOF) => {
                        lane.read = lane.read.max(message.offset());
                        lane.at_end = true;
                    }
                    Some(Code::AutoOffsetReset) => out_of_range.push((index, message.error_text())),
                    Some(code) if is_passing(code) => tracing::warn!("{}: {}", lane.partition, message.error_text()),
                    // librdkafka would go on behind a damaged batch, so the rest must not be taken.
                    Some(code) => {
                        let place = format!("{}, offset {}", lane.partition, lane.read);
                        return Err(Error::new(format_args!("{place}: {}: {code}", message.error_text())));
                    }
                }
            }
        }
        drop(state);
        buffer.changed.notify_all();
        // Holding the highest message keeps glibc from giving the heap back after each fetch, and asking for it again.
        highest = fetched.pop().into_iter().chain(highest).max_by_key(Fetched::address);
        fetched.clear();
        out_of_range.into_iter().try_for_each(|(index, reason)| recover(shared, index, &reason))?;
    }
    Ok(())
}

/// Whether librdkafka fetches the same offset again after this error. The watcher decides whether a topic is gone.
fn is_passing(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        UnknownTopic
            | UnknownPartition
            | UnknownTopicOrPartition
            | UnknownTopicId
            | BrokerTransportFailure
            | OperationTimedOut
            | RequestTimedOut
            | NetworkException
            | NotLeaderForPartition
            | LeaderNotAvailable
    )
}

#[inline]
fn keep(shared: &Shared, message: &Fetched<'_>, lane: &mut Lane, pool: &mut Pool, headers: &mut Vec<u8>) -> Result<()> {
    let offset = message.offset();
    if offset < lane.read {
        return Err(Error::new(format_args!("{}: went back from offset {} to {offset}", lane.partition, lane.read)));
    }
    headers.clear();
    if shared.options.whole {
        message.for_each_header(|name, value| push_header(headers, name, value));
    }
    let mut raw = Raw {
        offset,
        timestamp: message.timestamp(),
        key: message.key(),
        value: message.value(),
        headers: Some(headers),
    };
    if raw.len() > shared.options.max_record_bytes {
        raw = Raw { key: None, value: None, headers: None, ..raw };
    }
    lane.push(&raw, pool);
    Ok(())
}

/// Starts and stops partitions as the buffer needs them. If it has no room, waits a while and returns `false`.
fn steer(shared: &Shared, number: usize, queue: &Queue<'_>) -> Result<bool> {
    let (consumer, readers) = (&shared.consumers[number], shared.consumers.len());
    let mut state = shared.buffer.lock();
    let own = || state.lanes.iter().skip(number).step_by(readers);
    // A reader that is always first to the room must not starve the other.
    let has_its_share = own().map(|lane| lane.held).sum::<usize>() > state.budget / (4 * readers);
    let has_room = state.held() < state.budget || !has_its_share;
    if !has_room && own().all(|lane| lane.read >= lane.wanted) {
        drop(shared.buffer.wait(state));
        return Ok(false);
    }
    // A replay may need more of one partition when the others have filled the buffer. They stop meanwhile.
    let (mut stop, mut start) = (TopicPartitionList::new(), TopicPartitionList::new());
    for lane in state.lanes.iter_mut().skip(number).step_by(readers) {
        let (topic, number) = (&lane.partition.topic, lane.partition.number);
        let next = if has_room || lane.read < lane.wanted { Fetch::Running } else { Fetch::Stopped };
        if lane.fetch != next && lane.fetch != Fetch::Stopped {
            stop.add_partition(topic, number);
        }
        if lane.fetch != next && next == Fetch::Running {
            queue.attach(topic, number)?;
            start.add_partition_offset(topic, number, Offset::Offset(lane.read)).map_err(Error::other)?;
        }
        lane.fetch = next;
    }
    drop(state);
    if stop.count() > 0 {
        consumer.incremental_unassign(&stop).map_err(Error::other)?;
    }
    if start.count() > 0 {
        consumer.incremental_assign(&start).map_err(Error::other)?;
        // Stopping a partition detaches it. That happens on librdkafka's thread, and only now is it sure to be done.
        start.elements().iter().try_for_each(|started| queue.attach(started.topic(), started.partition()))?;
    }
    Ok(true)
}

/// Finds out why the broker does not have a lane's next offset, and moves on if the user accepts the loss.
fn recover(shared: &Shared, index: usize, reason: &str) -> Result<()> {
    let partition = shared.buffer.lock().lanes[index].partition.clone();
    let (low, high) = shared.persist(&partition, || {
        shared.consumer_of(index).fetch_watermarks(&partition.topic, partition.number, Duration::from_secs(2))
    })?;
    let lane = &mut shared.buffer.lock().lanes[index];
    if lane.fetch == Fetch::Running {
        let resumed = Bounds { low, high }.resume(&partition, lane.read, &shared.options)?;
        if resumed == lane.read {
            return Err(Error::new(format_args!("{partition}: the log was rewritten at offset {resumed}: {reason}")));
        }
        lane.skip_to(resumed);
    }
    Ok(())
}
