//! How much memory key tables take, found without a pass over their keys.

use serde::Serialize;

use super::{Entry, KeyTable};
use crate::Saved;

/// How many values stand for all.
const SAMPLES: usize = 32;

impl<V> KeyTable<V> {
    /// What the table itself takes, without what its values own.
    pub fn footprint(&self) -> usize {
        self.index.bytes() + self.len * size_of::<Entry<V>>() + self.long_keys.capacity()
    }

    /// Some value that is neither among the oldest nor the newest.
    pub fn sample(&self) -> Option<&V> {
        (self.len / 2..self.len).take(8).find_map(|at| self.get(at))
    }
}

/// About what `count` values own outside themselves, going by the stored size of a few.
pub(crate) fn owned_bytes<'a, V: Serialize + 'a>(count: usize, values: impl Iterator<Item = &'a V>) -> usize {
    let values = values.take(if std::mem::needs_drop::<V>() { SAMPLES } else { 0 });
    let sizes: Vec<_> = values.filter_map(|value| Some(Saved::new(value).ok()?.0.len())).collect();
    sizes.iter().sum::<usize>() * count / sizes.len().max(1)
}
