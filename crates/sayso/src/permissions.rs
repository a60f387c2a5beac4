//! The permissions that people give in answer to questions.

use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use sayso_gate::{Classification, Effect, Gate, Permission};
use sayso_store::EntryKey;
use serde::{Deserialize, Serialize};

use crate::guard::new_id;
use crate::step::{DAY, Step, Typed, scope};
use crate::{CalledTool, Conversation, Door, Error, Event, Guard, KnownTool};

/// The key of the list that holds for every conversation. Each conversation's own list is under its scope.
const EVERYWHERE: &[u8] = b"*";

/// A permission that came from an answer, not from `sayso.toml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Granted {
    pub id: String,
    pub permission: Permission,
    /// The one conversation that it holds for; none for "always".
    pub conversation: Option<String>,
    pub approver: String,
    pub time: Timestamp,
}

/// The stored bytes of the list for every conversation, and their meaning: each call needs it, and it seldom changes.
#[derive(Default)]
pub(crate) struct PermissionCache(Mutex<(Vec<u8>, Arc<Vec<Permission>>)>);

impl Guard {
    /// Every permission given in answer to a question and not revoked, oldest first.
    pub fn permissions(&self) -> Result<Vec<Granted>, Error> {
        let mut all: Vec<Granted> = self.store().read()?.load_all::<Vec<Granted>>(scope::GRANTED)?.concat();
        all.sort_by_key(|granted| granted.time);
        Ok(all)
    }

    /// How each of the tools is classified, with all that people have said of it.
    pub fn classify(&self, tools: &[KnownTool]) -> Result<Vec<Classification>, Error> {
        let granted: Vec<Permission> = self.permissions()?.into_iter().map(|granted| granted.permission).collect();
        let gate = self.gate();
        Ok(tools.iter().map(|tool| gate.describe(tool.server.as_deref(), &tool.definition, &granted)).collect())
    }

    /// Like [`classify`](Self::classify), for tools that were never declared.
    pub fn classify_undeclared(&self, tools: &[CalledTool]) -> Result<Vec<Classification>, Error> {
        let granted: Vec<Permission> = self.permissions()?.into_iter().map(|granted| granted.permission).collect();
        let gate = self.gate();
        let describe =
            |tool: &CalledTool| gate.describe_undeclared(tool.server.as_deref(), &tool.name, &tool.arguments, &granted);
        Ok(tools.iter().map(describe).collect())
    }

    /// Notes in `approver`'s name that the tool has `effect`, for as long as its definition stays the same.
    pub fn settle_tool(&self, tool: &KnownTool, effect: Effect, approver: &str) -> Result<(), Error> {
        let note = Gate::settlement(tool.server.as_deref(), &tool.definition, effect);
        self.permit_always(tool.name(), &[note], approver).map(drop)
    }

    /// Gives permissions in `approver`'s name, until they are revoked. The log notes them under `tool`.
    ///
    /// Returns how many waiting questions that answered.
    pub fn permit_always(&self, tool: &str, permissions: &[Permission], approver: &str) -> Result<usize, Error> {
        // What an earlier correction of a tool approved must not outlive it.
        for old in self.permissions()? {
            if permissions.iter().any(|new| is_outdated_by(&old.permission, new)) {
                self.take_back(&old.id)?;
            }
        }
        self.conversation(Door::Operator, "").step(|step| {
            step.grant(permissions, true, approver)?;
            step.make_durable();
            for permission in permissions {
                step.log(tool, &Event::Granted { grant: serde_json::to_value(permission)? })?;
            }
            Ok(())
        })?;
        self.answer_covered(permissions, approver)
    }

    /// Takes a permission back, and says whether there was one with that id.
    pub fn revoke(&self, id: &str) -> Result<bool, Error> {
        Ok(self.take_back(id)?.is_some())
    }

    /// Like [`revoke`](Self::revoke). The calls that it approved and that have not run wait for an answer again, and
    /// this returns how many they are.
    pub fn take_back(&self, id: &str) -> Result<Option<usize>, Error> {
        let Some(found) = self.permissions()?.into_iter().find(|granted| granted.id == id) else { return Ok(None) };
        self.conversation(Door::Operator, found.conversation.as_deref().unwrap_or_default()).step(|step| {
            step.change_permissions(found.conversation.is_none(), |list| list.retain(|granted| granted.id != id))?;
            step.make_durable();
            step.log("", &Event::Revoked { permission: found.permission.clone() })
        })?;
        self.ask_again(&found).map(Some)
    }
}

impl Conversation {
    pub(crate) fn permission_places(&self) -> [EntryKey; 2] {
        [EVERYWHERE, self.scope().as_bytes()].map(|key| (scope::GRANTED.to_owned(), key.to_vec()))
    }
}

impl Step<'_> {
    /// The permissions that hold in this conversation.
    pub(crate) fn granted(&self) -> Result<Arc<Vec<Permission>>, Error> {
        let permissions = |list: Vec<Granted>| list.into_iter().map(|granted| granted.permission);
        let mut granted = match self.store.get(scope::GRANTED, EVERYWHERE)? {
            None => Arc::default(),
            Some(stored) => {
                let mut cache = self.guard.tenant.permissions.0.lock().unwrap_or_else(PoisonError::into_inner);
                if cache.0 != stored {
                    let parsed = permissions(serde_json::from_slice(&stored)?).collect();
                    *cache = (stored, Arc::new(parsed));
                }
                Arc::clone(&cache.1)
            }
        };
        if let Some(own) = self.store.load(scope::GRANTED, self.conversation.scope().as_bytes())? {
            Arc::make_mut(&mut granted).extend(permissions(own));
        }
        Ok(granted)
    }

    /// Those of them that were not given for another server of the same name.
    pub(crate) fn granted_here(&self) -> Result<Arc<Vec<Permission>>, Error> {
        let mut granted = self.granted()?;
        let here = self.conversation.reached_by.as_deref();
        let is_for_another =
            |permission: &Permission| permission.reached_by.as_deref().is_some_and(|its| Some(its) != here);
        // Only the gateway knows how a server is reached. A hook sees the same call before it does.
        if self.conversation.door() == Door::Mcp && granted.iter().any(is_for_another) {
            Arc::make_mut(&mut granted).retain(|permission| !is_for_another(permission));
        }
        Ok(granted)
    }

    pub(crate) fn grant(&self, permissions: &[Permission], everywhere: bool, approver: &str) -> Result<(), Error> {
        let conversation = (!everywhere).then(|| self.conversation.id().to_owned());
        for permission in permissions {
            let (permission, conversation) = (permission.clone(), conversation.clone());
            let new = Granted { id: new_id()?, permission, conversation, approver: approver.into(), time: self.now };
            self.change_permissions(everywhere, |list| {
                list.retain(|granted| !is_outdated_by(&granted.permission, &new.permission));
                if list.iter().all(|granted| granted.permission != new.permission) {
                    list.push(new);
                }
            })?;
        }
        Ok(())
    }

    pub(crate) fn drop_conversation_permissions(&self) -> Result<(), Error> {
        self.change_permissions(false, Vec::clear)
    }

    fn change_permissions(&self, everywhere: bool, change: impl FnOnce(&mut Vec<Granted>)) -> Result<(), Error> {
        let key = if everywhere { EVERYWHERE } else { self.conversation.scope().as_bytes() };
        if everywhere {
            self.store.exclude_others()?;
        }
        let mut list = self.store.load(scope::GRANTED, key)?.unwrap_or_default();
        change(&mut list);
        if list.is_empty() {
            return Ok(self.store.remove(scope::GRANTED, key).map(drop)?);
        }
        let expires = (!everywhere).then(|| self.after(self.guard.config().expiry.conversation_days, DAY));
        self.store.save(scope::GRANTED, key, &list, expires)
    }
}

/// Whether both say what one tool does, and disagree.
fn is_outdated_by(old: &Permission, new: &Permission) -> bool {
    new.pin.is_some()
        && old.effect != new.effect
        && (&old.server, &old.tool, &old.pin) == (&new.server, &new.tool, &new.pin)
}
