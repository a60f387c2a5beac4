//! One conversation, step by step. The script draws an arrow from each `data-result` to every `data-fed-by`.

use std::collections::HashMap;

use maud::{Markup, html};
use sayso::config::CONSOLE_PATH;
use sayso::{Answer, Decision, Error, Event, Filter, Guard, Judgement, Origin, Outcome, Queued, Record, ToolCall};

use super::PageQuery;
use super::arguments::{self, Detail};
use super::icon::Icon;
use super::parts::{Tone, callout, chip, clock_time, door_name, effect_tile, empty, record_url, relative_time, tile};
use super::permissions::exactly;
use super::text::{clipped, counted, short};

const RECORDS_A_PAGE: usize = 400;

/// A record, and for a call the later records about it.
struct Step<'a> {
    record: &'a Record,
    sequel: Vec<&'a Record>,
}

struct Timeline<'a> {
    steps: Vec<Step<'a>>,
    /// The index of each call's step.
    calls: HashMap<&'a str, usize>,
    waiting: &'a [Queued],
}

pub fn page(guard: &Guard, id: &str, place: &PageQuery, waiting: &[Queued]) -> Result<Markup, Error> {
    let read = |before, after, limit| {
        guard.log(&Filter { conversation: Some(id.to_owned()), before, after, limit: Some(limit), ..Filter::default() })
    };
    let records = match place.at {
        Some(at) => {
            [read(Some(at), None, RECORDS_A_PAGE / 2)?, read(None, Some(at.saturating_sub(1)), RECORDS_A_PAGE / 2)?]
                .concat()
        }
        None => read(None, None, RECORDS_A_PAGE)?,
    };
    let (Some(first), Some(last)) = (records.first(), records.last()) else {
        return Ok(empty(Icon::Query, "The log has no such conversation", "Its records may have expired."));
    };
    let more = |neighbours: Vec<Record>, label| {
        html! {
            @for record in neighbours {
                a.meta.more href=(record_url(id, &record.id)) { (label) }
            }
        }
    };
    let timeline = Timeline::new(&records, waiting);
    Ok(html! {
        .heading {
            a.back href={ (CONSOLE_PATH) "conversations" } { (Icon::Back) "Conversations" }
            h1.line #title tabindex="-1" { (short(id)) }
            p.meta.dotted { span { (door_name(first.door)) } span { (relative_time(last.time)) } }
        }
        p.meta.legend {
            span.good { "A record vouched for the value" }
            span.wary { "It came from untrusted text" }
            span.bad { "It came from an injection" }
        }
        (more(read(Some(first.sequence), None, 1)?, "Earlier steps"))
        .timeline {
            svg #flows aria-hidden="true" {}
            ol { @for step in &timeline.steps { (timeline.show(step)) } }
        }
        (more(read(None, Some(last.sequence), 1)?, "Later steps"))
    })
}

impl<'a> Timeline<'a> {
    fn new(records: &'a [Record], waiting: &'a [Queued]) -> Self {
        let mut timeline = Self { steps: Vec::new(), calls: HashMap::new(), waiting };
        for record in records {
            let index = record.event.call_id().and_then(|id| timeline.calls.get(id));
            match (&record.event, index.and_then(|&index| timeline.steps.get_mut(index))) {
                (Event::Call { call, .. }, _) => {
                    timeline.calls.insert(&call.id, timeline.steps.len());
                    timeline.steps.push(Step { record, sequel: Vec::new() });
                }
                (Event::Refused { .. }, _) | (_, None) => timeline.steps.push(Step { record, sequel: Vec::new() }),
                (_, Some(step)) => step.sequel.push(record),
            }
        }
        timeline
    }

    fn show(&self, step: &Step<'_>) -> Markup {
        let record = step.record;
        let note = |tone, icon, title: &str, body: Markup| {
            html! {
                header { (tile(tone, icon)) div { (title) } (clock_time(record.time)) }
                @if !body.0.is_empty() { .body { (body) } }
            }
        };
        let words = |text: &str| html! { .value id={ "words-" (record.id) } { (clipped(text, 4000)) } };
        let by = |person: &str| html! { p.meta { "By " (short(person)) } };
        let content = match &record.event {
            Event::Call { call, judgement, enforced, question, .. } => {
                self.call(step, call, judgement, *enforced, question.as_deref())
            }
            Event::Heard { origin, text } => match origin {
                Origin::User => note(Tone::Accent, Icon::Person, "The user", words(text)),
                Origin::System => note(Tone::Plain, Icon::Sliders, "The application", words(text)),
                Origin::AgentInternal => note(Tone::Plain, Icon::Spark, "The model", words(text)),
                Origin::ToolData => note(Tone::Plain, Icon::Inbox, "A tool", words(text)),
            },
            Event::Context { facts } => note(Tone::Good, Icon::Check, "Authenticated facts", words(&facts.to_string())),
            Event::Granted { grant } => {
                note(Tone::Good, Icon::Key, "The application stated a grant", words(&grant.to_string()))
            }
            Event::Planned { failure: Some(why), .. } => {
                note(Tone::Wary, Icon::Warning, "The planner failed", words(why))
            }
            Event::Planned { grants, .. } if grants.is_empty() => {
                note(Tone::Plain, Icon::Key, "The planner granted nothing", html! {})
            }
            Event::Planned { grants, .. } => {
                note(Tone::Good, Icon::Key, "The planner's grants", words(&grants.join("\n")))
            }
            Event::Refused { call, reason } => {
                let body = html! {
                    p.meta { code.name { (short(&call.tool)) } ": " (short(reason)) }
                    (arguments::list(&record.id, &call.arguments, None, Detail::Excerpt, &|_| None))
                };
                note(Tone::Bad, Icon::Cross, "A call was refused", body)
            }
            Event::Result { .. } => {
                html! { (note(Tone::Plain, Icon::Inbox, "Text from a server", html! {})) (result(record)) }
            }
            Event::Answer { .. } | Event::Approved { .. } => note(
                Tone::Plain,
                Icon::Person,
                "An answer about an earlier call",
                html! { .chips { (answer(record)) } },
            ),
            Event::Redeemed { .. } => return html! {},
            Event::Reviewed { false_alarm: true, by: person, .. } => {
                note(Tone::Good, Icon::Flag, "A passage was called a false alarm", by(person))
            }
            Event::Reviewed { by: person, .. } => note(Tone::Bad, Icon::Flag, "An injection was confirmed", by(person)),
            Event::Revoked { permission } => {
                note(Tone::Plain, Icon::Key, "A permission was revoked", exactly(permission))
            }
            Event::Ended => note(Tone::Plain, Icon::Check, "The conversation ended", html! {}),
            Event::Erasure { by: person, .. } => {
                note(Tone::Plain, Icon::Trash, "Earlier content was erased", by(person))
            }
            Event::Erased { .. } => note(
                Tone::Plain,
                Icon::Trash,
                "Erased",
                html! {
                    @if let Some(tool) = &record.tool { p.meta { code.name { (short(tool)) } } }
                },
            ),
            Event::Unreadable { .. } => note(Tone::Wary, Icon::Query, "This version cannot read the record", html! {}),
        };
        let spoken = matches!(record.event, Event::Heard { origin: Origin::User, .. });
        let id = (!matches!(record.event, Event::Result { .. })).then(|| format!("record-{}", record.id));
        html! { li.card.step.words[spoken].accent[spoken] id=[id] tabindex="-1" data-stop { (content) } }
    }

    fn call(
        &self,
        step: &Step<'_>,
        call: &ToolCall,
        judgement: &Judgement,
        enforced: bool,
        question: Option<&str>,
    ) -> Markup {
        let record = step.record;
        let result_of = |call: &str| {
            let source = self.steps.get(*self.calls.get(call)?)?;
            let first = source.sequel.iter().find(|record| matches!(record.event, Event::Result { .. }));
            first.filter(|_| source.record.sequence < record.sequence).map(|result| result.sequence)
        };
        let waits = self.waiting.iter().find(|waiting| Some(waiting.id.as_str()) == question);
        let answer = step.sequel.iter().map(|record| answer(record)).find(|chip| !chip.0.is_empty());
        let arguments = arguments::list(&record.id, &call.arguments, Some(judgement), Detail::Excerpt, &result_of);
        html! {
            header {
                (effect_tile(judgement.effect))
                div { code.name { (short(&call.tool)) } @if let Some(server) = &call.server { span.meta { " on " (short(server)) } } }
                @match (judgement.decision, answer, waits) {
                    (Decision::Allow, ..) => (chip(Tone::Good, Icon::Check, "Allowed")),
                    (Decision::Ask, ..) if !enforced => (chip(Tone::Wary, Icon::Eye, "Ran; would have asked")),
                    (Decision::Deny, ..) if !enforced => (chip(Tone::Bad, Icon::Eye, "Ran; would have been denied")),
                    (Decision::Deny, ..) => (chip(Tone::Bad, Icon::Cross, "Denied")),
                    (Decision::Ask, Some(answer), _) => (answer),
                    (Decision::Ask, None, Some(question)) => a.chips href={ (CONSOLE_PATH) "questions#question-" (question.id) } {
                        (chip(Tone::Accent, Icon::Clock, "Waiting for an answer"))
                    },
                    (Decision::Ask, None, None) => (chip(Tone::Plain, Icon::Query, "Asked; no answer seen")),
                }
                (clock_time(record.time))
            }
            @if judgement.decision != Decision::Allow || !arguments.0.is_empty() {
                .body {
                    @if judgement.decision != Decision::Allow {
                        p.meta.clip { (short(&judgement.reason)) " Rule: " code.name { (short(&judgement.rule)) } }
                    }
                    @for grant in &judgement.grants { p.meta.clip { "Covered by: " (short(grant)) } }
                    (arguments)
                }
            }
            @for record in &step.sequel { (result(record)) }
        }
    }
}

fn answer(record: &Record) -> Markup {
    let (tone, icon, what, who) = match &record.event {
        Event::Answer { answer, approver, .. } => match answer {
            Answer::Once => (Tone::Good, Icon::Check, "Allowed once by ", approver),
            Answer::Conversation => (Tone::Good, Icon::Check, "Allowed for the conversation by ", approver),
            Answer::Always => (Tone::Good, Icon::Check, "Always allowed by ", approver),
            Answer::OnlyReads => (Tone::Good, Icon::Check, "Noted as a read by ", approver),
            Answer::No => (Tone::Bad, Icon::Cross, "Refused by ", approver),
        },
        Event::Approved { approver, .. } => (Tone::Good, Icon::Check, "Approved by ", approver),
        _ => return html! {},
    };
    chip(tone, icon, html! { (what) (short(who)) })
}

fn result(record: &Record) -> Markup {
    let Event::Result { outcome, bytes, passages, .. } = &record.event else { return html! {} };
    html! {
        footer id={ "record-" (record.id) } tabindex="-1" {
            p.meta data-result=(record.sequence) {
                @match outcome {
                    Outcome::Returned => { "Returned " (counted(*bytes, "byte")) }
                    Outcome::Failed => "Failed",
                    Outcome::Cancelled => "Cancelled",
                    Outcome::NotInspected => (chip(Tone::Wary, Icon::Warning, "The result was not inspected")),
                }
            }
            @for passage in passages {
                (callout(Tone::Bad, Icon::Flag, html! { span.meta { "Withheld " } (short(passage)) }))
            }
        }
    }
}
