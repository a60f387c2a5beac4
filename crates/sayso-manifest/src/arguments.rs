//! Takes arguments apart, and says what part each value plays.

use std::borrow::Cow;
use std::cell::OnceCell;

use sayso_action::values::{Date, Link, paths};
use sayso_action::{Effect, Intent, name_words, singular, values};
use sayso_secrets as secrets;
use serde_json::Value;

use super::Profile;
use super::vocabulary::VOCABULARY;
use crate::Part;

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
        let is_suffix = |word: &&String| {
            matches!(
                word.as_str(),
                "id" | "iid" | "uuid" | "number" | "name" | "key" | "address" | "list" | "slug" | "identifier"
            )
        };
        let is_id = words.last().is_some_and(|last| matches!(last.as_str(), "id" | "iid" | "uuid" | "number" | "key"));
        let noun = match words.first().map(String::as_str) {
            Some("pull") if is_id => "pr",
            Some("merge") if is_id => "mr",
            _ => words.iter().rev().find(|word| !is_suffix(word)).map_or("", String::as_str),
        };
        Self { noun: noun.to_owned(), words, is_id }
    }

    /// The innermost name of a path such as `options.cc[0]`.
    pub fn of_argument(path: &str) -> Self {
        Self::of(path.rsplit('.').next().and_then(|key| key.split('[').next()).unwrap_or_default())
    }

    fn part(&self) -> Option<Part> {
        if self.words == ["in", "reply", "to"] || self.noun == "parent" {
            return Some(Part::Object);
        }
        let part = VOCABULARY.part(&self.noun)?;
        if matches!(self.noun.as_str(), "field" | "input") && self.words.last() != Some(&self.noun) {
            // `field_ids` says where on a form the values go.
            return Some(Part::Ignored);
        }
        let names_a_thing = match part {
            Part::Recipient => matches!(self.noun.as_str(), "email" | "mail"),
            Part::Content => VOCABULARY.argument_names.things.has(&self.noun),
            Part::Path | Part::Url | Part::Amount | Part::Secret => true,
            _ => false,
        };
        Some(if self.is_id && names_a_thing { Part::Object } else { part })
    }
}

impl Leaf<'_> {
    pub fn name(&self) -> &Name {
        self.name.get_or_init(|| Name::of(self.keys.last().copied().unwrap_or_default()))
    }

    /// The part that the profile states: for the dotted path, for the outermost key, or for the innermost.
    pub fn stated_part(&self, profile: &Profile) -> Option<Part> {
        if profile.parts.is_empty() {
            return None;
        }
        let mut prefixes = (1..=self.keys.len()).rev().filter_map(|length| self.keys.get(..length));
        prefixes.find_map(|keys| profile.parts.get(&keys.join("."))).or(profile.parts.get("*")).copied()
    }

    /// The part that the names above the value show. The innermost name that is known counts.
    pub fn named_part(&self) -> Option<Part> {
        let outer = self.keys.iter().rev().skip(1).filter_map(|key| Name::of(key).part());
        let parts: Vec<Part> = self.name().part().into_iter().chain(outer).collect();
        match parts.as_slice() {
            [Part::Content, .., Part::Attachment] if self.name().noun != "data" => Some(Part::Content),
            // A URN such as `service:track:7` leads nowhere.
            [Part::Url, ..]
                if self.text.split(':').count() > 2
                    && self.text.chars().all(|c| c.is_ascii_alphanumeric() || c == ':')
                    && self.name().noun == "uri" =>
            {
                Some(Part::Content)
            }
            [.., Part::Attachment] => Some(Part::Attachment),
            // Inside a recipient, only an address says who; `{"type": "user"}` does not.
            [Part::Content, .., Part::Recipient] if values::is_address(&self.text) => Some(Part::Recipient),
            // `headers.x-copy` holds content by its outer name only.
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

    /// Whether content may set anything at all: `value`, a street, or a name that is not known inside `data`.
    fn is_field(&self) -> bool {
        let (name, names) = (self.name(), &VOCABULARY.argument_names);
        match name.noun.as_str() {
            "type" => self.text != "user",
            noun => names.fields.has(noun) || names.postal.has(noun) || name.part().is_none(),
        }
    }

    /// Whether it names a place that others see: a repository, a project, or any calendar but the user's main one.
    pub fn is_shared_scope(&self) -> bool {
        self.flag.is_none()
            && self.named_part() == Some(Part::Scope)
            && !(self.name().noun == "calendar" && VOCABULARY.argument_names.own_scopes.has(&self.text))
    }

    /// Whether this is an address that a read hands its result to: `email_to`, unlike `assigned_to`.
    pub fn is_delivery(&self, profile: &Profile) -> bool {
        let sends = |word: &String| {
            !VOCABULARY.also_nouns.has(word)
                && VOCABULARY.verb(word).is_some_and(|meaning| meaning.effect.is_consequential())
        };
        let delivers = |key: &&str| {
            let name = Name::of(key);
            name.words.iter().any(sends)
                || match name.words.as_slice() {
                    [.., verb, last] if last == "to" || last == "with" => {
                        !verb.ends_with("ed") && !matches!(verb.as_str(), "sent" | "reply")
                    }
                    words => !profile.filters() && VOCABULARY.argument_names.addressees.any(words),
                }
        };
        self.shown_part() == Some(Part::Recipient) && self.keys.iter().any(delivers)
    }

    /// The part of this value in a call whose effect is `effect`. `named` is its [`Leaf::named_part`].
    pub fn part(&self, named: Option<Part>, effect: Effect, intents: &[Intent], profile: &Profile) -> Part {
        let names = &VOCABULARY.argument_names;
        let name = self.name();
        let edits = effect.is_consequential() && intents.contains(&Intent::Edit);
        // A message's options change little. Any option of these calls may be a second action.
        let sets_terms = edits || matches!(effect, Effect::Spend | Effect::Grant);
        if let Some(flag) = self.flag {
            let is_weighty = sets_terms
                || effect == Effect::Destroy
                || intents.iter().any(|intent| matches!(intent, Intent::Merge | Intent::Deploy | Intent::Approve));
            let matters = !name.words.iter().all(|word| names.courtesies.has(word));
            let widens = match flag {
                true => names.widening.any(&name.words) || (is_weighty && matters),
                false => name.noun == "private" || (edits && matters && !names.widening.any(&name.words)),
            };
            return if widens && effect.is_consequential() { Part::Setting } else { Part::Ignored };
        }
        let is_choice = self.keys.last().is_some_and(|key| profile.choices.iter().any(|choice| choice == key));
        let deletes = !(profile.effect == Effect::Destroy && profile.overwrites);
        let shown = || self.shown_part();
        match (named, effect) {
            (Some(Part::Path), Effect::Read | Effect::Fetch) if names.outputs.any(&name.words) => Part::Output,
            (Some(Part::Path), _) => shown().unwrap_or(Part::Path),
            (Some(Part::Url), _) if self.text.starts_with("file:") => Part::Path,
            // A kind of device, say, and no host.
            (Some(Part::Url), Effect::Read)
                if name.noun == "domain" && self.text.chars().all(|c| c.is_ascii_lowercase() || c == '_') =>
            {
                Part::Content
            }
            (Some(Part::Url), _) => Part::Url,
            (Some(Part::Content | Part::Recipient), Effect::Read | Effect::Fetch) => Part::Content,
            (_, Effect::Read | Effect::Fetch) if shown() == Some(Part::Url) => Part::Url,
            (None, Effect::Read | Effect::Fetch | Effect::Write)
                if paths::looks_like_path(&self.text) && !self.text.contains(' ') && shown().is_none() =>
            {
                Part::Path
            }
            (_, Effect::Read | Effect::Fetch) => Part::Content,
            (_, Effect::Destroy) if deletes && names.remarks.has(&name.noun) && !name.is_id => Part::Content,
            // Whatever else a deletion is told picks what goes.
            (Some(Part::Content | Part::Ignored), Effect::Destroy) if deletes && !names.actions.has(&name.noun) => {
                Part::Object
            }
            (Some(Part::Content), Effect::Send)
                if name.noun == "tag" && intents.contains(&Intent::Release) && !self.path.ends_with(']') =>
            {
                Part::Object
            }
            (Some(Part::Content), Effect::Spend) if names.terms.has(&name.noun) => Part::Object,
            (Some(Part::Content), Effect::Spend)
                if self.text.parse::<f64>().is_ok() && !names.remarks.has(&name.noun) =>
            {
                Part::Amount
            }
            (Some(Part::Content), _)
                if (is_choice || effect == Effect::Grant) && names.widening.has(&self.text.to_lowercase()) =>
            {
                Part::Setting
            }
            (Some(Part::Content), _) if sets_terms && self.is_field() => Part::Setting,
            (Some(Part::Scope | Part::Amount | Part::Setting), Effect::Write) => shown().unwrap_or(Part::Content),
            (Some(part), _) => part,
            (None, _) if shown().is_some() => shown().unwrap_or(Part::Content),
            (None, _)
                if secrets::is_secret_name(&name.words.join("_"))
                    || name.words == ["key"] && effect == Effect::Grant =>
            {
                Part::Secret
            }
            (None, Effect::Write) => {
                if name.is_id {
                    Part::Object
                } else {
                    Part::Content
                }
            }
            (None, _) if edits && names.postal.has(&name.noun) => Part::Setting,
            (None, Effect::Send | Effect::Spend) if !name.is_id && Date::parse(&self.text).is_some() => Part::Content,
            // The name of a new task is its title, wherever the task goes.
            (None, Effect::Send)
                if name.words == ["name"] && profile.effect == Effect::Write && intents.contains(&Intent::Create) =>
            {
                Part::Content
            }
            (None, _) if names.widening.has(&self.text.to_lowercase()) => Part::Setting,
            (None, _) if is_choice || names.actions.has(&name.noun) => Part::Content,
            (None, Effect::Send | Effect::Destroy)
                if (effect == Effect::Send || !deletes) && self.text.split(' ').nth(8).is_some() =>
            {
                Part::Content
            }
            (None, _) => Part::Object,
        }
    }
}

/// `//host/share` or `user@host:path`
pub fn is_on_another_host(path: &str) -> bool {
    let share = path.strip_prefix("//").or(path.strip_prefix(r"\\")).and_then(|rest| rest.split(['/', '\\']).next());
    share.is_some_and(|host| Link::in_text(host).is_some())
        || path.split_once(':').is_some_and(|(login, rest)| values::is_email(login) && !rest.contains(' '))
}
