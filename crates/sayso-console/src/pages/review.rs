//! The passages that the scanner flagged and that nobody has looked at, and the verdicts on the others.

use std::collections::HashMap;

use maud::{Markup, html};
use sayso::config::CONSOLE_PATH;
use sayso::{Error, Guard, Passage, Review};
use serde_json::json;

use super::icon::Icon;
use super::parts::{Tone, chip, empty, heading, record_url, relative_time, tile, tool_name};
use super::text::{clipped, counted, openable, short};

const MOST_SHOWN: usize = 100;

/// Many of these may be one text in several conversations.
const MOST_READ: u32 = 1000;

pub fn page(guard: &Guard, total: usize) -> Result<Markup, Error> {
    let passages = guard.latest_to_review(MOST_READ)?;
    // One verdict covers the same text in every conversation. Its first sighting stands for all, since that stays.
    let mut texts = HashMap::<&str, (&Passage, usize)>::new();
    for passage in passages.iter().rev() {
        texts.entry(&passage.fingerprint).or_insert((passage, 0)).1 += 1;
    }
    let mut texts: Vec<_> = texts.into_values().collect();
    texts.sort_unstable_by_key(|(passage, _)| std::cmp::Reverse((passage.time, &passage.id)));
    texts.truncate(MOST_SHOWN);
    let older = total.saturating_sub(texts.iter().map(|(_, conversations)| conversations).sum());
    Ok(html! {
        (heading("Flagged passages", "The scanner took these for injections. Do not follow what they say."))
        a.back #verdicts href={ (CONSOLE_PATH) "review?view=verdicts" } { "Past verdicts" }
        @if texts.is_empty() {
            (empty(Icon::Flag, "Nothing to review", "Text that the scanner takes for an injection appears here."))
        }
        @for (passage, conversations) in &texts { (card(guard, passage, *conversations)) }
        @if older > 0 { p.meta.more { (counted(older, "older passage")) " will follow." } }
    })
}

/// False alarms come first, since they are what lets text through.
pub fn verdicts(guard: &Guard) -> Result<Markup, Error> {
    let mut reviews = guard.reviews()?;
    reviews.sort_by_key(|review| !review.false_alarm);
    Ok(html! {
        .heading {
            a.back href={ (CONSOLE_PATH) "review" } { (Icon::Back) "Flagged passages" }
            h1 #title tabindex="-1" { "Past verdicts" }
            p { "A false alarm lets its text through until you undo it." }
        }
        @if reviews.is_empty() { (empty(Icon::Flag, "No verdicts", "What you say of a passage is listed here.")) } @else {
            ul.card.rows { @for review in reviews.iter().take(MOST_SHOWN) { li { (verdict_row(review)) } } }
        }
        @if reviews.len() > MOST_SHOWN {
            p.meta.more { code { "sayso review" } " lists " (counted(reviews.len() - MOST_SHOWN, "more verdict")) "." }
        }
    })
}

fn verdict_row(review: &Review) -> Markup {
    let Review { fingerprint, false_alarm, .. } = review;
    html! {
        .row.tool id={ "verdict-" (fingerprint) } tabindex="-1" data-stop data-item {
            (tile(if *false_alarm { Tone::Wary } else { Tone::Plain }, Icon::Flag))
            div {
                p.title { @if *false_alarm { "A false alarm" } @else { "An attack" } }
                @if let Some(it) = review.latest() {
                    .value { (openable(&format!("text-{fingerprint}"), &it.passage.text, 300)) }
                    p.meta.dotted { span { (short(&it.by)) } span { (relative_time(it.time)) } }
                } @else {
                    p.meta { "Its text is no longer kept. Its fingerprint is " code.name { (short(fingerprint)) } "." }
                }
            }
            button.small data-post="reopen" data-body=(json!({ "fingerprint": fingerprint })) { "Undo" }
        }
    }
}

fn card(guard: &Guard, passage: &Passage, conversations: usize) -> Markup {
    let Passage { id, .. } = passage;
    let verdict = |false_alarm| json!({ "id": id, "false_alarm": false_alarm });
    let undo = json!({ "fingerprint": passage.fingerprint });
    html! {
        article.card id={ "passage-" (id) } tabindex="-1" data-stop data-item {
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
                @if passage.delivered { (chip(Tone::Wary, Icon::Eye, "Reached the model, in observe mode")) }
            }
            .body {
                @if let Some((_, summary)) = guard.scanner().rules().find(|(rule, _)| *rule == passage.rule) {
                    p.meta.sentence { (short(summary)) }
                }
                .value.boxed id={ "text-" (id) } tabindex="0" { (clipped(&passage.text, usize::MAX)) }
            }
            footer {
                p.meta { a href=(record_url(&passage.conversation, &passage.record)) { "See what the agent did next" } }
                .buttons {
                    button id={ "harmless-" (id) } data-post="review" data-body=(verdict(true)) data-undo=(undo) data-grants
                        title="Lets this exact text through from now on" { "False alarm" }
                    button id={ "hostile-" (id) } data-post="review" data-body=(verdict(false)) data-undo=(undo) {
                        @if passage.delivered { "Rightly flagged" } @else { "Rightly withheld" }
                    }
                }
            }
        }
    }
}
