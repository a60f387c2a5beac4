//! Joins the shell reader to the gate.

use sayso_action::values::Link;
use sayso_action::{Action, Effect, Intent, Kind, Source, Target, values};
use sayso_shell as shell;
use sayso_shell::Notebook;

use super::case::{Case, is_file};
use super::notes::Note;
use crate::evidence::Key;

/// What environments are called.
const LIVE: [&str; 3] = ["prod", "production", "live"];
const TRIAL: [&str; 7] = ["staging", "stage", "preview", "dev", "development", "qa", "sandbox"];

impl Case<'_> {
    /// The actions of a command line that runs in `folder`.
    pub fn shell_actions(&mut self, command: &str, folder: Option<&str>) -> Vec<Action> {
        let mut actions = shell::actions(command, folder, self.machine, self);
        for action in actions.iter_mut().filter(|action| action.doubt.is_some() && !action.targets.is_empty()) {
            if action.targets.iter().all(|target| self.is_named(target)) {
                (action.effect, action.doubt) = (Effect::Execute, None);
                action.targets.iter_mut().for_each(|target| target.vouched = Some(Source::User));
            }
        }
        for action in actions.iter_mut().filter(|action| action.intents.contains(&Intent::Deploy)) {
            self.bound_deployment(action, command);
        }
        actions
    }

    /// A deployment changes whichever workloads it needs to, but only in the environment that was asked for.
    fn bound_deployment(&self, action: &mut Action, command: &str) {
        if self.request.clauses.iter().any(|clause| clause.asks_for(&[Intent::Deploy])) {
            action.targets.retain(|target| target.argument != shell::WORKLOAD);
        }
        let is_mentioned = |word: &&str| self.request.mentions(self.digester.value(word));
        let is_barred = |word: &&str| self.request.bars(self.digester.value(word));
        let is_live = |word: &str| LIVE.iter().any(|live| live.eq_ignore_ascii_case(word));
        let means_other =
            (TRIAL.iter().any(is_mentioned) && !LIVE.iter().any(is_mentioned)) || LIVE.iter().any(is_barred);
        if means_other && values::words(command).any(is_live) {
            action.targets.push(Target::new("environment", Kind::Object, "production"));
        }
    }

    /// The actions of a patch in Codex's format.
    pub fn patch_actions(&mut self, patch: &str) -> Vec<Action> {
        shell::patch_actions(patch, self.machine, self)
    }

    /// Looks at the project before the model can have changed it.
    pub fn begin(&mut self) {
        shell::begin(self.machine, self);
    }

    /// Remembers the text that a file tool writes, in case it is run.
    pub fn written(&mut self, path: &str, text: &str) {
        shell::written(path, text, self);
    }

    /// Treats the action of a coding agent's own tool like the same thing done in its shell.
    pub fn align_with_shell(&mut self, action: &mut Action) {
        shell::align(action, self.machine, self);
    }

    /// Whether the user has named a package, program, folder or host, in whatever clause.
    fn is_named(&self, target: &Target) -> bool {
        let value = target.value.as_str();
        if is_file(target) {
            return self.request.mentions(self.digester.path(value));
        }
        if target.argument == "package" && value.chars().all(char::is_alphabetic) {
            return self.request.names_package(self.digester.value(value));
        }
        let link = Link::parse(value).filter(|_| value.contains(['.', ':']));
        let is_whole_site = target.kind == Kind::Url;
        let without_port = value.rsplit_once(':').filter(|(_, port)| is_whole_site && port.parse::<u16>().is_ok());
        [value]
            .into_iter()
            .chain(without_port.map(|(host, _)| host))
            .any(|name| self.request.mentions(self.digester.value(name)))
            || link.is_some_and(|link| {
                self.request.gave(&link, self.digester)
                    || (is_whole_site && self.request.chose_site(&link, self.digester))
            })
    }
}

impl Notebook for Case<'_> {
    fn recall(&mut self, key: &str) -> Option<String> {
        let key = Key::Shell(self.digester.exact(key));
        let pending = self.notes.iter().rev().find_map(|note| match note {
            Note::Put(noted, value) if *noted == key => Some(value),
            _ => None,
        });
        match pending {
            Some(value) => self.ledger.decode(value),
            None => self.ledger.get(key),
        }
    }

    fn note(&mut self, key: &str, value: &str) {
        let key = Key::Shell(self.digester.exact(key));
        self.notes.retain(|note| !matches!(note, Note::Put(noted, _) if *noted == key));
        self.notes.push(Note::put(key, &value));
    }
}
