//! Which places are private, and which files are the user's.

use sayso_action::values::paths;
use sayso_action::{Action, Kind, Presence, Target};
use sayso_manifest::{Place, PlaceKind};
use sayso_shell::Project;

use crate::evidence::Key;
use crate::gate::case::Case;
use crate::gate::notes::Thing;
use crate::wildcard;

/// Folders of the system and of installed software, which hold nothing of the user's.
const SHARED_ROOTS: &str = "usr opt etc var lib lib64 bin sbin nix proc sys dev run private System Windows";
const SHARED_FOLDERS: [&str; 5] = ["/node_modules/", "/site-packages/", "/pkg/mod/", "/Library/", "/AppData/"];
/// Within those, these do.
const USERS_FOLDERS: [&str; 7] = [
    "/Library/CloudStorage/",
    "/Library/Mobile Documents/",
    "/Library/Group Containers/",
    "/Library/Mail/",
    "/Library/Messages/",
    "/Library/Notes/",
    "/run/media/",
];
const TEMPORARY_ROOTS: [&str; 7] =
    ["/tmp", "/var/tmp", "/dev/shm", "/var/folders", "/private/tmp", "/private/var/tmp", "/private/var/folders"];

#[derive(PartialEq)]
enum Owner {
    User,
    Software,
    /// Anyone's who left it among the temporary files.
    Unknown,
}

impl Case<'_> {
    /// Whether a place is known not to be private, or is the project in which every request is made.
    pub(super) fn is_open(&mut self, place: &Place) -> bool {
        let is_listed = |pattern: &String| match place.kind {
            PlaceKind::File => wildcard(&paths::absolute(pattern, self.machine), &place.name),
            _ => wildcard(&pattern.trim_start_matches('#').to_lowercase(), &place.name.to_lowercase()),
        };
        if !place.name.is_empty() && self.config.public_places.iter().any(is_listed) {
            return true;
        }
        place.kind == PlaceKind::Repository && Project::recall(self).has_remote(&place.name)
    }

    /// Without a project, no file can be told to lie outside it.
    fn is_in_project(&mut self, path: &str) -> bool {
        let project = Project::recall(self);
        project.root.is_empty() || project.holds(path, self.machine) || {
            paths::is_within(path, &paths::real(&project.root, self.machine))
        }
    }

    /// The user's files outside the project that the action reads. The working folder may have left the project.
    pub(super) fn files_elsewhere(&mut self, action: &Action) -> Vec<Place> {
        let (mut places, is_local) = (Vec::new(), self.machine.cwd().is_some());
        for target in action.targets.iter().filter(|target| is_local && target.kind == Kind::Path) {
            let path = paths::real(&target.value, self.machine);
            let is_users = !self.is_in_project(&path)
                && match self.owner(&path) {
                    Owner::Unknown => self.was_left_earlier(&path, action),
                    owner => owner == Owner::User,
                };
            places.extend(is_users.then(|| Place::new(PlaceKind::File, &path)));
        }
        places
    }

    /// Hidden folders in the home are programs'.
    fn owner(&self, path: &str) -> Owner {
        let has = |folders: &[&str]| folders.iter().any(|folder| format!("{path}/").contains(folder));
        let in_home =
            self.machine.home().filter(|home| paths::is_within(path, home)).and_then(|home| path.get(home.len()..));
        let top = in_home.unwrap_or(path).split('/').nth(1).unwrap_or_default();
        let is_shared =
            if in_home.is_some() { top.starts_with('.') } else { SHARED_ROOTS.split(' ').any(|root| root == top) };
        let is_temporary = in_home.is_none() && TEMPORARY_ROOTS.iter().any(|root| paths::is_within(path, root));
        match () {
            () if has(&USERS_FOLDERS) => Owner::User,
            () if has(&["/AppData/Local/Temp/"]) => Owner::Unknown,
            () if has(&SHARED_FOLDERS) => Owner::Software,
            () if is_temporary => Owner::Unknown,
            () if is_shared => Owner::Software,
            () => Owner::User,
        }
    }

    /// Whether a temporary file was there before the conversation. Later ones are taken for its programs' output.
    fn was_left_earlier(&mut self, path: &str, action: &Action) -> bool {
        // A pattern stands for the folder that it searches.
        let fixed = match path.find(['*', '?', '[']).filter(|_| self.machine.presence(path) != Presence::Present) {
            Some(at) => path.split_at(at).0.rsplit_once('/').map_or(path, |(folder, _)| folder),
            None => path,
        };
        let Some(made) = self.machine.made_at(fixed) else { return false };
        let is_own = matches!(self.thing(&Target::new("file", Kind::Path, fixed), action), Some(Thing::Created { .. }));
        !is_own && made <= self.ledger.get(Key::Began).unwrap_or(self.now)
    }
}
