//! Runs a stage as a task per partition, on the run's thread pool.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::failure::{OrRaise, catch};
use super::{Pass, Rdd};

/// The longest that a thread with nothing to do stays awake. Waking one can take as long as a whole task.
const LONGEST_VIGIL: Duration = Duration::from_micros(500);
/// About what the driver does by itself between two stages of a small batch.
const SHORTEST_VIGIL: Duration = Duration::from_micros(60);

/// Runs `task` on each input and returns the results in order. Of several failures, the first in order is raised.
pub(crate) fn each<I: Send, T: Send>(inputs: Vec<I>, task: impl Fn(I) -> T + Sync) -> Vec<T> {
    let task = |input| apart(&task, input);
    let (tasks, helpers) = (inputs.len(), inputs.len().min(rayon::current_num_threads()).saturating_sub(1));
    if helpers == 0 {
        return inputs.into_iter().map(task).collect();
    }
    let slots: Vec<_> = inputs.into_iter().map(|input| Mutex::new((Some(input), None))).collect();
    let first_failed = AtomicUsize::new(usize::MAX);
    // Returns until when the thread should stay awake: for about as long again as it worked, so an idle job stays idle.
    let work = || {
        let started = Instant::now();
        for number in preferred_order(tasks).filter(|&number| number < first_failed.load(Ordering::Relaxed)) {
            let Ok(mut slot) = slots[number].try_lock() else { continue };
            let Some(input) = slot.0.take() else { continue };
            slot.1 = Some(catch(|| task(input)).inspect_err(|_| _ = first_failed.fetch_min(number, Ordering::Relaxed)));
        }
        Instant::now() + started.elapsed().clamp(SHORTEST_VIGIL, LONGEST_VIGIL)
    };
    let at_work = AtomicUsize::new(0);
    let help = |_: &rayon::Scope<'_>| {
        at_work.fetch_add(1, Ordering::Relaxed);
        stay_awake(work());
        at_work.fetch_sub(1, Ordering::Relaxed);
    };
    rayon::in_place_scope(|scope| {
        (0..helpers).for_each(|_| scope.spawn(help));
        let until = work();
        while at_work.load(Ordering::Relaxed) > 0 && Instant::now() < until {
            thread::yield_now();
        }
    });
    let results = slots.into_iter().filter_map(|slot| slot.into_inner().unwrap_or_else(PoisonError::into_inner).1);
    results.map(OrRaise::or_raise).collect()
}

/// Keeps a task's code in one copy, into which all that only it calls is inlined.
#[inline(never)]
fn apart<I, T>(task: &impl Fn(I) -> T, input: I) -> T {
    task(input)
}

/// This thread's own share of the tasks, and then the others' from their ends. The share is the same in every batch,
/// so a key group's state tends to stay in one core's cache.
fn preferred_order(tasks: usize) -> impl Iterator<Item = usize> {
    let (thread, threads) = (rayon::current_thread_index().unwrap_or(0), rayon::current_num_threads());
    let (start, end) = (tasks * thread / threads, tasks * (thread + 1) / threads);
    (start..end).chain((0..start).rev()).chain((end..tasks).rev())
}

/// Has this thread look out for the next stage's tasks, once it is free.
fn stay_awake(until: Instant) {
    let this = rayon::current_thread_index();
    rayon::spawn(move || {
        while rayon::current_thread_index() == this
            && Instant::now() < until
            && rayon::yield_now() == Some(rayon::Yield::Idle)
        {
            thread::yield_now();
        }
    });
}

/// Prepares `rdd`, and runs `task` on the number of each partition.
pub(crate) fn each_partition<T: Send>(rdd: &impl Rdd, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    each((0..rdd.prepare()).collect(), task)
}

/// One prepared partition's records.
pub(crate) fn records<R: Rdd>(rdd: &R, partition: usize, pass: Pass) -> Vec<R::Item> {
    listed(rdd.size_hint(partition), |records| rdd.run(partition, pass, |record| records.push(record)))
}

/// The list that `fill` makes, of about so many records.
#[inline(always)]
pub(crate) fn listed<T>(expected: usize, fill: impl FnOnce(&mut Vec<T>)) -> Vec<T> {
    let mut records = room_for(expected);
    fill(&mut records);
    fitted(records)
}

/// An empty list for about so many records. The room is bounded, since a filter may drop nearly all of them.
pub(crate) fn room_for<T>(expected: usize) -> Vec<T> {
    Vec::with_capacity(expected.min((8 << 20) / size_of::<T>().max(1)))
}

/// The list, with no more spare room than if it had grown.
pub(crate) fn fitted<T>(mut records: Vec<T>) -> Vec<T> {
    records.shrink_to(records.len().saturating_mul(2));
    records
}

/// Every partition's records.
pub(crate) fn partitions<R: Rdd<Item: Send>>(rdd: &R, pass: Pass) -> Vec<Vec<R::Item>> {
    each_partition(rdd, |partition| records(rdd, partition, pass))
}

/// The partitions' records in one list.
pub(crate) fn concat<T>(partitions: Vec<Vec<T>>) -> Vec<T> {
    let mut partitions = partitions.into_iter();
    let mut all = partitions.next().unwrap_or_default();
    all.reserve_exact(partitions.as_slice().iter().map(Vec::len).sum());
    partitions.for_each(|mut records| all.append(&mut records));
    all
}
