//! Quarantine: the planning model gets handles in place of a tool's text, and a model with no tools reads the text.

mod handles;
mod reader;

use std::borrow::Cow;

use sayso_gate::ToolCall;
use serde_json::Value;

pub use self::handles::HANDLE_PREFIX;
pub use self::reader::READER_TOOL;
use crate::step::prefix;
use crate::{Conversation, Error, Guard};

impl Guard {
    /// Whether any tool is in quarantine.
    pub fn has_quarantine(&self) -> bool {
        self.enforces() && self.config().tools.values().any(|settings| settings.quarantine == Some(true))
    }

    /// Whether the tool's results are kept from the model. The most specific setting counts.
    pub fn quarantines(&self, server: Option<&str>, tool: &str) -> bool {
        let config = self.config();
        let settings = config.settings_for(server, tool);
        self.enforces() && settings.filter_map(|(_, settings)| settings.quarantine).last() == Some(true)
    }
}

impl Conversation {
    /// Puts the text of each handle in the arguments in its place, and says whether there was any.
    ///
    /// Call it before [`admit`](Self::admit), so that the gate and the user see the real values.
    pub fn fill_call(&self, call: &mut ToolCall) -> Result<bool, Error> {
        self.fill_arguments(&call.id, &mut call.arguments)
    }

    /// Like [`fill_call`](Self::fill_call), for the arguments by themselves.
    pub fn fill_arguments(&self, call_id: &str, arguments: &mut Value) -> Result<bool, Error> {
        if !self.guard().has_quarantine() {
            return Ok(false);
        }
        let mut filled = Vec::new();
        for text in strings(arguments).into_iter().filter(|text| text.contains(HANDLE_PREFIX)) {
            let full = self.fill(text)?;
            filled.push((self.filled_key(call_id, &full), std::mem::replace(text, full)));
        }
        if !filled.is_empty() {
            self.step(|step| {
                for (key, written) in &filled {
                    step.store.put(self.scope(), key, written.as_bytes(), None)?;
                }
                Ok(step.store.put(self.scope(), &self.key(prefix::FILLED, &[call_id.as_bytes()]), b"", None)?)
            })?;
        }
        Ok(!filled.is_empty())
    }

    /// Undoes [`fill_arguments`](Self::fill_arguments) in a call that comes back as history.
    pub fn unfill_arguments(&self, call_id: &str, arguments: &mut Value) -> Result<bool, Error> {
        let (store, mut changed) = (self.guard().store().read()?, false);
        for text in strings(arguments) {
            if let Some(written) = store.get(self.scope(), &self.filled_key(call_id, text))? {
                *text = String::from_utf8_lossy(&written).into_owned();
                changed = true;
            }
        }
        Ok(changed)
    }

    /// Whether the call's result must be [concealed](Self::conceal). `tool` is its server and name, for a call that the
    /// Guard may not have judged.
    ///
    /// So must that of a call which was given a handle's text, and might repeat it; and that of an unknown call.
    pub fn is_quarantined(&self, call_id: &str, tool: Option<(Option<&str>, &str)>) -> Result<bool, Error> {
        if !self.guard().has_quarantine() {
            return Ok(false);
        }
        self.step(|step| {
            let state = step.call_state(call_id)?;
            let names = [state.as_ref().map(|state| (state.server.as_deref(), state.tool.as_str())), tool];
            let quarantined = names.into_iter().flatten().map(|(server, tool)| step.guard.quarantines(server, tool));
            Ok(quarantined.max().unwrap_or(true)
                || step.store.get(self.scope(), &self.key(prefix::FILLED, &[call_id.as_bytes()]))?.is_some())
        })
    }

    /// What the call returned, once observed, as the model may see it: concealed if the call is in quarantine.
    pub fn quarantine<'a>(&self, call_id: &str, text: Cow<'a, str>) -> Result<Cow<'a, str>, Error> {
        Ok(if self.is_quarantined(call_id, None)? { self.conceal(&text)?.into() } else { text })
    }

    fn filled_key(&self, call_id: &str, text: &str) -> Vec<u8> {
        self.key(prefix::FILLED, &[call_id.as_bytes(), text.as_bytes()])
    }
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
