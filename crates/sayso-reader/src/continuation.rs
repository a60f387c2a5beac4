//! Whether a turn goes on with the request before it. Whatever is not known to do so ends that request.

use std::slice;

use crate::clauses::{Clause, Mood};
use crate::forms::Form;
use crate::lexicon::{Role, language_of};
use crate::request::{Request, Turn};
use crate::tokens::{Token, tokens};

/// How many words that are new to the request may stand beside a value that answers a question.
const MOST_NEW_WORDS: usize = 6;
/// How much of the end of the agent's text is looked at for a question.
const CLOSING: usize = 600;

impl Request {
    /// Whether `turn` says to go on, or only supplies a value: "yes, I confirm", "my order number is 4711".
    pub fn is_continued_by(&self, turn: &Turn) -> bool {
        use Role::{Conditions, Corrections, Exceptions, Negations, Reports, Resets, Selves, Subjects, Withdrawals};
        let words = tokens(&turn.text, language_of(&turn.text));
        let turns_away =
            [Conditions, Corrections, Exceptions, Negations, Reports, Resets, Selves, Subjects, Withdrawals];
        // "Sí" is also "if".
        if words.is_empty() || words.iter().any(|word| word.is_any(&turns_away) && !word.is(Role::Continuations)) {
            return false;
        }
        let later = Self::read(slice::from_ref(turn), "");
        let earlier: Vec<&Token> = self.clauses.iter().flat_map(|it| it.verb.iter().chain(&it.tokens)).collect();
        // "The cancellation" repeats "cancel".
        let is_new = |token: &&Token| {
            let repeats =
                |old: &&Token| token.word == old.word || (old.word.len() > 4 && token.word.starts_with(&old.word));
            token.is_content() && !earlier.iter().any(repeats)
        };
        let (mut new_values, mut new_words) = (0, 0);
        for clause in &later.clauses {
            for (at, token) in clause.tokens.iter().chain(&clause.aside).enumerate().filter(|(_, token)| is_new(token))
            {
                let is_answer = token.form.is_value() && (token.form != Form::Name || token.quoted);
                if clause.verb.is_some() || (is_answer && self.is_corrected_by(clause, at)) {
                    return false;
                }
                *if is_answer { &mut new_values } else { &mut new_words } += 1;
            }
        }
        let repeats_verbless =
            later.clauses.iter().any(|it| it.verb.is_none() && it.tokens.iter().any(|token| token.is(Role::Copulas)));
        // "Stop" and a bare emoji have no new word either.
        let repeats =
            |clause: &Clause| clause.tokens.iter().any(|token| token.is_content() || token.is(Role::Pronouns));
        let agrees = words.iter().any(|word| word.is(Role::Continuations)) || later.clauses.iter().any(repeats);
        later.dictated.is_empty()
            && if new_values > 0 { new_words <= MOST_NEW_WORDS } else { agrees && new_words == 0 && !repeats_verbless }
    }

    /// Whether the value at `at` takes the place of one that was asked for: "6" or "order 6", after "cancel order 5".
    fn is_corrected_by(&self, later: &Clause, at: usize) -> bool {
        let label = |clause: &Clause, at: usize| {
            clause.tokens.iter().take(at).rfind(|token| token.is_content()).map(|token| token.word.clone())
        };
        let (new, new_label) = (later.tokens.get(at), label(later, at));
        self.clauses.iter().filter(|clause| clause.mood == Mood::Asks).any(|clause| {
            let mut alike = clause.tokens.iter().enumerate().filter(|(_, old)| {
                new.is_some_and(|new| {
                    new.form.is_like(old.form) || new.form.number().is_some() && matches!(old.form, Form::Money(_))
                })
            });
            let is_sum = new.is_some_and(|new| matches!(new.form, Form::Money(_)));
            alike.any(|(at, _)| is_sum || new_label.is_none() || label(clause, at) == new_label)
        })
    }
}

/// Whether the agent's text ends by asking the user something.
pub fn asks_user(text: &str) -> bool {
    let closing = text.get(text.ceil_char_boundary(text.len().saturating_sub(CLOSING))..).unwrap_or_default();
    let asks = |token: &Token| token.is(Role::Asking);
    closing.contains(['?', '？']) || tokens(closing, language_of(closing)).iter().any(asks)
}
