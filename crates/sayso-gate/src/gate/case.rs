//! One call under judgement: all that is known, and the assessment of each of its actions.

use std::rc::Rc;

use sayso_action::values::places::place;
use sayso_action::values::{Link, paths};
use sayso_action::{Action, Effect, Intent, Kind, Machine, Source, Target};
use sayso_secrets as secrets;

use super::context::AppFacts;
use super::links::UNHEARD_REQUEST;
use super::notes::{Expected, Note};
use crate::evidence::{Digester, Key, Ledger, Ring};
use crate::request::Request;
use crate::{Assessment, Circumstances, Gate, GateSettings, Protection, Provenance, Scene, User};

/// How many content arguments of one action are listed.
const CONTENT_LISTED: usize = 32;

pub struct Case<'a> {
    pub config: &'a GateSettings,
    pub digester: &'a Digester,
    pub machine: &'a dyn Machine,
    pub now: u64,
    pub ledger: Ledger<'a>,
    pub request: Rc<Request>,
    pub facts: AppFacts,
    pub outsider: bool,
    /// The words of the names of the tool and its server.
    pub tool_words: Vec<String>,
    /// The call gives a server a relative path, which may start anywhere.
    pub folder_is_guess: bool,
    pub notes: Vec<Note>,
    pub expected: Expected,
}

/// What the request makes of an action.
#[derive(Default)]
pub struct Keys {
    pub requested: bool,
    /// What vouches for each target.
    pub sources: Vec<Option<Source>>,
}

impl<'a> Case<'a> {
    pub fn open(gate: &'a Gate, scene: &'a mut Scene<'_>) -> Self {
        let mut ledger = Ledger::open(scene.memory);
        let outsider = gate.config.user == User::Outsider || ledger.state.outsider;
        let request: Request = (ledger.state.turn > 0).then(|| ledger.get(Key::Request)).flatten().unwrap_or_default();
        Self {
            config: &gate.config,
            digester: &gate.digester,
            machine: scene.machine,
            now: scene.now,
            request: Rc::new(if outsider { request.without_names() } else { request }),
            facts: ledger.get(Key::Facts).unwrap_or_default(),
            outsider,
            ledger,
            tool_words: Vec::new(),
            folder_is_guess: false,
            notes: Vec::new(),
            expected: Expected::default(),
        }
    }

    /// `outside` says that a read's query goes to someone else's service.
    pub fn assess(&mut self, mut action: Action, outside: bool) -> Assessment {
        let place = self.locate(&mut action);
        self.weigh(&mut action);
        for target in action.targets.iter_mut().filter(|target| target.vouched.is_none()) {
            target.vouched = self.facts.vouch(target, &action.nouns, self.digester);
        }
        let leaks = self.leaks(&action, outside);
        let keys = match action.effect {
            Effect::Read | Effect::Execute => self.keys_to_read(&action),
            Effect::Fetch => self.keys_to_fetch(&action),
            Effect::Write => self.keys_to_write(&action),
            _ => self.two_keys(&action),
        };
        self.note_changes(&action, &keys);

        let mut arguments: Vec<Provenance> = Vec::new();
        for (target, source) in action.targets.iter().zip(keys.sources) {
            let source = source.unwrap_or_else(|| self.trace(target, &action, place));
            let value = if target.kind == Kind::Secret {
                "[redacted: a password]".into()
            } else {
                secrets::redact(&target.value)
            };
            arguments.push(Provenance {
                argument: target.argument.clone(),
                target: Some(target.kind),
                value: value.into_owned(),
                source,
            });
        }
        arguments.extend(action.content.iter().take(CONTENT_LISTED).map(|content| {
            let is_users = content.text.len() < 1024 && self.request.says(self.digester.value(&content.text));
            let source = if is_users { Source::User } else { Source::Model };
            Provenance { argument: content.argument.clone(), target: None, value: String::new(), source }
        }));
        let state = &self.ledger.state;
        let circumstances = Circumstances {
            place: if action.tampers { Protection::Own } else { place },
            alarmed: state.alarm.is_some_and(|since| state.turn > 0 || self.now < since + UNHEARD_REQUEST),
            marked: super::content::saves_marker(&action),
            outsider: self.outsider,
            unbounded: self.outsider && self.facts.leave_unbounded(&action, self.digester),
            doubt: action.doubt,
        };
        Assessment { effect: action.effect, requested: keys.requested, arguments, leaks, circumstances }
    }

    /// Makes each path the one that the system will reach, and finds the most guarded place among them.
    fn locate(&self, action: &mut Action) -> Protection {
        let mut most_guarded = if action.protected { Protection::Protected } else { Protection::Ordinary };
        for target in action.targets.iter_mut().filter(|target| is_file(target)) {
            let effect = if target.kind == Kind::Attachment { Effect::Read } else { action.effect };
            let (spelt, real) =
                (paths::absolute(&target.value, self.machine), paths::real(&target.value, self.machine));
            most_guarded = most_guarded.max(place(&real, effect, self.machine));
            if spelt != real {
                most_guarded = most_guarded.max(place(&spelt, effect, self.machine));
            }
            target.value = real;
        }
        // A push of several files lists them among its content.
        for file in
            action.content.iter().filter(|it| action.intents.contains(&Intent::Push) && it.argument.ends_with("path"))
        {
            most_guarded = most_guarded.max(place(&file.text, Effect::Write, self.machine).min(Protection::Protected));
        }
        let urls = action.targets.iter().filter(|target| target.kind == Kind::Url);
        if urls.filter_map(|target| Link::parse(&target.value)).any(|link| link.is_console()) {
            return Protection::Own;
        }
        most_guarded
    }

    /// Where a value that nothing vouches for came from.
    fn trace(&mut self, target: &Target, action: &Action, place: Protection) -> Source {
        let digest = match Link::parse(&target.value).filter(|_| target.kind == Kind::Url) {
            Some(link) => self.digester.link(&link),
            None if is_file(target) => self.digester.path(&target.value),
            None => self.digester.value(&target.value),
        };
        // Any text may mention an ordinary file, and looking at or editing one harms nothing.
        let is_harmless =
            matches!(action.effect, Effect::Read | Effect::Execute | Effect::Write) && place == Protection::Ordinary;
        if is_harmless {
            Source::Model
        } else if let Some(result) = self.ledger.sighted(Ring::Flagged, digest) {
            Source::Flagged { call: result.call, tool: result.tool }
        } else if self.request.mentions(digest) {
            Source::Mention
        } else {
            let result =
                [Ring::Sightings, Ring::Indexes].into_iter().find_map(|ring| self.ledger.sighted(ring, digest));
            result.map_or(Source::Model, |result| Source::Result { call: result.call, tool: result.tool })
        }
    }
}

/// Whether the target is a path. An attachment may be an id instead.
pub fn is_file(target: &Target) -> bool {
    target.kind == Kind::Path
        || (target.kind == Kind::Attachment && paths::looks_like_path(&target.value) && !target.value.contains("://"))
}
