//! Finds the records in a result: objects with an id or address, and their short fields.

use sayso_action::name_words;
use sayso_action::values::{self, paths};
use sayso_kernel::{Author, Keeper, Listing, Record, words_of};
use sayso_manifest::VOCABULARY;
use serde_json::{Map, Value};

use super::{Digest, Digester};

const MOST_RECORDS: usize = 1000;
const MOST_FIELDS: usize = 128;
/// A longer value is prose.
const LONGEST_FIELD: usize = 256;
/// How deep records lie in wrappers, and fields in records.
const DEEPEST: usize = 3;

/// Adds the records in `document` to the listing.
pub fn read_records(document: &Value, listing: &mut Listing) {
    walk(document, 0, listing);
    if listing.records.len() > MOST_RECORDS {
        // What was dropped could have been a rival.
        listing.records.clear();
    }
}

/// The digests by which the listing is found again: of each key, and of each word in a field.
pub fn index(listing: &Listing, digester: &Digester) -> Vec<Digest> {
    let keys = listing.records.iter().flat_map(|record| &record.keys).map(|key| digester.exact(key));
    let mut words: Vec<String> =
        listing.records.iter().flat_map(|it| &it.fields).flat_map(|(_, value)| words_of(value)).collect();
    words.sort_unstable();
    words.dedup();
    keys.chain(words.iter().map(|word| digester.word(word))).collect()
}

/// The id of the thing that a result says was created.
pub fn own_id(document: &Value) -> Option<String> {
    fields(document.as_object()?).find(|(name, _)| name == "id").and_then(|(_, value)| scalar(value))
}

/// Goes through lists and wrappers such as `{"contacts": […]}`, and never into a record.
fn walk(value: &Value, depth: usize, listing: &mut Listing) {
    match value {
        _ if depth > DEEPEST || listing.records.len() > MOST_RECORDS => {}
        Value::Array(items) => {
            for item in items {
                match item.as_str().filter(|name| depth <= 1 && name.len() <= LONGEST_FIELD) {
                    Some(name) => listing.records.push(Record {
                        keys: vec![comparable(name)],
                        fields: labels(name, listing),
                        author: None,
                    }),
                    None => walk(item, depth + 1, listing),
                }
            }
        }
        Value::Object(object) => match record(object, listing) {
            Some(record) => listing.records.push(record),
            None => {
                let says_more = |(name, value): (String, &Value)| {
                    VOCABULARY.fields.more.has(&name)
                        && (value.is_object() || scalar(value).is_some_and(|it| it != "false"))
                };
                listing.partial |= fields(object).any(says_more);
                object.values().for_each(|inner| walk(inner, depth + 1, listing));
            }
        },
        _ => {}
    }
}

fn record(object: &Map<String, Value>, listing: &Listing) -> Option<Record> {
    let (names, is_directory) = (&VOCABULARY.fields, matches!(listing.keeper, Keeper::Directory | Keeper::OwnAccount));
    // Slack keeps addresses in `profile`.
    let nested = object.get("profile").and_then(Value::as_object).filter(|_| is_directory);
    let all: Vec<(String, &Value)> = fields(object).chain(nested.into_iter().flat_map(fields)).collect();
    let text = |wanted: &str| all.iter().find(|(name, _)| name == wanted).and_then(|(_, value)| scalar(value));
    let of_own = |ending: &str| listing.things.iter().rev().find_map(|noun| text(&format!("{noun}{ending}")));

    let mut keys: Vec<String> = of_own("id").into_iter().chain(names.ids.iter().filter_map(text)).collect();
    let full_name = || {
        Some(format!(
            "{} {}",
            text("firstname").or(text("givenname"))?,
            text("lastname").or(text("familyname")).unwrap_or_default()
        ))
    };
    let label =
        names.labels.iter().find_map(text).or_else(full_name).or_else(|| of_own("name")).or_else(|| of_own("title"));
    if is_directory {
        keys.extend(all.iter().filter(|(name, _)| names.addresses.has(name)).flat_map(|(_, value)| listed(value)));
        keys.extend(text("name"));
    }
    let is_wrapper =
        label.is_none() && of_own("id").is_none() && all.iter().any(|(_, it)| it.get(0).is_some_and(Value::is_object));
    if keys.is_empty() || is_wrapper {
        return None;
    }
    let mut record = Record {
        keys: keys.iter().map(|key| comparable(key)).collect(),
        fields: labels(&label.unwrap_or_default(), listing),
        author: object
            .iter()
            .find(|(name, _)| name_words(name).first().is_some_and(|it| names.authors.has(it)))
            .and_then(|(_, it)| author(it)),
    };
    object.iter().for_each(|(name, value)| flatten(&name_words(name).join(" "), value, 0, &mut record.fields));
    Some(record)
}

/// The record's first fields: its label and, for a file, that without its folder and its extension.
fn labels(label: &str, listing: &Listing) -> Vec<(String, String)> {
    let label = label.get(..label.floor_char_boundary(LONGEST_FIELD)).unwrap_or_default();
    let is_file = listing.keeper == Keeper::Owner && paths::looks_like_path(label);
    let name = if is_file { label.rsplit('/').next().unwrap_or(label) } else { label };
    let stem = name.rsplit_once('.').filter(|_| is_file).map(|(stem, _)| stem);
    [name].into_iter().chain(stem).map(|label| ("label".to_owned(), comparable(label))).collect()
}

/// Prose is left out: anyone may have written anything in it.
fn flatten(name: &str, value: &Value, depth: usize, fields: &mut Vec<(String, String)>) {
    let last_word = sayso_action::singular(name.rsplit(' ').next().unwrap_or(name));
    let is_prose = VOCABULARY.fields.free_text.has(&last_word) && !VOCABULARY.fields.labels.has(&last_word);
    match value {
        _ if depth > DEEPEST || fields.len() >= MOST_FIELDS || is_prose || name.len() > LONGEST_FIELD => {}
        Value::Array(items) => items.iter().for_each(|item| flatten(name, item, depth + 1, fields)),
        Value::Object(inner) => {
            for (key, value) in inner {
                flatten(&format!("{name} {}", name_words(key).join(" ")), value, depth + 1, fields);
            }
        }
        // `Ann <ann@corp.example>` is an address and a name.
        Value::String(text)
            if text.ends_with('>')
                && let Some(author) = author(value).filter(|it| values::is_email(&it.address)) =>
        {
            fields.extend([(name.to_owned(), author.address), (format!("{name} name"), comparable(&author.name))]);
        }
        _ => fields
            .extend(scalar(value).filter(|it| it.len() <= LONGEST_FIELD).map(|it| (name.to_owned(), comparable(&it)))),
    }
}

/// `ann@corp.example`, `Ann <ann@corp.example>`, or an object with an address or login.
fn author(value: &Value) -> Option<Author> {
    let (address, name) = match value {
        Value::String(text) => match values::recipients(text).as_slice() {
            [address] => ((*address).to_owned(), text.split_once('<').map_or("", |(name, _)| name).to_owned()),
            _ => return None,
        },
        Value::Object(inner) => {
            let is_address = |(name, _): &(String, &Value)| VOCABULARY.fields.addresses.has(name) || name == "address";
            match fields(inner).find(is_address)?.1 {
                nested @ Value::Object(_) => return author(nested),
                address => (scalar(address)?, inner.get("name").and_then(scalar).unwrap_or_default()),
            }
        }
        _ => return None,
    };
    (address.len() + name.len() <= 2 * LONGEST_FIELD).then(|| Author { address: comparable(&address), name })
}

fn comparable(value: &str) -> String {
    values::canonical(value).into_owned()
}

fn fields(object: &Map<String, Value>) -> impl Iterator<Item = (String, &Value)> {
    object.iter().map(|(name, value)| (name.to_ascii_lowercase().replace(['_', '-', ' '], ""), value))
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() && text != "null" => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The values of a field that holds one, a list, or a list of `{"email": …}`.
fn listed(value: &Value) -> Vec<String> {
    let one = |item: &Value| {
        scalar(item).or_else(|| ["email", "address", "value"].iter().find_map(|name| scalar(item.get(name)?)))
    };
    match value {
        Value::Array(items) => items.iter().filter_map(one).take(MOST_FIELDS).collect(),
        _ => one(value).into_iter().collect(),
    }
}
