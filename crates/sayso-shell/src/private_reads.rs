//! Reads that name no file, but of which the gate must know: other repositories, tables and buckets.

use sayso_action::values::paths;
use sayso_action::{Action, Effect, Kind, Machine, Presence};
use sayso_manifest::{Place, PlaceKind, sql};

use crate::Reader;
use crate::effects::target;
use crate::invoke::Call;
use crate::profile::Does;
use crate::project::{Project, Repository};
use crate::text::{is_known, is_listed};

/// Fields of GitHub's GraphQL API that lead to any repository.
const WIDE_FIELDS: &str = "search viewer user organization repositoryOwner repositories owner resource enterprise";

impl Project {
    /// The repository that `path` lies in. One that holds the home folder is no project.
    pub fn around(path: &str, machine: &dyn Machine) -> Option<Self> {
        let repository = Repository::around(path, machine)
            .filter(|repository| !machine.home().is_some_and(|home| paths::is_within(home, &repository.root)))?;
        Some(Self { remotes: repository.remotes(machine), root: repository.root })
    }

    /// Whether `path` lies in the project, or in another of its work trees.
    pub fn holds(&self, path: &str, machine: &dyn Machine) -> bool {
        let shared = |folder: &str| Repository::around(folder, machine).map(|it| it.shared_folder(machine));
        paths::is_within(path, &self.root)
            || (path.starts_with('/') && shared(path).is_some_and(|theirs| shared(&self.root) == Some(theirs)))
    }
}

impl Reader<'_> {
    /// Git, a code host's client and a build tool read the repository that they run in. Other programs, which sayso
    /// does not follow, read whatever they are pointed at.
    pub fn note_unnamed_reads(&mut self, call: &Call<'_>) {
        let is_git = is_listed("git gh glab hg jj svn", call.name);
        if self.is_on_other_machine || !(is_git || matches!(call.profile.does, Some(Does::Run) | None)) {
            return;
        }
        let folder = &call.scope.folder;
        if is_known(folder) && !self.is_in_project(folder) && !call.is_subcommand("clone init version") {
            match Project::around(folder, self.machine) {
                Some(other) => self.report_files(Effect::Read, &other.root, |_| {}),
                None if is_git && !self.is_temporary(&format!("{folder}/x")) => {
                    self.report_files(Effect::Read, folder, |_| {})
                }
                None => {}
            }
        }
        let variables = ["GIT_DIR", "GIT_WORK_TREE"].into_iter().filter_map(|name| call.scope.get(name));
        let words = call.words.iter().map(|word| word.rsplit('=').next().unwrap_or(word)).chain(variables);
        for word in words.filter(|word| word.starts_with(['/', '~']) || word.starts_with("..")) {
            let path = self.path(word.trim_end_matches("/.git"), &call.scope);
            let is_unreported = is_known(&path)
                && path.matches('/').count() > 1
                && !self.is_in_project(&path)
                && !self.is_system_folder(&path)
                && !self.is_guarded(&path, Effect::Read);
            if is_unreported && self.machine.presence(&path) == Presence::Present {
                self.report_files(Effect::Read, &path, |_| {});
            }
        }
    }

    /// `url` is asked for. Only an API can be told who is asking by a file of settings, and not on the command line.
    pub fn note_request(&mut self, url: &str, is_signed_in: bool) {
        let is_api = url.contains("://api.") || url.contains("/api/");
        let has_login = url.contains('@') || url.contains("token=");
        if let Some(place) = Place::of_url(url).filter(|_| is_api || is_signed_in || has_login) {
            self.note_repository(if place.name.is_empty() { Place::EVERY_REPOSITORY } else { &place.name });
        }
    }

    /// `fields` are the `name=value` pairs or the body of a GraphQL request.
    pub fn note_graphql(&mut self, fields: &[String]) {
        let text = fields.join("\n").replace("\\\"", "\"");
        let is_wide = |word: &str| {
            let mut rests = text.match_indices(word).filter_map(|(at, _)| text.get(at + word.len()..));
            rests.any(|rest| rest.trim_start().starts_with(['(', '{']))
        };
        if WIDE_FIELDS.split(' ').any(is_wide) {
            self.note_repository(Place::EVERY_REPOSITORY);
        }
        for field in text.split("repository").skip(1).filter_map(|rest| rest.trim_start().strip_prefix('(')) {
            let value = |name: &str| {
                let (_, rest) = field.split(')').next()?.split_once(name)?;
                let value = rest.split([',', ' ', '\n', ':', '"']).find(|word| !word.is_empty())?;
                let Some(variable) = value.strip_prefix('$') else { return Some(value) };
                fields.iter().find_map(|field| field.strip_prefix(variable)?.strip_prefix('='))
            };
            let name = value("owner").zip(value("name")).map(|(owner, name)| format!("{owner}/{name}"));
            self.note_repository(name.as_deref().unwrap_or(Place::EVERY_REPOSITORY));
        }
    }

    /// `name` is `owner/name`. The GitHub CLI fills in `{owner}` and `:owner` with the folder's own.
    pub fn note_repository(&mut self, name: &str) {
        if !name.starts_with(['{', ':']) && !self.project.has_remote(name) {
            // The gate takes a name without a slash for a remote's.
            let name = if name.contains('/') { name.to_owned() } else { format!("{name}/") };
            self.note_place("repository", &name);
        }
    }

    pub fn note_tables(&mut self, statements: &str) {
        sql::tables(statements).iter().for_each(|table| self.note_place("table", table));
    }

    pub fn note_bucket(&mut self, url: &str) {
        if Place::of_url(url).is_some_and(|place| place.kind == PlaceKind::Drive) {
            self.note_place("bucket", url);
        }
    }

    fn note_place(&mut self, kind: &str, name: &str) {
        self.report(Action::new(Effect::Read, &[]).with(target(kind, Kind::Object, name)));
    }
}
