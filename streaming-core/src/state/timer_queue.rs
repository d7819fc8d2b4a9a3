//! Finds the keys whose time has come without looking at the others.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::Time;

/// When to look at each position of a key table next. It follows from the table's values, so it is never stored.
#[derive(Default)]
pub(super) struct TimerQueue {
    /// [`Time::MAX`] for a position that is not queued. An entry with another time has been overtaken.
    due: Vec<Time>,
    /// The entries that came in the order of their times, as most do, and so need no heap.
    in_order: VecDeque<(Time, u32)>,
    others: BinaryHeap<Reverse<(Time, u32)>>,
}

impl TimerQueue {
    /// Has the key at `at` come up at `time` or sooner.
    #[inline]
    pub fn wake(&mut self, at: usize, time: Time) {
        // The last time of all must come up too, when the input ends.
        let time = time.min(Time::from_millis(u64::MAX - 1));
        if at >= self.due.len() {
            self.due.resize((at + 1).next_multiple_of(64), Time::MAX);
        }
        if time < self.due[at] {
            self.due[at] = time;
            match self.in_order.back() {
                Some(&(last, _)) if time < last => self.others.push(Reverse((time, at as u32))),
                _ => self.in_order.push_back((time, at as u32)),
            }
        }
    }

    /// Whether any key may come up before `limit`.
    pub fn is_due(&self, limit: Time) -> bool {
        let firsts = [self.in_order.front(), self.others.peek().map(|Reverse(entry)| entry)];
        firsts.into_iter().flatten().any(|&(time, _)| time < limit)
    }

    /// Takes out the keys that were to come up before `limit`, in the table's order.
    pub fn take_due(&mut self, limit: Time) -> Vec<usize> {
        let mut keys = Vec::new();
        let mut take = |(time, at): (Time, u32)| {
            if self.due[at as usize] == time {
                self.due[at as usize] = Time::MAX;
                keys.push(at as usize);
            }
        };
        self.in_order.drain(..self.in_order.partition_point(|&(time, _)| time < limit)).for_each(&mut take);
        while let Some(&Reverse(entry)) = self.others.peek().filter(|Reverse((time, _))| *time < limit) {
            self.others.pop();
            take(entry);
        }
        keys.sort_unstable();
        keys
    }

    /// Whether most entries have been overtaken.
    pub fn is_cluttered(&self) -> bool {
        self.in_order.len() + self.others.len() > 2 * self.due.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.due) + (self.in_order.len() + self.others.len()) * size_of::<(Time, u32)>()
    }
}

impl FromIterator<(usize, Time)> for TimerQueue {
    fn from_iter<I: IntoIterator<Item = (usize, Time)>>(keys: I) -> Self {
        let mut queue = Self::default();
        keys.into_iter().for_each(|(at, time)| queue.wake(at, time));
        queue
    }
}
