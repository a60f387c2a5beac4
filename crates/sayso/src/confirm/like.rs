//! The calls that differ from an asked one only in naming another record of the same list.

use std::collections::HashSet;

use sayso_gate::{Kind, ToolCall};
use serde_json::Value;

use crate::{Question, json};

/// No one reads a longer list.
const MOST_OFFERED: usize = 25;
const FIELDS_IN_LABEL: usize = 3;
const LONGEST_FIELD: usize = 60;

pub(super) struct Like {
    pub call: ToolCall,
    /// The record's id, and enough else for a person to know it by.
    pub label: String,
}

/// `results` are what tools returned, the latest last.
pub(super) fn like_calls(question: &Question, results: &[&str]) -> Vec<Like> {
    let things = || question.judgement.arguments().filter(|found| found.target == Some(Kind::Object));
    for result in results.iter().rev().filter_map(|text| json::parse_strict(text).ok()) {
        for argument in things().map(|found| &found.argument) {
            let Some(own) = question.call.arguments.get(argument) else { continue };
            let Some((records, key)) = list_with(&result, own) else { continue };
            let others = records.iter().filter_map(|record| Some((record, record.get(key).filter(|id| *id != own)?)));
            let like = others.map(|(record, id)| {
                let mut call = question.call.clone();
                call.arguments.get_mut(argument).into_iter().for_each(|value| value.clone_from(id));
                Like { call, label: label(record, key) }
            });
            return like.take(MOST_OFFERED).collect();
        }
    }
    Vec::new()
}

/// A list of records within `result`, and the key that is `id` in one of them and tells them all apart.
fn list_with<'a>(result: &'a Value, id: &Value) -> Option<(&'a [Value], &'a str)> {
    let records = match result {
        Value::Object(fields) => return fields.values().find_map(|field| list_with(field, id)),
        Value::Array(records) if records.len() > 1 => records,
        _ => return None,
    };
    let mut fields = records.iter().filter_map(Value::as_object).flatten();
    let (key, _) = fields.find(|(_, value)| *value == id)?;
    let ids: HashSet<String> = records.iter().filter_map(|record| scalar(record.get(key)?)).collect();
    (ids.len() == records.len()).then_some((records, key))
}

fn label(record: &Value, key: &str) -> String {
    let others = record.as_object().into_iter().flatten().filter(|(name, _)| *name != key);
    let others = others.filter_map(|(_, value)| scalar(value)).take(FIELDS_IN_LABEL);
    let others: Vec<String> = others.map(|text| text.chars().take(LONGEST_FIELD).collect()).collect();
    let id = record.get(key).and_then(scalar).unwrap_or_default();
    if others.is_empty() { id } else { format!("{id} ({})", others.join(", ")) }
}

/// The text of a string or a number.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
