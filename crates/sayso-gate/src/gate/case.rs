//! All that is known while one call is judged.

use std::rc::Rc;
use std::sync::Arc;

use sayso_action::values::paths;
use sayso_action::{Kind, Machine, Target};
use sayso_kernel::Listing;
use sayso_reader::Request;

use super::dialogue::Dialogue;
use super::facts::AppFacts;
use super::mentions::Mentions;
use super::notes::{Expected, Note};
use crate::evidence::{Digester, Key, Ledger};
use crate::{Gate, GateSettings, Scene};

pub struct Case<'a> {
    pub gate: &'a Gate,
    pub config: &'a GateSettings,
    pub digester: &'a Digester,
    pub machine: &'a dyn Machine,
    pub now: u64,
    pub ledger: Ledger<'a>,
    /// The values that the user's words vouch for. An outsider's vouch for none.
    pub mentions: Mentions,
    /// What an outsider mentioned.
    pub outsiders_mentions: Mentions,
    pub facts: AppFacts,
    pub outsider: bool,
    /// The call gives a server a relative path, which may start anywhere.
    pub folder_is_guess: bool,
    /// The verb of the name of the tool.
    pub verb: String,
    /// The listings that a grant may need.
    pub listings: Vec<Listing>,
    pub notes: Vec<Note>,
    pub expected: Expected,
    /// Read when the first action needs them.
    heard: Option<(Rc<Dialogue>, Arc<Request>)>,
}

impl<'a> Case<'a> {
    pub fn open(gate: &'a Gate, scene: &'a mut Scene<'_>) -> Self {
        let mut ledger = Ledger::open(scene.memory, &gate.digester);
        let outsider = gate.is_outsider(&ledger);
        let typed = (ledger.state.turn > 0).then(|| ledger.get(Key::Mentions)).flatten().unwrap_or_default();
        let (mentions, outsiders_mentions) =
            if outsider { (Mentions::default(), typed) } else { (typed, Mentions::default()) };
        Self {
            gate,
            config: &gate.config,
            digester: &gate.digester,
            machine: scene.machine,
            now: scene.now,
            mentions,
            outsiders_mentions,
            facts: ledger.get(Key::Facts).unwrap_or_default(),
            outsider,
            ledger,
            folder_is_guess: false,
            verb: String::new(),
            listings: Vec::new(),
            notes: Vec::new(),
            expected: Expected::default(),
            heard: None,
        }
    }

    pub fn begin_once(&mut self) {
        if !self.ledger.state.begun {
            self.begin();
            self.notes.push(Note::Begun);
        }
    }

    pub fn heard(&mut self) -> (Rc<Dialogue>, Arc<Request>) {
        let read = || {
            let dialogue = Dialogue::load(&mut self.ledger);
            let key = (dialogue.split(dialogue.for_reader).1.to_vec(), self.verb.clone());
            let request = self.gate.requests.get_or_make(key, |(turns, verb)| Request::read(turns, verb));
            (Rc::new(dialogue), request)
        };
        self.heard.get_or_insert_with(read).clone()
    }

    pub fn request(&mut self) -> Arc<Request> {
        self.heard().1
    }
}

/// Whether the target is a path. An attachment may be an id instead.
pub fn is_file(target: &Target) -> bool {
    target.kind == Kind::Path
        || (target.kind == Kind::Attachment && paths::looks_like_path(&target.value) && !target.value.contains("://"))
}
