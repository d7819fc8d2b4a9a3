//! Stored values as text for people, without knowing their types.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A list that is longer than this gets a line for each item.
const WIDTH: usize = 100;

/// Any value, spelled much as `Debug` would.
pub(crate) struct Shown(pub String);

impl<'de> Deserialize<'de> for Shown {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Show).map(Self)
    }
}

struct Show;

macro_rules! as_debug {
    ($($visit:ident $type:ty,)*) => {
        $(fn $visit<E>(self, value: $type) -> Result<String, E> {
            Ok(format!("{value:?}"))
        })*
    };
}

impl<'de> Visitor<'de> for Show {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    as_debug! {
        visit_bool bool, visit_u64 u64, visit_u128 u128, visit_i64 i64, visit_i128 i128, visit_f64 f64,
        visit_str &str, visit_bytes &[u8],
    }

    fn visit_unit<E>(self) -> Result<String, E> {
        Ok("()".to_owned())
    }

    fn visit_none<E>(self) -> Result<String, E> {
        Ok("None".to_owned())
    }

    fn visit_some<D: Deserializer<'de>>(self, content: D) -> Result<String, D::Error> {
        content.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<String, A::Error> {
        let mut items = Vec::new();
        while let Some(Shown(item)) = access.next_element()? {
            items.push(item);
        }
        // A pair is a name and what goes with it, which read best side by side.
        let is_long = items.len() > 2 && items.iter().map(String::len).sum::<usize>() > WIDTH;
        if is_long || (items.len() == 2 && items[0].len() > WIDTH / 2) {
            return Ok(format!("[\n  {}\n]", items.join(",\n").replace('\n', "\n  ")));
        }
        Ok(format!("[{}]", items.join(", ")))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<String, A::Error> {
        let mut fields = Vec::new();
        while let Some(Shown(key)) = access.next_key()? {
            let key = key.trim_matches('"');
            // This is how serde stores a file's name.
            if key == "Unix" && fields.is_empty() {
                return Ok(format!("{:?}", String::from_utf8_lossy(&access.next_value::<Vec<u8>>()?)));
            }
            fields.push(format!("{key}: {}", access.next_value::<Shown>()?.0));
        }
        Ok(format!("{{{}}}", fields.join(", ")))
    }
}
