//! The step that starts a new stage: every shuffle, cache, window and state is one.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::failure::raise;
use super::map_side::MapSide;
use super::work::Work;
use super::{Data, Operator, Pass, Place, Rdd, step_line, tasks};
use crate::Error;
use crate::event_time::{Origins, Watermark};

/// When this stage is prepared, `map_side` runs the parent's, and `split` makes an input per partition of the result.
/// `work` turns an input into records once, inside the first task that asks for them, so that they are still in that
/// core's cache.
pub(crate) fn stage<T, M: MapSide<T>, I: Send, O: IntoIterator<Item: Data>>(
    name: &'static str,
    map_side: M,
    split: impl FnOnce(M::Output) -> Vec<I> + Send,
    work: impl Fn(I) -> O + Send + Sync,
) -> impl Operator<T, Item = O::Item> {
    sized_stage(name, map_side, split, unknown_size::<I>, work)
}

pub(crate) fn unknown_size<I>(_: &I) -> usize {
    0
}

/// The same for any [`Work`], where `size` tells about how many records an input will give.
pub(crate) fn sized_stage<T, M: MapSide<T>, I: Send, W: Work<I, Item: Data>>(
    name: &'static str,
    map_side: M,
    split: impl FnOnce(M::Output) -> Vec<I> + Send,
    size: impl Fn(&I) -> usize + Send,
    work: W,
) -> impl Operator<T, Item = W::Item> {
    Stage {
        name,
        parent: (),
        start: Mutex::new(Some((map_side, split, size))),
        work,
        partitions: OnceLock::new(),
        watermark: OnceLock::new(),
    }
}

/// A stage whose records are all known once it is prepared.
pub(crate) fn computed<T, M: MapSide<T>, U: Data>(
    name: &'static str,
    map_side: M,
    split: impl FnOnce(M::Output) -> Vec<Vec<U>> + Send,
) -> impl Operator<T, Item = U> {
    sized_stage(name, map_side, split, Vec::len, std::convert::identity)
}

/// An RDD of the given records, in their order.
pub fn parallelize<T: Data>(records: impl IntoIterator<Item = T>) -> impl Rdd<Item = T> {
    let records: Vec<T> = records.into_iter().collect();
    computed("parallelize", super::map_side::Partitions, |_| slices(records)).apply(Nothing)
}

/// How many records make a task worth its while, and few enough to keep all cores busy.
const RECORDS_PER_TASK: usize = 1 << 17;

/// How many partitions to make of so many records.
pub(crate) fn partitions_for(records: usize) -> usize {
    // An even number suits any even number of cores.
    if records < RECORDS_PER_TASK / 32 { 1 } else { records.div_ceil(RECORDS_PER_TASK).next_multiple_of(2) }
}

/// Cuts records into as many consecutive partitions as suits their number.
pub(crate) fn slices<T>(records: Vec<T>) -> Vec<Vec<T>> {
    let partitions = partitions_for(records.len());
    even_slices(vec![records], partitions).into_iter().map(tasks::concat).collect()
}

/// Cuts the parts' records evenly. Each slice stays in pieces, since joining them would copy every record.
pub(crate) fn even_slices<T>(parts: Vec<Vec<T>>, partitions: usize) -> Vec<Vec<Vec<T>>> {
    let (total, mut slices) = (parts.iter().map(Vec::len).sum(), Vec::from_iter((0..partitions).map(|_| Vec::new())));
    parts.into_iter().fold(0, |before, records| {
        let after = before + records.len();
        slice(records, before, total, partitions).for_each(|(at, piece)| slices[at].push(piece));
        after
    });
    slices
}

/// Cuts `records`, which come after `before` others, where `total` records are cut evenly. Gives each slice's number.
pub(crate) fn slice<T>(
    mut records: Vec<T>,
    before: usize,
    total: usize,
    partitions: usize,
) -> impl Iterator<Item = (usize, Vec<T>)> {
    std::iter::from_fn(move || {
        let at = (before + records.len().checked_sub(1)?) * partitions / total;
        let start = (total * at).div_ceil(partitions).saturating_sub(before);
        Some((at, if start == 0 { std::mem::take(&mut records) } else { records.split_off(start) }))
    })
}

struct Stage<R, M, S, Z, W, I, T> {
    name: &'static str,
    parent: R,
    start: Mutex<Option<(M, S, Z)>>,
    work: W,
    partitions: OnceLock<Vec<Slot<I, T>>>,
    /// Kept, since a stream that is used twice would double the calls for it.
    watermark: OnceLock<Option<Watermark>>,
}

struct Slot<I, T> {
    size: usize,
    partition: Mutex<Partition<I, T>>,
}

enum Partition<I, T> {
    Waiting(I),
    Kept(Arc<Vec<T>>),
    Gone,
}

impl<P, M: MapSide<P>, S, Z, W, I: Send, T: Data> Operator<P> for Stage<(), M, S, Z, W, I, T>
where
    S: FnOnce(M::Output) -> Vec<I> + Send,
    Z: Fn(&I) -> usize + Send,
    W: Work<I, Item = T>,
{
    type Item = T;

    fn apply(self, parent: impl Rdd<Item = P>) -> impl Rdd<Item = T> {
        let Self { name, start, work, partitions, watermark, .. } = self;
        Stage { name, parent, start, work, partitions, watermark }
    }
}

impl<R: Rdd, M: MapSide<R::Item>, S: FnOnce(M::Output) -> Vec<I>, Z: Fn(&I) -> usize, W, I, T>
    Stage<R, M, S, Z, W, I, T>
{
    fn partitions(&self) -> &[Slot<I, T>] {
        self.partitions.get_or_init(|| {
            let (map_side, split, size) = lock(&self.start).take().unwrap_or_else(|| failed_before());
            let slot = |input| Slot { size: size(&input), partition: Mutex::new(Partition::Waiting(input)) };
            split(map_side.run(&self.parent)).into_iter().map(slot).collect()
        })
    }
}

impl<R: Rdd, M: MapSide<R::Item>, S, Z, W, I: Send, T: Data> Rdd for Stage<R, M, S, Z, W, I, T>
where
    S: FnOnce(M::Output) -> Vec<I> + Send,
    Z: Fn(&I) -> usize + Send,
    W: Work<I, Item = T>,
{
    type Item = T;

    fn prepare(&self) -> usize {
        self.partitions().len()
    }

    #[inline]
    fn run(&self, partition: usize, pass: Pass, mut emit: impl FnMut(T)) {
        let Slot { size, partition } = &self.partitions()[partition];
        let mut slot = lock(partition);
        let mut records = match (std::mem::replace(&mut *slot, Partition::Gone), pass) {
            (Partition::Waiting(input), Pass::Discard) => return self.work.discard(input),
            (Partition::Waiting(input), Pass::Last) if !W::has_list() => return self.work.push(input, emit),
            (Partition::Waiting(input), _) => Arc::new(self.work.list(input, *size)),
            (Partition::Kept(_) | Partition::Gone, Pass::Discard) => return,
            (Partition::Kept(records), _) => records,
            (Partition::Gone, _) => failed_before(),
        };
        if pass == Pass::Again {
            *slot = Partition::Kept(Arc::clone(&records));
        }
        drop(slot);
        // One loop for all lists, since the steps that follow are inlined only if they are called in one place.
        let mut moved = Arc::get_mut(&mut records).map(std::mem::take).unwrap_or_default().into_iter();
        let mut cloned = records.iter().cloned();
        while let Some(record) = moved.next().or_else(|| cloned.next()) {
            emit(record);
        }
    }

    fn size_hint(&self, partition: usize) -> usize {
        self.partitions()[partition].size
    }

    fn describe(&self, stage: usize, lines: &mut Vec<String>) {
        lines.push(step_line(stage, self.name));
        self.parent.describe(stage + 1, lines);
    }

    fn watermark(&self) -> Option<Watermark> {
        self.watermark.get_or_init(|| self.parent.watermark()).clone()
    }

    /// The macro lets only stages that keep their parent's partitions come before `event_time`.
    fn origins(&self) -> Origins {
        self.parent.origins()
    }

    fn place(&self, partition: usize) -> Place {
        if M::DEALS { Place::dealt(partition, self.prepare()) } else { self.parent.place(partition) }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|_| failed_before())
}

/// Reached only if a user's code caught the first failure and carried on.
#[cold]
fn failed_before() -> ! {
    raise(Error::new("an earlier action on this RDD failed, and its records are lost"))
}

/// The parent of a stage that has none.
struct Nothing;

impl Rdd for Nothing {
    type Item = ();

    fn prepare(&self) -> usize {
        0
    }

    fn run(&self, _: usize, _: Pass, _: impl FnMut(())) {}

    fn size_hint(&self, _: usize) -> usize {
        0
    }

    fn describe(&self, _: usize, _: &mut Vec<String>) {}

    untimed!();
}
