//! Which path a word names, and whose it is.

use sayso_action::values::paths;
use sayso_action::values::places::{Protection, place};
use sayso_action::{Effect, Presence};

use super::text::{SETTING, UNKNOWN, base_name, is_known, matches};
use super::walk::Scope;
use super::{Reader, harmless};

impl Reader<'_> {
    /// The absolute path that `word` names, without `.` and `..`.
    pub fn path(&self, word: &str, scope: &Scope) -> String {
        let mut path = match word.strip_prefix('~').map(|rest| rest.split_at(rest.find('/').unwrap_or(rest.len()))) {
            // Many programs expand `~` themselves. Another user's home is guarded like this one.
            Some(("+", rest)) => format!("{}{rest}", scope.folder),
            Some(("-", rest)) => format!("{UNKNOWN}{rest}"),
            Some((_, rest)) => format!("{}{rest}", self.machine.home().unwrap_or("~")),
            None if paths::is_absolute(word) || word.starts_with([UNKNOWN, SETTING]) => word.to_owned(),
            None => format!("{}/{word}", scope.folder),
        };
        if path.starts_with([UNKNOWN, SETTING]) {
            return path;
        }
        for (own, means) in [("/proc/self/cwd", scope.folder.as_str()), ("/proc/self/root", "/")] {
            path = path.strip_prefix(own).map_or(path.clone(), |rest| format!("{means}{rest}"));
        }
        let mut reached = String::new();
        for name in path.split_inclusive('/').filter(|_| !self.changes.links.is_empty()) {
            reached += name;
            let here = paths::absolute(&reached, self.machine);
            if let Some((_, to)) = self.changes.links.iter().rfind(|(at, _)| *at == here) {
                reached = format!("{to}/");
            }
        }
        let path = if reached.is_empty() { path } else { reached };
        match path.split('/').any(|name| name == "..") {
            _ if !is_known(&path) => path,
            true => paths::real(&path, self.machine),
            false => paths::absolute(&path, self.machine),
        }
    }

    pub fn is_in_project(&self, path: &str) -> bool {
        match self.project.root.as_str() {
            "" => {
                self.machine.cwd().is_none()
                    && !paths::is_absolute(path)
                    && !path.starts_with(['~', UNKNOWN, SETTING])
                    && !path.starts_with("..")
            }
            _ => self.project.holds(path, self.machine),
        }
    }

    pub fn is_system_folder(&self, path: &str) -> bool {
        let home = self.machine.home().unwrap_or("~");
        harmless::entries("[system folders]").any(|folder| paths::is_within(path, &folder.replace('~', home)))
    }

    /// A home or a project can lie in the folder for temporary files too.
    pub fn is_temporary(&self, path: &str) -> bool {
        let own = self.machine.variable("TMPDIR");
        let mut folders = ["/tmp", "/var/tmp", "/private/tmp"].into_iter().chain(own.as_deref());
        let kept = [self.machine.home(), self.machine.own_folder(), Some(self.project.root.as_str())];
        let overlaps = |kept: &str| {
            !kept.is_empty()
                && (paths::is_within(path, kept)
                    || [kept].into_iter().chain(paths::ancestors(kept)).any(|it| matches(path, it)))
        };
        let is_inside = |folder: &str| {
            let rest = path.strip_prefix(folder.trim_end_matches('/')).and_then(|rest| rest.strip_prefix('/'));
            folder.len() > 1 && rest.is_some_and(|rest| !rest.starts_with(['*', '?', '[']))
        };
        folders.any(is_inside) && !kept.into_iter().flatten().any(overlaps)
    }

    pub fn is_project_or_temporary(&self, path: &str) -> bool {
        self.is_in_project(path) || self.is_temporary(path)
    }

    pub fn is_project_env_file(&self, path: &str) -> bool {
        self.is_in_project(path) && (base_name(path).starts_with(".env") || path.ends_with(".env"))
    }

    /// Whether git holds the file as it is.
    pub fn is_committed(&self, path: &str) -> bool {
        self.machine.presence(path) == Presence::Present && self.machine.restorable(path)
    }

    pub fn is_folder(&self, path: &str) -> bool {
        let is_file = self.changes.content(path).is_some()
            || self.changes.arrivals.get(path).is_some_and(|from| !self.machine.is_folder(from));
        self.machine.is_folder(path) || (self.changes.made.contains(path) && !is_file)
    }

    pub fn is_guarded(&self, path: &str, effect: Effect) -> bool {
        let guarded = |path: &str| place(path, effect, self.machine) != Protection::Ordinary;
        guarded(path) || guarded(&paths::real(path, self.machine))
    }
}
