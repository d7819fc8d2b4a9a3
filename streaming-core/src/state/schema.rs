//! What a step's stored bytes mean, and whether those of a checkpoint mean the same.

use std::collections::HashSet;
use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::migrate::{self, Part};
use super::shape::{self, UNKNOWN};
use super::{Frame, PieceId};
use crate::graph::plan::Spelled;
use crate::stored::Reader;
use crate::{Result, Saved, Storable};

/// A step's kind, window and stored types.
#[derive(Debug)]
pub struct Schema {
    kind: &'static str,
    frame: Option<Frame>,
    types: Vec<Type>,
    /// Worked out only if there is a checkpoint.
    layout: OnceLock<Layout>,
}

/// One of the user's types, as checkpoints are compared with it.
#[derive(Debug)]
pub(super) struct Type {
    role: &'static str,
    shape: fn() -> String,
    read_and_write: fn(&'static [u8]) -> Result<Saved>,
}

/// A schema as a checkpoint holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(super) kind: String,
    /// The length and the slide.
    window: Option<(Duration, Duration)>,
    /// The role and shape of each type: the key if there is one, and then the value.
    pub(crate) types: Vec<(String, String)>,
}

impl Schema {
    /// How much of a step's state is tried against a type whose shape is not fully known.
    const SAMPLE_BYTES: usize = 4 << 20;

    pub(crate) fn new(kind: &'static str, frame: Option<Frame>) -> Self {
        Self { kind, frame, types: Vec::new(), layout: OnceLock::new() }
    }

    /// Adds the type of the step's keys, values or records.
    pub(crate) fn with<T: Storable<'static>>(mut self, role: &'static str) -> Self {
        self.types.push(Type::of::<T>(role));
        self
    }

    pub(crate) fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| Layout {
            kind: self.kind.to_owned(),
            window: self.frame.map(|frame| (frame.length, frame.slide)),
            types: self.types.iter().map(|ty| (ty.role.to_owned(), ty.shape())).collect(),
        })
    }

    /// Why these pieces must not be loaded into this step, if so.
    pub(crate) fn misfit(&self, stored: &Layout, pieces: &[(PieceId, Vec<u8>)]) -> Result<Option<String>> {
        if stored != self.layout() {
            return Ok(Some(format!("the checkpoint holds {stored}, but the step now keeps {}", self.layout())));
        }
        for (at, ty) in self.types.iter().enumerate() {
            if let Some(how) = ty.first_change(at, stored, pieces)? {
                return Ok(Some(format!("the type of the step's {} has changed: {how}", ty.role)));
            }
        }
        Ok(None)
    }
}

impl Type {
    pub fn of<T: Storable<'static>>(role: &'static str) -> Self {
        Self { role, shape: shape::of::<T>, read_and_write: |bytes| Saved::new(&Reader::new(bytes).read::<T>()?) }
    }

    pub fn shape(&self) -> String {
        (self.shape)()
    }

    /// Where the shape cannot tell, stored values must: one of each size has to come back as it is when read and written.
    pub fn first_change(&self, at: usize, layout: &Layout, pieces: &[(PieceId, Vec<u8>)]) -> Result<Option<String>> {
        if !self.shape().contains(UNKNOWN) {
            return Ok(None);
        }
        let wanted = Part::of(layout, at);
        let (mut sizes, mut sampled, mut change) = (HashSet::new(), 0, None);
        for (id, bytes) in pieces {
            migrate::rewrite(layout, *id, bytes, |part, value, _| {
                if part == wanted && change.is_none() && sampled < Schema::SAMPLE_BYTES && sizes.insert(value.len()) {
                    sampled += value.len();
                    change = self.change(part, value);
                }
                Ok(())
            })?;
        }
        Ok(change)
    }

    fn change(&self, part: Part, stored: &[u8]) -> Option<String> {
        // The type may borrow for as long as it likes, so its sample is never freed.
        let (mut before, mut after) = match (self.read_and_write)(stored.to_vec().leak()) {
            Ok(Saved(after)) => (stored.to_vec(), after),
            Err(error) => return Some(error.to_string()),
        };
        // A hash map in a value comes back in any order.
        if part != Part::Key {
            before.sort_unstable();
            after.sort_unstable();
        }
        (before != after).then(|| "a stored value does not come back as it was written".to_owned())
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a {}", self.kind)?;
        if let Some((length, slide)) = self.window {
            write!(f, " of {} every {}", Spelled(length), Spelled(slide))?;
        }
        let types: Vec<_> = self.types.iter().map(|(role, shape)| format!("{role} `{shape}`")).collect();
        if types.is_empty() { Ok(()) } else { write!(f, " with {}", types.join(" and ")) }
    }
}
