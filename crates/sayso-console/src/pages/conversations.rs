//! The conversations, the most recently active first.

use std::collections::HashMap;

use maud::{Markup, html};
use sayso::{ConversationSummary, Error, Guard, Queued, Tally};

use super::icon::Icon;
use super::parts::{Tone, chip, door_name, empty, heading, indexing, relative_time, tile, timeline_url};
use super::text::{counted, short};
use super::{PATIENCE, PageQuery, search};

const MOST_SHOWN: usize = 50;

pub fn page(guard: &Guard, query: &PageQuery, waiting: &[Queued]) -> Result<Markup, Error> {
    Ok(html! {
        (heading("Conversations", "What each agent was asked, what it called, and where the values came from."))
        (query.form("conversations", query.call_fields(query.decision_field())))
        @if query.is_filtered() { (search::results(guard, query)?) } @else { (list(guard, query, waiting)?) }
    })
}

fn list(guard: &Guard, query: &PageQuery, waiting: &[Queued]) -> Result<Markup, Error> {
    let activity = guard.activity(PATIENCE)?;
    let mut all: Vec<_> = activity.conversations.iter().collect();
    all.retain(|(_, summary)| query.before.is_none_or(|before| summary.last < before));
    all.sort_unstable_by_key(|(_, summary)| -summary.last);
    let mut asking = HashMap::<_, usize>::new();
    waiting.iter().for_each(|queued| *asking.entry(&queued.conversation).or_default() += 1);
    Ok(html! {
        (indexing(activity.is_partial))
        @if all.is_empty() {
            (empty(Icon::Speech, "No conversations yet", "They appear once an agent calls a tool through sayso."))
        } @else {
            ul.card.rows {
                @for (id, summary) in all.iter().take(MOST_SHOWN) {
                    li { (row(id, summary, asking.get(id).copied().unwrap_or(0))) }
                }
            }
        }
        @if let Some((_, next)) = all.get(MOST_SHOWN) {
            a.meta.more href=(query.url("conversations", &[("before", &(next.last + 1).to_string())])) { "Older" }
        }
    })
}

fn row(id: &str, summary: &ConversationSummary, waiting: usize) -> Markup {
    html! {
        a.row id=(timeline_url(id)) href=(timeline_url(id)) data-stop data-item {
            (tile(Tone::Plain, Icon::Speech))
            div {
                p.title.line { (short(summary.request.as_deref().unwrap_or(id))) }
                p.meta.dotted.line {
                    span { (door_name(summary.door)) }
                    span { (counted(summary.tally.calls, "call")) }
                    span { (relative_time(summary.last_time)) }
                    @if let Some(folder) = &summary.folder { span { (short(folder)) } }
                }
            }
            span.chips {
                @if waiting > 0 { (chip(Tone::Accent, Icon::Clock, format!("{waiting} waiting"))) }
                (marks(summary.tally))
            }
        }
    }
}

/// What went wrong in a conversation, or would have.
pub fn marks(tally: Tally) -> Markup {
    let all = [
        (tally.withheld, Tone::Bad, Icon::Flag, "withheld"),
        (tally.denied, Tone::Bad, Icon::Cross, "denied"),
        (tally.refused, Tone::Bad, Icon::Person, "refused"),
        (tally.delivered, Tone::Wary, Icon::Flag, "flagged, and reached the model"),
        (tally.would_deny, Tone::Wary, Icon::Eye, "ran; sayso would deny"),
        (tally.would_ask, Tone::Wary, Icon::Eye, "ran; sayso would ask"),
    ];
    html! { @for (count, tone, icon, what) in all { @if count > 0 { (chip(tone, icon, format!("{count} {what}"))) } } }
}
