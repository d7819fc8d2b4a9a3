//! What a stage's task does with its input.

use super::tasks;

/// Turns an input into records. Any function that gives an iterator does.
///
/// A step that finds its records in a loop of its own implements just [`push`](Self::push), and needs no list of them.
pub(crate) trait Work<I>: Send + Sync {
    type Item;

    fn push(&self, input: I, emit: impl FnMut(Self::Item));

    /// For records that are asked for again, of which there may be about `expected`.
    fn list(&self, input: I, expected: usize) -> Vec<Self::Item> {
        tasks::listed(expected, |records| self.push(input, |record| records.push(record)))
    }

    /// For the effect on state alone.
    fn discard(&self, input: I) {
        self.push(input, drop);
    }

    /// Whether [`list`](Self::list) costs no more than `push`.
    fn has_list() -> bool {
        false
    }
}

impl<I, O: IntoIterator, F: Fn(I) -> O + Send + Sync> Work<I> for F {
    type Item = O::Item;

    #[inline]
    fn push(&self, input: I, emit: impl FnMut(O::Item)) {
        self(input).into_iter().for_each(emit);
    }

    /// Nested iterators are much faster pushing than being pulled, but a `Vec`'s own needs no copy at all.
    fn list(&self, input: I, expected: usize) -> Vec<O::Item> {
        let records = self(input).into_iter();
        let (least, most) = records.size_hint();
        if Some(least) == most {
            return records.collect();
        }
        tasks::listed(expected.max(1024), |all| records.for_each(|record| all.push(record)))
    }

    fn discard(&self, input: I) {
        self(input);
    }

    #[inline(always)]
    fn has_list() -> bool {
        typeid::of::<O>() == typeid::of::<Vec<O::Item>>()
    }
}
