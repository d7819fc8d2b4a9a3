//! What the sources of values share: cutting partitions, and lending values to the pipeline.

use std::marker::PhantomData;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::decode::{Arena, Decode, Json, Text};
use crate::rdd::stage::partitions_for;
use crate::stored::{self, Reader};
use crate::{Batch, DeadLetter, Error, Input, Process, Request, Result, Run, Saved, Source, SourcePartition};

/// Where the values come from.
pub trait Feed: Send {
    type Value;
    type Values: AsRef<[Self::Value]> + Send + Sync;

    /// Whether every process of a cluster has the same values, and reads its share of each batch.
    const SPREAD: bool = false;

    fn open(&mut self, _run: &Run, _position: Option<Saved>) -> Result<()> {
        Ok(())
    }

    /// Whose share is to be read of the values that were given last.
    fn reader(&self) -> Process {
        Process::default()
    }

    fn put_back(&mut self, _values: Self::Values) {}

    fn checkpointed(&mut self, _position: &Saved) -> Result<()> {
        Ok(())
    }

    fn position(&self) -> Result<Saved> {
        Saved::new(&())
    }

    fn seal(&mut self) -> bool {
        false
    }

    fn next(&mut self, request: &Request) -> Result<Option<Self::Values>>;
    fn is_caught_up(&self) -> bool;
    fn range(&self, values: &Self::Values) -> Result<Saved>;
    fn replay(&mut self, range: &Saved) -> Result<Self::Values>;
}

/// A source of values, which the pipeline sees in the way that `View` says.
#[derive(Debug)]
#[must_use]
pub struct Values<F, View = ()> {
    feed: F,
    view: View,
    partitions: Option<usize>,
}

/// Records are clones of the values.
#[derive(Clone, Copy, Debug)]
pub struct Cloned;

/// Records are references to the values.
#[derive(Clone, Copy, Debug)]
pub struct ByRef;

/// Records are read back from the values' stored form.
#[derive(Clone, Copy, Debug)]
pub struct Borrowed;

/// Records are decoded from the values' text.
#[derive(Clone, Copy, Debug)]
pub struct Decoded<D>(D);

impl<F> Values<F> {
    pub(crate) fn new(feed: F) -> Self {
        Self { feed, view: (), partitions: None }
    }

    /// Cuts each batch into this many even partitions. By default their number follows from the batch's size.
    pub fn partitions(self, partitions: usize) -> Self {
        Self { partitions: Some(partitions.clamp(1, 1 << 16)), ..self }
    }

    fn seen_as<View>(self, view: View) -> Values<F, View> {
        Values { feed: self.feed, view, partitions: self.partitions }
    }

    /// Each record is a clone of a value, which must hold no reference.
    pub fn cloned(self) -> Values<F, Cloned> {
        self.seen_as(Cloned)
    }

    /// Each record is a reference to a value, so nothing is copied.
    pub fn by_ref(self) -> Values<F, ByRef> {
        self.seen_as(ByRef)
    }

    /// Each record is any type that serde reads the value as: `("a", 1)` or `(String, i64)` gives `(&str, i64)`.
    /// A value that does not fit is a bad record.
    pub fn borrowed(self) -> Values<F, Borrowed> {
        self.seen_as(Borrowed)
    }

    /// The values are strings, and each record is a `&str` or a `String`.
    pub fn text(self) -> Values<F, Decoded<Text>> {
        self.decode(Text)
    }

    /// The values are strings that each hold one JSON value.
    pub fn json(self) -> Values<F, Decoded<Json>> {
        self.decode(Json)
    }

    /// The values are strings for `decoder` to read.
    pub fn decode<D>(self, decoder: D) -> Values<F, Decoded<D>> {
        self.seen_as(Decoded(decoder))
    }
}

impl<F: Feed, View: Clone> Values<F, View> {
    fn batch(&self, values: Option<F::Values>) -> ValueBatch<F::Values, F::Value, View> {
        let len = values.as_ref().map_or(0, |values| values.as_ref().len());
        let partitions = self.partitions.unwrap_or_else(|| partitions_for(len));
        let (share, view) = (self.feed.reader().share(partitions), self.view.clone());
        ValueBatch { values, len, partitions, share, view, arena: Arena::default(), value: PhantomData }
    }
}

/// One batch of values.
pub struct ValueBatch<B, T, View> {
    values: Option<B>,
    len: usize,
    partitions: usize,
    /// The partitions that are read here.
    share: Range<usize>,
    view: View,
    arena: Arena,
    value: PhantomData<T>,
}

impl<B: AsRef<[T]>, T, View> ValueBatch<B, T, View> {
    fn bounds(&self, partition: usize) -> Range<usize> {
        let partition = self.share.start + partition;
        self.len * partition / self.partitions..self.len * (partition + 1) / self.partitions
    }

    fn values(&self, partition: usize) -> &[T] {
        self.values.as_ref().map_or(&[], |values| &values.as_ref()[self.bounds(partition)])
    }

    #[cold]
    fn bad(&self, partition: usize, at: usize, error: impl ToString, bytes: &[u8]) -> DeadLetter {
        let origin = format!("value {} of the batch", self.bounds(partition).start + at + 1);
        DeadLetter { origin, error: error.to_string(), bytes: bytes.to_vec() }
    }
}

impl<B: AsRef<[T]> + Send + Sync, T: Send + Sync, View: Send + Sync> Batch for ValueBatch<B, T, View> {
    fn partitions(&self) -> usize {
        self.share.len()
    }

    fn records(&self, partition: usize) -> usize {
        self.bounds(partition).len()
    }

    fn source_partitions(&self) -> Vec<SourcePartition> {
        vec![SourcePartition::ordered("", true)]
    }
}

impl<F: Feed<Value: Send + Sync>, View: Clone + Send + Sync> Input for Values<F, View> {
    type Batch = ValueBatch<F::Values, F::Value, View>;

    const SPREAD: bool = F::SPREAD;

    fn open(&mut self, run: &Run, position: Option<Saved>) -> Result<()> {
        self.feed.open(run, position)
    }

    fn next_batch(&mut self, request: &Request) -> Result<Self::Batch> {
        let values = self.feed.next(request)?;
        Ok(self.batch(values))
    }

    fn is_caught_up(&self) -> bool {
        self.feed.is_caught_up()
    }

    fn seal(&mut self) -> bool {
        self.feed.seal()
    }

    fn put_back(&mut self, batch: Self::Batch) {
        batch.values.into_iter().for_each(|values| self.feed.put_back(values));
    }

    fn position(&self) -> Result<Saved> {
        self.feed.position()
    }

    fn merge(&self, mut positions: Vec<Saved>) -> Result<Saved> {
        positions.dedup();
        let differ = |_| Error::new("the processes of the cluster were not given the same batches");
        <[Saved; 1]>::try_from(positions).map(|[position]| position).map_err(differ)
    }

    fn checkpointed(&mut self, position: &Saved) -> Result<()> {
        self.feed.checkpointed(position)
    }

    fn range(&self, batch: &Self::Batch) -> Result<Option<Saved>> {
        batch.values.as_ref().map(|values| self.feed.range(values)).transpose()
    }

    fn replay(&mut self, range: &Saved) -> Result<Self::Batch> {
        let values = self.feed.replay(range)?;
        Ok(self.batch(Some(values)))
    }
}

impl<'b, T: Clone + Send + Sync, F: Feed<Value = T>> Source<'b, T> for Values<F, Cloned> {
    #[inline]
    fn read(
        batch: &'b Self::Batch,
        partition: usize,
        mut emit: impl FnMut(T),
        _: impl FnMut(DeadLetter),
    ) -> Result<()> {
        // `cloned().for_each` is compiled apart from the task, whose sums then cannot stay in registers.
        for value in batch.values(partition) {
            emit(value.clone());
        }
        Ok(())
    }
}

impl<'b, T: Send + Sync, F: Feed<Value = T>> Source<'b, &'b T> for Values<F, ByRef> {
    #[inline]
    fn read(
        batch: &'b Self::Batch,
        partition: usize,
        emit: impl FnMut(&'b T),
        _: impl FnMut(DeadLetter),
    ) -> Result<()> {
        batch.values(partition).iter().for_each(emit);
        Ok(())
    }
}

impl<'b, T: Deserialize<'b>, F: Feed<Value: Serialize + Send + Sync>> Source<'b, T> for Values<F, Borrowed> {
    fn read(
        batch: &'b Self::Batch,
        partition: usize,
        mut emit: impl FnMut(T),
        mut reject: impl FnMut(DeadLetter),
    ) -> Result<()> {
        const AT_ONCE: usize = 256;
        let (scratch, mut bytes, mut starts) = (batch.arena.scratch(), Vec::new(), [0; AT_ONCE]);
        for (values, first) in batch.values(partition).chunks(AT_ONCE).zip((0..).step_by(AT_ONCE)) {
            bytes.clear();
            for (value, start) in values.iter().zip(&mut starts) {
                *start = bytes.len();
                stored::write(value, &mut bytes)?;
            }
            let kept = scratch.bytes(&bytes);
            for ((value, &start), at) in values.iter().zip(&starts).zip(first..) {
                let json = || serde_json::to_vec(value).unwrap_or_default();
                match Reader::new(&kept[start..]).read() {
                    Ok(record) => emit(record),
                    Err(error) => reject(batch.bad(partition, at, error, &json())),
                }
            }
        }
        Ok(())
    }
}

impl<'b, T, F, D> Source<'b, T> for Values<F, Decoded<D>>
where
    F: Feed<Value: AsRef<str> + Send + Sync>,
    D: Decode<'b, T> + Clone + Send + Sync,
{
    #[inline]
    fn read(
        batch: &'b Self::Batch,
        partition: usize,
        mut emit: impl FnMut(T),
        mut reject: impl FnMut(DeadLetter),
    ) -> Result<()> {
        let scratch = batch.arena.scratch();
        for (at, text) in batch.values(partition).iter().map(AsRef::as_ref).enumerate() {
            match batch.view.0.decode_text(text, &scratch) {
                Ok(record) => emit(record),
                Err(error) => reject(batch.bad(partition, at, error, text.as_bytes())),
            }
        }
        Ok(())
    }
}
