//! Runs a stage as a task per partition, on the run's thread pool.

use rayon::prelude::*;

use super::failure::{OrRaise, catch};
use super::{Pass, Rdd};

/// Runs `task` on each input and returns the results in order. Of several failures, the first in order is raised.
pub(crate) fn each<I: Send, T: Send>(inputs: Vec<I>, task: impl Fn(I) -> T + Sync) -> Vec<T> {
    if inputs.len() <= 1 {
        return inputs.into_iter().map(task).collect();
    }
    let results: Vec<_> = inputs.into_par_iter().with_max_len(1).map(|input| catch(|| task(input))).collect();
    results.into_iter().map(OrRaise::or_raise).collect()
}

/// Prepares `rdd`, and runs `task` on the number of each partition.
pub(crate) fn each_partition<T: Send>(rdd: &impl Rdd, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    each((0..rdd.prepare()).collect(), task)
}

/// One prepared partition's records.
pub(crate) fn records<R: Rdd>(rdd: &R, partition: usize, pass: Pass) -> Vec<R::Item> {
    let mut records = Vec::new();
    rdd.run(partition, pass, |record| records.push(record));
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
