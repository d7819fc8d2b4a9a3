//! What the code that `stream!` generates calls. None of it is for users, and all of it may change.

pub use std::sync::Arc;
pub use std::time::Duration;

pub use streaming_macros::stream;

pub use crate::calls::{Calls, map_async, map_async_keeping, map_async_skipping};
pub use crate::event_time::{EventClock, Late, Timing, event_time, late_records};
pub use crate::graph::bad_records::*;
pub use crate::graph::holding::*;
pub use crate::graph::input::InputDStream;
pub use crate::graph::job::JobSet;
pub use crate::graph::lineage::*;
pub use crate::graph::operators::*;
pub use crate::graph::output::{foreach_partition, foreach_rdd, foreach_rdd_timed, print};
pub use crate::graph::per_batch::*;
pub use crate::graph::plan::StreamId;
pub use crate::graph::route::*;
pub use crate::graph::sink::{SinkOutput, write_to};
pub use crate::graph::slide::Slide;
pub use crate::graph::{NamedState, Visitor};
use crate::rdd::{Rdd, Transformations, parallelize};
pub use crate::reads::Address;
pub use crate::state::event_windows::*;
pub use crate::state::{KeyedState, RecordWindow, ReducedWindow, Snapshots, refreshed};

/// The RDD of a stream that did not compile.
pub fn unbuilt<T>() -> Option<impl Rdd<Item = T>> {
    Some(parallelize([(); 0]).filter_map(|()| None))
}

/// The graph of a pipeline that did not compile. An empty enum would make its caller's code unreachable, with warnings.
pub struct Unbuilt(pub(crate) crate::Plan);

impl crate::Graph for Unbuilt {
    fn plan(&self) -> &crate::Plan {
        &self.0
    }

    fn visit(&mut self, _: &mut impl Visitor) -> crate::Result<()> {
        Ok(())
    }

    fn run_jobs<'b>(&'b mut self, _: &'b JobSet) -> crate::Result<()> {
        Ok(())
    }
}
