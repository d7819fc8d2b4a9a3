//! What steps tell of a batch while it runs.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::sync::lock;
use crate::{Tick, Time};

/// How far event time has come at one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Watermark {
    /// The step's name.
    pub step: String,
    /// `None` until every partition has given a time or gone idle.
    pub time: Option<Time>,
    /// What keeps it from going further, such as a source partition.
    pub held_by: String,
}

/// One batch's reports.
#[derive(Default)]
pub(crate) struct Reports {
    watermarks: Mutex<Vec<Watermark>>,
}

impl Reports {
    pub(super) fn take_watermarks(&self) -> Vec<Watermark> {
        std::mem::take(&mut lock(&self.watermarks))
    }
}

impl Tick {
    /// Tells a step's watermark after this batch. `held_by` is called only if the job is watched.
    pub(crate) fn report_watermark(&self, step: &str, time: Option<Time>, held_by: impl FnOnce() -> String) {
        if super::is_watched() {
            let watermark = Watermark { step: step.to_owned(), time, held_by: held_by() };
            lock(&self.reports.watermarks).push(watermark);
        }
    }
}
