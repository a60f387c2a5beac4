//! Refuses a call that a server could read otherwise than sayso does.

use std::collections::HashSet;

use serde_json::Value;

use super::{Fault, Message};

/// `key` as parsers that ignore case see it. Go's also takes `ſ` for `s` and the Kelvin sign for `k`.
pub fn fold(key: &str) -> String {
    if key.is_ascii() { key.to_ascii_lowercase() } else { key.to_uppercase().to_lowercase() }
}

/// Whether two keys differ only by case, if at all, or one so differs from a `reserved` one.
pub fn repeats<'a>(mut keys: impl Iterator<Item = &'a str>, reserved: &[&str]) -> bool {
    let mut seen = HashSet::new();
    keys.any(|key| {
        let folded = fold(key);
        reserved.iter().any(|word| *word != key && word.eq_ignore_ascii_case(&folded)) || !seen.insert(folded)
    })
}

/// The arguments of a tool call, provided that they have one reading.
pub fn arguments(call: &Message, input_schema: Option<&Value>) -> Result<Value, Fault> {
    let Some(json) = call.get(&["arguments"]).filter(|json| *json != "null") else {
        return Ok(Value::Object(serde_json::Map::new()));
    };
    let arguments = sayso::json::parse_strict(json)
        .map_err(|error| Fault::invalid_params(format!("the arguments cannot be read safely: {error}")))?;
    let Some(object) = arguments.as_object() else { return Err(Fault::invalid_params("arguments must be an object")) };
    let declared = |key: &str| input_schema.and_then(|schema| schema.get("properties")?.get(key)).is_some();
    if repeats(object.keys().map(String::as_str).filter(|key| !declared(key)), &[])
        || input_schema.is_some_and(|schema| shadows_a_property(&arguments, schema, schema))
    {
        return Err(Fault::invalid_params("an argument's name differs from another only by case"));
    }
    if has_huge_number(&arguments) && loses_digits(json) {
        return Err(Fault::invalid_params("an integer is too long to be read exactly: pass it as a string"));
    }
    Ok(arguments)
}

fn shadows_a_property(value: &Value, schema: &Value, root: &Value) -> bool {
    let referred = || root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?);
    let schema = referred().unwrap_or(schema);
    match (value, schema.get("properties").and_then(Value::as_object), schema.get("items")) {
        (Value::Object(object), Some(properties), _) => {
            let mut folded: Option<HashSet<_>> = None;
            object.iter().any(|(key, value)| match properties.get(key) {
                Some(property) => shadows_a_property(value, property, root),
                None => folded
                    .get_or_insert_with(|| properties.keys().map(|name| fold(name)).collect())
                    .contains(&fold(key)),
            })
        }
        (Value::Array(items), _, Some(item)) => items.iter().any(|value| shadows_a_property(value, item, root)),
        _ => false,
    }
}

fn has_huge_number(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_f64() && number.as_f64().is_some_and(|number| number.abs() >= 9e18),
        Value::Array(items) => items.iter().any(has_huge_number),
        Value::Object(object) => object.values().any(has_huge_number),
        _ => false,
    }
}

/// Whether an integer fits neither 64 bits nor a float. It would be shown and approved with other digits.
fn loses_digits(json: &str) -> bool {
    let strings = sayso::json::strings(json);
    let starts = std::iter::once(0).chain(strings.iter().map(|(range, _)| range.end));
    let ends = strings.iter().map(|(range, _)| range.start).chain([json.len()]);
    let between = starts.zip(ends).filter_map(|(start, end)| json.get(start..end));
    between.flat_map(|text| text.split([',', ':', '[', ']', '{', '}', ' ', '\t'])).any(|token| {
        let fits = token.parse::<u64>().is_ok() || token.parse::<i64>().is_ok();
        !fits && !token.contains(['.', 'e', 'E']) && token.parse::<f64>().is_ok_and(|float| float.to_string() != token)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn accepts(params: &str) -> bool {
        let schema = json!({
            "properties": {"to": {}, "env": {"type": "object"}, "cc": {"items": {"$ref": "#/$defs/person"}}},
            "$defs": {"person": {"properties": {"address": {}}}},
        });
        arguments(&Message::request("1", "tools/call", params), Some(&schema)).is_ok()
    }

    #[test]
    fn refuses_what_parsers_disagree_on() {
        assert!(!accepts(r#"{"arguments": {"to": "a", "to": "b"}}"#));
        assert!(!accepts(r#"{"arguments": {"To": "b"}}"#));

        assert!(!accepts(r#"{"arguments": {"cc": [{"address": "a", "addreſſ": "b"}]}}"#));
        assert!(!accepts(r#"{"arguments": {"to": 123456789012345678901234}}"#));
        assert!(!accepts(r#"{"arguments": "{\"to\": \"b\"}"}"#));
    }

    #[test]
    fn accepts_ordinary_arguments() {
        assert!(accepts("{}"));
        assert!(accepts(r#"{"arguments": {"env": {"http_proxy": "a", "HTTP_PROXY": "a"}}}"#));
        assert!(accepts(r#"{"arguments": {"to": 100000000000000000000, "x": [1e30, "123456789012345678901234"]}}"#));
    }
}
