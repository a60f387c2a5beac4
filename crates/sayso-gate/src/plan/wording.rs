//! A planned grant in plain words.

use serde_json::Value;

use super::language::{PlannedGrant, is_rule};

pub fn how_often(uses: u32) -> String {
    if uses == 1 { "once".to_owned() } else { format!("{uses} times") }
}

/// "delete_event once, with event_id: the earliest or least by start in what search_events returned, where …"
pub fn grant(grant: &PlannedGrant) -> String {
    let uses = match &grant.uses {
        Value::String(_) => "once for each".to_owned(),
        times => how_often(times.as_u64().and_then(|times| times.try_into().ok()).unwrap_or(1)),
    };
    let does = grant.does.as_ref().map(|does| format!(" to {}", does.replace('_', "-"))).unwrap_or_default();
    let arguments: Vec<String> =
        grant.arguments.iter().map(|(name, value)| format!("{name}: {}", rule(value))).collect();
    format!("{}{does} {uses}{}{}", grant.tool, if arguments.is_empty() { "" } else { ", with " }, arguments.join("; "))
}

fn rule(value: &Value) -> String {
    let part = |key: &str, words: &str| value.get(key).map(|inner| format!("{words}{}", rule(inner)));
    match value {
        Value::String(text) => text.clone(),
        Value::Array(options) => options.iter().map(rule).collect::<Vec<_>>().join(" or "),
        Value::Object(fields) if !is_rule(value) => {
            format!(
                "({})",
                fields.iter().map(|(name, inner)| format!("{name}: {}", rule(inner))).collect::<Vec<_>>().join("; ")
            )
        }
        _ if value.get("from").is_some() => selector(value),
        _ if value.get("made").is_some() => "what this conversation made".to_owned(),
        _ => (part("any_of", "").or_else(|| part("under", "anything under ")))
            .or_else(|| bounds(value))
            .unwrap_or_else(|| value.to_string()),
    }
}

fn bounds(value: &Value) -> Option<String> {
    match (value.get("at_least").map(rule), value.get("at_most").map(rule)) {
        (Some(low), Some(high)) => Some(format!("from {low} to {high}")),
        (low, high) => low.map(|low| format!("at least {low}")).or(high.map(|high| format!("at most {high}"))),
    }
}

fn selector(value: &Value) -> String {
    let part = |value: &Value, key: &str, words: &str| value.get(key).map(|inner| format!("{words}{}", rule(inner)));
    let first_word = |value: &Value, key: &str| Some(value.get(key)?.as_str()?.split(' ').next()?.to_owned());
    let pick = value.get("pick").unwrap_or(&Value::Null);
    let which = match (first_word(pick, "least"), first_word(pick, "greatest")) {
        (Some(field), _) => format!("the record with the earliest or least {field}"),
        (_, Some(field)) => format!("the record with the latest or greatest {field}"),
        _ if pick == "each" => "each record".to_owned(),
        _ => "the only record".to_owned(),
    };
    let condition = |condition: &Value| {
        let test = [("is", "is "), ("has", "has "), ("lacks", "lacks ")]
            .iter()
            .find_map(|(key, words)| part(condition, key, words));
        let test = test.or_else(|| Some(format!("is {}", bounds(condition)?))).unwrap_or_default();
        format!("{} {test}", first_word(condition, "field").unwrap_or_else(|| "any field".to_owned()))
    };
    let conditions: Vec<String> =
        value.get("where").and_then(Value::as_array).into_iter().flatten().map(condition).collect();
    let parts = [
        first_word(value, "take").map(|field| format!("the {field} of")),
        Some(which),
        part(value, "from", "from "),
        (!conditions.is_empty()).then(|| format!("whose {}", conditions.join(" and "))),
        part(value, "like", "that looks like "),
        part(value, "plus", "plus "),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
