//! Errands: the parts of an allowed command line that need a host and a credential, such as its `git push`.
//!
//! The line runs without either. When it comes to an errand, that program is started apart, with exactly the words
//! that the gate saw. So `npm test && git push` pushes, and the tests get nothing.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use sayso::{LocalMachine, Machine};
use sayso_shell::ExpectedCall;
use serde::{Deserialize, Serialize};

use crate::Project;

/// The commands of git that can make a signature.
const SIGNING: [&str; 7] = ["commit", "tag", "merge", "rebase", "cherry-pick", "revert", "am"];

/// How git starts the programs that sign. `*` is any one word.
const SIGNERS: [&str; 3] =
    ["gpg --status-fd=2 -bsau *", "ssh-keygen -Y sign -n git -f * *", "ssh-keygen -Y sign -n git -f * -U *"];

/// One entry of `data/errands.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kind {
    programs: Vec<String>,
    /// Left out, any.
    subcommands: Vec<String>,
    /// It is an errand when git starts it, not when the line does.
    only_for_git: bool,
    pub credentials: Vec<String>,
    pub variables: Vec<String>,
    pub handling: Option<Handling>,
    /// Left out, it has the machine's own network.
    pub hosts: Option<Vec<String>>,
    pub unconfined: bool,
}

/// How a program is made to run the project's code without its own rights.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handling {
    Git,
    Npm,
    Cargo,
}

#[derive(Default, Deserialize)]
struct Table {
    errand: Vec<Kind>,
    companions: HashMap<String, Vec<String>>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../data/errands.toml")).unwrap_or_default());

pub fn kind_of(program: &str) -> Option<&'static Kind> {
    TABLE.errand.iter().find(|kind| kind.programs.iter().any(|name| name == program))
}

/// The other hosts that serve for `host`.
pub fn companions_of(host: &str) -> &'static [String] {
    TABLE.companions.get(host).map_or(&[], Vec::as_slice)
}

/// The errands of one line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Errands {
    calls: Vec<ExpectedCall>,
    /// The calls that the line makes whatever is in files. A script can change after the gate has read it.
    calls_in_line: Vec<ExpectedCall>,
    /// The line has git make a commit or a tag.
    signs: bool,
}

/// A machine that shows no file's text.
struct Unread<'a>(&'a LocalMachine);

impl Machine for Unread<'_> {
    fn cwd(&self) -> Option<&str> {
        self.0.cwd()
    }

    fn home(&self) -> Option<&str> {
        self.0.home()
    }

    fn resolve(&self, path: &str) -> String {
        self.0.resolve(path)
    }
}

impl Errands {
    /// Those of `line`, which starts in `folder`. `home` is sayso's folder.
    pub fn of(line: &str, folder: &Path, home: &Path) -> Self {
        if !line.split(|c: char| !c.is_alphanumeric() && c != '-').any(|word| kind_of(word).is_some()) {
            return Self::default();
        }
        let machine = LocalMachine::new(folder, home);
        let mut calls_in_line = sayso_shell::calls_with_rights(line, &Unread(&machine));
        let signs = calls_in_line.iter().any(|call| call.program == "git" && has_subcommand(call, &SIGNING));
        calls_in_line.retain(|call| {
            let kind = kind_of(&call.program).filter(|kind| !kind.only_for_git);
            kind.is_some_and(|kind| kind.subcommands.is_empty() || has_subcommand(call, &kind.subcommands))
        });
        let calls = if calls_in_line.is_empty() { Vec::new() } else { sayso_shell::calls_with_rights(line, &machine) };
        Self { calls, calls_in_line, signs }
    }

    pub fn programs(&self) -> impl Iterator<Item = &str> {
        let signers = SIGNERS.iter().filter(|_| self.signs).filter_map(|signer| signer.split(' ').next());
        self.calls_in_line.iter().map(|call| call.program.as_str()).chain(signers)
    }

    /// Whether the files that tell `call` what to do, such as a Compose file, hold nothing that the gate has not seen.
    pub fn has_seen_files_of(&self, call: &str, folder: &Path, home: &Path) -> bool {
        let now = sayso_shell::calls_with_rights(call, &LocalMachine::new(folder, home));
        now.iter().flat_map(|call| &call.findings).all(|it| self.calls.iter().any(|call| call.findings.contains(it)))
    }

    pub fn is_empty(&self) -> bool {
        self.programs().next().is_none()
    }

    /// The variables that the line sets for a call, if that is an errand. `settings` are the values of the user's own.
    pub fn find(
        &self,
        program: &str,
        arguments: &[String],
        folder: &Path,
        settings: &[String],
    ) -> Option<&[(String, String)]> {
        let is_signer = |pattern: &&str| {
            let (pattern, mut given) =
                (Vec::from_iter(pattern.split(' ')), [program].into_iter().chain(arguments.iter().map(String::as_str)));
            pattern.len() == arguments.len() + 1
                && pattern.iter().all(|word| {
                    given.next().is_some_and(|given| given == *word || (*word == "*" && !given.starts_with('-')))
                })
        };
        if self.signs && SIGNERS.iter().any(is_signer) {
            return Some(&[]);
        }
        // Where the reader cannot tell which branch `$(git branch --show-current)` gives, it says `HEAD`.
        let branch = folder.ancestors().find_map(|root| Project { root: root.into() }.branch());
        let by_head = Vec::from_iter(
            arguments.iter().map(|word| if Some(word) == branch.as_ref() { "HEAD".into() } else { word.clone() }),
        );
        let is_it = |call: &&ExpectedCall| {
            [arguments, &by_head].iter().any(|words| call.is(program, words, &folder.to_string_lossy(), settings))
        };
        self.calls_in_line.iter().find(is_it).and(self.calls.iter().find(is_it)).map(|call| call.variables.as_slice())
    }
}

fn has_subcommand(call: &ExpectedCall, names: &[impl AsRef<str>]) -> bool {
    let arguments = call.arguments();
    let words = from_subcommand(&arguments);
    names.iter().any(|name| words.iter().take(name.as_ref().split(' ').count()).eq(name.as_ref().split(' ')))
}

/// The arguments after the options that stand before a subcommand.
pub fn from_subcommand(mut arguments: &[String]) -> &[String] {
    while let Some(option) = arguments.first().filter(|word| word.starts_with(['-', '+'])) {
        arguments = arguments.get(if option == "-C" || option == "-c" { 2 } else { 1 }..).unwrap_or_default();
    }
    arguments
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn an_errand_stands_in_the_line_and_needs_rights() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap();
        std::fs::write(path.join("push.sh"), "git push --force").unwrap();
        std::fs::create_dir(path.join(".git")).unwrap();
        std::fs::write(path.join(".git/HEAD"), "ref: refs/heads/fix/a\n").unwrap();
        let runs = |line: &str, call: &str| {
            let words = shlex::split(call).unwrap();
            Errands::of(line, &path, &path.join("sayso")).find(&words[0], &words[1..], &path, &[]).is_some()
        };
        for (line, call) in [
            ("npm test && git -C . push -u origin HEAD | tail", "git -C . push -u origin HEAD"),
            ("git push origin \"$(git branch --show-current)\"", "git push origin fix/a"),
            (
                "gh pr create -t 'A b' --body \"$(cat <<'E'\nText: more\nE\n)\"",
                "gh pr create -t 'A b' --body 'Text: more'",
            ),
            ("git commit -m x", "gpg --status-fd=2 -bsau KEY"),
        ] {
            assert!(runs(line, call), "{line}");
        }
        for (line, call) in [
            ("git status", "git status"),
            ("git fetch; sh push.sh", "git push --force"),
            ("git commit -m x", "gpg --export-secret-keys"),
            ("git status", "gpg --status-fd=2 -bsau KEY"),
        ] {
            assert!(!runs(line, call), "{line}");
        }
    }
}
