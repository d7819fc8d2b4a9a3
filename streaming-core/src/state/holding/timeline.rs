//! One key's records or timers, in the order of their times.

use std::collections::VecDeque;
use std::mem;
use std::ops::RangeInclusive;

use crate::Time;
use crate::rdd::prefetch;

/// Items of one time stay in the order they came. Most keys have one item, which takes no allocation.
#[derive(Default)]
pub(super) enum Timeline<T> {
    #[default]
    Empty,
    One(Time, T),
    /// With the first time, which is asked for after every change.
    Many(Time, Box<Many<T>>),
}

type Run<T> = VecDeque<(Time, T)>;

/// Short runs, none of them empty. Most items come at the end and go from the start, but a slow partition puts each of
/// its items far from either, and that moves no more than one run.
pub(super) struct Many<T> {
    earlier: VecDeque<Run<T>>,
    last: Run<T>,
    /// No item is later. Reading the last one instead would wait for memory.
    latest: Time,
}

impl<T> Many<T> {
    const LONGEST_RUN: usize = 64;

    /// The number of the last run whose first time passes `test`, or else of the first.
    #[inline]
    fn last_run(&self, test: impl Fn(Time) -> bool) -> usize {
        let passes = |run: &Run<T>| test(run[0].0);
        if passes(&self.last) { self.earlier.len() } else { self.earlier.partition_point(passes).saturating_sub(1) }
    }

    #[inline]
    fn run(&mut self, number: usize) -> &mut Run<T> {
        self.earlier.get_mut(number).unwrap_or(&mut self.last)
    }

    #[inline(always)]
    fn push(&mut self, time: Time, item: T) {
        if self.last.len() < Self::LONGEST_RUN && self.latest <= time {
            self.last.push_back((time, item));
        } else {
            self.insert(time, item);
        }
        self.latest = self.latest.max(time);
    }

    #[inline(never)]
    fn insert(&mut self, time: Time, item: T) {
        let number = self.last_run(|first| first <= time);
        let (is_last_run, run) = (number == self.earlier.len(), self.run(number));
        let at = run.partition_point(|other| other.0 <= time);
        if run.len() < Self::LONGEST_RUN {
            return run.insert(at, (time, item));
        }
        // Items that come in order leave full runs behind them.
        let kept = if is_last_run && at == run.len() { at } else { Self::LONGEST_RUN / 2 };
        let mut rest = Run::with_capacity(Self::LONGEST_RUN);
        rest.extend(run.drain(kept..));
        match at.checked_sub(kept) {
            Some(at) => rest.insert(at, (time, item)),
            None => run.insert(at, (time, item)),
        }
        let front = mem::replace(run, rest);
        self.earlier.insert(number, front);
    }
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
            Self::One(time, _) | Self::Many(time, _) => Some(*time),
        }
    }

    /// Starts to read what it points to, or has `of_item` do so for its only item.
    #[inline(always)]
    pub fn prefetch(&self, of_item: impl FnOnce(&T)) {
        match self {
            Self::Empty => {}
            Self::One(_, item) => of_item(item),
            Self::Many(_, many) => prefetch(&raw const **many),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, time: Time, item: T) {
        match self {
            Self::Empty => *self = Self::One(time, item),
            Self::One(..) => self.push_second(time, item),
            Self::Many(first, many) => {
                *first = time.min(*first);
                many.push(time, item);
            }
        }
    }

    #[inline(never)]
    fn push_second(&mut self, time: Time, item: T) {
        if let Self::One(first, other) = mem::take(self) {
            let mut many = Box::new(Many { earlier: VecDeque::new(), last: Run::with_capacity(4), latest: first });
            many.last.push_back((first, other));
            many.push(time, item);
            *self = Self::Many(time.min(first), many);
        }
    }

    /// Follows the removal of items from run `number`.
    #[inline]
    fn mend(&mut self, number: usize) {
        let Self::Many(first, many) = self else { return };
        if many.run(number).is_empty() && many.earlier.remove(number).is_none() {
            let Some(last) = many.earlier.pop_back() else { return *self = Self::Empty };
            many.last = last;
        }
        *first = many.run(0)[0].0;
    }

    /// Takes out the first item, if its time passes `test`.
    #[inline]
    pub fn pop_if(&mut self, test: impl FnOnce(Time) -> bool) -> Option<(Time, T)> {
        self.first_time().filter(|&time| test(time))?;
        let Self::Many(_, many) = self else {
            return if let Self::One(time, item) = mem::take(self) { Some((time, item)) } else { None };
        };
        let first = many.run(0).pop_front();
        self.mend(0);
        first
    }

    /// Takes out items for as long as their times pass `test`.
    #[inline]
    pub fn drain_while(&mut self, test: impl Fn(Time) -> bool, mut visit: impl FnMut(Time, T)) {
        while let Self::Many(first, many) = self
            && test(*first)
        {
            let run = many.run(0);
            while let Some((time, item)) = run.pop_front_if(|item| test(item.0)) {
                visit(time, item);
            }
            self.mend(0);
        }
        self.pop_if(test).into_iter().for_each(|(time, item)| visit(time, item));
    }

    /// Takes out the last item at `time`, if there is one.
    #[inline]
    pub fn remove(&mut self, time: Time) {
        match self {
            Self::One(only, _) if *only == time => *self = Self::Empty,
            Self::Many(_, many) => {
                let number = many.last_run(|first| first <= time);
                let run = many.run(number);
                let last = run.partition_point(|other| other.0 <= time).checked_sub(1);
                last.filter(|&at| run[at].0 == time).and_then(|at| run.remove(at));
                self.mend(number);
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn for_each_in(&mut self, times: RangeInclusive<Time>, mut visit: impl FnMut(Time, &mut T)) {
        let (start, end) = times.into_inner();
        match self {
            Self::One(time, item) if start <= *time && *time <= end => visit(*time, item),
            Self::Many(first, many) if *first <= end => {
                let (mut number, mut skipped) = (0, 0);
                if *first < start {
                    number = many.last_run(|first| first < start);
                    skipped = many.run(number).partition_point(|other| other.0 < start);
                }
                for number in number..many.earlier.len() + 1 {
                    for (time, item) in many.run(number).range_mut(mem::take(&mut skipped)..) {
                        if *time > end {
                            return;
                        }
                        visit(*time, item);
                    }
                }
            }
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
            Self::Many(_, many) => (None, Some(many.earlier.iter().flatten().chain(&many.last))),
        };
        one.into_iter().chain(many.into_iter().flatten().map(|(time, item)| (*time, item)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_acts_as_a_sorted_list() {
        for (seed, times) in (0..12).zip([3, 40, 5000].into_iter().cycle()) {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut timeline, mut list) = (Timeline::Empty, Vec::<(Time, u32)>::new());
            for step in 0..3000 {
                let [time, other] = [(); 2].map(|()| Time::from_millis(random.u64(..times)));
                let after = list.partition_point(|item| item.0 <= time);
                // It grows at first, and then runs empty.
                match random.u32(..if step < 1000 { 12 } else { 3 }) {
                    0 => assert_eq!(timeline.pop_if(|_| true), (!list.is_empty()).then(|| list.remove(0))),
                    1 => {
                        timeline.remove(time);
                        after.checked_sub(1).filter(|&at| list[at].0 == time).map(|at| list.remove(at));
                    }
                    2 if step >= 1000 && random.u32(..20) == 0 => {
                        let (limit, mut drained) = (Time::from_millis(time.as_millis() / 4), Vec::new());
                        timeline.drain_while(|time| time <= limit, |time, item| drained.push((time, item)));
                        assert!(list.drain(..list.partition_point(|item| item.0 <= limit)).eq(drained));
                    }
                    2 if step >= 1000 && random.bool() => {}
                    _ => (timeline.push(time, step), list.insert(after, (time, step))).0,
                }
                let mut within = Vec::new();
                timeline.for_each_in(time..=other, |time, item| within.push((time, *item)));
                assert!(within.iter().eq(list.iter().filter(|item| (time..=other).contains(&item.0))));
                assert_eq!(
                    (timeline.first_time(), timeline.is_empty()),
                    (list.first().map(|it| it.0), list.is_empty())
                );
            }
            assert!(timeline.iter().map(|(time, item)| (time, *item)).eq(list));
        }
    }
}
