//! Divides the file system by what one command may do there.

use std::path::{Path, PathBuf};

use super::launch::Launch;
use crate::git::Git;
use crate::lists;
use crate::project::real;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    ReadOnly,
    /// Writable, and seen from outside: temporary files.
    Shared,
    /// Writable, and seen by no program outside.
    Layer,
    Project,
    /// The git folder of a linked work tree or a submodule, which lies outside it.
    Git,
    /// Read-only, although it lies in a writable place.
    Frozen,
    /// Shown with placeholders for its secrets.
    Masked,
    Hidden,
    /// sayso's folder.
    Own,
}

/// Real paths, each before those inside it. The last that holds a path decides.
#[derive(Clone)]
pub struct Zones(Vec<(PathBuf, Zone)>);

impl Zones {
    pub fn of(launch: &Launch, layers: &[PathBuf]) -> Self {
        let (job, mut zones) = (&launch.job, Self(vec![("/".into(), Zone::ReadOnly)]));
        zones.add(temporary_folders(), Zone::Shared);
        // Tests keep a home and programs in temporary folders.
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let in_temporary =
            std::env::home_dir().into_iter().chain(std::env::split_paths(&search_path)).map(|path| real(&path));
        let in_temporary = Vec::from_iter(in_temporary.filter(|path| {
            zones.zone(path).1 == Zone::Shared
                && path.is_dir()
                && (job.project.is_too_wide() || !path.starts_with(&job.project.root))
        }));
        zones.add(in_temporary, Zone::ReadOnly);
        zones.add(layers.iter().filter(|layer| layer.is_dir()).cloned(), Zone::Layer);
        if !job.project.is_too_wide() {
            zones.add([job.project.root.clone()], Zone::Project);
            zones.add(
                job.project.shared_git_folder().filter(|folder| !folder.starts_with(&job.project.root)),
                Zone::Git,
            );
        }
        // Hooks run this program unconfined.
        let program = std::env::current_exe().ok().filter(|program| zones.zone(program).1 != Zone::ReadOnly);
        zones.add(program.into_iter().chain(job.rights.frozen.iter().cloned()), Zone::Frozen);

        let opened = launch.errand.iter().flat_map(|errand| &errand.credentials);
        zones.add(opened.filter(|path| path.is_dir()).cloned(), Zone::Shared);
        let existing = lists::paths("credentials").filter(|path| path.exists()).map(|path| real(&path));
        zones.add(existing.filter(|path| !job.rights.shows(path) && !job.project.root.starts_with(path)), Zone::Hidden);
        zones.add([real(&job.home)], Zone::Own);
        zones
    }

    pub fn add(&mut self, paths: impl IntoIterator<Item = PathBuf>, zone: Zone) {
        self.0.extend(paths.into_iter().map(|path| (path, zone)));
        self.0.sort();
        self.0.dedup();
    }

    /// The zone of `path`, and where that starts.
    pub fn zone(&self, path: &Path) -> (&Path, Zone) {
        let found = self.0.iter().rev().find(|(start, _)| is_within(path, start));
        found.map_or((Path::new("/"), Zone::ReadOnly), |(start, zone)| (start, *zone))
    }

    /// Whether a zone starts at or below `path`. If that moved, the next command would not find the zone.
    pub fn is_pinned(&self, path: &Path) -> bool {
        self.0.iter().any(|(start, _)| is_within(start, path))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, Zone)> {
        self.0.iter().map(|(path, zone)| (path.as_path(), *zone))
    }

    /// The folders on this process's `PATH` that lie in one of `zones`.
    pub fn search_path(&self, zones: &[Zone]) -> Vec<PathBuf> {
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let fits = |folder: &PathBuf| folder.is_absolute() && zones.contains(&self.zone(&real(folder)).1);
        std::env::split_paths(&search_path).filter(fits).collect()
    }

    /// A git that no confined command can have changed.
    pub fn git(&self) -> Git {
        Git { search_path: self.search_path(&[Zone::ReadOnly]) }
    }
}

/// As `Path::starts_with` for real paths, but fast enough for every change to a file.
fn is_within(path: &Path, folder: &Path) -> bool {
    let (path, folder) = (path.as_os_str().as_encoded_bytes(), folder.as_os_str().as_encoded_bytes());
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/") || folder == b"/")
}

pub fn temporary_folders() -> Vec<PathBuf> {
    let home = real(&std::env::home_dir().unwrap_or_default());
    let chosen = Some(real(&std::env::temp_dir())).filter(|folder| folder.is_absolute() && !home.starts_with(folder));
    ["/tmp", "/var/tmp"]
        .map(|folder| real(folder.as_ref()))
        .into_iter()
        .chain(chosen)
        .filter(|folder| folder.is_dir())
        .collect()
}
