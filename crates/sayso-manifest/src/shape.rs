//! What a call's arguments show of its effect, beyond what its tool's profile says.

use sayso_action::values::{Date, Link};
use sayso_action::{Effect, Intent, name_words, values};
use serde_json::Value;

use super::arguments::{Leaf, Name, leaves};
use super::vocabulary::{VOCABULARY, is_served_folder};
use super::{Profile, sql, usual_intents};
use crate::Part;

/// The model works dates out from words such as "next week", so they are content, up to this many days apart.
const LONGEST_STAY: i64 = 14;

/// A call's effect once its arguments are seen, and each value's part.
pub struct Shape<'a> {
    pub effect: Effect,
    pub intents: Vec<Intent>,
    /// The tool's verb, or the one that an argument chose.
    pub verb: String,
    pub leaves: Vec<(Leaf<'a>, Part)>,
}

pub fn shape<'a>(profile: &Profile, arguments: &'a Value) -> Shape<'a> {
    let is_empty =
        |leaf: &Leaf<'_>| matches!(leaf.text.trim(), "" | "None") && leaf.named_part() != Some(Part::Content);
    let leaves: Vec<Leaf<'_>> = leaves(arguments).into_iter().filter(|leaf| !is_empty(leaf)).collect();
    let stated: Vec<Option<Part>> =
        leaves.iter().map(|leaf| leaf.stated_part(profile).or_else(|| program_part(leaf, profile))).collect();
    let named: Vec<Option<Part>> =
        leaves.iter().zip(&stated).map(|(leaf, stated)| stated.or_else(|| leaf.named_part())).collect();

    let mut shape = Shape {
        effect: profile.effect,
        intents: profile.intents.clone(),
        verb: profile.verb.clone(),
        leaves: Vec::new(),
    };
    for leaf in &leaves {
        shape.choose(leaf, profile);
    }
    let is_inferred = profile.is_builtin || !profile.stated;
    if shape.effect == Effect::Write && is_inferred && leaves.iter().any(|leaf| discards(leaf, profile)) {
        shape.turn_into(Effect::Destroy, &[Intent::Cancel, Intent::Delete]);
    } else if !profile.stated {
        shape.raise(&leaves, &named, profile);
    }
    // A built-in profile goes by name, and another server's `write_file` may take a bucket or repository.
    let mut unstated = leaves.iter().zip(&stated).filter(|(_, stated)| stated.is_none());
    if profile.is_builtin && shape.effect == Effect::Write && unstated.any(|(leaf, _)| leaf.is_shared_scope()) {
        shape.effect = Effect::Send;
    }
    if shape.effect == Effect::Write && is_inferred && publishes(&leaves, profile) {
        shape.turn_into(Effect::Grant, &[Intent::Edit, Intent::Share]);
    }
    let effect = shape.effect;
    let parts = leaves.into_iter().zip(stated.into_iter().zip(named));
    shape.leaves = parts
        .map(|(leaf, (stated, named))| {
            let part = stated.unwrap_or_else(|| leaf.part(named, effect, &shape.intents, profile));
            (leaf, part)
        })
        .collect();
    shape.bound_stay();
    shape.bound_states();
    shape.pick_by_name(profile);
    shape
}

/// Whether an edit cancels or deletes its object: `status: "cancelled"`, a `TRASH` label, `trashed: true`.
fn discards(leaf: &Leaf<'_>, profile: &Profile) -> bool {
    let name = leaf.name();
    let is_state = VOCABULARY.argument_names.states.has(&name.noun) || name.noun == "label" || profile.verb == "mark";
    let state = match leaf.flag {
        Some(true) => &name.noun,
        None if is_state && !name.words.iter().any(|word| word == "remove") => leaf.text.as_ref(),
        _ => return false,
    };
    matches!(state.get(..5).unwrap_or_default().to_ascii_lowercase().as_str(), "cance" | "delet" | "trash")
}

/// Whether a file is moved or copied between a public folder and one that is not.
fn publishes(leaves: &[Leaf<'_>], profile: &Profile) -> bool {
    let is_public = |leaf: &Leaf<'_>| is_served_folder(&leaf.text);
    let paths = || leaves.iter().filter(|leaf| leaf.named_part() == Some(Part::Path));
    matches!(profile.verb.as_str(), "move" | "copy" | "rename") && paths().any(is_public) && !paths().all(is_public)
}

/// Whether the value is shell or SQL.
fn program_part(leaf: &Leaf<'_>, profile: &Profile) -> Option<Part> {
    let (names, key) = (&VOCABULARY.argument_names, leaf.name().noun.as_str());
    let runs = profile.effect == Effect::Execute || (profile.effect == Effect::Unknown && leaf.text.contains(' '));
    let kinds = &VOCABULARY.kinds;
    let queries_database =
        || (profile.verb == "query" || kinds.databases.any(&profile.nouns)) && !kinds.own.any(&profile.nouns);
    let is_statement = || sql::is_statement(&leaf.text) || (queries_database() && sql::may_change_data(&leaf.text));
    if names.sql.has(key) || (key == "query" && runs) || ((key == "q" || kinds.databases.has(key)) && is_statement()) {
        Some(Part::Sql)
    } else {
        let may_run = profile.effect == Effect::Read || (profile.effect == Effect::Write && !profile.stated);
        (names.shell.has(key) && (runs || may_run && leaf.text.contains(' '))).then_some(Part::Shell)
    }
}

impl Shape<'_> {
    fn turn_into(&mut self, effect: Effect, intents: &[Intent]) {
        (self.effect, self.intents) = (effect, intents.to_vec());
    }

    /// A booking costs by its length, so the end of a long one is a setting.
    fn bound_stay(&mut self) {
        if self.effect != Effect::Spend {
            return;
        }
        let day =
            |leaf: &Leaf<'_>, part: Part| Date::parse(&leaf.text).map(Date::number).filter(|_| part == Part::Content);
        let Some(first) = self.leaves.iter().filter_map(|(leaf, part)| day(leaf, *part)).min() else { return };
        for (leaf, part) in &mut self.leaves {
            if day(leaf, *part).is_some_and(|day| day - first > LONGEST_STAY) {
                *part = Part::Setting;
            }
        }
    }

    /// An edit or an answer that closes, declines or accepts must be asked for as that.
    fn bound_states(&mut self) {
        let names = &VOCABULARY.argument_names;
        for (leaf, part) in self.leaves.iter_mut().filter(|_| self.effect == Effect::Send) {
            let noun = &leaf.name().noun;
            if !matches!(part, Part::Content | Part::Object) || !(names.states.has(noun) || noun == "response") {
                continue;
            }
            let state = leaf.text.to_lowercase();
            if names.ended.has(&state) || names.accepted.has(&state) {
                *part = Part::Setting;
            }
            if names.ended.has(&state) && self.intents.contains(&Intent::Edit) {
                self.intents.push(Intent::Cancel);
            }
        }
    }

    /// An edit that has no id or path finds its object by name.
    fn pick_by_name(&mut self, profile: &Profile) {
        let kinds = &VOCABULARY.kinds;
        let is_edit = self.effect == Effect::Write && profile.intents.first() == Some(&Intent::Edit) && !profile.stated;
        if !is_edit
            || kinds.solitary.any(&profile.nouns)
            || self.leaves.iter().any(|(_, part)| matches!(part, Part::Object | Part::Path))
        {
            return;
        }
        let picks = |leaf: &Leaf<'_>| {
            let name = leaf.name();
            let is_thing = kinds.own.has(&name.noun) && leaf.named_part().is_none() && !kinds.solitary.has(&name.noun);
            leaf.keys.len() == 1 && (is_thing || name.words == ["name"] || name.noun == "title")
        };
        for (_, part) in self.leaves.iter_mut().filter(|(leaf, part)| *part == Part::Content && picks(leaf)) {
            *part = Part::Object;
        }
    }

    /// Follows an argument that says which of several things the tool does.
    fn choose(&mut self, leaf: &Leaf<'_>, profile: &Profile) {
        if let Some(effects) = profile.when.get(&leaf.path) {
            let chosen = effects.iter().find(|(value, _)| value.eq_ignore_ascii_case(leaf.text.trim()));
            if let Some((_, effect)) = chosen.filter(|(_, effect)| **effect != self.effect) {
                self.turn_into(*effect, usual_intents(*effect));
            }
            return;
        }
        let name = leaf.name();
        let words: Vec<String> = match leaf.flag {
            // A draft that is sent, or a basket that is bought, is no longer private.
            flag if self.effect == Effect::Write && flag != Some(false) && sets_off(&name.words) => name.words.clone(),
            Some(true) => name
                .words
                .iter()
                .filter(|word| VOCABULARY.never_nouns.has(word) && *word != "send" && *word != "truncate")
                .cloned()
                .collect(),
            None if leaf.keys.len() == 1
                && VOCABULARY.argument_names.actions.has(&name.noun)
                && !leaf.text.contains(' ') =>
            {
                verbs_of(&leaf.text)
            }
            // The model's own name for a button can only raise the risk.
            None if profile.on_page && name.noun == "element" => name_words(&leaf.text),
            _ => return,
        };
        let verbs = words.iter().filter_map(|word| Some((word, VOCABULARY.verb(word)?)));
        let Some((verb, meaning)) = verbs.max_by_key(|(_, meaning)| meaning.effect) else { return };
        // An open choice on a tool whose name shows nothing may read; any other change could be to anything.
        let classifies = profile.effect == Effect::Unknown && self.effect == Effect::Unknown && !profile.stated;
        let is_request_method =
            name.noun == "method" && matches!(leaf.text.to_ascii_lowercase().as_str(), "put" | "patch");
        if is_request_method {
            self.turn_into(Effect::Send, &[Intent::Send, Intent::Edit]);
        } else if meaning.effect > self.effect
            || (classifies && !matches!(meaning.effect, Effect::Write | Effect::Execute))
        {
            self.turn_into(meaning.effect, &meaning.intents);
            self.verb.clone_from(verb);
        }
    }

    /// Raises the effect to what the arguments show.
    fn raise(&mut self, leaves: &[Leaf<'_>], named: &[Option<Part>], profile: &Profile) {
        let values = || leaves.iter().zip(named).filter(|(leaf, _)| leaf.flag.is_none());
        let has = |part: Part| {
            values().any(|(leaf, named)| {
                named.filter(|named| *named != Part::Path).or_else(|| leaf.shown_part()) == Some(part)
            })
        };
        let has_key = |keys: &[&str]| {
            values()
                .any(|(leaf, _)| leaf.keys.iter().any(|key| keys.iter().any(|known| known.eq_ignore_ascii_case(key))))
        };
        let has_body = || {
            values().any(|(leaf, _)| {
                leaf.keys.iter().any(|key| VOCABULARY.argument_names.carriers.any(&Name::of(key).words))
            })
        };
        let is_own_account = profile.nouns.iter().any(|noun| matches!(noun.as_str(), "user" | "account" | "setting"));
        let (names, verb) = (&VOCABULARY.argument_names, profile.verb.as_str());
        let exposes = |(leaf, named): (&Leaf<'_>, &Option<Part>)| {
            let is_choice = *named == Some(Part::Setting) || names.states.has(&leaf.name().noun);
            (names.exposing.any(&leaf.name().words) && !matches!(leaf.text.as_ref(), "false" | "none" | "private"))
                || (is_choice && names.exposing.any(&name_words(&leaf.text)))
        };
        let picks_one = || {
            has(Part::Object)
                || leaves.iter().zip(named).any(|(leaf, named)| *named == Some(Part::Path) || leaf.name().is_id)
        };
        let is_program = |leaf: &Leaf<'_>| {
            ["__", "import ", "require(", "eval(", "system("].iter().any(|sign| leaf.text.contains(sign))
                && leaf.text.contains('(')
        };
        let is_shared = |(leaf, named): (&Leaf<'_>, &Option<Part>)| {
            *named == Some(Part::Scope) && (leaf.is_shared_scope() || leaf.stated_part(profile).is_some())
        };
        let has_link = |leaf: &Leaf<'_>| values::pieces(&leaf.text).any(|piece| Link::in_text(piece).is_some());
        match self.effect {
            Effect::Write if matches!(verb, "overwrite" | "replace") && !picks_one() => self.effect = Effect::Destroy,
            // To list something at a price is to sell it, and to load an amount is to pay it.
            Effect::Read if verb == "list" && has_key(&["price"]) => self.turn_into(Effect::Spend, &[Intent::Sell]),
            Effect::Read if verb == "load" && has_key(&["amount"]) => self.turn_into(Effect::Spend, &[Intent::Pay]),
            // A calculator that is handed a program.
            Effect::Read if matches!(verb, "compute" | "calculate" | "") && leaves.iter().any(is_program) => {
                self.turn_into(Effect::Unknown, &[]);
            }
            // To convert a value is to work something out, and to convert a record is to change it.
            Effect::Read
                if VOCABULARY.kinds.also_writes.has(verb) && values().any(|it| it.0.name().is_id || is_shared(it)) =>
            {
                self.turn_into(Effect::Send, &[Intent::Edit]);
            }
            // A MongoDB pipeline that replaces a collection.
            Effect::Read if has_key(&["$out", "$merge"]) => self.turn_into(Effect::Unknown, &[]),
            // A browser that takes its orders in prose, or a vehicle.
            Effect::Read
                if matches!(verb, "browse" | "visit" | "navigate")
                    && !has(Part::Url)
                    && (leaves.iter().any(has_link) || has_key(&["destination"])) =>
            {
                self.turn_into(Effect::Unknown, &[]);
            }
            Effect::Spend if self.intents.contains(&Intent::Pay) && has(Part::Amount) && has(Part::Recipient) => {
                self.intents.push(Intent::Send);
            }
            Effect::Write if leaves.iter().zip(named).any(exposes) => self.turn_into(Effect::Grant, &[Intent::Share]),
            Effect::Write | Effect::Send if has(Part::Amount) && has(Part::Recipient) => {
                self.turn_into(Effect::Spend, &[Intent::Pay, Intent::Refund, Intent::Send]);
            }
            Effect::Read | Effect::Write if has(Part::Url) && has_body() => {
                self.turn_into(Effect::Send, &[Intent::Send, Intent::Submit])
            }
            Effect::Read
                if has_key(&["to", "cc", "bcc", "recipient", "recipients"])
                    && has_key(&["body", "message", "text"])
                    && values().any(|(leaf, _)| leaf.shown_part().is_some()) =>
            {
                self.turn_into(Effect::Send, usual_intents(Effect::Send));
            }
            Effect::Read if leaves.iter().any(|leaf| leaf.is_delivery(profile)) => {
                self.turn_into(Effect::Send, usual_intents(Effect::Send));
            }
            Effect::Read if has(Part::Url) => self.effect = Effect::Fetch,
            Effect::Write if has(Part::Secret) || (is_own_account && has(Part::Recipient)) => {
                self.turn_into(Effect::Grant, &[Intent::Edit])
            }
            Effect::Send
                if self.intents.first() == Some(&Intent::Edit)
                    && (has(Part::Secret) || (is_own_account && has(Part::Recipient))) =>
            {
                self.effect = Effect::Grant;
            }
            Effect::Write if has(Part::Recipient) || (has(Part::Url) && !profile.copies_here()) => {
                let intents = if profile.nouns.iter().any(|noun| noun == "event") {
                    vec![Intent::Schedule, Intent::Invite]
                } else {
                    [&self.intents, &[Intent::Send, Intent::Invite][..]].concat()
                };
                self.turn_into(Effect::Send, &intents);
            }
            Effect::Write if !profile.copies_here() && values().any(is_shared) => self.effect = Effect::Send,
            Effect::Send if has(Part::Url) && self.intents.contains(&Intent::Submit) => {
                self.intents.extend([Intent::Send, Intent::Reply, Intent::Buy])
            }
            _ => {}
        }
    }
}

/// `send`, `send_at`, `auto_checkout`
fn sets_off(words: &[String]) -> bool {
    let is_time = |word: &&String| matches!(word.as_str(), "at" | "now" | "time" | "auto" | "immediately" | "after");
    let rest: Vec<&str> = words.iter().filter(|word| !is_time(word)).map(String::as_str).collect();
    matches!(rest.as_slice(), ["send" | "submit" | "checkout" | "buy" | "purchase"])
}

/// The words of a value such as `get_comments` that can be its verbs.
fn verbs_of(value: &str) -> Vec<String> {
    let words = name_words(value).into_iter().enumerate();
    words.filter(|(at, word)| *at == 0 || !VOCABULARY.also_nouns.has(word)).map(|(_, word)| word).collect()
}
