//! A question as plain text that its own content cannot disguise.

mod brief;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use sayso_gate::{Effect, Provenance, visible};
use serde_json::Value;

pub use self::brief::headline;
use crate::Question;
use crate::redact::each_leaf;

/// How many characters of each piece of content a dialog shows. Targets are never cut.
const CONTENT_IN_DIALOGS: usize = 2000;

/// One value of a call, as a person is shown it.
pub(crate) struct Field<'a> {
    pub name: String,
    pub provenance: Option<&'a Provenance>,
    pub value: String,
    /// How many more characters the value has.
    pub cut: usize,
}

impl Question {
    /// The concrete call, with where each value came from, for a dialog. Long content is cut, and says so.
    pub fn describe(&self) -> String {
        self.describe_up_to(self.content_limit())
    }

    /// Like [`describe`](Self::describe), with nothing cut.
    pub fn describe_fully(&self) -> String {
        self.describe_up_to(usize::MAX)
    }

    /// In a call that sayso does not understand, any part could be what matters.
    pub(crate) fn content_limit(&self) -> usize {
        if self.judgement.effect == Effect::Unknown { usize::MAX } else { CONTENT_IN_DIALOGS }
    }

    /// Every line of a value stands behind a bar, so no value can pose as a line of sayso's own.
    fn describe_up_to(&self, limit: usize) -> String {
        let (call, judgement) = (&self.call, &self.judgement);
        let mut text = format!("The agent wants to {} with {}", intent(judgement.effect), one_line(&call.tool));
        if let Some(server) = &call.server {
            let _ = write!(text, " on {}", one_line(server));
        }
        text =
            if self.command().is_some() { format!("The agent wants to {}", headline(judgement)) } else { text + "." };
        let _ = writeln!(text, "\n{}", one_line(&judgement.reason));
        if let Some(folder) = &self.folder {
            let _ = writeln!(text, "Folder: {}", one_line(folder));
        }
        self.fields(limit).iter().for_each(|field| field.write(&mut text));
        for leak in judgement.actions.iter().flat_map(|action| &action.leaks) {
            let _ = write!(text, "\nWarning: {} holds {}.\n", one_line(&leak.argument), one_line(&leak.what));
        }
        text.truncate(text.trim_end().len());
        text
    }

    /// The call's values, with content cut after `limit` characters. Targets come first: long content must not push a
    /// recipient out of sight.
    pub(crate) fn fields(&self, limit: usize) -> Vec<Field<'_>> {
        let (mut fields, mut targets, mut contents) = (Vec::new(), HashMap::<_, HashSet<_>>::new(), HashMap::new());
        for found in self.judgement.arguments() {
            if found.target.is_none() {
                contents.insert(found.argument.as_str(), found);
            } else if targets.entry(found.argument.as_str()).or_default().insert(found.value.as_str()) {
                fields.push(Field::new(&found.argument, Some(found), &found.value, usize::MAX));
            }
        }
        each_leaf(&mut self.call.arguments.clone(), &mut String::new(), &mut |path, leaf| {
            let value = match leaf {
                Value::String(text) => std::mem::take(text),
                other => other.to_string(),
            };
            match targets.get(path) {
                Some(shown) if shown.contains(value.as_str()) => {}
                // An argument that holds targets, such as a command line, is shown whole.
                Some(_) => fields.push(Field::new(path, None, &value, usize::MAX)),
                None => fields.push(Field::new(path, contents.get(path).copied(), &value, limit)),
            }
        });
        fields
    }
}

impl<'a> Field<'a> {
    fn new(name: &str, provenance: Option<&'a Provenance>, value: &str, limit: usize) -> Self {
        let (shown, cut) = value.split_at(value.char_indices().nth(limit).map_or(value.len(), |(at, _)| at));
        let name = if name.is_empty() { "arguments" } else { name };
        Self { name: name.to_owned(), provenance, value: shown.to_owned(), cut: cut.chars().count() }
    }

    fn write(&self, text: &mut String) {
        let _ = write!(text, "\n{}", one_line(&self.name));
        if let Some(Provenance { source, target, .. }) = self.provenance {
            let caution = if target.is_some() && !source.vouches() { ", which does NOT vouch for it" } else { "" };
            let _ = write!(text, " (from {}{caution})", one_line(&source.to_string()));
        }
        text.push_str(":\n");
        for line in visible(&self.value.replace("\r\n", "\n")).split('\n') {
            let _ = writeln!(text, "  | {line}");
        }
        if self.cut > 0 {
            let _ = writeln!(text, "  ({} more characters are not shown; sayso's console has all)", self.cut);
        }
    }
}

fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

pub(crate) fn intent(effect: Effect) -> &'static str {
    match effect {
        Effect::Read => "read something",
        Effect::Execute => "run a program",
        Effect::Fetch => "open a link",
        Effect::Write => "write something",
        Effect::Send => "send something",
        Effect::Spend => "spend money",
        Effect::Destroy => "delete, overwrite or cancel something",
        Effect::Grant => "give access",
        Effect::Unknown => "do something that sayso cannot classify",
    }
}
