//! Where each partition starts: at the checkpoint, else at the group's offset, else where the user says.

use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use super::super::client::REQUEST_TIMEOUT;
use super::super::native::Topic;
use super::Options;
use super::buffer::Lane;
use super::position::{Cursor, Partition};
use super::session::Consumer;
use crate::{Error, Result, Run, Time};

/// The first position in a topic. Partitions that are added later are always read from their beginning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// The oldest record that is retained.
    Earliest,
    /// The first record written after the run has started.
    Latest,
    /// The first record with this timestamp or a later one.
    Time(Time),
    /// Topic, partition and offset. A partition that is not listed starts at its earliest.
    Offsets(Vec<(String, i32, i64)>),
}

impl Start {
    /// What `start_at` says, or else `auto.offset.reset`.
    pub(super) fn of(options: &Options) -> Result<Self> {
        let reset = match options.settings.get("auto.offset.reset").map(str::to_ascii_lowercase).as_deref() {
            None | Some("smallest" | "earliest" | "beginning") => Self::Earliest,
            Some("largest" | "latest" | "end") => Self::Latest,
            Some(other) => {
                return Err(Error::new(format_args!(
                    "the Kafka setting `auto.offset.reset={other}` is wrong: it only chooses the first position, \
                     `earliest` or `latest`, and expired offsets are always an error"
                )));
            }
        };
        Ok(options.start.clone().unwrap_or(reset))
    }
}

/// The offsets that a partition has: `low..high`.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub low: i64,
    pub high: i64,
}

impl Bounds {
    /// Where to go on for a reader that has come to `offset`.
    pub fn resume(self, partition: &Partition, offset: i64, options: &Options) -> Result<i64> {
        if offset > self.high {
            return Err(Error::new(format_args!(
                "{partition}: the job is at offset {offset}, but the partition ends at {}; was it cut back or created again?",
                self.high
            )));
        }
        if offset < self.low {
            let (last, count) = (self.low - 1, self.low - offset);
            options.lose(format_args!(
                "{partition}: the {count} offsets {offset}-{last} were deleted before they were read"
            ))?;
        }
        Ok(offset.max(self.low))
    }
}

impl Options {
    /// Fails with `loss`, or only logs it if the user accepts losses.
    pub(super) fn lose(&self, loss: impl std::fmt::Display) -> Result<()> {
        if !self.accept_data_loss {
            return Err(Error::new(format_args!(
                "{loss}; to go on with what is left, call `accept_data_loss()` on the source"
            )));
        }
        tracing::warn!("{loss}; going on with what is left");
        Ok(())
    }
}

/// Asks one question about all `partitions`. An answer is `None` where there is no such offset.
fn ask(
    consumer: &Consumer,
    partitions: &[Partition],
    argument: Offset,
    what: &str,
    request: impl Fn(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
) -> Result<Vec<Option<i64>>> {
    let attempt = || {
        let mut list = TopicPartitionList::new();
        for partition in partitions {
            list.add_partition_offset(&partition.topic, partition.number, argument)?;
        }
        let answers = request(list)?;
        let offsets = partitions.iter().map(|partition| {
            let Some(answer) = answers.find_partition(&partition.topic, partition.number) else { return Ok(None) };
            answer.error().map(|()| answer.offset().to_raw().filter(|&offset| offset >= 0))
        });
        offsets.collect::<KafkaResult<_>>()
    };
    // librdkafka asks the leaders that it has cached, and may remember for many minutes that there is none.
    let learn_leaders = || {
        let mut firsts = partitions.iter().filter(|partition| partition.number == 0);
        firsts.try_for_each(|first| consumer.fetch_metadata(Some(&first.topic), REQUEST_TIMEOUT / 2).map(drop))
    };
    // A partition has no leader for a moment after it is created or moved.
    let started = std::time::Instant::now();
    let mut answer = attempt();
    loop {
        match answer {
            Err(error)
                if started.elapsed() < REQUEST_TIMEOUT / 2 && !error.rdkafka_error_code().is_some_and(is_denied) =>
            {
                std::thread::sleep(super::buffer::PATIENCE);
                answer = learn_leaders().and_then(|()| attempt());
            }
            answer => {
                return answer
                    .map_err(|error| Error::other(error).context(format_args!("cannot ask Kafka for {what}")));
            }
        }
    }
}

fn is_denied(code: rdkafka::error::RDKafkaErrorCode) -> bool {
    use rdkafka::error::RDKafkaErrorCode::{GroupAuthorizationFailed, TopicAuthorizationFailed};
    matches!(code, GroupAuthorizationFailed | TopicAuthorizationFailed)
}

/// A lane for each partition of `topics` that is in this process's share.
pub(super) fn lanes(
    consumer: &Consumer,
    options: &Options,
    run: &Run,
    topics: &[Topic],
    saved: &[Cursor],
) -> Result<Vec<Lane>> {
    let start = Start::of(options)?;
    let partitions: Vec<_> = topics.iter().flat_map(Topic::all_partitions).collect();
    let named = match &start {
        Start::Offsets(offsets) => offsets.as_slice(),
        _ => &[],
    };
    if let Some((topic, number, offset)) =
        named.iter().find(|(t, n, o)| *o < 0 || !partitions.iter().any(|p| p.is(t, *n)))
    {
        return Err(Error::new(format_args!(
            "`start_at` names Kafka topic `{topic}`, partition {number}, offset {offset}, which the source does not have"
        )));
    }

    let at = |time| {
        ask(consumer, &partitions, time, "the partitions' offsets", |list| {
            consumer.offsets_for_times(list, REQUEST_TIMEOUT)
        })
    };
    let committed = committed(consumer, options, run, &partitions, saved)?;
    let (lows, highs) = (at(Offset::Beginning)?, at(Offset::End)?);
    let timed = match start {
        Start::Time(time) => at(Offset::Offset(i64::try_from(time.as_millis()).unwrap_or(i64::MAX)))?,
        _ => Vec::new(),
    };

    let lane = |(index, partition): (usize, &Partition)| {
        let (Some(low), Some(high)) = (lows[index], highs[index]) else {
            return Err(Error::new(format_args!("{partition}: the broker did not tell its offsets")));
        };
        let own = saved.iter().find(|cursor| cursor.partition.is(&partition.topic, partition.number));
        let offset = match saved.iter().find(|cursor| cursor.partition.topic == partition.topic) {
            Some(cursor) if cursor.partition.was_recreated(partition.topic_id) => {
                let offset = own.map_or(0, |cursor| cursor.offset);
                options.lose(format_args!(
                    "{partition}: the topic was deleted and created again; the job was at offset {offset}, and the new \
                     partition ends at {high}"
                ))?;
                low
            }
            Some(_) => own.map_or(0, |cursor| cursor.offset),
            None if partitions
                .iter()
                .zip(&committed)
                .any(|(p, offset)| offset.is_some() && p.topic == partition.topic) =>
            {
                committed[index].unwrap_or(low)
            }
            None => match start {
                Start::Latest => high,
                Start::Time(_) => timed[index].map_or(high, |offset| offset.min(high)),
                _ => named.iter().find(|(topic, number, _)| partition.is(topic, *number)).map_or(low, |named| named.2),
            },
        };
        let resumed = Bounds { low, high }.resume(partition, offset, options)?;
        let mut lane = Lane::new(partition.clone(), offset, high);
        lane.skip_to(resumed);
        Ok(lane)
    };
    partitions.iter().enumerate().filter(|(_, partition)| options.is_ours(partition)).map(lane).collect()
}

/// The group's offsets, if there is a group and the checkpoint leaves a topic for them to decide.
fn committed(
    consumer: &Consumer,
    options: &Options,
    run: &Run,
    partitions: &[Partition],
    saved: &[Cursor],
) -> Result<Vec<Option<i64>>> {
    let is_saved = |topic: &String| saved.iter().any(|cursor| cursor.partition.topic == *topic);
    let Some(group) = options.settings.get("group.id").filter(|_| !options.topics.iter().all(is_saved)) else {
        return Ok(vec![None; partitions.len()]);
    };
    let what = format!("the offsets of group `{group}`");
    let offsets =
        ask(consumer, partitions, Offset::Invalid, &what, |list| consumer.committed_offsets(list, REQUEST_TIMEOUT))?;
    if run.stateful
        && saved.is_empty()
        && !options.resume_without_state
        && offsets.iter().any(|offset: &Option<i64>| *offset > Some(0))
    {
        return Err(Error::new(format_args!(
            "the job has windows or state, and would resume from {what} without what it had gathered until then; keep \
             state across runs with `checkpoint(dir)`, and for this start either use a new `group.id` or call \
             `resume_without_state()` on the source"
        )));
    }
    Ok(offsets)
}

impl Topic {
    pub(super) fn all_partitions(&self) -> impl Iterator<Item = Partition> {
        (0..self.partitions).map(|number| Partition { topic: self.name.clone(), topic_id: self.id, number })
    }
}
