//! A step that does not know its parent yet.
//!
//! A closure's type names every type parameter of the function it is written in. If that includes the parent RDD, the
//! lineage's type doubles with each step, and so does the time to compile it. So closures that an RDD holds are written
//! only in functions that return an [`Operator`], and know nothing but the types of records.

use super::Rdd;

/// Makes an RDD of any RDD of `T`.
pub trait Operator<T>: Sized {
    type Item;

    fn apply(self, parent: impl Rdd<Item = T>) -> impl Rdd<Item = Self::Item>;

    fn then<O: Operator<Self::Item>>(self, next: O) -> impl Operator<T, Item = O::Item> {
        Then(self, next)
    }
}

struct Then<A, B>(A, B);

impl<T, A: Operator<T>, B: Operator<A::Item>> Operator<T> for Then<A, B> {
    type Item = B::Item;

    fn apply(self, parent: impl Rdd<Item = T>) -> impl Rdd<Item = B::Item> {
        self.1.apply(self.0.apply(parent))
    }
}
