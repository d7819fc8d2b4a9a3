//! What the generated code makes the settings of event-time steps with. A wrong duration is noted for `start`.

use std::time::Duration;

use super::EventClock;
use crate::Plan;
use crate::graph::plan::StreamId;

#[doc(hidden)]
impl Plan {
    pub fn event_clock(
        &mut self,
        stream: StreamId,
        lateness: Duration,
        idle_after: Option<Duration>,
        closes_when_idle: bool,
    ) -> EventClock {
        let lateness = if lateness.is_zero() { lateness } else { self.duration(stream, "lateness", lateness) };
        let idle_after = idle_after.map(|timeout| self.duration(stream, "idle timeout", timeout));
        EventClock::new(self.state(stream), lateness, idle_after, closes_when_idle.then_some(self.interval()))
    }
}
