//! What one item of a history says, whichever conversation it is in.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use sayso::envelope::Provider;
use sayso::envelope::wire::{self, Call, Entry, Role, text_at};
use sayso::may_hide_what_follows;
use sayso_hosts::Host;
use serde_json::{Value, json};

use super::outline::parse;
use super::tools::Offer;
use crate::client::{Client, Split, read_arguments};
use crate::failure::Failure;
use crate::links::Mark;
use crate::reply::{NOTE_ID, REPLAYED_ID, restore_reasoning};

#[derive(Default)]
pub struct Item {
    /// Its bytes, counted from the start of the history.
    pub span: Range<usize>,
    /// Names instructions or a list of tools.
    pub digest: String,
    /// The user's own words.
    pub typed: String,
    /// Words that may be the user's, where there are no sure ones. They can end a request, and make none.
    pub unsure: String,
    /// Whether a model wrote the typed words after all; looked up when it matters.
    pub is_models_prompt: OnceLock<bool>,
    /// Text that is neither the user's, the model's nor a result. It vouches for nothing.
    pub inserted: Vec<String>,
    /// Text with a finding that the user or the host may have written. It is logged, and neither asks nor hardens anything.
    pub doubted: Vec<String>,
    /// Whether the scanner found something in either.
    pub flagged: bool,
    pub calls: Vec<Called>,
    pub marks: Vec<Mark>,
    /// Whether one of its calls may have sent, spent, destroyed or granted.
    pub has_severe_call: bool,
    pub has_results: bool,
    pub from_model: bool,
    /// Whether another participant speaks in it.
    pub is_others: bool,
    /// The mark of sayso's confirmation, if the item ends with one.
    pub confirmation: Option<String>,
    /// Whether the model's text could hide a confirmation that follows it.
    pub may_hide: bool,
    pub offer: Offer,
    pub folder: Option<PathBuf>,
    pub kind: Kind,
    /// Its JSON, if it must change whatever the conversation.
    pub edited: Option<String>,
}

/// The items whose place matters.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    Instruction,
    Reasoning,
    /// What sayso put in a refused call's place.
    Note,
    #[default]
    Other,
}

/// A call in a history.
pub struct Called {
    /// The provider's id and name.
    pub given: (String, String),
    /// The Guard's id.
    pub id: String,
    pub server: Option<String>,
    pub tool: String,
    /// The arguments, if it is a question for the reader.
    pub reading: Option<Value>,
}

impl Called {
    /// Its server and tool.
    pub fn name(&self) -> (Option<&str>, &str) {
        (self.server.as_deref(), &self.tool)
    }
}

impl Item {
    /// Gives the parsed JSON too, with its edits.
    pub fn read(client: &Client, raw: &str, span: Range<usize>) -> Result<(Self, Value), Failure> {
        let (mut item, mut value) = (Self { span, ..Self::default() }, parse(raw)?);
        let mut edited = client.provider == Provider::OpenAiResponses && item.place(&mut value);
        edited |= restore_reasoning(&mut value);
        let mut users: Vec<&str> = Vec::new();
        for entry in client.provider.entries(&mut value) {
            match entry {
                Entry::Text(Role::Model, text) => {
                    item.from_model = true;
                    item.confirmation = client.take_confirmation(text);
                    edited |= item.confirmation.is_some();
                    item.may_hide |= may_hide_what_follows(text);
                    item.marks.extend(Mark::quoted_in(text));
                }
                Entry::Text(Role::Other, text) => {
                    item.is_others = true;
                    item.inserted.push(text.clone());
                }
                Entry::Attached(text) => item.inserted.push(text.clone()),
                Entry::Text(role, text) => {
                    item.folder = item.folder.or_else(|| client.folder_in(role, text));
                    if role == Role::User {
                        users.push(text);
                    } else {
                        item.kind = Kind::Instruction;
                        item.inserted.push(text.clone());
                    }
                }
                Entry::Call(call) => item.add_call(client, &call),
                Entry::Result(output) => {
                    item.has_results = true;
                    item.marks.extend(client.mark_of_id(&output.id));
                }
                Entry::Tools(tools) => edited |= item.offer.add(client, tools)?,
            }
        }
        item.add_user_turn(client, &users);
        // With older models, Claude Code appends to a result what the user said meanwhile.
        if item.has_results && client.host == Some(Host::ClaudeCode) && client.relays_user(raw) {
            item.unsure += "(in a result)";
        }
        item.edited = edited.then(|| value.to_string());
        Ok((item.scanned(client), value))
    }

    /// A request's instructions.
    pub fn of_instructions(client: &Client, raw: &str) -> Result<Self, Failure> {
        let inserted: Vec<String> = wire::texts(&mut parse(raw)?).into_iter().map(std::mem::take).collect();
        let folder = inserted.iter().find_map(|text| client.folder_in(Role::Instruction, text));
        // A coding agent's own prompt has examples that look like forgeries.
        let is_doubted = |text: &String| client.host.is_some() && is_injected(client, text);
        let (doubted, inserted) = inserted.into_iter().partition(is_doubted);
        Ok(Self { span: 0..raw.len(), inserted, doubted, folder, ..Self::default() }.scanned(client))
    }

    /// A request's list of tools.
    pub fn of_tools(client: &Client, raw: &str) -> Result<Self, Failure> {
        let (mut item, mut tools) = (Self { span: 0..raw.len(), ..Self::default() }, parse(raw)?);
        item.edited = item.offer.add(client, &mut tools)?.then(|| tools.to_string());
        Ok(item.scanned(client))
    }

    fn add_call(&mut self, client: &Client, call: &Call<'_>) {
        let arguments = read_arguments(call).unwrap_or_default();
        let id = client.call_id(call, &arguments);
        let tool_calls = client.tool_calls(&id, call, &arguments, None);
        self.has_severe_call |= tool_calls.iter().any(|known| client.guard.gate().may_be_severe(known));
        let known =
            tool_calls.into_iter().max_by_key(|known| client.guard.quarantines(known.server.as_deref(), &known.tool));
        let (server, tool) = known.map(|known| (known.server, known.tool)).unwrap_or_default();
        self.from_model = true;
        self.marks.push(client.mark(&call.id, &id, &arguments));
        self.marks.extend(client.mark_of_given(&call.id, &id));
        let reading = client.is_for_reader(call).then_some(arguments);
        self.calls.push(Called { given: (call.id.clone(), call.name.clone()), id, server, tool, reading });
    }

    fn add_user_turn(&mut self, client: &Client, texts: &[&str]) {
        let Split { typed, marked, foreign, unsure } = client.split_turn(texts);
        self.unsure = unsure.concat();
        // Hosts put what a tool loaded, such as a skill, beside its result.
        if self.has_results {
            self.unsure += &typed;
            return self.inserted.extend(texts.iter().map(|text| (*text).to_owned()));
        }
        self.inserted.extend(foreign);
        for text in marked {
            // Only a known host's marks show for certain that the user did not type a text.
            if client.host.is_none() && is_injected(client, &text) { &mut self.doubted } else { &mut self.inserted }
                .push(text);
        }
        // An injection casts doubt on the text around it too.
        if is_injected(client, &typed) {
            self.unsure += &typed;
            self.doubted.push(typed);
        } else if !typed.is_empty() {
            (self.typed, self.unsure) = (typed, String::new());
        }
    }

    /// Whether the user spoke here, or may have.
    pub fn is_turn(&self) -> bool {
        !(self.typed.is_empty() && self.unsure.is_empty())
    }

    /// Whether it has text or tools for the Guard, besides the user's words and results.
    pub fn has_more_to_tell(&self) -> bool {
        !(self.inserted.is_empty() && self.doubted.is_empty() && self.offer.functions.is_empty())
    }

    fn scanned(mut self, client: &Client) -> Self {
        // A coding agent describes its own tools with examples that look like forgeries.
        let is_foreign = |tool: &&Value| client.host.is_none() || text_at(tool, "name").starts_with("mcp_");
        let described = self.offer.functions.iter().chain(&self.offer.namespaces);
        self.inserted.extend(described.filter(is_foreign).map(Value::to_string));
        self.inserted.iter_mut().for_each(|text| client.unwrap_insert(text));
        self.inserted.retain(|text| !text.is_empty());
        let scanner = client.guard.scanner();
        self.flagged = !self.doubted.is_empty() || self.inserted.iter().any(|text| !scanner.scan(text).is_empty());
        self
    }

    /// Notes the kind of an item of Responses, and takes off an id that the provider does not know. Says whether it did.
    fn place(&mut self, item: &mut Value) -> bool {
        let id = text_at(item, "id");
        if text_at(item, "type") == "reasoning" || id.starts_with("rs_") {
            self.kind = Kind::Reasoning;
        } else if id.starts_with(NOTE_ID) {
            self.kind = Kind::Note;
            let text = wire::texts(item).pop().map_or("sayso refused a call here.".into(), std::mem::take);
            *item = json!({"role": "assistant", "content": text});
        } else if id.starts_with(REPLAYED_ID) {
            return item.as_object_mut().and_then(|call| call.shift_remove("id")).is_some();
        }
        self.kind == Kind::Note
    }
}

fn is_injected(client: &Client, text: &str) -> bool {
    client.guard.scanner().scan(text).iter().any(|finding| finding.withhold)
}
