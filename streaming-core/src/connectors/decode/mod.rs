//! Decoders: the bytes of one record in, a typed record out.
//!
//! Sources of raw records share them. The record's type comes from the pipeline's `DStream<T>`.

mod arena;
mod json;

pub use self::arena::{Arena, Scratch};
use crate::BoxError;

/// Decodes one record into `T`, which may borrow from the batch for `'b`.
///
/// ```
/// use streaming_core::BoxError;
/// use streaming_core::decode::{Arena, Decode, Scratch};
///
/// /// Reads `name=number`.
/// struct Reading;
///
/// impl<'b> Decode<'b, (&'b str, f64)> for Reading {
///     fn decode(&self, bytes: &'b [u8], _: &Scratch<'b>) -> Result<(&'b str, f64), BoxError> {
///         let (name, number) = str::from_utf8(bytes)?.split_once('=').ok_or("no `=`")?;
///         Ok((name, number.parse()?))
///     }
/// }
///
/// let arena = Arena::default();
/// assert_eq!(Reading.decode(b"load=0.5", &arena.scratch())?, ("load", 0.5));
/// # Ok::<(), BoxError>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not decode records into `{T}`",
    note = "`.text()` gives `&str` or `String`, `.bytes()` gives `&[u8]` or `Vec<u8>`, and `.json()` any `Deserialize`"
)]
pub trait Decode<'b, T> {
    /// Decodes `bytes`. What the record cannot borrow from them it can borrow from `scratch`.
    ///
    /// The same bytes must give the same result every time, since a batch is read again after a crash.
    fn decode(&self, bytes: &'b [u8], scratch: &Scratch<'b>) -> Result<T, BoxError>;

    /// The same, for a source that has already checked that its input is UTF-8.
    #[inline]
    fn decode_text(&self, text: &'b str, scratch: &Scratch<'b>) -> Result<T, BoxError> {
        self.decode(text.as_bytes(), scratch)
    }
}

/// UTF-8 text. Decodes into `&str` or `String`, and encodes any `Display`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Text;

/// The bytes as they are. Decodes into `&[u8]` or `Vec<u8>`, and encodes any `AsRef<[u8]>`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bytes;

/// One JSON value. Decodes into any `Deserialize`, and encodes any `Serialize`.
///
/// A `&str` field takes any string, with or without escapes. Arrays and objects that are decoded may nest 127 deep.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json;

#[inline]
fn utf8(bytes: &[u8]) -> Result<&str, BoxError> {
    // The fast check does not say where it failed, so the slow one is asked then.
    simdutf8::basic::from_utf8(bytes).or_else(|_| Ok(str::from_utf8(bytes)?))
}

impl<'b> Decode<'b, &'b str> for Text {
    #[inline]
    fn decode(&self, bytes: &'b [u8], _: &Scratch<'b>) -> Result<&'b str, BoxError> {
        utf8(bytes)
    }

    #[inline]
    fn decode_text(&self, text: &'b str, _: &Scratch<'b>) -> Result<&'b str, BoxError> {
        Ok(text)
    }
}

impl<'b> Decode<'b, String> for Text {
    #[inline]
    fn decode(&self, bytes: &'b [u8], _: &Scratch<'b>) -> Result<String, BoxError> {
        utf8(bytes).map(str::to_owned)
    }
}

impl<'b> Decode<'b, &'b [u8]> for Bytes {
    #[inline]
    fn decode(&self, bytes: &'b [u8], _: &Scratch<'b>) -> Result<&'b [u8], BoxError> {
        Ok(bytes)
    }
}

impl<'b> Decode<'b, Vec<u8>> for Bytes {
    #[inline]
    fn decode(&self, bytes: &'b [u8], _: &Scratch<'b>) -> Result<Vec<u8>, BoxError> {
        Ok(bytes.to_vec())
    }
}

impl<'b, T: serde::Deserialize<'b>> Decode<'b, T> for Json {
    #[inline]
    fn decode(&self, bytes: &'b [u8], scratch: &Scratch<'b>) -> Result<T, BoxError> {
        self.decode_text(utf8(bytes)?, scratch)
    }

    #[inline]
    fn decode_text(&self, text: &'b str, scratch: &Scratch<'b>) -> Result<T, BoxError> {
        json::read(text, scratch)
    }
}
