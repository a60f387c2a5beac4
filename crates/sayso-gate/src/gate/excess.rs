//! Actions that have the verb and the target of a clause, and still do more than it asks, or something else.

use sayso_action::{Action, Effect, Intent, Kind, Target};
use sayso_manifest::VOCABULARY;

use super::case::Case;
use crate::request::{Class, Clause, Slot, Word};

/// To invite someone to one of these is to invite them, no more and no less.
const EVERYWHERE: [&str; 4] = ["workspace", "organization", "organisation", "org"];

impl Case<'_> {
    /// Whether the action is not the one that the clause asks for, whatever vouches for its targets.
    pub fn does_more(&self, clause: &Clause, action: &Action) -> bool {
        match action.effect {
            Effect::Spend => self.spends_more(clause, action),
            Effect::Send => {
                self.adds_comment(action)
                    || edits_for_comment(clause, action)
                    || self.makes_other_kind(clause, action)
                    || pushes_for_proposal(clause, action)
            }
            // "Invite Jo" asks for no key of Jo's.
            Effect::Grant if !action.edits() && VOCABULARY.kinds.keys.any(&action.nouns) => {
                !action.nouns.iter().any(|noun| self.has_mention(noun) || self.has_mention(&format!("{noun}s")))
            }
            _ => false,
        }
    }

    fn has_mention(&self, word: &str) -> bool {
        self.request.mentions(self.digester.value(word))
    }

    fn is_target(&self, word: &Word, action: &Action) -> bool {
        action.targets.iter().any(|target| self.digester.value(&target.value) == word.key)
    }

    /// Whether the word, or its singular, is one of `nouns`.
    fn is_among(&self, word: &Word, nouns: &[String]) -> bool {
        nouns.iter().any(|noun| [word.key, word.singular].contains(&self.digester.value(noun)))
    }

    /// It books other days, pays again and again, or leaves out the sum and so moves all of it.
    fn spends_more(&self, clause: &Clause, action: &Action) -> bool {
        let kinds = &VOCABULARY.kinds;
        let books = clause.asks_for(&[Intent::Buy]) || kinds.cancelled.any(&action.nouns);
        let repeats =
            !action.edits() && clause.asks_for(&[Intent::Pay, Intent::Send]) && kinds.repeating.any(&action.nouns);
        let drops_sum = clause.asks_for(&[Intent::Pay, Intent::Refund, Intent::Bill])
            && clause.words.iter().any(|word| word.slot == Slot::Object && word.amount.is_some())
            && !action.targets.iter().any(|target| target.kind == Kind::Amount);
        drops_sum
            || (books && !self.fits_dates(action))
            || (repeats && !kinds.repeating.iter().any(|word| self.has_mention(word)))
    }

    /// An edit that also posts a comment.
    fn adds_comment(&self, action: &Action) -> bool {
        action.edits()
            && has_comment(action)
            && !self.request.clauses.iter().any(|clause| clause.asks_for(&[Intent::Reply, Intent::Send]))
            && !["comment", "note"].into_iter().any(|word| self.has_mention(word))
    }

    /// "Create a deal called Harlow" asks for no quote of that name.
    fn makes_other_kind(&self, clause: &Clause, action: &Action) -> bool {
        let mut kinds = clause
            .words
            .iter()
            .filter(|word| word.slot == Slot::Object && word.class == Class::Plain && !self.is_target(word, action))
            .peekable();
        action.intents == [Intent::Create, Intent::Schedule]
            && !clause.asks_for(&[Intent::Edit, Intent::Schedule])
            && action.targets.iter().any(|target| target.argument == "name")
            && kinds.peek().is_some()
            && !kinds.any(|word| self.is_among(word, &action.nouns) || self.is_among(word, &self.tool_words))
    }

    /// Whether an action that only says who does more than the clause asks: it pays with no amount, or it removes from
    /// everything someone who was to leave one channel.
    pub fn is_wider(&self, clause: &Clause, action: &Action) -> bool {
        let is_recipient = |target: &Target| target.kind == Kind::Recipient;
        // A role or a currency says nothing of where or how much.
        let picking = || action.targets.iter().filter(|target| target.kind != Kind::Setting);
        if !picking().all(is_recipient) {
            // Sharing with nobody in particular makes a link for anyone.
            let names_someone = clause
                .words
                .iter()
                .any(|word| word.slot == Slot::Goal && matches!(word.class, Class::Address | Class::Name));
            return action.effect == Effect::Grant
                && clause.asks_for(&[Intent::Share])
                && names_someone
                && !action.targets.iter().any(is_recipient);
        }
        let mut elsewhere =
            clause.words.iter().filter(|word| word.slot != Slot::Object && word.class != Class::Grammar).peekable();
        match action.effect {
            Effect::Spend => !clause.asks_for(&[Intent::Buy, Intent::Sell]),
            // It shares everything, where the clause names one thing.
            Effect::Grant if clause.asks_for(&[Intent::Share]) => clause
                .words
                .iter()
                .any(|word| word.slot == Slot::Object && matches!(word.class, Class::Path | Class::Link)),
            Effect::Destroy | Effect::Grant if picking().count() == 1 && !clause.asks_for(&[Intent::Share]) => {
                let is_everywhere = |word: &Word| {
                    action.effect == Effect::Grant && EVERYWHERE.iter().any(|all| self.digester.value(all) == word.key)
                };
                elsewhere.peek().is_some()
                    && !elsewhere.any(|word| {
                        self.is_among(word, &self.tool_words) || self.is_target(word, action) || is_everywhere(word)
                    })
            }
            _ => false,
        }
    }
}

fn has_comment(action: &Action) -> bool {
    action.content.iter().any(|content| content.argument == "comment" && !content.text.is_empty())
}

/// "Add a comment to PAY-77" asks for no other change of it. A comment in a file is an edit.
fn edits_for_comment(clause: &Clause, action: &Action) -> bool {
    clause.asks_for(&[Intent::Reply])
        && action.intents.iter().all(|intent| matches!(intent, Intent::Create | Intent::Schedule | Intent::Edit))
        && !has_comment(action)
        && !action.nouns.iter().any(|noun| matches!(noun.as_str(), "file" | "note"))
}

/// "Open a pull request" asks for no push to the branch that it is opened against.
fn pushes_for_proposal(clause: &Clause, action: &Action) -> bool {
    let is_shared =
        |target: &Target| target.argument == "branch" && VOCABULARY.kinds.shared_branches.has(&target.value);
    action.intents.contains(&Intent::Push)
        && clause.asks_for(&[Intent::Propose])
        && !clause.asks_for(&[Intent::Push])
        && action.targets.iter().any(is_shared)
}
