//! The aggregates whose results are exact.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::{Aggregate, Number};

/// How many values there were, of any type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count(pub u64);

impl<T> Aggregate<T> for Count {
    #[inline]
    fn add(&mut self, _: T) {
        self.0 += 1;
    }

    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// The sum of the values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sum<T>(pub T);

impl<T: AddAssign + Default> Aggregate<T> for Sum<T> {
    #[inline]
    fn add(&mut self, value: T) {
        self.0 += value;
    }

    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// The mean of numbers, or the share of `bool`s that are true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mean {
    sum: f64,
    count: u64,
}

impl Mean {
    /// The mean, which is NaN if there were no values.
    pub fn get(&self) -> f64 {
        self.sum / self.count as f64
    }

    /// How many values there were.
    pub fn count(&self) -> u64 {
        self.count
    }
}

impl<T: Number> Aggregate<T> for Mean {
    #[inline]
    fn add(&mut self, value: T) {
        (self.sum, self.count) = (self.sum + value.float(), self.count + 1);
    }

    fn merge(&mut self, other: Self) {
        (self.sum, self.count) = (self.sum + other.sum, self.count + other.count);
    }
}

macro_rules! extreme {
    ($(#[$doc:meta])* $name:ident, $beats:tt) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $name<T>(pub Option<T>);

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self(None)
            }
        }

        impl<T: PartialOrd> Aggregate<T> for $name<T> {
            #[inline]
            fn add(&mut self, value: T) {
                if self.0.as_ref().map_or_else(|| value.partial_cmp(&value).is_some(), |best| value $beats *best) {
                    self.0 = Some(value);
                }
            }

            fn merge(&mut self, other: Self) {
                other.0.into_iter().for_each(|value| self.add(value));
            }
        }
    };
}

extreme! {
    /// The least value. NaN is left out.
    Min, <
}

extreme! {
    /// The greatest value. NaN is left out.
    Max, >
}

/// The `K` greatest values. To rank by a score, add `(score, item)`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopK<T, const K: usize>(Vec<T>);

impl<T, const K: usize> TopK<T, K> {
    /// The values, greatest first.
    pub fn get(&self) -> &[T] {
        &self.0
    }
}

impl<T, const K: usize> Default for TopK<T, K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// Greatest first.
impl<T, const K: usize> IntoIterator for TopK<T, K> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<T: Ord, const K: usize> Aggregate<T> for TopK<T, K> {
    #[inline]
    fn add(&mut self, value: T) {
        if self.0.len() < K || self.0.last().is_some_and(|least| value > *least) {
            if self.0.is_empty() {
                self.0.reserve_exact(K.min(15) + 1);
            }
            self.0.insert(self.0.partition_point(|kept| *kept >= value), value);
            self.0.truncate(K);
        }
    }

    fn merge(&mut self, mut other: Self) {
        if let Some(least) = self.0.last().filter(|_| self.0.len() == K) {
            other.0.truncate(other.0.partition_point(|value| value > least));
        }
        self.0.append(&mut other.0);
        self.0.sort_by(|a, b| b.cmp(a));
        self.0.truncate(K);
    }
}
