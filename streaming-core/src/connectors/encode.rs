//! Encoders: a typed record in, its bytes out. Sinks of raw records share them.

use std::fmt::Display;
use std::io::Write;

use serde::Serialize;

pub use super::decode::{Bytes, Json, Text};
use crate::BoxError;

/// Encodes one `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not encode `{T}`",
    note = "text needs `Display`, bytes need `AsRef<[u8]>`, and JSON needs `Serialize`"
)]
pub trait Encode<T> {
    /// Appends the record's bytes to `out`, with no separator.
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError>;
}

impl<T: Display> Encode<T> for Text {
    #[inline]
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(write!(out, "{record}")?)
    }
}

impl<T: AsRef<[u8]>> Encode<T> for Bytes {
    #[inline]
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(record.as_ref());
        Ok(())
    }
}

impl<T: Serialize> Encode<T> for Json {
    #[inline]
    fn encode(&self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(serde_json::to_writer(out, record)?)
    }
}
