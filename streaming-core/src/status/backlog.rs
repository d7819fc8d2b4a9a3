//! Whether something that a job is behind by shrinks, and when it will be gone.

use std::collections::VecDeque;

use super::Standing;

/// How many seconds back the pace is measured.
const LOOKBACK: f64 = 10.0;
/// The seconds between two readings that are kept.
const SPACING: f64 = 0.1;

/// An input's lag, or the scheduling delay, since the job fell behind.
#[derive(Default)]
pub(super) struct Backlog {
    /// The seconds into the run, and the size then.
    readings: VecDeque<(f64, f64)>,
    size: f64,
    peak: f64,
}

impl Backlog {
    pub fn read(&mut self, at: f64, size: f64) {
        (self.size, self.peak) = (size, self.peak.max(size));
        if self.readings.back().is_none_or(|&(last, _)| at - last >= SPACING) {
            self.readings.push_back((at, size));
        }
        while self.readings.get(1).is_some_and(|&(second, _)| at - second >= LOOKBACK) {
            self.readings.pop_front();
        }
    }

    pub fn clear(&mut self) {
        self.readings.clear();
        (self.size, self.peak) = (0.0, 0.0);
    }

    /// `None` without a reading.
    pub fn standing(&self) -> Option<Standing> {
        let (&(from, before), &(to, after)) = self.readings.front().zip(self.readings.back())?;
        Some(match (before - after) / (to - from) {
            _ if self.size == 0.0 => Standing::CatchingUp(0.0),
            _ if self.readings.len() < 2 => Standing::Behind,
            pace if pace > 0.0 => Standing::CatchingUp(self.size / pace),
            _ => Standing::FallingBehind,
        })
    }

    /// The part that is done, if there was anything to do.
    pub fn progress(&self) -> Option<f64> {
        (self.peak > 0.0).then(|| 1.0 - self.size / self.peak)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(sizes: impl IntoIterator<Item = u32>) -> Backlog {
        let mut backlog = Backlog::default();
        sizes.into_iter().zip(0..).for_each(|(size, second)| backlog.read(f64::from(second), f64::from(size)));
        backlog
    }

    #[test]
    fn the_time_left_follows_the_recent_pace() {
        assert_eq!(after([100]).standing(), Some(Standing::Behind));
        assert_eq!(after([100, 90, 80]).standing(), Some(Standing::CatchingUp(8.0)));
        assert_eq!(after([100, 100, 120]).standing(), Some(Standing::FallingBehind));
        assert_eq!(after([100, 0]).standing(), Some(Standing::CatchingUp(0.0)));
        let recovered = after((0..1000).chain((750..=1000).rev()));
        assert_eq!((recovered.standing(), recovered.progress()), (Some(Standing::CatchingUp(750.0)), Some(0.25)));
        assert_eq!(recovered.readings.len(), 11);
    }
}
