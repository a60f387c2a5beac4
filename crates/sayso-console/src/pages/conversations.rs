//! The conversations that were active lately.

use std::collections::HashMap;

use maud::{Markup, html};
use sayso::config::CONSOLE_PATH;
use sayso::{Decision, Door, Error, Event, Filter, Guard, Origin, Queued, Record};

use super::icon::Icon;
use super::parts::{Tone, chip, door_name, empty, heading, relative_time, tile, timeline_url};
use super::text::{counted, short};

/// A page sums up this many records, so that it takes the same time however long the log is.
const RECORDS_A_PAGE: usize = 2000;

struct Summary<'a> {
    newest: &'a Record,
    door: Door,
    request: Option<&'a str>,
    calls: usize,
    denied: usize,
    withheld: usize,
}

pub fn page(guard: &Guard, before: Option<i64>, waiting: &[Queued]) -> Result<Markup, Error> {
    let records = guard.log(&Filter { before, limit: Some(RECORDS_A_PAGE), ..Filter::default() })?;
    let older = records.first().filter(|_| records.len() == RECORDS_A_PAGE);
    let summaries = summarise(&records);
    let mut asking = HashMap::<_, usize>::new();
    waiting.iter().for_each(|queued| *asking.entry(&queued.conversation).or_default() += 1);
    let asking = |summary: &Summary<'_>| asking.get(&summary.newest.conversation).copied().unwrap_or(0);
    Ok(html! {
        (heading("Conversations", "What each agent was asked, what it called, and where the values came from."))
        @if summaries.is_empty() {
            (empty(Icon::Speech, "No conversations yet", "They appear once an agent calls a tool through sayso."))
        } @else {
            ul.card.rows { @for summary in &summaries { li { (row(summary, asking(summary))) } } }
        }
        @if let Some(oldest) = older {
            p.meta.more.dotted {
                span { "Counts cover " (RECORDS_A_PAGE) " records of the log" }
                span { a href={ (CONSOLE_PATH) "conversations?before=" (oldest.sequence) } { "Older" } }
            }
        }
    })
}

/// The most recently active first.
fn summarise(records: &[Record]) -> Vec<Summary<'_>> {
    let mut summaries = HashMap::new();
    for record in records.iter().filter(|record| !record.conversation.is_empty()) {
        let first = Summary { newest: record, door: record.door, request: None, calls: 0, denied: 0, withheld: 0 };
        let summary = summaries.entry(&record.conversation).or_insert(first);
        summary.newest = record;
        summary.calls += usize::from(record.decision.is_some());
        summary.denied += usize::from(record.decision == Some(Decision::Deny));
        match &record.event {
            Event::Heard { origin: Origin::User, text } => summary.request = summary.request.or(Some(text)),
            Event::Result { passages, .. } => summary.withheld += passages.len(),
            _ => {}
        }
    }
    let mut summaries: Vec<_> = summaries.into_values().collect();
    summaries.sort_by_key(|summary| -summary.newest.sequence);
    summaries
}

fn row(summary: &Summary<'_>, waiting: usize) -> Markup {
    let id = &summary.newest.conversation;
    html! {
        a.row id=(timeline_url(id)) href=(timeline_url(id)) data-stop {
            (tile(Tone::Plain, Icon::Speech))
            div {
                p.title.line { (short(summary.request.unwrap_or(id))) }
                p.meta.dotted.line {
                    span { (door_name(summary.door)) }
                    span { (counted(summary.calls, "call")) }
                    span { (relative_time(summary.newest.time)) }
                }
            }
            span.chips {
                @if waiting > 0 { (chip(Tone::Accent, Icon::Clock, format!("{waiting} waiting"))) }
                @if summary.withheld > 0 { (chip(Tone::Bad, Icon::Flag, format!("{} withheld", summary.withheld))) }
                @if summary.denied > 0 { (chip(Tone::Bad, Icon::Cross, format!("{} denied", summary.denied))) }
            }
        }
    }
}
