//! Writes values in the stored form.

use serde::Serialize;
use serde::ser::{self, Error as _};

use super::{Unstorable, tag};

type Written = Result<(), Unstorable>;

/// Where stored bytes go: a buffer, or the registers that hold a short key.
pub(crate) trait Bytes {
    /// Appends `tag` and the lowest `len` bytes of `word`, whose other bytes are zero.
    fn word(&mut self, tag: u8, word: u64, len: usize);
    fn slice(&mut self, bytes: &[u8]);
    fn position(&self) -> usize;
    /// Overwrites the four zero bytes at `position`.
    fn fill_in(&mut self, position: usize, value: u32);
}

impl Bytes for Vec<u8> {
    #[inline(always)]
    fn word(&mut self, tag: u8, word: u64, len: usize) {
        let mut bytes = [tag; 9];
        bytes[1..].copy_from_slice(&word.to_le_bytes());
        self.extend_from_slice(&bytes[..1 + len]);
    }

    #[inline(always)]
    fn slice(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn position(&self) -> usize {
        self.len()
    }

    #[inline]
    fn fill_in(&mut self, position: usize, value: u32) {
        self[position..position + 4].copy_from_slice(&value.to_le_bytes());
    }
}

#[inline(always)]
pub(crate) fn write(value: &(impl Serialize + ?Sized), out: &mut impl Bytes) -> Written {
    value.serialize(Writer::new(out))
}

/// Writes one value, which stands in the place `P`.
struct Writer<'a, B, P = Tagged> {
    out: &'a mut B,
    place: P,
}

/// It is a type, so that a value outside a list takes no test and no failure, and inlines to a few stores.
trait Place {
    fn byte(self, out: &mut impl Bytes, value: u8);
    fn before_other(self, out: &mut impl Bytes) -> Written;
}

/// Anywhere but directly in a list.
struct Tagged;

impl Place for Tagged {
    #[inline(always)]
    fn byte(self, out: &mut impl Bytes, value: u8) {
        out.word(tag::U8, value.into(), 1);
    }

    #[inline(always)]
    fn before_other(self, _: &mut impl Bytes) -> Written {
        Ok(())
    }
}

/// Serde writes `&[u8]` as a list of numbers but reads it only as bytes, so a list's tag waits for its first element.
#[derive(Clone, Copy)]
enum List {
    Unopened,
    OfValues,
    /// The position of the length.
    OfBytes(usize),
}

impl List {
    #[inline]
    fn default_to_bytes(&mut self, out: &mut impl Bytes) {
        if let Self::Unopened = self {
            *self = Self::OfBytes(out.position() + 1);
            out.word(tag::BYTE_SEQ, 0, 4);
        }
    }
}

impl Place for &mut List {
    #[inline]
    fn byte(self, out: &mut impl Bytes, value: u8) {
        self.default_to_bytes(out);
        if let List::OfValues = self { Tagged.byte(out, value) } else { out.word(value, 0, 0) }
    }

    #[inline(always)]
    fn before_other(self, out: &mut impl Bytes) -> Written {
        match std::mem::replace(self, List::OfValues) {
            List::OfValues => {}
            List::Unopened => out.word(tag::SEQ, 0, 0),
            List::OfBytes(_) => return Err(Unstorable::custom("a list holds `u8` and then other types")),
        }
        Ok(())
    }
}

impl<'a, B: Bytes, P: Place> Writer<'a, B, P> {
    /// For a value that is no `u8`.
    #[inline(always)]
    fn tagged(self) -> Result<Writer<'a, B>, Unstorable> {
        self.place.before_other(self.out)?;
        Ok(Writer::new(self.out))
    }
}

impl<'a, B: Bytes> Writer<'a, B> {
    #[inline(always)]
    fn new(out: &'a mut B) -> Self {
        Self { out, place: Tagged }
    }

    #[inline(always)]
    fn tag(&mut self, tag: u8) -> Written {
        self.number(tag, 0, 0)
    }

    #[inline(always)]
    fn number(&mut self, tag: u8, bits: u64, len: usize) -> Written {
        self.out.word(tag, bits, len);
        Ok(())
    }

    #[inline]
    fn wide_number(&mut self, tag: u8, bytes: [u8; 16]) -> Written {
        self.tag(tag)?;
        self.out.slice(&bytes);
        Ok(())
    }

    #[inline]
    fn with_length(&mut self, tag: u8, bytes: &[u8]) -> Written {
        self.number(tag, length(bytes.len())?.into(), 4)?;
        self.out.slice(bytes);
        Ok(())
    }

    #[inline(always)]
    fn text(&mut self, text: &str) -> Written {
        if text.len() >= 128 {
            return self.with_length(tag::TEXT, text.as_bytes());
        }
        self.tag(tag::SHORT_TEXT + text.len() as u8)?;
        self.out.slice(text.as_bytes());
        Ok(())
    }

    #[inline]
    fn variant(&mut self, name: &str) -> Written {
        self.tag(tag::VARIANT)?;
        self.text(name)
    }
}

#[inline]
fn length(len: usize) -> Result<u32, Unstorable> {
    u32::try_from(len).map_err(|_| Unstorable::custom("it holds a string or bytes of 4 GiB or more"))
}

macro_rules! simple {
    ($($method:ident($($argument:ident: $type:ty),*) => |$writer:ident| $body:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Written {
            let mut $writer = self.tagged()?;
            $body
        }
    )*};
}

macro_rules! opening {
    ($($method:ident($($argument:ident: $type:ty),*) => |$writer:ident| $body:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Result<Writer<'a, B>, Unstorable> {
            let mut $writer = self.tagged()?;
            $body?;
            Ok($writer)
        }
    )*};
}

type Name = &'static str;

impl<'a, B: Bytes, P: Place> ser::Serializer for Writer<'a, B, P> {
    type Ok = ();
    type Error = Unstorable;
    type SerializeSeq = Writer<'a, B, List>;
    type SerializeTuple = Writer<'a, B>;
    type SerializeTupleStruct = Writer<'a, B>;
    type SerializeTupleVariant = Writer<'a, B>;
    type SerializeMap = Writer<'a, B>;
    type SerializeStruct = Writer<'a, B>;
    type SerializeStructVariant = Writer<'a, B>;

    simple! {
        serialize_bool(value: bool) => |w| w.tag(if value { tag::TRUE } else { tag::FALSE });
        serialize_u16(value: u16) => |w| w.number(tag::U16, value.into(), 2);
        serialize_u32(value: u32) => |w| w.number(tag::U32, value.into(), 4);
        serialize_u64(value: u64) => |w| w.number(tag::U64, value, 8);
        serialize_u128(value: u128) => |w| w.wide_number(tag::U128, value.to_le_bytes());
        serialize_i8(value: i8) => |w| w.number(tag::I8, value.cast_unsigned().into(), 1);
        serialize_i16(value: i16) => |w| w.number(tag::I16, value.cast_unsigned().into(), 2);
        serialize_i32(value: i32) => |w| w.number(tag::I32, value.cast_unsigned().into(), 4);
        serialize_i64(value: i64) => |w| w.number(tag::I64, value.cast_unsigned(), 8);
        serialize_i128(value: i128) => |w| w.wide_number(tag::I128, value.to_le_bytes());
        serialize_f32(value: f32) => |w| w.number(tag::F32, value.to_bits().into(), 4);
        serialize_f64(value: f64) => |w| w.number(tag::F64, value.to_bits(), 8);
        serialize_char(value: char) => |w| w.number(tag::CHAR, value.into(), 4);
        serialize_str(value: &str) => |w| w.text(value);
        serialize_bytes(value: &[u8]) => |w| w.with_length(tag::BYTES, value);
        serialize_none() => |w| w.tag(tag::NONE);
        serialize_unit() => |w| w.tag(tag::UNIT);
        serialize_unit_struct(_name: Name) => |w| w.tag(tag::UNIT);
        serialize_unit_variant(_name: Name, _index: u32, variant: Name) => |w| w.text(variant);
    }

    opening! {
        serialize_tuple(_len: usize) => |w| w.tag(tag::SEQ);
        serialize_tuple_struct(_name: Name, _len: usize) => |w| w.tag(tag::SEQ);
        serialize_map(_len: Option<usize>) => |w| w.tag(tag::MAP);
        serialize_struct(_name: Name, _len: usize) => |w| w.tag(tag::MAP);
        serialize_tuple_variant(_name: Name, _index: u32, variant: Name, _len: usize) =>
            |w| w.variant(variant).and_then(|()| w.tag(tag::SEQ));
        serialize_struct_variant(_name: Name, _index: u32, variant: Name, _len: usize) =>
            |w| w.variant(variant).and_then(|()| w.tag(tag::MAP));
    }

    #[inline(always)]
    fn serialize_u8(self, value: u8) -> Written {
        self.place.byte(self.out, value);
        Ok(())
    }

    #[inline]
    fn serialize_seq(self, _len: Option<usize>) -> Result<Self::SerializeSeq, Unstorable> {
        Ok(Writer { out: self.tagged()?.out, place: List::Unopened })
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        let mut writer = self.tagged()?;
        writer.tag(tag::SOME)?;
        value.serialize(writer)
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _name: Name, value: &T) -> Written {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: Name, _: u32, variant: Name, value: &T) -> Written {
        let mut writer = self.tagged()?;
        writer.variant(variant)?;
        value.serialize(writer)
    }
}

impl<B: Bytes> ser::SerializeSeq for Writer<'_, B, List> {
    type Ok = ();
    type Error = Unstorable;

    #[inline(always)]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        value.serialize(Writer { out: self.out, place: &mut self.place })
    }

    #[inline]
    fn end(mut self) -> Written {
        self.place.default_to_bytes(self.out);
        let List::OfBytes(position) = self.place else { return Writer::new(self.out).tag(tag::END) };
        self.out.fill_in(position, length(self.out.position() - position - 4)?);
        Ok(())
    }
}

macro_rules! compound {
    ($($trait:ident { $($method:ident($($field:ident)?)),* })*) => {$(
        impl<B: Bytes> ser::$trait for Writer<'_, B> {
            type Ok = ();
            type Error = Unstorable;

            $(
                #[inline(always)]
                fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Written {
                    $(self.text($field)?;)?
                    write(value, self.out)
                }
            )*

            #[inline(always)]
            fn end(mut self) -> Written {
                self.tag(tag::END)
            }
        }
    )*};
}

compound! {
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(field) }
    SerializeStructVariant { serialize_field(field) }
}
