//! Finds the keys whose time has come without looking at the others.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Time;

const NEVER: Time = Time::MAX;

/// When to look at each position of a key table next. It follows from the table's values, so it is never stored.
#[derive(Default)]
pub(super) struct TimerQueue {
    due: Vec<Time>,
    /// An entry whose time is not its position's has been overtaken by an earlier one.
    heap: BinaryHeap<Reverse<(Time, u32)>>,
}

impl TimerQueue {
    /// Has the key at `at` come up at `time` or sooner.
    #[inline]
    pub fn wake(&mut self, at: usize, time: Time) {
        // The last time of all must come up too, when the input ends.
        let time = time.min(Time::from_millis(u64::MAX - 1));
        if at >= self.due.len() {
            self.due.resize((at + 1).next_multiple_of(64), NEVER);
        }
        if time < self.due[at] {
            self.due[at] = time;
            self.heap.push(Reverse((time, at as u32)));
        }
    }

    /// Takes out the keys that were to come up before `watermark`, in the table's order.
    pub fn take_due(&mut self, watermark: Time) -> Vec<usize> {
        let mut keys = Vec::new();
        while let Some(&Reverse((time, at))) = self.heap.peek().filter(|Reverse((time, _))| *time < watermark) {
            self.heap.pop();
            if self.due[at as usize] == time {
                self.due[at as usize] = NEVER;
                keys.push(at as usize);
            }
        }
        keys.sort_unstable();
        keys
    }

    /// Whether most entries have been overtaken.
    pub fn is_cluttered(&self) -> bool {
        self.heap.len() > 2 * self.due.len()
    }
}
