//! What a call's arguments show of its effect, beyond what its tool's manifest says. They can only raise it.

use sayso_action::{Effect, Intent, name_words};
use serde_json::Value;

use crate::{Author, Leaf, Manifest, Name, Part, VOCABULARY, is_served_folder, leaves, parts, sql, usual_intents};

/// A call's effect once its arguments are seen, and each value's part.
pub struct Shape<'a> {
    pub effect: Effect,
    pub intents: Vec<Intent>,
    /// The tool's verb, or the one that an argument chose.
    pub verb: String,
    pub leaves: Vec<(Leaf<'a>, Part)>,
}

pub fn shape<'a>(manifest: &Manifest, arguments: &'a Value) -> Shape<'a> {
    let mut leaves = leaves(arguments);
    // To set a field to nothing is a change too.
    let edits = manifest.intents.first() == Some(&Intent::Edit);
    leaves.retain(|leaf| {
        let is_empty = matches!(leaf.text.trim(), "" | "None");
        !is_empty
            || leaf.named_part() == Some(Part::Content)
            || (edits && leaf.text.is_empty() && leaf.named_part().is_none())
    });
    let stated: Vec<Option<Part>> =
        leaves.iter().map(|leaf| leaf.stated_part(manifest).or_else(|| program_part(leaf, manifest))).collect();

    let (effect, intents, verb) = (manifest.effect, manifest.intents.clone(), manifest.verb.clone());
    let mut shape = Shape { effect, intents, verb, leaves: Vec::new() };
    for leaf in &leaves {
        shape.choose(leaf, manifest);
    }
    if manifest.author != Author::User {
        shape.raise_by_state(&leaves, manifest);
    }
    if manifest.author == Author::Guess {
        shape.raise_by_parts(&leaves, &stated, manifest);
    }
    let parts = leaves.into_iter().zip(stated).map(|(leaf, stated)| {
        let part = stated.unwrap_or_else(|| parts::part(&leaf, &shape, manifest));
        (leaf, part)
    });
    shape.leaves = parts.collect();
    parts::adjust(&mut shape);
    shape
}

/// Whether the value is shell or SQL.
fn program_part(leaf: &Leaf<'_>, manifest: &Manifest) -> Option<Part> {
    let (names, kinds, key) = (&VOCABULARY.argument_names, &VOCABULARY.kinds, leaf.name().noun.as_str());
    let runs = manifest.effect == Effect::Execute || (manifest.effect == Effect::Unknown && leaf.text.contains(' '));
    let queries_database = || {
        (kinds.databases.has(&manifest.verb) || kinds.databases.any(&manifest.nouns()))
            && !kinds.own.any(&manifest.nouns())
    };
    let is_statement = || sql::is_statement(&leaf.text) || (queries_database() && sql::may_change_data(&leaf.text));
    if names.sql.has(key) || (names.queries.has(key) && (manifest.effect == Effect::Execute || is_statement())) {
        Some(Part::Sql)
    } else {
        let may_run = manifest.author == Author::Guess && manifest.effect <= Effect::Write;
        (names.shell.has(key) && (runs || may_run && leaf.text.contains(' '))).then_some(Part::Shell)
    }
}

impl Shape<'_> {
    pub fn edits(&self) -> bool {
        self.intents.first() == Some(&Intent::Edit)
    }

    fn turn_into(&mut self, effect: Effect, intents: &[Intent]) {
        // The verb of a read or a private write does not ask for what the arguments made of it.
        if self.effect <= Effect::Write && !intents.starts_with(&self.intents) || self.intents.is_empty() {
            self.verb.clear();
        }
        (self.effect, self.intents) = (effect, intents.to_vec());
    }

    /// Follows an argument that says which of several things the tool does.
    fn choose(&mut self, leaf: &Leaf<'_>, manifest: &Manifest) {
        if let Some(effects) = manifest.when.get(&leaf.path) {
            let chosen = effects.iter().find(|(value, _)| value.eq_ignore_ascii_case(leaf.text.trim()));
            if let Some((_, effect)) = chosen.filter(|(_, effect)| **effect != self.effect) {
                self.turn_into(*effect, usual_intents(*effect));
                self.verb.clear();
            }
            return;
        }
        let (names, name) = (&VOCABULARY.argument_names, leaf.name());
        let mut words = match leaf.flag {
            Some(true) => name.words.clone(),
            None if leaf.keys.len() == 1 && names.actions.has(&name.noun) && !leaf.text.contains(' ') => {
                name_words(&leaf.text)
            }
            // The model's own name for a button can only raise the risk.
            None if manifest.on_page && names.buttons.has(&name.noun) => name_words(&leaf.text),
            _ => return,
        };
        if leaf.flag.is_some() {
            let is_courtesy = words.len() > 1 && words.iter().all(|word| names.courtesies.has(word));
            let first =
                words.first().filter(|word| self.effect == Effect::Read && !VOCABULARY.also_nouns.has(word)).cloned();
            words.retain(|word| (VOCABULARY.never_nouns.has(word) || Some(word) == first.as_ref()) && !is_courtesy);
        } else if !manifest.on_page {
            // The `comments` of `get_comments` is no verb.
            let first = words.first().cloned();
            words.retain(|word| Some(word) == first.as_ref() || !VOCABULARY.also_nouns.has(word));
        }
        let verbs = words.iter().filter_map(|word| Some((word, VOCABULARY.verb(word)?)));
        let Some((verb, meaning)) = verbs.max_by_key(|(_, meaning)| meaning.effect) else { return };
        // What an argument does to a tool that nobody knows could be done to anything.
        let effect = if meaning.effect == Effect::Write { Effect::Send } else { meaning.effect };
        let classifies =
            manifest.author == Author::Guess && self.effect == Effect::Unknown && effect.is_consequential();
        if (meaning.effect > self.effect && meaning.effect >= Effect::Write) || classifies {
            self.turn_into(effect, &meaning.intents);
            self.verb.clone_from(verb);
        }
    }

    /// An edit can trash or publish its object.
    fn raise_by_state(&mut self, leaves: &[Leaf<'_>], manifest: &Manifest) {
        let names = &VOCABULARY.argument_names;
        let states = |leaf: &Leaf<'_>| match leaf.flag {
            Some(true) => leaf.name().words.clone(),
            None if names.states.has(&leaf.name().noun) && !names.removals.any(&leaf.name().words) => {
                name_words(&leaf.text)
            }
            _ => Vec::new(),
        };
        let paths = || leaves.iter().filter(|leaf| leaf.named_part() == Some(Part::Path));
        let is_served = |leaf: &Leaf<'_>| is_served_folder(&leaf.text);
        let moves_to_public =
            VOCABULARY.kinds.transports.has(&manifest.verb) && paths().any(is_served) && !paths().all(is_served);
        if self.effect != Effect::Write {
            // "Close it" asks for an edit that sets the state to `closed`.
            if self.intents == [Intent::Edit] && leaves.iter().any(|leaf| names.ended.any(&states(leaf))) {
                self.intents.push(Intent::Cancel);
            }
        } else if leaves.iter().any(|leaf| names.discarded.any(&states(leaf))) {
            self.turn_into(Effect::Destroy, &[Intent::Cancel, Intent::Delete]);
        } else if moves_to_public || leaves.iter().any(|leaf| names.exposing.any(&states(leaf))) {
            self.turn_into(Effect::Grant, &[Intent::Share]);
        }
    }

    /// A read with an argument that sends, pays or writes is no read, and a change that reaches someone is not private.
    fn raise_by_parts(&mut self, leaves: &[Leaf<'_>], stated: &[Option<Part>], manifest: &Manifest) {
        let (names, kinds) = (&VOCABULARY.argument_names, &VOCABULARY.kinds);
        let values = || leaves.iter().zip(stated).filter(|(leaf, _)| leaf.flag.is_none());
        let part_of = |(leaf, stated): (&Leaf<'_>, &Option<Part>)| {
            stated.or_else(|| leaf.named_part()).filter(|part| *part != Part::Path).or_else(|| leaf.shown_part())
        };
        let has = |part: Part| values().any(|value| part_of(value) == Some(part));
        let has_name = |list: &crate::vocabulary::Words| {
            values()
                .any(|(leaf, stated)| stated.is_none() && leaf.keys.iter().any(|key| list.any(&Name::of(key).words)))
        };
        let changes = |(leaf, stated): (&Leaf<'_>, &Option<Part>)| {
            let is_code = !manifest.filters() && leaf.text.contains('(') && leaf.text.contains(['_', '\'', '"', ';']);
            stated.is_none()
                && (leaf.keys.iter().any(|key| names.changing.has(&key.to_lowercase()))
                    || (is_code && kinds.transforms.has(&manifest.verb)))
        };
        let is_shared = |(leaf, stated): (&Leaf<'_>, &Option<Part>)| {
            part_of((leaf, stated)) == Some(Part::Scope) && !names.own_scopes.has(&leaf.text)
        };
        let is_account = kinds.accounts.has(&manifest.noun);
        let fetches = kinds.downloads.has(&manifest.verb);
        match self.effect {
            Effect::Read | Effect::Fetch if has(Part::Url) && has_name(&names.carriers) => {
                self.turn_into(Effect::Send, &[Intent::Send, Intent::Submit]);
            }
            Effect::Read if leaves.iter().any(|leaf| is_delivery(leaf, manifest)) => {
                self.turn_into(Effect::Send, usual_intents(Effect::Send));
            }
            Effect::Read | Effect::Fetch if values().any(changes) => self.turn_into(Effect::Unknown, &[]),
            Effect::Read if has(Part::Url) => self.effect = Effect::Fetch,
            Effect::Fetch if !has(Part::Url) => self.effect = Effect::Unknown,
            Effect::Write | Effect::Send
                if has(Part::Amount) && (has(Part::Recipient) || kinds.hands_over.has(&self.verb)) =>
            {
                let is_moved =
                    self.intents.first().is_some_and(|intent| matches!(intent, Intent::Send | Intent::Create));
                self.effect = Effect::Spend;
                if is_moved {
                    self.intents = vec![Intent::Pay, Intent::Refund];
                }
            }
            Effect::Write | Effect::Send
                if self.edits() && (has(Part::Secret) || is_account && has(Part::Recipient)) =>
            {
                self.effect = Effect::Grant;
            }
            Effect::Write if kinds.private.any(&manifest.nouns()) || kinds.private.has(&manifest.verb) => {}
            Effect::Write if has(Part::Recipient) || values().any(is_shared) || (has(Part::Url) && !fetches) => {
                self.effect = Effect::Send;
            }
            _ => {}
        }
    }
}

/// Whether this is an address that a read hands its result to: `email_to`, unlike `assigned_to`.
fn is_delivery(leaf: &Leaf<'_>, manifest: &Manifest) -> bool {
    let names = &VOCABULARY.argument_names;
    let delivers = |key: &&str| {
        let words = Name::of(key).words;
        let (last, before) = (words.last(), words.iter().rev().nth(1));
        let sends = |word: &String, is_verb: bool| {
            (is_verb || !VOCABULARY.also_nouns.has(word))
                && VOCABULARY.verb(word).is_some_and(|meaning| meaning.effect.is_consequential())
        };
        match before.filter(|_| last.is_some_and(|last| VOCABULARY.kinds.prepositions.has(last))) {
            Some(verb) => !names.past_actions.has(verb) && (sends(verb, true) || !verb.ends_with("ed")),
            None => {
                words.iter().any(|word| sends(word, false)) || (!manifest.filters() && names.addressees.any(&words))
            }
        }
    };
    leaf.shown_part() == Some(Part::Recipient) && leaf.keys.iter().any(delivers)
}
