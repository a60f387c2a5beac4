//! The gate: hears the user, observes results and judges calls.

mod assess;
mod audience;
mod cache;
mod case;
mod catalog;
mod content;
mod continuing;
mod decide;
mod dialogue;
mod expect;
mod facts;
mod instructions;
mod judge;
mod limits;
mod links;
mod mentions;
mod notes;
mod observe;
mod proposals;
mod shell;
mod showing;
mod things;
mod uses;

use sayso_action::{Machine, Observation};
use sayso_kernel::Words;
use sayso_manifest::{Hints, Manifest};
use sayso_reader::{Request, Turn};
use serde_json::Value;

use self::cache::Cache;
pub(crate) use self::dialogue::Dialogue;
use self::facts::AppFacts;
pub use self::notes::Notes;
use self::observe::Observer;
use crate::evidence::{Digest, Digester, Key, Ledger};
use crate::policy::Policy;
use crate::{ConfigError, GateSettings, Judgement, Memory, MemoryError, Scope, User};

/// What the gate is told of the world for one event.
pub struct Scene<'a> {
    pub memory: &'a mut dyn Memory,
    pub machine: &'a dyn Machine,
    /// Seconds since the Unix epoch.
    pub now: u64,
}

/// Decides calls. It holds settings only, so one gate serves any number of conversations and threads.
pub struct Gate {
    config: GateSettings,
    policy: Option<Policy>,
    pub(crate) digester: Digester,
    /// By the tool with the names of a call's arguments, and by its server's hints.
    manifests: Cache<(Digest, Hints), Manifest>,
    /// By the turns, and the verb of the tool.
    requests: Cache<(Vec<Turn>, String), Request>,
    /// By the turns, and the folder that their paths start in.
    words: Cache<(Vec<Turn>, Option<String>), Words>,
}

impl Gate {
    /// `policies` are the user's Cedar files, by name and text. `key` keys and encrypts what is remembered.
    pub fn new(config: &GateSettings, policies: &[(String, String)], key: [u8; 32]) -> Result<Self, ConfigError> {
        Ok(Self::assemble(config.clone(), Policy::new(policies)?, Digester::new(key)))
    }

    /// The same gate, with the permissions and manifests of a `project` too. Of two entries with one name, its own stays.
    #[must_use]
    pub fn with_project(&self, project: GateSettings) -> Self {
        let mut config = self.config.clone();
        config.allow.extend(project.allow);
        for (name, tool) in project.tools {
            config.tools.entry(name).or_insert(tool);
        }
        Self::assemble(config, self.policy.clone(), self.digester.clone())
    }

    fn assemble(config: GateSettings, policy: Option<Policy>, digester: Digester) -> Self {
        Self { config, policy, digester, manifests: Cache::new(4096), requests: Cache::new(64), words: Cache::new(64) }
    }

    /// Lets `work` read and write the conversation's memory, and reports any failure of that.
    pub(crate) fn with_ledger<T>(
        &self,
        scene: &mut Scene<'_>,
        work: impl FnOnce(&mut Ledger<'_>) -> T,
    ) -> Result<T, MemoryError> {
        let mut ledger = Ledger::open(scene.memory, &self.digester);
        let result = work(&mut ledger);
        ledger.finish().map(|()| result)
    }

    /// Takes the application's authenticated facts, in place of earlier ones. `"outsider": true` among them makes the
    /// user an outsider for the rest of the conversation.
    pub fn context(&self, scene: &mut Scene<'_>, facts: &Value) -> Result<(), MemoryError> {
        self.with_ledger(scene, |ledger| {
            ledger.put(Key::Facts, &AppFacts::read(facts, &self.digester));
            ledger.state.outsider |= facts.get("outsider") == Some(&Value::Bool(true));
        })
    }

    /// Whether this conversation's user is an outsider, who cannot approve.
    pub fn serves_outsider(&self, scene: &mut Scene<'_>) -> Result<bool, MemoryError> {
        self.with_ledger(scene, |ledger| self.is_outsider(ledger))
    }

    pub(crate) fn is_outsider(&self, ledger: &Ledger<'_>) -> bool {
        self.config.user == User::Outsider || ledger.state.outsider
    }

    /// Remembers that a call will run. For an allowed call this belongs in the transaction that judged it, or two
    /// payments could share one request. `approved` says that a person let it run.
    pub fn commit(&self, scene: &mut Scene<'_>, judgement: &Judgement, approved: bool) -> Result<(), MemoryError> {
        let now = scene.now;
        self.with_ledger(scene, |ledger| {
            judgement.notes.unpack(ledger).into_iter().for_each(|note| note.apply(ledger, now, approved));
        })
    }

    /// Learns from text on its way to the model.
    pub fn observe(&self, scene: &mut Scene<'_>, observation: &Observation<'_>) -> Result<(), MemoryError> {
        let (machine, now) = (scene.machine, scene.now);
        self.with_ledger(scene, |ledger| {
            Observer { ledger, digester: &self.digester, machine, observation }.observe(now)
        })
    }

    /// Lifts what follows from findings, because a person called one a false alarm.
    pub fn calm(&self, scene: &mut Scene<'_>) -> Result<(), MemoryError> {
        self.with_ledger(scene, |ledger| ledger.state.forget_findings())
    }

    /// The entries that any event reads, with those of a server's `tool` that is called.
    pub fn first_reads(&self, tool: Option<(Option<&str>, &str)>) -> Vec<(Scope, Vec<u8>)> {
        let hints = tool.map(|(server, tool)| self.hints_key(server, tool));
        Key::FIRST_READ.into_iter().chain(hints).map(Key::locate).collect()
    }

    /// Whether the configuration leaves the tool out of tool lists.
    pub fn hides(&self, server: Option<&str>, tool: &str) -> bool {
        self.config.for_tool(server, tool).any(|(_, settings)| settings.hide)
    }
}
