//! One waiting call, with its answers.

use std::collections::BTreeSet;

use maud::{Markup, Render, html};
use sayso::{Answer, Effect, Question};
use sayso_channels::presence;
use serde_json::json;

use super::arguments::{self, Detail};
use super::icon::Icon;
use super::parts::{Tone, callout, chip, effect_tile, record_url, relative_time, tool_name};
use super::permissions::in_words;
use super::text::{openable, short};
use super::{Reach, lead};

pub struct Card<'a> {
    pub question: &'a Question,
    /// What the user last said before the call, where the door hears them.
    pub request: Option<&'a str>,
    pub reach: Reach,
    /// All but the targets and two answers is folded away.
    pub is_compact: bool,
}

impl Render for Card<'_> {
    fn render(&self) -> Markup {
        let Question { id, call, judgement, .. } = self.question;
        let answers =
            html! { .buttons { (self.button(Answer::No, "Refuse")) (self.button(Answer::Once, "Allow once")) } };
        html! {
            article.card.compact[self.is_compact] id={ "question-" (id) } tabindex="-1" data-stop data-item {
                @if self.is_compact {
                    header { (self.header()) (answers) }
                    .body { (lead::of(call, judgement)) (lead::leaks(call, judgement)) }
                    details id={ "whole-" (id) } { summary { "The whole call" } .body { (self.body()) } (self.lasting_answers()) }
                } @else {
                    header { (self.header()) }
                    .body { (self.body()) }
                    footer { p.meta.dotted { (self.whereabouts()) } (answers) }
                    (self.lasting_answers())
                }
            }
        }
    }
}

impl Card<'_> {
    fn header(&self) -> Markup {
        let Question { call, judgement, conversation, folder, asked, .. } = self.question;
        let is_command = arguments::command_of(&call.arguments, judgement).is_some();
        let effects: BTreeSet<_> = judgement.stopped().map(|action| action.effect).collect();
        html! {
            (effect_tile(judgement.effect))
            div {
                h2 { @if is_command { "Run this command?" } @else { (title(judgement.effect)) } }
                p.meta.dotted {
                    span { (tool_name(call.server.as_deref(), &call.tool)) }
                    span { "conversation " (short(conversation)) }
                    @if let Some(folder) = folder { span { "in " (short(folder)) } }
                    span { (relative_time(*asked)) }
                }
                @if !self.is_compact && (is_command || effects.len() > 1) {
                    .chips.below { @for &effect in &effects { (chip(effect.into(), effect.into(), effect.name())) } }
                }
            }
        }
    }

    fn body(&self) -> Markup {
        let Question { id, call, judgement, ticket, .. } = self.question;
        let has_other_parts =
            |command: &str| judgement.stopped().flat_map(|action| &action.quote).any(|it| it.text != command.trim());
        let is_script = arguments::command_of(&call.arguments, judgement)
            .is_some_and(|text| !arguments::is_short(&text) || has_other_parts(&text));
        let speaker = match (ticket, presence::are_people_here()) {
            (true, _) => "The customer said ",
            (false, false) => "The user said ",
            (false, true) => "You said ",
        };
        html! {
            @if is_script && !self.is_compact { (lead::of(call, judgement)) }
            (callout(Tone::Wary, Icon::Warning, short(&judgement.reason)))
            (lead::leaks(call, judgement))
            @if let Some(request) = self.request {
                (callout(Tone::Plain, Icon::Person, html! {
                    span.meta { (speaker) } (openable(&format!("request-{id}"), request, 300))
                }))
            }
            (arguments::list(id, &call.arguments, Some(judgement), Detail::Whole, &|_| None))
        }
    }

    fn whereabouts(&self) -> Markup {
        let Question { id, conversation, record, expires, .. } = self.question;
        html! {
            span { "Expires " (relative_time(*expires)) }
            @if self.reach == Reach::Everything {
                span { a id={ "see-" (id) } href=(record_url(conversation, record)) { "See the conversation" } }
            }
        }
    }

    fn lasting_answers(&self) -> Markup {
        let (choices, always) = (self.question.choices(), &self.question.judgement.always);
        html! {
            @if choices.contains(&Answer::OnlyReads) {
                .remember {
                    div { p.meta { "If this tool changes nothing, say so once. That holds until its server changes it." } }
                    .buttons { (self.button(Answer::OnlyReads, "It only reads")) }
                }
            }
            @if choices.contains(&Answer::Always) {
                .remember {
                    div {
                        p.meta { "Or allow all such calls, also those that are waiting now:" }
                        @for permission in always { (in_words(permission)) }
                    }
                    .buttons {
                        (self.button(Answer::Conversation, "For this conversation"))
                        (self.button(Answer::Always, "Always"))
                    }
                }
            }
        }
    }

    fn button(&self, answer: Answer, label: &str) -> Markup {
        button(&self.question.id, &[self.question], answer, label)
    }
}

/// A button names the questions that it answers, so that one which arrives before the click is not among them.
pub fn button(key: &str, questions: &[&Question], answer: Answer, label: &str) -> Markup {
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
