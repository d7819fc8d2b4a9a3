//! The thread that commits the group's offsets, so that no tick waits for that.

use std::sync::Arc;

use crossbeam::channel::Receiver;
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::{Offset, TopicPartitionList};

use super::position::Partition;
use super::session::Shared;
use crate::Result;

/// The offset after a completed batch, for each partition.
pub(super) type Offsets = Vec<(Arc<Partition>, i64)>;

/// Runs until `completed` is closed and its last offsets are committed.
pub(super) fn run(shared: &Shared, completed: &Receiver<Offsets>) -> Result<()> {
    let mut committed = Offsets::new();
    for offsets in completed {
        let latest = completed.try_iter().last().unwrap_or(offsets);
        if latest != committed {
            commit(shared, &latest)?;
            committed = latest;
        }
    }
    Ok(())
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
