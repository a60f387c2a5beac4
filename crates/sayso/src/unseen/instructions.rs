//! A project's own instructions to agents. The host loads them anyway, so withholding them protects nothing.

use std::path::Path;
use std::process::Stdio;

use crate::machine::{git, project_of, read_small_file};

const NAMES: [&str; 6] =
    ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md", ".cursorrules", "copilot-instructions.md"];
const FOLDERS: [&str; 3] = [".claude/rules", ".cursor/rules", ".github/instructions"];

/// The committed text of the instruction files among those that a call read.
#[derive(Default)]
pub(crate) struct OwnInstructions(Vec<String>);

impl OwnInstructions {
    pub fn among(files: &[String], folder: &Path) -> Self {
        let paths = files.iter().map(|file| folder.join(file)).filter(|path| is_instruction_file(path));
        Self(paths.filter_map(|path| committed(&path, project_of(folder))).map(|text| without_layout(&text)).collect())
    }

    pub fn hold(&self, passage: &str) -> bool {
        self.0.iter().any(|text| text.contains(&without_layout(passage)))
    }
}

fn is_instruction_file(path: &Path) -> bool {
    NAMES.iter().any(|name| path.ends_with(name))
        || path.parent().is_some_and(|parent| FOLDERS.iter().any(|folder| parent.ends_with(folder)))
}

/// A project with no repository has no commits, and its own files are those at its top.
fn committed(path: &Path, project: &Path) -> Option<String> {
    let project = project.canonicalize().ok()?;
    let path = path.canonicalize().ok()?;
    let inside = path.strip_prefix(&project).ok()?;
    if !project.join(".git").exists() {
        return read_small_file(&path).filter(|_| path.parent() == Some(&project));
    }
    let object = format!("HEAD:{}", inside.to_str()?.replace('\\', "/"));
    let output = git(&project).args(["cat-file", "blob", &object]).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Tools number the lines that they show.
fn without_layout(text: &str) -> String {
    let words = text.lines().map(|line| line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t:→".contains(c)));
    words.flat_map(str::split_whitespace).collect()
}
