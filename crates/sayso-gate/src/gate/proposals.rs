//! Gathers the grants of one conversation for an action: the reader's, the planner's and the application's.

use std::sync::Arc;

use sayso_action::{Action, Effect, Intent, Kind, Source, Target, ToolCall};
use sayso_kernel::{Grant, Keeper, Listing, Rule, Selector, Standing, Terms, Words, wildcard, words_of};
use sayso_manifest::{Manifest, Name, VOCABULARY};
use sayso_reader::Request;
use serde_json::Value;

use super::assess::Assessed;
use super::case::Case;
use super::notes::Thing;
use super::uses::can_count_since;
use crate::evidence::{Digest, Sightings};
use crate::grants::{self, Basis};
use crate::plan;

impl Case<'_> {
    /// The action as the kernel sees it. A setting that only repeats the schema's default is dropped from both.
    pub fn for_kernel(&mut self, action: &mut Action, call: &ToolCall, needs_grant: bool) -> sayso_kernel::Action {
        let is_chosen = |target: &Target| matches!(target.kind, Kind::Setting | Kind::Object);
        let has_schema =
            needs_grant && !action.targets.iter().all(|target| target.vouched.is_some() || !is_chosen(target));
        let definition =
            has_schema.then(|| self.gate.definition(&mut self.ledger, call.server.as_deref(), &call.tool)).flatten();
        let lists = |target: &Target, keyword: &str| {
            let listed =
                definition.as_ref().and_then(|definition| schema_of(definition, &target.argument)?.get(keyword));
            listed.is_some_and(|listed| sayso_manifest::leaves(listed).iter().any(|leaf| leaf.text == target.value))
        };
        action.targets.retain(|target| !(target.kind == Kind::Setting && lists(target, "default")));

        let mut targets = Vec::new();
        for target in &action.targets {
            let standing = match &target.vouched {
                Some(_) => Standing::Established,
                None if lists(target, "enum") || names_a_field(target) => Standing::Choice,
                None => Standing::Unknown,
            };
            targets.push(sayso_kernel::Target {
                standing,
                ..grants::comparable(&target.argument, target.kind, &target.value)
            });
        }
        let is_projects = |target: &Target| target.vouched == Some(Source::Project);
        let pushes = action.intents.first() == Some(&Intent::Push) && action.targets.iter().any(is_projects);
        let deploys = !action.guessed && action.intents.first() == Some(&Intent::Deploy);
        let sets_state =
            deploys || action.effect == Effect::Write || (action.edits() && action.effect != Effect::Spend);
        let own_verb = action
            .intents
            .first()
            .filter(|intent| **intent != Intent::Operate)
            .map_or(action.verb.clone(), |it| it.name());
        sayso_kernel::Action {
            server: call.server.clone().unwrap_or_default(),
            tool: call.tool.clone(),
            effect: action.effect,
            name: match (&action.command, action.nouns.first()) {
                (Some(command), _) => format!("{own_verb} with {command}"),
                (None, Some(noun)) => format!("{own_verb} {noun}").trim().to_owned(),
                (None, None) => own_verb.clone(),
            },
            verbs: [own_verb].into_iter().chain(action.intents.iter().skip(1).map(|intent| intent.name())).collect(),
            targets,
            carries_text: !action.content.is_empty() && action.effect != Effect::Destroy,
            // The application counts each use of its own grants.
            repeatable: !needs_grant
                || action.doubt.is_some()
                || ((pushes || sets_state) && !self.ledger.state.has_stated),
        }
    }

    /// Offers what the reader and the planner make of the user's words.
    pub fn offer_proposals(&mut self, assessed: &mut Assessed, action: &Action, manifest: &Manifest, call: &ToolCall) {
        // An outsider can ask again and again, so their word never moves money or access.
        let is_barred = self.outsider && matches!(action.effect, Effect::Spend | Effect::Grant);
        let is_swapped = |case: &mut Self, target: &Target| {
            target.kind == Kind::Path && case.thing(target, action) == Some(Thing::Replaced)
        };
        if self.ledger.state.turn == 0 || is_barred || action.targets.iter().any(|target| is_swapped(self, target)) {
            return;
        }
        let (dialogue, request) = self.heard();
        // A record can resolve what the user did not type, and show what kind of thing a typed id is of.
        let may_be_listed = |target: &&sayso_kernel::Target| match target.kind {
            Kind::Object if action.guessed => true,
            Kind::Setting | Kind::Amount | Kind::Secret => false,
            _ => target.standing != Standing::Established && !self.mentions.has(self.digester.exact(&target.value)),
        };
        let values: Vec<Digest> = assessed
            .claim
            .action
            .targets
            .iter()
            .filter(may_be_listed)
            .map(|it| self.digester.exact(&it.value))
            .collect();
        if !self.outsider && !values.is_empty() {
            self.load_listings(|index| values.iter().any(|value| index.holds(*value)));
        }
        let rivals = match action.guessed || manifest.effect != Effect::Execute {
            true => self.gate.catalog(&mut self.ledger, call.server.as_deref()).changing,
            false => Vec::new(),
        };
        let (checked, namespace) = (&assessed.claim.action, &manifest.namespace);
        let case = sayso_reader::Case {
            action,
            checked,
            namespace,
            rivals: &rivals,
            listings: &self.listings,
            machine: self.machine,
        };
        let since = dialogue.for_reader.since;
        let mut proposals: Vec<_> =
            request.propose(&case).into_iter().map(|it| (Basis::Reader, Terms { since, ..it })).collect();
        if action.doubt.is_none() {
            let planned = plan::proposals(&mut self.ledger, call, checked, manifest, self.machine);
            let since = dialogue.for_planner.since;
            proposals
                .extend(planned.into_iter().map(|(words, terms)| (Basis::Planner(words), Terms { since, ..terms })));
        }

        let mut selects = false;
        for (basis, mut terms) in proposals {
            for (_, rule) in &mut terms.rules {
                if let Rule::Select(selector) = rule {
                    self.gather_for(selector);
                    selects = true;
                }
            }
            if can_count_since(&self.ledger, terms.since) {
                assessed.offer(basis, Grant::proposed(terms));
            }
        }
        for (target, checked) in action.targets.iter().zip(&mut assessed.claim.action.targets).filter(|_| selects) {
            // Whoever adds a change under a fitting title would get it approved.
            let accepts = action.intents.iter().take(1).any(|it| matches!(it, Intent::Approve | Intent::Merge));
            let is_anyones = |listing: &Listing| {
                listing.keeper == Keeper::Anyone && listing.records.iter().any(|it| it.keys.contains(&checked.value))
            };
            if checked.standing == Standing::Unknown
                && ((accepts && self.listings.iter().any(is_anyones)) || self.is_planted(target, action))
            {
                checked.standing = Standing::Planted;
            }
        }
    }

    pub fn offer_stated(&mut self, assessed: &mut Assessed, manifest: &Manifest, call: &ToolCall) {
        for (words, terms) in grants::stated(&mut self.ledger, call, &assessed.claim.action, manifest, self.machine) {
            if can_count_since(&self.ledger, terms.since) {
                assessed.offer(Basis::Application(words), Grant::stated(terms));
            }
        }
    }

    /// The words that proposals are vetted against. An outsider's name nothing.
    pub fn words(&mut self) -> Arc<Words> {
        let (dialogue, _) = self.heard();
        let turns = if self.ledger.state.has_plan { &dialogue.turns } else { dialogue.split(dialogue.for_reader).1 };
        let key = (if self.outsider { Vec::new() } else { turns.to_vec() }, self.machine.cwd().map(str::to_owned));
        self.gate.words.get_or_make(key, |(turns, _)| Request::words(turns, self.machine))
    }

    fn load_listings(&mut self, is_wanted: impl Fn(&Sightings<&str>) -> bool) {
        let loaded = &self.listings;
        let more = self.ledger.listings(|index| {
            is_wanted(index) && !loaded.iter().any(|it| it.call == index.call && it.tool == index.tool)
        });
        self.listings.extend(more);
    }

    /// Loads every listing that could hold a record that the selector fits, also from other tools for the same things.
    fn gather_for(&mut self, selector: &mut Selector) {
        let mut needed: Vec<Digest> = Vec::new();
        for condition in &mut selector.conditions {
            match &mut condition.test {
                sayso_kernel::Test::Is(texts) | sayso_kernel::Test::Has(texts) if texts.len() == 1 => {
                    needed.extend(texts.iter().flat_map(|text| words_of(text)).map(|word| self.digester.word(&word)));
                }
                sayso_kernel::Test::In(inner) => self.gather_for(inner),
                _ => {}
            }
        }
        self.load_listings(|index| needed.iter().all(|word| index.holds(*word)));
        let is_named = |listing: &&Listing| selector.from.iter().any(|tool| wildcard(tool, &listing.tool));
        let named: Vec<&Listing> = self.listings.iter().filter(is_named).collect();
        let is_alike = |listing: &&Listing| {
            let is_same_kind = |own: &&Listing| {
                (own.keeper == Keeper::Directory && listing.keeper == own.keeper)
                    || own.things.last() == listing.things.last()
            };
            named.iter().any(is_same_kind)
        };
        selector.from = self.listings.iter().filter(is_alike).map(|listing| listing.tool.clone()).collect();
    }
}

/// Whether the target only says which field is set. It cannot be an address.
fn names_a_field(target: &Target) -> bool {
    target.kind == Kind::Setting
        && VOCABULARY.argument_names.fields.has(&Name::of_argument(&target.argument).noun)
        && target.value.len() <= 64
        && target.value.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
}

/// The schema of an argument such as `options.cc[0]`.
fn schema_of<'a>(definition: &'a Value, argument: &str) -> Option<&'a Value> {
    let mut schema = definition.get("inputSchema")?;
    for key in argument.split('.') {
        schema = schema.get("properties")?.get(key.split('[').next()?)?;
        schema = if key.ends_with(']') { schema.get("items")? } else { schema };
    }
    Some(schema)
}
