//! Tool definitions and instructions as the user first got them, so that a server cannot change them unseen.

mod outline;
mod shadows;

use std::collections::BTreeMap;
use std::fmt;

use sayso::{Guard, visible};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::shadows::{Shadow, shadows};
use crate::{Error, change_stored, stored};

const SPACE: &str = "mcp-pins";

/// Pins hold the definitions themselves, so a new way to compare them marks none as changed.
const VERSION: u32 = 1;

/// Two installations of a server may differ, and share a name.
const MOST_ACCEPTED: usize = 4;

#[derive(Default, Serialize, Deserialize)]
struct Pins {
    version: u32,
    instructions: Option<Pin>,
    tools: BTreeMap<String, Pin>,
}

#[derive(Serialize, Deserialize)]
struct Pin {
    /// The latest first.
    accepted: Vec<Value>,
    held: Option<Value>,
}

/// A definition that a server offers in place of the accepted one.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    server: String,
    tool: Option<String>,
    accepted: Value,
    offered: Value,
}

pub(crate) struct Report {
    pub changes: Vec<Change>,
    /// Those of the tools that are pinned for the first time.
    pub shadows: Vec<Shadow>,
}

/// Every change that is held.
pub fn changes(guard: &Guard) -> Result<Vec<Change>, Error> {
    let mut changes = Vec::new();
    for (server, pins) in all(guard)? {
        changes.extend(pins.instructions.and_then(|pin| pin.change(&server, None)));
        changes.extend(pins.tools.iter().filter_map(|(tool, pin)| pin.change(&server, Some(tool))));
    }
    Ok(changes)
}

/// How many tools are pinned, by server.
pub fn counts(guard: &Guard) -> Result<Vec<(String, usize)>, Error> {
    Ok(all(guard)?.into_iter().map(|(server, pins)| (server, pins.tools.len())).collect())
}

/// Drops a server's pins, so that what it offers next is pinned afresh. False if it had none.
pub fn forget(guard: &Guard, server: &str) -> Result<bool, Error> {
    Ok(guard.default_tenant().swap_kept(SPACE, server, None, None)?.is_some())
}

pub(crate) fn check_tools(guard: &Guard, server: &str, offered: &[(&str, &Value)]) -> Result<Report, Error> {
    let (changes, new) = change(guard, server, |pins| {
        let (mut changes, mut new, mut dirty) = (Vec::new(), Vec::new(), false);
        for &(tool, definition) in offered {
            let pin = pins.tools.entry(tool.to_owned()).or_insert_with(|| {
                new.push(tool);
                Pin::first(definition)
            });
            dirty |= pin.compare(definition);
            changes.extend(pin.change(server, Some(tool)));
        }
        (dirty || !new.is_empty(), (changes, new))
    })?;
    let mut shadows = if new.is_empty() { Vec::new() } else { shadows(guard)? };
    shadows.retain(|shadow| shadow.concerns(server, &new));
    Ok(Report { changes, shadows })
}

pub(crate) fn check_instructions(guard: &Guard, server: &str, offered: &str) -> Result<Option<Change>, Error> {
    let offered = Value::from(offered);
    change(guard, server, |pins| {
        let is_new = pins.instructions.is_none();
        let pin = pins.instructions.get_or_insert_with(|| Pin::first(&offered));
        (pin.compare(&offered) || is_new, pin.change(server, None))
    })
}

pub(crate) fn change_of(guard: &Guard, server: &str, tool: &str) -> Result<Option<Change>, Error> {
    Ok(load(guard, server)?.tools.get(tool).and_then(|pin| pin.change(server, Some(tool))))
}

impl Pin {
    fn first(definition: &Value) -> Self {
        Self { accepted: vec![definition.clone()], held: None }
    }

    /// Holds `offered` if it differs in a way that matters, and says whether the pin changed.
    fn compare(&mut self, offered: &Value) -> bool {
        let passes = self.accepted.iter().any(|accepted| accepted == offered || !outline::matters(accepted, offered));
        let held = (!passes).then(|| offered.clone());
        std::mem::replace(&mut self.held, held) != self.held
    }

    fn change(&self, server: &str, tool: Option<&str>) -> Option<Change> {
        let (offered, accepted) = (self.held.clone()?, self.accepted.first()?.clone());
        Some(Change { server: server.to_owned(), tool: tool.map(Into::into), accepted, offered })
    }
}

impl Change {
    /// The server's name.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The tool's name; none for the server's instructions.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// The lines that went (`-`) and came (`+`), safe to show.
    pub fn diff(&self) -> String {
        outline::diff(&self.accepted, &self.offered)
    }

    /// Accepts exactly what [`diff`](Self::diff) shows, even if the server has changed it again since.
    pub fn accept(&self, guard: &Guard) -> Result<(), Error> {
        change(guard, &self.server, |pins| {
            let pin = match &self.tool {
                Some(tool) => pins.tools.get_mut(tool),
                None => pins.instructions.as_mut(),
            };
            if let Some(pin) = pin {
                pin.accepted.insert(0, self.offered.clone());
                pin.accepted.truncate(MOST_ACCEPTED);
                pin.held.take_if(|held| *held == self.offered);
            }
            (true, ())
        })
    }

    pub(crate) fn accepted(&self) -> &Value {
        &self.accepted
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tool {
            Some(tool) => write!(formatter, "The tool {} of {} has changed", quoted(tool), quoted(&self.server)),
            None => write!(formatter, "The instructions of {} have changed", quoted(&self.server)),
        }
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", visible(name).replace('\n', "\\n"))
}

fn all(guard: &Guard) -> Result<Vec<(String, Pins)>, Error> {
    guard
        .default_tenant()
        .all_kept(SPACE)?
        .into_iter()
        .map(|(server, bytes)| Ok((server, stored(Some(bytes), VERSION)?)))
        .collect()
}

fn load(guard: &Guard, server: &str) -> Result<Pins, Error> {
    stored(guard.default_tenant().kept(SPACE, server)?, VERSION)
}

fn change<R>(guard: &Guard, server: &str, change: impl Fn(&mut Pins) -> (bool, R)) -> Result<R, Error> {
    change_stored(&guard.default_tenant(), (SPACE, server, VERSION), |pins: &mut Pins| {
        pins.version = VERSION;
        change(pins)
    })
}
