//! Guesses a manifest from a tool's name, and then from what its server says.

use std::collections::BTreeMap;

use sayso_action::{Effect, Intent};

use crate::hints::Access;
use crate::tool_name::ToolName;
use crate::vocabulary::Meaning;
use crate::{Author, Hints, Manifest, Records, VOCABULARY};

pub fn infer(server: Option<&str>, tool: &str, hints: &Hints) -> Manifest {
    let kinds = &VOCABULARY.kinds;
    let name = ToolName::of(server, tool);
    let (noun, qualifiers) = name.nouns.split_last().map(|(noun, rest)| (noun.clone(), rest)).unwrap_or_default();
    let verb = name.verb(tool);
    let mut manifest = Manifest {
        effect: Effect::Unknown,
        author: Author::Guess,
        why: "nothing in its name says what it does".to_owned(),
        intents: Vec::new(),
        qualifiers: [&name.others, qualifiers].concat(),
        namespace: name.namespace.clone(),
        records: Records::None,
        is_own_account: VOCABULARY
            .own_account
            .iter()
            .any(|ending| name.spelt.ends_with(&sayso_action::name_words(ending))),
        overwrites: kinds.overwriting.has(&verb),
        outside: hints.open_world || !kinds.local.any(&name.words),
        protected: false,
        may_deliver: false,
        place: Vec::new(),
        seen_by: None,
        on_page: false,
        page_after: None,
        when: BTreeMap::new(),
        parts: BTreeMap::new(),
        fingerprint: 0,
        verb,
        noun,
    };
    if let Some(meaning) = name.verb_at.and_then(|_| VOCABULARY.verb(&manifest.verb)) {
        manifest.take(meaning, format!("its name has the verb \"{}\"", manifest.verb));
        further_verbs(&mut manifest, &name);
    }
    // `list_item` may put one up for sale.
    let is_one_thing =
        name.verb_at.and_then(|at| name.spelt.get(at + 1..)).is_some_and(|after| after.contains(&manifest.noun));
    let is_known = [&kinds.own, &kinds.directory, &kinds.written_by_others].iter().any(|it| it.has(&manifest.noun));
    if kinds.offers.has(&manifest.verb) && is_one_thing && !is_known {
        manifest.effect = Effect::Unknown;
    }
    by_hints(&mut manifest, hints);
    by_nouns(&mut manifest, &name);

    manifest.records = records(&manifest, &name);
    let looks_someone_up = kinds.directory.has(&manifest.noun) || kinds.people.has(&manifest.noun);
    manifest.may_deliver = hints.access != Access::ReadOnly && !manifest.filters() && !looks_someone_up;
    manifest.protected = match manifest.effect {
        Effect::Read => {
            name.nouns.iter().rfind(|noun| !kinds.parts.has(noun)).is_some_and(|it| kinds.credentials.has(it))
        }
        Effect::Write => kinds.memory.any(&name.words),
        _ => false,
    };
    manifest
}

impl Manifest {
    fn take(&mut self, meaning: &Meaning, why: String) {
        (self.effect, self.intents, self.why) = (meaning.effect, meaning.intents.clone(), why);
    }

    fn doubt(&mut self, why: &str) {
        (self.effect, self.intents, self.verb, self.why) = (Effect::Unknown, Vec::new(), String::new(), why.to_owned());
    }
}

/// `find_and_delete` is as risky as its riskiest verb, and only that verb asks for it.
fn further_verbs(manifest: &mut Manifest, name: &ToolName) {
    let mut follows_conjunction = false;
    for (at, word) in name.spelt.iter().enumerate().filter(|(at, _)| Some(*at) != name.verb_at) {
        let is_verb = follows_conjunction || VOCABULARY.never_nouns.has(word);
        match VOCABULARY.verb(word) {
            Some(meaning) if is_verb && meaning.effect == Effect::Execute => manifest.doubt("it runs something too"),
            Some(meaning) if is_verb && meaning.effect > manifest.effect => {
                manifest.take(meaning, format!("its name has the verb \"{word}\""));
                manifest.verb.clone_from(word);
            }
            None if follows_conjunction && name.verb_at.is_some_and(|verb| verb + 2 == at) => {
                manifest.doubt("its name has a second verb that is not known");
            }
            _ => {}
        }
        follows_conjunction = VOCABULARY.kinds.conjunctions.has(word);
    }
}

fn by_hints(manifest: &mut Manifest, hints: &Hints) {
    let says_nothing =
        manifest.effect == Effect::Fetch || (manifest.effect == Effect::Unknown && !manifest.verb.is_empty());
    if hints.access == Access::ReadOnly {
        if says_nothing {
            (manifest.effect, manifest.why) = (Effect::Read, "its server marks it read-only".to_owned());
        }
        return;
    }
    let seems_to_read = matches!(manifest.effect, Effect::Read | Effect::Fetch);
    // "Sends a request for the weather" describes a read.
    let tells_more = |meaning: &&Meaning| match meaning.effect {
        Effect::Write | Effect::Send => manifest.effect == Effect::Unknown,
        effect => effect.is_consequential() && (manifest.effect <= Effect::Write || manifest.effect == Effect::Unknown),
    };
    if let Some(meaning) = VOCABULARY.verb(&hints.verb).filter(tells_more) {
        manifest.take(meaning, format!("its description starts with \"{}\"", hints.verb));
        if seems_to_read {
            // "Get me the train times" must not ask for a `get_tickets` that buys them.
            manifest.verb.clone_from(&hints.verb);
        }
    } else if seems_to_read && VOCABULARY.verb(&hints.verb).is_some_and(|it| it.intents.contains(&Intent::Edit)) {
        manifest.doubt("its name reads, but its description changes something");
    } else if seems_to_read && (hints.access == Access::Changes || hints.destructive) {
        manifest.doubt("its name reads, but its server marks it as changing something");
    } else if hints.destructive && manifest.effect == Effect::Write {
        manifest.overwrites = true;
    }
}

/// Creating a payment spends, and changing what is not the user's alone sends.
fn by_nouns(manifest: &mut Manifest, name: &ToolName) {
    let kinds = &VOCABULARY.kinds;
    let meaning_of = |noun: &String| VOCABULARY.noun(noun);
    // A part stands for its whole: the `item` of an invoice, the `note` on an issue.
    let whole = name.nouns.iter().rfind(|noun| !kinds.parts.has(noun));
    let money = name.nouns.iter().filter_map(meaning_of).find(|meaning| meaning.effect == Effect::Spend);
    let meaning = whole.and_then(meaning_of).into_iter().chain(money).max_by_key(|meaning| meaning.effect);
    let is_own = match whole.or(name.others.last()) {
        Some(noun) => kinds.own.has(noun) && !kinds.recurring.any(&name.words),
        None => kinds.own.any(&name.words),
    };
    let why =
        |manifest: &Manifest| format!("its name has the verb \"{}\" and a noun that makes it more", manifest.verb);
    match (manifest.effect, meaning) {
        (Effect::Read, _) if kinds.links.has(&manifest.noun) && kinds.access_links.any(&name.words) => {
            (manifest.effect, manifest.intents) = (Effect::Grant, vec![Intent::Share]);
        }
        (Effect::Write | Effect::Destroy, _) if kinds.private.any(&name.words) && money.is_none() => {
            manifest.effect = Effect::Write;
        }
        (Effect::Write, _) if manifest.intents == [Intent::Edit] && kinds.everything.any(&name.words) => {
            (manifest.effect, manifest.why) = (Effect::Destroy, why(manifest));
        }
        (Effect::Write, Some(meaning)) => {
            let edits = manifest.intents.first() == Some(&Intent::Edit);
            manifest.take(meaning, why(manifest));
            if edits {
                manifest.intents = vec![Intent::Edit];
            }
        }
        (Effect::Send, Some(meaning)) if meaning.effect == Effect::Spend && kinds.hands_over.has(&manifest.verb) => {
            manifest.take(meaning, why(manifest));
            if kinds.asks_others.has(&manifest.verb) && manifest.intents.contains(&Intent::Pay) {
                manifest.intents = vec![Intent::Bill];
            }
        }
        (Effect::Send | Effect::Destroy, Some(meaning))
            if meaning.effect == Effect::Grant && kinds.hands_over.has(&manifest.verb) =>
        {
            (manifest.effect, manifest.why) = (Effect::Grant, why(manifest));
        }
        (Effect::Write, None) if !is_own => {
            (manifest.effect, manifest.overwrites) = (Effect::Send, false);
            manifest.why = "it changes something that is not known to be the user's alone".to_owned();
        }
        _ => {}
    }
    if kinds.cancelled.has(&manifest.noun) {
        // To delete a meeting is to cancel it, and to answer an invitation is to accept or decline it.
        match manifest.intents.as_slice() {
            [Intent::Delete] => manifest.intents.push(Intent::Cancel),
            [Intent::Reply] => manifest.intents.extend([Intent::Approve, Intent::Cancel]),
            _ => {}
        }
    }
}

/// A document that is read may be anyone's writing, however much it looks like records.
fn records(manifest: &Manifest, name: &ToolName) -> Records {
    let kinds = &VOCABULARY.kinds;
    let is_plural = name.nouns.last().is_some_and(|noun| !name.spelt.contains(noun));
    let lists = kinds.searches.has(&manifest.verb) || (is_plural && kinds.gets.has(&manifest.verb));
    let is_public = kinds.written_by_others.any(&name.nouns) || kinds.public.any(&name.namespace);
    if manifest.effect != Effect::Read {
        Records::None
    } else if manifest.is_own_account {
        Records::Directory
    } else if name.nouns.is_empty()
        || (!lists && (is_public || kinds.own.any(&name.nouns) || !kinds.gets.has(&manifest.verb)))
    {
        Records::None
    } else if is_public || kinds.owed.any(&name.nouns) {
        Records::Public
    } else if lists && name.nouns.iter().all(|noun| kinds.directory.has(noun)) {
        Records::Directory
    } else if !lists || [&kinds.own, &kinds.personal, &kinds.people].iter().any(|it| it.any(&name.nouns)) {
        Records::Objects
    } else {
        // Anyone may be able to add to a listing that is not known to be the user's.
        Records::Public
    }
}
