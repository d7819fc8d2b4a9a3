//! What a step's stored bytes mean.

use super::Frame;
use crate::Storable;

/// A step's kind, window and stored types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    kind: &'static str,
    frame: Option<Frame>,
    types: Vec<(&'static str, String)>,
}

impl Schema {
    pub(crate) fn new(kind: &'static str, frame: Option<Frame>) -> Self {
        Self { kind, frame, types: Vec::new() }
    }

    /// Adds the type of the step's keys, values or records.
    pub(crate) fn with<T: Storable<'static>>(mut self, role: &'static str) -> Self {
        self.types.push((role, std::any::type_name::<T>().to_owned()));
        self
    }
}
