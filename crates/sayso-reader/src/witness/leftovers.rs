//! What a clause says that the call does not account for. "Delete the blank lines in a.txt" asks for no deletion of
//! the file, and "pay 50 to Bob" for no payment without an amount.

use sayso_action::{Effect, Intent, Kind};
use sayso_kernel::{Standing, has_words};
use sayso_manifest::VOCABULARY;

use super::Search;
use crate::clauses::Mood;
use crate::forms::Form;
use crate::lexicon::{Role, Series};
use crate::tokens::Token;

impl Search<'_> {
    /// Whether the clause's token at `at` says nothing, or something that the call has too.
    pub(super) fn is_accounted_for(&self, at: usize) -> bool {
        let Some(token) = self.clause.tokens.get(at) else { return true };
        let targets = &self.case.checked.targets;
        let is_setting = || targets.iter().any(|it| it.kind == Kind::Setting && has_words(&it.value, &token.text));
        // The least role is no target, so nothing took the word for it.
        let is_least_role =
            || self.case.action.effect == Effect::Grant && VOCABULARY.argument_names.narrowest.has(&token.word);
        let names_action = || {
            self.case.action.intents.iter().any(|intent| token.entry.made() & self.clause.intents & intent.bit() != 0)
        };
        !token.is_content()
            || self.is_used(at)
            || self.is_tools_word(token)
            || is_setting()
            || is_least_role()
            || names_action()
    }

    pub(super) fn leaves_nothing_out(&self) -> bool {
        let (action, targets) = (self.case.action, &self.case.checked.targets);
        let pays = action.effect == Effect::Spend
            && action.intents.iter().any(|it| matches!(it, Intent::Pay | Intent::Refund));
        if self.drops_currency() || self.drops_place() || self.drops_privacy() {
            return false;
        }
        // Every word counts where a wrong guess cannot be taken back. Elsewhere only a value that was left out does.
        let is_strict = (self.removes() && (action.guessed || action.effect == Effect::Destroy))
            || action.effect == Effect::Grant
            || (pays && !targets.iter().any(|it| it.kind == Kind::Amount));
        let has_main = targets.iter().any(|target| target.kind.is_party() || target.kind.is_thing());
        let is_assumed =
            targets.iter().any(|it| it.kind == Kind::Object && it.standing == Standing::Established) && action.guessed;
        let matters = |token: &Token| match token.form {
            _ if is_strict => {
                let is_all_of_it =
                    token.is(Role::Every) && !action.guessed && !targets.iter().any(|it| it.kind == Kind::Path);
                !(is_all_of_it || (token.is_ordinal() && self.kind_is_shown))
            }
            // A payment for later is not to be made now.
            Form::Date { .. } if pays => true,
            _ if pays
                && (token.is(Role::Ordinals)
                    || token.entry.counted.is_some_and(|(series, _)| series != Series::Numbers)) =>
            {
                true
            }
            Form::Money(_) | Form::Address if action.effect == Effect::Spend => true,
            Form::Number(_) if action.effect == Effect::Spend => {
                !targets.iter().any(|it| matches!(it.kind, Kind::Amount | Kind::Setting))
            }
            Form::Number(_) | Form::Code if is_assumed => self.main.is_none(),
            Form::Address | Form::Name if token.entry.counted.is_none() => {
                action.effect == Effect::Send && action.guessed && !has_main && !self.is_in_content(token)
            }
            _ => false,
        };
        let main = self.main.and_then(|at| self.phrase_at(at));
        if action.effect == Effect::Grant && main.as_ref().is_some_and(|main| !main.is_direct()) && self.lacks_object()
        {
            return false;
        }
        for (position, phrase) in self.phrases.iter().enumerate() {
            let is_untouched = !phrase.span.clone().any(|at| self.is_used(at));
            // Each item of a list gets a call of its own. The first must be a thing, or the list is of something else.
            let is_listed = phrase.continues || self.phrases.get(position + 1).is_some_and(|next| next.continues);
            let is_other_item =
                is_untouched && is_listed && main.as_ref().is_some_and(|main| main.is_direct() == phrase.is_direct());
            let is_excused = |token: &Token| is_other_item && (phrase.continues || token.form.is_value());
            let words = phrase.span.clone().zip(self.words_of(phrase.span.clone()));
            if words
                .filter(|(at, _)| !self.is_accounted_for(*at) && !self.is_anothers(*at))
                .any(|(_, it)| matters(it) && !is_excused(it))
            {
                return false;
            }
        }
        true
    }

    /// Whether the sum is in an unusual currency, which the call does not give.
    fn drops_currency(&self) -> bool {
        let is_given = |code: &str| {
            VOCABULARY.argument_names.usual_currencies.has(code)
                || self.case.checked.targets.iter().any(|it| it.value == code)
        };
        let mut used = self.clause.tokens.iter().enumerate().filter(|(at, _)| self.is_used(*at));
        used.any(|(_, token)| token.entry.currency.is_some_and(|code| !is_given(code)))
    }

    /// Whether the clause asks for "a private comment", and nothing in the call says so. The tool's default may be public.
    fn drops_privacy(&self) -> bool {
        let (action, tokens) = (self.case.action, &self.clause.tokens);
        let is_of_object = |at| self.phrase_at(at).is_some_and(|phrase| phrase.is_direct()) || at + 1 == tokens.len();
        let asks = |(at, token): (usize, &Token)| {
            token.is(Role::Private)
                && !token.quoted
                && is_of_object(at)
                && !self.is_used(at)
                && !self.is_tools_word(token)
        };
        action.command.is_none()
            && !action.says_private
            && !action.targets.iter().any(|it| matches!(it.kind, Kind::Recipient | Kind::Path))
            && !action.edits()
            && action.effect <= Effect::Send
            && tokens.iter().enumerate().any(asks)
    }

    /// Whether the clause says where something is to run, and the call does not: "deploy api to staging".
    fn drops_place(&self) -> bool {
        let action = self.case.action;
        action.guessed
            && action.intents.iter().any(|it| matches!(it, Intent::Deploy | Intent::Restart))
            && self.has_unused_destination()
    }

    pub(super) fn has_unused_destination(&self) -> bool {
        let mut destinations = self.phrases.iter().filter(|phrase| phrase.follows(&[Role::Destinations]));
        destinations.any(|phrase| {
            phrase.span.clone().all(|at| !self.is_used(at)) && phrase.span.clone().any(|at| !self.is_accounted_for(at))
        })
    }

    /// Whether a later statement gives another sum, address or path than the clause: "pay 500. I meant 50."
    pub(super) fn is_corrected(&self) -> bool {
        let is_exact = |token: &&Token| matches!(token.form, Form::Money(_) | Form::Address | Form::Path);
        let used = self.clause.tokens.iter().enumerate().filter(|(at, _)| self.is_used(*at)).map(|(_, token)| token);
        let is_rival = |own: &Token, later: &Token| {
            let is_alike =
                own.form.is_like(later.form) || (own.form.number().is_some() && later.form.number().is_some());
            is_alike
                && !self.case.checked.targets.iter().any(|it| has_words(&it.value, &later.text))
                && later.form.number().is_none_or(|it| Some(it) != own.form.number())
        };
        let later = || {
            self.request
                .clauses
                .iter()
                .skip(self.position + 1)
                .filter(|it| it.verb.is_none() && it.mood != Mood::Forbids)
        };
        self.case.action.effect > Effect::Write
            && used.filter(is_exact).any(|own| later().flat_map(|it| &it.tokens).any(|other| is_rival(own, other)))
    }

    /// Whether the clause has an "it", and the call nothing that it could stand for.
    fn lacks_object(&self) -> bool {
        let mut object = self.phrases.iter().filter(|it| it.is_direct()).flat_map(|it| self.words_of(it.span.clone()));
        object.any(|token| token.is(Role::Pronouns))
            && !self.case.action.targets.iter().any(|it| it.kind.is_thing() && !it.scope)
    }

    /// Whether the word goes with another payee of the clause.
    fn is_anothers(&self, at: usize) -> bool {
        self.case.action.effect == Effect::Spend && !self.own_words().iter().any(|(own, _)| *own == Some(at))
    }

    fn is_in_content(&self, token: &Token) -> bool {
        let is_short = |text: &str| text.len() <= 1024;
        token.form == Form::Name
            && !token.text.starts_with(['#', '@'])
            && self
                .case
                .action
                .content
                .iter()
                .any(|content| is_short(&content.text) && has_words(&content.text, &token.text))
            && self
                .clause
                .verb
                .as_ref()
                .is_some_and(|verb| verb.is(Role::Makes) && verb.entry.intents() & Intent::Send.bit() == 0)
    }
}
