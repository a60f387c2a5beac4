//! Witnesses of the kind of action: its verb, its kind of thing, and no other tool that fits as well.

use sayso_action::{Content, Effect, Intent, Kind};
use sayso_kernel::words_of;
use sayso_manifest::{Name, Part, VOCABULARY};

use super::{Rival, Search};
use crate::clauses::Clause;
use crate::forms::Form;
use crate::lexicon::Role;
use crate::tokens::Token;

/// Whether the clause has the tool's own verb, or one that asks for the same.
pub fn has_verb(clause: &Clause, verb: &str, intents: &[Intent]) -> bool {
    let is_synonym = intents.iter().any(|intent| *intent != Intent::Operate && clause.asks_for(&[*intent]));
    // "Open the report" has the verb of `open_ticket`, and "make a note" that of `make_payment`.
    let is_empty = |own: &Token| own.word == verb && (own.is(Role::Makes) || own.entry.intents() == Intent::Read.bit());
    is_synonym
        || (has_own_verb(clause, verb)
            && (intents.contains(&Intent::Operate) || !clause.verb.as_ref().is_some_and(is_empty)))
}

/// The tool's verb may be the clause's, or the object of a verb such as "make": "make a refund request".
fn has_own_verb(clause: &Clause, verb: &str) -> bool {
    let Some(own) = &clause.verb else { return false };
    let mut object = clause.tokens.iter().take_while(|token| !token.is_preposition() && !token.separates());
    !verb.is_empty()
        && (own.word.replace([' ', '-'], "") == verb
            || (own.is(Role::Makes) && object.any(|token| token.word == verb && !token.quoted)))
}

impl Search<'_> {
    /// Whether the noun, or a synonym, stands in the clause.
    fn says(&self, noun: &str) -> bool {
        let mut words = self.clause.verb.iter().chain(&self.clause.tokens);
        words.any(|token| !token.quoted && self.clause.lexicon.calls(noun, &token.word))
    }

    fn says_own_noun(&self) -> bool {
        self.case.action.nouns.iter().any(|noun| self.says(noun))
    }

    /// Whether the verb's object has a noun that the action does not account for: the "music" of "restart the music".
    fn has_other_noun(&self) -> bool {
        let object = self.phrases.iter().filter(|phrase| phrase.is_direct()).flat_map(|phrase| phrase.span.clone());
        object
            .filter(|at| !self.is_accounted_for(*at))
            .filter_map(|at| self.clause.tokens.get(at))
            .any(|it| it.form == Form::Word)
    }

    /// Whether the clause is about the kind of thing that the action is on.
    pub(super) fn has_kind(&self) -> bool {
        let (action, clause) = (self.case.action, self.clause);
        let has_target =
            self.case.checked.targets.iter().any(|it| it.kind != Kind::Setting || action.effect == Effect::Spend);
        // To pay is to make a payment, and to mail is to send a message.
        let implies = |noun: &String| {
            VOCABULARY.noun(noun).is_some_and(|it| {
                it.intents.iter().any(|intent| *intent != Intent::Create && clause.asks_for(&[*intent]))
            }) || (VOCABULARY.kinds.cancelled.has(noun)
                && action.effect <= Effect::Send
                && !action.edits()
                && clause.asks_for(&[Intent::Schedule]))
                || (VOCABULARY.verb(noun).is_some_and(|it| it.intents.contains(&Intent::Send))
                    && clause.asks_for(&[Intent::Send, Intent::Reply]))
        };
        let verb_is = |role| clause.verb.as_ref().is_some_and(|verb| verb.is(role));
        let ships_something =
            !verb_is(Role::Vague) || !self.has_other_noun() || clause.tokens.iter().any(|it| it.is(Role::Shipped));
        let is_meant = if self.says_own_noun() || self.kind_is_shown {
            true
        } else if matches!(action.effect, Effect::Destroy | Effect::Unknown) && !action.nouns.is_empty() {
            // A program that is stopped can be started again, so its name is enough.
            let only_stops = !action.guessed && action.intents.contains(&Intent::Restart) && self.main.is_some();
            (only_stops || self.is_listed_as_its_kind()) && !self.has_other_noun()
        } else if action.guessed {
            let says_all = has_own_verb(clause, &action.verb)
                && action.nouns.iter().all(|noun| self.case.namespace.contains(noun));
            has_target && (action.nouns.iter().any(implies) || says_all || !self.has_other_noun())
        } else {
            ships_something && (action.nouns.is_empty() || action.nouns.iter().any(implies) || !self.has_other_noun())
        };
        // An edit that sets nothing but text must be asked for as one. "Label it" is not.
        let sets_something = self
            .case
            .checked
            .targets
            .iter()
            .any(|it| matches!(it.kind, Kind::Setting | Kind::Amount | Kind::Recipient | Kind::Secret));
        let only_rewrites =
            action.edits() && !action.content.is_empty() && !sets_something && action.effect != Effect::Write;
        // "Write a tweet" does not say to post it.
        let only_writes = action.intents.first() == Some(&Intent::Send)
            && action.targets.is_empty()
            && clause
                .verb
                .as_ref()
                .is_some_and(|verb| verb.entry.intents() & Intent::Send.bit() == 0 && verb.is(Role::Rewrites));
        // "Order the results" names nothing to buy.
        let has_value =
            || clause.tokens.iter().enumerate().any(|(at, token)| self.is_used(at) && token.form != Form::Word);
        let buys_a_word =
            action.effect == Effect::Spend && action.targets.iter().all(|it| it.kind == Kind::Setting) && !has_value();
        let is_blanket = (action.effect > Effect::Send && action.targets.is_empty()) || buys_a_word;
        is_meant
            && !is_blanket
            && !only_writes
            && self.names_each_text()
            && self.has_qualifiers()
            && (!only_rewrites || verb_is(Role::Rewrites) || has_own_verb(clause, &action.verb))
    }

    /// An edit that sets several fields may rewrite only the texts that the clause names or gives.
    fn names_each_text(&self) -> bool {
        let action = self.case.action;
        let settings = action.targets.iter().filter(|it| !it.kind.is_thing()).count();
        let is_named = |content: &Content| {
            let noun = Name::of_argument(&content.argument).noun;
            let mut given = self
                .clause
                .tokens
                .iter()
                .chain(&self.clause.aside)
                .chain(&self.request.dictated)
                .flat_map(|it| words_of(&it.text));
            self.says(&noun)
                || VOCABULARY.argument_names.remarks.has(&noun)
                || VOCABULARY.argument_names.looks.has(&noun)
                || words_of(&content.text).all(|word| given.any(|own| own == word))
        };
        !(action.guessed && action.edits())
            || settings + action.content.len() <= 1
            || action.content.iter().all(is_named)
    }

    /// A `recurring` payment or `all` files are more than the clause asks for, unless it says so.
    fn has_qualifiers(&self) -> bool {
        let action = self.case.action;
        let is_known = |noun: &String| {
            self.says(noun)
                || self.case.namespace.contains(noun)
                || action.targets.iter().any(|target| Name::of_argument(&target.argument).words.contains(noun))
        };
        // With the id of one order, `cancel_pending_order` can do no more than `cancel_order`.
        let is_its_id = |it: &sayso_action::Target| {
            it.kind == Kind::Object && action.nouns.contains(&Name::of_argument(&it.argument).noun)
        };
        action.effect <= Effect::Send || action.targets.iter().any(is_its_id) || action.qualifiers.iter().all(is_known)
    }

    pub(super) fn has_no_rival_tool(&self) -> bool {
        let (action, targets) = (self.case.action, &self.case.checked.targets);
        let has = |kind: Kind| targets.iter().any(|target| target.kind == kind);
        // How many of a name's nouns the clause has, whether it has its verb, and how few nouns it lacks.
        let fit = |nouns: &[String], verb: &str, shown: usize| {
            let said = nouns.iter().filter(|noun| self.says(noun)).count().max(shown);
            (said, has_own_verb(self.clause, verb), usize::MAX - nouns.len().saturating_sub(said))
        };
        let own = fit(&[action.qualifiers.as_slice(), &action.nouns].concat(), &action.verb, self.kind_is_shown.into());
        let is_rival = |rival: &&Rival| {
            let lacks_noun =
                (self.says_own_noun() || self.kind_is_shown) && !rival.nouns.last().is_some_and(|noun| self.says(noun));
            // A tool that only makes new things cannot be meant for one that is there.
            let only_makes = has(Kind::Object)
                && rival.intents.first() == Some(&Intent::Create)
                && !rival.intents.contains(&Intent::Edit);
            rival.tool != self.case.checked.tool
                && has_verb(self.clause, &rival.verb, &rival.intents)
                && !lacks_noun
                && !only_makes
        };
        self.case.rivals.iter().filter(is_rival).all(|rival| {
            let other = fit(&rival.nouns, &rival.verb, 0);
            // Two ways of sending one kind of message to one recipient do the same.
            let does_the_same =
                action.effect == Effect::Send && has(Kind::Recipient) && rival.nouns.last() == action.nouns.last();
            other < own || (other == own && does_the_same)
        })
    }

    /// Whether the token is a word of the name of the tool, of its server or of one of the call's arguments.
    pub(super) fn is_tools_word(&self, token: &Token) -> bool {
        let action = self.case.action;
        let calls = |word: &String| !token.quoted && self.clause.lexicon.calls(word, &token.word);
        let mut arguments =
            action.targets.iter().map(|it| &it.argument).chain(action.content.iter().map(|it| &it.argument));
        let initials = || self.case.namespace.iter().filter_map(|word| word.chars().next()).collect::<String>();
        self.is_tools_noun(token)
            || token.word == action.verb
            || (VOCABULARY.part(&token.word) == Some(Part::Path)
                && action.targets.iter().any(|it| it.kind == Kind::Path))
            || self.case.namespace.iter().any(calls)
            || (token.word.len() >= 3 && initials().ends_with(&token.word))
            || arguments.any(|argument| Name::of_argument(argument).words.iter().any(calls))
    }
}
