//! A batch, and the decoding of its messages.

use std::ops::Range;
use std::sync::Arc;

use super::super::packed::Raw;
use super::super::{Headers, Message, Messages, Values};
use super::KafkaSource;
use super::buffer::Slice;
use crate::decode::{Arena, Decode, Scratch};
use crate::status::{Span, Unit};
use crate::{Batch, BoxError, DeadLetter, Result, Source, SourcePartition};

/// One batch of a [`KafkaSource`]. Each Kafka partition is one of its partitions.
pub struct KafkaBatch<F> {
    pub(super) slices: Vec<Slice>,
    format: Arc<F>,
    arena: Arena,
    whole: bool,
    max_record_bytes: usize,
    is_full: bool,
}

/// What a batch holds of one Kafka partition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OffsetRange<'b> {
    /// The topic's name.
    pub topic: &'b str,
    /// The partition's number within the topic.
    pub partition: i32,
    /// The offsets covered. Compaction and transactions leave some of them without a record.
    pub offsets: Range<i64>,
    /// Whether the broker had said that nothing follows. A partition that is merely slow is not at its end.
    pub at_end: bool,
}

impl<F> KafkaBatch<F> {
    pub(super) fn new(source: &KafkaSource<F>, slices: Vec<Slice>, is_full: bool) -> Self {
        let (whole, max_record_bytes) = (source.options.whole, source.options.max_record_bytes);
        Self { slices, format: Arc::clone(&source.format), arena: Arena::default(), whole, max_record_bytes, is_full }
    }

    /// The range of each of the batch's partitions, in their order.
    pub fn ranges(&self) -> impl Iterator<Item = OffsetRange<'_>> {
        self.slices.iter().map(|slice| OffsetRange {
            topic: &slice.partition.topic,
            partition: slice.partition.number,
            offsets: slice.start..slice.end,
            at_end: slice.at_end,
        })
    }

    fn left_out(&self, slice: &Slice) -> usize {
        if self.whole { 0 } else { slice.chunks.iter().map(|chunk| chunk.tombstones).sum() }
    }

    /// Passes each message to `take`, and on to `reject` if that fails.
    #[inline]
    fn for_each<'b>(
        &'b self,
        partition: usize,
        mut take: impl FnMut(Raw<'b>, &Scratch<'b>) -> Result<(), BoxError>,
        mut reject: impl FnMut(DeadLetter),
    ) {
        let slice = &self.slices[partition];
        let scratch = self.arena.scratch();
        for chunk in &slice.chunks {
            for raw in Raw::all(&chunk.bytes) {
                let outcome = if raw.headers.is_some() { take(raw, &scratch) } else { Err(self.too_large()) };
                if let Err(error) = outcome {
                    reject(dead_letter(slice, raw.offset, raw.value, &error));
                }
            }
        }
    }

    #[cold]
    fn too_large(&self) -> BoxError {
        format!("the record is larger than {} bytes, the source's `max_record_bytes`", self.max_record_bytes).into()
    }
}

#[cold]
fn dead_letter(slice: &Slice, offset: i64, value: Option<&[u8]>, error: &BoxError) -> DeadLetter {
    let origin = format!("{}, offset {offset}", slice.partition);
    DeadLetter { origin, error: error.to_string(), bytes: value.unwrap_or_default().to_vec() }
}

impl<F: Send + Sync> Batch for KafkaBatch<F> {
    fn partitions(&self) -> usize {
        self.slices.len()
    }

    fn records(&self, partition: usize) -> usize {
        let slice = &self.slices[partition];
        slice.chunks.iter().map(|chunk| chunk.messages).sum::<usize>() - self.left_out(slice)
    }

    fn is_full(&self) -> bool {
        self.is_full
    }

    fn spans(&self) -> Vec<Span> {
        let span = |Slice { partition, start, end, .. }: &Slice| Span {
            partition: partition.label(),
            start: start.cast_unsigned(),
            end: end.cast_unsigned(),
            unit: Unit::Records,
        };
        self.slices.iter().filter(|slice| slice.start < slice.end).map(span).collect()
    }

    fn skipped(&self) -> usize {
        self.slices.iter().map(|slice| slice.lost + self.left_out(slice)).sum()
    }

    fn source_partitions(&self) -> Vec<SourcePartition> {
        self.ranges().map(|it| SourcePartition::ordered(format!("{}/{}", it.topic, it.partition), it.at_end)).collect()
    }

    fn source_of(&self, partition: usize) -> usize {
        partition
    }
}

impl<'b, T, V: Decode<'b, T> + Send + Sync> Source<'b, T> for KafkaSource<Values<V>> {
    #[inline]
    fn read(
        batch: &'b Self::Batch,
        partition: usize,
        mut emit: impl FnMut(T),
        reject: impl FnMut(DeadLetter),
    ) -> Result<()> {
        let Values(values) = &*batch.format;
        let take = |raw: Raw<'b>, scratch: &Scratch<'b>| {
            if let Some(value) = raw.value {
                emit(values.decode(value, scratch)?);
            }
            Ok(())
        };
        batch.for_each(partition, take, reject);
        Ok(())
    }
}

impl<'b, Key, Value, K, V> Source<'b, Message<'b, Key, Value>> for KafkaSource<Messages<K, V>>
where
    K: Decode<'b, Key> + Send + Sync,
    V: Decode<'b, Value> + Send + Sync,
{
    #[inline]
    fn read(
        batch: &'b Self::Batch,
        partition: usize,
        mut emit: impl FnMut(Message<'b, Key, Value>),
        reject: impl FnMut(DeadLetter),
    ) -> Result<()> {
        let Messages(keys, values) = &*batch.format;
        let origin = &batch.slices[partition].partition;
        let take = |raw: Raw<'b>, scratch: &Scratch<'b>| {
            let decode_key = |key: &'b [u8]| {
                keys.decode(key, scratch).map_err(|error| format!("in the key \"{}\": {error}", key.escape_ascii()))
            };
            emit(Message {
                topic: &origin.topic,
                partition: origin.number,
                offset: raw.offset,
                timestamp: (raw.timestamp != -1).then_some(raw.timestamp),
                key: raw.key.map(decode_key).transpose()?,
                value: raw.value.map(|value| values.decode(value, scratch)).transpose()?,
                headers: Headers(raw.headers.unwrap_or_default()),
            });
            Ok(())
        };
        batch.for_each(partition, take, reject);
        Ok(())
    }
}
