pub(crate) mod remember;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sayso_gate::Origin;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::own_call::CallEntries;
use crate::step::{Step, prefix};
use crate::{Error, Event, Guard};

/// The way by which an event reached the Guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Door {
    Mcp,
    Hook,
    Engine,
    Library,
    Proxy,
    /// A person at the console or a terminal.
    Operator,
}

impl Door {
    /// Every door.
    pub const ALL: [Self; 6] = [Self::Mcp, Self::Hook, Self::Engine, Self::Library, Self::Proxy, Self::Operator];

    /// The name used in the log.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mcp => "mcp",
            Self::Hook => "hook",
            Self::Engine => "engine",
            Self::Library => "library",
            Self::Proxy => "proxy",
            Self::Operator => "operator",
        }
    }
}

impl fmt::Display for Door {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A handle on one conversation. All its state is in the store, so handles are cheap and interchangeable.
#[derive(Clone)]
pub struct Conversation {
    guard: Guard,
    door: Door,
    id: Arc<str>,
    scope: Arc<str>,
    folder: Option<Arc<Path>>,
    confined: bool,
    pub(crate) reached_by: Option<Arc<str>>,
    pub(crate) own_call: Option<Arc<Mutex<CallEntries>>>,
}

impl Conversation {
    pub(crate) fn new(guard: Guard, door: Door, id: &str) -> Self {
        // Every row of the conversation repeats its scope, so the scope is short, whatever the id.
        let digest = guard.digest("conversation", &[id.as_bytes()]);
        let scope = format!("~{}", URL_SAFE_NO_PAD.encode(digest.split_at(15).0));
        Self {
            guard,
            door,
            id: id.into(),
            scope: scope.into(),
            folder: None,
            confined: false,
            reached_by: None,
            own_call: None,
        }
    }

    /// The same conversation, with tools that act on this machine and whose relative paths start at `cwd`.
    #[must_use]
    pub fn in_folder(self, cwd: &Path) -> Self {
        Self { folder: Some(cwd.into()), ..self }
    }

    /// The same conversation, for shell commands that will run confined. `sayso-confine` knows when they will.
    #[must_use]
    pub fn confined(self) -> Self {
        Self { confined: true, ..self }
    }

    /// The same conversation, for calls of a server that the user has not named. Another may have got the same name, so an
    /// answer holds only where the server has the same `address`, which is its command or URL.
    #[must_use]
    pub fn at_unnamed_server(self, address: &[u8]) -> Self {
        let digest = hex::encode(self.guard.digest("server's address", &[address]).split_at(8).0);
        Self { reached_by: Some(digest.into()), ..self }
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.confined
    }

    /// The same conversation, with `planner` in place of its Guard's.
    #[must_use]
    pub fn with_planner(self, planner: impl crate::Planner) -> Self {
        Self { guard: self.guard.with_planner(planner), ..self }
    }

    /// The id that the door gave.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The door that this handle logs as.
    pub fn door(&self) -> Door {
        self.door
    }

    /// The Guard that the conversation belongs to.
    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    pub(crate) fn scope(&self) -> &str {
        &self.scope
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Hears a turn. Only the user's own words make a request.
    pub fn hear(&self, origin: Origin, text: &str) -> Result<(), Error> {
        self.step(|step| step.hear(origin, text, Occasion::default()))
    }

    /// Hears a user turn that was said at `time`, in RFC 3339. Its offset says which day "tomorrow" is.
    pub fn hear_at(&self, text: &str, time: &str) -> Result<(), Error> {
        time.parse::<jiff::Timestamp>().map_err(|_| Error::Time)?;
        self.step(|step| step.hear(Origin::User, text, Occasion { time: Some(time), after: None }))
    }

    /// Hears what the user chose when the agent asked them in mid-turn. It adds to their request.
    pub fn hear_choice(&self, text: &str) -> Result<(), Error> {
        self.step(|step| {
            step.gate(|gate, scene| gate.hear_choice(scene, text))?;
            step.log("", &Event::Heard { origin: Origin::User, text: self.guard.for_log(text) }).map(drop)
        })
    }

    /// Takes the application's authenticated facts, in place of earlier ones.
    pub fn context(&self, facts: &Value) -> Result<(), Error> {
        self.step(|step| {
            step.gate(|gate, scene| gate.context(scene, facts))?;
            step.keep_facts(facts)?;
            step.store.put(self.scope(), prefix::STATED, &self.digest_of_facts(facts), None)?;
            step.log("", &Event::Context { facts: self.guard.value_for_log(facts) }).map(drop)
        })
    }

    /// Like [`context`](Self::context), for facts that come with every request: it does nothing unless they changed.
    pub fn context_again(&self, facts: &Value) -> Result<(), Error> {
        let stated = self.guard.store().get(self.scope(), prefix::STATED)?;
        if stated.is_some_and(|stated| stated == self.digest_of_facts(facts)) { Ok(()) } else { self.context(facts) }
    }

    fn digest_of_facts(&self, facts: &Value) -> [u8; 32] {
        self.guard.digest("facts", &[facts.to_string().as_bytes()])
    }

    /// Forgets the conversation, its permissions and its waiting questions. Its records and tickets stay.
    pub fn end(&self) -> Result<(), Error> {
        self.step(|step| {
            step.withdraw_questions()?;
            step.forget()?;
            step.log("", &Event::Ended).map(drop)
        })
    }
}

/// What a door knows of a turn, besides its words.
#[derive(Clone, Copy, Default)]
pub(crate) struct Occasion<'a> {
    /// When it was said, if not now.
    pub time: Option<&'a str>,
    /// The mark of the confirmation that stands right before it.
    pub after: Option<&'a str>,
}

impl Step<'_> {
    pub(crate) fn hear(&self, origin: Origin, text: &str, occasion: Occasion<'_>) -> Result<(), Error> {
        // A yes to sayso's own question says nothing about the request, which goes on.
        if !(origin == Origin::User && self.close_round(text, occasion.after)?) {
            // The day alone, so that the same words give the planner the same request.
            let today = || self.now.to_zoned_datetime(jiff::tz::TimeZone::system()).date().to_string();
            let time = occasion.time.map_or_else(today, Into::into);
            self.gate(|gate, scene| gate.hear_at(scene, origin, text, Some(&time)))?;
        }
        if origin == Origin::AgentInternal {
            self.note_agents_words()?;
        }
        if origin == Origin::User {
            self.begin_turn()?;
            if self.conversation.door() == Door::Hook {
                self.store.put(self.conversation.scope(), prefix::HOOKED, b"", None)?;
            }
        }
        let text = if origin == Origin::ToolData { String::new() } else { self.guard.for_log(text) };
        self.log("", &Event::Heard { origin, text }).map(drop)
    }

    /// Ends the user's request, and makes no new one.
    pub(crate) fn withdraw(&self) -> Result<(), Error> {
        self.gate(|gate, scene| gate.withdraw(scene))?;
        self.begin_turn()
    }

    pub(crate) fn forget(&self) -> Result<(), Error> {
        self.drop_conversation_permissions()?;
        Ok(self.store.clear(self.conversation.scope())?)
    }
}
