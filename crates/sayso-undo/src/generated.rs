//! Folders that tools fill, and that are therefore not saved.

use std::fs;
use std::path::Path;

use ignore::Match;
use ignore::gitignore::GitignoreBuilder;

use crate::git;

/// No one keeps work under these names.
const ALWAYS: [&str; 2] = ["node_modules", "__pycache__"];

/// All that a virtual environment has at its top. One can also be made in a folder that holds work.
const OF_ENVIRONMENT: &str = "pyvenv.cfg bin lib lib64 include share etc man Lib Include Scripts .gitignore .lock";

/// These names may also hold source, so they count only where git ignores them.
const IF_IGNORED: &str = "build _build .build dist dist-newstyle target obj coverage htmlcov .nyc_output .tox .nox \
    .next .nuxt .svelte-kit .astro .angular .turbo .vite .parcel-cache .docusaurus .expo .gradle .dart_tool .zig-cache \
    zig-out .stack-work DerivedData Pods .terraform .cache _site storybook-static cmake-build-debug cmake-build-release";

/// `folder` is relative to `root`.
pub(crate) fn is_generated(root: &Path, folder: &Path) -> bool {
    let Some(name) = folder.file_name().and_then(|name| name.to_str()) else { return false };
    if git::repository_of(folder).is_some() {
        return false;
    }
    ALWAYS.contains(&name)
        || root.join(folder).join("CACHEDIR.TAG").exists()
        || is_environment(&root.join(folder))
        || (IF_IGNORED.split_whitespace().any(|listed| listed == name) && is_ignored(root, folder, name))
}

fn is_environment(folder: &Path) -> bool {
    let belongs = |entry: fs::DirEntry| OF_ENVIRONMENT.split(' ').any(|name| entry.file_name() == name);
    folder.join("pyvenv.cfg").exists() && fs::read_dir(folder).into_iter().flatten().flatten().all(belongs)
}

fn is_ignored(root: &Path, folder: &Path, name: &str) -> bool {
    for above in folder.ancestors().skip(1) {
        let file = root.join(above).join(".gitignore");
        // Opening a pipe would block.
        let Some(rules) = file.is_file().then(|| fs::read_to_string(&file).ok()).flatten() else { continue };
        let mut builder = GitignoreBuilder::new(root.join(above));
        // Compiling all of a long file would take as long as listing the project.
        for rule in rules.lines().filter(|rule| rule.contains(name)) {
            let _ = builder.add_line(None, rule);
        }
        match builder.build().as_ref().map(|rules| rules.matched(root.join(folder), true)) {
            Ok(Match::None) => {}
            Ok(Match::Ignore(_)) => return true,
            Ok(Match::Whitelist(_)) | Err(_) => return false,
        }
    }
    false
}
