//! The calls that wait for an answer.

use std::collections::{BTreeSet, HashMap};

use maud::{Markup, html};
use sayso::{Answer, Effect, Error, Event, Filter, Guard, Origin, Question, Queued, Record};
use serde_json::json;

use super::Reach;
use super::arguments::{self, Detail};
use super::icon::Icon;
use super::parts::{Tone, callout, chip, effect_tile, empty, heading, record_url, relative_time, tool_name};
use super::text::{counted, short};
use crate::channels::presence;

/// This many are shown, those that expire first, and the rest move up as they are answered.
const MOST_SHOWN: usize = 100;

pub fn page(guard: &Guard, reach: Reach, waiting: &[Queued]) -> Result<Markup, Error> {
    let shown = guard.queued_questions(waiting.get(..MOST_SHOWN).unwrap_or(waiting))?;
    let turns = turns(guard, &shown)?;
    let mut groups: Vec<Vec<&Question>> = Vec::new();
    for question in &shown {
        match groups.iter_mut().find(|group| group.iter().all(|other| other.is_like(question))) {
            Some(group) => group.push(question),
            None => groups.push(vec![question]),
        }
    }
    Ok(html! {
        (heading("Waiting for your say-so", "These calls run only if you allow them."))
        @if waiting.is_empty() {
            (empty(Icon::Check, "Nothing is waiting", "A call that needs your answer appears here at once."))
        }
        @for group in &groups {
            @let cards = html! { @for question in group { (card(question, request(&turns, question), reach)) } };
            @if let [first, _, ..] = group.as_slice() {
                @let key = format!("all-{}", first.id);
                section.similar {
                    header {
                        h2 { (group.len()) " similar calls" }
                        .buttons {
                            (button(&key, group, Answer::No, &format!("Refuse all {}", group.len())))
                            (button(&key, group, Answer::Once, &format!("Allow all {} once", group.len())))
                        }
                    }
                    (cards)
                }
            } @else { (cards) }
        }
        @if waiting.len() > MOST_SHOWN { p.meta.more { (counted(waiting.len() - MOST_SHOWN, "more call")) " will follow." } }
    })
}

/// The user's last turns in each conversation of `questions`. A search may go through a whole conversation, so there
/// is one for each and not one for each question.
fn turns<'a>(guard: &Guard, questions: &'a [Question]) -> Result<HashMap<&'a str, Vec<Record>>, Error> {
    let mut last_asked = HashMap::<&str, Option<i64>>::new();
    for question in questions {
        let last = last_asked.entry(&question.conversation).or_default();
        *last = question.record.parse().ok().max(*last);
    }
    let search = |(conversation, before): (&'a str, _)| {
        let own = questions.iter().filter(|question| question.conversation == conversation).count();
        let (id, kind) = (Some(conversation.to_owned()), Some("heard".to_owned()));
        let filter = Filter { conversation: id, kind, before, limit: Some(8 * own), ..Filter::default() };
        Ok((conversation, guard.log(&filter)?))
    };
    last_asked.into_iter().map(search).collect()
}

/// What the user last said before the call, where the door hears them.
fn request<'a>(turns: &'a HashMap<&str, Vec<Record>>, question: &Question) -> Option<&'a str> {
    let asked: i64 = question.record.parse().ok()?;
    turns.get(question.conversation.as_str())?.iter().rev().find_map(|record| match &record.event {
        Event::Heard { origin: Origin::User, text } if record.sequence < asked => Some(text.as_str()),
        _ => None,
    })
}

fn card(question: &Question, request: Option<&str>, reach: Reach) -> Markup {
    let Question { id, call, judgement, .. } = question;
    let button = |answer, label| button(id, &[question], answer, label);
    let is_command = arguments::hold_a_command(&call.arguments, judgement);
    let effects: BTreeSet<_> = judgement.actions.iter().map(|action| action.effect).collect();
    html! {
        article.card id={ "question-" (id) } tabindex="-1" data-stop {
            header {
                (effect_tile(judgement.effect))
                div {
                    h2 { @if is_command { "Run this command?" } @else { (title(judgement.effect)) } }
                    p.meta.dotted {
                        span { (tool_name(call.server.as_deref(), &call.tool)) }
                        // Staff did not start the agent, and the conversation's id names its caller.
                        @if !presence::are_people_here() { span { (short(&question.conversation)) } }
                        @if let Some(folder) = &question.folder { span { "in " (short(folder)) } }
                        span { (relative_time(question.asked)) }
                    }
                    @if is_command || effects.len() > 1 {
                        .chips.below { @for &effect in effects.iter().rev() { (chip(effect.into(), effect.into(), effect.name())) } }
                    }
                }
            }
            .body {
                (callout(Tone::Wary, Icon::Warning, short(&judgement.reason)))
                @for leak in judgement.actions.iter().flat_map(|action| &action.leaks) {
                    (callout(Tone::Bad, Icon::Flag, html! { code.name { (short(&leak.argument)) } " holds " (short(&leak.what)) "." }))
                }
                @if let Some(request) = request {
                    (callout(Tone::Plain, Icon::Person, html! {
                        span.meta { @if question.ticket { "The customer said " }
                            @else if !presence::are_people_here() { "The user said " }
                            @else { "You said " } }
                        "“" (short(request)) "”"
                    }))
                }
                (arguments::list(id, &call.arguments, Some(judgement), Detail::Whole, &|_| None))
            }
            footer {
                p.meta.dotted {
                    span { "Expires " (relative_time(question.expires)) }
                    @if reach == Reach::Everything {
                        span { a href=(record_url(&question.conversation, &question.record)) { "See the conversation" } }
                    }
                }
                .buttons { (button(Answer::No, "Refuse")) (button(Answer::Once, "Allow once")) }
            }
            @if question.choices().contains(&Answer::OnlyReads) {
                .remember {
                    div { p.meta { "If this tool changes nothing, say so once. That holds until its server changes it." } }
                    .buttons { (button(Answer::OnlyReads, "It only reads")) }
                }
            }
            @if question.choices().contains(&Answer::Always) {
                .remember {
                    div {
                        p.meta { "Or allow it with " @if judgement.always.len() == 1 { "this standing permission:" } @else { "these standing permissions:" } }
                        @for permission in &judgement.always { (super::permissions::exactly(permission)) }
                    }
                    .buttons { (button(Answer::Conversation, "For this conversation")) (button(Answer::Always, "Always")) }
                }
            }
        }
    }
}

/// A button names the questions that it answers, so that one which arrives before the click is not among them.
fn button(key: &str, questions: &[&Question], answer: Answer, label: &str) -> Markup {
    let ids: Vec<_> = questions.iter().map(|question| &question.id).collect();
    let lasting = matches!(answer, Answer::Conversation | Answer::Always | Answer::OnlyReads);
    html! {
        button.primary[answer == Answer::Once].small[lasting] id={ (key) "-" (format_args!("{answer:?}")) }
            data-post="answer" data-body=(json!({ "ids": ids, "answer": answer })) data-grants[answer != Answer::No] {
            (label)
        }
    }
}

fn title(effect: Effect) -> &'static str {
    match effect {
        Effect::Read => "Read this?",
        Effect::Execute => "Run this?",
        Effect::Fetch => "Open this link?",
        Effect::Write => "Make this change?",
        Effect::Send => "Send this?",
        Effect::Spend => "Spend this money?",
        Effect::Destroy => "Delete or cancel this?",
        Effect::Grant => "Give this access?",
        Effect::Unknown => "Make this call?",
    }
}
