//! Parses with serde_json, within limits.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Value};

/// A value of two bytes takes hundreds once it is parsed and judged.
const MOST_VALUES: usize = 500_000;
/// A value is judged with the path to it, so it counts once more for each this many bytes of that.
const PATH_PER_VALUE: usize = 64;
/// What a level adds to a path, besides its key.
const LEVEL: usize = 16;

/// Parses `raw`, refusing nesting of 128 levels, more than 500,000 values, and repeated keys.
///
/// Parsers disagree on which of two equal keys counts, so sayso could judge one call while a server runs another.
pub fn parse_strict(raw: &str) -> Result<Value, serde_json::Error> {
    let mut reader = serde_json::Deserializer::from_str(raw);
    let value = Strict { counted: &Cell::new(0), path: 0 }.deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    counted: &'a Cell<usize>,
    path: usize,
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.counted.set(self.counted.get() + 1 + self.path / PATH_PER_VALUE);
        if self.counted.get() > MOST_VALUES {
            return Err(de::Error::custom(format_args!("more than {MOST_VALUES} values")));
        }
        deserializer.deserialize_any(Self { path: self.path + LEVEL, ..self })
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(item) = items.next_element_seed(self)? {
            array.push(item);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            let inner = Self { path: self.path + key.len(), ..self };
            // The error reaches models, so it does not quote the key.
            let Entry::Vacant(slot) = object.entry(key) else { return Err(de::Error::custom("duplicate key")) };
            slot.insert(fields.next_value_seed(inner)?);
        }
        Ok(object.into())
    }
}
