//! One key's records or timers, in the order of their times.

use std::collections::VecDeque;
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

type Run<T> = VecDeque<(Time, T)>;

/// Short runs, none of them empty. Most items come at the end and go from the start, but a slow partition puts each of
/// its items far from either, and that moves no more than one run.
pub(super) struct Many<T> {
    first: Run<T>,
    later: VecDeque<Run<T>>,
}

impl<T> Many<T> {
    const LONGEST_RUN: usize = 64;

    /// The number of the last run whose first time passes `test`, or else of the first.
    #[inline]
    fn last_run(&self, test: impl Fn(Time) -> bool) -> usize {
        let passes = |run: &Run<T>| test(run[0].0);
        if self.later.back().is_none_or(passes) { self.later.len() } else { self.later.partition_point(passes) }
    }

    #[inline]
    fn run(&mut self, number: usize) -> &mut Run<T> {
        if number == 0 { &mut self.first } else { &mut self.later[number - 1] }
    }

    #[inline]
    fn push(&mut self, time: Time, item: T) {
        let number = self.last_run(|first| first <= time);
        let (is_last_run, run) = (number == self.later.len(), self.run(number));
        let is_at_end = run.back().is_some_and(|last| last.0 <= time);
        if is_at_end {
            run.push_back((time, item));
        } else {
            run.insert(run.partition_point(|other| other.0 <= time), (time, item));
        }
        if run.len() == Self::LONGEST_RUN {
            // Items that come in order leave full runs behind them.
            let kept = if is_last_run && is_at_end { Self::LONGEST_RUN - 1 } else { Self::LONGEST_RUN / 2 };
            let mut rest = Run::with_capacity(Self::LONGEST_RUN);
            rest.extend(run.drain(kept..));
            self.later.insert(number, rest);
        }
    }

    /// Drops a run that has become empty. False if it was the only one.
    fn drop_run(&mut self, number: usize) -> bool {
        let removed = self.later.remove(number.saturating_sub(1));
        removed
            .map(|run| {
                if number == 0 {
                    self.first = run
                }
            })
            .is_some()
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
            Self::One(time, _) => Some(*time),
            Self::Many(many) => many.first.front().map(|first| first.0),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, time: Time, item: T) {
        if self.is_empty() { *self = Self::One(time, item) } else { self.push_another(time, item) }
    }

    #[inline(never)]
    fn push_another(&mut self, time: Time, item: T) {
        if let Self::One(..) = self
            && let Self::One(time, item) = mem::take(self)
        {
            let mut first = Run::with_capacity(4);
            first.push_back((time, item));
            *self = Self::Many(Box::new(Many { first, later: VecDeque::new() }));
        }
        if let Self::Many(many) = self {
            many.push(time, item);
        }
    }

    /// Takes out the first item, if its time passes `test`.
    #[inline]
    pub fn pop_if(&mut self, test: impl FnOnce(Time) -> bool) -> Option<(Time, T)> {
        self.first_time().filter(|&time| test(time))?;
        let Self::Many(many) = self else {
            return if let Self::One(time, item) = mem::take(self) { Some((time, item)) } else { None };
        };
        let first = many.first.pop_front();
        if many.first.is_empty() && !many.drop_run(0) {
            *self = Self::Empty;
        }
        first
    }

    /// Takes out the last item at `time`, if there is one.
    #[inline]
    pub fn remove(&mut self, time: Time) {
        match self {
            Self::One(only, _) if *only == time => *self = Self::Empty,
            Self::Many(many) => {
                let number = many.last_run(|first| first <= time);
                let run = many.run(number);
                let last = run.partition_point(|other| other.0 <= time).checked_sub(1);
                if last.filter(|&at| run[at].0 == time).and_then(|at| run.remove(at)).is_some()
                    && run.is_empty()
                    && !many.drop_run(number)
                {
                    *self = Self::Empty;
                }
            }
            _ => {}
        }
    }

    #[inline]
    pub fn for_each_in(&mut self, times: RangeInclusive<Time>, mut visit: impl FnMut(Time, &mut T)) {
        match self {
            Self::One(time, item) if times.contains(time) => visit(*time, item),
            Self::Many(many) => {
                for number in many.last_run(|first| first < *times.start())..=many.later.len() {
                    let run = many.run(number);
                    for (time, item) in run.range_mut(run.partition_point(|other| other.0 < *times.start())..) {
                        if *time > *times.end() {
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
            Self::Many(many) => (None, Some(many.first.iter().chain(many.later.iter().flatten()))),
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
