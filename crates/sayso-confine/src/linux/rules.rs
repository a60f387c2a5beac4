//! Whether a command may change a path.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use parking_lot::RwLock;
use sayso::Effect;

use super::zones::{Zone, Zones};
use crate::git::layout::{self, Part};
use crate::git::{Git, config};
use crate::project::real;
use crate::rights::{Change, Extent, is_protected};
use crate::{Project, lists};

/// File times come from a coarser clock.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    /// The kernel decides.
    Private,
    Free,
    /// Free, and it says which commits are in use.
    Reference,
    /// A right covers it.
    Granted,
    /// In the project, and it may only get certain content.
    Guarded(Guarded),
    Outside,
    Secret,
    Own,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarded {
    /// Another program runs or obeys it. It may become a version that is committed.
    Obeyed,
    GitConfig,
    GitCommonDir,
    GitEntry,
    Closed,
}

pub struct Rules {
    pub zones: Zones,
    pub project: Project,
    pub git: Git,
    changes: RwLock<Vec<Change>>,
    started: SystemTime,
    /// What protected links and git's settings point to.
    also_obeyed: OnceLock<Vec<PathBuf>>,
}

impl Ruling {
    pub fn allows(self) -> bool {
        matches!(self, Self::Free | Self::Reference | Self::Granted)
    }
}

impl Rules {
    pub fn new(zones: Zones, project: Project, changes: Vec<Change>) -> Self {
        let (git, started) = (zones.git(), SystemTime::now() - CLOCK_TICK);
        Self { zones, project, git, changes: RwLock::new(changes), started, also_obeyed: OnceLock::new() }
    }

    pub fn widen(&self, path: &Path) {
        self.changes.write().push(Change::of(path, Extent::Permitted));
    }

    pub fn of(&self, path: &Path) -> Ruling {
        let (start, zone) = self.zones.zone(path);
        let names = || Vec::from_iter(path.strip_prefix(start).unwrap_or(path).iter().map(OsStr::to_string_lossy));
        let ruling = match zone {
            Zone::Own => return Ruling::Own,
            Zone::Hidden | Zone::Masked => return Ruling::Secret,
            Zone::Shared => return Ruling::Free,
            Zone::ReadOnly if ["/dev", "/proc", "/sys"].iter().any(|folder| path.starts_with(folder)) => {
                return Ruling::Private;
            }
            Zone::ReadOnly => Ruling::Outside,
            Zone::Frozen => Ruling::Guarded(Guarded::Closed),
            Zone::Layer if names().first().is_some_and(|name| lists::has("not_in_layers", name)) => Ruling::Outside,
            Zone::Layer => return Ruling::Private,
            Zone::Git => of_git_part(layout::part(&Vec::from_iter(names().iter().map(AsRef::as_ref)))),
            Zone::Project => match in_project(&Vec::from_iter(names().iter().map(AsRef::as_ref))) {
                Ruling::Free if self.is_also_obeyed(path) => Ruling::Guarded(Guarded::Obeyed),
                ruling => ruling,
            },
        };
        // `git init` may make the samples of hooks, but those of the project's own stay as they are.
        let is_sample = path.extension().is_some_and(|ending| ending == "sample")
            && path.parent().is_some_and(|folder| folder.ends_with(".git/hooks"));
        let ruling =
            if is_sample && path.exists() && !self.may_go(path) { Ruling::Guarded(Guarded::Closed) } else { ruling };
        if !ruling.allows() && self.changes.read().iter().any(|change| self.covers(change, path, ruling)) {
            Ruling::Granted
        } else {
            ruling
        }
    }

    /// Whether a guarded file may go all the same, as with the folder that it is in. The project's own may not.
    pub fn may_go(&self, path: &Path) -> bool {
        let (start, zone) = self.zones.zone(path);
        let mut names =
            path.strip_prefix(start).unwrap_or(path).iter().map(|name| name.to_string_lossy().to_lowercase());
        let is_of_another_work_tree = |name: Option<String>| matches!(name.as_deref(), Some("modules" | "worktrees"));
        match (zone, names.next()) {
            (Zone::Git, first) => is_of_another_work_tree(first),
            (Zone::Project, Some(first)) if first == ".git" => is_of_another_work_tree(names.next()),
            (Zone::Project, Some(first)) if first == ".claude" && names.next().as_deref() == Some("worktrees") => true,
            (Zone::Project, Some(first)) => !is_obeyed_at_top(&first) && !self.is_also_obeyed(path),
            _ => false,
        }
    }

    /// A link would put what is guarded below its name somewhere else.
    pub fn may_be_link(&self, path: &Path) -> bool {
        let is_in_git_folder = match self.zones.zone(path) {
            (_, Zone::Git) => true,
            (start, Zone::Project) => {
                path.strip_prefix(start).unwrap_or(path).iter().any(|name| name.as_encoded_bytes().ends_with(b".git"))
            }
            _ => return true,
        };
        // The gate lets `.vscode` be made, but not `.vscode/tasks.json`.
        let is_above_protected = self.is_obeyed(path) && !is_protected(path, Effect::Write);
        !is_in_git_folder && !is_above_protected && !self.also_obeyed().iter().any(|obeyed| obeyed.starts_with(path))
    }

    /// Whether a right's path lies below `folder`, which may then be made.
    pub fn leads_to_a_right(&self, folder: &Path) -> bool {
        self.changes.read().iter().any(|change| change.path.starts_with(folder))
    }

    /// A folder of the repository that the git folder around `path` belongs to.
    pub fn repository_of<'a>(&'a self, path: &'a Path) -> &'a Path {
        let entry = path
            .ancestors()
            .find(|folder| folder.ends_with(".git"))
            .filter(|entry| entry.starts_with(&self.project.root));
        entry.and_then(Path::parent).unwrap_or(&self.project.root)
    }

    fn covers(&self, change: &Change, path: &Path, ruling: Ruling) -> bool {
        let is_new = || match fs::symlink_metadata(path) {
            Ok(file) => file.created().is_ok_and(|made| made >= self.started),
            Err(_) => true,
        };
        if path.parent() == change.path.parent() && is_draft_of(path, &change.path) {
            return is_new();
        }
        // A right to a folder of the project, as `cp a .` has, opens nothing that is guarded in it.
        let opens_it = || match ruling {
            Ruling::Guarded(Guarded::Obeyed) => path == change.path || self.is_obeyed(&change.path),
            Ruling::Guarded(Guarded::Closed) => {
                self.zones.zone(&change.path).1 == Zone::Frozen && change.extent == Extent::Permitted
            }
            Ruling::Guarded(_) => false,
            _ => true,
        };
        // A repository that may be made or pushed to needs its own files, but not hooks or settings.
        let is_ordinary = || match path.iter().position(|name| name == ".git") {
            Some(_) => matches!(
                in_project(&Vec::from_iter(path.iter().filter_map(OsStr::to_str))),
                Ruling::Free | Ruling::Reference | Ruling::Guarded(Guarded::GitEntry)
            ),
            None => !is_protected(path, Effect::Write),
        };
        path.starts_with(&change.path)
            && match change.extent {
                Extent::Everything => true,
                Extent::OrdinaryFiles | Extent::Permitted => {
                    opens_it() && (is_ordinary() || self.is_in_new_folder(&change.path))
                }
                Extent::NewFiles => opens_it() && is_ordinary() && is_new(),
            }
    }

    /// What is in a folder that the command has just made, such as a new work tree, is all its own.
    fn is_in_new_folder(&self, folder: &Path) -> bool {
        folder.join(".git").symlink_metadata().and_then(|entry| entry.created()).is_ok_and(|made| made >= self.started)
            && folder.metadata().and_then(|entry| entry.created()).is_ok_and(|made| made >= self.started)
            && !folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    }

    fn is_obeyed(&self, path: &Path) -> bool {
        let names =
            path.strip_prefix(&self.project.root).map(|rest| Vec::from_iter(rest.iter().filter_map(OsStr::to_str)));
        names.is_ok_and(|names| in_project(&names) == Ruling::Guarded(Guarded::Obeyed))
    }

    fn is_also_obeyed(&self, path: &Path) -> bool {
        self.also_obeyed().iter().any(|obeyed| path.starts_with(obeyed))
    }

    fn also_obeyed(&self) -> &[PathBuf] {
        self.also_obeyed.get_or_init(|| self.find_also_obeyed())
    }

    fn find_also_obeyed(&self) -> Vec<PathBuf> {
        let root = &self.project.root;
        let git_folder = self.project.shared_git_folder().unwrap_or_else(|| root.join(".git"));
        let links_in = |folder: &Path| {
            fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        };
        let at_top = links_in(root).filter(|link| is_obeyed_at_top(&link.file_name().to_string_lossy().to_lowercase()));
        let links = at_top.chain(links_in(&git_folder.join("hooks"))).map(|link| link.path());
        let mut found = Vec::from_iter(links.filter_map(|link| Some(link.parent()?.join(fs::read_link(&link).ok()?))));
        found.push(git_folder.join("hooks"));
        // The agent's host may have been started with the project's virtual environment on its `PATH`.
        for folder in self.zones.search_path(&[Zone::Project]) {
            found.extend(lists::words("programs_that_hosts_start").map(|name| folder.join(name)));
        }
        for (key, path) in
            config::obeyed_paths(&self.git, &fs::read_to_string(git_folder.join("config")).unwrap_or_default())
        {
            found.push(if key.starts_with("include") { git_folder.join(path) } else { root.join(path) });
        }
        let is_in_work_tree = |path: &PathBuf| path.starts_with(root) && path != root && !path.starts_with(&git_folder);
        found.iter().map(|path| real(path)).filter(is_in_work_tree).collect()
    }
}

fn is_obeyed_at_top(lower_name: &str) -> bool {
    lower_name == "head" || lists::has("obeyed_at_top", lower_name) || lists::has("obeyed_anywhere", lower_name)
}

/// `names` lead from the project's top to the path.
fn in_project(names: &[&str]) -> Ruling {
    // Claude Code keeps its work trees here.
    if let [".claude", "worktrees", _, inside @ ..] = names
        && !inside.is_empty()
    {
        return in_project(inside);
    }
    let after = |place: usize| names.get(place + 1..).unwrap_or_default();
    if let Some(place) = names.iter().position(|name| name.eq_ignore_ascii_case(".git")) {
        return of_git_part(layout::part(after(place)));
    }
    let lower = Vec::from_iter(names.iter().map(|name| name.to_lowercase()));
    let mut looked_at = lower.iter().take_while(|name| !lists::has("not_obeyed_inside", name));
    if lower.first().is_some_and(|name| lists::has("obeyed_at_top", name))
        || looked_at.any(|name| lists::has("obeyed_anywhere", name))
    {
        return Ruling::Guarded(Guarded::Obeyed);
    }
    // git takes any folder with a `HEAD` for a repository, and obeys its settings.
    match names.iter().rposition(|name| name.ends_with(".git")).map(after) {
        Some(rest @ (["config" | "config.worktree" | "commondir"] | ["hooks", _])) => of_git_part(layout::part(rest)),
        Some(["HEAD"] | ["logs", ..] | ["refs", ..]) => Ruling::Free,
        _ if names.last() == Some(&"HEAD") => Ruling::Guarded(Guarded::Obeyed),
        _ => Ruling::Free,
    }
}

fn of_git_part(part: Part) -> Ruling {
    match part {
        Part::Data => Ruling::Free,
        Part::Reference => Ruling::Reference,
        Part::Config => Ruling::Guarded(Guarded::GitConfig),
        Part::CommonDir => Ruling::Guarded(Guarded::GitCommonDir),
        Part::Entry => Ruling::Guarded(Guarded::GitEntry),
        Part::Closed => Ruling::Guarded(Guarded::Closed),
    }
}

/// Whether `path` is named as `sed -i`, `perl -i` or git name the file that will replace `file`.
fn is_draft_of(path: &Path, file: &Path) -> bool {
    let [name, own] = [path, file].map(|path| path.file_name().and_then(OsStr::to_str).unwrap_or_default());
    let is_random = |start| {
        name.strip_prefix(start)
            .is_some_and(|rest: &str| rest.len() >= 6 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    };
    is_random("sed") || is_random("XX") || is_random(".tmp") || matches!(name.strip_prefix(own), Some(".lock" | ".tmp"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_other_programs_obey_is_guarded() {
        let of = |path: &str| in_project(&Vec::from_iter(path.split('/')));
        for path in [
            "src/app.py",
            "node_modules/a/CLAUDE.md",
            "sub/.github/workflows/ci.yml",
            ".git/objects/ab/cd",
            ".git/refs/heads/config",
            ".git/index.lock",
            ".git/hooks/update.sample",
            ".git/worktrees/a/HEAD",
            ".git/modules/a/b/index",
            "remote.git/HEAD",
            ".claude/worktrees/a/src/app.py",
        ] {
            assert!(of(path).allows(), "{path}");
        }
        for path in [
            ".claude/settings.json",
            ".claude/worktrees/a/.claude/settings.json",
            "src/Agents.md",
            ".GitHub/workflows/ci.yml",
            ".git/commondir",
            ".git/info/attributes",
            ".git/worktrees/a/config.worktree",
            ".git/modules/refs/config",
            ".git/modules/a/hooks/pre-commit",
            "node_modules/a/.git/hooks/pre-commit",
            "remote.git/hooks/update",
            "remote.git/a/HEAD",
            "sub/HEAD",
        ] {
            assert!(!of(path).allows(), "{path}");
        }
    }
}
