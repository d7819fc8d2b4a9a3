//! One batch of one stream: a lineage of lazy steps, which actions cut into stages and tasks.
//!
//! Narrow steps push each record into the next one's closure, so a stage compiles to one loop. Users meet RDDs in
//! `foreach_rdd` and `transform`, through [`Transformations`], [`KeyedTransformations`] and [`Actions`].

/// Implements the hidden methods of [`Rdd`] for a step that has its parent's partitions and watermark.
macro_rules! forward_time {
    ($this:ident => $parent:expr) => {
        fn watermark(&$this) -> Option<$crate::event_time::Watermark> {
            $crate::rdd::Rdd::watermark(&$parent)
        }

        fn origins(&$this) -> $crate::event_time::Origins {
            $crate::rdd::Rdd::origins(&$parent)
        }

        fn place(&$this, partition: usize) -> $crate::rdd::Place {
            $crate::rdd::Rdd::place(&$parent, partition)
        }
    };
}

/// The same, for a step that is all in process 0, with no event time and no order of source partitions.
macro_rules! untimed {
    () => {
        fn watermark(&self) -> Option<$crate::event_time::Watermark> {
            None
        }

        fn origins(&self) -> $crate::event_time::Origins {
            $crate::event_time::Origins::default()
        }

        fn place(&self, _: usize) -> $crate::rdd::Place {
            $crate::rdd::Place::default()
        }
    };
}

pub(crate) use forward_time;

mod actions;
mod blocks;
pub(crate) mod cache;
pub(crate) mod digest;
pub(crate) mod exchange;
pub(crate) mod failure;
pub(crate) mod keyed_steps;
mod keyed_transformations;
pub(crate) mod leader;
pub(crate) mod map_side;
pub(crate) mod narrow;
mod operator;
pub(crate) mod place;
mod portable;
pub(crate) mod shuffle;
pub(crate) mod stage;
pub(crate) mod steps;
pub(crate) mod sum;
pub(crate) mod table;
pub(crate) mod tasks;
pub(crate) mod timing;
mod transformations;
mod union;
pub(crate) mod values_by_key;
pub(crate) mod work;

use std::hash::Hash;
use std::sync::Arc;

pub use self::actions::Actions;
pub(crate) use self::actions::merged;
pub(crate) use self::cache::prefetch;
pub use self::keyed_transformations::KeyedTransformations;
pub(crate) use self::operator::Operator;
pub(crate) use self::place::Place;
pub use self::portable::Portable;
pub use self::stage::parallelize;
pub use self::transformations::Transformations;
use crate::event_time::{Origins, Watermark};

/// The records of one batch, in partitions, not yet computed.
///
/// These methods are the engine's side. Pipelines use [`Transformations`], [`KeyedTransformations`] and [`Actions`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an RDD",
    label = "an RDD is needed here",
    note = "`parallelize(..)` makes an RDD of a `Vec` or an iterator"
)]
#[must_use = "an RDD does nothing until an action, such as `count` or `foreach`, runs it"]
pub trait Rdd: Send + Sync + Sized {
    /// The type of the records.
    type Item;

    /// Runs the stages before this one, unless they have run, and returns the number of partitions.
    fn prepare(&self) -> usize;

    /// Passes a prepared partition's records to `emit`, in order.
    ///
    /// A step that wraps `emit` moves it into its closure. A borrow would cost each record a pointer to follow.
    fn run(&self, partition: usize, pass: Pass, emit: impl FnMut(Self::Item));

    /// About how many records a prepared partition holds, to size buffers by; 0 if that is unknown.
    fn size_hint(&self, partition: usize) -> usize;

    /// Adds a line for this step, and those before it, indented by `stage`.
    fn describe(&self, stage: usize, lines: &mut Vec<String>);

    /// If the records have event time, how far it has come with this batch. It prepares what it must to tell.
    #[doc(hidden)]
    fn watermark(&self) -> Option<Watermark>;

    /// The source partitions behind a prepared RDD, if no step has mixed them.
    #[doc(hidden)]
    fn origins(&self) -> Origins;

    /// Where a prepared partition stands among those of all processes.
    #[doc(hidden)]
    fn place(&self, partition: usize) -> Place;
}

/// Whether a partition will be asked for again, which decides if computed records are moved or kept and cloned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// It may be asked for again.
    Again,
    /// It will not be.
    Last,
    /// It will not be, and only its effect on state is wanted.
    Discard,
}

/// Implements [`Rdd`] for a handle that several consumers may hold.
macro_rules! shared_handle {
    ($handle:ty) => {
        impl<R: Rdd> Rdd for $handle {
            type Item = R::Item;

            forward_time!(self => **self);

            fn prepare(&self) -> usize {
                R::prepare(self)
            }

            #[inline]
            fn run(&self, partition: usize, _: Pass, emit: impl FnMut(R::Item)) {
                R::run(self, partition, Pass::Again, emit);
            }

            fn size_hint(&self, partition: usize) -> usize {
                R::size_hint(self, partition)
            }

            fn describe(&self, stage: usize, lines: &mut Vec<String>) {
                R::describe(self, stage, lines);
            }
        }
    };
}

shared_handle!(&R);
shared_handle!(Arc<R>);

pub(crate) fn step_line(stage: usize, text: impl std::fmt::Display) -> String {
    format!("{:indent$}{text}", "", indent = 2 * stage)
}

/// A record that can wait between two stages.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be held between tasks",
    label = "these records are shuffled, cached or used twice",
    note = "the type must be `Clone`, `Send` and `Sync`: add `#[derive(Clone)]`, and use `Arc` in place of `Rc`"
)]
pub trait Data: Clone + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Sync> Data for T {}

/// A type that records can be grouped by.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "records are grouped by `{Self}` here",
    note = "a key must be `Hash`, `Eq` and `Clone`: derive them, or turn a float into an integer first"
)]
pub trait Key: Hash + Eq + Clone + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<T: Hash + Eq + Clone + Send + Sync> Key for T {}

/// A record of a key and a value.
#[diagnostic::on_unimplemented(
    message = "this operator needs `(key, value)` pairs, but the records are `{Self}`",
    label = "needs pairs",
    note = "make pairs first, with `.key_by(..)` or `.map(|record| (key, value))`"
)]
pub trait Pair {
    /// The first half.
    type Key;
    /// The second half.
    type Value;

    /// Both halves.
    fn split(self) -> (Self::Key, Self::Value);
}

#[diagnostic::do_not_recommend]
impl<K, V> Pair for (K, V) {
    type Key = K;
    type Value = V;

    #[inline]
    fn split(self) -> (K, V) {
        self
    }
}

/// Holds only for the same type, and exists for its message.
#[diagnostic::on_unimplemented(
    message = "the two sides have different keys: `{K}` on the left and `{Self}` on the right",
    label = "keyed by `{Self}`",
    note = "`map` one side to the other's key type"
)]
pub trait SameKey<K> {
    /// The key itself.
    fn same(self) -> K;
}

#[diagnostic::do_not_recommend]
impl<K> SameKey<K> for K {
    #[inline]
    fn same(self) -> K {
        self
    }
}
