//! What the generated code makes the settings of event-time steps with. A wrong duration is noted for `start`.

use std::time::Duration;

use super::{EventClock, Windows};
use crate::Plan;
use crate::graph::plan::StreamId;
use crate::state::Frame;

/// The most sliding windows that a record may be in, each of which is a result.
const MOST_OVERLAP: u32 = 100_000;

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

    pub fn tumbling(&mut self, stream: StreamId, length: Duration) -> Windows {
        Windows::Tumbling(self.duration(stream, "window", length))
    }

    pub fn sliding(&mut self, stream: StreamId, length: Duration, slide: Duration) -> Windows {
        let (length, slide) = (self.duration(stream, "window", length), self.duration(stream, "slide", slide));
        if slide > length {
            self.refuse_stream(stream, "slides by more than its length: write `sliding(length, slide)`");
        } else if length > slide * MOST_OVERLAP {
            self.refuse_stream(stream, format_args!("is over {MOST_OVERLAP} slides long: give it a longer slide"));
        }
        if slide < length { Windows::Sliding(Frame { length, slide }) } else { Windows::Tumbling(length) }
    }

    pub fn sessions(&mut self, stream: StreamId, gap: Duration) -> Windows {
        Windows::Sessions(self.duration(stream, "gap", gap))
    }
}
