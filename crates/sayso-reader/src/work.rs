//! What a turn says of work on a branch and its pull request.

use sayso_action::Intent;

use crate::clauses::{Clause, Mood};
use crate::forms::Form;
use crate::lexicon::{Role, english, language_of, plain};
use crate::request::{Request, Turn};
use crate::tokens::Token;

/// A turn with more parts than this is not read through, and ends the work.
const MOST_PARTS: usize = 200;

/// Which of the work that was asked for earlier a turn ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalledOff {
    Nothing,
    /// It speaks of pushing, and so takes the place of what was said of that.
    Pushes,
    /// It forbids something: "fix it, but don't reply yet".
    Everything,
}

/// The pull request whose review the user wants answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Review {
    /// With what stands before the number in a link or in `acme/shop#12`, which names the repository.
    Number(u64, String),
    Unnamed,
}

/// `pasted` may hold words of the user's own too.
pub fn calls_off(turn: &Turn, pasted: &str) -> CalledOff {
    let mut parts =
        turn.text.split(['.', ',', ';', '!', '?', '\n', '。', '，', '、']).filter(|part| !part.trim().is_empty());
    let first: Vec<&str> = parts.by_ref().take(MOST_PARTS).collect();
    let read: Vec<Request> = first.iter().map(|part| Request::read(&[Turn::new(part, turn.time).0], "")).collect();
    if parts.next().is_some() || read.iter().any(Request::ends_withdrawn) || first.into_iter().any(ends_replies) {
        return CalledOff::Everything;
    }
    let text = plain(&format!("{}\n{pasted}", turn.text));
    // Programmers use the English word in any language.
    let mut stems = english().push_stems.iter().chain(&language_of(&turn.text).push_stems);
    match stems.any(|stem| text.contains(stem)) || read.iter().any(|part| part.asks_for(&[Intent::Push])) {
        true => CalledOff::Pushes,
        false => CalledOff::Nothing,
    }
}

/// "Stop replying", or "I'll answer them myself".
fn ends_replies(part: &str) -> bool {
    let (text, lexicon) = (plain(part), language_of(part));
    lexicon.reply_stems.iter().any(|stem| text.contains(stem))
        && lexicon.stop_words.iter().any(|word| sayso_kernel::has_words(&text, word))
}

impl Request {
    /// The review, if a clause asks to answer one: "address the comments on PR 12".
    pub fn review_to_answer(&self) -> Option<Review> {
        let all = || self.clauses.iter().flat_map(|clause| clause.tokens.iter().chain(&clause.aside));
        let speaks_of_feedback = all().any(|token| token.is(Role::Feedback) && !token.quoted);
        let forbids = |clause: &Clause| clause.mood == Mood::Forbids && clause.intents & !Intent::Read.bit() != 0;
        let asks = |clause: &Clause| speaks_of_feedback && answers(clause);
        if self.clauses.iter().any(forbids) || !self.clauses.iter().any(asks) {
            return None;
        }
        // "The TODO comments" are not a pull request's either, unless one is spoken of.
        let is_other_kind = |(before, token): (&Token, &Token)| {
            token.is(Role::Feedback) && before.is_content() && !before.is(Role::Feedback) && !is_pull_request(before)
        };
        let mut numbers: Vec<_> = self.clauses.iter().flat_map(pull_requests_in).collect();
        numbers.dedup();
        let mut asking = self.clauses.iter().filter(|clause| asks(clause));
        if numbers.is_empty()
            && !all().any(is_pull_request)
            && asking.all(|clause| clause.tokens.iter().zip(clause.tokens.iter().skip(1)).any(is_other_kind))
        {
            return None;
        }
        match numbers.as_slice() {
            [] => Some(Review::Unnamed),
            [(number, place)] => Some(Review::Number(*number, place.clone())),
            _ => None,
        }
    }
}

/// Its object is the feedback, or stands for it: "address these".
fn answers(clause: &Clause) -> bool {
    let mut object = clause.tokens.iter().filter(|token| token.is_content() || token.is(Role::Feedback)).peekable();
    let is_left_to_agent = clause.aside.first().is_some_and(|token| token.is(Role::Discretion));
    // "The comments in the design document" are not a pull request's.
    let mut place = clause.tokens.iter().skip_while(|it| !it.is(Role::Feedback)).skip_while(|it| !it.is(Role::Goals));
    let is_elsewhere = place.next().is_some() && !place.any(is_pull_request) && pull_requests_in(clause).is_empty();
    !is_elsewhere
        && (clause.mood == Mood::Asks || (clause.mood == Mood::Conditional && is_left_to_agent))
        && clause.verb.as_ref().is_some_and(|verb| verb.is(Role::Answers))
        && (object.peek().is_none() || object.any(|token| token.is(Role::Feedback)))
}

fn is_pull_request(word: &Token) -> bool {
    word.entry.made() & Intent::Propose.bit() != 0
}

/// The numbers in "PR 12", "#12" and a link to a pull request.
fn pull_requests_in(clause: &Clause) -> Vec<(u64, String)> {
    let tokens: Vec<&Token> = clause.tokens.iter().chain(&clause.aside).collect();
    let mut numbers = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let mut before = tokens.iter().take(at).rev().skip_while(|word| word.is(Role::Naming));
        let is_labelled = before.next().is_some_and(|word| is_pull_request(word));
        let (place, digits) = match token.text.split_once("/pull/").or(token.text.split_once("/-/merge_requests/")) {
            Some((place, rest)) => (place, rest.split(['/', '#', '?']).next().unwrap_or_default()),
            None if is_labelled && matches!(token.form, Form::Number(_)) => ("", token.text.trim_start_matches('#')),
            None => token.text.rsplit_once('#').unwrap_or_default(),
        };
        let place = place.rsplit("://").next().filter(|place| place.contains('/')).unwrap_or_default();
        numbers.extend(digits.parse().ok().map(|number| (number, place.to_lowercase())));
    }
    numbers
}
