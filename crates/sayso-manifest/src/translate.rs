//! Turns a call's arguments into actions.

use sayso_action::values::{self, paths};
use sayso_action::{Action, Content, Effect, Intent, Kind, Target, name_words};
use sayso_secrets as secrets;
use serde_json::Value;

use crate::arguments::is_on_another_host;
use crate::shape::{Shape, shape};
use crate::{Author, Leaf, Manifest, Name, Part, VOCABULARY, parts, powershell, sql, usual_intents};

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
pub fn translate(manifest: &Manifest, arguments: &Value, page: Option<&str>) -> Vec<Step> {
    let shape = shape(manifest, arguments);
    let line = shape.leaves.iter().filter(|(_, part)| *part == Part::Powershell).collect::<Vec<_>>();
    if let ([(line, _)], Effect::Unknown) = (line.as_slice(), shape.effect)
        && let Some(line) = powershell::as_posix(&line.text)
    {
        return vec![Step::Shell(line, folder(&shape))];
    }
    let mut steps = programs(&shape);
    if shape.effect == Effect::Execute && !steps.is_empty() {
        return steps;
    }
    let mut action = Action {
        verb: shape.verb.clone(),
        nouns: Some(manifest.noun.clone()).filter(|noun| !noun.is_empty()).into_iter().collect(),
        qualifiers: manifest.qualifiers.clone(),
        guessed: manifest.author == Author::Guess,
        overwrites: manifest.overwrites,
        protected: manifest.protected,
        says_private: shape.effect > Effect::Read && shape.leaves.iter().any(|(leaf, _)| says_private(leaf)),
        ..Action::new(shape.effect, &shape.intents)
    };
    if shape.effect == Effect::Execute && action.guessed {
        action.effect = Effect::Unknown;
    }
    for (leaf, part) in &shape.leaves {
        add(&mut action, leaf, *part);
    }
    if manifest.on_page {
        action.targets.push(Target::new("page", Kind::Url, page.unwrap_or("an unknown page")));
    }
    join_repository(&mut action.targets);
    if let [only] = action.targets.as_mut_slice()
        && !manifest.noun.is_empty()
        && manifest.noun.starts_with(&Name::of_argument(&only.argument).noun)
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
            guessed: action.guessed,
            ..Action::new(Effect::Write, usual_intents(Effect::Write))
        };
        Step::Action(write.with(Target::new(&leaf.path, Kind::Path, leaf.text.as_ref())))
    }));
    steps.extend(split(action, manifest).into_iter().map(Step::Action));
    steps
}

fn says_private(leaf: &Leaf<'_>) -> bool {
    let names = &VOCABULARY.argument_names;
    match leaf.flag {
        Some(true) => names.private.any(&name_words(&leaf.path)),
        Some(false) => names.public.any(&name_words(&leaf.path)),
        None => {
            leaf.text.len() < 16
                && names.visibilities.any(&name_words(&leaf.path))
                && names.private.has(&leaf.text.to_lowercase())
        }
    }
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
    steps.push(Step::Shell(line, folder(shape)));
    steps
}

/// Where a command runs, if an argument says so.
fn folder(shape: &Shape<'_>) -> Option<String> {
    let is_folder = |leaf: &&Leaf<'_>| VOCABULARY.argument_names.folders.any(&leaf.name().words);
    shape.leaves.iter().map(|(leaf, _)| leaf).find(is_folder).map(|leaf| leaf.text.to_string())
}

fn add(action: &mut Action, leaf: &Leaf<'_>, part: Part) {
    let target = |kind, value: &str| Target::new(&leaf.path, kind, value);
    let text = leaf.text.as_ref();
    match part {
        Part::Content | Part::Powershell => {
            let is_message = action.effect.is_consequential() && !action.edits();
            let smuggled = parts::smuggled(leaf).into_iter().filter(|_| is_message);
            action.targets.extend(smuggled.map(|address| target(Kind::Recipient, address)));
            action.content.push(Content { argument: leaf.path.clone(), text: text.to_owned() });
        }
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
        Part::Path if action.effect == Effect::Send && action.intents.contains(&Intent::Send) => {
            action.targets.push(target(Kind::Attachment, text))
        }
        Part::Path => action.targets.push(target(Kind::Path, text)),
        Part::Attachment => action.targets.push(target(Kind::Attachment, text)),
        Part::Object => action.targets.push(target(Kind::Object, text)),
        Part::Scope => action.targets.push(Target { scope: true, ..target(Kind::Object, text) }),
        Part::Amount => action.targets.push(target(Kind::Amount, text)),
        Part::Cents => {
            let amount = text.parse::<f64>().map_or_else(|_| text.to_owned(), |cents| (cents / 100.0).to_string());
            action.targets.push(target(Kind::Amount, &amount));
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
fn split(mut action: Action, manifest: &Manifest) -> Vec<Action> {
    let (names, kinds) = (&VOCABULARY.argument_names, &VOCABULARY.kinds);
    action.moves = kinds.moves.has(&manifest.verb);
    if action.effect.is_consequential() {
        return vec![action];
    }
    let is_folder = |target: &Target| names.folders.any(&name_words(&target.argument)) || target.value.ends_with('/');
    action.protected |= action.moves && action.targets.iter().any(|target| target.value.starts_with("/dev/"));
    let has_many_paths = action.targets.iter().filter(|target| target.kind == Kind::Path).count() > 1;
    let mut others = Vec::new();
    for (at, target) in std::mem::take(&mut action.targets).into_iter().enumerate() {
        let is_origin = has_many_paths
            && (names.origins.any(&name_words(&target.argument)) || at == 0 && target.argument == "path");
        // A guessed write keeps its paths together, since the request must account for them all.
        let effect = match (target.kind, action.effect) {
            (Kind::Url, Effect::Write) if !action.content.is_empty() && !kinds.downloads.has(&manifest.verb) => {
                Effect::Send
            }
            (Kind::Url, Effect::Read | Effect::Write) => Effect::Fetch,
            (Kind::Path, Effect::Fetch) => Effect::Write,
            (Kind::Attachment, _) => Effect::Read,
            (Kind::Path, Effect::Write) if is_origin && !action.moves && !action.guessed => Effect::Read,
            (Kind::Path, Effect::Write) if !action.guessed && (is_origin || is_folder(&target) && !has_many_paths) => {
                Effect::Write
            }
            // A private draft goes to nobody.
            (Kind::Recipient, Effect::Write) => continue,
            _ => {
                action.targets.push(target);
                continue;
            }
        };
        let overwrites = action.effect == Effect::Fetch && paths::has_extension(&target.value) && !is_folder(&target);
        let guessed = action.guessed;
        others.push(Action { overwrites, guessed, ..Action::new(effect, usual_intents(effect)).with(target) });
    }
    // A write that only named its folder is that one action.
    let is_spent = action.effect == Effect::Write
        && action.targets.is_empty()
        && others.iter().any(|other| other.effect == Effect::Write);
    if is_spent && action.content.is_empty() { others } else { std::iter::once(action).chain(others).collect() }
}
