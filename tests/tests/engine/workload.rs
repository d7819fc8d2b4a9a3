//! Seeded input, in the shapes that take different paths through shuffles and state.

use std::collections::BTreeMap;

use rand::prelude::*;
use serde::{Deserialize, Serialize};

pub type Batch = Vec<(String, u32)>;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// A handful of keys.
    Few,
    /// Most keys last a batch or two, so tables keep dropping keys and moving the rest.
    Churn,
    /// Frequent keys, and more rare ones than a map task combines.
    LongTail,
    /// So few repeats that map tasks give up combining.
    Distinct,
}

impl Shape {
    pub fn batch(self, number: usize, random: &mut StdRng) -> Batch {
        let records = match self {
            Self::Few | Self::Churn if random.random_ratio(1, 4) => 0,
            Self::Few => random.random_range(1..12),
            Self::Churn => random.random_range(1..500),
            Self::LongTail => 24_000,
            Self::Distinct => 9000,
        };
        let mut record = || {
            let id = match self {
                Self::Few => random.random_range(0..5),
                Self::Churn | Self::LongTail if random.random_ratio(1, 6) => random.random_range(0..60),
                Self::Churn => number * 300 + random.random_range(0..500),
                Self::LongTail => random.random_range(0..200_000),
                Self::Distinct => random.random_range(0..100_000),
            };
            (key(id), random.random_range(0..1000))
        };
        (0..records).map(|_| record()).collect()
    }

    pub fn batches(self, count: usize, random: &mut StdRng) -> Vec<Batch> {
        (0..count).map(|number| self.batch(number, random)).collect()
    }
}

/// From empty to well past what a table holds in place, and ending in the zeros that short keys are padded with.
pub fn key(id: usize) -> String {
    if id == 0 { String::new() } else { format!("{:\0<width$}", id / 2, width = id * 7 % 24) }
}

pub fn grouped<'a>(batches: impl IntoIterator<Item = &'a Batch>) -> BTreeMap<&'a str, Vec<u32>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    batches.into_iter().flatten().for_each(|(key, value)| groups.entry(key.as_str()).or_default().push(*value));
    groups
}

/// A struct key that borrows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place<'a> {
    pub name: &'a str,
    pub floor: Option<u8>,
}

impl<'a> Place<'a> {
    pub fn of(name: &'a str) -> Self {
        Self { name, floor: name.bytes().next().filter(|byte| byte % 2 == 0) }
    }
}

/// A hash of a list of values. Joining two is associative and not commutative, so any change of order shows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    hash: u64,
    scale: u64,
}

impl Digest {
    pub fn of(value: u32) -> Self {
        Self { hash: u64::from(value) + 1, scale: 0x9E37_79B9_7F4A_7C15 }
    }

    pub fn then(self, later: Self) -> Self {
        let hash = self.hash.wrapping_mul(later.scale).wrapping_add(later.hash);
        Self { hash, scale: self.scale.wrapping_mul(later.scale) }
    }

    pub fn of_all(values: &[u32]) -> Option<Self> {
        values.iter().copied().map(Self::of).reduce(Self::then)
    }
}

pub fn concat<T>(mut earlier: Vec<T>, later: Vec<T>) -> Vec<T> {
    earlier.extend(later);
    earlier
}
