//! The project as it was when the conversation began: its folder, its remotes and what its manifests name.

use std::collections::BTreeSet;

use sayso_action::values::paths;
use sayso_action::{Machine, Presence};
use serde::{Deserialize, Serialize};

use super::text::{base_name, is_listed};
use super::{Notebook, Reader, manifests};

const PROJECT: &str = "project";
/// Kept apart, since few commands need it.
const NAMES: &str = "project names";

/// Files whose words count as named by the project. Prose is not among them, since outsiders' text ends up there.
const TASK_FILES: &str = "Makefile GNUmakefile makefile justfile Justfile Taskfile.yml tox.ini noxfile.py Dockerfile \
    compose.yaml compose.yml docker-compose.yml docker-compose.yaml .tool-versions mise.toml .pre-commit-config.yaml \
    Brewfile Procfile CMakeLists.txt";

/// Folders that are searched for the manifests of a workspace's members.
const MEMBER_FOLDERS: &str = "packages apps crates services libs";
const MOST_FOLDERS: usize = 48;

#[derive(Default, Serialize, Deserialize)]
pub struct Project {
    /// Empty if the conversation began nowhere, or in a folder that holds the home.
    pub root: String,
    /// Each remote's name, and where pushes to it go.
    pub remotes: Vec<(String, String)>,
}

impl Project {
    pub fn note(machine: &dyn Machine, notebook: &mut dyn Notebook) {
        let Some(cwd) = machine.cwd() else { return };
        let repository = Repository::around(cwd, machine);
        let is_project = |folder: &&str| !machine.home().is_some_and(|home| paths::is_within(home, folder));
        let root = repository.iter().map(|repository| repository.root.as_str()).chain([cwd]).find(is_project);
        let project = Self {
            root: root.unwrap_or_default().to_owned(),
            remotes: repository.as_ref().map(|repository| repository.remotes(machine)).unwrap_or_default(),
        };
        notebook.note(PROJECT, &serde_json::to_string(&project).unwrap_or_default());
        if let Some(root) = root {
            notebook.note(NAMES, &names(root, cwd, machine).into_iter().collect::<Vec<_>>().join(" "));
        }
    }

    pub fn recall(notebook: &mut dyn Notebook) -> Self {
        notebook.recall(PROJECT).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    /// Whether `host` is the project's code host, or one of the two public ones.
    pub fn uses_host(&self, host: &str) -> bool {
        is_listed("github.com gitlab.com", host)
            || self.remotes.iter().any(|(_, url)| url.split('/').next() == Some(host))
    }

    /// Whether `address` is one of the remotes, as a URL or as `owner/name`.
    pub fn has_remote(&self, address: &str) -> bool {
        let address = repository_name(address);
        let is_same = |own: &String| {
            *own == address
                || own.split_once('/').is_some_and(|(_, path)| {
                    path == address && !path.split('/').next().unwrap_or_default().contains('.')
                })
        };
        self.remotes.iter().any(|(_, url)| is_same(url))
    }
}

impl Reader<'_> {
    /// Whether the project names the package or program, or it has been let in since.
    pub fn project_names(&mut self, name: &str) -> bool {
        is_listed(&self.notebook.recall(NAMES).unwrap_or_default(), &manifests::comparable(name))
    }

    pub fn remember_name(&mut self, name: &str) {
        let names = self.notebook.recall(NAMES).unwrap_or_default();
        self.notebook.note(NAMES, &format!("{names} {}", manifests::comparable(name)));
    }
}

fn names(root: &str, cwd: &str, machine: &dyn Machine) -> BTreeSet<String> {
    let mut names = BTreeSet::from([manifests::comparable(base_name(root))]);
    let mut folders = vec![root.to_owned()];
    folders.extend((cwd != root).then(|| cwd.to_owned()));
    let mut at = 0;
    while let Some(folder) = folders.get(at).filter(|_| at < MOST_FOLDERS).cloned() {
        for name in machine.list(&folder) {
            let path = format!("{folder}/{name}");
            if manifests::is_manifest(&name) || is_listed(TASK_FILES, &name) {
                names.extend(manifests::names_in(&name, &machine.read(&path).unwrap_or_default()));
            } else if (at == 0 || is_listed(MEMBER_FOLDERS, base_name(&folder)))
                && !name.contains('.')
                && name != "node_modules"
                && machine.is_folder(&path)
            {
                folders.push(path);
            }
        }
        at += 1;
    }
    names
}

/// `host/owner/name`, however the URL is spelt. It leaves out any credential in the URL.
pub fn repository_name(url: &str) -> String {
    let (is_url, rest) = url.split_once("://").map_or((false, url), |(_, rest)| (true, rest));
    let (authority, path) = rest.split_at(rest.find(if is_url { &['/'][..] } else { &[':', '/'] }).unwrap_or(0));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let path = path.replacen(':', "/", usize::from(path.starts_with(':')));
    format!("{host}{}", path.trim_end_matches('/').trim_end_matches(".git")).to_lowercase()
}

/// A git repository on disk.
pub struct Repository {
    pub root: String,
    /// Where its `HEAD` is, and where its configuration and branches are. They differ in a linked work tree.
    own: String,
    common: String,
}

impl Repository {
    pub fn around(folder: &str, machine: &dyn Machine) -> Option<Self> {
        let mut folders = [folder].into_iter().chain(paths::ancestors(folder));
        let root = folders.find(|folder| machine.presence(&format!("{folder}/.git")) == Presence::Present)?;
        let follow = |from: &str, to: &str| match paths::is_absolute(to.trim()) {
            true => to.trim().to_owned(),
            false => format!("{from}/{}", to.trim()),
        };
        let link = machine.read(&format!("{root}/.git"));
        let own = follow(root, link.as_deref().and_then(|link| link.strip_prefix("gitdir:")).unwrap_or(".git"));
        let common = machine.read(&format!("{own}/commondir")).map_or(own.clone(), |common| follow(&own, &common));
        Some(Self { root: root.to_owned(), own, common })
    }

    /// The same for all of a repository's work trees.
    pub fn shared_folder(&self, machine: &dyn Machine) -> String {
        paths::real(&self.common, machine)
    }

    /// The branch that is checked out, if it has a commit.
    pub fn branch(&self, machine: &dyn Machine) -> Option<String> {
        let head = machine.read(&format!("{}/HEAD", self.own))?;
        let branch = head.trim().strip_prefix("ref: refs/heads/")?;
        let has = |file: &str| machine.presence(&format!("{}/{file}", self.common)) == Presence::Present;
        (has(&format!("refs/heads/{branch}")) || has("packed-refs")).then(|| branch.to_owned())
    }

    /// Whether a remote's `HEAD` is known to be `branch`.
    pub fn is_default_branch(&self, branch: &str, machine: &dyn Machine) -> bool {
        self.remotes(machine).iter().any(|(remote, _)| {
            let head = machine.read(&format!("{}/refs/remotes/{remote}/HEAD", self.common));
            head.is_some_and(|head| head.trim() == format!("ref: refs/remotes/{remote}/{branch}"))
        })
    }

    /// Each setting as its section, its name in lower case and its value.
    fn settings(&self, machine: &dyn Machine) -> Vec<(String, String, String)> {
        let (mut section, mut settings) = (String::new(), Vec::new());
        for line in machine.read(&format!("{}/config", self.common)).unwrap_or_default().lines().map(str::trim) {
            if let Some((heading, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                section = heading.replace('"', "");
            } else if let Some((name, value)) = line.split_once('=') {
                settings.push((section.clone(), name.trim().to_lowercase(), value.trim().trim_matches('"').to_owned()));
            }
        }
        settings
    }

    pub fn remotes(&self, machine: &dyn Machine) -> Vec<(String, String)> {
        let remote = |(section, name, value): (String, String, String)| {
            let remote = section.strip_prefix("remote ").filter(|_| name == "url" || name == "pushurl")?;
            Some((remote.to_owned(), repository_name(&value)))
        };
        self.settings(machine).into_iter().filter_map(remote).collect()
    }

    /// Every remote or URL that a bare `git push` could go to.
    pub fn default_remotes(&self, machine: &dyn Machine) -> Vec<String> {
        let branch = self.branch(machine).map(|branch| format!("branch {branch}"));
        let chooses = |(section, name, _): &(String, String, String)| match name.as_str() {
            "pushdefault" => true,
            "remote" | "pushremote" => branch.as_ref() == Some(section),
            _ => false,
        };
        self.settings(machine).into_iter().filter(chooses).map(|(_, _, remote)| remote).collect()
    }
}
