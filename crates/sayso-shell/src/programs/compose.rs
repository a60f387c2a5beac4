//! Compose files. Docker acts on them with all the rights of the machine, so each setting must be known to be harmless.

use std::collections::HashMap;
use std::rc::Rc;

use saphyr_parser::{Event, Parser};
use sayso_action::values::paths;
use sayso_action::{Effect, Kind, Presence};

use crate::code::starts_with_client;
use crate::confinement::Confinement;
use crate::effects::target;
use crate::invoke::Call;
use crate::text::{is_known, is_listed};
use crate::walk::Scope;
use crate::{Reader, harmless};

const FILES: &str = "compose.yml compose.yaml docker-compose.yml docker-compose.yaml compose.override.yml \
    compose.override.yaml docker-compose.override.yml docker-compose.override.yaml";

const DEEPEST: usize = 32;
/// Each can nest the one before it.
const MOST_ANCHORS: usize = 128;
/// An alias repeats a part of the file, so a short file can stand for very many settings.
const MOST_SETTINGS: usize = 20_000;

enum Node {
    Text(String),
    List(Vec<Rc<Node>>),
    /// Keys and values in turn.
    Map(Vec<Rc<Node>>),
}

pub fn compose(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let is_compose = call.name.contains("compose") || call.arguments.subcommand.iter().any(|word| word == "compose");
    if !is_compose || !call.is_subcommand("up run create watch build") {
        return;
    }
    let mut files = Vec::from_iter(call.arguments.values("-f --file").map(|file| reader.path(file, &call.scope)));
    let chosen_folder = call.arguments.value("--project-directory").map(|folder| reader.path(folder, &call.scope));
    if files.is_empty() {
        files = usual_files(reader, chosen_folder.as_ref().unwrap_or(&call.scope.folder));
        let variables = call.arguments.values("--env-file").chain([".env"]).map(|file| reader.path(file, &call.scope));
        if variables.filter_map(|file| reader.content(&file)).any(|text| text.contains("COMPOSE_FILE")) {
            object(reader, "COMPOSE_FILE");
        }
    }
    let first_folder = files.first().and_then(|file| paths::ancestors(file).next()).map(str::to_owned);
    let scope = Scope::new(chosen_folder.or(first_folder).unwrap_or_default());
    for file in files {
        let written = reader.written_text(&file);
        // Under confinement, unknown programs run unasked, and one of them may have written and committed it.
        if reader.confinement == Confinement::None && written.is_none() && reader.is_committed(&file) {
            continue;
        }
        let is_missing =
            is_known(&file) && !file.ends_with("/-") && reader.machine.presence(&file) != Presence::Present;
        match reader.content(&file).or(written).map(|text| settings_of(&text)) {
            Some(Some(settings)) => settings.iter().for_each(|(key, value)| check(reader, key, value, &scope)),
            None if is_missing => {}
            _ => reader.note_finding("It uses a Compose file that sayso cannot read.", None),
        }
    }
}

/// Compose looks in the folders above, too.
fn usual_files(reader: &mut Reader<'_>, start: &str) -> Vec<String> {
    for folder in [start].into_iter().chain(paths::ancestors(start)) {
        let mut files = Vec::from_iter(FILES.split_ascii_whitespace().map(|name| format!("{folder}/{name}")));
        files.retain(|file| reader.machine.presence(file) == Presence::Present || reader.written_text(file).is_some());
        if files.iter().any(|file| !file.contains(".override.")) {
            return files;
        }
    }
    Vec::new()
}

/// `key` has a `*` for each name that the file chooses, and nothing for a place in a list.
fn check(reader: &mut Reader<'_>, key: &str, value: &str, scope: &Scope) {
    let is_within = |list: &str| {
        harmless::entries(list)
            .any(|listed| key.strip_prefix(listed).is_some_and(|it| it.is_empty() || it.starts_with('.')))
    };
    // `SOURCE:TARGET`, in which a source without a slash is a volume's name.
    let shared = value.split_once(':').map_or("", |(source, _)| source);
    match key {
        "services.*.volumes" if value.starts_with('$') => check_path(reader, value, scope),
        "services.*.volumes" if shared.contains(['/', '.', '~', '$']) => check_path(reader, shared, scope),
        "services.*.volumes" | "volumes.*" => {}
        "services.*.command" | "services.*.entrypoint" if starts_with_client(value) => {
            reader.read_embedded_command(value, scope);
        }
        "services.*.network_mode" if is_listed("bridge none", value) || value.starts_with("service:") => {}
        _ if harmless::entries("[compose paths]").any(|listed| listed == key) => check_path(reader, value, scope),
        _ if value.is_empty() || key.starts_with("x-") || is_within("[compose settings]") => {}
        _ => object(reader, &format!("{}: {value}", key.trim_start_matches("services.*."))),
    }
}

fn check_path(reader: &mut Reader<'_>, word: &str, scope: &Scope) {
    let word = word.replacen("${PWD}", ".", 1);
    let path = paths::real(&reader.path(&word, scope), reader.machine);
    let is_own = reader.is_project_env_file(&path) || !reader.is_guarded(&path, Effect::Write);
    if word.contains(['$', ':']) || !reader.is_project_or_temporary(&path) || !is_own {
        let why = "It gives a container files that are not the project's ordinary ones.";
        reader.note_finding(why, Some(target("volume", Kind::Path, &path)));
    }
}

fn object(reader: &mut Reader<'_>, setting: &str) {
    let why = "Its Compose file has a setting that sayso does not know to be harmless.";
    reader.note_finding(why, Some(target("setting", Kind::Object, setting)));
}

fn settings_of(text: &str) -> Option<Vec<(String, String)>> {
    let (mut waiting, mut settings) =
        (Vec::from_iter(parse(text)?.into_iter().map(|it| (String::new(), it))), Vec::new());
    for _ in 0..MOST_SETTINGS {
        let Some((key, node)) = waiting.pop() else { return Some(settings) };
        match &*node {
            Node::Text(value) => settings.push((key, value.clone())),
            Node::List(items) => waiting.extend(items.iter().map(|item| (key.clone(), item.clone()))),
            Node::Map(items) => {
                for [name, value] in items.as_chunks().0 {
                    let Node::Text(name) = &**name else { return None };
                    let inner = match name.as_str() {
                        "<<" => key.clone(),
                        _ if key.is_empty() => name.replace('.', " "),
                        _ if is_listed("services volumes networks secrets configs", &key) => format!("{key}.*"),
                        _ => format!("{key}.{name}"),
                    };
                    waiting.push((inner, value.clone()));
                }
            }
        }
        if waiting.len() > MOST_SETTINGS {
            break;
        }
    }
    None
}

/// The file's documents. Parsers disagree on rare line breaks, and a tag can change what a text means.
fn parse(text: &str) -> Option<Vec<Rc<Node>>> {
    if !is_known(text) || text.contains(['\u{85}', '\u{2028}', '\u{2029}', '\0']) {
        return None;
    }
    let (mut open, mut anchors) = (vec![(0, Vec::new())], HashMap::<usize, Rc<Node>>::new());
    for event in Parser::new_from_str(text.trim_start_matches('\u{feff}')) {
        let (anchor, node) = match event.ok()?.0 {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                (open.len() < DEEPEST).then(|| open.push((anchor, Vec::new())))?;
                continue;
            }
            Event::SequenceEnd => open.pop().map(|(anchor, items)| (anchor, Rc::new(Node::List(items))))?,
            Event::MappingEnd => open.pop().map(|(anchor, items)| (anchor, Rc::new(Node::Map(items))))?,
            Event::Scalar(.., Some(_)) => return None,
            Event::Scalar(text, _, anchor, _) => (anchor, Rc::new(Node::Text(text.into_owned()))),
            Event::Alias(anchor) => (0, anchors.get(&anchor)?.clone()),
            _ => continue,
        };
        anchors.insert(anchor, node.clone());
        if anchors.len() > MOST_ANCHORS {
            return None;
        }
        open.last_mut()?.1.push(node);
    }
    Some(open.pop()?.1)
}
