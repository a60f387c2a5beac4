//! A call's arguments, each marked with where it came from.

use std::borrow::Cow;
use std::collections::HashMap;

use maud::{Markup, html};
use sayso::{Decision, Judgement, Kind, Provenance, Source};
use serde_json::Value;

use super::icon::Icon;
use super::parts::{Tone, chip};
use super::text::{clipped, counted, short};

/// Content beyond this many arguments is folded away. Targets never are.
const UNFOLDED: usize = 12;

/// The usual names of an argument that holds a command line. They decide only how it looks.
const COMMANDS: [&str; 4] = ["command", "cmd", "script", "sql"];

/// How much of a call to show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Every character, for a person who is to approve it.
    Whole,
    Excerpt,
}

struct Argument<'a> {
    path: String,
    /// None for a target that the gate worked out and the call does not spell, such as a repository's remote.
    text: Option<Cow<'a, str>>,
    found: Vec<&'a Provenance>,
    /// The gate let the call run, so a target that nothing vouches for did not matter.
    allowed: bool,
    command: bool,
}

/// Every value of `arguments`, targets first so that long content cannot push a recipient out of sight.
/// `key` is unique on the page, and `step_of` gives the step on the page for a call's id.
pub fn list(
    key: &str,
    arguments: &Value,
    judgement: Option<&Judgement>,
    detail: Detail,
    step_of: &dyn Fn(&str) -> Option<i64>,
) -> Markup {
    let mut all = gather(arguments, judgement);
    all.sort_by_key(|argument| {
        (!argument.is_short_command(), !argument.is_party(), !argument.is_target(), !argument.command)
    });
    let targets = all.iter().filter(|argument| argument.is_target() || argument.command).count();
    let (open, folded) = all.split_at(all.len().min(targets + UNFOLDED));
    let rows = |arguments: &[Argument<'_>], first: usize| {
        html! {
            @for (index, argument) in arguments.iter().enumerate() {
                (argument.row(&format!("{key}-{}", first + index), detail, step_of))
            }
        }
    };
    html! {
        @if !all.is_empty() {
            dl.arguments {
                (rows(open, 0))
                @if !folded.is_empty() && detail == Detail::Whole {
                    details id={ (key) "-rest" } {
                        summary { (counted(folded.len(), "more argument")) }
                        (rows(folded, open.len()))
                    }
                } @else if !folded.is_empty() {
                    p.meta { (counted(folded.len(), "more argument")) }
                }
            }
        }
    }
}

/// Whether the call hands over a command line, so that no one effect says what it does.
pub fn hold_a_command(arguments: &Value, judgement: &Judgement) -> bool {
    gather(arguments, Some(judgement)).iter().any(|argument| argument.command)
}

fn gather<'a>(arguments: &'a Value, judgement: Option<&'a Judgement>) -> Vec<Argument<'a>> {
    let provenance = || judgement.into_iter().flat_map(Judgement::arguments);
    let mut by_path = HashMap::<&str, Vec<&Provenance>>::new();
    for found in provenance() {
        let known = by_path.entry(&found.argument).or_default();
        if known.last() != Some(&found) {
            known.push(found);
        }
    }
    let allowed = judgement.is_some_and(|judgement| judgement.decision == Decision::Allow);
    let mut leaves = Vec::new();
    flatten(String::new(), arguments, &mut leaves);
    let mut all = Vec::new();
    for (path, text) in leaves {
        let found = by_path.remove(path.as_str()).unwrap_or_default();
        all.push(Argument { path, text: Some(text), found, allowed, command: false });
    }
    // Beside a target of its own, a harmless `command` may be a decoy that the model added.
    let is_named = |argument: &Argument<'_>| COMMANDS.contains(&argument.path.as_str());
    if all.iter().all(|argument| is_named(argument) || !argument.is_target()) {
        all.iter_mut().for_each(|argument| argument.command = is_named(argument));
    }
    for unspelled in provenance().filter(|found| found.target.is_some()) {
        if let Some(found) = by_path.remove(unspelled.argument.as_str()) {
            all.push(Argument { path: unspelled.argument.clone(), text: None, found, allowed, command: false });
        }
    }
    all
}

fn flatten<'a>(path: String, value: &'a Value, leaves: &mut Vec<(String, Cow<'a, str>)>) {
    match value {
        Value::Object(fields) if path.is_empty() || !fields.is_empty() => {
            for (name, field) in fields {
                flatten(if path.is_empty() { name.clone() } else { format!("{path}.{name}") }, field, leaves);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                flatten(format!("{path}[{index}]"), item, leaves);
            }
        }
        Value::Null if path.is_empty() => {}
        Value::String(text) => leaves.push((path, text.into())),
        other => leaves.push((path, other.to_string().into())),
    }
}

impl Argument<'_> {
    fn is_target(&self) -> bool {
        self.found.iter().any(|found| found.target.is_some())
    }

    fn is_party(&self) -> bool {
        self.found.iter().any(|found| found.target.is_some_and(|kind| kind.is_party()))
    }

    fn is_short_command(&self) -> bool {
        self.command && self.text.as_ref().is_some_and(|text| text.len() <= 400 && text.lines().count() <= 4)
    }

    /// A mark stands beside exactly the text that it is about. Targets within a longer value get lines of their own.
    fn row(&self, id: &str, detail: Detail, step_of: &dyn Fn(&str) -> Option<i64>) -> Markup {
        let limit = if detail == Detail::Whole { usize::MAX } else { 600 };
        let (whole, parts): (Vec<&Provenance>, Vec<_>) =
            self.found.iter().partition(|found| found.target.is_none() || Some(&*found.value) == self.text.as_deref());
        html! {
            div {
                dt { @if self.path.is_empty() { "arguments" } @else { (short(&self.path)) } }
                dd {
                    @if let Some(text) = &self.text {
                        @let lines = text.lines().count();
                        @let amount = whole.iter().any(|found| found.target == Some(Kind::Amount));
                        @let boxed = self.command || lines > 1 || text.len() > 100;
                        .sourced {
                            .value.target[self.is_target() || self.command].amount[amount].boxed[boxed] id=(id) {
                                @if text.is_empty() { span.meta { "empty" } } @else { (clipped(text, limit)) }
                            }
                            @if let Some(found) = whole.iter().min_by_key(|found| found.source.vouches()) {
                                (mark(found, self.allowed, step_of))
                            }
                            @if detail == Detail::Whole && !self.is_target() && (lines > 10 || text.len() > 300) {
                                span.meta { (counted(lines, "line")) ", " (counted(text.chars().count(), "character")) }
                            }
                        }
                    }
                    @for found in parts {
                        .sourced.part[self.text.is_some()] {
                            .value.target { (clipped(&found.value, limit)) }
                            (mark(found, self.allowed, step_of))
                        }
                    }
                }
            }
        }
    }
}

fn mark(found: &Provenance, allowed: bool, step_of: &dyn Fn(&str) -> Option<i64>) -> Markup {
    let (tone, icon) = match &found.source {
        Source::Flagged { .. } => (Tone::Bad, Icon::Flag),
        Source::Result { .. } | Source::Mention => (Tone::Wary, Icon::Warning),
        Source::Link { .. } => (Tone::Plain, Icon::Globe),
        // The user may well have typed it, where the door could not hear or about something else.
        Source::Model if found.target.is_some() && !allowed => {
            return html! { span.chips { (chip(Tone::Wary, Icon::Query, "nothing vouches for it")) } };
        }
        Source::Model => (Tone::Plain, Icon::Spark),
        _ => (Tone::Good, Icon::Check),
    };
    let step = found.source.call().and_then(step_of);
    html! {
        span.chips data-fed-by=[step] data-tone=[step.map(|_| tone)] {
            (chip(tone, icon, html! { "from " (short(&found.source.to_string())) }))
        }
    }
}
