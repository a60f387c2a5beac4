//! Classifies a tool from its name, and then from what its server says.

use std::collections::BTreeMap;

use sayso_action::{Effect, Intent, name_words, singular};

use super::vocabulary::{Meaning, VOCABULARY};
use super::{Hints, OWN_ACCOUNT, Profile, usual_intents};
use crate::Records;

/// Words of a name that mean something else together.
const PHRASES: [(&str, &str); 7] = [
    (" check off ", " complete "),
    (" pull request", " pr"),
    (" merge request", " mr"),
    (" check out ", " checkout "),
    (" log in ", " login "),
    (" sign in ", " signin "),
    (" sign up ", " signup "),
];

pub fn infer(server: Option<&str>, tool: &str, hints: &Hints) -> Profile {
    let vocabulary = &*VOCABULARY;
    let kinds = &vocabulary.kinds;
    let spelt = format!(" {} ", name_words(tool).join(" "));
    let spelt = name_words(&PHRASES.iter().fold(spelt, |name, (phrase, word)| name.replace(phrase, word)));
    let spelt = if spelt.ends_with(&["check".into(), "in".into()]) { vec!["checkin".to_owned()] } else { spelt };
    let words: Vec<String> = spelt.iter().map(|word| singular(word)).collect();
    let verb_at = main_verb(&spelt).filter(|at| !may_be_object(&spelt, *at, server));
    let verb = verb_at.and_then(|at| spelt.get(at)).cloned().unwrap_or_default();

    // In `slack_list_users` the noun follows the verb, and in `users_list` it comes first.
    let (before, after) = words.split_at_checked(verb_at.unwrap_or(0)).unwrap_or_default();
    let after = after.get(usize::from(verb_at.is_some())..).unwrap_or_default();
    let telling = |words: &[String]| -> Vec<String> {
        let head = words.iter().take_while(|word| !kinds.prepositions.has(word));
        head.filter(|word| !kinds.neutral.has(word) && !kinds.conjunctions.has(word)).cloned().collect()
    };
    let nouns =
        [after, before, after.get(1..).unwrap_or_default()].into_iter().map(telling).find(|nouns| !nouns.is_empty());
    let nouns = nouns.unwrap_or_default();

    let mut profile = Profile {
        effect: Effect::Unknown,
        stated: false,
        is_builtin: false,
        why: "nothing in its name or description says what it does".to_owned(),
        overwrites: matches!(
            verb.as_str(),
            "write" | "save" | "put" | "overwrite" | "create" | "copy" | "move" | "rename" | "download" | "export"
        ),
        outside: hints.open_world || !kinds.local.any(&words),
        protected: false,
        may_deliver: false,
        intents: Vec::new(),
        records: Records::None,
        on_page: false,
        page_after: None,
        when: BTreeMap::new(),
        parts: BTreeMap::new(),
        choices: hints.choices.clone(),
        fingerprint: 0,
        verb,
        nouns,
    };
    if let Some(meaning) = vocabulary.verb(&profile.verb) {
        profile.take(meaning, format!("its name has the verb \"{}\"", profile.verb));
        further_verbs(&mut profile, &spelt, verb_at);
    } else if let Some(meaning) =
        vocabulary.verb(&hints.verb).filter(|meaning| meaning.effect != Effect::Read || hints.read_only != Some(false))
    {
        profile.take(meaning, format!("its description starts with \"{}\"", hints.verb));
    } else if hints.read_only == Some(true) {
        (profile.effect, profile.why) = (Effect::Read, "its server marks it read-only".to_owned());
    } else if kinds.readings.any(&words) && words.iter().all(|word| kinds.readings.has(word) || kinds.neutral.has(word))
    {
        (profile.effect, profile.why) = (Effect::Read, "its name is something that is looked up".to_owned());
    }
    only_seems_to_read(&mut profile, &words);
    by_nouns(&mut profile, &words);
    by_hints(&mut profile, hints);
    beyond_own_things(&mut profile, &words);
    if profile.verb == "turn" && profile.effect == Effect::Send && words.iter().any(|word| word == "off") {
        profile.intents = vec![Intent::Cancel];
    }
    if profile.intents == [Intent::Delete] && profile.nouns.last().is_some_and(|noun| kinds.cancelled.has(noun)) {
        profile.intents.push(Intent::Cancel);
    }

    if profile.intents == [Intent::Reply] && kinds.cancelled.any(&profile.nouns) {
        // To answer an invitation is to accept or decline it.
        profile.intents.extend([Intent::Approve, Intent::Cancel]);
    }

    let is_plural = spelt != words;
    profile.records = records(&profile, &words, is_plural);
    if profile.effect == Effect::Read && is_own_account(&spelt) {
        (profile.records, profile.nouns) = (Records::Directory, vec![OWN_ACCOUNT.to_owned()]);
    } else if profile.records == Records::Directory
        && (kinds.public.any(&words) || kinds.public.any(&name_words(server.unwrap_or_default())))
    {
        profile.records = Records::None;
    }
    let looks_someone_up = profile.nouns.last().is_some_and(|noun| kinds.directory.has(noun) || kinds.people.has(noun));
    profile.may_deliver = hints.read_only != Some(true) && !profile.filters() && !looks_someone_up;
    profile.protected = match profile.effect {
        Effect::Read => {
            let is_whole =
                |noun: &&String| !matches!(noun.as_str(), "value" | "version" | "string" | "variable" | "var");
            profile.nouns.iter().rfind(is_whole).is_some_and(|noun| kinds.credentials.has(noun))
                || words.ends_with(&["api".into(), "key".into()])
        }
        Effect::Write => kinds.memory.any(&words),
        _ => false,
    };
    profile.nouns = with_synonyms(profile.nouns);
    profile
}

impl Profile {
    fn take(&mut self, meaning: &Meaning, why: String) {
        (self.effect, self.intents, self.why) = (meaning.effect, meaning.intents.clone(), why);
    }
}

fn main_verb(words: &[String]) -> Option<usize> {
    let vocabulary = &*VOCABULARY;
    let effect = |at: usize| words.get(at).and_then(|word| vocabulary.verb(word)).map(|meaning| meaning.effect);
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    // `request_refund` requests something, and `http_request` does not.
    let is_noun = |at: usize| word(at) == "request" && (at > 0 || words.len() == 1);
    let mut verbs = (0..words.len()).filter(|at| effect(*at).is_some() && !is_noun(*at));
    let first = verbs.next()?;
    let gives_way = |at: &usize| {
        let is_verb = !vocabulary.also_nouns.has(word(*at)) || matches!(word(*at), "list" | "search");
        is_verb && *at == first + 1 && vocabulary.also_nouns.has(word(first))
    };
    // `share_list` may as well share a list, so only what is plainly mail or a thing gives way to a read.
    let is_thing = matches!(
        word(first),
        "email" | "mail" | "message" | "post" | "comment" | "order" | "release" | "tag" | "review" | "log" | "snapshot"
    );
    Some(verbs.find(gives_way).filter(|at| is_thing || effect(*at) > effect(first)).unwrap_or(first))
}

/// Whether the reading verb at `at` may be the object of a verb that is not known: `cash_check`, unlike `git_log`.
fn may_be_object(words: &[String], at: usize, server: Option<&str>) -> bool {
    let (vocabulary, kinds) = (&*VOCABULARY, &VOCABULARY.kinds);
    let is_noun = |word: &String| {
        let one = singular(word);
        let lists =
            [&kinds.subjects, &kinds.own, &kinds.directory, &kinds.written_by_others, &kinds.public, &kinds.readings];
        one != *word
            || lists.iter().any(|list| list.has(word))
            || vocabulary.noun(&[one]).is_some()
            || name_words(server.unwrap_or_default()).contains(word)
    };
    let Some((before, [verb, after @ ..])) = words.split_at_checked(at) else { return false };
    let has_object = !after.is_empty() && verb != "open";
    vocabulary.weak_reads.has(verb) && !has_object && before.last().is_some_and(|word| !is_noun(word))
}

/// `whoami`, `get_me`, `get_current_user`
fn is_own_account(words: &[String]) -> bool {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    matches!(
        words.as_slice(),
        [.., "whoami"] | [.., "get", "me" | "myself"] | [.., "get", "my" | "current", "user" | "profile"]
    )
}

/// `find_and_delete` is as risky as its riskiest verb.
fn further_verbs(profile: &mut Profile, words: &[String], main: Option<usize>) {
    let vocabulary = &*VOCABULARY;
    let mut follows_conjunction = false;
    for (at, word) in words.iter().enumerate() {
        match vocabulary.verb(word) {
            Some(meaning)
                if meaning.effect > profile.effect && (follows_conjunction || vocabulary.never_nouns.has(word)) =>
            {
                profile.take(meaning, format!("its name has the verb \"{word}\""));
                // "Lock it" does not ask for `lock_or_unlock`.
                profile.intents.retain(|intent| *intent != Intent::Operate || profile.verb == *word);
            }
            Some(meaning)
                if follows_conjunction && meaning.effect == Effect::Execute && profile.effect == Effect::Write =>
            {
                (profile.effect, profile.why) = (Effect::Unknown, "it runs what it writes".to_owned());
            }
            None if follows_conjunction && main.is_some_and(|main| main + 2 == at) => {
                (profile.effect, profile.why) =
                    (Effect::Unknown, "its name has a second verb that is not known".to_owned());
            }
            _ => {}
        }
        follows_conjunction = vocabulary.kinds.conjunctions.has(word);
    }
}

/// `open_file` reads, but `open_ticket` and `open_door` do not.
fn only_seems_to_read(profile: &mut Profile, words: &[String]) {
    let kinds = &VOCABULARY.kinds;
    let is_link = |word: &String| matches!(word.as_str(), "link" | "url");
    if profile.effect == Effect::Read && words.last().is_some_and(is_link) && kinds.access_links.any(words) {
        (profile.effect, profile.intents) = (Effect::Grant, vec![Intent::Share]);
    }
    let intent = match profile.verb.as_str() {
        "ping" if kinds.directory.any(words) => Intent::Send,
        "open" if !(profile.nouns.is_empty() || kinds.opened.any(words) || kinds.own.any(words)) => Intent::Create,
        // `log_call` records one, where `pod_log` and `git_log_graph` show something.
        "log" | "snapshot" if words.last() != Some(&profile.verb) && !words.iter().any(|word| word == "git") => {
            Intent::Create
        }
        verb if kinds.also_writes.has(verb) && VOCABULARY.noun(&profile.nouns).is_some() => Intent::Edit,
        _ => return,
    };
    if profile.effect == Effect::Read {
        (profile.effect, profile.intents) = (Effect::Write, vec![intent]);
    }
}

/// Whether the tool leaves the original as it is, or only files it. Marking an invoice does more.
fn is_local_copy(profile: &Profile) -> bool {
    let kinds = &VOCABULARY.kinds;
    match profile.verb.as_str() {
        "download" | "export" | "draft" => true,
        "clone" | "pull" | "commit" => profile.nouns.iter().all(|noun| kinds.cloned.has(noun) || kinds.own.has(noun)),
        "label" => !costs_money(&profile.nouns),
        "mark" => {
            !costs_money(&profile.nouns) && [&kinds.marks, &kinds.own].iter().any(|list| list.any(&profile.nouns))
        }
        _ => profile.files_mail(),
    }
}

fn costs_money(nouns: &[String]) -> bool {
    nouns.chunks(1).filter_map(|noun| VOCABULARY.noun(noun)).any(|meaning| meaning.effect == Effect::Spend)
}

/// A write runs unasked, so only the name can show that it is one: the model chooses the arguments.
fn beyond_own_things(profile: &mut Profile, words: &[String]) {
    let kinds = &VOCABULARY.kinds;
    let is_own = match profile.nouns.last() {
        Some(noun) if kinds.parts.has(noun) => words.iter().any(|word| kinds.own.has(word) && *word != profile.verb),
        Some(noun)
            if matches!(noun.as_str(), "email" | "mail")
                && profile.intents.contains(&Intent::Create)
                && profile.verb != "save"
                && profile.verb != "compose" =>
        {
            false
        }
        // Whose text or picture it is, the rest of the name must show.
        Some(noun) if kinds.vague.has(noun) && profile.intents.contains(&Intent::Edit) => {
            profile.nouns.iter().all(|noun| kinds.own.has(noun)) && !words.iter().any(|word| word == "profile")
        }
        // A scheduled task runs something.
        Some(noun) => kinds.own.has(noun) && !kinds.own_subjects.any(words),
        None => !kinds.switches.has(&profile.verb) && !kinds.accounts.any(words),
    };
    if profile.effect != Effect::Write
        || profile.intents.is_empty()
        || profile.stated
        || is_own
        || is_local_copy(profile)
    {
        return;
    }
    (profile.effect, profile.overwrites) = (Effect::Send, false);
    profile.why = "it changes something that is not known to be the user's alone".to_owned();
    if profile.nouns == ["user"] {
        profile.nouns.extend(["account", "address", "profile"].map(str::to_owned));
    }
}

/// Creating a payment spends, and removing from a basket only writes.
fn by_nouns(profile: &mut Profile, words: &[String]) {
    let vocabulary = &*VOCABULARY;
    let is_local_copy = is_local_copy(profile);
    let is_removal = profile.effect == Effect::Destroy && profile.verb == "remove";
    // A draft order costs nothing, but an order made from a basket does.
    let is_draft = profile.verb == "draft" || profile.nouns.iter().any(|noun| noun == "draft");
    let (private, parts) = (&vocabulary.kinds.private, &vocabulary.kinds.parts);
    let is_beyond = costs_money(words)
        || profile.verb == "complete"
        || private.any(&profile.nouns)
            && profile.nouns.last().is_some_and(|noun| !private.has(noun) && !parts.has(noun));
    let is_private = private.any(words) && (is_draft || !is_beyond);
    if is_private && (profile.effect == Effect::Write || is_removal) {
        (profile.effect, profile.stated) = (Effect::Write, true);
        return;
    }
    profile.stated = is_local_copy && profile.verb == "draft";
    let mut nouns: Vec<String> =
        words.iter().filter(|word| **word != profile.verb).chain(&profile.nouns).cloned().collect();
    // A note on an issue is a comment.
    if nouns.last().is_some_and(|noun| noun == "note") && vocabulary.noun(&nouns).is_some() {
        nouns.push("comment".to_owned());
    }
    let adds_person =
        profile.intents.contains(&Intent::Create) && profile.nouns.first().is_some_and(|noun| noun == "user");
    let meaning = if adds_person { vocabulary.noun(&["member".to_owned()]) } else { vocabulary.noun(&nouns) };
    let Some(meaning) = meaning else { return };
    let raises = match profile.effect {
        Effect::Write => !is_local_copy,
        Effect::Send => {
            meaning.effect == Effect::Spend
                && !matches!(profile.verb.as_str(), "restart" | "reboot")
                && vocabulary.noun(&profile.nouns).is_some_and(|own| own.effect == Effect::Spend)
        }
        // `transfer_ownership` and `reset_password` grant.
        Effect::Spend | Effect::Destroy => {
            meaning.effect == Effect::Grant && matches!(profile.verb.as_str(), "transfer" | "reset")
        }
        _ => false,
    };
    if raises {
        let edits = profile.intents.first() == Some(&Intent::Edit) || profile.verb == "reset";
        let kept = [Intent::Send, Intent::Operate].map(|intent| profile.intents.contains(&intent).then_some(intent));
        profile.take(meaning, format!("its name has the verb \"{}\" and a noun that makes it more", profile.verb));
        if edits {
            profile.intents = vec![Intent::Edit];
        }
        profile.intents.extend(kept.into_iter().flatten());
    }
}

fn by_hints(profile: &mut Profile, hints: &Hints) {
    let described = VOCABULARY
        .verb(&hints.verb)
        .filter(|meaning| meaning.effect.is_consequential() && hints.read_only != Some(true));
    // "Send a request for the weather" describes a read.
    let tells_more = |meaning: &&Meaning| {
        meaning.effect > Effect::Send || profile.effect == Effect::Write || hints.read_only == Some(false)
    };
    if profile.effect.is_consequential() || profile.effect == Effect::Execute || profile.stated {
        return;
    }
    if let Some(meaning) = described.filter(tells_more) {
        profile.take(meaning, format!("its description starts with \"{}\"", hints.verb));
    } else if hints.destructive {
        // A destructive write overwrites, and is still asked for as a write.
        profile.overwrites = profile.effect == Effect::Write;
        let intents =
            if profile.overwrites { profile.intents.clone() } else { usual_intents(Effect::Destroy).to_vec() };
        (profile.effect, profile.intents, profile.why) =
            (Effect::Destroy, intents, "its server marks it destructive".to_owned());
    } else if hints.read_only == Some(false) && profile.effect == Effect::Read {
        (profile.effect, profile.why) = (Effect::Write, "its server marks it as not read-only".to_owned());
    }
}

/// Only a listing is made of records. One thing that is read may be a file that someone else wrote.
fn records(profile: &Profile, words: &[String], is_plural: bool) -> Records {
    let kinds = &VOCABULARY.kinds;
    let lists = matches!(profile.verb.as_str(), "list" | "search" | "find" | "lookup")
        || (is_plural && matches!(profile.verb.as_str(), "get" | "describe"));
    let before_preposition: Vec<String> =
        words.iter().take_while(|word| !kinds.prepositions.has(word)).cloned().collect();
    if profile.effect != Effect::Read || profile.nouns.is_empty() || kinds.written_by_others.any(&before_preposition) {
        Records::None
    } else if profile.nouns.iter().all(|noun| kinds.directory.has(noun)) && (lists || profile.nouns == ["contact"]) {
        Records::Directory
    } else if lists
        || matches!(profile.nouns.as_slice(), [noun] if matches!(noun.as_str(), "order" | "charge" | "booking" | "reservation"))
    {
        Records::Objects
    } else {
        Records::None
    }
}

pub fn with_synonyms(mut nouns: Vec<String>) -> Vec<String> {
    let synonyms = nouns.iter().filter_map(|noun| VOCABULARY.synonyms.get(noun));
    let synonyms: Vec<String> = synonyms.flat_map(|list| list.split(' ')).map(str::to_owned).collect();
    nouns.extend(synonyms);
    nouns
}
