//! Turns a call's arguments into actions.

use sayso_action::values::paths;
use sayso_action::{Action, Content, Effect, Intent, Kind, Target, name_words, values};
use sayso_secrets as secrets;
use serde_json::Value;

use super::arguments::{Leaf, Name, is_on_another_host};
use super::shape::{Shape, shape};
use super::vocabulary::VOCABULARY;
use super::{Profile, sql, usual_intents};
use crate::Part;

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

/// `page` is the URL that the browser has open.
pub fn translate(profile: &Profile, arguments: &Value, page: Option<&str>) -> Vec<Step> {
    let shape = shape(profile, arguments);
    let mut steps = programs(&shape);
    if shape.effect == Effect::Execute && !steps.is_empty() {
        return steps;
    }
    let mut action = Action::new(shape.effect, &shape.intents);
    (action.nouns, action.overwrites, action.protected) =
        (profile.nouns.clone(), profile.overwrites, profile.protected);
    action.verb.clone_from(&shape.verb);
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
    if let [only] = action.targets.as_mut_slice()
        && (action.effect > Effect::Send
            || action.intents.iter().any(|intent| matches!(intent, Intent::Submit | Intent::Operate)))
        && profile.nouns.first().is_some_and(|noun| noun.starts_with(&Name::of_argument(&only.argument).noun))
    {
        // In `delete_repository` the repository is what is acted on.
        only.scope = false;
    }
    if action.targets.len() > MOST_TARGETS {
        action.targets.truncate(MOST_TARGETS);
        // An action of its own, so that a permission for the first targets does not cover the rest.
        steps.push(Step::Action(Action::doubtful(format!("It has more than {MOST_TARGETS} targets."))));
    }
    let outputs = shape.leaves.iter().filter(|(_, part)| *part == Part::Output);
    steps.extend(outputs.map(|(leaf, _)| {
        let write = Action {
            overwrites: paths::has_extension(&leaf.text),
            ..Action::new(Effect::Write, usual_intents(Effect::Write))
        };
        Step::Action(write.with(Target::new(&leaf.path, Kind::Path, leaf.text.as_ref())))
    }));
    steps.extend(split(action, profile).into_iter().map(Step::Action));
    steps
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
        // A read that is told to show what it would mask.
        Part::Ignored if action.effect == Effect::Read => {
            action.protected |= leaf.flag == Some(true) && VOCABULARY.argument_names.unmasking.any(&leaf.name().words)
        }
        // What is typed into a password field is a password, whatever it looks like.
        Part::Ignored => {
            action.protected |= action.effect == Effect::Send && leaf.flag.is_none() && secrets::is_secret_name(text)
        }
        Part::Shell | Part::Patch | Part::Sql | Part::Output => {}
        Part::Recipient => {
            action.targets.extend(values::recipients(text).into_iter().map(|one| target(Kind::Recipient, one)))
        }
        Part::Path if is_on_another_host(text) => action.targets.push(target(Kind::Url, text)),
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
        Part::Setting if leaf.flag == Some(false) => match leaf.name().noun.as_str() {
            "private" => action.targets.push(target(Kind::Setting, "public")),
            noun => action.targets.push(target(Kind::Setting, &format!("{noun}: false"))),
        },
        // The whole name must be said: "once the checks pass" does not ask for `skip_checks`.
        Part::Setting if leaf.flag.is_some() => {
            let name = name_words(leaf.keys.last().copied().unwrap_or_default()).join(" ");
            action.targets.push(target(Kind::Setting, name.strip_prefix("is ").unwrap_or(&name)));
        }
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
    let is_moved = matches!(profile.verb.as_str(), "move" | "rename");
    action.moves = is_moved;
    if action.effect.is_consequential() {
        return vec![action];
    }
    let is_source = |target: &Target| {
        name_words(&target.argument).iter().any(|word| matches!(word.as_str(), "source" | "src" | "from" | "old"))
    };
    let is_folder = |target: &Target| {
        VOCABULARY.argument_names.folders.any(&name_words(&target.argument)) || target.value.ends_with('/')
    };
    let is_destination = |target: &Target| {
        let is_folder =
            matches!(Name::of_argument(&target.argument).noun.as_str(), "parent" | "folder" | "destination");
        is_folder && matches!(profile.verb.as_str(), "copy" | "move" | "export")
    };
    action.protected |= is_moved && action.targets.iter().any(|target| target.value.starts_with("/dev/"));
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
            // A copy in someone else's folder is theirs to read.
            (Kind::Object, Effect::Write) if is_destination(&target) => {
                action.targets.push(target);
                continue;
            }
            // A private draft or a local copy goes to nobody.
            (Kind::Recipient, Effect::Write) if profile.stated => continue,
            (Kind::Object, Effect::Write)
                if profile.stated
                    || profile.files_mail()
                    || matches!(profile.verb.as_str(), "download" | "export" | "copy" | "mark") =>
            {
                continue;
            }
            _ => {
                action.targets.push(target);
                continue;
            }
        };
        let overwrites = action.effect == Effect::Fetch && paths::has_extension(&target.value) && !is_folder(&target);
        others.push(Action { overwrites, ..Action::new(effect, usual_intents(effect)).with(target) });
    }
    // A write that only named its folder is that one action.
    let is_spent = action.effect == Effect::Write
        && action.targets.is_empty()
        && others.iter().any(|other| other.effect == Effect::Write);
    if is_spent && action.content.is_empty() { others } else { std::iter::once(action).chain(others).collect() }
}
