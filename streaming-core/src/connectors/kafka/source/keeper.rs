//! The thread that commits the group's offsets and watches the topics, so that no tick waits for a broker.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError};
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::{Offset, TopicPartitionList};

use super::super::native::{self, Topic};
use super::buffer::Lane;
use super::position::Partition;
use super::session::Shared;
use crate::{Backoff, Error, Result};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// How many looks in a row must miss a topic. One broker's metadata may lag behind the cluster's.
const MISSES_OF_A_DELETED_TOPIC: u32 = 3;

/// The offset after a completed batch, for each partition.
pub(super) type Offsets = Vec<(Arc<Partition>, i64)>;

/// Runs until `completed` is closed and its last offsets are committed.
pub(super) fn run(shared: &Shared, completed: &Receiver<Offsets>) -> Result<()> {
    let mut committed = Offsets::new();
    let mut next_watch = Instant::now() + WATCH_INTERVAL;
    let mut misses = 0;
    loop {
        match completed.recv_deadline(next_watch) {
            Ok(offsets) => {
                let latest = completed.try_iter().last().unwrap_or(offsets);
                if latest != committed {
                    commit(shared, &latest)?;
                    committed = latest;
                }
            }
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if Instant::now() >= next_watch {
            let topics = describe(shared)?;
            let missing = topics.iter().find(|topic| topic.is_missing());
            misses = missing.map_or(0, |_| misses + 1);
            if let Some(topic) = missing.filter(|_| misses == MISSES_OF_A_DELETED_TOPIC) {
                return Err(Error::new(format_args!("Kafka topic `{}` was deleted", topic.name)));
            }
            topics.iter().filter(|topic| topic.error.is_none()).try_for_each(|topic| follow(shared, topic))?;
            next_watch = Instant::now() + WATCH_INTERVAL;
        }
    }
}

fn commit(shared: &Shared, offsets: &Offsets) -> Result<()> {
    let group = shared.options.settings.get("group.id").unwrap_or_default();
    shared.persist(format!("cannot commit the offsets of Kafka group `{group}`"), || {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(*offset))?;
        }
        shared.consumer.commit(&list, CommitMode::Sync)
    })
}

/// Waits out an outage. Returns nothing if the source closes meanwhile.
fn describe(shared: &Shared) -> Result<Vec<Topic>> {
    let is_closing = || shared.closing.is_requested();
    let mut backoff = Backoff::new(&shared.closing);
    loop {
        match native::describe(shared.consumer.client(), &shared.options.topics, is_closing) {
            Ok(topics) => return Ok(topics),
            Err(_) if is_closing() => return Ok(Vec::new()),
            Err(error) => {
                backoff
                    .wait(error.context(format_args!("cannot reach Kafka at {}", shared.options.settings.brokers())))?;
            }
        }
    }
}

/// Adds the topic's new partitions, and fails if it is another topic under the same name.
fn follow(shared: &Shared, topic: &Topic) -> Result<()> {
    let state = shared.buffer.lock();
    let lanes = || state.lanes.iter().filter(|lane| lane.partition.topic == topic.name);
    if lanes().any(|lane| lane.partition.was_recreated(topic.id)) {
        return Err(Error::new(format_args!("Kafka topic `{}` was deleted and created again", topic.name)));
    }
    let known = lanes().count();
    drop(state);
    let added: Vec<_> = topic.all_partitions().skip(known).collect();
    // The client must learn of them too. If it cannot now, the next look tries again.
    if !added.is_empty() && shared.consumer.fetch_metadata(Some(&topic.name), WATCH_INTERVAL * 2).is_ok() {
        tracing::info!("Kafka topic `{}` has grown to {} partitions", topic.name, topic.partitions);
        shared.buffer.lock().lanes.extend(added.into_iter().map(|partition| Lane::new(partition, 0, 0)));
    }
    Ok(())
}
