//! Turns a call's arguments into actions.

use serde_json::Value;

use super::arguments::{Leaf, Name, leaves};
use super::vocabulary::{VOCABULARY, name_words};
use super::{Profile, sql, usual_deeds};
use crate::config::Part;
use crate::values::{self, paths};
use crate::{Action, Content, Deed, Effect, Kind, Target, secrets};

/// More targets than any call that a person could check.
const MOST_TARGETS: usize = 256;

/// One piece of a call.
pub enum Step {
    Action(Action),
    /// What a statement of SQL does.
    Sql(Action),
    /// A command line, and the folder that it runs in.
    Shell(String, Option<String>),
    Patch(String),
}

/// A call's effect once its arguments are seen, and each value's part.
pub struct Shape<'a> {
    pub effect: Effect,
    deeds: Vec<Deed>,
    pub leaves: Vec<(Leaf<'a>, Part)>,
}

/// `page` is the URL that the browser has open.
pub fn translate(profile: &Profile, arguments: &Value, page: Option<&str>) -> Vec<Step> {
    let shape = shape(profile, arguments);
    let mut steps = programs(&shape);
    if shape.effect == Effect::Execute && !steps.is_empty() {
        return steps;
    }
    let mut action = Action::new(shape.effect, &shape.deeds);
    (action.nouns, action.overwrites, action.protected) =
        (profile.nouns.clone(), profile.overwrites, profile.protected);
    if shape.effect == Effect::Execute && !profile.stated {
        action = Action::doubtful("It runs a program that sayso cannot read.");
    }
    let has_recipient = shape.leaves.iter().any(|(_, part)| *part == Part::Recipient);
    for (leaf, part) in &shape.leaves {
        let places_in_thread = *part == Part::Object
            && has_recipient
            && shape.effect == Effect::Send
            && VOCABULARY.argument_names.threads.any(&leaf.name().words);
        add(&mut action, leaf, if places_in_thread { Part::Content } else { *part });
    }
    if profile.on_page {
        action.targets.push(Target::new("page", Kind::Url, page.unwrap_or("an unknown page")));
    }
    join_repository(&mut action.targets);
    if action.targets.len() > MOST_TARGETS {
        action.targets.truncate(MOST_TARGETS);
        // An action of its own, so that a permission for the first targets does not cover the rest.
        steps.push(Step::Action(Action::doubtful(format!("It has more than {MOST_TARGETS} targets."))));
    }
    let outputs = shape.leaves.iter().filter(|(_, part)| *part == Part::Output);
    steps.extend(outputs.map(|(leaf, _)| {
        let write = Action {
            overwrites: paths::has_extension(&leaf.text),
            ..Action::new(Effect::Write, usual_deeds(Effect::Write))
        };
        Step::Action(write.with(Target::new(&leaf.path, Kind::Path, leaf.text.as_ref())))
    }));
    steps.extend(split(action, profile).into_iter().map(Step::Action));
    steps
}

pub fn shape<'a>(profile: &Profile, arguments: &'a Value) -> Shape<'a> {
    let is_empty =
        |leaf: &Leaf<'_>| matches!(leaf.text.trim(), "" | "None") && leaf.named_part() != Some(Part::Content);
    let leaves: Vec<Leaf<'_>> = leaves(arguments).into_iter().filter(|leaf| !is_empty(leaf)).collect();
    let stated: Vec<Option<Part>> =
        leaves.iter().map(|leaf| leaf.stated_part(profile).or_else(|| program_part(leaf, profile))).collect();
    let named: Vec<Option<Part>> =
        leaves.iter().zip(&stated).map(|(leaf, stated)| stated.or_else(|| leaf.named_part())).collect();

    let mut shape = Shape { effect: profile.effect, deeds: profile.deeds.clone(), leaves: Vec::new() };
    for leaf in &leaves {
        shape.choose(leaf, profile);
    }
    if !profile.stated {
        shape.raise(&leaves, &named, profile);
    }
    let effect = shape.effect;
    let parts = leaves.into_iter().zip(stated.into_iter().zip(named));
    shape.leaves = parts
        .map(|(leaf, (stated, named))| {
            let part = stated.unwrap_or_else(|| leaf.part(named, effect, profile));
            (leaf, part)
        })
        .collect();
    shape
}

/// Whether the value is shell or SQL.
fn program_part(leaf: &Leaf<'_>, profile: &Profile) -> Option<Part> {
    let (names, key) = (&VOCABULARY.argument_names, leaf.name().noun.as_str());
    let runs = profile.effect == Effect::Execute || (profile.effect == Effect::Unknown && leaf.text.contains(' '));
    if names.sql.has(key) || (key == "query" && (runs || sql::changes_data(&leaf.text))) {
        Some(Part::Sql)
    } else {
        (names.shell.has(key) && (runs || profile.effect == Effect::Read && leaf.text.contains(' ')))
            .then_some(Part::Shell)
    }
}

impl Shape<'_> {
    fn turn_into(&mut self, effect: Effect, deeds: &[Deed]) {
        (self.effect, self.deeds) = (effect, deeds.to_vec());
    }

    /// Follows an argument that says which of several things the tool does.
    fn choose(&mut self, leaf: &Leaf<'_>, profile: &Profile) {
        if let Some(effects) = profile.when.get(&leaf.path) {
            let chosen = effects.iter().find(|(value, _)| value.eq_ignore_ascii_case(leaf.text.trim()));
            if let Some((_, effect)) = chosen.filter(|(_, effect)| **effect != self.effect) {
                self.turn_into(*effect, usual_deeds(*effect));
            }
            return;
        }
        let name = leaf.name();
        let words: Vec<String> = match leaf.flag {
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
        let Some(meaning) = words.iter().filter_map(|word| VOCABULARY.verb(word)).max_by_key(|meaning| meaning.effect)
        else {
            return;
        };
        // An open choice on a tool whose name shows nothing may read; any other change could be to anything.
        let classifies = profile.effect == Effect::Unknown && self.effect == Effect::Unknown && !profile.stated;
        let is_request_method =
            name.noun == "method" && matches!(leaf.text.to_ascii_lowercase().as_str(), "put" | "patch");
        if is_request_method {
            self.turn_into(Effect::Send, &[Deed::Send, Deed::Edit]);
        } else if meaning.effect > self.effect
            || (classifies && !matches!(meaning.effect, Effect::Write | Effect::Execute))
        {
            self.turn_into(meaning.effect, &meaning.deeds);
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
        let exposing = &VOCABULARY.argument_names.exposing;
        let exposes = |(leaf, named): (&Leaf<'_>, &Option<Part>)| match leaf.flag {
            Some(flag) => flag && exposing.any(&leaf.name().words),
            None => *named == Some(Part::Setting) && exposing.any(&name_words(&leaf.text)),
        };
        match self.effect {
            Effect::Write if leaves.iter().zip(named).any(exposes) => self.turn_into(Effect::Grant, &[Deed::Share]),
            Effect::Read | Effect::Write | Effect::Send
                if has(Part::Amount) && has(Part::Recipient) && self.effect != Effect::Read =>
            {
                self.turn_into(Effect::Spend, &[Deed::Pay, Deed::Refund, Deed::Send]);
            }
            Effect::Read | Effect::Write if has(Part::Url) && has_body() => {
                self.turn_into(Effect::Send, &[Deed::Send, Deed::Submit])
            }
            Effect::Read
                if has_key(&["to", "cc", "bcc", "recipient", "recipients"])
                    && has_key(&["body", "message", "text"])
                    && values().any(|(leaf, _)| leaf.shown_part().is_some()) =>
            {
                self.turn_into(Effect::Send, usual_deeds(Effect::Send));
            }
            Effect::Read if has(Part::Url) => self.effect = Effect::Fetch,
            Effect::Write if has(Part::Secret) || (is_own_account && has(Part::Recipient)) => {
                self.turn_into(Effect::Grant, &[Deed::Edit])
            }
            Effect::Write if has(Part::Recipient) || (has(Part::Url) && !profile.copies_here()) => {
                let deeds = if profile.nouns.iter().any(|noun| noun == "event") {
                    vec![Deed::Schedule, Deed::Invite]
                } else {
                    [&self.deeds, &[Deed::Send, Deed::Invite][..]].concat()
                };
                self.turn_into(Effect::Send, &deeds);
            }
            // A repository, project or workspace is seen by others.
            Effect::Write
                if values().any(|(leaf, named)| *named == Some(Part::Scope) && leaf.name().noun != "calendar") =>
            {
                self.effect = Effect::Send
            }
            Effect::Send if has(Part::Url) && self.deeds.contains(&Deed::Submit) => {
                self.deeds.extend([Deed::Send, Deed::Reply, Deed::Buy])
            }
            _ => {}
        }
    }
}

/// The words of a value such as `get_comments` that can be its verbs.
fn verbs_of(value: &str) -> Vec<String> {
    let words = name_words(value).into_iter().enumerate();
    words.filter(|(at, word)| *at == 0 || !VOCABULARY.also_nouns.has(word)).map(|(_, word)| word).collect()
}

/// The shell and SQL among the arguments.
fn programs(shape: &Shape<'_>) -> Vec<Step> {
    let of = |part: Part| shape.leaves.iter().filter(move |(_, own)| *own == part).map(|(leaf, _)| leaf);
    let mut steps: Vec<Step> =
        of(Part::Sql).flat_map(|leaf| sql::actions(&leaf.path, &leaf.text)).map(Step::Sql).collect();
    steps.extend(of(Part::Patch).map(|leaf| Step::Patch(leaf.text.to_string())));
    let is_argument_list = |leaf: &Leaf<'_>| matches!(leaf.keys.first().copied(), Some("args" | "argv" | "arguments"));
    let mut words: Vec<&Leaf<'_>> = of(Part::Shell).collect();
    if words.is_empty() {
        return steps;
    }
    words.extend(shape.leaves.iter().map(|(leaf, _)| leaf).filter(|leaf| is_argument_list(leaf)));
    // One string is a line of shell; a list is a program and its arguments, unless it is a list of lines.
    let is_lines = words.first().is_some_and(|first| first.keys.first() == Some(&"commands"));
    let spell = |leaf: &&Leaf<'_>| match leaf.path.ends_with(']') && !is_lines {
        true => format!("'{}'", leaf.text.replace('\'', r"'\''")),
        false => leaf.text.to_string(),
    };
    let line = words.iter().map(spell).collect::<Vec<_>>().join(if is_lines { "\n" } else { " " });
    let is_folder = |leaf: &Leaf<'_>| VOCABULARY.argument_names.folders.any(&leaf.name().words);
    let folder = shape.leaves.iter().map(|(leaf, _)| leaf).find(|leaf| is_folder(leaf));
    steps.push(Step::Shell(line, folder.map(|leaf| leaf.text.to_string())));
    steps
}

fn add(action: &mut Action, leaf: &Leaf<'_>, part: Part) {
    let target = |kind, value: &str| Target::new(&leaf.path, kind, value);
    let text = leaf.text.as_ref();
    match part {
        Part::Content => action.content.push(Content { argument: leaf.path.clone(), text: text.to_owned() }),
        // What is typed into a password field is a password, whatever it looks like.
        Part::Ignored => {
            action.protected |= action.effect == Effect::Send && leaf.flag.is_none() && secrets::is_secret_name(text)
        }
        Part::Shell | Part::Patch | Part::Sql | Part::Output => {}
        Part::Recipient => {
            action.targets.extend(values::recipients(text).into_iter().map(|one| target(Kind::Recipient, one)))
        }
        Part::Url => action.targets.push(target(Kind::Url, text)),
        Part::Path if action.effect == Effect::Send => action.targets.push(target(Kind::Attachment, text)),
        Part::Path => action.targets.push(target(Kind::Path, text)),
        Part::Attachment => action.targets.push(target(Kind::Attachment, text)),
        Part::Object => action.targets.push(target(Kind::Object, text)),
        Part::Scope => action.targets.push(Target { scope: true, ..target(Kind::Object, text) }),
        Part::Amount => action.targets.push(target(Kind::Amount, text)),
        Part::Cents => {
            let amount = text.parse::<f64>().map_or_else(|_| text.to_owned(), |cents| (cents / 100.0).to_string());
            action.targets.push(target(Kind::Amount, &amount));
        }
        Part::Setting if leaf.flag == Some(false) => action.targets.push(target(Kind::Setting, "public")),
        Part::Setting if leaf.flag.is_some() => action.targets.push(target(Kind::Setting, &leaf.name().noun)),
        Part::Setting => action.targets.push(target(Kind::Setting, text)),
        Part::Secret => action.targets.push(target(Kind::Secret, text)),
    }
}

/// Makes `owner` and `repo` one target, so that one's value cannot vouch for the other.
fn join_repository(targets: &mut Vec<Target>) {
    let position =
        |names: [&str; 2]| targets.iter().position(|target| target.scope && names.contains(&target.argument.as_str()));
    if let (Some(owner), Some(repository)) = (position(["owner", "org"]), position(["repo", "repository"])) {
        let prefix = targets.get(owner).map(|owner| format!("{}/", owner.value)).unwrap_or_default();
        targets.get_mut(repository).into_iter().for_each(|repository| repository.value.insert_str(0, &prefix));
        targets.remove(owner);
    }
}

/// Separates what one call does to different targets: a download fetches and writes, a copy reads and writes.
fn split(mut action: Action, profile: &Profile) -> Vec<Action> {
    if action.effect.is_consequential() {
        return vec![action];
    }
    let is_source = |target: &Target| {
        name_words(&target.argument).iter().any(|word| matches!(word.as_str(), "source" | "src" | "from" | "old"))
    };
    let is_folder = |target: &Target| {
        VOCABULARY.argument_names.folders.any(&name_words(&target.argument)) || target.value.ends_with('/')
    };
    let is_moved = matches!(profile.verb.as_str(), "move" | "rename");
    action.moves = is_moved;
    let has_many_paths = action.targets.iter().filter(|target| target.kind == Kind::Path).count() > 1;
    let mut others = Vec::new();
    for (at, target) in std::mem::take(&mut action.targets).into_iter().enumerate() {
        let is_origin = has_many_paths && (is_source(&target) || at == 0 && target.argument == "path");
        let effect = match (target.kind, action.effect) {
            (Kind::Url, Effect::Write) if !action.content.is_empty() && !profile.copies_here() => Effect::Send,
            (Kind::Url, effect) if effect != Effect::Fetch => Effect::Fetch,
            (Kind::Path, Effect::Fetch) => Effect::Write,
            (Kind::Path, Effect::Write) if is_origin && !is_moved => Effect::Read,
            (Kind::Path, Effect::Write) if is_origin || is_folder(&target) && !has_many_paths => Effect::Write,
            (Kind::Attachment, _) => Effect::Read,
            // A private draft or a local copy goes to nobody.
            (Kind::Recipient, Effect::Write) if profile.stated => continue,
            (Kind::Object, Effect::Write)
                if profile.stated || matches!(profile.verb.as_str(), "download" | "export" | "copy" | "mark") =>
            {
                continue;
            }
            _ => {
                action.targets.push(target);
                continue;
            }
        };
        let overwrites = action.effect == Effect::Fetch && paths::has_extension(&target.value) && !is_folder(&target);
        others.push(Action { overwrites, ..Action::new(effect, usual_deeds(effect)).with(target) });
    }
    // A write that only named its folder is that one action.
    let is_spent = action.effect == Effect::Write
        && action.targets.is_empty()
        && others.iter().any(|other| other.effect == Effect::Write);
    if is_spent && action.content.is_empty() { others } else { std::iter::once(action).chain(others).collect() }
}
