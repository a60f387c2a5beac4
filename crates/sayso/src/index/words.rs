//! What a search can find in a record or a question: whole words, in any letter case.

use sayso_gate::{Judgement, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Summary;
use crate::record::{FLAGGED, decision_name};
use crate::step::scope;
use crate::{Answer, Event, Filter, Question, Record};

/// What a person's no is found by.
const REFUSED: &str = "refused";

/// Where a text stands.
#[derive(Clone, Copy, PartialEq)]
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

/// The hashes of all words in some records, in order.
#[derive(Serialize, Deserialize)]
pub(super) struct Words(Vec<u32>);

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
            Event::Answer { answer, approver, .. } => {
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

    pub fn of_question(question: &'a Question) -> Self {
        let mut texts = Self::default();
        texts.add(Field::Text, [&question.conversation, &question.call.tool]);
        texts.add(Field::Tool, [&question.call.tool]);
        texts.add_call(&question.call, &question.judgement, question.folder.as_deref());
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
        let text = filter.text.iter().flat_map(|text| text.split_whitespace()).map(|term| (Field::Text, Some(term)));
        let others = [
            (Field::Target, filter.target.as_deref()),
            (Field::Project, filter.project.as_deref()),
            (Field::Tool, filter.tool.as_deref()),
            (Field::Outcome, filter.decision.map(decision_name)),
            (Field::Outcome, filter.flagged.then_some(FLAGGED)),
            (Field::Outcome, filter.refused.then_some(REFUSED)),
        ];
        Self(text.chain(others).filter_map(|(field, phrase)| Some((field, spaced(phrase?)))).collect())
    }

    pub fn is_in(&self, texts: &Texts<'_>) -> bool {
        self.0.iter().all(|(field, phrase)| {
            texts.0.iter().any(|(own, text)| own == field && spaced(text).contains(phrase.as_str()))
        })
    }

    pub fn may_be_in(&self, words: &Words) -> bool {
        self.0.iter().all(|(field, phrase)| hashes(*field, phrase).all(|hash| words.0.binary_search(&hash).is_ok()))
    }
}

impl Summary for Words {
    const SCOPE: &str = scope::WORDS;

    fn of(records: &[Record]) -> Self {
        let mut all = Vec::new();
        for (field, text) in records.iter().flat_map(|record| Texts::of_record(record).0) {
            all.extend(hashes(field, &spaced(&text)));
        }
        all.sort_unstable();
        all.dedup();
        Self(all)
    }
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

/// FNV-1a, which is quick on short words and the same in every release.
fn hashes(field: Field, spaced: &str) -> impl Iterator<Item = u32> {
    spaced.split_ascii_whitespace().map(move |word| {
        let bytes = [field as u8].into_iter().chain(word.bytes());
        bytes.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    })
}
