//! Reads one JSON value.

use serde::Deserialize;

use super::Scratch;
use crate::BoxError;

#[inline]
pub(super) fn read<'b, T: Deserialize<'b>>(text: &'b str, _: &Scratch<'b>) -> Result<T, BoxError> {
    Ok(serde_json::from_str(text)?)
}
