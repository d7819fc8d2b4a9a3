//! Reads one JSON value, lending strings that had escapes from the batch's arena.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::Scratch;
use crate::BoxError;

#[inline]
pub(super) fn read<'b, T: Deserialize<'b>>(text: &'b str, scratch: &Scratch<'b>) -> Result<T, BoxError> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = T::deserialize(Lend(&mut parser, scratch))?;
    parser.end()?;
    Ok(value)
}

/// Wraps each of serde's roles in turn, to reach the visitor of every string.
struct Lend<'s, 'b, T>(T, &'s Scratch<'b>);

/// Methods that end in a visitor.
macro_rules! lend_to_visitor {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'b>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.0.$method($($argument,)* Lend(visitor, self.1))
        }
    )*};
}

/// Methods of a visitor that take a value as it is.
macro_rules! pass_value {
    ($($method:ident($($value:ident: $type:ty)?))*) => {$(
        #[inline]
        fn $method<E: Error>(self, $($value: $type)?) -> Result<Self::Value, E> {
            self.0.$method($($value)?)
        }
    )*};
}

/// Methods of a visitor that descend.
macro_rules! descend {
    ($($method:ident($role:ident))*) => {$(
        #[inline]
        fn $method<A: $role<'b>>(self, inner: A) -> Result<Self::Value, A::Error> {
            self.0.$method(Lend(inner, self.1))
        }
    )*};
}

impl<'b, D: Deserializer<'b>> Deserializer<'b> for Lend<'_, 'b, D> {
    type Error = D::Error;

    lend_to_visitor! {
        deserialize_any() deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_str() deserialize_bytes() deserialize_byte_buf() deserialize_identifier()
        deserialize_option() deserialize_unit() deserialize_seq() deserialize_map() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str) deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(len: usize) deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    /// An owned string needs no loan.
    #[inline]
    fn deserialize_string<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        self.0.deserialize_string(visitor)
    }
}

impl<'b, V: Visitor<'b>> Visitor<'b> for Lend<'_, 'b, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    pass_value! {
        visit_bool(value: bool) visit_i64(value: i64) visit_i128(value: i128) visit_u64(value: u64)
        visit_u128(value: u128) visit_f32(value: f32) visit_f64(value: f64) visit_string(value: String)
        visit_borrowed_str(value: &'b str) visit_borrowed_bytes(value: &'b [u8]) visit_none() visit_unit()
    }

    descend! {
        visit_some(Deserializer) visit_newtype_struct(Deserializer)
        visit_seq(SeqAccess) visit_map(MapAccess) visit_enum(EnumAccess)
    }

    fn visit_str<E: Error>(self, unescaped: &str) -> Result<Self::Value, E> {
        self.0.visit_borrowed_str(self.1.text(unescaped))
    }

    fn visit_bytes<E: Error>(self, unescaped: &[u8]) -> Result<Self::Value, E> {
        self.0.visit_borrowed_bytes(self.1.bytes(unescaped))
    }
}

impl<'b, S: DeserializeSeed<'b>> DeserializeSeed<'b> for Lend<'_, 'b, S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'b>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Lend(deserializer, self.1))
    }
}

impl<'b, A: SeqAccess<'b>> SeqAccess<'b> for Lend<'_, 'b, A> {
    type Error = A::Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.0.next_element_seed(Lend(seed, self.1))
    }
}

impl<'b, A: MapAccess<'b>> MapAccess<'b> for Lend<'_, 'b, A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.0.next_key_seed(Lend(seed, self.1))
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(Lend(seed, self.1))
    }
}

impl<'s, 'b, A: EnumAccess<'b>> EnumAccess<'b> for Lend<'s, 'b, A> {
    type Error = A::Error;
    type Variant = Lend<'s, 'b, A::Variant>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'b>>(self, seed: S) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, variant) = self.0.variant_seed(Lend(seed, self.1))?;
        Ok((name, Lend(variant, self.1)))
    }
}

impl<'b, A: VariantAccess<'b>> VariantAccess<'b> for Lend<'_, 'b, A> {
    type Error = A::Error;

    lend_to_visitor! { tuple_variant(len: usize) struct_variant(fields: &'static [&'static str]) }

    #[inline]
    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'b>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(Lend(seed, self.1))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::super::{Arena, Decode, Json};

    #[derive(Debug, PartialEq, serde::Deserialize)]
    enum Shape<'a> {
        Named { name: &'a str },
        Tags(Vec<Option<&'a str>>),
    }

    #[test]
    fn strings_with_escapes_are_borrowed_at_any_depth() {
        let arena = Arena::default();
        let text = br#"{"a\n": {"Named": {"name": "\u00e9\"", "unused": [1]}}, "b": {"Tags": [null, "\\"]}}"#;
        let shapes: BTreeMap<&str, Shape<'_>> = Json.decode(text, &arena.scratch()).unwrap();
        assert_eq!(shapes, [("a\n", Shape::Named { name: "é\"" }), ("b", Shape::Tags(vec![None, Some("\\")]))].into());
    }

    #[test]
    fn deep_nesting_and_trailing_text_are_errors() {
        let (arena, deep) = (Arena::default(), "[".repeat(1_000_000));
        for (text, cause) in [(deep.as_str(), "recursion limit"), ("1 2", "trailing")] {
            let decoded: Result<serde_json::Value, _> = Json.decode(text.as_bytes(), &arena.scratch());
            assert!(decoded.unwrap_err().to_string().contains(cause));
        }
    }
}
