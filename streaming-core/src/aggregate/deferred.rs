//! Puts off making a sketch.
//!
//! Each task has a summary of its own for each key, often of a few values. Making and merging a sketch for those costs
//! many times what adding them to the window's does.

use std::borrow::Cow;
use std::mem;

/// A summary that comes out the same however its values are ordered and divided.
pub(super) trait Sketch: Clone {
    type Value: Copy;

    fn empty() -> Self;
    fn add(&mut self, value: Self::Value);
    fn merge(&mut self, other: &Self);
}

/// A sketch, or the few values that it would be made of.
#[derive(Clone)]
pub(super) enum Deferred<S: Sketch> {
    Values(Vec<S::Value>),
    Made(Box<S>),
}

impl<S: Sketch> Default for Deferred<S> {
    fn default() -> Self {
        Self::Values(Vec::new())
    }
}

impl<S: Sketch> Deferred<S> {
    /// So many take no more memory than their sketch.
    const MOST_VALUES: usize = 64;

    pub fn sketch(&self) -> Cow<'_, S> {
        match self {
            Self::Made(sketch) => Cow::Borrowed(sketch),
            Self::Values(values) => {
                let mut sketch = S::empty();
                values.iter().for_each(|&value| sketch.add(value));
                Cow::Owned(sketch)
            }
        }
    }

    #[inline]
    pub fn add(&mut self, value: S::Value) {
        match self {
            Self::Made(sketch) => sketch.add(value),
            Self::Values(values) => {
                if values.is_empty() {
                    values.reserve_exact(8);
                }
                values.push(value);
                if values.len() == Self::MOST_VALUES {
                    self.make();
                }
            }
        }
    }

    #[cold]
    fn make(&mut self) {
        *self = Self::Made(Box::new(self.sketch().into_owned()));
    }

    pub fn merge(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Made(sketch), Self::Made(other)) => sketch.merge(&other),
            (_, Self::Values(values)) => values.into_iter().for_each(|value| self.add(value)),
            (Self::Values(_), made) => {
                let values = mem::replace(self, made);
                self.merge(values);
            }
        }
    }
}
