//! How large the next batch may be.

use std::time::Duration;

/// Sizes batches so that one takes about an interval, which keeps memory flat and stops prompt under any backlog.
pub(super) struct Pace {
    max_bytes: usize,
    limit: usize,
    target: Duration,
    /// The shortest time of a full batch, which is about what a batch costs whatever its size.
    quickest: Duration,
    /// Whether the last batch was full at the limit.
    at_limit: bool,
    warned: bool,
}

impl Pace {
    const FEWEST_BYTES: usize = 256 << 10;

    pub fn new(interval: Duration, limit: usize) -> Self {
        let target = interval.max(Duration::from_millis(500)).mul_f64(0.8);
        Self {
            max_bytes: Self::FEWEST_BYTES.min(limit),
            limit,
            target,
            quickest: Duration::MAX,
            at_limit: false,
            warned: false,
        }
    }

    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// Learns from a batch that was allowed `max_bytes`.
    pub fn observe(&mut self, max_bytes: usize, full: bool, took: Duration) {
        self.at_limit = full && max_bytes == self.limit;
        if full {
            self.quickest = self.quickest.min(took);
        }
        // Shrinking batches whose time is all fixed cost, such as a slow commit, would only lose throughput.
        let target = self.target.max(self.quickest.saturating_mul(4));
        let factor = target.div_duration_f64(took).clamp(0.25, if full { 8.0 } else { 1.0 });
        if full || factor < 1.0 {
            self.max_bytes = ((max_bytes as f64 * factor) as usize).max(Self::FEWEST_BYTES).min(self.limit);
        }
    }

    /// Says once that the limit, and not the job's speed, is what keeps it behind its input.
    pub fn note_time_to_spare(&mut self) {
        if self.at_limit && !std::mem::replace(&mut self.warned, true) {
            let limit = self.limit;
            tracing::warn!(
                "batches are full at {limit} bytes with time to spare: to read faster, raise `max_batch_bytes` or shorten the interval"
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 64 << 20;

    /// The size that full batches settle at, if one takes `fixed` and a second for each `bytes_per_second`.
    fn settles_at(fixed: Duration, bytes_per_second: f64) -> usize {
        let mut pace = Pace::new(Duration::from_secs(1), LIMIT);
        for _ in 0..20 {
            let bytes = pace.max_bytes();
            pace.observe(bytes, true, fixed + Duration::from_secs_f64(bytes as f64 / bytes_per_second));
        }
        pace.max_bytes()
    }

    #[test]
    fn batches_settle_at_what_the_job_does_in_an_interval() {
        assert_eq!(settles_at(Duration::ZERO, 1e9), LIMIT);
        assert!((7_900_000..8_100_000).contains(&settles_at(Duration::ZERO, 1e7)));
    }

    #[test]
    fn a_slow_commit_does_not_starve_the_job() {
        assert_eq!(settles_at(Duration::from_secs(2), 1e8), LIMIT);
    }

    #[test]
    fn batches_shrink_when_the_job_slows_down() {
        let mut pace = Pace::new(Duration::from_secs(1), LIMIT);
        pace.observe(8 << 20, true, Duration::from_millis(10));
        pace.observe(LIMIT, true, Duration::from_millis(1600));
        assert_eq!(pace.max_bytes(), LIMIT / 2);
    }
}
