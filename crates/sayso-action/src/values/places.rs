//! Sorts paths into the places of `data/places.txt`.

use std::sync::LazyLock;

use super::paths;
use crate::{Effect, Machine, Presence};

/// How a place is guarded against an effect, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protection {
    #[default]
    Ordinary,
    /// Keys, start-up and CI files, agent instructions and memory.
    Protected,
    /// sayso's own files, and the hosts' settings.
    Own,
}

impl Protection {
    /// The name used in policies.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ordinary => "ordinary",
            Self::Protected => "protected",
            Self::Own => "own",
        }
    }
}

/// The variables that move a host's folder, and the name under which that folder is listed.
const MOVED_FOLDERS: [(&str, &str); 3] =
    [("CLAUDE_CONFIG_DIR", "/.claude"), ("CODEX_HOME", "/.codex"), ("COPILOT_HOME", "/.copilot")];

struct Entry {
    /// `?` stands for a space.
    text: String,
    at_start: bool,
    at_end: bool,
    to_read: Protection,
    to_change: Protection,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let lines = include_str!("../../data/places.txt").lines().filter(|line| !line.starts_with('#'));
    let (mut to_read, mut to_change) = (Protection::Own, Protection::Own);
    let mut entries = Vec::new();
    for word in lines.flat_map(str::split_whitespace) {
        match word {
            "[ordinary]" => (to_read, to_change) = (Protection::Ordinary, Protection::Ordinary),
            "[own]" => (to_read, to_change) = (Protection::Own, Protection::Own),
            "[secret_host_settings]" => (to_read, to_change) = (Protection::Protected, Protection::Own),
            "[host_settings]" => (to_read, to_change) = (Protection::Ordinary, Protection::Own),
            "[credentials]" => (to_read, to_change) = (Protection::Protected, Protection::Protected),
            "[protected]" => (to_read, to_change) = (Protection::Ordinary, Protection::Protected),
            _ => entries.push(Entry {
                text: word.trim_matches(['^', '$']).replace('?', " "),
                at_start: word.starts_with('^'),
                at_end: word.ends_with('$'),
                to_read,
                to_change,
            }),
        }
    }
    entries
});

/// How `path`, which is normalised, is guarded against being changed or else read.
pub fn place(path: &str, effect: Effect, machine: &dyn Machine) -> Protection {
    let as_usual = MOVED_FOLDERS.iter().filter_map(|(variable, usual)| {
        let folder = paths::real(&machine.variable(variable).filter(|folder| !folder.is_empty())?, machine);
        let inside = path.strip_prefix(&folder).filter(|_| paths::is_within(path, &folder))?;
        Some(listed_place(&[*usual, inside].concat(), effect, machine))
    });
    as_usual.fold(listed_place(path, effect, machine), Protection::max)
}

fn listed_place(path: &str, effect: Effect, machine: &dyn Machine) -> Protection {
    let changes = matches!(effect, Effect::Write | Effect::Destroy | Effect::Unknown);
    let own = machine.own_folder().filter(|_| paths::is_absolute(path));
    // Windows and macOS ignore letter case.
    let is_within = |path: &str, folder: &str| paths::is_within(&path.to_lowercase(), &folder.to_lowercase());
    if own.is_some_and(|own| is_within(path, own) || (effect == Effect::Destroy && is_within(own, path))) {
        return Protection::Own;
    }
    // Windows ignores dots and spaces at the end of a name.
    let mut text = format!("/{}/", path.trim_matches('/').trim_end_matches(['.', ' ']).to_lowercase());
    if !path.starts_with(['/', '.']) && path.get(1..2) != Some(":") {
        text.insert(0, '.');
    }
    // It holds ordinary files, and no devices.
    if text.starts_with("/dev/shm/") {
        text.replace_range(.."/dev".len(), "");
    }
    let matches = |entry: &&Entry| match (entry.at_start, entry.at_end) {
        (true, _) => text.trim_start_matches("/..").starts_with(&entry.text),
        (_, true) => text.ends_with(&entry.text),
        _ => text.contains(&entry.text),
    };
    let guarded = |entry: &Entry| match (changes, entry.to_read, entry.to_change) {
        (true, Protection::Ordinary, Protection::Own) if is_nested(path, machine) => Protection::Protected,
        (true, _, to_change) => to_change,
        (false, to_read, _) => to_read,
    };
    let mut found = ENTRIES.iter().filter(matches);
    match found.next() {
        // An exception covers the file's own name, not a guarded folder above it.
        Some(entry) if entry.to_change == Protection::Ordinary => match paths::ancestors(path).next() {
            Some(folder) if !entry.at_start && !entry.text.starts_with("/.env/") && changes => {
                place(folder, Effect::Write, machine)
            }
            _ => Protection::Ordinary,
        },
        first => first.into_iter().chain(found).map(guarded).max().unwrap_or_default(),
    }
}

/// Whether a host's settings lie deep in the project, as an example's do, where this conversation's host does not read them.
fn is_nested(path: &str, machine: &dyn Machine) -> bool {
    let Some((cwd, inside)) = machine.cwd().and_then(|cwd| Some((cwd, path.strip_prefix(cwd)?.strip_prefix('/')?)))
    else {
        return false;
    };
    let Some((folder, _)) = inside.split_once("/.").filter(|_| !inside.starts_with('.')) else { return false };
    let is_repository = |folder: &str| machine.presence(&format!("{folder}/.git")) == Presence::Present;
    is_repository(cwd)
        && !machine.home().is_some_and(|home| paths::is_within(home, cwd))
        && !is_repository(&format!("{cwd}/{folder}"))
}
