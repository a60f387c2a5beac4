//! Which versions of a protected file may be checked out: those of commits that no confined command made.
//!
//! Before a command first moves a reference, the tips that are new count as the user's. After it, those that are new
//! count as the command's.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Git;
use super::objects::Objects;

const TRUSTED: &str = "trusted-commits";
const MADE: &str = "made-commits";
/// Digests of what protected files have held, so that a stash or a branch can bring it back.
const SEEN: &str = "seen-versions";

pub struct History {
    git: Git,
    state: PathBuf,
    /// The command is an allowed fetch, so the commits that it brings are not the agent's.
    fetches: bool,
    /// A folder of each repository whose references the command has touched.
    touched: BTreeSet<PathBuf>,
    /// Shared among all commands that may have made commits which are not noted yet.
    at_work: Option<File>,
}

impl History {
    pub fn new(git: Git, state: PathBuf, fetches: bool) -> Self {
        Self { git, state, fetches, touched: BTreeSet::new(), at_work: None }
    }

    /// Call it before a reference of `repository` changes.
    pub fn touch(&mut self, repository: &Path) {
        if !self.touched.insert(repository.to_owned()) {
            return;
        }
        self.at_work = self.at_work.take().or_else(|| File::create(self.state.join("commits.lock")).ok());
        let Some(lock) = &self.at_work else { return };
        if lock.try_lock().is_ok() {
            self.note_new_tips(repository, TRUSTED);
        }
        let _ = lock.lock_shared();
    }

    /// Call it when the command has ended, and again when its last process has.
    pub fn settle(&self) {
        for repository in &self.touched {
            self.note_new_tips(repository, if self.fetches { TRUSTED } else { MADE });
        }
    }

    pub fn is_tracked(&self, file: &Path) -> bool {
        self.about(file, &["ls-files", "--error-unmatch"], "").is_some()
    }

    pub fn note_version(&self, file: &Path, content: &[u8]) {
        if !self.list(SEEN).contains(&version(file, content)) {
            self.append(SEEN, [version(file, content)]);
        }
    }

    pub fn is_version(&mut self, file: &Path, content: &[u8]) -> bool {
        if self.list(SEEN).contains(&version(file, content)) {
            return true;
        }
        let Some(folder) = file.parent() else { return false };
        let Some(blob) = self.git.run(folder, &["hash-object", "--no-filters", "--stdin"], content) else {
            return false;
        };
        let trusted = self.trusted(folder, "");
        let find = format!("--find-object={}", blob.trim());
        let arguments =
            ["log", "--ignore-missing", "--stdin", "--full-history", "-m", "--root", "-1", "--format=%H", "-s", &find];
        // git's own search is quick, but believes forged objects.
        !trusted.is_empty()
            && self.about(file, &arguments, &trusted).is_some_and(|found| !found.trim().is_empty())
            && self.is_truly_committed(file, content).unwrap_or(false)
    }

    fn is_truly_committed(&self, file: &Path, content: &[u8]) -> Option<bool> {
        let folder = file.ancestors().skip(1).find(|folder| folder.is_dir())?;
        let above = self.git.run(folder, &["rev-parse", "--show-prefix"], b"")?;
        let path = [above.trim_end_matches('\n'), file.strip_prefix(folder).ok()?.to_str()?].concat();
        Some(Objects::open(&self.git, folder)?.has_version(self.list(TRUSTED), &path, content))
    }

    /// Whether the commit that is checked out lacks `file`, and no commit of the agent's is why.
    pub fn is_rightly_missing(&mut self, file: &Path) -> bool {
        let Some(folder) = file.ancestors().find(|folder| folder.is_dir()) else { return true };
        // A branch without commits has no files.
        if self.git.run(folder, &["symbolic-ref", "HEAD"], b"").is_some()
            && self.git.run(folder, &["rev-parse", "--verify", "HEAD"], b"").is_none()
        {
            return true;
        }
        let not_trusted = self.trusted(folder, "^");
        let is_empty = |output: Option<String>| output.is_some_and(|output| output.is_empty());
        is_empty(self.about(file, &["ls-tree", "HEAD"], ""))
            && is_empty(self.about(file, &["rev-list", "--ignore-missing", "-1", "HEAD", "--stdin"], &not_trusted))
    }

    /// The trusted commits, one to a line, each after `mark`.
    fn trusted(&mut self, folder: &Path, mark: &str) -> String {
        let repository = folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(folder);
        self.touch(repository);
        if self.fetches {
            self.note_new_tips(repository, TRUSTED);
        }
        self.list(TRUSTED).iter().map(|commit| format!("{mark}{commit}\n")).collect()
    }

    fn about(&self, file: &Path, arguments: &[&str], input: &str) -> Option<String> {
        let folder = file.ancestors().skip(1).find(|folder| folder.is_dir())?;
        let name = file.strip_prefix(folder).ok()?.to_str()?;
        self.git.run(folder, &[arguments, &["--", name]].concat(), input.as_bytes())
    }

    fn note_new_tips(&self, repository: &Path, list: &str) {
        // Tags are noted as they are, since a forged one could lead to any commit.
        let listings =
            [&["for-each-ref", "--format=%(objectname)"][..], &["rev-list", "--no-walk", "--exclude=refs/*", "--all"]];
        let tips = String::from_iter(listings.into_iter().filter_map(|listing| self.git.run(repository, listing, b"")));
        let (trusted, made) = (self.list(TRUSTED), self.list(MADE));
        self.append(
            list,
            tips.lines().filter(|tip| !trusted.contains(*tip) && !made.contains(*tip)).map(str::to_owned),
        );
    }

    fn list(&self, name: &str) -> BTreeSet<String> {
        fs::read_to_string(self.state.join(name)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    fn append(&self, name: &str, lines: impl IntoIterator<Item = String>) {
        let text = String::from_iter(lines.into_iter().map(|line| line + "\n"));
        let file = OpenOptions::new().create(true).append(true).open(self.state.join(name));
        let _ = file.and_then(|mut file| file.write_all(text.as_bytes()));
    }
}

fn version(file: &Path, content: &[u8]) -> String {
    crate::name_for([file.as_os_str().as_encoded_bytes(), b"\0", content].concat())
}
