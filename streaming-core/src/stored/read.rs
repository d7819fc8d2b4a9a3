//! Reads values in the stored form, borrowing text and bytes.

use serde::Deserialize;
use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Error as _, Visitor};

use super::{Unstorable, tag};

type Read<T> = Result<T, Unstorable>;

/// Reads one value after another.
#[derive(Clone)]
pub(crate) struct Reader<'b> {
    rest: &'b [u8],
}

impl<'b> Reader<'b> {
    #[inline]
    pub fn new(bytes: &'b [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline(always)]
    pub fn read<T: Deserialize<'b>>(&mut self) -> Read<T> {
        let before = self.rest.len();
        let value = T::deserialize(&mut *self)?;
        self.moved_on(before, value)
    }

    /// A type that left its value unread would make a list of them endless.
    #[inline(always)]
    fn moved_on<T>(&self, before: usize, value: T) -> Read<T> {
        if self.rest.len() == before { Err(left_unread()) } else { Ok(value) }
    }

    #[inline(always)]
    fn some<V: Visitor<'b>>(&mut self, visitor: V) -> Read<V::Value> {
        let before = self.rest.len();
        let value = visitor.visit_some(&mut *self)?;
        self.moved_on(before, value)
    }

    /// The next value, still in its stored form.
    pub fn raw(&mut self) -> Read<&'b [u8]> {
        let before = self.rest;
        self.read::<de::IgnoredAny>()?;
        Ok(&before[..before.len() - self.rest.len()])
    }

    /// The next `len` bytes as they are.
    #[inline]
    pub fn slice(&mut self, len: usize) -> Read<&'b [u8]> {
        self.rest.split_off(..len).ok_or_else(cut_short)
    }

    /// The next `N` bytes as they are.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*bytes)
    }

    /// Gives `visitor` a value whose tag is not the one that its type expects.
    #[inline(always)]
    fn unexpected<V: Visitor<'b>>(&mut self, visitor: V) -> Read<V::Value> {
        std::hint::cold_path();
        self.aside(|reader| de::Deserializer::deserialize_any(reader, visitor))
    }

    /// Makes a call that is not inlined on a copy of the reader, so that this one can stay in registers.
    #[inline(always)]
    fn aside<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = self.clone();
        let result = call(&mut copy);
        *self = copy;
        result
    }

    /// Steps over the next tag if it is `tag`.
    #[inline]
    fn skip(&mut self, tag: u8) -> bool {
        let found = self.rest.first() == Some(&tag);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    /// Bytes that follow their length, a `u32`.
    #[inline]
    pub fn with_length(&mut self) -> Read<&'b [u8]> {
        let len = u32::from_le_bytes(self.array()?);
        self.slice(len as usize)
    }

    #[inline(always)]
    fn text(&mut self) -> Read<Option<&'b str>> {
        self.short_ascii().map_or_else(|| self.aside(Self::any_text), |text| Ok(Some(text)))
    }

    /// Most keys are such text. Checking it with no branch on its length makes reading words twice as fast.
    #[inline(always)]
    fn short_ascii(&mut self) -> Option<&'b str> {
        const TOP_BITS: u128 = u128::from_le_bytes([0x80; 16]);
        let chunk: &'b [u8; 16] = self.rest.first_chunk()?;
        let len = usize::from(chunk[0].checked_sub(tag::SHORT_TEXT)?);
        let bytes = chunk[1..].get(..len)?;
        if (u128::from_le_bytes(*chunk) >> 8) & TOP_BITS & ((1 << (8 * len)) - 1) != 0 {
            return None;
        }
        self.rest = &self.rest[1 + len..];
        // SAFETY: none of these bytes has its top bit set, so they are ASCII.
        Some(unsafe { str::from_utf8_unchecked(bytes) })
    }

    fn any_text(&mut self) -> Read<Option<&'b str>> {
        let bytes = match self.rest.first() {
            Some(&tag @ tag::SHORT_TEXT..) => &self.slice(usize::from(tag - tag::SHORT_TEXT) + 1)?[1..],
            _ if self.skip(tag::TEXT) => self.with_length()?,
            _ => return Ok(None),
        };
        str::from_utf8(bytes).map(Some).map_err(Unstorable::custom)
    }

    #[inline(always)]
    fn end<T>(&mut self, value: T) -> Read<T> {
        if self.skip(tag::END) { Ok(value) } else { Err(Unstorable::custom("it has more elements than its type")) }
    }
}

#[cold]
fn cut_short() -> Unstorable {
    Unstorable::custom("it is cut short")
}

#[cold]
fn left_unread() -> Unstorable {
    Unstorable::custom("its type's `Deserialize` reads nothing")
}

/// The expected tag is tried first, so that the common case inlines to a comparison and a load.
macro_rules! numbers {
    ($($method:ident $visit:ident $type:ident $tag:ident)*) => {
        $(
            #[inline(always)]
            fn $method<V: Visitor<'b>>(self, visitor: V) -> Read<V::Value> {
                let first = self.rest.split_first_chunk::<{ 1 + size_of::<$type>() }>();
                let Some((&[tag::$tag, ref bytes @ ..], rest)) = first else { return self.unexpected(visitor) };
                self.rest = rest;
                visitor.$visit($type::from_le_bytes(*bytes))
            }
        )*

        #[inline(never)]
        fn deserialize_any<V: Visitor<'b>>(self, visitor: V) -> Read<V::Value> {
            if let Some(text) = self.text()? {
                return visitor.visit_borrowed_str(text);
            }
            match self.array()? {
                $([tag::$tag] => visitor.$visit($type::from_le_bytes(self.array()?)),)*
                [tag] => visit_other(self, tag, visitor),
            }
        }
    };
}

fn visit_other<'b, V: Visitor<'b>>(reader: &mut Reader<'b>, tag: u8, visitor: V) -> Read<V::Value> {
    match tag {
        tag::UNIT => visitor.visit_unit(),
        tag::FALSE | tag::TRUE => visitor.visit_bool(tag == tag::TRUE),
        tag::CHAR => visitor.visit_char(u32::from_le_bytes(reader.array()?).try_into().map_err(Unstorable::custom)?),
        tag::BYTES => visitor.visit_borrowed_bytes(reader.with_length()?),
        tag::BYTE_SEQ => visitor.visit_seq(SeqDeserializer::new(reader.with_length()?.iter().map(|&byte| Byte(byte)))),
        tag::NONE => visitor.visit_none(),
        tag::SOME => reader.some(visitor),
        tag::SEQ => visitor.visit_seq(Unbounded(reader)).and_then(|value| reader.end(value)),
        tag::MAP => visitor.visit_map(Unbounded(reader)).and_then(|value| reader.end(value)),
        tag::VARIANT => visitor.visit_map(Variant { reader, named: false }),
        _ => Err(Unstorable::custom(format_args!("{tag} starts no value"))),
    }
}

impl<'b> de::Deserializer<'b> for &mut Reader<'b> {
    type Error = Unstorable;

    numbers! {
        deserialize_u8 visit_u8 u8 U8
        deserialize_u16 visit_u16 u16 U16
        deserialize_u32 visit_u32 u32 U32
        deserialize_u64 visit_u64 u64 U64
        deserialize_u128 visit_u128 u128 U128
        deserialize_i8 visit_i8 i8 I8
        deserialize_i16 visit_i16 i16 I16
        deserialize_i32 visit_i32 i32 I32
        deserialize_i64 visit_i64 i64 I64
        deserialize_i128 visit_i128 i128 I128
        deserialize_f32 visit_f32 f32 F32
        deserialize_f64 visit_f64 f64 F64
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'b>>(self, visitor: V) -> Read<V::Value> {
        match self.text()? {
            Some(text) => visitor.visit_borrowed_str(text),
            None => self.unexpected(visitor),
        }
    }

    #[inline(always)]
    fn deserialize_string<V: Visitor<'b>>(self, visitor: V) -> Read<V::Value> {
        self.deserialize_str(visitor)
    }

    #[inline(always)]
    fn deserialize_identifier<V: Visitor<'b>>(self, visitor: V) -> Read<V::Value> {
        self.deserialize_str(visitor)
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'b>>(self, visitor: V) -> Read<V::Value> {
        let Some((&tag @ (tag::FALSE | tag::TRUE), rest)) = self.rest.split_first() else {
            return self.unexpected(visitor);
        };
        self.rest = rest;
        visitor.visit_bool(tag == tag::TRUE)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'b>>(self, visitor: V) -> Read<V::Value> {
        if self.skip(tag::SOME) {
            self.some(visitor)
        } else if self.skip(tag::NONE) {
            visitor.visit_none()
        } else {
            self.unexpected(visitor)
        }
    }

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'b>>(self, _len: usize, visitor: V) -> Read<V::Value> {
        if !self.skip(tag::SEQ) {
            return self.unexpected(visitor);
        }
        let value = visitor.visit_seq(&mut *self)?;
        self.end(value)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'b>>(self, _name: &str, _fields: &[&str], visitor: V) -> Read<V::Value> {
        if !self.skip(tag::MAP) {
            return self.unexpected(visitor);
        }
        let value = visitor.visit_map(&mut *self)?;
        self.end(value)
    }

    fn deserialize_bytes<V: Visitor<'b>>(self, visitor: V) -> Read<V::Value> {
        if self.skip(tag::BYTE_SEQ) {
            visitor.visit_borrowed_bytes(self.with_length()?)
        } else {
            self.deserialize_any(visitor)
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'b>>(self, _name: &str, visitor: V) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'b>>(self, _name: &str, _variants: &[&str], visitor: V) -> Read<V::Value> {
        if let Some(name) = self.text()? {
            visitor.visit_enum(BorrowedStrDeserializer::new(name))
        } else if self.skip(tag::VARIANT) {
            visitor.visit_enum(MapAccessDeserializer::new(Variant { reader: self, named: false }))
        } else {
            self.deserialize_any(visitor)
        }
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'b>>
        char byte_buf unit unit_struct seq tuple_struct map ignored_any
    }
}

impl<'b> de::SeqAccess<'b> for Reader<'b> {
    type Error = Unstorable;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        if self.rest.first() == Some(&tag::END) { Ok(None) } else { seed.deserialize(self).map(Some) }
    }
}

impl<'b> de::MapAccess<'b> for Reader<'b> {
    type Error = Unstorable;

    #[inline(always)]
    fn next_key_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Read<S::Value> {
        seed.deserialize(self)
    }
}

/// The elements of a list or map, whose type does not bound their number as a tuple's does.
struct Unbounded<'a, 'b>(&'a mut Reader<'b>);

impl<'b> de::SeqAccess<'b> for Unbounded<'_, 'b> {
    type Error = Unstorable;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let before = self.0.rest.len();
        self.0.next_element_seed(seed)?.map(|value| self.0.moved_on(before, value)).transpose()
    }
}

impl<'b> de::MapAccess<'b> for Unbounded<'_, 'b> {
    type Error = Unstorable;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Read<S::Value> {
        seed.deserialize(&mut *self.0)
    }
}

/// A variant with content, as the map of one entry that serde expects of a self-describing format.
struct Variant<'a, 'b> {
    reader: &'a mut Reader<'b>,
    named: bool,
}

impl<'b> de::MapAccess<'b> for Variant<'_, 'b> {
    type Error = Unstorable;

    fn next_key_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        if std::mem::replace(&mut self.named, true) { Ok(None) } else { seed.deserialize(&mut *self.reader).map(Some) }
    }

    fn next_value_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Read<S::Value> {
        let before = self.reader.rest.len();
        let value = seed.deserialize(&mut *self.reader)?;
        self.reader.moved_on(before, value)
    }
}

/// An element of a list of bytes. Unlike serde's own, it also reads as a newtype around `u8`.
struct Byte(u8);

impl<'b> de::Deserializer<'b> for Byte {
    type Error = Unstorable;

    fn deserialize_any<V: Visitor<'b>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_u8(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'b>>(self, _name: &str, visitor: V) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'b>>
        bool u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64 char str string bytes byte_buf option unit unit_struct
        seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl de::IntoDeserializer<'_, Unstorable> for Byte {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
