//! The serializer that finds a record's cells.

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::ser::{self, Impossible, Serialize};

use super::Cell;
use crate::{Error, Result};

/// Passes each cell to `each`, with its name if it has one. `json` is scratch space.
#[inline]
pub(super) fn visit(
    record: &impl Serialize,
    json: &mut Vec<u8>,
    each: impl FnMut(Option<&str>, Cell<'_>) -> Result<()>,
) -> Result<()> {
    Row { each, json }.add(None, Depth::Record, record).map_err(|halt| match halt {
        Halt::Failed(error) => error,
        Halt::Nested => Error::new(Halt::Nested),
    })
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Depth {
    Record,
    Item,
    Field,
}

#[derive(Debug)]
enum Halt {
    /// The value has parts and is not spread out, so it has to be written as JSON.
    Nested,
    Failed(Error),
}

impl Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nested => f.write_str("a value does not fit in a cell"),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Halt {}

impl ser::Error for Halt {
    fn custom<T: Display>(message: T) -> Self {
        Self::Failed(Error::new(message))
    }
}

type Step<T = ()> = Result<T, Halt>;

struct Row<'j, F> {
    each: F,
    json: &'j mut Vec<u8>,
}

impl<F: FnMut(Option<&str>, Cell<'_>) -> Result<()>> Row<'_, F> {
    #[inline]
    fn add<T: Serialize + ?Sized>(&mut self, name: Option<&str>, depth: Depth, value: &T) -> Step {
        match value.serialize(Value { row: self, name, depth }) {
            Err(Halt::Nested) => {
                self.json.clear();
                serde_json::to_writer(&mut *self.json, value).map_err(ser::Error::custom)?;
                (self.each)(name, Cell::Json(self.json)).map_err(Halt::Failed)
            }
            outcome => outcome,
        }
    }
}

struct Value<'r, 'j, F> {
    row: &'r mut Row<'j, F>,
    name: Option<&'r str>,
    depth: Depth,
}

impl<'r, 'j, F: FnMut(Option<&str>, Cell<'_>) -> Result<()>> Value<'r, 'j, F> {
    #[inline]
    fn cell(self, cell: Cell<'_>) -> Step {
        (self.row.each)(self.name, cell).map_err(Halt::Failed)
    }

    #[inline]
    fn spread(self, deepest: Depth) -> Step<Parts<'r, 'j, F>> {
        if self.depth <= deepest { Ok(Parts { row: self.row, key: Vec::new() }) } else { Err(Halt::Nested) }
    }
}

macro_rules! cells {
    ($($method:ident($type:ty) => $cell:ident,)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Step {
            self.cell(Cell::$cell(value.into()))
        }
    )*};
}

impl<'r, 'j, F: FnMut(Option<&str>, Cell<'_>) -> Result<()>> ser::Serializer for Value<'r, 'j, F> {
    type Ok = ();
    type Error = Halt;
    type SerializeSeq = Parts<'r, 'j, F>;
    type SerializeTuple = Parts<'r, 'j, F>;
    type SerializeTupleStruct = Parts<'r, 'j, F>;
    type SerializeMap = Parts<'r, 'j, F>;
    type SerializeStruct = Parts<'r, 'j, F>;
    type SerializeTupleVariant = Impossible<(), Halt>;
    type SerializeStructVariant = Impossible<(), Halt>;

    cells! {
        serialize_bool(bool) => Bool,
        serialize_i8(i8) => Signed,
        serialize_i16(i16) => Signed,
        serialize_i32(i32) => Signed,
        serialize_i64(i64) => Signed,
        serialize_u8(u8) => Signed,
        serialize_u16(u16) => Signed,
        serialize_u32(u32) => Signed,
        serialize_u64(u64) => Unsigned,
        serialize_f32(f32) => Single,
        serialize_f64(f64) => Double,
        serialize_str(&str) => Text,
        serialize_bytes(&[u8]) => Bytes,
    }

    fn serialize_i128(self, value: i128) -> Step {
        self.serialize_str(itoa::Buffer::new().format(value))
    }

    fn serialize_u128(self, value: u128) -> Step {
        self.serialize_str(itoa::Buffer::new().format(value))
    }

    fn serialize_char(self, value: char) -> Step {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_none(self) -> Step {
        self.cell(Cell::Null)
    }

    /// One cell whatever it holds, as `None` is.
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Step {
        self.row.add(self.name, Depth::Field, value)
    }

    fn serialize_unit(self) -> Step {
        self.cell(Cell::Null)
    }

    fn serialize_unit_struct(self, _: &str) -> Step {
        self.cell(Cell::Null)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Step {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Step {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, _: &T) -> Step {
        Err(Halt::Nested)
    }

    fn serialize_seq(self, _: Option<usize>) -> Step<Self::SerializeSeq> {
        self.spread(Depth::Record)
    }

    fn serialize_map(self, _: Option<usize>) -> Step<Self::SerializeMap> {
        self.spread(Depth::Record)
    }

    fn serialize_tuple(self, _: usize) -> Step<Self::SerializeTuple> {
        self.spread(Depth::Item)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Step<Self::SerializeTupleStruct> {
        self.spread(Depth::Item)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Step<Self::SerializeStruct> {
        self.spread(Depth::Item)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, _: &str, _: usize) -> Step<Self::SerializeTupleVariant> {
        Err(Halt::Nested)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, _: &str, _: usize) -> Step<Self::SerializeStructVariant> {
        Err(Halt::Nested)
    }
}

struct Parts<'r, 'j, F> {
    row: &'r mut Row<'j, F>,
    /// The key of the map entry whose value comes next, as JSON.
    key: Vec<u8>,
}

macro_rules! parts {
    ($($trait:ident { $($methods:tt)* })*) => {$(
        impl<F: FnMut(Option<&str>, Cell<'_>) -> Result<()>> ser::$trait for Parts<'_, '_, F> {
            type Ok = ();
            type Error = Halt;

            $($methods)*

            fn end(self) -> Step {
                Ok(())
            }
        }
    )*};
}

macro_rules! item {
    ($method:ident) => {
        #[inline]
        fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
            self.row.add(None, Depth::Item, value)
        }
    };
}

parts! {
    SerializeSeq { item!(serialize_element); }
    SerializeTuple { item!(serialize_element); }
    SerializeTupleStruct { item!(serialize_field); }
    SerializeStruct {
        #[inline]
        fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Step {
            self.row.add(Some(name), Depth::Field, value)
        }

        fn skip_field(&mut self, name: &'static str) -> Step {
            self.serialize_field(name, &())
        }
    }
    SerializeMap {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Step {
            self.key.clear();
            serde_json::to_writer(&mut self.key, key).map_err(ser::Error::custom)
        }

        fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
            let name = match serde_json::from_slice::<&str>(&self.key) {
                Ok(name) => Cow::Borrowed(name),
                Err(_) => serde_json::from_slice(&self.key).unwrap_or_else(|_| String::from_utf8_lossy(&self.key)),
            };
            self.row.add(Some(&name), Depth::Field, value)
        }
    }
}
