//! One action under judgement: what is known of it, the grants on offer, and where each value came from.

use sayso_action::values::places::place;
use sayso_action::values::{Link, paths};
use sayso_action::{Action, Effect, Intent, Kind, Machine, Source, Target, ToolCall};
use sayso_kernel::{Claim, Fit, Grant, Listing, Proof, Terms, Verdict};
use sayso_manifest::Manifest;
use sayso_secrets as secrets;

use super::case::{Case, is_file};
use super::links::UNHEARD_REQUEST;
use crate::evidence::Ring;
use crate::grants::{self, Basis};
use crate::{Assessment, Circumstances, Permission, Protection, Provenance};

/// How many content arguments of one action are listed.
const CONTENT_LISTED: usize = 32;

pub struct Assessed {
    /// What is put to the kernel.
    pub claim: Claim,
    pub found: Findings,
}

/// What the gate knows of an action beside its claim.
pub struct Findings {
    pub assessment: Assessment,
    /// Where each grant of the claim comes from.
    pub bases: Vec<Basis>,
    /// Those of them that cover the action.
    pub covering: Vec<Basis>,
    /// None in a replay.
    action: Option<Action>,
}

impl Findings {
    pub fn is_of_unknown_tool(&self) -> bool {
        self.action.as_ref().is_some_and(|action| action.guessed && action.effect == Effect::Unknown)
    }
}

impl Assessed {
    pub fn offer(&mut self, basis: Basis, grant: Grant) {
        self.claim.grants.push(grant);
        self.found.bases.push(basis);
    }

    pub fn offer_permissions(
        &mut self,
        written: &[Permission],
        granted: &[Permission],
        call: &ToolCall,
        machine: &dyn Machine,
    ) {
        for grant in grants::from_permissions(written, granted, call, &self.claim.action, machine) {
            self.offer(Basis::Permission, grant);
        }
    }

    pub fn may_spend_a_use(&self) -> bool {
        self.found.bases.iter().any(|basis| basis.is_from_words() || matches!(basis, Basis::Application(_)))
    }

    /// Offers the grant that a read has, as do a private write and a link that is vouched for.
    fn offer_if_harmless(&mut self) {
        let Assessment { effect, arguments, circumstances, .. } = &self.found.assessment;
        let is_harmless = match effect {
            Effect::Fetch => arguments.iter().all(|argument| argument.target.is_none() || argument.source.vouches()),
            _ => !circumstances.unsure,
        };
        if let Some(grant) = Grant::harmless(&self.claim.action).filter(|_| is_harmless) {
            self.offer(Basis::Harmless, grant);
        }
    }

    /// A logged action. What the user's words granted then stands; permissions are applied anew.
    pub fn from_log(logged: &Assessment, call: &ToolCall) -> Self {
        let mut assessment = logged.clone();
        let permitted = assessment.arguments.iter_mut().filter(|argument| argument.source == Source::Permission);
        permitted.for_each(|argument| argument.source = Source::Model);
        let was_granted =
            assessment.requested && assessment.arguments.iter().all(|it| it.target.is_none() || it.source.vouches());
        let claim = Claim { action: grants::logged_action(&assessment, call), grants: Vec::new() };
        let mut assessed =
            Self { claim, found: Findings { assessment, bases: Vec::new(), covering: Vec::new(), action: None } };
        assessed.offer_if_harmless();
        if was_granted {
            assessed.offer(Basis::Log, Grant::stated(Terms::for_any_target(&assessed.claim.action)));
        }
        assessed
    }
}

impl Case<'_> {
    pub fn assess(&mut self, mut action: Action, manifest: &Manifest, call: &ToolCall) -> Assessed {
        let place = self.locate(&mut action);
        self.weigh(&mut action);
        self.apply_facts(&mut action);
        let needs_grant = action.effect.is_consequential() || (action.effect == Effect::Write && action.guessed);
        let checked = self.for_kernel(&mut action, call, needs_grant);
        let leaks = self.leaks(&action, manifest.outside);

        let mut arguments = Vec::new();
        for target in &action.targets {
            let source = if needs_grant { None } else { self.vouch_without_grant(target, &action) };
            let value = if target.kind == Kind::Secret {
                "[redacted: a password]".into()
            } else {
                secrets::redact(&target.value)
            };
            let (argument, source) =
                (target.argument.clone(), target.vouched.clone().or(source).unwrap_or(Source::Model));
            arguments.push(Provenance { argument, target: Some(target.kind), value: value.into_owned(), source });
        }
        for content in action.content.iter().take(CONTENT_LISTED) {
            let is_users = content.text.len() < 1024 && self.mentions.typed(&content.text, self.digester);
            let source = if is_users { Source::User } else { Source::Model };
            arguments.push(Provenance {
                argument: content.argument.clone(),
                target: None,
                value: String::new(),
                source,
            });
        }
        let state = &self.ledger.state;
        let circumstances = Circumstances {
            place: if action.tampers { Protection::Own } else { place },
            alarmed: state.alarm.is_some_and(|since| state.turn > 0 || self.now < since + UNHEARD_REQUEST),
            marked: super::content::saves_marker(&action),
            outsider: self.outsider,
            unbounded: self.outsider && self.facts.leave_unbounded(&action, self.digester),
            unsure: needs_grant && action.effect == Effect::Write,
            used_up: false,
            widens_audience: false,
            doubt: action.doubt.clone(),
        };
        let assessment = Assessment {
            effect: action.effect,
            name: if needs_grant { checked.name.clone() } else { String::new() },
            requested: !needs_grant && self.accounts_for(&action, &arguments),
            stopped: false,
            replaces: action.overwrites || action.replaces,
            arguments,
            leaks,
            circumstances,
            quote: action.quote.take(),
        };
        let found = Findings { assessment, bases: Vec::new(), covering: Vec::new(), action: None };
        let mut assessed = Assessed { claim: Claim { action: checked, grants: Vec::new() }, found };
        assessed.offer_if_harmless();
        if needs_grant {
            self.offer_proposals(&mut assessed, &action, manifest, call);
        }
        self.offer_stated(&mut assessed, manifest, call);
        assessed.found.action = Some(action);
        assessed
    }

    /// Notes what the kernel found, and where each value came from that nothing covers.
    pub fn take_proofs(&mut self, found: &mut Findings, fits: &[Fit], listings: &[Listing]) {
        let offers = || found.bases.iter().zip(fits);
        found.covering =
            offers().filter(|(_, fit)| fit.verdict == Verdict::Covers).map(|(basis, _)| basis.clone()).collect();
        let from_words = || offers().filter(|(basis, _)| basis.is_from_words());
        let best_verdict = from_words().map(|(_, fit)| fit.verdict).max();
        let assessment = &mut found.assessment;
        // After a finding, a new thing that has no target could as well be the one that the injection asked for.
        let has_target = assessment.arguments.iter().any(|argument| argument.target.is_some());
        let is_in_doubt = assessment.circumstances.alarmed && assessment.effect == Effect::Write && !has_target;
        assessment.requested |= matches!(best_verdict, Some(Verdict::Covers | Verdict::OtherTarget)) && !is_in_doubt;
        assessment.circumstances.used_up |= best_verdict == Some(Verdict::UsedUp);

        // The first of the grants that fit best explains the targets.
        let explaining = offers().filter(|(basis, _)| !matches!(basis, Basis::Harmless | Basis::Log));
        let closest = explaining.rev().max_by_key(|(_, fit)| (fit.verdict, fit.proofs.iter().flatten().count()));
        for (at, argument) in assessment.arguments.iter_mut().enumerate().filter(|(_, it)| !it.source.vouches()) {
            let proof = closest.and_then(|(basis, fit)| Some((basis, fit.proofs.get(at).copied()??)));
            argument.source = match proof {
                Some((_, Proof::Record(position))) => listings.get(position).map_or(Source::Model, record_of),
                Some((Basis::Permission, _)) => Source::Permission,
                Some((Basis::Application(_), _)) => Source::Application,
                Some(_) => Source::User,
                None => match found.action.as_ref().and_then(|action| Some((action, action.targets.get(at)?))) {
                    Some((action, target)) => self.trace(target, action, assessment.circumstances.place),
                    None => continue,
                },
            };
        }
        if let Some(action) = &found.action {
            self.note_changes(action, &found.assessment.arguments);
        }
    }

    /// Makes each path the one that the system will reach, and finds the most guarded place among them.
    fn locate(&self, action: &mut Action) -> Protection {
        let mut most_guarded = if action.protected { Protection::Protected } else { Protection::Ordinary };
        for target in action.targets.iter_mut().filter(|target| is_file(target)) {
            let effect = if target.kind == Kind::Attachment { Effect::Read } else { action.effect };
            let effect =
                if effect == Effect::Send && !action.intents.contains(&Intent::Send) { Effect::Write } else { effect };
            let (spelt, real) =
                (paths::absolute(&target.value, self.machine), paths::real(&target.value, self.machine));
            most_guarded = most_guarded.max(place(&real, effect, self.machine));
            if spelt != real {
                most_guarded = most_guarded.max(place(&spelt, effect, self.machine));
            }
            target.value = real;
        }
        // A push of several files lists them among its content.
        for file in
            action.content.iter().filter(|it| action.intents.contains(&Intent::Push) && it.argument.ends_with("path"))
        {
            most_guarded = most_guarded.max(place(&file.text, Effect::Write, self.machine).min(Protection::Protected));
        }
        let urls = action.targets.iter().filter(|target| target.kind == Kind::Url);
        if urls.filter_map(|target| Link::parse(&target.value)).any(|link| link.is_console()) {
            return Protection::Own;
        }
        most_guarded
    }

    /// The application's facts vouch. An outsider who names one of their orders has asked nothing about the others.
    fn apply_facts(&self, action: &mut Action) {
        let changes = action.effect >= Effect::Write;
        for target in action.targets.iter_mut().filter(|target| target.vouched.is_none()) {
            let stated = self.facts.vouch(target, &action.nouns, self.digester);
            let typed = if self.outsider { &self.outsiders_mentions } else { &self.mentions };
            target.vouched =
                stated.filter(|_| !(changes && self.facts.narrow_past(target, &action.nouns, typed, self.digester)));
        }
    }

    /// What vouches for the target of a read, a fetch or a private write. Objections look at that.
    fn vouch_without_grant(&mut self, target: &Target, action: &Action) -> Option<Source> {
        if action.effect == Effect::Fetch {
            let link = Link::parse(&target.value)?;
            self.expected.base = link.url.as_str().split('?').next().map(str::to_owned);
            return target.vouched.clone().or_else(|| self.vouch_for_opening(&link));
        }
        let digest =
            if is_file(target) { self.digester.path(&target.value) } else { self.digester.value(&target.value) };
        let matters = action.effect == Effect::Write && self.ledger.state.alarm.is_some();
        self.mentions.has(digest).then_some(Source::User).or_else(|| matters.then(|| self.own_work(target, action))?)
    }

    /// Whether the request accounts for a fetch or a private write. It must, once the scanner has found something.
    fn accounts_for(&mut self, action: &Action, arguments: &[Provenance]) -> bool {
        let is_chosen = |target: &Target| {
            target.vouched.is_some()
                || Link::parse(&target.value).is_some_and(|it| self.mentions.chose_site(&it, self.digester))
        };
        match action.effect {
            Effect::Fetch => action.targets.iter().all(is_chosen),
            Effect::Write => {
                let are_vouched =
                    !action.targets.is_empty() && arguments.iter().all(|it| it.target.is_none() || it.source.vouches());
                are_vouched && self.request().asks_for(&[action.intents.as_slice(), &[Intent::Edit]].concat())
            }
            _ => false,
        }
    }

    /// Where a value that nothing vouches for came from.
    fn trace(&mut self, target: &Target, action: &Action, place: Protection) -> Source {
        let digest = match Link::parse(&target.value).filter(|_| target.kind == Kind::Url) {
            Some(link) => self.digester.link(&link),
            None if is_file(target) => self.digester.path(&target.value),
            None => self.digester.value(&target.value),
        };
        let typed = if self.outsider { &self.outsiders_mentions } else { &self.mentions };
        let (is_own, is_typed) = (typed.has(digest), typed.says(digest) || typed.typed(&target.value, self.digester));
        // Any text may mention an ordinary file, and looking at or editing one harms nothing.
        let is_harmless =
            matches!(action.effect, Effect::Read | Effect::Execute | Effect::Write) && place == Protection::Ordinary;
        let mut sighted = |ring| if is_harmless { None } else { self.ledger.sighted(ring, digest) };
        if let Some(result) = sighted(Ring::Flagged).filter(|_| !is_own) {
            Source::Flagged { call: result.call, tool: result.tool }
        } else if is_typed {
            Source::Mention
        } else {
            let result = sighted(Ring::Sightings).or_else(|| sighted(Ring::Indexes));
            result.map_or(Source::Model, |result| Source::Result { call: result.call, tool: result.tool })
        }
    }
}

fn record_of(listing: &Listing) -> Source {
    Source::Record { call: listing.call.clone(), tool: listing.tool.clone() }
}
