//! The calls that wait for an answer.

use std::collections::HashMap;

use maud::{Markup, html};
use sayso::config::CONSOLE_PATH;
use sayso::{Answer, Error, Event, Filter, Guard, Origin, Question, QuestionState, Queued};

use super::card::{self, Card};
use super::icon::Icon;
use super::parts::{empty, heading};
use super::text::counted;
use super::{PageQuery, Reach, fates, search};

/// This many are shown, those that expire first.
const MOST_SHOWN: usize = 50;

/// Each request is looked up in the log, so only those of this many questions are searched.
const MOST_REQUESTS_SEARCHED: usize = 200;

/// How many turns of the application or the model may stand between a request and its call.
const MOST_TURNS_BACK: usize = 8;

pub fn page(guard: &Guard, reach: Reach, query: &PageQuery, waiting: &[Queued]) -> Result<Markup, Error> {
    if let Some(id) = &query.question {
        return single(guard, reach, id);
    }
    let (mut shown, total) = if query.is_filtered() {
        let (filter, mut all) = (query.filter(), guard.queued_questions(waiting)?);
        let searched = all.get(..all.len().min(MOST_REQUESTS_SEARCHED)).filter(|_| filter.text.is_some());
        let said: HashMap<String, String> = requests(guard, searched.unwrap_or_default())?
            .into_iter()
            .map(|(id, text)| (id.to_owned(), text))
            .collect();
        all.retain(|question| filter.admits(question, said.get(&question.id).map(String::as_str)));
        let total = all.len();
        (all, total)
    } else {
        (guard.queued_questions(waiting.get(..MOST_SHOWN).unwrap_or(waiting))?, waiting.len())
    };
    shown.truncate(MOST_SHOWN);
    let (requests, is_compact) = (requests(guard, &shown)?, query.view.as_deref() == Some("list"));
    let mut groups: Vec<Vec<&Question>> = Vec::new();
    for question in &shown {
        match groups.iter_mut().find(|group| group.first().is_some_and(|first| first.is_like(question))) {
            Some(group) => group.push(question),
            None => groups.push(vec![question]),
        }
    }
    let card = |question: &Question| {
        html! { (Card { question, request: requests.get(question.id.as_str()).map(String::as_str), reach, is_compact }) }
    };
    Ok(html! {
        (heading("Waiting for your say-so", "These calls run only if you allow them."))
        @if waiting.len() > 1 || query.is_filtered() {
            .toolbar {
                (query.form("questions", query.call_fields(html! {})))
                a.meta #view href=(query.url("questions", &[("view", if is_compact { "" } else { "list" })])) {
                    @if is_compact { "Show cards" } @else { "Show a compact list" }
                }
            }
        }
        @if waiting.is_empty() {
            (empty(Icon::Check, "Nothing is waiting", "A call that needs your answer appears here at once."))
        } @else if shown.is_empty() {
            (empty(Icon::Query, "No waiting call matches", search::HINT))
        }
        @for group in &groups {
            @let cards = html! { @for question in group { (card(question)) } };
            @if let [first, _, ..] = group.as_slice() {
                @let key = format!("all-{}", first.id);
                section.similar {
                    header {
                        h2 { (group.len()) " similar calls" }
                        .buttons {
                            (card::button(&key, group, Answer::No, &format!("Refuse all {}", group.len())))
                            (card::button(&key, group, Answer::Once, &format!("Allow all {} once", group.len())))
                        }
                    }
                    (cards)
                }
            } @else { (cards) }
        }
        @if total > MOST_SHOWN { p.meta.more { (counted(total - MOST_SHOWN, "more call")) " will follow." } }
    })
}

/// Where a webhook's link leads.
fn single(guard: &Guard, reach: Reach, id: &str) -> Result<Markup, Error> {
    let content = match guard.question(id)?.filter(|question| question.state == QuestionState::Waiting) {
        Some(question) => {
            let request = requests(guard, std::slice::from_ref(&question))?.into_values().next();
            html! { (Card { question: &question, request: request.as_deref(), reach, is_compact: false }) }
        }
        None => empty(Icon::Clock, "This call no longer waits", &fates::of_question(guard, id)?.unwrap_or_default()),
    };
    Ok(html! {
        .heading {
            a.back href={ (CONSOLE_PATH) "questions" } { (Icon::Back) "All questions" }
            h1 #title tabindex="-1" { "Waiting for your say-so" }
        }
        (content)
    })
}

/// What the user last said before each call, by the question's id. Calls that follow one request share one search.
fn requests<'a>(guard: &Guard, questions: &'a [Question]) -> Result<HashMap<&'a str, String>, Error> {
    let mut newest_first: Vec<(i64, &Question)> =
        questions.iter().map(|question| (question.record.parse().unwrap_or(0), question)).collect();
    newest_first.sort_by_key(|(asked, _)| -asked);
    let (mut turns, mut requests) = (HashMap::<&str, Option<(i64, String)>>::new(), HashMap::new());
    for (asked, question) in newest_first {
        let conversation = question.conversation.as_str();
        if turns.get(conversation).is_none_or(|turn| turn.as_ref().is_some_and(|(said, _)| *said > asked)) {
            turns.insert(conversation, turn_before(guard, conversation, asked)?);
        }
        if let Some(Some((_, text))) = turns.get(conversation) {
            requests.insert(question.id.as_str(), text.clone());
        }
    }
    Ok(requests)
}

fn turn_before(guard: &Guard, conversation: &str, mut before: i64) -> Result<Option<(i64, String)>, Error> {
    let (conversation, kind) = (Some(conversation.to_owned()), Some("heard".to_owned()));
    let heard = Filter { conversation, kind, limit: Some(1), ..Filter::default() };
    for _ in 0..MOST_TURNS_BACK {
        let Some(record) = guard.log(&Filter { before: Some(before), ..heard.clone() })?.pop() else { break };
        before = record.sequence;
        if let Event::Heard { origin: Origin::User, text } = record.event {
            return Ok(Some((before, text)));
        }
    }
    Ok(None)
}
