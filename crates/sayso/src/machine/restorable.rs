//! Whether removing a path loses anything.

use std::path::Path;
use std::process::Stdio;

/// Folders that only tools fill.
const CACHES: &str = "node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .venv venv \
    .eggs .ipynb_checkpoints htmlcov .coverage .nyc_output .next .nuxt .svelte-kit .astro .angular .turbo .vite \
    .parcel-cache .docusaurus .expo .gradle .dart_tool .zig-cache zig-cache zig-out .stack-work dist-newstyle _build \
    .build DerivedData Pods CMakeFiles CMakeCache.txt .terraform .cache .eslintcache .sass-cache .jekyll-cache _site \
    test-results playwright-report storybook-static .DS_Store nohup.out a.out perf.data";

/// Folders that usually hold build output, also with a suffix such as `build-debug`. They may hold source too.
const OUTPUT: &str = "build dist out target obj bin coverage cmake-build tmp temp vendor deps site generated";

/// Files that only tools write.
const COMPILED: &str = "pyc pyo o obj class egg-info tsbuildinfo gcda gcno profraw log pid orig rej swp";

/// Files that are build output if they are in `build`, `dist` or `target`.
const BUILT: &str = "js mjs cjs map whl gz tgz jar a so dylib dll exe wasm out test prof tmp";

/// `path` may be a pattern, with `**` for "anywhere below".
pub(super) fn restorable(path: &Path, cwd: &Path, home: Option<&Path>) -> bool {
    let repository = cwd.ancestors().find(|folder| folder.join(".git").exists()).filter(|root| Some(*root) != home);
    let project = repository.unwrap_or(cwd);
    let Some(inside) = path.strip_prefix(project).ok().and_then(Path::to_str) else { return false };
    let inside = inside.replace(std::path::MAIN_SEPARATOR, "/");
    if inside.is_empty()
        || inside.split('/').any(|name| name == ".git")
        || home.is_some_and(|home| home.starts_with(project))
    {
        return false;
    }
    let is_pattern = inside.contains(['*', '?', '[']);
    match repository {
        Some(root) if is_pattern || path.exists() => git_can_restore(root, &inside, is_pattern),
        // With no repository to ask, only the surest names count.
        _ if path.exists() => is_made_by_tools(&inside) || is_listed("build dist target", &inside),
        _ => looks_like_output(&inside),
    }
}

fn extension(path: &str) -> &str {
    path.trim_end_matches('/').rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn is_made_by_tools(path: &str) -> bool {
    path.split('/').any(|name| is_listed(CACHES, name) || name.ends_with(".egg-info"))
        || is_listed(COMPILED, extension(path))
}

fn looks_like_output(path: &str) -> bool {
    is_made_by_tools(path) || path.split('/').any(is_output_folder) || is_listed("out test prof tmp", extension(path))
}

/// One line of `git status`. Unless git ignores a file, its folder's name alone is not enough.
fn is_expendable(entry: &str) -> bool {
    match entry.split_at_checked(3) {
        Some(("!! ", path)) => looks_like_output(path),
        Some(("?? ", path)) => {
            let is_in_output = path.split('/').next().is_some_and(|top| is_listed("build dist target", top));
            is_made_by_tools(path) || (is_in_output && is_listed(BUILT, extension(path)))
        }
        _ => false,
    }
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

fn is_output_folder(name: &str) -> bool {
    let name = name.trim_start_matches(['.', '_']);
    let has_stem = |stem| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '_']));
    !name.contains('.') && OUTPUT.split_whitespace().any(has_stem)
}

/// Nothing below the path may have changed. What git does not have must be build output.
fn git_can_restore(root: &Path, inside: &str, is_pattern: bool) -> bool {
    let pathspec = format!(":(glob){inside}");
    let below = format!("{pathspec}/**");
    let git = |arguments: &[&str]| {
        let mut git = super::git(root);
        git.args(arguments);
        let output = git.args(["-z", "--", &pathspec, &below]).stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    // The quick listing names every ignored folder that a pattern might reach into, whatever it holds.
    let ignored = if is_pattern { "--ignored=traditional" } else { "--ignored=matching" };
    let Some(status) = git(&["status", "--porcelain", ignored, "-uall"]) else { return false };
    if !status.is_empty() {
        return status.split_terminator('\0').all(is_expendable);
    }
    looks_like_output(inside) || git(&["ls-files"]).is_some_and(|tracked| !tracked.is_empty())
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
        fs::write(root.join(".gitignore"), "data\n.env\n__pycache__\nbuild-*\n").unwrap();
        ["init", "add .", "commit -m first"].into_iter().for_each(git);
        ["src/__pycache__/a.pyc", "data/sales.csv", ".env", "notes.md", "build-debug/a"].into_iter().for_each(write);
        ["target/a.js", "app/bin/server.rs", "temp_sensor.c", "site/a.html", "build/run.sh"]
            .into_iter()
            .for_each(write);
        fs::write(root.join("docs/a.md"), "edited").unwrap();
        fs::write(root.join("bin/tool.sh"), "edited").unwrap();

        let check = |path: &str| restorable(&root.join(path), root, None);
        for path in ["src", "src/a.py", "build-debug", "node_modules", "**/*.pyc", "**/*.py", "dist", "target"] {
            assert!(check(path), "{path}");
        }
        for path in ["", ".git", ".git/objects", "docs", "bin", "data", ".env", "notes.md", "**", "**/*.csv", "missing"]
        {
            assert!(!check(path), "{path}");
        }
        for path in ["app/bin/server.rs", "temp_sensor.c", "site", "build"] {
            assert!(!check(path), "{path}");
        }
        assert!(!restorable(&root.join("dist"), root, Some(root)));
    }
}
