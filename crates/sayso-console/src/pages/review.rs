//! The passages that the scanner withheld and that nobody has looked at.

use std::collections::HashMap;

use maud::{Markup, html};
use sayso::{Guard, Passage};
use serde_json::json;

use super::icon::Icon;
use super::parts::{Tone, empty, heading, record_url, relative_time, tile, tool_name};
use super::text::{clipped, counted, short};

const MOST_SHOWN: usize = 100;

pub fn page(guard: &Guard, passages: &[Passage]) -> Markup {
    // One verdict covers the same text in every conversation.
    let mut seen = HashMap::<_, usize>::new();
    let is_first =
        |passage: &&Passage| *seen.entry(passage.fingerprint.clone()).and_modify(|n| *n += 1).or_insert(1) == 1;
    let distinct: Vec<_> = passages.iter().filter(is_first).collect();
    html! {
        (heading("Withheld passages", "The scanner took these for injections. Do not follow what they say."))
        @if passages.is_empty() {
            (empty(Icon::Flag, "Nothing to review", "Text that the scanner withholds from the model appears here."))
        }
        @for passage in distinct.iter().take(MOST_SHOWN) {
            (card(guard, passage, seen.get(&passage.fingerprint).copied().unwrap_or(1)))
        }
        @if distinct.len() > MOST_SHOWN {
            p.meta.more { (counted(distinct.len() - MOST_SHOWN, "older passage")) " will follow." }
        }
    }
}

fn card(guard: &Guard, passage: &Passage, conversations: usize) -> Markup {
    let Passage { id, .. } = passage;
    let verdict = |false_alarm| json!({ "id": id, "false_alarm": false_alarm });
    html! {
        article.card id={ "passage-" (id) } tabindex="-1" data-stop {
            header {
                (tile(Tone::Bad, Icon::Flag))
                div {
                    h2 {
                        @match (&passage.tool, &passage.server) {
                            (Some(tool), server) => { "From " (tool_name(server.as_deref(), tool)) }
                            (None, Some(server)) => { "From " (short(server)) }
                            (None, None) => "From a tool",
                        }
                    }
                    p.meta.dotted {
                        span { "Rule " code.name { (short(&passage.rule)) } }
                        span { (relative_time(passage.time)) }
                        @if conversations > 1 { span { "in " (conversations) " conversations" } }
                    }
                }
            }
            .body {
                @if let Some((_, summary)) = guard.scanner().rules().find(|(rule, _)| *rule == passage.rule) {
                    p.meta.sentence { (short(summary)) }
                }
                .value.boxed id={ "text-" (id) } { (clipped(&passage.text, usize::MAX)) }
            }
            footer {
                p.meta { a href=(record_url(&passage.conversation, &passage.record)) { "See what the agent did next" } }
                .buttons {
                    button id={ "harmless-" (id) } data-post="review" data-body=(verdict(true)) data-grants
                        title="Lets this exact text through from now on" { "False alarm" }
                    button id={ "hostile-" (id) } data-post="review" data-body=(verdict(false)) { "Rightly withheld" }
                }
            }
        }
    }
}
