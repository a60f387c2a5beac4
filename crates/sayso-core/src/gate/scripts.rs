//! Joins the shell reader to the gate.

use super::case::Case;
use super::notes::Note;
use crate::Action;
use crate::evidence::Key;

impl Case<'_> {
    /// The actions of a command line that runs in `folder`.
    pub fn shell_actions(&mut self, _command: &str, _folder: Option<&str>) -> Vec<Action> {
        vec![Action::doubtful("It runs a command that sayso cannot read.")]
    }

    /// Looks at the project before the model can have changed it.
    pub fn begin(&mut self) {}

    /// Remembers the text that a file tool writes, in case it is run.
    pub fn written(&mut self, _path: &str, _text: &str) {}

    #[expect(dead_code, reason = "for the shell reader")]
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

    #[expect(dead_code, reason = "for the shell reader")]
    fn note(&mut self, key: &str, value: &str) {
        self.notes.push(Note::put(Key::Shell(self.digester.exact(key)), &value));
    }
}
