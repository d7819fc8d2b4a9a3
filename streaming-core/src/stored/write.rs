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
        self.extend_from_slice(&bytes[..=len]);
    }

    #[inline]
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
    value.serialize(Writer { out, list: &mut List::None })
}

/// Passed by value, as two references that alias nothing, so that a buffer's length can stay in a register.
struct Writer<'a, B> {
    out: &'a mut B,
    list: &'a mut List,
}

/// Serde writes `&[u8]` as a list of numbers but reads it only as bytes, so a list's tag waits for its first element.
#[derive(Clone, Copy)]
enum List {
    None,
    Unopened,
    /// The position of the length.
    OfBytes(usize),
}

impl<B: Bytes> Writer<'_, B> {
    #[inline(always)]
    fn inner(&mut self) -> Writer<'_, B> {
        Writer { out: self.out, list: self.list }
    }

    #[inline(always)]
    fn tag(&mut self, tag: u8) -> Written {
        self.number(tag, 0, 0)
    }

    #[inline(always)]
    fn number(&mut self, tag: u8, bits: u64, len: usize) -> Written {
        match *self.list {
            List::None => {}
            List::Unopened => {
                *self.list = List::None;
                self.out.word(tag::SEQ, 0, 0);
            }
            List::OfBytes(_) => return Err(Unstorable::custom("a list holds `u8` and then other types")),
        }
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

    #[inline]
    fn open_bytes(&mut self) {
        *self.list = List::OfBytes(self.out.position() + 1);
        self.out.word(tag::BYTE_SEQ, 0, 4);
    }

    #[inline]
    fn close_list(&mut self) -> Written {
        if let List::Unopened = *self.list {
            self.open_bytes();
        }
        let List::OfBytes(position) = *self.list else { return self.tag(tag::END) };
        *self.list = List::None;
        self.out.fill_in(position, length(self.out.position() - position - 4)?);
        Ok(())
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
            let mut $writer = self;
            $body
        }
    )*};
}

macro_rules! opening {
    ($($method:ident($($argument:ident: $type:ty),*) => |$writer:ident| $body:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Result<Self, Unstorable> {
            let mut $writer = self;
            $body?;
            Ok($writer)
        }
    )*};
}

type Name = &'static str;

impl<B: Bytes> ser::Serializer for Writer<'_, B> {
    type Ok = ();
    type Error = Unstorable;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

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

    #[inline]
    fn serialize_u8(mut self, value: u8) -> Written {
        match *self.list {
            List::None => return self.number(tag::U8, value.into(), 1),
            List::Unopened => self.open_bytes(),
            List::OfBytes(_) => {}
        }
        self.out.word(value, 0, 0);
        Ok(())
    }

    #[inline]
    fn serialize_seq(mut self, _len: Option<usize>) -> Result<Self, Unstorable> {
        if !matches!(*self.list, List::None) {
            // This list is the first element of another, which is therefore not one of bytes.
            if let List::Unopened = *self.list {
                *self.list = List::None;
            }
            self.tag(tag::SEQ)?;
        }
        *self.list = List::Unopened;
        Ok(self)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Written {
        self.tag(tag::SOME)?;
        value.serialize(self)
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _name: Name, value: &T) -> Written {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        mut self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Written {
        self.variant(variant)?;
        value.serialize(self)
    }
}

macro_rules! compound {
    ($($trait:ident { $($method:ident($($field:ident)?)),* } => $end:ident($($tag:expr)?);)*) => {$(
        impl<B: Bytes> ser::$trait for Writer<'_, B> {
            type Ok = ();
            type Error = Unstorable;

            $(
                #[inline(always)]
                fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Written {
                    $(self.text($field)?;)?
                    value.serialize(self.inner())
                }
            )*

            #[inline(always)]
            fn end(mut self) -> Written {
                self.$end($($tag)?)
            }
        }
    )*};
}

compound! {
    SerializeSeq { serialize_element() } => close_list();
    SerializeTuple { serialize_element() } => tag(tag::END);
    SerializeTupleStruct { serialize_field() } => tag(tag::END);
    SerializeTupleVariant { serialize_field() } => tag(tag::END);
    SerializeMap { serialize_key(), serialize_value() } => tag(tag::END);
    SerializeStruct { serialize_field(field) } => tag(tag::END);
    SerializeStructVariant { serialize_field(field) } => tag(tag::END);
}
