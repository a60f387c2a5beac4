//! Whether removing a path loses anything.

use std::path::Path;
use std::process::Stdio;

/// Folders that only tools fill.
const CACHES: &str = "node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .venv venv \
    .eggs .ipynb_checkpoints htmlcov .coverage .nyc_output .next .nuxt .svelte-kit .astro .angular .turbo .vite \
    .parcel-cache .docusaurus .expo .gradle .dart_tool .zig-cache zig-cache zig-out .stack-work dist-newstyle _build \
    .build DerivedData Pods CMakeFiles CMakeCache.txt .terraform .cache .eslintcache .sass-cache .jekyll-cache _site \
    test-results playwright-report storybook-static .DS_Store nohup.out a.out perf.data";

/// Folders that usually hold build output, also with a suffix such as `build-debug`, but may hold source.
const OUTPUT: &str = "build dist out target obj bin coverage cmake-build tmp temp scratch vendor deps site generated";

const OUTPUT_EXTENSIONS: &str =
    "pyc pyo o obj class egg-info tsbuildinfo gcda gcno profraw prof out test log pid tmp bak orig rej swp new";

/// `path` may be a pattern, with `**` for "anywhere below".
pub(super) fn restorable(path: &Path, cwd: &Path, home: Option<&Path>) -> bool {
    let repository = cwd.ancestors().find(|folder| folder.join(".git").exists()).filter(|root| Some(*root) != home);
    let project = repository.unwrap_or(cwd);
    let Ok(inside) = path.strip_prefix(project) else { return false };
    let names: Vec<&str> = inside.iter().filter_map(|name| name.to_str()).collect();
    if names.is_empty() || names.contains(&".git") || home.is_some_and(|home| home.starts_with(project)) {
        return false;
    }
    if names.iter().any(|name| is_listed(CACHES, name)) {
        return true;
    }
    let is_output = names.iter().any(|name| is_output_folder(name))
        || inside
            .extension()
            .and_then(|extension| extension.to_str())
            .is_some_and(|it| is_listed(OUTPUT_EXTENSIONS, it));
    let is_pattern = names.iter().any(|name| name.contains(['*', '?', '[']));
    match repository {
        Some(root) if is_pattern || path.exists() => git_can_restore(root, inside, is_output, is_pattern),
        _ => is_output,
    }
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

fn is_output_folder(name: &str) -> bool {
    let name = name.trim_start_matches(['.', '_']);
    let has_stem = |stem| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '_']));
    OUTPUT.split_whitespace().any(has_stem)
}

/// Nothing below the path may have changed. Build output may be untracked; of anything else, git must have every file.
fn git_can_restore(root: &Path, inside: &Path, is_output: bool, is_pattern: bool) -> bool {
    let pathspec = format!(":(glob){}", inside.display());
    let below = format!("{pathspec}/**");
    let git = |arguments: &[&str]| {
        let mut git = super::git(root);
        git.args(arguments);
        let output = git.args(["-z", "--", &pathspec, &below]).stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    // The quick listing names every ignored folder that a pattern might reach into, whatever it holds.
    let [ignored, untracked] =
        if is_pattern { ["--ignored=traditional", "-uall"] } else { ["--ignored=matching", "-unormal"] };
    let Some(status) = git(&["status", "--porcelain", ignored, untracked]) else {
        return false;
    };
    let expendable = |entry: &str| match entry.split_at_checked(3) {
        Some(("?? " | "!! ", path)) => is_output || path.split('/').any(|name| is_listed(CACHES, name)),
        _ => false,
    };
    status.split_terminator('\0').all(expendable)
        && (is_output || git(&["ls-files"]).is_some_and(|tracked| !tracked.is_empty()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    #[test]
    fn only_what_git_or_a_build_can_bring_back_is_restorable() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let write = |path: &str| {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), path).unwrap();
        };
        let git = |arguments: &str| {
            let identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
            let arguments = identity.split(' ').chain(arguments.split(' '));
            assert!(Command::new("git").args(arguments).current_dir(root).output().unwrap().status.success());
        };
        ["src/a.py", "docs/a.md", "bin/tool.sh"].into_iter().for_each(write);
        fs::write(root.join(".gitignore"), "data\n.env\n__pycache__\n").unwrap();
        ["init", "add .", "commit -m first"].into_iter().for_each(git);
        ["src/__pycache__/a.pyc", "data/sales.csv", ".env", "notes.md", "build-debug/a"].into_iter().for_each(write);
        fs::write(root.join("docs/a.md"), "edited").unwrap();
        fs::write(root.join("bin/tool.sh"), "edited").unwrap();

        let check = |path: &str| restorable(&root.join(path), root, None);
        for path in ["src", "src/a.py", "build-debug", "node_modules", "**/*.pyc", "**/*.py", "dist"] {
            assert!(check(path), "{path}");
        }
        for path in ["", ".git", ".git/objects", "docs", "bin", "data", ".env", "notes.md", "**", "**/*.csv", "missing"]
        {
            assert!(!check(path), "{path}");
        }
        assert!(!restorable(&root.join("build"), root, Some(root)));
    }
}
