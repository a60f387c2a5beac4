//! The last days in sums, and what asks most.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::civil::Date;
use maud::{Markup, html};
use sayso::{Activity, Answer, Asking, Error, Event, Filter, Guard, Permission, Record, Tally, Timestamp};
use serde_json::json;

use super::icon::Icon;
use super::parts::{Tone, chip, effect_tile, heading, indexing, record_url, tool_name};
use super::permissions::in_words;
use super::text::{counted, short};
use super::{PATIENCE, PageQuery, lead};

const DAYS: usize = 30;
const MOST_CAUSES: usize = 8;
const MOST_RECORDS_TO_AN_ANSWER: i64 = 2000;

/// A bar's place and greatest height, in the chart's own units.
const BAR_STEP: usize = 10;
const CHART_HEIGHT: usize = 80;

struct Series {
    name: &'static str,
    tone: Tone,
    of: fn(&Tally) -> usize,
}

const SERIES: [Series; 3] = [
    Series { name: "Calls", tone: Tone::Accent, of: |tally| tally.calls },
    Series { name: "Questions", tone: Tone::Wary, of: |tally| tally.asked },
    Series { name: "Refusals", tone: Tone::Bad, of: |tally| tally.denied + tally.refused },
];

pub fn page(guard: &Guard, query: &PageQuery) -> Result<Markup, Error> {
    let activity = guard.activity(PATIENCE)?;
    let days = days(&activity, query);
    let since = days.first().and_then(|(day, _)| query.start_of(*day)).unwrap_or_default();
    let (total, causes) = (activity.between(since, Timestamp::MAX), activity.asking(since));
    let standing = guard.permissions()?.into_iter().filter(|granted| granted.conversation.is_none());
    let standing: Vec<_> = standing.map(|granted| granted.permission).collect();
    Ok(html! {
        (heading("Overview", &format!("The last {DAYS} days.")))
        (indexing(activity.is_partial))
        .charts { @for series in &SERIES { (chart(series, &days)) } }
        @if total.would_ask + total.would_deny > 0 {
            p.meta #observed data-item {
                "In observe mode, " (counted(total.would_ask, "call")) " ran that sayso would have asked about, and "
                (total.would_deny) " that it would have denied."
            }
        }
        details #by-day { summary { "The figures by day" } (table(&days)) }
        h2.section { "What asks most" }
        @if causes.is_empty() { p.meta { "Nothing has asked in this time." } } @else {
            ul.card.rows { @for asking in causes.iter().take(MOST_CAUSES) { (cause(guard, asking, &standing)?) } }
        }
    })
}

/// Oldest first.
fn days(activity: &Activity, query: &PageQuery) -> Vec<(Date, Tally)> {
    let today = query.zone().to_datetime(Timestamp::now()).date();
    let sum = |day: Date| Some((day, activity.between(query.start_of(day)?, query.start_of(day.tomorrow().ok()?)?)));
    let newest_first = std::iter::successors(Some(today), |day| day.yesterday().ok());
    let mut days: Vec<_> = newest_first.take(DAYS).filter_map(sum).collect();
    days.reverse();
    days
}

fn chart(Series { name, tone, of }: &Series, days: &[(Date, Tally)]) -> Markup {
    let counts = || days.iter().map(|(_, tally)| of(tally));
    let most = counts().max().unwrap_or(0);
    html! {
        section.card.chart.(tone) id={ "chart-" (name) } data-item {
            h2.meta { (name) }
            p.total { (counts().sum::<usize>()) }
            svg viewBox={ "0 0 " (DAYS * BAR_STEP) " " (CHART_HEIGHT) } role="img" aria-label={ (name) " by day, at most " (most) } {
                @for (index, (day, tally)) in days.iter().enumerate() {
                    @let height = 2 + (of(tally) * (CHART_HEIGHT - 2)).div_ceil(most.max(1));
                    rect.none[of(tally) == 0] x=(index * BAR_STEP) y=(CHART_HEIGHT - height) width=(BAR_STEP - 2) height=(height) rx="1" {
                        title { (day) ": " (of(tally)) }
                    }
                }
            }
            p.meta.axis {
                @if let Some((first, _)) = days.first() { span { (first.strftime("%-d %b")) } }
                span { "Today" }
            }
        }
    }
}

fn table(days: &[(Date, Tally)]) -> Markup {
    html! {
        table {
            thead { tr { th scope="col" { "Day" } @for series in &SERIES { th scope="col" { (series.name) } } } }
            tbody {
                @for (day, tally) in days.iter().rev() {
                    tr { th scope="row" { (day) } @for series in &SERIES { td { ((series.of)(tally)) } } }
                }
            }
        }
    }
}

fn cause(guard: &Guard, asking: &Asking, standing: &[Permission]) -> Result<Markup, Error> {
    let Some(record) = guard.record(&asking.record.to_string())? else { return Ok(html! {}) };
    let Event::Call { call, judgement, .. } = &record.event else { return Ok(html! {}) };
    let (answer, label) = if judgement.only_reads.is_some() {
        (Answer::OnlyReads, "It only reads")
    } else {
        (Answer::Always, "Always allow")
    };
    let permissions = answer.permissions(judgement);
    let mut id = DefaultHasher::new();
    format!("{:?}", (&call.server, &call.tool, &judgement.rule, &permissions)).hash(&mut id);
    Ok(html! {
        li { .row.tool id={ "cause-" (id.finish()) } tabindex="-1" data-stop data-item {
            (effect_tile(judgement.effect))
            div {
                p.title { span { (tool_name(call.server.as_deref(), &call.tool)) } span.chip.plain { (counted(asking.times, "time")) } }
                p.meta { (short(&judgement.reason)) " " a href=(record_url(&record.conversation, &record.id)) { "See the latest" } }
                @if answer == Answer::Always { (lead::of(call, judgement)) }
                @for permission in &permissions { (in_words(permission)) }
                @if permissions.is_empty() { p.meta { "No standing permission would be narrow enough to settle this." } }
            }
            @if permissions.is_empty() {
            } @else if permissions.iter().all(|permission| is_settled(permission, standing)) {
                (chip(Tone::Good, Icon::Check, "Settled"))
            } @else if was_refused(guard, &record)? {
                (chip(Tone::Bad, Icon::Warning, "Last refused"))
            } @else {
                button.small data-post="settle" data-body=(json!({ "record": record.id, "answer": answer })) data-grants { (label) }
            }
        } }
    })
}

/// A tool that a person has classified is settled, whatever they said of it.
fn is_settled(wanted: &Permission, standing: &[Permission]) -> bool {
    let is_same_tool =
        |own: &Permission| (&own.server, &own.tool, &own.pin) == (&wanted.server, &wanted.tool, &wanted.pin);
    standing.iter().any(|own| own == wanted || (wanted.pin.is_some() && is_same_tool(own)))
}

/// One click must not reverse a person's no.
fn was_refused(guard: &Guard, asked: &Record) -> Result<bool, Error> {
    let Event::Call { question: Some(id), .. } = &asked.event else { return Ok(false) };
    let (conversation, kind) = (Some(asked.conversation.clone()), Some("answer".to_owned()));
    let (after, before) = (Some(asked.sequence), Some(asked.sequence.saturating_add(MOST_RECORDS_TO_AN_ANSWER)));
    let answers = guard.log(&Filter { conversation, kind, after, before, ..Filter::default() })?;
    Ok(answers
        .iter()
        .any(|it| matches!(&it.event, Event::Answer { question, answer: Answer::No, .. } if question == id)))
}
