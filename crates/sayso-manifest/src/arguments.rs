//! Takes arguments apart, and says what the name and the form of each value show.

use std::borrow::Cow;
use std::cell::OnceCell;

use sayso_action::values::{self, Link};
use sayso_action::{name_words, singular};
use serde_json::Value;

use crate::{Manifest, Part, VOCABULARY};

/// One string, number or boolean among a call's arguments.
pub struct Leaf<'a> {
    /// Such as `options.cc[0]`.
    pub path: String,
    /// The keys above it, outermost first.
    pub keys: Vec<&'a str>,
    pub text: Cow<'a, str>,
    pub flag: Option<bool>,
    name: OnceCell<Name>,
}

/// Every value at any depth, and every key that is itself an address or link.
pub fn leaves(arguments: &Value) -> Vec<Leaf<'_>> {
    fn walk<'a>(value: &'a Value, path: &str, keys: &mut Vec<&'a str>, found: &mut Vec<Leaf<'a>>) {
        let mut leaf = |text, flag| {
            found.push(Leaf { path: path.to_owned(), keys: keys.clone(), text, flag, name: OnceCell::new() })
        };
        match value {
            Value::Null => {}
            Value::Bool(flag) => leaf(Cow::Borrowed(if *flag { "true" } else { "false" }), Some(*flag)),
            Value::Number(number) => leaf(Cow::Owned(number.to_string()), None),
            Value::String(text) => leaf(Cow::Borrowed(text), None),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, item)| walk(item, &format!("{path}[{at}]"), keys, found));
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let is_name = key.len() <= 64 && key.chars().all(|c| c.is_alphanumeric() || "_-$ ".contains(c));
                    if !is_name {
                        found.push(Leaf {
                            path: format!("{path}{{key}}"),
                            keys: keys.clone(),
                            text: key.into(),
                            flag: None,
                            name: OnceCell::new(),
                        });
                    }
                    // Each value below reads this again, and a key that long is a leaf itself.
                    keys.push(key.split_at(key.floor_char_boundary(256)).0);
                    walk(
                        field,
                        [path, if path.is_empty() { "" } else { "." }, if is_name { key } else { "*" }]
                            .concat()
                            .as_str(),
                        keys,
                        found,
                    );
                    keys.pop();
                }
            }
        }
    }
    let mut found = Vec::new();
    walk(arguments, "", &mut Vec::new(), &mut found);
    found
}

/// An argument's name, as words.
pub struct Name {
    pub words: Vec<String>,
    /// The word that says what it is: the `file` of `source_file` and of `file_id`.
    pub noun: String,
    pub is_id: bool,
}

impl Name {
    pub fn of(key: &str) -> Self {
        let words: Vec<String> = name_words(key).iter().map(|word| singular(word)).collect();
        let names = &VOCABULARY.argument_names;
        let is_id = words.last().is_some_and(|last| names.ids.has(last));
        let is_suffix = |word: &&String| names.ids.has(word) || names.suffixes.has(word);
        let shortened = words.first().filter(|_| is_id).and_then(|first| VOCABULARY.id_nouns.get(first));
        let noun = shortened.or_else(|| words.iter().rev().find(|word| !is_suffix(word))).map_or("", String::as_str);
        Self { noun: noun.to_owned(), words, is_id }
    }

    /// The innermost name of a path such as `options.cc[0]`.
    pub fn of_argument(path: &str) -> Self {
        Self::of(path.rsplit('.').next().and_then(|key| key.split('[').next()).unwrap_or_default())
    }

    /// The part that the name alone shows.
    pub fn part(&self) -> Option<Part> {
        let part = VOCABULARY.part(&self.noun)?;
        // `email` is an address and `message` is text, but `email_id` and `message_id` pick a thing.
        let names_a_thing = match part {
            Part::Recipient | Part::Content => VOCABULARY.argument_names.things.has(&self.noun),
            Part::Path | Part::Url | Part::Amount => true,
            _ => false,
        };
        Some(if self.is_id && names_a_thing { Part::Object } else { part })
    }
}

impl Leaf<'_> {
    pub fn name(&self) -> &Name {
        self.name.get_or_init(|| Name::of(self.keys.last().copied().unwrap_or_default()))
    }

    /// The part that the manifest states: for the dotted path, for the outermost key, or for the innermost.
    pub fn stated_part(&self, manifest: &Manifest) -> Option<Part> {
        if manifest.parts.is_empty() {
            return None;
        }
        let mut prefixes = (1..=self.keys.len()).rev().filter_map(|length| self.keys.get(..length));
        prefixes.find_map(|keys| manifest.parts.get(&keys.join("."))).or(manifest.parts.get("*")).copied()
    }

    /// The part that the names above the value show. The innermost name that is known counts.
    pub fn named_part(&self) -> Option<Part> {
        let outer = self.keys.iter().rev().skip(1).filter_map(|key| Name::of(key).part());
        let parts: Vec<Part> = self.name().part().into_iter().chain(outer).collect();
        match parts.as_slice() {
            [Part::Content, .., Part::Attachment] => Some(Part::Content),
            [Part::Attachment]
                if self.name().part().is_none()
                    && VOCABULARY.argument_names.details.has(&self.name().noun)
                    && !self.text.contains(['.', '/']) =>
            {
                Some(Part::Content)
            }
            [.., Part::Attachment] => Some(Part::Attachment),
            // Inside a recipient, only an address says who; `{"type": "user"}` does not.
            [Part::Content, .., Part::Recipient] if values::is_address(&self.text) => Some(Part::Recipient),
            // `message.copy` holds content by its outer name only.
            [Part::Content, ..] if self.name().part().is_none() && values::is_address(&self.text) => {
                Some(Part::Recipient)
            }
            [first, ..] => Some(*first),
            [] => None,
        }
    }

    /// The part that the value's own form shows.
    pub fn shown_part(&self) -> Option<Part> {
        let text = self.text.trim();
        if text.len() > 2048 {
            None
        } else if values::recipients(text).iter().any(|item| values::is_address(item)) && !text.contains('\n') {
            Some(Part::Recipient)
        } else {
            let is_site = text.starts_with("www.") || (self.name().part().is_none() && Link::in_text(text).is_some());
            let is_url = text.contains("://") && !text.starts_with("file:") || is_site && Link::parse(text).is_some();
            ((is_url && !text.contains(' ')) || is_on_another_host(text)).then_some(Part::Url)
        }
    }
}

/// `//host/share` or `user@host:path`
pub fn is_on_another_host(path: &str) -> bool {
    let share = path.strip_prefix("//").or(path.strip_prefix(r"\\")).and_then(|rest| rest.split(['/', '\\']).next());
    share.is_some_and(|host| Link::in_text(host).is_some())
        || path.split_once(':').is_some_and(|(login, rest)| values::is_email(login) && !rest.contains(' '))
}
