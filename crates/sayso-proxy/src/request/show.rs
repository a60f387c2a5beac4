//! An item of a history as the model is shown it: results scanned and fenced, quarantined text behind handles.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use sayso::ToolResult;
use sayso::envelope::Fencer;
use sayso::envelope::wire::{Entry, Output, Role};
use sayso_parallel::in_parallel;
use serde_json::Value;

use super::Turn;
use super::item::Called;
use super::outline::{malformed, parse, part};
use crate::client::{read_arguments, write_arguments};
use crate::failure::Failure;

/// How many items, and how many calls, back a result's call is looked for.
const FARTHEST_CALL: usize = 1024;

const ROOM_FOR_FENCES: usize = 256;

/// Items of a history, by their index.
pub type Parsed = BTreeMap<usize, Value>;

/// A result's text, in its place in an item.
struct Unshown<'a> {
    /// That item's.
    index: usize,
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
        parsed: &mut Parsed,
    ) -> Result<Vec<Option<Arc<str>>>, Failure> {
        let (may_be_filled, items) =
            (self.client.guard.has_quarantine(), self.items.get(run.clone()).unwrap_or_default());
        let (mut values, mut bytes) = (Vec::new(), 0);
        for (index, item) in run.clone().zip(items) {
            let json = item.edited.as_deref().unwrap_or(part(raw_history, item.span.clone()));
            let may_change = item.has_results || (item.from_model && may_be_filled);
            bytes += if may_change { json.len() } else { 0 };
            values.push(match parsed.remove(&index) {
                Some(value) => value,
                None if may_change => parse(json)?,
                None => Value::Null,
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
            is_recent: it.index >= self.first_recent,
        });
        let changed = self.conversation.show_results(&results.collect::<Vec<_>>())?;
        in_parallel(unshown.into_iter().zip(changed).collect(), bytes, |(place, changed)| {
            *place.text = fence(fencer, changed.as_ref().unwrap_or(place.text));
        });
        let opened = values.into_iter().zip(showings).zip(items).collect();
        in_parallel(opened, bytes, |((value, showing), item)| showing.into_json(value, item.span.len()))
            .into_iter()
            .collect()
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
                    showing.was_read.extend(self.open_result(fencer, index, call, output, unshown)?);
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
        index: usize,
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
            unshown.push(Unshown { index, call_id: id.clone(), call, text });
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
    /// `length` is that of the item as it was sent.
    fn into_json(self, mut item: Value, length: usize) -> Result<Option<Arc<str>>, Failure> {
        if !self.is_changed {
            return Ok(None);
        }
        // The client did not know the reader's tool, and said so.
        for block in item.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(block) = block.as_object_mut()
                && block.get("tool_use_id").and_then(Value::as_str).is_some_and(|id| self.was_read.contains(id))
            {
                block.shift_remove("is_error");
            }
        }
        let mut json = Vec::with_capacity(length + ROOM_FOR_FENCES);
        serde_json::to_writer(&mut json, &item).map_err(malformed)?;
        Ok(Some(str::from_utf8(&json).map_err(malformed)?.into()))
    }
}

fn fence(fencer: &Fencer, text: &str) -> String {
    fencer.untrusted(text, "tool_result").into_text()
}
