//! Witnesses of a package, repository, host or folder that a command brings in, and that is no part of the project.

use sayso_action::Kind;
use sayso_action::values::{self, Link, paths};
use sayso_kernel::{Applies, Rule, Subject, Target, Terms, Uses};

use super::{Case, exactly};
use crate::clauses::{Clause, Mood};
use crate::forms::Form;
use crate::lexicon::Role;
use crate::request::Request;
use crate::tokens::Token;

impl Request {
    /// The terms for an action that is doubtful only because the user may not have named its one target.
    pub(super) fn propose_named(&self, case: &Case<'_>) -> Option<Terms> {
        let [target] = case.checked.targets.as_slice() else { return None };
        let rule = self.clauses.iter().filter(|clause| !matches!(clause.mood, Mood::Forbids | Mood::Void)).find_map(
            |clause| {
                let words: Vec<&Token> = clause.verb.iter().chain(&clause.tokens).chain(&clause.aside).collect();
                let mut own = words.iter().enumerate().filter(|(_, token)| token.is_content() && !self.bars(token));
                own.find_map(|(at, token)| match (target.argument.as_str(), target.kind) {
                    // To speak of a program is not to ask for whatever it can be made to do.
                    ("program", _) => None,
                    ("package", _) => (values::canonical(&token.text) == target.value
                        && is_package(clause, &words, at))
                    .then(|| exactly(target)),
                    (_, Kind::Path) => (token.form == Form::Path
                        && paths::real(&token.text, case.machine) == target.value)
                        .then(|| exactly(target)),
                    _ => site(token, target),
                })
            },
        )?;
        let rules = vec![(Applies::Everywhere, rule)];
        Some(Terms { subject: Subject::of(case.checked), rules, uses: Uses::OnceEach, ..Terms::default() })
    }
}

/// A host that the user typed covers what is on it.
fn site(token: &Token, target: &Target) -> Option<Rule> {
    let link = Link::parse(&token.text).filter(|_| token.form.can_name())?;
    let is_on_it = target.kind == Kind::Url && paths::is_within(target.value.split('?').next()?, &link.whole);
    (link.whole == target.value).then(|| exactly(target)).or(is_on_it.then_some(Rule::Within(link.whole)))
}

/// Anyone may have registered a package under an ordinary word, so the word must be used as a name: "using zod".
fn is_package(clause: &Clause, words: &[&Token], at: usize) -> bool {
    let Some(token) = words.get(at) else { return false };
    let after = words.get(at + 1);
    if token.form != Form::Word || after.is_some_and(|next| next.is(Role::Packages)) {
        return at > 0;
    }
    let in_list = |token: &&&Token| token.separates();
    let mut before = words.iter().take(at).rev();
    let starts_phrase = before.next().is_some_and(|last| {
        let installs = clause.verb.as_ref().is_some_and(|verb| verb.is(Role::Installs));
        last.is(Role::Installs) || last.is(Role::Goals) || (installs && in_list(&last))
    });
    let ends_phrase = after.is_none_or(|next| !next.is_content() || next.form.number().is_some());
    starts_phrase && ends_phrase && !token.is(Role::Chores) && !token.entry.is_verb()
}
