//! Cuts a turn into sentences, and lets each weaken the requests around it: by asking, correcting or setting a condition.

use sayso_action::Intent;

use crate::clauses::{Clause, Mood, clauses};
use crate::forms::Form;
use crate::lexicon::{Lexicon, Role};
use crate::tokens::Token;

struct Sentence<'a> {
    words: &'a [Token],
    line: usize,
    has_question_mark: bool,
}

impl Sentence<'_> {
    fn has(&self, role: Role) -> bool {
        self.words.iter().any(|word| word.is(role))
    }

    /// Whether it is a real question, unlike "could you send it?".
    fn wonders(&self) -> bool {
        self.has_question_mark && !self.has(Role::Addresses)
    }

    /// Whether it may be about `other`, which is then someone else's text: "is this a scam?".
    fn casts_doubt_on(&self, other: &Self) -> bool {
        let points = self.words.iter().any(|word| word.is(Role::Pronouns) && word.is(Role::Quoting));
        self.wonders() && (self.line != other.line || points)
    }
}

fn split(tokens: &[Token]) -> Vec<Sentence<'_>> {
    let (mut all, mut line) = (Vec::new(), 0);
    for piece in tokens.split_inclusive(|token| token.form == Form::Stop) {
        let (words, mark) = match piece.split_last() {
            Some((last, words)) if last.form == Form::Stop => (words, last.mark),
            _ => (piece, None),
        };
        if !words.is_empty() {
            all.push(Sentence { words, line, has_question_mark: matches!(mark, Some('?' | '？')) });
        }
        line += usize::from(mark == Some('\n'));
    }
    all
}

/// Adds the clauses of one turn to those of the request.
pub fn read(tokens: &[Token], turn: usize, lexicon: &'static Lexicon, request: &mut Vec<Clause>) {
    let all = split(tokens);
    let questions: Vec<&Sentence<'_>> = all.iter().filter(|sentence| sentence.wonders()).take(16).collect();
    let mut is_restricted = false;
    for sentence in &all {
        let mut new = clauses(sentence.words, turn, lexicon);
        if sentence.words.first().is_some_and(|first| first.is(Role::Corrections)) {
            weaken(request, Mood::Void);
        }
        // "But only if Ann agrees."
        if sentence.has(Role::Conditions) && new.iter().all(|clause| clause.verb.is_none()) {
            weaken(request, Mood::Conditional);
        }
        if is_restricted || sentence.wonders() || questions.iter().any(|question| question.casts_doubt_on(sentence)) {
            weaken(&mut new, Mood::Conditional);
        }
        // "If it fails, do this." "Do none of the following."
        let points_ahead = sentence.has(Role::Onward)
            || sentence.words.last().is_some_and(|last| last.is(Role::Pronouns) && last.is(Role::Quoting));
        is_restricted |= points_ahead && (sentence.has(Role::Conditions) || sentence.has(Role::Negations));
        for clause in new {
            take_back(request, &clause);
            request.push(clause);
        }
    }
}

fn weaken(clauses: &mut [Clause], mood: Mood) {
    let asks = |clause: &&mut Clause| matches!(clause.mood, Mood::Asks | Mood::Conditional);
    clauses.iter_mut().filter(asks).for_each(|clause| clause.mood = mood);
}

/// Voids what `later` takes back. A bare "stop" takes back everything.
pub fn take_back(earlier: &mut [Clause], later: &Clause) {
    let names_nothing = !later.tokens.iter().any(|token| token.form.can_name());
    let is_bare = !later.tokens.iter().any(Token::is_content);
    let stops = later.tokens.is_empty() && later.asks_for(&[Intent::Cancel]) && later.mood != Mood::Forbids;
    // "I'll send it myself."
    let is_anothers = later.verb.is_none() && later.tokens.first().is_some_and(|first| first.is(Role::Subjects));
    let done_by_another = later.tokens.get(1).filter(|_| is_anothers).map_or(0, |verb| verb.entry.intents());
    for clause in earlier.iter_mut().filter(|clause| matches!(clause.mood, Mood::Asks | Mood::Conditional)) {
        let is_forbidden = later.mood == Mood::Forbids && names_nothing && later.intents & clause.intents != 0;
        let is_kept = later.keeps() && is_bare && clause.asks_for(&[Intent::Delete, Intent::Cancel]);
        if later.mood == Mood::Withdraws || stops || is_forbidden || is_kept {
            clause.mood = Mood::Void;
        } else if names_nothing {
            clause.intents &= !(done_by_another & !Intent::Read.bit());
        }
        // To write a message and save it as a draft is not to send it.
        if later.mentions_draft()
            && clause.verb.as_ref().is_some_and(|verb| verb.entry.intents() & Intent::Send.bit() == 0)
        {
            clause.intents &= !Intent::Send.bit();
        }
    }
}
