//! The aggregates that estimate, in bounded space. Each is a sketch of Apache DataSketches.

use std::fmt::{self, Debug};
use std::hash::Hash;

use datasketches::ddsketch::{DatadogDeserializer, DdSketch, StoreKind};
use datasketches::error::Error;
use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use datasketches::hll::{Coupon, HllSketch, HllType, HllUnion};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::deferred::{Deferred, Sketch};
use super::{Aggregate, Number};

/// The quantiles of numbers, each within 1% of its true value (a DDSketch). NaN and infinities are left out.
#[derive(Clone, Default)]
pub struct Quantiles(Deferred<DdSketch>);

impl Quantiles {
    /// The least value that this share of the values does not exceed, such as `0.99`, as SQL's `percentile_disc` gives.
    /// It is NaN if there were none, or if the share is not from 0 to 1.
    pub fn get(&self, share: f64) -> f64 {
        let sketch = self.0.sketch();
        // The sketch rounds its rank down, which would hide the largest of a few values.
        let values = sketch.total_weight() as f64;
        let place = (share * values * (1.0 - f64::EPSILON)).ceil();
        let rank = if share > 0.0 && share < 1.0 { ((place - 0.5) / (values - 1.0)).clamp(0.0, 1.0) } else { share };
        sketch.quantile(rank).ok().flatten().unwrap_or(f64::NAN)
    }

    fn write(&self) -> Result<Vec<u8>, Error> {
        // The crate's own format may yet change.
        self.0.sketch().serialize_datadog_binary()
    }

    fn read(bytes: &[u8]) -> Result<Self, Error> {
        let sketch = DdSketch::deserialize_with(bytes, DatadogDeserializer::binary(StoreKind::default()))?;
        Ok(Self(Deferred::Made(Box::new(sketch))))
    }
}

impl Sketch for DdSketch {
    type Value = f64;

    fn empty() -> Self {
        Self::new(0.01).expect("the accuracy is valid")
    }

    #[inline]
    fn add(&mut self, value: f64) {
        self.update(value);
    }

    fn merge(&mut self, other: &Self) {
        Self::merge(self, other).expect("all sketches have one accuracy");
    }
}

impl<T: Number> Aggregate<T> for Quantiles {
    #[inline]
    fn add(&mut self, value: T) {
        self.0.add(value.float());
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}

impl Debug for Quantiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Quantiles").field("p50", &self.get(0.5)).field("p99", &self.get(0.99)).finish()
    }
}

/// How many different values there were (a HyperLogLog of at most 4 KiB). Up to a few hundred it is all but exact, and
/// past that its standard error is 1.6%.
#[derive(Clone, Default)]
pub struct Distinct(Deferred<HllSketch>);

impl Distinct {
    /// The estimate, which does not depend on the order of the values.
    pub fn get(&self) -> u64 {
        self.0.sketch().composite_estimate().round() as u64
    }

    fn write(&self) -> Result<Vec<u8>, Error> {
        Ok(self.0.sketch().serialize())
    }

    fn read(bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self(Deferred::Made(Box::new(HllSketch::deserialize(bytes)?))))
    }
}

impl Sketch for HllSketch {
    type Value = Coupon;

    fn empty() -> Self {
        Self::new(12, HllType::Hll8).expect("the size is valid")
    }

    #[inline]
    fn add(&mut self, value: Coupon) {
        self.update_with_coupon(value);
    }

    fn merge(&mut self, other: &Self) {
        let mut union = HllUnion::new(self.lg_config_k()).expect("the size is valid");
        union.update(self);
        union.update(other);
        *self = union.to_sketch(HllType::Hll8);
    }
}

impl<T: Hash> Aggregate<T> for Distinct {
    #[inline]
    fn add(&mut self, value: T) {
        self.0.add(Coupon::from_value(value));
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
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
