//! Joins the shell reader to the gate.

use sayso_action::{Action, Intent, Kind, Target, values};
use sayso_manifest::VOCABULARY;
use sayso_shell as shell;
use sayso_shell::Notebook;

use super::case::Case;
use super::notes::Note;
use crate::evidence::Key;

impl Case<'_> {
    /// The actions of a command line that runs in `folder`.
    pub fn shell_actions(&mut self, command: &str, folder: Option<&str>) -> Vec<Action> {
        let mut actions = shell::actions(command, folder, self.machine, self);
        for action in actions.iter_mut().filter(|action| action.intents.contains(&Intent::Deploy)) {
            self.bound_deployment(action, command);
        }
        actions
    }

    /// A deployment changes whichever workloads it needs to, but only in the environment that was asked for.
    fn bound_deployment(&mut self, action: &mut Action, command: &str) {
        if self.request().asks_for(&[Intent::Deploy]) {
            action.targets.retain(|target| target.argument != shell::WORKLOAD);
        }
        let (live, trial) = (&VOCABULARY.kinds.live, &VOCABULARY.kinds.trial);
        let is_mentioned = |word: &str| self.mentions.has(self.digester.value(word));
        let means_other = (trial.iter().any(is_mentioned) && !live.iter().any(is_mentioned))
            || live.iter().any(|word| self.mentions.bars(self.digester.value(word)));
        let named = values::words(command).find(|word| live.has(&word.to_lowercase())).filter(|_| means_other);
        action.targets.extend(named.map(|environment| Target::new("environment", Kind::Object, environment)));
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
        shell::written(path, text, self.machine, self);
    }

    /// Treats the action of a coding agent's own tool like the same thing done in its shell.
    pub fn align_with_shell(&mut self, action: &mut Action) {
        shell::align(action, self.machine, self);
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
