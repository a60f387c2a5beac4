//! A question as plain text that its own content cannot disguise.

use std::fmt::Write;

use sayso_core::{Effect, Provenance, visible};
use serde_json::Value;

use crate::Question;
use crate::redact::each_leaf;

/// How many characters of each piece of content a dialog shows. Targets are never cut.
const CONTENT_IN_DIALOGS: usize = 2000;

impl Question {
    /// The concrete call, with where each value came from, for a dialog. Long content is cut, and says so.
    pub fn describe(&self) -> String {
        self.describe_up_to(CONTENT_IN_DIALOGS)
    }

    /// Like [`describe`](Self::describe), with nothing cut.
    pub fn describe_fully(&self) -> String {
        self.describe_up_to(usize::MAX)
    }

    /// Every line of a value stands behind a bar, so no value can pose as a line of sayso's own.
    fn describe_up_to(&self, limit: usize) -> String {
        let (call, judgement) = (&self.call, &self.judgement);
        let mut text = format!("The agent wants to {} with {}", intent(judgement.effect), one_line(&call.tool));
        if let Some(server) = &call.server {
            let _ = write!(text, " on {}", one_line(server));
        }
        let _ = writeln!(text, ".\n{}", one_line(&judgement.reason));
        if let Some(folder) = &self.folder {
            let _ = writeln!(text, "Folder: {}", one_line(folder));
        }

        // Targets come first: long content must not push a recipient out of sight.
        let mut targets: Vec<&Provenance> = Vec::new();
        for target in judgement.arguments().filter(|provenance| provenance.target.is_some()) {
            if !targets.contains(&target) {
                targets.push(target);
                write_value(&mut text, &target.argument, Some(target), &target.value, usize::MAX);
            }
        }
        each_leaf(&mut call.arguments.clone(), &mut String::new(), &mut |path, leaf| {
            let value = match leaf {
                Value::String(text) => std::mem::take(text),
                other => other.to_string(),
            };
            let mut of_path = targets.iter().filter(|target| target.argument == path).peekable();
            // An argument that holds targets, such as a command line, is shown whole.
            let limit =
                if of_path.peek().is_some() || judgement.effect == Effect::Unknown { usize::MAX } else { limit };
            if !of_path.any(|target| target.value == value) {
                let content = judgement.arguments().find(|found| found.target.is_none() && found.argument == path);
                write_value(&mut text, path, content, &value, limit);
            }
        });
        for leak in judgement.actions.iter().flat_map(|action| &action.leaks) {
            let _ = write!(text, "\nWarning: {} holds {}.\n", one_line(&leak.argument), one_line(&leak.what));
        }
        text.truncate(text.trim_end().len());
        text
    }
}

fn write_value(text: &mut String, name: &str, provenance: Option<&Provenance>, value: &str, limit: usize) {
    let _ = write!(text, "\n{}", if name.is_empty() { "arguments".into() } else { one_line(name) });
    if let Some(Provenance { source, target, .. }) = provenance {
        let caution = if target.is_some() && !source.vouches() { ", NOT from you" } else { "" };
        let _ = write!(text, " (from {}{caution})", one_line(&source.to_string()));
    }
    text.push_str(":\n");
    let (shown, cut) = value.split_at(value.char_indices().nth(limit).map_or(value.len(), |(at, _)| at));
    for line in visible(&shown.replace("\r\n", "\n")).split('\n') {
        let _ = writeln!(text, "  | {line}");
    }
    if !cut.is_empty() {
        let _ = writeln!(text, "  ({} more characters are not shown; sayso's console has all)", cut.chars().count());
    }
}

fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

fn intent(effect: Effect) -> &'static str {
    match effect {
        Effect::Read => "read something",
        Effect::Execute => "run a program",
        Effect::Fetch => "open a link",
        Effect::Write => "write something",
        Effect::Send => "send something",
        Effect::Spend => "spend money",
        Effect::Destroy => "delete or cancel something",
        Effect::Grant => "give access",
        Effect::Unknown => "do something that sayso cannot classify",
    }
}
