//! What windows can work out of their records, in little space: counts, means, quantiles, distinct counts and top k.
//!
//! The declared type of a window's stream chooses the aggregate, and its results are the aggregates themselves.
//!
//! ```
//! use streaming_core::aggregate::{Aggregate, Distinct, Mean};
//!
//! let mut both = <(Mean, Distinct)>::default();
//! for (millis, client) in [(10, "ann"), (30, "bob"), (20, "ann")] {
//!     both.add((millis, client));
//! }
//! assert_eq!((both.0.get(), both.1.get()), (20.0, 2));
//! ```

mod deferred;
mod exact;
mod sketches;
mod ties;

pub use self::exact::{Count, Max, Mean, Min, Sum, TopK};
pub use self::sketches::{Distinct, Frequent, Quantiles};
pub use self::ties::{MaxBy, MinBy};

/// A summary of values of type `T`. To be kept in a window it must also be `Clone`, `Serialize` and `Deserialize`.
///
/// Values are added to several partial summaries, which are then merged, so neither should depend on order.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an aggregate of `{T}`",
    label = "the window adds each `{T}` to a `{Self}`",
    note = "a tuple of aggregates takes a tuple with a value for each, and `MaxBy` and `MinBy` take `(score, item)`",
    note = "for a type of your own, implement `Aggregate<{T}>`"
)]
pub trait Aggregate<T>: Default {
    /// Takes in one value.
    fn add(&mut self, value: T);

    /// Takes in all that `other` has.
    fn merge(&mut self, other: Self);
}

/// All the values.
impl<T> Aggregate<T> for Vec<T> {
    #[inline]
    fn add(&mut self, value: T) {
        self.push(value);
    }

    fn merge(&mut self, mut other: Self) {
        self.append(&mut other);
    }
}

macro_rules! tuples {
    ($(($($aggregate:ident $value:ident $at:tt),*))*) => {$(
        /// Each aggregate takes the value in its place.
        impl<$($value, $aggregate: Aggregate<$value>),*> Aggregate<($($value,)*)> for ($($aggregate,)*) {
            #[inline]
            fn add(&mut self, values: ($($value,)*)) {
                $(self.$at.add(values.$at);)*
            }

            fn merge(&mut self, other: Self) {
                $(self.$at.merge(other.$at);)*
            }
        }
    )*};
}

tuples! {
    (A T 0, B U 1)
    (A T 0, B U 1, C V 2)
    (A T 0, B U 1, C V 2, D W 3)
    (A T 0, B U 1, C V 2, D W 3, E X 4)
    (A T 0, B U 1, C V 2, D W 3, E X 4, F Y 5)
}

/// What [`Mean`] and [`Quantiles`] take: any number, or a `bool` as 0 or 1.
pub trait Number {
    /// The nearest float.
    fn float(self) -> f64;
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Number for $number {
            #[inline]
            fn float(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

impl Number for bool {
    #[inline]
    fn float(self) -> f64 {
        self.into()
    }
}
