//! What need not be asked about when the operating system holds the command.
//!
//! A confined line has no network and no credentials, except for a few programs that are run apart with both. Those are
//! read as closely as without confinement. The lists here must cover `errands.toml` in `sayso-confine`.

use sayso_action::values::paths;
use sayso_action::{Action, Machine, Target};

use super::expected::ExpectedCall;
use super::project::Repository;
use super::text::{SECRET, is_known, is_listed, is_pattern, unquoted};
use super::walk::Scope;
use super::{Reader, harmless};

const WITH_RIGHTS: &str = "gh glab curl wget ssh scp sftp rsync aws gcloud gsutil az kubectl helm psql mysql redis-cli \
    mongosh twine sudo doas docker podman systemctl";

/// Programs that get rights only for some subcommands.
const SOMETIMES_WITH_RIGHTS: [(&str, &str); 2] = [
    ("git", "push fetch pull clone ls-remote remote submodule lfs"),
    ("npm pnpm yarn cargo uv poetry gem", "publish push"),
];

/// Pagers and editors that a program with rights may be given.
pub const PLAIN_HELPERS: &str = "cat true :";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Confinement {
    /// The reader is the only guard.
    None,
    /// The line may hold a program that gets rights, so it matters what runs and with which variables.
    Partial,
    Complete,
}

impl Confinement {
    pub fn of(command: &str, machine: &dyn Machine) -> Self {
        if !machine.confines() {
            return Self::None;
        }
        let command = unquoted(&command.replace("\\\n", ""));
        let words: Vec<&str> = command.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).collect();
        let mut programs = words.iter().filter(|word| !word.is_empty());
        if programs.any(|program| gets_rights(program, &words)) { Self::Partial } else { Self::Complete }
    }
}

pub fn gets_rights(program: &str, words: &[impl AsRef<str>]) -> bool {
    is_listed(WITH_RIGHTS, program)
        || SOMETIMES_WITH_RIGHTS.iter().any(|(programs, subcommands)| {
            is_listed(programs, program) && words.iter().any(|word| is_listed(subcommands, word.as_ref()))
        })
}

/// Such a variable is harmless for a build, which runs the project's code anyway.
fn leads_to_code(variable: &str) -> bool {
    let lists = ["[command variables]", "[search variables]", "[option variables]", "[output variables]"];
    lists.iter().any(|list| harmless::has(list, variable))
}

impl Reader<'_> {
    /// Whether the program that is being read runs inside the limits.
    pub fn is_confined(&self) -> bool {
        self.confinement != Confinement::None && !self.has_rights
    }

    pub fn is_wholly_confined(&self) -> bool {
        self.confinement == Confinement::Complete && !self.has_rights
    }

    /// It is not clear what one program does.
    pub fn doubt(&mut self, why: &str) {
        if !self.is_confined() {
            self.report(Action::doubtful(why));
        }
    }

    /// It is not clear which programs the line runs, or how.
    pub fn doubt_line(&mut self, why: &str) {
        if !self.is_wholly_confined() {
            self.report(Action::doubtful(why));
        }
    }

    pub fn expect_call(&mut self, program: &str, words: &[String], scope: &Scope) {
        let Some(calls) = &mut self.expected_calls else { return };
        let known = scope.exported().filter(|(_, value)| is_known(value) && !value.contains(SECRET));
        let known = known.filter(|(name, value)| !leads_to_code(name) || is_listed(PLAIN_HELPERS, value));
        let call = ExpectedCall {
            program: program.to_owned(),
            variables: known.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            findings: Vec::new(),
            words: words.to_vec(),
            folder: if is_known(&scope.folder) {
                paths::real(&scope.folder, self.machine)
            } else {
                scope.folder.clone()
            },
        };
        if !calls.contains(&call) {
            calls.push(call);
        }
    }

    /// A doubt that comes from a file, which could change before the program with rights starts.
    pub fn note_finding(&mut self, why: &str, target: Option<Target>) {
        if let Some(call) = self.expected_calls.as_mut().and_then(|calls| calls.last_mut()) {
            call.findings.push(target.as_ref().map_or(why, |target| &target.value).to_owned());
        }
        self.report(target.into_iter().fold(Action::doubtful(why), Action::with));
    }

    /// A program that is not followed could call one.
    pub fn read_uncalled_functions(&mut self, scope: &Scope) {
        if self.confinement != Confinement::Partial {
            return;
        }
        let uncalled = self.functions.iter().filter(|(name, _)| !self.called_functions.contains(*name));
        let mut bodies: Vec<_> = uncalled.map(|(name, body)| (name.clone(), body.clone())).collect();
        bodies.sort_by(|one, other| one.0.cmp(&other.0));
        for (_, body) in &bodies {
            self.statement(body, scope, None);
        }
    }

    /// Whether the branches of the repository at `folder` are saved.
    pub fn is_saved_repository(&self, folder: &str) -> bool {
        let root = Repository::around(folder, self.machine).map(|repository| repository.root);
        root.is_some_and(|root| self.is_saved(&format!("{root}/git")))
    }

    /// Whether `sayso undo` brings it back. Clearing the whole project is still worth a question.
    pub fn is_saved(&self, path: &str) -> bool {
        let Some(cwd) = self.machine.cwd().filter(|_| self.is_confined() && self.is_in_project(path)) else {
            return false;
        };
        let root = Repository::around(cwd, self.machine).map_or(cwd.to_owned(), |repository| repository.root);
        let inside = path.strip_prefix(&root).filter(|_| paths::is_within(path, &root)).unwrap_or_default();
        let is_everything = |name: &str| name.is_empty() || (is_pattern(name) && !name.contains(char::is_alphanumeric));
        !inside.split('/').all(is_everything) && !inside.split('/').any(|name| name == ".git")
    }
}
