//! An item of a history as the model is shown it: results scanned and fenced, quarantined text behind handles.

use std::collections::HashSet;
use std::sync::Arc;

use sayso::envelope::Fencer;
use sayso::envelope::wire::{Entry, Output, Role};
use serde_json::Value;

use super::Turn;
use super::item::Called;
use super::outline::parse;
use crate::client::{read_arguments, write_arguments};
use crate::failure::Failure;

/// How many items, and how many calls, back a result's call is looked for.
const FARTHEST_CALL: usize = 1024;

impl Turn {
    /// The JSON of the item at `index`, if it differs from `raw`.
    pub(super) fn show(&self, fencer: &Fencer, index: usize, raw: &str) -> Result<Option<Arc<str>>, Failure> {
        let may_be_filled = self.client.guard.has_quarantine();
        let Some(item) = self.items.get(index).filter(|item| item.has_results || (item.from_model && may_be_filled))
        else {
            return Ok(None);
        };
        let (mut value, mut changed) = (parse(item.edited.as_deref().unwrap_or(raw))?, item.has_results);
        let (mut calls, mut answered, mut was_read) = (item.calls.iter(), HashSet::new(), HashSet::new());
        for entry in self.client.provider.entries(&mut value) {
            match entry {
                Entry::Result(output) => {
                    let call = self.call_of(index, &output, &answered);
                    answered.extend(call.map(std::ptr::from_ref));
                    was_read.extend(self.show_result(fencer, call, output)?);
                }
                Entry::Text(Role::Model, text) if may_be_filled => {
                    let written = self.conversation.unfill_answer(text)?;
                    changed |= std::mem::replace(text, written) != *text;
                }
                Entry::Call(mut call) => {
                    if let (Some(known), Some(mut arguments)) = (calls.next(), read_arguments(&call))
                        && self.conversation.unfill_arguments(&known.id, &mut arguments)?
                    {
                        write_arguments(&mut call, arguments);
                        changed = true;
                    }
                }
                _ => {}
            }
        }
        // The client did not know the reader's tool, and said so.
        for block in value.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(block) = block.as_object_mut()
                && block.get("tool_use_id").and_then(Value::as_str).is_some_and(|id| was_read.contains(id))
            {
                block.shift_remove("is_error");
            }
        }
        Ok(changed.then(|| value.to_string().into()))
    }

    /// Gives the result's id if it is the reader's.
    fn show_result(
        &self,
        fencer: &Fencer,
        call: Option<&Called>,
        mut output: Output<'_>,
    ) -> Result<Option<String>, Failure> {
        let fence = |text: &str| fencer.untrusted(text, "tool_result").into_text();
        let id = call.map_or(&output.id, |call| &call.id).clone();
        let earlier = || self.previous.reads.iter().find(|(own, _)| *own == id).map(|(_, question)| question);
        let question = call.and_then(|call| call.reading.as_ref()).or_else(earlier);
        if let Some(question) = question.filter(|_| self.client.guard.reader_tool().is_some()) {
            let answer = Value::from(fence(&self.conversation.read_once(&id, question)?));
            *output.body = if output.is_data { Value::from_iter([("output", answer)]) } else { answer };
            return Ok(Some(output.id));
        }
        let tool = call.map(|call| (call.server.as_deref(), call.tool.as_str()));
        // A fence would spoil an address or an id, so these are only scanned.
        for aside in output.asides() {
            if aside.contains(char::is_whitespace) || !self.client.guard.scanner().scan(aside).is_empty() {
                *aside = self.conversation.show_result(&id, tool, aside)?;
            }
        }
        let texts: Vec<_> = output.into_texts().into_iter().filter(|text| !text.is_empty()).collect();
        if texts.is_empty() {
            self.conversation.show_result(&id, tool, "")?;
        }
        for text in texts {
            self.client.unwrap_result(text);
            *text = fence(&self.conversation.show_result(&id, tool, text)?);
        }
        Ok(None)
    }

    /// The call that `output` answers: by id, or else the first of its name that has no answer yet.
    fn call_of(&self, index: usize, output: &Output<'_>, answered: &HashSet<*const Called>) -> Option<&Called> {
        let items = || self.items.iter().take(index).rev().take(FARTHEST_CALL);
        let earlier = || items().flat_map(|item| &item.calls).take(FARTHEST_CALL);
        let is_open = |call: &&Called| !answered.contains(&std::ptr::from_ref(*call));
        let by_id = earlier().find(|call| !output.id.is_empty() && call.given.0 == output.id);
        by_id.or_else(|| earlier().filter(|call| call.given.1 == output.name).find(is_open))
    }
}
