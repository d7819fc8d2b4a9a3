//! The aggregates that estimate, in bounded space. Each is a sketch of Apache DataSketches.

use std::fmt::{self, Debug};
use std::hash::Hash;

use datasketches::ddsketch::{DatadogDeserializer, DdSketch, StoreKind};
use datasketches::error::Error;
use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use datasketches::hll::{HllSketch, HllType, HllUnion};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::{Aggregate, Number};

/// The quantiles of numbers, each within 1% of its true value (a DDSketch). NaN and infinities are left out.
#[derive(Clone)]
pub struct Quantiles(Box<DdSketch>);

impl Quantiles {
    /// The least value that this share of the values does not exceed, such as `0.99`, as SQL's `percentile_disc` gives.
    /// It is NaN if there were none, or if the share is not from 0 to 1.
    pub fn get(&self, share: f64) -> f64 {
        // The sketch rounds its rank down, which would hide the largest of a few values.
        let values = self.0.total_weight() as f64;
        let place = (share * values * (1.0 - f64::EPSILON)).ceil();
        let rank = if share > 0.0 && share < 1.0 { ((place - 0.5) / (values - 1.0)).clamp(0.0, 1.0) } else { share };
        self.0.quantile(rank).ok().flatten().unwrap_or(f64::NAN)
    }

    fn write(&self) -> Result<Vec<u8>, Error> {
        // The crate's own format may yet change.
        self.0.serialize_datadog_binary()
    }

    fn read(bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self(Box::new(DdSketch::deserialize_with(bytes, DatadogDeserializer::binary(StoreKind::default()))?)))
    }
}

impl Default for Quantiles {
    fn default() -> Self {
        Self(Box::new(DdSketch::new(0.01).expect("the accuracy is valid")))
    }
}

impl<T: Number> Aggregate<T> for Quantiles {
    #[inline]
    fn add(&mut self, value: T) {
        self.0.update(value.float());
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(&other.0).expect("all sketches have one accuracy");
    }
}

impl Debug for Quantiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Quantiles").field("p50", &self.get(0.5)).field("p99", &self.get(0.99)).finish()
    }
}

/// How many different values there were (a HyperLogLog of at most 4 KiB). Up to a few hundred it is all but exact, and
/// past that its standard error is 1.6%.
#[derive(Clone)]
pub struct Distinct(Box<HllUnion>);

impl Distinct {
    /// The estimate, which does not depend on the order of the values.
    pub fn get(&self) -> u64 {
        self.0.composite_estimate().round() as u64
    }

    fn write(&self) -> Result<Vec<u8>, Error> {
        Ok(self.0.serialize(HllType::Hll8))
    }

    fn read(bytes: &[u8]) -> Result<Self, Error> {
        let mut distinct = Self::default();
        distinct.0.update(&HllSketch::deserialize(bytes)?);
        Ok(distinct)
    }
}

impl Default for Distinct {
    fn default() -> Self {
        Self(Box::new(HllUnion::new(12).expect("the size is valid")))
    }
}

impl<T: Hash> Aggregate<T> for Distinct {
    #[inline]
    fn add(&mut self, value: T) {
        self.0.update_value(value);
    }

    fn merge(&mut self, other: Self) {
        self.0.update(&other.0.to_sketch(HllType::Hll8));
    }
}

impl Debug for Distinct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Distinct").field(&self.get()).finish()
    }
}

/// The most frequent texts, where there are too many different ones to count each (a Misra-Gries sketch).
///
/// Up to 768 different texts it is exact. Past that a count may be too low by 0.35% of all values, and depends on where
/// batches are cut.
#[derive(Clone)]
pub struct Frequent(Box<FrequentItemsSketch<String>>);

impl Frequent {
    /// The `k` most frequent texts, with the least that each one's count can be, most frequent first.
    pub fn top(&self, k: usize) -> Vec<(String, u64)> {
        let rows = self.0.frequent_items_with_threshold(ErrorType::NoFalseNegatives, 0);
        let mut top: Vec<_> = rows.iter().map(|row| (row.item(), row.lower_bound())).collect();
        top.sort_unstable_by_key(|&(text, count)| (std::cmp::Reverse(count), text));
        top.into_iter().take(k).map(|(text, count)| (text.clone(), count)).collect()
    }

    fn write(&self) -> Result<Vec<u8>, Error> {
        Ok(FrequentItemsSketch::serialize(&self.0))
    }

    fn read(bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self(Box::new(FrequentItemsSketch::deserialize(bytes)?)))
    }
}

impl Default for Frequent {
    fn default() -> Self {
        Self(Box::new(FrequentItemsSketch::new(1024).expect("the size is valid")))
    }
}

impl<T: AsRef<str>> Aggregate<T> for Frequent {
    #[inline]
    fn add(&mut self, value: T) {
        self.0.update_ref(value.as_ref());
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(&other.0);
    }
}

impl Debug for Frequent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Frequent").field(&self.top(10)).finish()
    }
}

/// A sketch is stored as its bytes under its name, so that a checkpoint tells one kind from another.
macro_rules! stored_as_bytes {
    ($($sketch:ident $field:ident)*) => {$(
        const _: () = {
            #[derive(Serialize, Deserialize)]
            struct Stored {
                $field: Vec<u8>,
            }

            impl Serialize for $sketch {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    Stored { $field: self.write().map_err(ser::Error::custom)? }.serialize(serializer)
                }
            }

            impl<'de> Deserialize<'de> for $sketch {
                fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    match Stored::deserialize(deserializer)?.$field.as_slice() {
                        // What a checkpoint learns a type's shape with.
                        [] => Ok(Self::default()),
                        bytes => Self::read(bytes).map_err(de::Error::custom),
                    }
                }
            }
        };
    )*};
}

stored_as_bytes!(Quantiles ddsketch Distinct hyperloglog Frequent frequent_items);
