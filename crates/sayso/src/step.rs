//! One transaction of one conversation, and the only place that lays out the store's scopes.

use std::cell::RefCell;
use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};
use sayso_gate::{Gate, Machine, Memory, MemoryError, Scene, Scope};
use sayso_store::{Durability, EntryKey, Heading, Plan, Transaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::without_panic;
use crate::guard::warn;
use crate::own_call::CallEntries;
use crate::{Conversation, Door, Error, Event, Guard, LocalMachine, Report};

/// The scopes of the store, beside each conversation's own.
pub(crate) mod scope {
    /// The gate's memory of all conversations.
    pub const SHARED: &str = "shared";
    /// Questions by id.
    pub const QUESTIONS: &str = "questions";
    /// The ids of the questions that have no answer yet.
    pub const WAITING: &str = "waiting";
    /// The latest question about each exact call.
    pub const ASKED: &str = "asked";
    /// Permissions given in answer to questions.
    pub const GRANTED: &str = "granted";
    /// The text of each project's own settings that a person has accepted.
    pub const ACCEPTED: &str = "accepted";
    /// Has an entry if any such text was ever accepted. Until then no call need look for a project's settings.
    pub const EVER_ACCEPTED: &str = "ever-accepted";
    /// How often customers have confirmed each tool for each record.
    pub const CONFIRMED: &str = "confirmed";
    /// Tool definitions by server and name.
    pub const TOOLS: &str = "tools";
    /// The digest of each server's definitions.
    pub const DEFINITIONS: &str = "definitions";
    /// Withheld passages that no one has reviewed.
    pub const REVIEW: &str = "review";
    /// The fingerprints of passages that a person called harmless.
    pub const FALSE_ALARMS: &str = "false-alarms";
    /// Passages that someone has reviewed.
    pub const REVIEWED: &str = "reviewed";
    /// What the log's two indexes share.
    pub const INDEX: &str = "index";
    /// The sums of each chapter of the log.
    pub const ACTIVITY: &str = "index-activity-1";
    /// The words of each chapter of the log.
    pub const WORDS: &str = "index-words-2";
}

/// The first byte of each key in a conversation's own scope.
pub(crate) mod prefix {
    pub const MEMORY: &[u8] = b"m";
    pub const ALARMS: &[u8] = b"a";
    pub const DEFINITION: &[u8] = b"d";
    pub const FOLLOWED: &[u8] = b"f";
    pub const HOOKED: &[u8] = b"k";
    pub const SHOWN: &[u8] = b"s";
    pub const HANDLE: &[u8] = b"h";
    pub const FILLED: &[u8] = b"i";
    pub const READ: &[u8] = b"r";
    pub const UNSEEN: &[u8] = b"u";
    pub const ROUND: &[u8] = b"c";
    pub const FACTS: &[u8] = b"x";
    pub const STATED: &[u8] = b"y";
}

const LONGEST_CONVERSATION_ID: usize = 1024;
const LONGEST_TOOL_HEADING: usize = 256;

/// The lease is rewritten no more often than this, in seconds.
const LEASE_SLACK: i64 = 3600;

/// Keeps a conversation's scope alive.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Lease {
    renewed: i64,
    /// How many times the user has spoken.
    turn: u64,
}

pub(crate) struct Step<'a> {
    pub conversation: &'a Conversation,
    pub guard: &'a Guard,
    pub store: &'a Transaction<'a>,
    pub now: Timestamp,
    pub turn: u64,
    pub sequel: RefCell<Sequel>,
}

/// What a step leaves to be done at its commit and after.
#[derive(Default)]
pub(crate) struct Sequel {
    needs_disk: bool,
    reports: Vec<Report>,
    warnings: Vec<String>,
    pub own_call: CallEntries,
}

impl Sequel {
    pub fn durability(&self) -> Durability {
        if self.needs_disk { Durability::Disk } else { Durability::Process }
    }

    /// Tells of the step, once it is committed.
    pub fn announce(self, conversation: &Conversation) {
        if let Some(mut entries) = conversation.own_entries() {
            entries.extend(self.own_call);
        }
        conversation.guard().report(&self.reports);
        self.warnings.iter().for_each(|warning| warn(warning));
    }
}

impl Conversation {
    /// Runs `work` in one transaction, which an error or a panic discards.
    pub(crate) fn step<T>(&self, work: impl FnOnce(&Step<'_>) -> Result<T, Error>) -> Result<T, Error> {
        self.planned_step(0, &|| self.first_reads(None), work)
    }

    /// Like [`step`](Self::step), with a guess at how many records it adds and at what it `reads`.
    pub(crate) fn planned_step<T>(
        &self,
        records: usize,
        reads: &dyn Fn() -> Vec<EntryKey>,
        work: impl FnOnce(&Step<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        without_panic(|| {
            let store = self.guard().store().write_planned(&Plan { scopes: &[self.scope()], reads, records })?;
            let (result, sequel) = self.step_in(&store, work)?;
            match store.commit(sequel.durability()) {
                Ok(()) => sequel.announce(self),
                Err(error) if self.guard().enforces() || self.door() == Door::Operator => return Err(error.into()),
                Err(error) => self.guard().go_on_unlogged(&error.into()),
            }
            Ok(result)
        })
        .inspect_err(|error| self.guard().report_failure(error))
    }

    /// Runs `work` in a transaction that holds this conversation's scope.
    pub(crate) fn step_in<T>(
        &self,
        store: &Transaction<'_>,
        work: impl FnOnce(&Step<'_>) -> Result<T, Error>,
    ) -> Result<(T, Sequel), Error> {
        self.check_id()?;
        let (guard, lease) = (self.guard(), store.load::<Lease>(self.scope(), b"")?.unwrap_or_default());
        let step =
            Step { conversation: self, guard, store, now: guard.now(), turn: lease.turn, sequel: <_>::default() };
        if (step.now.as_second() - lease.renewed).abs() > LEASE_SLACK {
            step.renew_lease(lease.turn)?;
        }
        Ok((work(&step)?, step.sequel.take()))
    }

    pub(crate) fn check_id(&self) -> Result<(), Error> {
        let too_long = Error::TooLong { what: "the conversation's id", limit: LONGEST_CONVERSATION_ID };
        (self.id().len() <= LONGEST_CONVERSATION_ID).then_some(()).ok_or(too_long)
    }

    /// The lease, and what the gate reads for every event, or for a call of a server's `tool`.
    pub(crate) fn first_reads(&self, tool: Option<(Option<&str>, &str)>) -> Vec<EntryKey> {
        let of_gate = self.guard().gate().first_reads(tool).into_iter();
        let of_gate =
            of_gate.map(|(scope, key)| self.memory_place(scope, &key)).map(|(scope, key)| (scope.into(), key));
        of_gate.chain([(self.scope().into(), Vec::new())]).collect()
    }

    pub(crate) fn memory_place(&self, scope: Scope, key: &[u8]) -> (&str, Vec<u8>) {
        let scope = match scope {
            Scope::Conversation | Scope::Call => self.scope(),
            Scope::Shared | Scope::Tally => scope::SHARED,
        };
        (scope, [prefix::MEMORY, key].concat())
    }
}

impl Step<'_> {
    /// Makes the commit wait for the disk.
    pub fn make_durable(&self) {
        self.sequel.borrow_mut().needs_disk = true;
    }

    /// Says something on standard error, if the step is committed.
    pub fn warn(&self, message: String) {
        self.sequel.borrow_mut().warnings.push(message);
    }

    pub fn begin_turn(&self) -> Result<(), Error> {
        self.renew_lease(self.turn + 1)
    }

    fn renew_lease(&self, turn: u64) -> Result<(), Error> {
        let expires = self.after(self.guard.config().expiry.conversation_days, DAY);
        self.store.save(self.conversation.scope(), b"", &Lease { renewed: self.now.as_second(), turn }, Some(expires))
    }

    /// The time `count` of `unit` from now.
    pub fn after(&self, count: NonZeroU32, unit: i64) -> Timestamp {
        self.now.checked_add(SignedDuration::from_secs(i64::from(count.get()) * unit)).unwrap_or(Timestamp::MAX)
    }

    /// When what is kept beside the log goes.
    pub fn log_expiry(&self) -> Option<Timestamp> {
        NonZeroU32::new(self.guard.config().expiry.log_days).map(|days| self.after(days, DAY))
    }

    /// Appends `event` to the audit log and returns the record's id.
    pub fn log(&self, tool: &str, event: &Event) -> Result<String, Error> {
        let tool = self.guard.redact(tool);
        let heading = Heading {
            conversation: self.conversation.id().to_owned(),
            door: self.conversation.door().name().to_owned(),
            kind: event.kind().to_owned(),
            tool: tool.get(..tool.floor_char_boundary(LONGEST_TOOL_HEADING)).unwrap_or_default().to_owned(),
            decision: event.decision().to_owned(),
        };
        let record = self.store.append(self.now.as_millisecond(), heading, serde_json::to_string(event)?)?;
        self.sequel.borrow_mut().reports.extend(Report::of(self.conversation.door(), record, event));
        Ok(record.to_string())
    }

    /// Lets the gate work on this conversation's memory.
    pub fn gate<T>(&self, work: impl FnOnce(&Gate, &mut Scene<'_>) -> Result<T, MemoryError>) -> Result<T, Error> {
        let (home, folder) = (self.guard.home(), self.conversation.folder());
        let local = LocalMachine::new(folder.unwrap_or(home), home).confining(self.conversation.is_confined());
        let machine: &dyn Machine = if folder.is_some() { &local } else { &Elsewhere(&local) };
        let mut memory = StoredMemory(self);
        let now = self.now.as_second().try_into().unwrap_or(0);
        Ok(work(&self.guard.gate(), &mut Scene { memory: &mut memory, machine, now })?)
    }
}

pub(crate) const SECOND: i64 = 1;
pub(crate) const MINUTE: i64 = 60;
pub(crate) const DAY: i64 = 86_400;

/// Values stored as JSON.
pub(crate) trait Typed {
    fn load<T: DeserializeOwned>(&self, scope: &str, key: &[u8]) -> Result<Option<T>, Error>;
    fn load_all<T: DeserializeOwned>(&self, scope: &str) -> Result<Vec<T>, Error>;
    fn save(&self, scope: &str, key: &[u8], value: &impl Serialize, expires: Option<Timestamp>) -> Result<(), Error>;
}

impl Typed for Transaction<'_> {
    fn load<T: DeserializeOwned>(&self, scope: &str, key: &[u8]) -> Result<Option<T>, Error> {
        Ok(self.get(scope, key)?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }

    fn load_all<T: DeserializeOwned>(&self, scope: &str) -> Result<Vec<T>, Error> {
        self.list(scope)?.iter().map(|(_, bytes)| Ok(serde_json::from_slice(bytes)?)).collect()
    }

    fn save(&self, scope: &str, key: &[u8], value: &impl Serialize, expires: Option<Timestamp>) -> Result<(), Error> {
        Ok(self.put(scope, key, &serde_json::to_vec(value)?, expires.map(Timestamp::as_millisecond))?)
    }
}

struct StoredMemory<'a>(&'a Step<'a>);

impl Memory for StoredMemory<'_> {
    fn preload(&mut self, keys: &mut dyn Iterator<Item = Vec<u8>>) -> Result<(), MemoryError> {
        self.0.store.preload(keys.map(|key| self.0.conversation.memory_place(Scope::Conversation, &key)));
        Ok(())
    }

    fn get(&mut self, scope: Scope, key: &[u8]) -> Result<Option<Vec<u8>>, MemoryError> {
        if scope == Scope::Tally {
            self.0.store.exclude_others().map_err(failed)?;
        }
        let (place, key) = self.0.conversation.memory_place(scope, key);
        if scope == Scope::Call { self.0.call_entry(&key) } else { self.0.store.get(place, &key) }.map_err(failed)
    }

    /// Most entries have no expiry of their own: forgetting a warning while keeping a voucher would permit more.
    fn put(&mut self, scope: Scope, key: &[u8], value: &[u8]) -> Result<(), MemoryError> {
        let (place, key) = self.0.conversation.memory_place(scope, key);
        let after = |days| self.0.after(NonZeroU32::MIN, days * DAY).as_millisecond();
        let stored = match scope {
            Scope::Conversation | Scope::Shared => self.0.store.put(place, &key, value, None),
            Scope::Call => self.0.put_call_entry(key, value.into(), after(1)),
            Scope::Tally => self.0.store.put(place, &key, value, Some(after(7))),
        };
        stored.map_err(failed)
    }
}

fn failed(error: sayso_store::Error) -> MemoryError {
    MemoryError(error.to_string())
}

/// For a conversation with no folder. Its tools may act on another machine, so local files say nothing of them; but
/// they may as well act on this one, so sayso's own folder stays protected.
struct Elsewhere<'a>(&'a LocalMachine);

impl Machine for Elsewhere<'_> {
    fn home(&self) -> Option<&str> {
        self.0.home()
    }

    fn own_folder(&self) -> Option<&str> {
        self.0.own_folder()
    }
}
