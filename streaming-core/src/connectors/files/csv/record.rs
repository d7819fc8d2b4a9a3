//! A row's cells as any `Deserialize` type.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Error as _, Visitor};
use serde::forward_to_deserialize_any;

use super::fault::Fault as Error;
use super::header::alike;

type Result<T> = std::result::Result<T, Error>;

/// What a record type asks of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Struct(&'static [&'static str]),
    Map,
    Positions,
}

impl Shape {
    pub fn of<'b, T: Deserialize<'b>>() -> Self {
        let mut shape = Self::Positions;
        let _ = T::deserialize(&mut shape);
        shape
    }
}

/// Notes what is asked for, and gives nothing.
impl<'b> Deserializer<'b> for &mut Shape {
    type Error = Error;

    fn deserialize_any<V: Visitor<'b>>(self, _: V) -> Result<V::Value> {
        Err(Error::custom(""))
    }

    fn deserialize_map<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        *self = Shape::Map;
        self.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'b>>(self, _: &str, fields: &'static [&str], visitor: V) -> Result<V::Value> {
        *self = Shape::Struct(fields);
        self.deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'b>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        <W: Visitor<'b>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct seq
        tuple tuple_struct enum identifier ignored_any
    }
}

pub struct Row<'r, 'b> {
    /// No more than there are cells.
    pub titles: Option<&'r [&'b str]>,
    pub cells: &'r [&'b str],
    pub decimal_comma: bool,
}

/// A row, and the next column to read.
struct Columns<'r, 'b>(Row<'r, 'b>, usize);

impl<'b> Columns<'_, 'b> {
    #[inline]
    fn next<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<S::Value> {
        let Self(row, next) = self;
        *next += 1;
        seed.deserialize(Cell { text: row.cells[*next - 1], decimal_comma: row.decimal_comma }).map_err(|error| {
            match row.titles {
                Some(titles) => Error::custom(format_args!("column `{}`: {error}", titles[*next - 1])),
                None => Error::custom(format_args!("column {next}: {error}")),
            }
        })
    }
}

impl<'b> de::MapAccess<'b> for Columns<'_, 'b> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let title = self.0.titles.and_then(|titles| titles.get(self.1));
        title.map(|title| seed.deserialize(BorrowedStrDeserializer::new(title))).transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<S::Value> {
        self.next(seed)
    }
}

impl<'b> de::SeqAccess<'b> for Columns<'_, 'b> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        (self.1 < self.0.titles.unwrap_or(self.0.cells).len()).then(|| self.next(seed)).transpose()
    }
}

impl<'b> Deserializer<'b> for Row<'_, 'b> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        if self.titles.is_some() { visitor.visit_map(Columns(self, 0)) } else { self.deserialize_seq(visitor) }
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        let mut columns = Columns(self, 0);
        let record = visitor.visit_seq(&mut columns)?;
        let Columns(Row { cells, .. }, read) = columns;
        if cells[read..].iter().any(|cell| !cell.trim_ascii().is_empty()) {
            return Err(Error::custom(format_args!("the row has {} fields, but the record has {read}", cells.len())));
        }
        Ok(record)
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'b>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'b>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'b>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        <W: Visitor<'b>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct map
        struct enum identifier ignored_any
    }
}

struct Cell<'b> {
    text: &'b str,
    decimal_comma: bool,
}

impl Cell<'_> {
    #[inline]
    fn parse<T: FromStr>(&self, kind: &str) -> Result<T> {
        self.text.trim_ascii().parse().map_err(|_| self.is_not(kind))
    }

    #[inline]
    fn fraction<T: FromStr>(&self, kind: &str) -> Result<T> {
        let (text, mut buffer) = (self.text.trim_ascii(), [0; 64]);
        if !self.decimal_comma {
            let hint = if text.contains(',') { " (see `decimal_comma`)" } else { "" };
            return text.parse().map_err(|_| self.is_not(format_args!("{kind}{hint}")));
        }
        let pointed = buffer.get_mut(..text.len()).filter(|_| !text.contains('.')).and_then(|buffer| {
            buffer.iter_mut().zip(text.bytes()).for_each(|(to, from)| *to = if from == b',' { b'.' } else { from });
            str::from_utf8(buffer).ok()?.parse().ok()
        });
        pointed.ok_or_else(|| self.is_not(format_args!("{kind} with a decimal comma")))
    }

    #[cold]
    fn is_not(&self, kind: impl Display) -> Error {
        Error::custom(format_args!("{:?} is not a valid {kind}", self.text.chars().take(80).collect::<String>()))
    }
}

macro_rules! numbers {
    ($parse:ident: $($method:ident $visit:ident $type:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.$parse(stringify!($type))?)
        }
    )*};
}

macro_rules! texts {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
            visitor.visit_borrowed_str(self.text)
        }
    )*};
}

impl<'b> Deserializer<'b> for Cell<'b> {
    type Error = Error;

    /// For a type that does not say what it wants. A leading zero or plus sign marks a code, not a number.
    fn deserialize_any<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        match serde_json::from_str(self.text) {
            Ok(value @ (serde_json::Value::Bool(_) | serde_json::Value::Number(_))) => {
                value.deserialize_any(visitor).map_err(Error::custom)
            }
            _ => visitor.visit_borrowed_str(self.text),
        }
    }

    numbers! { parse:
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
        deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
        deserialize_u128 visit_u128 u128,
    }
    numbers! { fraction: deserialize_f32 visit_f32 f32, deserialize_f64 visit_f64 f64, }
    texts! { deserialize_char deserialize_str deserialize_string deserialize_identifier }

    fn deserialize_bool<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        let is_any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(self.text.trim_ascii()));
        match (is_any(["true", "t", "yes", "1"]), is_any(["false", "f", "no", "0"])) {
            (false, false) => Err(self.is_not("bool")),
            (value, _) => visitor.visit_bool(value),
        }
    }

    fn deserialize_bytes<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_bytes(self.text.as_bytes())
    }

    #[inline]
    fn deserialize_option<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        if self.text.trim_ascii().is_empty() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'b>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'b>>(self, _: &str, variants: &'static [&str], visitor: V) -> Result<V::Value> {
        let exact = variants.iter().find(|variant| **variant == self.text);
        let variant = exact.or_else(|| variants.iter().find(|variant| alike(variant, self.text)));
        visitor.visit_enum(BorrowedStrDeserializer::new(variant.copied().unwrap_or(self.text)))
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! { <W: Visitor<'b>> byte_buf unit unit_struct seq tuple tuple_struct map struct }
}
