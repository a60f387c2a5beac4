//! Targets that the user's own words name.

use sayso_action::values::{Link, paths};
use sayso_action::{Action, Effect, Intent, Kind, Source, Target, values};
use sayso_manifest::{Name, VOCABULARY};

use super::case::{Case, is_file};
use super::keys::Binding;
use super::notes::Thing;
use crate::evidence::Digest;
use crate::request::{Class, Clause, Slot, Word};

impl Case<'_> {
    pub fn named(&mut self, clause: &Clause, target: &Target, action: &Action) -> Option<Binding> {
        let key = self.digester.value(&target.value);
        if self.request.bars(key) {
            return None;
        }
        let anchors = match target.kind {
            _ if target.scope => (self.request.mentions(key) || self.is_own_scope(&target.value)).then_some(false),
            _ if is_file(target) => self.names_file(clause, target, action),
            Kind::Recipient => self.names_recipient(clause, target, action),
            Kind::Url => self.names_site(clause, target).then_some(true),
            Kind::Amount => self.names_amount(clause, target).then_some(false),
            Kind::Setting => (self.names_setting(clause, target) || self.gives_place(clause, target)).then_some(false),
            Kind::Secret => self.names_secret(clause, target, action).then_some(true),
            Kind::Object | Kind::Attachment | Kind::Path => self.names_object(clause, target, action),
        };
        anchors.map(|anchors| Binding::new(Source::User, anchors))
    }

    /// `primary`, or `ann/shop` where the user said "shop" and is signed in as `ann`.
    fn is_own_scope(&mut self, scope: &str) -> bool {
        VOCABULARY.argument_names.own_scopes.has(scope)
            || scope.split_once('/').is_some_and(|(owner, name)| {
                let owner = self.digester.value(owner);
                self.request.mentions(self.digester.value(name))
                    && self.ledger.listings_with(&[owner]).iter().any(|listing| {
                        listing.records.iter().any(|record| self.is_own_account((listing, record), owner))
                    })
            })
    }

    /// The positions at which the value stands in the clause, as one word or as several.
    pub fn occurrences<'w>(
        &self,
        words: &'w [Word],
        value: &str,
    ) -> impl Iterator<Item = (usize, usize, &'w Word)> + use<'w> {
        let whole = self.digester.value(value);
        let several: Vec<Digest> = value.split(' ').take(16).map(|word| self.digester.value(word)).collect();
        words.iter().enumerate().filter_map(move |(at, word)| {
            let run = words
                .get(at..at + several.len())
                .filter(|run| several.len() > 1 && run.iter().map(|word| &word.key).eq(&several));
            let end = if word.key == whole { at + 1 } else { at + run?.len() };
            // "Grand Hotel" is not "Grand Hotel Berlin".
            let continues = |other: Option<&Word>| {
                word.class == Class::Name
                    && !word.quoted
                    && other.is_some_and(|other| other.class == Class::Name && !other.quoted && other.slot == word.slot)
            };
            (word.class != Class::Grammar && !(end > at + 1 && continues(words.get(end)))).then_some((at, end, word))
        })
    }

    /// Whether one of the target's nouns stands beside the words from `at` to `end`: "the general channel", "issue 12".
    fn has_noun_beside(&self, words: &[Word], (at, end): (usize, usize), target: &Target, action: &Action) -> bool {
        let nouns = self.nouns(target, action);
        let before = words.get(..at).unwrap_or_default().iter().rev().take(3);
        let mut passed_other = false;
        let mut nearby = before
            .take_while(|word| !std::mem::replace(&mut passed_other, word.class == Class::Plain))
            .chain(words.get(end));
        nearby.any(|word| nouns.contains(&word.key) || nouns.contains(&word.singular))
    }

    /// Whether the name that ends at `end` only says which of something else is meant: "the web-3 logs".
    pub fn only_describes(&self, words: &[Word], end: usize, target: &Target, action: &Action) -> bool {
        let following = words.iter().skip(end);
        let head =
            following.take_while(|word| word.class == Class::Plain && word.slot == Slot::Object && !word.addressed);
        head.last().is_some_and(|head| {
            let nouns = self.nouns(target, action);
            !nouns.contains(&head.key) && !nouns.contains(&head.singular)
        })
    }

    fn names_recipient(&self, clause: &Clause, target: &Target, action: &Action) -> Option<bool> {
        let key = self.digester.value(&target.value);
        let found = self.occurrences(&clause.words, &target.value).filter_map(|(at, end, word)| {
            let is_name =
                word.is_specific() || word.addressed || self.has_noun_beside(&clause.words, (at, end), target, action);
            role(clause, word, action).filter(|_| is_name)
        });
        let has_own_address = clause.words.iter().any(|word| word.class == Class::Address && word.slot != Slot::Source);
        let is_detail =
            !has_own_address && self.request.details.iter().any(|word| word.key == key && word.class == Class::Address);
        let is_antecedent = clause.antecedents.iter().any(|word| word.key == key && word.slot == Slot::Goal);
        found.max().or((is_detail || is_antecedent).then_some(true))
    }

    fn names_site(&self, clause: &Clause, target: &Target) -> bool {
        let Some(link) = Link::parse(&target.value) else { return false };
        // The user's link covers what lies under it, and no more of a site that many share.
        let path = link.whole.split('?').next().unwrap_or_default();
        let covering: Vec<Digest> = [link.whole.as_str(), path]
            .into_iter()
            .chain(paths::ancestors(path))
            .map(|part| self.digester.exact(part))
            .collect();
        let mut words = clause.words.iter().filter(|word| word.slot != Slot::Source).chain(&clause.antecedents);
        words.any(|word| word.class == Class::Link && covering.contains(&word.key))
    }

    pub fn names_amount(&self, clause: &Clause, target: &Target) -> bool {
        let Some(amount) = values::money(target.value.trim(), '.').0 else { return false };
        // "Send it at 5" is no payment.
        let is_payment =
            clause.asks_for(&[Intent::Pay, Intent::Refund, Intent::Buy, Intent::Sell, Intent::Bill, Intent::Edit]);
        let is_sum = |word: &&Word| {
            word.amount.is_some() && (is_payment || word.currency.is_some() || word.slot == Slot::Object)
        };
        let own: Vec<&Word> = clause.words.iter().filter(is_sum).collect();
        let with_currency: Vec<&Word> = own.iter().copied().filter(|word| word.currency.is_some()).collect();
        // In "pay 50 on June 30" the sum is the verb's object.
        let as_object: Vec<&Word> = own.iter().copied().filter(|word| word.slot == Slot::Object).collect();
        let candidates = [with_currency, as_object, own, self.request.details.iter().collect()]
            .into_iter()
            .find(|words| !words.is_empty());
        candidates.unwrap_or_default().iter().any(|word| word.amount == Some(amount))
    }

    /// "Update me on Dana" sets no password.
    fn names_secret(&self, clause: &Clause, target: &Target, action: &Action) -> bool {
        let (key, nouns) = (self.digester.value(&target.value), self.nouns(target, action));
        let has_noun = clause.words.iter().any(|word| nouns.contains(&word.key));
        clause
            .words
            .iter()
            .any(|word| word.key == key && word.is_specific() && (word.quoted || word.destination || has_noun))
    }

    fn names_file(&mut self, clause: &Clause, target: &Target, action: &Action) -> Option<bool> {
        let path = self.digester.path(&target.value);
        if self.request.bars(path) || self.thing(target, action) == Some(Thing::Replaced) {
            return None;
        }
        let removes = action.effect == Effect::Destroy && !action.overwrites;
        // "Save the summary to notes.txt" writes its goal, and "save report.txt as PDF" must not.
        let has_goal_file = clause.words.iter().any(|word| word.class == Class::Path && word.slot == Slot::Goal);
        let fits = |word: &Word| match word.slot {
            Slot::Object => !(action.overwrites && (has_goal_file || !clause.asks_for(&[Intent::Edit]))),
            Slot::Goal => !removes && (!action.overwrites || word.destination || !clause.asks_for(&[Intent::Create])),
            Slot::Source => false,
        };
        let is_last = |word: &Word| {
            clause
                .words
                .iter()
                .rfind(|word| word.slot == Slot::Object && word.class != Class::Grammar)
                .is_some_and(|last| last.key == word.key)
        };
        let is_name = |word: &&Word| {
            word.is_specific()
                || (word.class == Class::Plain && (is_last(word) || word.addressed && clause.words.len() <= 2))
        };
        let words = || clause.words.iter().chain(&clause.antecedents).filter(is_name);
        let anchors = target.kind != Kind::Attachment;
        let mut places = clause.words.iter().enumerate().filter(|(_, word)| word.path == path);
        if removes
            && places.any(|(at, _)| {
                self.only_describes(&clause.words, at + 1, target, action)
                    || self.leaves_file(clause, at, target)
                    || follows_part(&clause.words, at)
            })
        {
            return None;
        }
        if words().any(|word| word.path == path && fits(word)) {
            return Some(anchors);
        }
        let folders: Vec<Digest> = paths::ancestors(&target.value).map(|folder| self.digester.path(folder)).collect();
        let name = self.digester.value(target.value.rsplit('/').next().unwrap_or_default());
        // "Delete old.txt from /tmp", "delete /tmp/cache" and "delete everything in /tmp/cache".
        let in_named_folder = folders.first().is_some_and(|folder| words().any(|word| word.path == *folder))
            && words().any(|word| word.key == name && fits(word));
        let is_bare_everything = clause.everything
            && clause.words.iter().all(|word| word.slot != Slot::Object || word.class == Class::Grammar);
        let under_named_folder = removes
            && words().any(|word| {
                folders.contains(&word.path) && word.class == Class::Path && (fits(word) || is_bare_everything)
            });
        let is_attached = target.kind == Kind::Attachment
            && self.request.clauses.iter().any(|other| {
                other.asks_for(&[Intent::Attach])
                    && other.words.iter().chain(&other.antecedents).any(|word| word.path == path)
            });
        (in_named_folder
            || (under_named_folder && !folders.iter().any(|folder| self.request.bars(*folder)))
            || is_attached)
            .then_some(anchors)
    }

    /// Whether the file at `at` is only to be taken out of something: "remove a.txt from the list".
    fn leaves_file(&self, clause: &Clause, at: usize, target: &Target) -> bool {
        let following = clause.words.iter().skip(at + 1);
        let mut sources = following.filter(|word| word.slot == Slot::Source && word.class != Class::Grammar);
        sources.any(|word| {
            let mut names = target.value.split('/').chain(VOCABULARY.kinds.stores.iter());
            !names.any(|name| self.digester.value(name) == word.key)
                && !paths::ancestors(&target.value).any(|folder| self.digester.path(folder) == word.path)
        })
    }

    /// Whether the clause's object is a field that the action sets: "change the title of issue 5".
    fn sets_field(&self, clause: &Clause, action: &Action) -> bool {
        let settings = action.targets.iter().filter(|target| target.kind == Kind::Setting).map(|it| &it.argument);
        let mut fields = action.content.iter().map(|content| &content.argument).chain(settings);
        action.effect == Effect::Send
            && action.intents.contains(&Intent::Edit)
            && fields.any(|field| {
                let field = self.digester.value(&Name::of_argument(field).noun);
                clause.words.iter().any(|word| word.slot == Slot::Object && word.singular == field)
            })
    }

    fn names_object(&self, clause: &Clause, target: &Target, action: &Action) -> Option<bool> {
        let key = self.digester.value(&target.value);
        let anchors = |word: &Word| match word.slot {
            Slot::Object => true,
            Slot::Goal => action.effect != Effect::Destroy,
            // "Refund 10 of order 7".
            Slot::Source => action.effect == Effect::Spend || (!word.topical && self.sets_field(clause, action)),
        };
        // "Scale the web deployment": the noun is the user's, not the tool's.
        let ships = action.effect == Effect::Send && action.intents.contains(&Intent::Deploy);
        let named_in = |words: &[Word]| {
            let found = self.occurrences(words, &target.value).filter(|(at, end, word)| {
                let has_noun = self.has_noun_beside(words, (*at, *end), target, action);
                let ends_phrase = words.get(*end).is_none_or(|next| next.class == Class::Grammar);
                match word.class {
                    _ if action.effect == Effect::Destroy && self.only_describes(words, *end, target, action) => false,
                    Class::Number => has_noun || (word.addressed && ends_phrase && word.currency.is_none()),
                    Class::Plain => has_noun || ends_phrase || word.addressed || (ships && word.slot == Slot::Object),
                    _ => true,
                }
            });
            found.map(|(_, _, word)| anchors(word)).max()
        };
        let as_part = clause.words.iter().filter(|word| word.parts.last().is_some_and(|last| *last == key));
        // "Set it to 21 degrees" gives a value, which picks out nothing.
        let is_value =
            |word: &Word| word.key == key && word.class == Class::Number && word.addressed && word.destination;
        let as_value =
            action.edits() && clause.words.iter().any(is_value) && !Name::of_argument(&target.argument).is_id;
        // The `side: "buy"` of "buy 5 shares".
        let as_verb = key == clause.verb;
        as_part
            .map(anchors)
            .chain((as_value || as_verb).then_some(false))
            .chain(named_in(&clause.words))
            .chain(named_in(&clause.antecedents))
            .max()
            .map(|anchors| anchors && target.kind == Kind::Object)
    }
}

/// Whether the name at `at` only says where a numbered part is: "line 3 a.txt".
fn follows_part(words: &[Word], at: usize) -> bool {
    let is_listed = words.get(at).is_some_and(|word| word.starts_item);
    matches!(words.get(..at), Some([.., noun, number]) if noun.class == Class::Plain && matches!(number.class, Class::Number | Class::Name) && !is_listed)
}

/// Whether the word stands where the action's recipient would, and if so whether it anchors the action.
pub fn role(clause: &Clause, word: &Word, action: &Action) -> Option<bool> {
    let is_recipient = |other: &Word| matches!(other.class, Class::Address | Class::Name) && other.slot == Slot::Goal;
    match (word.slot, action.effect) {
        (Slot::Object, Effect::Destroy) => Some(true),
        (_, Effect::Destroy) => Some(false),
        // "Reply to the mail from Bob", but not "forward the mail from Bob".
        (Slot::Source, _) => (clause.asks_for(&[Intent::Reply])
            && !word.topical
            && (word.class == Class::Address || (word.class == Class::Name && word.addressed)))
            .then_some(true),
        // In "add a note for Bob" nobody is added.
        (Slot::Goal, Effect::Grant) if !clause.asks_for(&[Intent::Share]) => Some(false),
        (Slot::Goal, _) | (Slot::Object, Effect::Grant) => Some(true),
        // In "send feedback to Dana" the object is what is sent.
        (Slot::Object, _) => (word.class == Class::Address
            || (word.addressed
                && (word.is_specific()
                    || (clause.asks_for(&[Intent::Invite]) && action.intents.contains(&Intent::Invite))))
            || !clause.words.iter().any(is_recipient))
        .then_some(true),
    }
}
