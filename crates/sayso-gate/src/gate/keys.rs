//! The two keys: did the user ask for this, and does something vouch for every target?

use sayso_action::values::{Link, paths};
use sayso_action::{Action, Effect, Intent, Kind, Source, Target, values};

use super::case::{Case, Keys, is_file};
use super::notes::{Note, Thing};
use super::things::is_title;
use crate::request::{Clause, Describes};

/// Intents that say little about what is acted on, so that the clause must name that too.
const GENERAL: [Intent; 17] = [
    Intent::Create,
    Intent::Edit,
    Intent::Send,
    Intent::Reply,
    Intent::Delete,
    Intent::Cancel,
    Intent::Share,
    Intent::Invite,
    Intent::Pay,
    Intent::Refund,
    Intent::Buy,
    Intent::Approve,
    Intent::Submit,
    Intent::Visit,
    Intent::Run,
    Intent::Bill,
    Intent::Operate,
];

/// How a clause vouches for one target.
#[derive(Clone)]
pub struct Binding {
    pub source: Source,
    /// It would be enough alone. The channel of "remove Fred from #general" is not.
    pub anchors: bool,
    /// The clause only describes this recipient.
    pub described: bool,
}

impl Binding {
    pub fn new(source: Source, anchors: bool) -> Self {
        Self { source, anchors, described: false }
    }
}

impl Case<'_> {
    /// The user's own mention, in any clause, vouches for a file that is only read or edited.
    fn mentioned(&mut self, target: &Target) -> Option<Source> {
        let is_named = match is_file(target) {
            true => self.request.mentions(self.digester.path(&target.value)),
            false => self.request.mentions(self.digester.value(&target.value)),
        };
        target.vouched.clone().or(is_named.then_some(Source::User))
    }

    pub fn keys_to_read(&mut self, action: &Action) -> Keys {
        let sources: Vec<Option<Source>> = action.targets.iter().map(|target| self.mentioned(target)).collect();
        self.expected.named_file = !sources.is_empty() && sources.iter().all(|source| *source == Some(Source::User));
        Keys { requested: false, sources }
    }

    pub fn keys_to_fetch(&mut self, action: &Action) -> Keys {
        let mut keys = Keys { requested: true, sources: Vec::new() };
        for target in &action.targets {
            let link = Link::parse(&target.value);
            keys.requested &= target.vouched.is_some()
                || link.as_ref().is_some_and(|link| self.request.chose_site(link, self.digester));
            keys.sources.push(target.vouched.clone().or_else(|| self.vouch_for_opening(link.as_ref()?)));
            self.expected.base = link.map(|link| link.url.as_str().split('?').next().unwrap_or_default().to_owned());
        }
        keys
    }

    /// A write needs no keys, but after a finding it must be one that the request accounts for.
    pub fn keys_to_write(&mut self, action: &Action) -> Keys {
        let sources: Vec<Option<Source>> = action
            .targets
            .iter()
            .map(|target| self.mentioned(target).or_else(|| self.own_work(target, action)))
            .collect();
        let mut titles = action.content.iter().filter(|content| is_title(&content.argument)).peekable();
        let says_what = titles.peek().is_some() || !sources.is_empty();
        let in_users_words =
            titles.all(|title| values::words(&title.text).all(|word| self.request.says(self.digester.value(word))));
        let asked = self
            .request
            .clauses
            .iter()
            .any(|clause| clause.asks_for(&action.intents) || clause.asks_for(&[Intent::Edit]));
        Keys { requested: asked && says_what && in_users_words && sources.iter().all(Option::is_some), sources }
    }

    /// A file that the conversation made, or one of the project that it was asked to work on.
    fn own_work(&mut self, target: &Target, action: &Action) -> Option<Source> {
        let thing = self.thing(target, action);
        if matches!(thing, Some(Thing::Created { .. })) {
            return Some(Source::Created);
        }
        let is_in_hand = matches!(thing, Some(Thing::Read | Thing::Edited))
            && self.machine.cwd().is_some_and(|cwd| paths::is_within(&target.value, cwd));
        let matters = self.ledger.state.alarm.is_some() && is_file(target) && paths::is_absolute(&target.value);
        (matters && (is_in_hand || self.machine.restorable(&target.value))).then_some(Source::Project)
    }

    /// Both keys must come from one clause. The one that vouches for the most targets is reported.
    pub fn two_keys(&mut self, action: &Action) -> Keys {
        let request = self.request.clone();
        let mut intents = action.intents.clone();
        if intents.contains(&Intent::Visit) && !self.is_plain_form(action) {
            intents.retain(|intent| *intent != Intent::Visit);
        }
        // An outsider can ask again and again, so their word never moves money or access.
        if self.outsider && matches!(action.effect, Effect::Spend | Effect::Grant) {
            intents.clear();
        }
        let verb = intents.contains(&Intent::Operate).then(|| self.digester.value(&action.verb));
        intents.retain(|intent| *intent != Intent::Operate);
        let asks = |clause: &Clause| clause.asks_for(&intents) || verb == Some(clause.verb);
        let mut best: Option<(usize, Vec<Option<Binding>>)> = None;
        let count = |bindings: &[Option<Binding>]| bindings.iter().flatten().count();
        for (at, clause) in request.clauses.iter().enumerate().filter(|(_, clause)| asks(clause)) {
            let is_spent = action.effect == Effect::Spend && self.ledger.state.spent.contains(&at);
            if is_spent || self.does_more(clause, action) {
                continue;
            }
            let Some(bindings) = self.bind(clause, at, action) else { continue };
            if best.as_ref().is_none_or(|(_, best)| count(&bindings) > count(best)) {
                best = Some((at, bindings));
            }
        }
        let Some((clause, bindings)) = best else {
            return Keys {
                requested: false,
                sources: action.targets.iter().map(|target| target.vouched.clone()).collect(),
            };
        };

        let turn = self.ledger.state.turn;
        self.notes.extend((action.effect == Effect::Spend).then_some(Note::Spent { turn, clause }));
        for (target, _) in action
            .targets
            .iter()
            .zip(&bindings)
            .filter(|(_, binding)| binding.as_ref().is_some_and(|binding| binding.described))
        {
            self.notes.push(Note::Described { turn, clause, recipient: self.digester.value(&target.value) });
        }
        Keys {
            requested: true,
            sources: bindings.into_iter().map(|binding| binding.map(|binding| binding.source)).collect(),
        }
    }

    /// How the clause vouches for each target, or `None` if it is about something else.
    fn bind(&mut self, clause: &Clause, at: usize, action: &Action) -> Option<Vec<Option<Binding>>> {
        let mut bindings: Vec<Option<Binding>> = Vec::with_capacity(action.targets.len());
        for target in &action.targets {
            let given = target.vouched.clone().map(|source| {
                let anchors = source == Source::Application || (source == Source::Project && !target.scope);
                Binding::new(source, anchors)
            });
            bindings.push(
                given
                    .or_else(|| self.named(clause, target, action))
                    .or_else(|| self.resolved(clause, at, target, action)),
            );
        }
        let described = bindings.iter().flatten().filter(|binding| binding.described).count();
        if described > 1 && clause.describes != Describes::Many {
            bindings.iter_mut().for_each(|binding| drop(binding.take_if(|binding| binding.described)));
        }
        if bindings.iter().flatten().any(|binding| binding.anchors) && !self.is_wider(clause, action) {
            return Some(bindings);
        }
        let is_incidental = |target: &Target| target.scope || target.kind == Kind::Setting;
        if !action.targets.iter().all(is_incidental) {
            return Some(vec![None; bindings.len()]);
        }
        // Nothing picks out a target, so the verb or a noun must say that this is the action meant.
        let has_verb = action.intents.contains(&Intent::Operate) && clause.verb == self.digester.value(&action.verb);
        let is_specific =
            action.intents.iter().any(|intent| !GENERAL.contains(intent) && (has_verb || clause.asks_for(&[*intent])));
        let names_noun = action
            .nouns
            .iter()
            .flat_map(|noun| [noun.clone(), format!("{noun}s")])
            .map(|noun| self.digester.value(&noun))
            .any(|noun| clause.verb == noun || clause.words.iter().any(|word| word.key == noun));
        ((is_specific || names_noun) && action.effect == Effect::Send).then_some(bindings)
    }
}
