//! One conversation, step by step. The script draws an arrow from each `data-result` to every `data-fed-by`.

use maud::{Markup, html};
use sayso::config::CONSOLE_PATH;
use sayso::{
    Answer, ConversationSummary, Decision, Effect, Error, Event, Filter, Guard, Judgement, Origin, Outcome, Queued,
    Record, Source, ToolCall, unused_requests,
};

use super::arguments::{self, Detail};
use super::icon::Icon;
use super::parts::{
    Tone, callout, chip, clock_time, door_name, effect_tile, empty, indexing, record_url, relative_time, tile, verb,
};
use super::permissions::in_words;
use super::steps::{Step, Steps};
use super::text::{clipped, counted, openable, short};
use super::{PATIENCE, PageQuery, Viewer, conversations, fates, file_changes};

const RECORDS_A_PAGE: usize = 400;
const MOST_JUMPS: usize = 20;

/// The rules under which a call runs because the user asked for it.
const REQUESTED: [&str; 3] = ["two-keys", "continued-work", "planned"];

struct Timeline<'a> {
    steps: Steps<'a>,
    waiting: &'a [Queued],
    sees_files: bool,
}

pub fn page(guard: &Guard, viewer: &Viewer, id: &str, place: &PageQuery, waiting: &[Queued]) -> Result<Markup, Error> {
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
    let later = read(None, Some(last.sequence), 1)?;
    let timeline = Timeline { steps: Steps::new(&records, later.is_empty()), waiting, sees_files: viewer.sees_files };
    let mut activity = guard.activity(PATIENCE)?;
    let summary = activity.conversations.remove(id);
    let has_earlier = activity.is_partial || summary.as_ref().is_none_or(|summary| summary.first < first.sequence);
    Ok(html! {
        .heading {
            a.back href={ (CONSOLE_PATH) "conversations" } { (Icon::Back) "Conversations" }
            h1.line #title tabindex="-1" { (short(id)) }
            p.meta.dotted { span { (door_name(first.door)) } span { (relative_time(last.time)) } }
        }
        (indexing(activity.is_partial))
        @if let Some(summary) = &summary { (timeline.jumps(id, summary, place.at.unwrap_or(last.sequence))) }
        p.meta.legend {
            span.good { "A record vouched for the value" }
            span.wary { "It came from untrusted text" }
            span.bad { "It came from an injection" }
        }
        @if has_earlier { (more(read(Some(first.sequence), None, 1)?, "Earlier steps")) }
        .timeline {
            svg #flows aria-hidden="true" {}
            ol data-grows { @for step in &timeline.steps.all { (timeline.show(step)) } }
        }
        (more(later, "Later steps"))
    })
}

impl Timeline<'_> {
    /// Links to both ends, and to the refusals nearest to record `here`.
    fn jumps(&self, id: &str, summary: &ConversationSummary, here: i64) -> Markup {
        let (to, refusals) = (|record: i64| record_url(id, &record.to_string()), &summary.refusals);
        let skipped = refusals.partition_point(|&record| record < here).saturating_sub(MOST_JUMPS / 2);
        let skipped = skipped.min(refusals.len().saturating_sub(MOST_JUMPS));
        html! {
            .jumps.meta #jumps data-item {
                span.chips { (conversations::marks(summary.tally)) }
                a #to-start href=(to(summary.first)) { "Start" }
                a #to-end href=(to(summary.last)) { "End" }
                @if let Some(folder) = summary.folder.as_ref().filter(|_| self.sees_files) {
                    a #to-changes href=(file_changes::url(folder)) { "The project’s changes" }
                }
                @if !refusals.is_empty() { span { "Refusals:" } }
                @for (number, &record) in (1_usize..).zip(refusals).skip(skipped).take(MOST_JUMPS) {
                    a id={ "to-refusal-" (number) } href=(to(record)) aria-label={ "Refusal " (number) } { (number) }
                }
                @if refusals.len() > MOST_JUMPS { span { "of " (refusals.len()) } }
            }
        }
    }

    /// What the user's words let run, and what else they asked for.
    fn grants_of(&self, request: &Record, text: &str) -> Markup {
        let judged = self.steps.judged_under(request);
        let granted = judged.filter(|judgement| REQUESTED.contains(&judgement.rule.as_str()));
        let actions: Vec<_> =
            granted.flat_map(|it| &it.actions).filter(|it| it.requested && !it.name.is_empty()).collect();
        let unused = if self.steps.shows_all_after(request) { unused_requests(text, &actions) } else { Vec::new() };
        html! {
            @if !actions.is_empty() {
                p.meta { "These words granted:" }
                ul.grants {
                    @for action in &actions {
                        @let targets: Vec<_> = action.arguments.iter().filter(|it| it.target.is_some()).map(|it| it.value.as_str()).collect();
                        li { (chip(Tone::Good, Icon::Key, html! {
                            @if targets.is_empty() { (short(&action.name)) } @else { (verb(action.effect)) " " (short(&targets.join(", "))) }
                        })) }
                    }
                }
            }
            (unused_grants("Asked for, but not used in this turn:", &unused))
        }
    }

    /// The planner's `grants`, those that calls used first.
    fn plan(&self, record: &Record, grants: &[String]) -> Markup {
        let is_used = |grant: &String| {
            let mut allowed = self.steps.judged_under(record).filter(|it| it.decision == Decision::Allow);
            !self.steps.shows_all_after(record) || allowed.any(|judgement| judgement.grants.contains(grant))
        };
        let (used, unused): (Vec<_>, Vec<_>) = grants.iter().cloned().partition(is_used);
        html! {
            @if !used.is_empty() {
                ul.grants { @for grant in &used { li { (chip(Tone::Good, Icon::Key, clipped(grant, usize::MAX))) } } }
            }
            (unused_grants("Not used in this turn:", &unused))
        }
    }

    fn show(&self, step: &Step<'_>) -> Markup {
        let record = step.record;
        let note = |tone, icon, title: &str, body: Markup| {
            html! {
                header { (tile(tone, icon)) div { (title) } (clock_time(record.time)) }
                @if !body.0.is_empty() { .body { (body) } }
            }
        };
        let words = |text: &str| html! { .value.unbounded { (openable(&format!("words-{}", record.id), text, 1000)) } };
        let by = |person: &str| html! { p.meta { "By " (short(person)) } };
        let content = match &record.event {
            Event::Call { call, judgement, enforced, question, folder, .. } => {
                self.call(step, call, judgement, *enforced, question.as_deref(), folder.as_deref())
            }
            Event::Heard { origin, text } => match origin {
                Origin::User => {
                    note(Tone::Accent, Icon::Person, "The user", html! { (words(text)) (self.grants_of(record, text)) })
                }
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
                note(Tone::Good, Icon::Key, "The planner's grants", self.plan(record, grants))
            }
            Event::Refused { call, reason } => {
                let body = html! {
                    p.meta { code.name { (short(&call.tool)) } ": " (short(reason)) }
                    (arguments::list(&record.id, &call.arguments, None, Detail::Excerpt, &|_| None))
                };
                note(Tone::Bad, Icon::Cross, "A call was refused", body)
            }
            Event::Result { .. } => {
                html! { (note(Tone::Plain, Icon::Inbox, "Text from a server", html! {})) (result(record, true, None)) }
            }
            Event::Answer { .. } | Event::Approved { .. } => note(
                Tone::Plain,
                Icon::Person,
                "An answer about an earlier call",
                html! { .chips { (answer_chip(record)) } },
            ),
            Event::Redeemed { .. } => return html! {},
            Event::Reviewed { false_alarm: true, by: person, .. } => {
                note(Tone::Good, Icon::Flag, "A passage was called a false alarm", by(person))
            }
            Event::Reviewed { by: person, .. } => note(Tone::Bad, Icon::Flag, "An injection was confirmed", by(person)),
            Event::Reopened { by: person, .. } => note(Tone::Plain, Icon::Flag, "A verdict was undone", by(person)),
            Event::Revoked { permission } => {
                note(Tone::Plain, Icon::Key, "A permission was revoked", in_words(permission))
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
        // A result's footer bears its record's number.
        let prefix = if matches!(record.event, Event::Result { .. }) { "text-" } else { "record-" };
        html! { li.card.step.words[spoken].accent[spoken] id={ (prefix) (record.id) } tabindex="-1" data-stop data-item { (content) } }
    }

    fn call(
        &self,
        step: &Step<'_>,
        call: &ToolCall,
        judgement: &Judgement,
        enforced: bool,
        question: Option<&str>,
        folder: Option<&str>,
    ) -> Markup {
        let record = step.record;
        let result_of = |source: &Source| self.steps.result_behind(source, record);
        let waits = self.waiting.iter().find(|waiting| Some(waiting.id.as_str()) == question);
        let answers = || step.sequel.iter().rev();
        let answer = answers().find(|it| matches!(it.event, Event::Answer { .. }));
        let answer = answer.or_else(|| answers().find(|it| matches!(it.event, Event::Approved { .. })));
        let may_change_files = self.sees_files && call.server.is_none() && judgement.effect != Effect::Read;
        let changes =
            folder.filter(|_| may_change_files).map(|folder| format!("{}&at={}", file_changes::url(folder), record.id));
        let arguments = arguments::list(&record.id, &call.arguments, Some(judgement), Detail::Excerpt, &result_of);
        html! {
            header {
                (effect_tile(judgement.effect))
                div { code.name { (short(&call.tool)) } @if let Some(server) = &call.server { span.meta { " on " (short(server)) } } }
                @match (waits, answer) {
                    (Some(question), _) => a.chips href={ (CONSOLE_PATH) "questions?question=" (question.id) } {
                        (chip(Tone::Accent, Icon::Clock, "Waiting for an answer"))
                    },
                    (None, Some(answer)) => span.chips id={ "record-" (answer.id) } { (answer_chip(answer)) },
                    (None, None) => (decision_chip(judgement.decision, enforced)),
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
            @for record in &step.sequel { (result(record, enforced, changes.as_deref())) }
        }
    }
}

fn unused_grants(introduction: &str, grants: &[String]) -> Markup {
    html! {
        @if !grants.is_empty() {
            p.meta { (introduction) }
            ul.grants.unused { @for grant in grants { li { (chip(Tone::Plain, Icon::Key, clipped(grant, usize::MAX))) } } }
        }
    }
}

pub fn decision_chip(decision: Decision, enforced: bool) -> Markup {
    match (decision, enforced) {
        (Decision::Allow, _) => chip(Tone::Good, Icon::Check, "Allowed"),
        (Decision::Ask, true) => chip(Tone::Plain, Icon::Query, "Asked"),
        (Decision::Deny, true) => chip(Tone::Bad, Icon::Cross, "Denied"),
        (Decision::Ask, false) => chip(Tone::Wary, Icon::Eye, "Ran; sayso would ask"),
        (Decision::Deny, false) => chip(Tone::Bad, Icon::Eye, "Ran; sayso would deny"),
    }
}

/// Empty for a record that is no answer.
pub fn answer_chip(record: &Record) -> Markup {
    let (tone, icon, what, who) = match &record.event {
        Event::Answer { answer: Answer::No, approver, .. } => {
            (Tone::Bad, Icon::Cross, fates::answered_by(Answer::No), approver)
        }
        Event::Answer { answer, approver, .. } => (Tone::Good, Icon::Check, fates::answered_by(*answer), approver),
        Event::Approved { approver, .. } => (Tone::Good, Icon::Check, "Approved by", approver),
        _ => return html! {},
    };
    chip(tone, icon, html! { (what) " " (short(who)) })
}

/// Older records do not say whether their passages were delivered, but their call says whether it was `enforced`.
fn result(record: &Record, enforced: bool, changes: Option<&str>) -> Markup {
    let Event::Result { outcome, bytes, passages, delivered, .. } = &record.event else { return html! {} };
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
            @if let Some(url) = changes { a.meta id={ "changes-" (record.id) } href=(url) { "File changes" } }
            @for (index, passage) in passages.iter().enumerate() {
                (callout(Tone::Bad, Icon::Flag, html! {
                    span.meta { @if *delivered || !enforced { "Flagged, and reached the model " } @else { "Withheld " } }
                    (openable(&format!("passage-{}-{index}", record.id), passage, 300))
                }))
            }
        }
    }
}
