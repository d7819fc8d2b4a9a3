//! The stored form of whatever outlives a batch: keys, state, windowed records and positions.
//!
//! A value is a tag byte and a payload, so the bytes describe themselves and every serde type comes back as it was.
//! General formats either lose something (`Some(None)`, skipped fields) or write integers in a varying width, which
//! costs more than the table lookup that a key is encoded for. Checkpoints hold these bytes: they never change.

mod read;
mod show;
mod write;

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub(crate) use self::read::Reader;
pub(crate) use self::show::Shown;
pub(crate) use self::write::{Bytes, write};
use crate::{Error, Result};

/// Numbers follow their tag in little-endian order; text and bytes follow a length of four bytes.
mod tag {
    pub const UNIT: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const TRUE: u8 = 3;
    pub const U8: u8 = 4;
    pub const U16: u8 = 5;
    pub const U32: u8 = 6;
    pub const U64: u8 = 7;
    pub const U128: u8 = 8;
    pub const I8: u8 = 9;
    pub const I16: u8 = 10;
    pub const I32: u8 = 11;
    pub const I64: u8 = 12;
    pub const I128: u8 = 13;
    pub const F32: u8 = 14;
    pub const F64: u8 = 15;
    pub const CHAR: u8 = 16;
    pub const TEXT: u8 = 17;
    pub const BYTES: u8 = 18;
    pub const NONE: u8 = 19;
    pub const SOME: u8 = 20;
    /// Values, up to `END`.
    pub const SEQ: u8 = 21;
    /// Keys and values in turn, up to `END`. A struct is a map from its fields' names.
    pub const MAP: u8 = 22;
    pub const END: u8 = 23;
    /// A variant's name, then its content.
    pub const VARIANT: u8 = 24;
    /// A sequence of `u8`, as `BYTES` is laid out, so that `&[u8]` can be borrowed back.
    pub const BYTE_SEQ: u8 = 25;
    /// Plus the length, for text of up to 127 bytes.
    pub const SHORT_TEXT: u8 = 128;
}

/// A type that can be kept between batches, and read back borrowing for `'b`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored between batches",
    label = "windows and state store this",
    note = "it needs `Serialize` and `Deserialize`; of references only `&str` and `&[u8]` have both, so clone others or pick their fields"
)]
pub trait Storable<'b>: Serialize + Deserialize<'b> {}

#[diagnostic::do_not_recommend]
impl<'b, T: Serialize + Deserialize<'b>> Storable<'b> for T {}

/// A value in its stored form, such as a source's position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved(pub(crate) Vec<u8>);

impl Saved {
    /// Stores `value`.
    pub fn new(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        let mut bytes = Vec::new();
        write(value, &mut bytes)?;
        Ok(Self(bytes))
    }

    /// Reads the value back.
    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(Reader::new(&self.0).read()?)
    }
}

/// A value that could not be written or read.
#[derive(Debug)]
pub(crate) struct Unstorable(Box<Error>);

impl Unstorable {
    #[cold]
    fn new(message: impl Display) -> Self {
        Self(Box::new(Error::new(message)))
    }
}

impl Display for Unstorable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Unstorable {}

impl serde::ser::Error for Unstorable {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(format_args!("a value cannot be stored: {message}"))
    }
}

impl serde::de::Error for Unstorable {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(format_args!("a stored value cannot be read: {message}"))
    }
}

impl From<Unstorable> for Error {
    fn from(error: Unstorable) -> Self {
        *error.0
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fmt::Debug;

    use serde::de::DeserializeOwned;

    use super::*;

    fn comes_back<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
        assert_eq!(Saved::new(&value).unwrap().read::<T>().unwrap(), value);
    }

    #[test]
    fn text_is_checked_at_every_length_and_place() {
        for (len, at) in (1..20).flat_map(|len| (0..len).map(move |at| (len, at))) {
            let mut bytes = Saved::new(&"a".repeat(len)).unwrap().0;
            bytes.extend([0xFF; 16]);
            assert_eq!(Reader::new(&bytes).read::<&str>().unwrap(), "a".repeat(len));
            bytes[1 + at] = 0x80;
            assert!(Reader::new(&bytes).read::<&str>().is_err());
        }
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Shape {
        Empty,
        One(u8),
        Two(u8, u8),
        Named { side: f32 },
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Left { left: u32 },
        Right { right: u32, shapes: Vec<Shape>, raw: Vec<u8> },
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Awkward {
        #[serde(skip_serializing_if = "Option::is_none")]
        absent: Option<u8>,
        address: std::net::IpAddr,
        #[serde(flatten)]
        rest: Untagged,
    }

    #[test]
    fn every_kind_of_value_comes_back() {
        comes_back((u128::MAX, i128::MIN, -1_i8, -2_i16, -3_i32, i64::MIN, u16::MAX, 'é', true, (), 0.1_f64));
        comes_back((Some(None::<u8>), None::<Option<u8>>, Some(())));
        comes_back(["", "short", &"x".repeat(127), &"y".repeat(128)].map(String::from));
        comes_back((vec![1_u8, 2], Vec::<u8>::new(), [3_u8; 4], (5_u8, 6_u8, 700_u32), Vec::<String>::new()));
        comes_back(BTreeMap::from([((1, 2), vec![Some(3)])]));
        comes_back(serde_json::json!({"a": [1, -2, 0.5, null, {"b": "c"}, []]}));
        let shapes = vec![Shape::Empty, Shape::One(1), Shape::Two(1, 2), Shape::Named { side: 1.5 }];
        comes_back(Shape::Two(3, 4));
        let rest = Untagged::Right { right: 1, shapes, raw: vec![9] };
        comes_back(Awkward { absent: None, address: [127, 0, 0, 1].into(), rest });
    }

    #[test]
    fn text_and_bytes_are_borrowed_back() {
        let value: (&str, &[u8], &[u8]) = ("text", b"bytes", b"");
        assert_eq!(Saved::new(&value).unwrap().read::<(&str, &[u8], &[u8])>().unwrap(), value);
    }

    #[test]
    fn the_bytes_never_change() {
        let saved = Saved::new(&("ab", 1_u32, Some(-1_i8), vec![7_u8])).unwrap();
        assert_eq!(saved.0, [21, 130, 97, 98, 6, 1, 0, 0, 0, 20, 9, 255, 25, 1, 0, 0, 0, 7, 23]);
    }

    #[test]
    fn a_list_is_of_bytes_only_if_it_starts_with_one_or_is_empty() {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Mixed {
            Byte(u8),
            Flag(bool),
        }
        assert_eq!(Saved::new(&vec![vec![], vec![7_u8]]).unwrap().0, [21, 25, 0, 0, 0, 0, 25, 1, 0, 0, 0, 7, 23]);
        assert_eq!(Saved::new(&vec![Some(7_u8)]).unwrap().0, [21, 20, 4, 7, 23]);
        assert_eq!(Saved::new(&vec![Mixed::Flag(true), Mixed::Byte(7)]).unwrap().0, [21, 3, 4, 7, 23]);
        let error = Saved::new(&vec![Mixed::Byte(7), Mixed::Flag(true)]).unwrap_err();
        assert!(error.to_string().contains("`u8` and then other types"));
    }

    #[test]
    fn a_type_that_reads_nothing_is_an_error_and_no_endless_list() {
        #[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
        struct Unread;

        impl<'b> Deserialize<'b> for Unread {
            fn deserialize<D: serde::Deserializer<'b>>(_: D) -> Result<Self, D::Error> {
                Ok(Self)
            }
        }

        fn refuses<T: DeserializeOwned + Debug>(value: impl Serialize) {
            let error = Saved::new(&value).unwrap().read::<T>().unwrap_err();
            assert!(error.to_string().contains("reads nothing"), "{error}");
        }
        refuses::<Unread>(());
        refuses::<Option<Unread>>(Some(()));
        refuses::<Result<Unread, ()>>(Ok::<_, ()>(()));
        refuses::<BTreeMap<Unread, Unread>>(BTreeMap::from([((), ())]));
        refuses::<Vec<Unread>>([()]);
    }

    #[test]
    fn cut_or_foreign_bytes_are_an_error() {
        let saved = Saved::new(&("text", 1_u64, 2_u64)).unwrap();
        for length in 0..saved.0.len() {
            assert!(Saved(saved.0[..length].to_vec()).read::<(&str, u64, u64)>().is_err());
        }
        assert!(saved.read::<(&str, u64)>().is_err());
        assert!(saved.read::<(u64, u64, u64)>().is_err());
    }
}
