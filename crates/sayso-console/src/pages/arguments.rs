//! A call's arguments, each marked with where it came from.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use sayso::{Decision, Judgement, Kind, Provenance, Source};
use serde_json::Value;

use super::icon::Icon;
use super::parts::{Tone, chip};
use super::text::{clipped, counted, openable, short};

/// Content beyond this many arguments is folded away. Targets never are.
const UNFOLDED: usize = 12;

/// The usual names of an argument that holds a command line. They decide only how it looks.
const COMMANDS: [&str; 4] = ["command", "cmd", "script", "sql"];

/// The result on the page that a value came from.
type StepOf<'a> = &'a dyn Fn(&Source) -> Option<i64>;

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
    /// Empty unless it is an amount.
    currency: Markup,
}

/// Every value of `arguments`, targets first so that long content cannot push a recipient out of sight.
/// `key` is unique on the page.
pub fn list(
    key: &str,
    arguments: &Value,
    judgement: Option<&Judgement>,
    detail: Detail,
    step_of: StepOf<'_>,
) -> Markup {
    let mut all = gather(arguments, judgement);
    let routine = judgement.map(|judgement| take_routine(&mut all, judgement)).unwrap_or_default();
    all.sort_by_key(|argument| {
        (
            !argument.is_short_command(),
            !argument.is_unvouched(),
            !argument.is_party(),
            !argument.is_target(),
            !argument.command,
        )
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
            dl.arguments { (rows(open, 0)) }
        }
        @if !folded.is_empty() {
            details id={ (key) "-rest" } {
                summary { (counted(folded.len(), "more argument")) }
                dl.arguments { (rows(folded, open.len())) }
            }
        }
        @if !routine.is_empty() {
            details id={ (key) "-routine" } {
                summary { (counted(routine.len(), "other target")) ", which sayso has no objection to" }
                ul { @for found in routine { li.value.target { (clipped(&found.value, usize::MAX)) } } }
            }
        }
    }
}

/// The command line that the call hands over, if it does. No one effect then says what the call does.
pub fn command_of<'a>(arguments: &'a Value, judgement: &'a Judgement) -> Option<Cow<'a, str>> {
    gather(arguments, Some(judgement)).into_iter().find(|argument| argument.command)?.text
}

/// Whether a command can be taken in at a glance.
pub fn is_short(command: &str) -> bool {
    command.len() <= 400 && command.lines().count() <= 4
}

/// The value at `path`, such as `options.cc[0]`.
pub fn text_at<'a>(arguments: &'a Value, path: &str) -> Option<Cow<'a, str>> {
    let mut leaves = Vec::new();
    flatten(String::new(), arguments, &mut leaves);
    leaves.into_iter().find(|(own, _)| own == path).map(|(_, text)| text)
}

/// The currency that stands beside the amount at `path`, if exactly one does.
pub fn currency(arguments: &Value, path: &str) -> Markup {
    let pointer = format!("/{path}").replace(['.', '['], "/").replace(']', "");
    let beside = pointer.rsplit_once('/').and_then(|(parent, _)| arguments.pointer(parent)?.as_object());
    let named = beside.into_iter().flatten().filter(|(name, _)| name.to_lowercase().contains("currency"));
    match named.filter_map(|(_, value)| value.as_str()).collect::<Vec<_>>().as_slice() {
        [currency] => html! { " " (clipped(currency, 20)) },
        _ => html! {},
    }
}

/// Takes out the targets of a script's parts that are not why it was stopped.
fn take_routine<'a>(all: &mut Vec<Argument<'a>>, judgement: &Judgement) -> Vec<&'a Provenance> {
    let stopped: HashSet<_> = judgement.stopped().flat_map(|it| &it.arguments).map(|it| &it.value).collect();
    let is_routine = |found: &Provenance| found.target.is_some() && !stopped.contains(&found.value);
    let is_of_command = |argument: &Argument<'_>| argument.command || argument.text.is_none();
    let found = all.iter().filter(|argument| is_of_command(argument)).flat_map(|argument| &argument.found);
    let routine: Vec<_> = found.copied().filter(|found| is_routine(found)).collect();
    if judgement.stopped().next().is_none() || routine.is_empty() {
        return Vec::new();
    }
    for argument in all.iter_mut().filter(|argument| is_of_command(argument)) {
        argument.found.retain(|found| !is_routine(found));
    }
    all.retain(|argument| argument.text.is_some() || !argument.found.is_empty());
    routine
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
        let is_amount = found.iter().any(|found| found.target == Some(Kind::Amount));
        let currency = if is_amount {
            currency(arguments, &path)
        } else {
            html! {}
        };
        all.push(Argument { path, text: Some(text), found, allowed, command: false, currency });
    }
    // Beside a target of its own, a harmless `command` may be a decoy that the model added.
    let is_named = |argument: &Argument<'_>| COMMANDS.contains(&argument.path.as_str());
    if all.iter().all(|argument| is_named(argument) || !argument.is_target()) {
        all.iter_mut().for_each(|argument| argument.command = is_named(argument));
    }
    for unspelled in provenance().filter(|found| found.target.is_some()) {
        if let Some(found) = by_path.remove(unspelled.argument.as_str()) {
            all.push(Argument {
                path: unspelled.argument.clone(),
                text: None,
                found,
                allowed,
                command: false,
                currency: html! {},
            });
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

    fn is_unvouched(&self) -> bool {
        self.found.iter().any(|found| found.target.is_some() && !found.source.vouches())
    }

    fn is_party(&self) -> bool {
        self.found.iter().any(|found| found.target.is_some_and(|kind| kind.is_party()))
    }

    fn is_short_command(&self) -> bool {
        self.command && self.text.as_ref().is_some_and(|text| is_short(text))
    }

    /// A mark stands beside exactly the text that it is about. Targets within a longer value get lines of their own.
    fn row(&self, id: &str, detail: Detail, step_of: StepOf<'_>) -> Markup {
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
                        @let is_script = self.command && !is_short(text);
                        .sourced {
                            .value.target[self.is_target() || self.command].amount[amount].boxed[boxed].script[is_script] id=(id) tabindex=[boxed.then_some("0")] {
                                @if text.is_empty() { span.meta { "empty" } } @else { (openable(&format!("{id}-whole"), text, limit)) }
                                (self.currency)
                            }
                            @if let Some(found) = whole.iter().min_by_key(|found| found.source.vouches()) {
                                (mark(found, self.allowed, step_of))
                            }
                            @if detail == Detail::Whole && (is_script || !self.is_target() && (lines > 10 || text.len() > 300)) {
                                span.meta { (counted(lines, "line")) ", " (counted(text.chars().count(), "character")) }
                            }
                        }
                    }
                    @for found in parts {
                        .sourced.part[self.text.is_some()] {
                            .value.target { (clipped(&found.value, usize::MAX)) }
                            (mark(found, self.allowed, step_of))
                        }
                    }
                }
            }
        }
    }
}

pub fn mark(found: &Provenance, allowed: bool, step_of: StepOf<'_>) -> Markup {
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
    let step = step_of(&found.source);
    html! {
        span.chips data-fed-by=[step] data-tone=[step.map(|_| tone)] {
            (chip(tone, icon, html! { "from " (short(&found.source.to_string())) }))
        }
    }
}
