//! One key's records or timers, in the order of their times.

use std::collections::BTreeMap;
use std::mem;
use std::ops::RangeInclusive;

use crate::Time;

/// Items of one time stay in the order they came. Most keys have one item, which takes no allocation.
#[derive(Default)]
pub(super) enum Timeline<T> {
    #[default]
    Empty,
    One(Time, T),
    Many(Box<Many<T>>),
}

/// A tree, since a slow partition puts each of its items far from either end.
pub(super) struct Many<T> {
    items: BTreeMap<(Time, u64), T>,
    arrivals: u64,
}

impl<T> Timeline<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    #[inline]
    pub fn first_time(&self) -> Option<Time> {
        match self {
            Self::Empty => None,
            Self::One(time, _) => Some(*time),
            Self::Many(many) => many.items.first_key_value().map(|(&(time, _), _)| time),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, time: Time, item: T) {
        if self.is_empty() { *self = Self::One(time, item) } else { self.push_another(time, item) }
    }

    #[inline(never)]
    fn push_another(&mut self, time: Time, item: T) {
        let mut many = match mem::take(self) {
            Self::Empty => Box::new(Many { items: BTreeMap::new(), arrivals: 0 }),
            Self::One(time, item) => Box::new(Many { items: BTreeMap::from([((time, 0), item)]), arrivals: 0 }),
            Self::Many(many) => many,
        };
        many.arrivals += 1;
        many.items.insert((time, many.arrivals), item);
        *self = Self::Many(many);
    }

    /// Takes out the first item, if its time passes `test`.
    #[inline]
    pub fn pop_if(&mut self, test: impl FnOnce(Time) -> bool) -> Option<(Time, T)> {
        self.first_time().filter(|&time| test(time))?;
        match mem::take(self) {
            Self::Empty => None,
            Self::One(time, item) => Some((time, item)),
            Self::Many(mut many) => {
                let first = many.items.pop_first().map(|((time, _), item)| (time, item));
                self.keep(many);
                first
            }
        }
    }

    /// Takes out the first item at `time`, if there is one.
    pub fn remove(&mut self, time: Time) {
        match mem::take(self) {
            Self::Many(mut many) => {
                many.items.extract_if((time, 0)..=(time, u64::MAX), |_, _| true).next();
                self.keep(many);
            }
            Self::One(only, item) if only != time => *self = Self::One(only, item),
            _ => {}
        }
    }

    fn keep(&mut self, many: Box<Many<T>>) {
        if !many.items.is_empty() {
            *self = Self::Many(many);
        }
    }

    #[inline]
    pub fn for_each_in(&mut self, times: RangeInclusive<Time>, mut visit: impl FnMut(Time, &mut T)) {
        match self {
            Self::One(time, item) if times.contains(time) => visit(*time, item),
            Self::Many(many) => (many.items.range_mut((*times.start(), 0)..=(*times.end(), u64::MAX)))
                .for_each(|(&(time, _), item)| visit(time, item)),
            _ => {}
        }
    }

    pub fn for_each(&mut self, mut visit: impl FnMut(&mut T)) {
        self.for_each_in(Time::default()..=Time::MAX, |_, item| visit(item));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Time, &T)> {
        let (one, many) = match self {
            Self::Empty => (None, None),
            Self::One(time, item) => (Some((*time, item)), None),
            Self::Many(many) => (None, Some(many.items.iter().map(|(&(time, _), item)| (time, item)))),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}
