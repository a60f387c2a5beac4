//! A project's own layer over tools' caches. Programs outside run what is in those, so commands may not change them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::launch::Launch;
use super::{sys, zones};
use crate::project::real;
use crate::{Doing, Error, lists};

const LIST: &str = "layers.txt";

/// The layers of a project in which no command has run for this long are removed.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 86_400);

pub fn mounted(state: &Path) -> Vec<PathBuf> {
    fs::read_to_string(state.join(LIST)).unwrap_or_default().lines().map(PathBuf::from).collect()
}

pub fn mount(launch: &Launch, state: &Path) -> Result<(), Error> {
    let mut list = String::new();
    for cache in caches(launch) {
        // An errand is one of the user's own programs, and git keeps its credential cache's socket there.
        if launch.errand.is_some() {
            list += &format!("{}\n", cache.display());
            continue;
        }
        let layer = state.join("layers").join(crate::name_for(cache.as_os_str().as_encoded_bytes()));
        let (upper, work) = (layer.join("upper"), layer.join("work"));
        fs::create_dir_all(&upper).and_then(|()| fs::create_dir_all(&work)).doing("make a cache's layer")?;
        let option = |path: &Path| path.to_string_lossy().replace('\\', r"\\").replace(',', r"\,").replace(':', r"\:");
        let options =
            format!("lowerdir={},upperdir={},workdir={},userxattr", option(&cache), option(&upper), option(&work));
        let overlay = sys::mount("overlay".as_ref(), &cache, "overlay", 0, &options);
        // Where layers cannot be stacked, a folder that holds only a cache starts empty, and another stays read-only.
        let only_caches = !lists::words("not_in_layers").any(|name| cache.join(name).exists());
        if overlay.is_ok() || (only_caches && sys::bind(&upper, &cache).is_ok()) {
            list += &format!("{}\n", cache.display());
        }
    }
    remove_unused(state);
    fs::write(state.join(LIST), list).doing("note the layers")
}

fn caches(launch: &Launch) -> Vec<PathBuf> {
    let search_path = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    let (home, project) = (real(&std::env::home_dir().unwrap_or_default()), &launch.job.project);
    let mut caches = Vec::new();
    for entry in lists::words("caches") {
        let &[usual, program, variable] = Vec::from_iter(entry.split(':')).as_slice() else { continue };
        let chosen = std::env::var_os(variable).filter(|_| !variable.is_empty()).map(PathBuf::from);
        let is_used =
            chosen.is_some() || (!program.is_empty() && search_path.iter().any(|folder| folder.join(program).exists()));
        let cache = real(&chosen.unwrap_or_else(|| sayso::expand_tilde(usual.as_ref())));
        let is_writable_anyway = (cache.starts_with(&project.root) && !project.is_too_wide())
            || (!cache.starts_with(&home) && zones::temporary_folders().iter().any(|folder| cache.starts_with(folder)));
        let holds_more = [&home, &project.root, &launch.job.home].iter().any(|folder| folder.starts_with(&cache));
        if cache.is_absolute()
            && !is_writable_anyway
            && !holds_more
            && (cache.is_dir() || (is_used && fs::create_dir_all(&cache).is_ok()))
        {
            caches.push(cache);
        }
    }
    caches.sort();
    caches.dedup_by(|inner, outer| inner.starts_with(outer));
    caches
}

fn remove_unused(state: &Path) {
    let projects = state.ancestors().nth(2).and_then(|projects| fs::read_dir(projects).ok());
    for project in projects.into_iter().flatten().flatten().map(|entry| entry.path()) {
        let used = fs::metadata(project.join("commands/lock")).and_then(|lock| lock.modified());
        if used.is_ok_and(|time| time.elapsed().is_ok_and(|passed| passed > KEPT_UNUSED)) {
            let _ = fs::remove_dir_all(project.join("commands/layers"));
        }
    }
}
