//! What a search can find in a record or a question: any part of a word, in any letter case.

use std::collections::{BTreeMap, HashSet};

use sayso_gate::{Judgement, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chapters::Summary;
use crate::record::{FLAGGED, decision_name};
use crate::step::scope;
use crate::{Answer, Event, Filter, Question, Record};

/// What a person's no is found by.
const REFUSED: &str = "refused";

const QUOTES: [char; 3] = ['"', '“', '”'];

/// Where a text stands. It is stored by position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Field {
    Text,
    Target,
    Project,
    Tool,
    Outcome,
}

/// The searchable texts of one record or question.
#[derive(Default)]
pub(super) struct Texts<'a>(Vec<(Field, std::borrow::Cow<'a, str>)>);

/// The phrases that a filter asks for.
pub(super) struct Wanted(Vec<(Field, String)>);

/// The distinct words of some records, with a space before and after each, by the records' tool and by field.
#[derive(Serialize, Deserialize)]
pub(super) struct Words(BTreeMap<String, BTreeMap<Field, String>>);

impl<'a> Texts<'a> {
    pub fn of_record(record: &'a Record) -> Self {
        let mut texts = Self::default();
        texts.add(Field::Text, [&record.conversation].into_iter().chain(&record.tool));
        texts.add(Field::Tool, &record.tool);
        texts.add(Field::Outcome, record.decision.map(decision_name));
        match &record.event {
            Event::Heard { text, .. } => texts.add(Field::Text, [text]),
            Event::Context { facts: value } | Event::Granted { grant: value } => texts.add_json(value),
            Event::Planned { grants, failure } => texts.add(Field::Text, grants.iter().chain(failure)),
            Event::Call { call, judgement, folder, .. } => texts.add_call(call, judgement, folder.as_deref()),
            Event::Refused { call, .. } => texts.add_json(&call.arguments),
            Event::Answer { answer, approver, refused, .. } => {
                if let Some(call) = refused {
                    texts.add(Field::Target, &call.targets);
                    texts.add(Field::Project, &call.folder);
                    texts.add_json(&call.arguments);
                }
                texts.add(Field::Text, [approver]);
                texts.add(Field::Outcome, (*answer == Answer::No).then_some(REFUSED));
            }
            Event::Result { findings, passages, .. } => {
                texts.add(Field::Text, passages);
                texts.add(Field::Outcome, findings.first().map(|_| FLAGGED));
            }
            _ => {}
        }
        texts
    }

    pub fn of_question(question: &'a Question, request: Option<&'a str>) -> Self {
        let mut texts = Self::default();
        texts.add(Field::Text, request);
        texts.add(Field::Text, [&question.conversation, &question.call.tool]);
        texts.add(Field::Tool, [&question.call.tool]);
        texts.add_call(&question.call, &question.judgement, question.folder.as_deref());
        texts
    }

    pub fn of_tool(name: &'a str, about: &[&'a str]) -> Self {
        let mut texts = Self::default();
        texts.add(Field::Text, about.iter().copied().chain([name]));
        texts.add(Field::Tool, [name]);
        texts
    }

    fn add<T: AsRef<str> + ?Sized + 'a>(&mut self, field: Field, texts: impl IntoIterator<Item = &'a T>) {
        self.0.extend(texts.into_iter().map(|text| (field, text.as_ref().into())));
    }

    fn add_call(&mut self, call: &'a ToolCall, judgement: &'a Judgement, folder: Option<&'a str>) {
        let targets = || judgement.arguments().filter(|found| found.target.is_some()).map(|found| &found.value);
        self.add(Field::Target, targets());
        self.add(Field::Text, targets().chain(&call.server).chain([&judgement.rule]));
        self.add(Field::Project, folder);
        self.add_json(&call.arguments);
    }

    fn add_json(&mut self, value: &'a Value) {
        match value {
            Value::String(text) => self.add(Field::Text, [text]),
            Value::Number(number) => self.0.push((Field::Text, number.to_string().into())),
            Value::Array(items) => items.iter().for_each(|item| self.add_json(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_json(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }
}

impl Wanted {
    /// Each word of `text` may stand anywhere, but the parts of one such as `eve@evil.example` stand together.
    pub fn by(filter: &Filter) -> Self {
        let mut phrases = Vec::new();
        for (index, piece) in filter.text.as_deref().unwrap_or_default().split(QUOTES).enumerate() {
            match index % 2 == 1 {
                true => phrases.push((Field::Text, spaced(piece))),
                false => phrases.extend(piece.split_whitespace().map(|term| (Field::Text, typed(term)))),
            }
        }
        // Only words are searched, so a text of nothing but punctuation is found nowhere.
        if phrases.iter().all(|(_, phrase)| phrase.trim().is_empty()) {
            phrases.extend(
                filter.text.iter().filter(|text| !text.trim().is_empty()).map(|text| (Field::Text, text.clone())),
            );
        }
        // The path `/work/shop` does not mean `/work/shopping`.
        let project = |text: &String| if text.contains(['/', '\\']) { spaced(text) } else { typed(text) };
        let others = [
            (Field::Target, filter.target.as_deref().map(typed)),
            (Field::Project, filter.project.as_ref().map(project)),
            (Field::Tool, filter.tool_part.as_deref().map(typed)),
            (Field::Tool, filter.tool.as_deref().map(spaced)),
            (Field::Outcome, filter.decision.map(decision_name).map(spaced)),
            (Field::Outcome, filter.flagged.then(|| spaced(FLAGGED))),
            (Field::Outcome, filter.refused.then(|| spaced(REFUSED))),
        ];
        phrases.extend(others.into_iter().filter_map(|(field, phrase)| Some((field, phrase?))));
        Self(phrases)
    }

    pub fn is_in(&self, texts: &Texts<'_>) -> bool {
        self.0.iter().all(|(field, phrase)| {
            texts.0.iter().any(|(own, text)| own == field && spaced(text).contains(phrase.as_str()))
        })
    }

    /// Whether the records of some tool that `is_sought` hold every word.
    pub fn may_be_in(&self, words: &Words, is_sought: impl Fn(&str) -> bool) -> bool {
        let holds_all = |fields: &BTreeMap<Field, String>| {
            self.0.iter().all(|(field, phrase)| fields.get(field).is_some_and(|words| has_each_word(words, phrase)))
        };
        words.0.iter().any(|(tool, fields)| is_sought(tool) && holds_all(fields))
    }
}

impl Summary for Words {
    const SCOPE: &str = scope::WORDS;

    fn of(records: &[Record]) -> Self {
        let mut tools = BTreeMap::<&str, BTreeMap<Field, String>>::new();
        for record in records {
            let fields = tools.entry(record.tool.as_deref().unwrap_or_default()).or_default();
            for (field, text) in Texts::of_record(record).0 {
                fields.entry(field).or_default().push_str(&spaced(&text));
            }
        }
        for words in tools.values_mut().flat_map(BTreeMap::values_mut) {
            *words = distinct(words);
        }
        Self(tools.into_iter().map(|(tool, fields)| (tool.to_owned(), fields)).collect())
    }
}

fn distinct(words: &str) -> String {
    let (mut seen, mut distinct) = (HashSet::new(), " ".to_owned());
    for word in words.split_ascii_whitespace().filter(|word| seen.insert(*word)) {
        distinct.extend([word, " "]);
    }
    distinct
}

/// Each word of the phrase is looked for with the spaces that it has beside it there.
fn has_each_word(words: &str, phrase: &str) -> bool {
    let spaces = phrase.match_indices(' ').map(|(at, _)| at);
    let starts = std::iter::once(0).chain(spaces.clone());
    let ends = spaces.map(|at| at + 1).chain([phrase.len()]);
    starts.zip(ends).all(|(start, end)| words.contains(phrase.get(start..end).unwrap_or_default()))
}

/// What someone typed can begin and end inside a word, unless it stands in quotation marks.
fn typed(text: &str) -> String {
    let words = spaced(text);
    if text.starts_with(QUOTES) && text.ends_with(QUOTES) { words } else { words.trim().to_owned() }
}

/// The words in lower case, with one space before and after each. In scripts without spaces, each character is one.
fn spaced(text: &str) -> String {
    let mut words = String::with_capacity(text.len() + 2);
    words.push(' ');
    for character in text.chars().chain([' ']) {
        let stands_alone = matches!(character, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}');
        if (stands_alone || !character.is_alphanumeric()) && !words.ends_with(' ') {
            words.push(' ');
        }
        if character.is_ascii_alphanumeric() {
            words.push(character.to_ascii_lowercase());
        } else if stands_alone {
            words.extend([character, ' ']);
        } else if character.is_alphanumeric() {
            words.extend(character.to_lowercase());
        }
    }
    words
}
