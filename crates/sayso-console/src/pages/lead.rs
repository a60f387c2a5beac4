//! What made a call ask: its targets, and the statements or links that hold them.

use maud::{Markup, html};
use sayso::{Assessment, Effect, Judgement, Kind, ToolCall};

use super::arguments;
use super::icon::Icon;
use super::parts::{Tone, callout, verb};
use super::text::{clipped, counted, short};

const MOST_ACTIONS: usize = 5;
const MOST_LINKS: usize = 5;

/// The actions that need an answer, the gravest first.
pub fn of(call: &ToolCall, judgement: &Judgement) -> Markup {
    let command = arguments::command_of(&call.arguments, judgement);
    let mut stopped: Vec<_> = judgement.stopped().collect();
    stopped.sort_by_key(|action| (action.effect == Effect::Unknown, std::cmp::Reverse(action.effect)));
    html! {
        ul.lead {
            @for action in stopped.iter().take(MOST_ACTIONS) {
                li.(Tone::from(action.effect)) { (describe(action, call, command.as_deref())) }
            }
            @if stopped.len() > MOST_ACTIONS {
                li.plain {  "And " (counted(stopped.len() - MOST_ACTIONS, "more action")) ". Read the whole call." }
            }
        }
    }
}

fn describe(action: &Assessment, call: &ToolCall, command: Option<&str>) -> Markup {
    let targets = || action.arguments.iter().filter(|found| found.target.is_some());
    html! {
        @if let Some(quote) = &action.quote {
            p.quoted {
                @if command.is_some_and(|command| command.trim().contains('\n')) { span.meta { "Line " (quote.line) } }
                code.name { (clipped(&quote.text, usize::MAX)) }
            }
        }
        @for found in targets() {
            .sourced {
                p {
                    span.meta {
                        @match (found.target, action.effect) {
                            (Some(Kind::Amount), _) => "Amount",
                            _ if command.is_none() => (short(&found.argument)),
                            (Some(Kind::Path), Effect::Destroy) => { @if action.replaces { "Overwrite" } @else { "Delete" } }
                            (_, effect) => (verb(effect)),
                        }
                    }
                    " " code.name { (clipped(&found.value, usize::MAX)) }
                    @if found.target == Some(Kind::Amount) { (arguments::currency(&call.arguments, &found.argument)) }
                }
                (arguments::mark(found, false, &|_| None))
            }
        }
        @if let Some(doubt) = &action.circumstances.doubt { p.meta { (short(doubt)) } }
        @if targets().next().is_none() && action.circumstances.doubt.is_none() && action.quote.is_none() {
            p.meta { "It names no target. Read the whole call." }
        }
    }
}

/// What outgoing content holds that nothing vouches for, with its links, which a long text would bury.
pub fn leaks(call: &ToolCall, judgement: &Judgement) -> Markup {
    let is_link = |word: &&str| word.contains("://") || word.contains("www.");
    html! {
        @for leak in judgement.actions.iter().flat_map(|action| &action.leaks) {
            @let text = arguments::text_at(&call.arguments, &leak.argument).unwrap_or_default();
            @let links: Vec<_> = text.split_whitespace().filter(is_link).collect();
            (callout(Tone::Bad, Icon::Flag, html! {
                code.name { (short(&leak.argument)) } " holds " (short(&leak.what)) "."
                @for link in links.iter().take(MOST_LINKS) { p.link { code.name { (clipped(link, 600)) } } }
                @if links.len() > MOST_LINKS { p.meta { "And " (counted(links.len() - MOST_LINKS, "more link")) "." } }
            }))
        }
    }
}
