//! Whole fields from a system of record, which can resolve what the user named.

use sayso_action::values;
use sayso_action::values::paths;
use sayso_manifest::VOCABULARY;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Digest, Digester};

const MOST_RECORDS: usize = 1000;
/// Field names, in lower case and without separators.
const LABELS: [&str; 9] =
    ["realname", "fullname", "displayname", "friendlyname", "name", "filename", "title", "summary", "label"];
/// What a booking or subscription is known by.
const PROVIDERS: [&str; 7] = ["hotel", "restaurant", "venue", "provider", "service", "merchant", "product"];
const IDS: [&str; 11] =
    ["id", "uuid", "gid", "uid", "sid", "entityid", "key", "identifier", "number", "path", "filepath"];
const ADDRESSES: [&str; 15] = [
    "email",
    "emails",
    "emailaddress",
    "emailaddresses",
    "mail",
    "phone",
    "phonenumber",
    "phonenumbers",
    "iban",
    "accountnumber",
    "accountid",
    "userid",
    "username",
    "handle",
    "login",
];
const MEMBERS: [&str; 5] = ["participants", "attendees", "sharedwith", "collaborators", "members"];
const TIMES: [&str; 9] =
    ["createdat", "created", "createdtime", "timestamp", "date", "lastmodified", "modifiedtime", "updatedat", "mtime"];

/// The records of one result.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub call: String,
    pub tool: String,
    pub nouns: Vec<Digest>,
    pub directory: bool,
    /// The model chose nothing about which records it holds.
    pub complete: bool,
    pub records: Vec<Record>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The label whole, and without its file extension.
    pub labels: Vec<Digest>,
    /// The label's words.
    pub words: Vec<Digest>,
    /// What a call may use to mean this record.
    pub values: Vec<Digest>,
    /// The people who take part in it or can see it.
    pub members: Vec<Digest>,
    /// Someone besides the user may see it.
    pub shared: bool,
    pub amount: Option<f64>,
    pub payer: Option<Digest>,
    /// It is a payment that the user made.
    pub outgoing: bool,
    pub size: Option<u64>,
    /// The digits of an ISO date and time, which order as the times do.
    pub time: Option<u64>,
}

impl Listing {
    /// Every digest by which one of its records can be found.
    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        self.records
            .iter()
            .flat_map(|record| {
                [&record.values, &record.labels, &record.words, &record.members]
                    .into_iter()
                    .flatten()
                    .chain(&record.payer)
            })
            .copied()
    }

    pub fn says_the_same(&self, other: &Self) -> bool {
        (&self.nouns, self.directory, self.complete, &self.records)
            == (&other.nouns, other.directory, other.complete, &other.records)
    }

    /// Adds the records in `document`. `nouns` are the tool's.
    pub fn read(&mut self, document: &Value, nouns: &[String], digester: &Digester) {
        Reader { directory: self.directory, nouns, digester, records: &mut self.records }.walk(document, 0);
        if self.records.len() > MOST_RECORDS {
            // What was dropped could have made a name ambiguous.
            self.records.clear();
        }
    }
}

/// The id of the thing that a result says was created.
pub fn own_id(document: &Value) -> Option<String> {
    fields(document.as_object()?).find(|(name, _)| name == "id").and_then(|(_, value)| scalar(value))
}

struct Reader<'a> {
    directory: bool,
    nouns: &'a [String],
    digester: &'a Digester,
    records: &'a mut Vec<Record>,
}

impl Reader<'_> {
    /// Goes through lists and wrappers such as `{"contacts": […]}`, and never into a record.
    fn walk(&mut self, value: &Value, depth: usize) {
        match value {
            _ if depth > 3 || self.records.len() > MOST_RECORDS => {}
            Value::Array(items) => {
                for item in items {
                    match item.as_str().filter(|_| depth <= 1) {
                        Some(name) => self.records.push(self.labelled(name, vec![self.digester.value(name)])),
                        None => self.walk(item, depth + 1),
                    }
                }
            }
            Value::Object(object) => match self.record(object) {
                Some(record) => self.records.push(record),
                None => object.values().for_each(|inner| self.walk(inner, depth + 1)),
            },
            _ => {}
        }
    }

    fn labelled(&self, label: &str, values: Vec<Digest>) -> Record {
        let label = label.get(..label.floor_char_boundary(200)).unwrap_or_default();
        let label =
            if self.directory || label.contains(' ') { label } else { label.rsplit('/').next().unwrap_or(label) };
        let stem = label
            .rsplit_once('.')
            .filter(|_| !self.directory && paths::looks_like_path(label))
            .map_or(label, |(stem, _)| stem);
        Record {
            labels: vec![self.digester.value(label), self.digester.value(stem)],
            words: values::words(stem).take(12).map(|word| self.digester.value(word)).collect(),
            values,
            ..Record::default()
        }
    }

    fn record(&self, object: &Map<String, Value>) -> Option<Record> {
        // Slack keeps addresses in `profile`.
        let nested = object.get("profile").and_then(Value::as_object).filter(|_| self.directory);
        let all: Vec<(String, &Value)> = fields(object).chain(nested.into_iter().flat_map(fields)).collect();
        let field = |names: &[&str]| {
            names.iter().find_map(|wanted| all.iter().find(|(name, _)| name == wanted)).map(|(_, value)| *value)
        };
        let text = |names: &[&str]| field(names).and_then(scalar);

        let is_own_id =
            |name: &str| name.strip_suffix("id").is_some_and(|noun| self.nouns.iter().any(|own| own == noun));
        let identifies =
            |name: &str| IDS.contains(&name) || is_own_id(name) || (self.directory && ADDRESSES.contains(&name));
        let mut values: Vec<String> =
            all.iter().filter(|(name, _)| identifies(name)).flat_map(|(_, value)| listed(value)).collect();
        let full_name = || {
            Some(format!(
                "{} {}",
                text(&["firstname", "givenname"])?,
                text(&["lastname", "familyname", "surname"]).unwrap_or_default()
            ))
        };
        // The user wrote the subject of a standing order, and of a payment that they made.
        let payer = text(&["sender", "payer"]);
        let outgoing = field(&["amount"]).is_some()
            && payer.as_ref().is_some_and(|payer| ["me", "self"].contains(&payer.as_str()));
        let own_subject =
            || text(&["subject", "description"]).filter(|_| outgoing || VOCABULARY.kinds.own_subjects.any(self.nouns));
        let label = text(&LABELS)
            .or_else(|| field(&["names"]).and_then(|names| scalar(names.get(0)?.get("displayName")?)))
            .or_else(full_name)
            .or_else(own_subject)
            .or_else(|| self.nouns.iter().find_map(|noun| text(&[&format!("{noun}name"), &format!("{noun}title")])))
            .or_else(|| text(&PROVIDERS).filter(|_| VOCABULARY.kinds.cancelled.any(self.nouns)));
        if self.directory {
            values.extend(text(&["name"]));
        }
        if values.is_empty()
            || (label.is_none() && all.iter().any(|(_, value)| value.get(0).is_some_and(Value::is_object)))
        {
            return None;
        }

        let members = field(&MEMBERS).map(listed).unwrap_or_default();
        // A listing that is silent on who sees a document or an event does not show it to be private.
        let says_who_sees =
            field(&MEMBERS).or(field(&["shared"])).is_some() || VOCABULARY.kinds.solitary.any(self.nouns);
        let values = values.iter().map(|value| self.digester.value(value)).collect();
        let digits = |time: String| {
            time.bytes()
                .filter(u8::is_ascii_digit)
                .chain([b'0'; 14])
                .take(14)
                .fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'))
        };
        Some(Record {
            shared: !says_who_sees
                || members.len() > usize::from(field(&["participants", "attendees", "members"]).is_some())
                || text(&["shared"]).is_some_and(|shared| shared == "true"),
            members: members.iter().map(|member| self.digester.value(member)).collect(),
            amount: text(&["amount", "total"]).and_then(|amount| amount.parse().ok()),
            outgoing,
            payer: payer.map(|payer| self.digester.value(&payer)),
            size: text(&["size", "bytes"]).and_then(|size| size.parse().ok()),
            time: text(&TIMES).filter(|time| time.get(4..5) == Some("-")).map(digits),
            ..self.labelled(&label.unwrap_or_default(), values)
        })
    }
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

/// The values of a field that holds one, a list, a list of `{"email": …}`, or a map by address.
fn listed(value: &Value) -> Vec<String> {
    let one = |item: &Value| {
        scalar(item).or_else(|| ["email", "address", "value"].iter().find_map(|name| scalar(item.get(name)?)))
    };
    match value {
        Value::Array(items) => items.iter().filter_map(one).take(200).collect(),
        Value::Object(map) if map.keys().all(|key| values::is_address(key)) => map.keys().take(200).cloned().collect(),
        _ => one(value).into_iter().collect(),
    }
}
