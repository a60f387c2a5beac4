//! The records that a search finds, by conversation.

use maud::{Markup, html};
use sayso::{Decision, Error, Event, Filter, Guard, Record};

use super::icon::Icon;
use super::parts::{Tone, chip, clock_time, empty, indexing, record_url, timeline_url};
use super::text::short;
use super::timeline::{answer_chip, decision_chip};
use super::{PATIENCE, PageQuery};

const MOST_SHOWN: usize = 100;

pub const HINT: &str = "A search finds each of its words, also inside a longer one, in any letter case.";

/// How many characters stand before the word that was searched for.
const LEAD_IN: usize = 30;

pub fn results(guard: &Guard, query: &PageQuery) -> Result<Markup, Error> {
    let found = guard.search(&Filter { before: query.before, limit: Some(MOST_SHOWN), ..query.filter() }, PATIENCE)?;
    let mut groups: Vec<(&str, Vec<&Record>)> = Vec::new();
    for record in found.records.iter().rev() {
        match groups.iter_mut().find(|(id, _)| *id == record.conversation) {
            Some((_, records)) => records.push(record),
            None => groups.push((&record.conversation, vec![record])),
        }
    }
    Ok(html! {
        (indexing(found.awaits_index))
        @if groups.is_empty() {
            @let title = if found.rest.is_some() { "Nothing matches so far" } else { "Nothing matches" };
            (empty(Icon::Query, title, HINT))
        }
        @for (id, records) in groups {
            h2.section.line {
                a href=(timeline_url(id)) { @if id.is_empty() { "Outside any conversation" } @else { (short(id)) } }
            }
            ul.card.rows { @for record in records { li { (row(record, &query.text)) } } }
        }
        @if let Some(rest) = found.rest {
            a.meta.more href=(query.url("conversations", &[("before", &rest.to_string())])) { "Search older records" }
        }
    })
}

fn row(record: &Record, searched: &str) -> Markup {
    let (text, mark) = match &record.event {
        Event::Heard { text, .. } => (text.clone(), html! {}),
        Event::Call { call, judgement, enforced, .. } => {
            (call.arguments.to_string(), decision_chip(judgement.decision, *enforced))
        }
        Event::Refused { call, .. } => (call.arguments.to_string(), decision_chip(Decision::Deny, true)),
        Event::Result { passages, .. } if !passages.is_empty() => {
            (passages.join(" "), chip(Tone::Bad, Icon::Flag, "Flagged"))
        }
        Event::Answer { refused: Some(call), .. } => (call.arguments.to_string(), answer_chip(record)),
        _ => (String::new(), answer_chip(record)),
    };
    html! {
        a.row.hit id={ "hit-" (record.id) } href=(record_url(&record.conversation, &record.id)) data-stop {
            div {
                p.meta.dotted.line {
                    @if let Some(tool) = &record.tool { span { code.name { (short(tool)) } } }
                    span { (record.event.kind()) }
                    span { (clock_time(record.time)) }
                }
                @if !text.is_empty() { p.line { (around(&text, searched)) } }
            }
            span.chips { (mark) }
        }
    }
}

/// The text from shortly before the first word that was searched for.
fn around(text: &str, searched: &str) -> Markup {
    let word = searched.split_whitespace().next().unwrap_or_default().trim_matches('"').to_ascii_lowercase();
    let start = text.to_ascii_lowercase().find(&word).unwrap_or(0).saturating_sub(LEAD_IN);
    html! { @if start > 0 { "…" } (short(text.get(text.floor_char_boundary(start)..).unwrap_or(text))) }
}
