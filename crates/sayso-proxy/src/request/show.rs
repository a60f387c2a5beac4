//! An item of a history as the model is shown it: results scanned and fenced, quarantined text behind handles.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use sayso::ToolResult;
use sayso::envelope::Fencer;
use sayso::envelope::wire::{Entry, Output, Role};
use serde_json::Value;

use super::Turn;
use super::item::Called;
use super::outline::{parse, part};
use crate::client::{read_arguments, write_arguments};
use crate::failure::Failure;

/// How many items, and how many calls, back a result's call is looked for.
const FARTHEST_CALL: usize = 1024;

/// A result's text, in its place in an item.
struct Unshown<'a> {
    call_id: String,
    call: Option<&'a Called>,
    text: &'a mut String,
}

/// What is found in one item.
#[derive(Default)]
struct Showing {
    is_changed: bool,
    /// The ids of the reader's results.
    was_read: HashSet<String>,
}

impl Turn {
    /// The JSON of each item in `run`, if it differs from what the client sent.
    pub(super) fn show(
        &self,
        fencer: &Fencer,
        run: Range<usize>,
        raw_history: &str,
    ) -> Result<Vec<Option<Arc<str>>>, Failure> {
        let may_be_filled = self.client.guard.has_quarantine();
        let mut values = Vec::new();
        for item in self.items.get(run.clone()).unwrap_or_default() {
            let json = item.edited.as_deref().unwrap_or(part(raw_history, item.span.clone()));
            values.push(if item.has_results || (item.from_model && may_be_filled) {
                parse(json)?
            } else {
                Value::Null
            });
        }
        let (mut unshown, mut showings) = (Vec::new(), Vec::new());
        for (index, value) in run.zip(&mut values) {
            showings.push(if value.is_null() {
                Showing::default()
            } else {
                self.open(fencer, index, value, &mut unshown)?
            });
        }
        let results = unshown.iter().map(|it| ToolResult {
            call_id: &it.call_id,
            tool: it.call.map(Called::name),
            text: it.text,
        });
        let shown = self.conversation.show_results(&results.collect::<Vec<_>>())?;
        for (place, text) in unshown.into_iter().zip(shown) {
            *place.text = fence(fencer, &text);
        }
        Ok(values.into_iter().zip(showings).map(|(value, showing)| showing.into_json(value)).collect())
    }

    /// Takes handles' text out of the item at `index` again, and adds the texts of its results to `unshown`.
    fn open<'a>(
        &'a self,
        fencer: &Fencer,
        index: usize,
        value: &'a mut Value,
        unshown: &mut Vec<Unshown<'a>>,
    ) -> Result<Showing, Failure> {
        let mut calls = self.items.get(index).into_iter().flat_map(|item| &item.calls);
        let (mut showing, mut answered) = (Showing::default(), HashSet::new());
        for entry in self.client.provider.entries(value) {
            match entry {
                Entry::Result(output) => {
                    let call = self.call_of(index, &output, &answered);
                    answered.extend(call.map(std::ptr::from_ref));
                    showing.is_changed = true;
                    showing.was_read.extend(self.open_result(fencer, call, output, unshown)?);
                }
                Entry::Text(Role::Model, text) if self.client.guard.has_quarantine() => {
                    let written = self.conversation.unfill_answer(text)?;
                    showing.is_changed |= std::mem::replace(text, written) != *text;
                }
                Entry::Call(mut call) => {
                    if let (Some(known), Some(mut arguments)) = (calls.next(), read_arguments(&call))
                        && self.conversation.unfill_arguments(&known.id, &mut arguments)?
                    {
                        write_arguments(&mut call, arguments);
                        showing.is_changed = true;
                    }
                }
                _ => {}
            }
        }
        Ok(showing)
    }

    /// Gives the result's id if it is the reader's.
    fn open_result<'a>(
        &self,
        fencer: &Fencer,
        call: Option<&'a Called>,
        mut output: Output<'a>,
        unshown: &mut Vec<Unshown<'a>>,
    ) -> Result<Option<String>, Failure> {
        let id = call.map_or(&output.id, |call| &call.id).clone();
        let earlier = || self.previous.reads.iter().find(|(own, _)| *own == id).map(|(_, question)| question);
        let question = call.and_then(|call| call.reading.as_ref()).or_else(earlier);
        if let Some(question) = question.filter(|_| self.client.guard.reader_tool().is_some()) {
            let answer = Value::from(fence(fencer, &self.conversation.read_once(&id, question)?));
            *output.body = if output.is_data { Value::from_iter([("output", answer)]) } else { answer };
            return Ok(Some(output.id));
        }
        let tool = call.map(Called::name);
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
            unshown.push(Unshown { call_id: id.clone(), call, text });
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

impl Showing {
    fn into_json(self, mut item: Value) -> Option<Arc<str>> {
        // The client did not know the reader's tool, and said so.
        for block in item.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(block) = block.as_object_mut()
                && block.get("tool_use_id").and_then(Value::as_str).is_some_and(|id| self.was_read.contains(id))
            {
                block.shift_remove("is_error");
            }
        }
        self.is_changed.then(|| item.to_string().into())
    }
}

fn fence(fencer: &Fencer, text: &str) -> String {
    fencer.untrusted(text, "tool_result").into_text()
}
