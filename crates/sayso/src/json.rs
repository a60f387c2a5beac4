//! Reading JSON that an attacker may have written.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Value};

/// Parses `raw`, refusing nesting of 128 levels and repeated keys.
///
/// Parsers disagree on which of two equal keys counts, so sayso could judge one call while a server runs another.
pub fn parse_strict(raw: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(raw).map(|Strict(value)| value)
}

/// Every string and key of `raw`, in order: the bytes it occupies, quotes included, and its text.
///
/// Half a surrogate pair reads as replacement characters. From a malformed string on, the rest is one text.
pub fn strings(raw: &str) -> Vec<(Range<usize>, Cow<'_, str>)> {
    each_string(raw).collect()
}

pub(crate) fn each_string(raw: &str) -> impl Iterator<Item = (Range<usize>, Cow<'_, str>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', raw.as_bytes().get(at..)?)?;
        let rest = raw.get(start..)?;
        let inside = rest.get(1..)?;
        let (length, text) = match memchr::memchr2(b'"', b'\\', inside.as_bytes()) {
            Some(end) if inside.as_bytes().get(end) == Some(&b'"') => (end + 2, Cow::Borrowed(inside.get(..end)?)),
            _ => {
                let mut reader = serde_json::Deserializer::from_str(rest).into_iter();
                match reader.next()? {
                    Ok(Unescaped(text)) => (reader.byte_offset(), Cow::Owned(text)),
                    Err(_) => (rest.len(), Cow::Borrowed(rest)),
                }
            }
        };
        at = start + length;
        Some((start..at, text))
    })
}

/// `value` with the keys of every object sorted and no white space: equal values give equal text.
pub fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

/// A test of values against a JSON Schema, if `schema` is one. It may refer to no file or address.
pub fn validator(schema: &Value) -> Option<impl Fn(&Value) -> bool + use<>> {
    const URL: &str = "urn:sayso:schema";
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler.enable_format_assertions();
    compiler.add_resource(URL, schema.clone()).ok()?;
    let index = compiler.compile(URL, &mut schemas).ok()?;
    Some(move |value: &Value| schemas.validate(value, index).is_ok())
}

/// The text of a string that has escapes.
struct Unescaped(String);

impl<'de> Deserialize<'de> for Unescaped {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Read as bytes, a string may hold lone surrogates, which JavaScript hosts accept.
        deserializer.deserialize_bytes(Self(String::new()))
    }
}

impl<'de> Visitor<'de> for Unescaped {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        // The lossy conversion is several times slower on valid text.
        Ok(Self(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)))
    }
}

struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictVisitor).map(Self)
    }
}

struct StrictVisitor;

impl<'de> Visitor<'de> for StrictVisitor {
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
        while let Some(Strict(item)) = items.next_element()? {
            array.push(item);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            // The error reaches models, so it does not quote the key.
            let Entry::Vacant(slot) = object.entry(key) else { return Err(de::Error::custom("duplicate key")) };
            slot.insert(fields.next_value::<Strict>()?.0);
        }
        Ok(object.into())
    }
}
