//! A type's structure as text, such as `{id: u64, tags: [str]}`, found by watching what its `Deserialize` asks for.
//!
//! Each attempt follows one path into the type and gives up at its end, so that hardly any value has to be made up,
//! and a type that validates its content has nothing to refuse. Checkpoints hold this text: it never changes.

use std::any::type_name;
use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Visitor};

use crate::rdd::failure::catch;

/// Stands for a part that takes whatever it is given, or that cannot be reached.
pub(super) const UNKNOWN: &str = "?";
const MOST_PARTS: usize = 10_000;
const DEEPEST_SAMPLE: usize = 32;

pub(crate) fn of<'de, T: Deserialize<'de>>() -> String {
    describe::<T>(&[], &mut { MOST_PARTS })
}

fn describe<'de, T: Deserialize<'de>>(path: &[usize], budget: &mut usize) -> String {
    let Some(left) = budget.checked_sub(1) else { return UNKNOWN.to_owned() };
    *budget = left;
    let attempt = catch(|| T::deserialize(Probe { path: Some(path), above: Vec::new() }).err());
    let Ok(Some(End::Found { open, labels, close })) = attempt else { return UNKNOWN.to_owned() };
    let part = |(at, label): (usize, String)| label + &describe::<T>(&[path, &[at]].concat(), budget);
    format!("{open}{}{close}", labels.into_iter().enumerate().map(part).collect::<Vec<_>>().join(", "))
}

/// How an attempt ends.
#[derive(Debug)]
enum End {
    /// What is at the end of the path, with a label for each of its parts.
    Found {
        open: String,
        labels: Vec<String>,
        close: &'static str,
    },
    Refused,
}

fn leaf(name: &str) -> End {
    End::Found { open: name.to_owned(), labels: Vec::new(), close: "" }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("only the type's shape was asked for")
    }
}

impl std::error::Error for End {}

impl de::Error for End {
    fn custom<T>(_: T) -> Self {
        Self::Refused
    }
}

#[derive(Clone)]
struct Probe<'a> {
    /// The parts still to go into; `None` to make up a value, which a tuple needs before it asks for its next one.
    path: Option<&'a [usize]>,
    /// The visitors that this is inside of, to notice recursion.
    above: Vec<&'static str>,
}

impl Probe<'_> {
    /// Ends the attempt here, or gives the part that the path goes into.
    fn enter<V>(mut self, open: &str, names: &[&str], close: &'static str) -> Result<Parts<Self>, End> {
        let levels_up = self.above.iter().rev().position(|&visitor| visitor == type_name::<V>());
        self.above.push(type_name::<V>());
        match (self.path, levels_up) {
            (None, _) if self.above.len() > DEEPEST_SAMPLE => Err(End::Refused),
            (None, _) => Ok(Parts { probe: self, wanted: None, next: 0, name: "" }),
            (Some(_), Some(levels)) => Err(leaf(&format!("^{}", levels + 1))),
            (Some([]), None) => {
                let label = |name: &&str| if name.is_empty() { String::new() } else { format!("{name}: ") };
                Err(End::Found { open: open.to_owned(), labels: names.iter().map(label).collect(), close })
            }
            (Some([at, rest @ ..]), None) => {
                Ok(Parts { probe: Self { path: Some(rest), ..self }, wanted: Some(*at), next: 0, name: "" })
            }
        }
    }
}

macro_rules! leaves {
    ($($method:ident $name:literal $visit:ident($($sample:expr)?))*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, End> {
            if self.path.is_some() { Err(leaf($name)) } else { visitor.$visit($($sample)?) }
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = End;

    leaves! {
        deserialize_bool "bool" visit_bool(false)
        deserialize_u8 "u8" visit_u8(1)
        deserialize_u16 "u16" visit_u16(1)
        deserialize_u32 "u32" visit_u32(1)
        deserialize_u64 "u64" visit_u64(1)
        deserialize_u128 "u128" visit_u128(1)
        deserialize_i8 "i8" visit_i8(1)
        deserialize_i16 "i16" visit_i16(1)
        deserialize_i32 "i32" visit_i32(1)
        deserialize_i64 "i64" visit_i64(1)
        deserialize_i128 "i128" visit_i128(1)
        deserialize_f32 "f32" visit_f32(1.0)
        deserialize_f64 "f64" visit_f64(1.0)
        deserialize_char "char" visit_char('a')
        deserialize_str "str" visit_borrowed_str("")
        deserialize_string "str" visit_borrowed_str("")
        deserialize_bytes "[u8]" visit_borrowed_bytes(&[])
        deserialize_byte_buf "[u8]" visit_borrowed_bytes(&[])
        deserialize_unit "()" visit_unit()
        deserialize_any "?" visit_unit()
        deserialize_identifier "?" visit_unit()
        deserialize_ignored_any "?" visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, End> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, End> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, End> {
        let Parts { probe, wanted, .. } = self.enter::<V>("Option<", &[""], ">")?;
        if wanted.is_some() { visitor.visit_some(probe) } else { visitor.visit_none() }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, End> {
        let parts = self.enter::<V>("[", &[""], "]")?;
        visitor.visit_seq(Elements { length: parts.wanted.map_or(0, |_| 1), parts })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, End> {
        visitor.visit_seq(Elements { parts: self.enter::<V>("(", &vec![""; length], ")")?, length })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, length: usize, visitor: V) -> Result<V::Value, End> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, End> {
        visitor.visit_map(self.enter::<V>("Map<", &["", ""], ">")?)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: Names, visitor: V) -> Result<V::Value, End> {
        let parts = self.enter::<V>("{", fields, "}")?;
        match parts.wanted {
            Some(_) => visitor.visit_map(parts.named(fields)?),
            None => visitor.visit_seq(Elements { parts, length: fields.len() }),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, variants: Names, visitor: V) -> Result<V::Value, End> {
        visitor.visit_enum(self.enter::<V>("enum {", variants, "}")?.named(variants)?)
    }
}

type Names = &'static [&'static str];

/// The inside of a compound type: made-up parts up to the one that is `wanted`.
struct Parts<P> {
    probe: P,
    wanted: Option<usize>,
    next: usize,
    /// The wanted field or variant, which can be reached directly.
    name: &'static str,
}

impl<'a> Parts<Probe<'a>> {
    fn named(self, names: Names) -> Result<Self, End> {
        let next = self.wanted.unwrap_or(0);
        Ok(Self { name: names.get(next).ok_or(End::Refused)?, next, ..self })
    }

    fn next(&mut self) -> Probe<'a> {
        let path = self.probe.path.filter(|_| self.wanted == Some(self.next));
        self.next += 1;
        Probe { path, above: self.probe.above.clone() }
    }
}

struct Elements<'a> {
    parts: Parts<Probe<'a>>,
    length: usize,
}

impl<'de> de::SeqAccess<'de> for Elements<'_> {
    type Error = End;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, End> {
        (self.parts.next < self.length).then(|| seed.deserialize(self.parts.next())).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Parts<Probe<'_>> {
    type Error = End;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, End> {
        if self.wanted.is_none_or(|wanted| self.next > wanted) {
            return Ok(None);
        }
        match self.name {
            "" => seed.deserialize(self.next()).map(Some),
            field => seed.deserialize(StrDeserializer::new(field)).map(Some),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, End> {
        seed.deserialize(self.next())
    }
}

impl<'de, 'a> de::EnumAccess<'de> for Parts<Probe<'a>> {
    type Error = End;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Probe<'a>), End> {
        Ok((seed.deserialize(StrDeserializer::<End>::new(self.name))?, self.probe))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = End;

    fn unit_variant(self) -> Result<(), End> {
        <()>::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, End> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, End> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, End> {
        self.deserialize_struct("", fields, visitor)
    }
}

#[cfg(test)]
#[expect(dead_code, reason = "the types are only traced")]
mod tests {
    use std::collections::{BTreeMap, HashMap};
    use std::net::IpAddr;
    use std::num::NonZero;

    use serde::Deserialize;

    use super::of;

    #[derive(Deserialize)]
    struct Id(u32);

    #[derive(Deserialize)]
    struct Visit<'a> {
        address: IpAddr,
        page: &'a str,
        extra: serde_json::Value,
        id: Option<Id>,
    }

    #[derive(Deserialize)]
    enum Tree {
        Pair(Box<Tree>, u8),
        Leaf,
        Many { children: Vec<Tree> },
    }

    #[test]
    fn shapes_never_change() {
        assert_eq!(of::<Visit<'_>>(), "{address: str, page: str, extra: ?, id: Option<u32>}");
        assert_eq!(of::<Tree>(), "enum {Pair: (^2, ?), Leaf: (), Many: {children: [^3]}}");
        assert_eq!(of::<(NonZero<u8>, HashMap<String, [f32; 2]>, char)>(), "(u8, Map<str, (f32, f32)>, char)");
        assert_eq!(of::<(IpAddr, u64)>(), "(str, ?)");
    }

    #[test]
    fn types_with_one_stored_form_have_one_shape() {
        assert_eq!(of::<(&str, &[u8], Id)>(), of::<(String, Vec<u8>, u32)>());
        assert_eq!(of::<HashMap<&str, u8>>(), of::<BTreeMap<String, u8>>());
    }
}
