//! One request's conversation, and how the Guard is told of it.

use std::env::current_dir;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use sayso::{Conversation, Door, Error, RESULTS_REMEMBERED, Standing, ToolCall, TurnMark, UserTurn};
use serde_json::Value;

use super::item::Item;
use crate::client::Client;
use crate::failure::Failure;
use crate::links::{Kept, Mark};

/// How many of the latest calls are tried to find a history's conversation.
const MARKS_TRIED: usize = 16;

/// How many items are held parsed at a time.
const LONGEST_RUN: usize = 512;

pub struct Turn {
    pub client: Client,
    pub conversation: Conversation,
    pub folder: Option<PathBuf>,
    /// The instructions and the tools.
    pub preamble: Vec<Arc<Item>>,
    pub items: Vec<Arc<Item>>,
    /// The index of the first item whose results are recent enough to vouch for anything.
    pub first_recent: usize,
    /// Whether the request asks for a stream.
    pub streams: bool,
    /// Whether its user turns are the user's. Hosts also ask a model with no tools to digest a page.
    pub is_heard: bool,
    /// Whether the reply goes to a person, who can answer it.
    pub is_read_by_person: bool,
    pub wants_json: bool,
    /// The latest items that hold results.
    pub last_results: Vec<Bytes>,
    /// The model that the request names.
    pub model: Value,
    /// The Guard has not been told of the conversation, which has had no call.
    pub is_untold: AtomicBool,
    /// The last user turn, once the Guard has followed the history.
    pub last_turn: OnceLock<TurnMark>,
    /// The response that the request goes on from.
    pub previous: Kept,
    /// The record of this response, if the provider keeps it.
    pub kept: Option<Kept>,
    /// The conversation that the provider keeps.
    pub thread: Option<String>,
}

impl Turn {
    /// Until it has a call, a conversation holds nothing that its history does not show. So each such request starts
    /// one, and chats that begin alike stay apart.
    pub fn new(
        client: Client,
        preamble: Vec<Arc<Item>>,
        items: Vec<Arc<Item>>,
        previous: Kept,
    ) -> Result<Self, Failure> {
        let named = client.conversation.clone().or(Some(previous.conversation.clone()).filter(|id| !id.is_empty()));
        let known = named.map_or_else(|| by_marks(&client, &items), |id| Ok(Some(id)))?;
        let is_untold = known.is_none();
        let id = known.map_or_else(|| crate::judge::random_id().map(|id| client.caller.conversation(&id)), Ok)?;
        let stated = || items.iter().rev().chain(&preamble).find_map(|item| item.folder.clone());
        let folder = client.folder.clone().or_else(stated).or_else(|| client.default_folder.clone());
        // Another machine's paths say nothing of this one's files.
        let folder = folder.filter(|folder| client.caller.is_local() && folder.is_absolute());
        let conversation = client.guard.conversation(Door::Proxy, &id);
        let with_results = items.iter().enumerate().rev().filter(|(_, item)| item.has_results);
        Ok(Self {
            first_recent: with_results.take(RESULTS_REMEMBERED).last().map_or(0, |(index, _)| index),
            conversation: folder.iter().fold(conversation, |conversation, folder| conversation.in_folder(folder)),
            client,
            folder,
            preamble,
            items,
            streams: false,
            is_heard: true,
            is_read_by_person: false,
            wants_json: false,
            last_results: Vec::new(),
            model: Value::Null,
            is_untold: is_untold.into(),
            last_turn: OnceLock::new(),
            previous,
            kept: None,
            thread: None,
        })
    }

    /// For fetching the response `id` from the provider.
    pub fn of_kept(mut client: Client, id: &str) -> Result<Self, Failure> {
        let kept = client.kept_response(id)?;
        client.conversation = kept.as_ref().map(|kept| kept.conversation.clone());
        let turn = Self::new(client, Vec::new(), Vec::new(), Kept::default())?;
        Ok(Self { kept: Some(kept.unwrap_or_default()), ..turn })
    }

    /// The gateway does not judge again what was allowed here. So a caller's call of a server that the gateway starts
    /// is judged as it would be there: against this machine's files.
    pub fn conversation_for(&self, call: &ToolCall) -> Conversation {
        let Client { guard, caller, .. } = &self.client;
        let runs_here = |server: &str| {
            !caller.is_local()
                && caller.may_use(server, Some(&call.tool))
                && guard.config().servers.get(server).is_some_and(|server| !server.command.is_empty())
        };
        let folder = call.server.as_deref().filter(|server| runs_here(server)).and_then(|_| current_dir().ok());
        folder.iter().fold(self.conversation.clone(), |conversation, folder| conversation.in_folder(folder))
    }

    /// The user's latest words.
    pub fn request(&self) -> &str {
        last_request(&self.items)
    }

    pub fn is_told(&self) -> bool {
        !self.is_untold.load(Ordering::Relaxed)
    }

    /// Tells the Guard of a conversation that was left untold, now that something hangs on it.
    pub fn catch_up(&self) -> Result<(), Error> {
        if !self.is_told() {
            self.preamble.iter().try_for_each(|item| self.tell(item))?;
            self.tell_from(0, |_| Ok::<_, Error>(()))?;
            self.is_untold.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Tells the Guard of the items from `first` on, in order. `results` deals with the results in a run of items.
    pub fn tell_from<E: From<Error>>(
        &self,
        first: usize,
        mut results: impl FnMut(Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        let last_turn = self.items.iter().rposition(|item| item.is_turn());
        // A history with no new turn may have lost one.
        if last_turn.is_none_or(|index| index < first) {
            self.hear()?;
        }
        // A question for the reader needs the handles of the results before it.
        let (one_by_one, mut run) = (self.client.guard.has_quarantine(), first);
        for (index, item) in self.items.iter().enumerate().skip(first) {
            if one_by_one || last_turn == Some(index) || item.has_more_to_tell() || index - run >= LONGEST_RUN {
                results(std::mem::replace(&mut run, index)..index)?;
            }
            if last_turn == Some(index) {
                self.hear()?;
            }
            self.tell(item)?;
        }
        results(run..self.items.len())
    }

    pub fn tell(&self, item: &Item) -> Result<(), Error> {
        // A coding agent's hook declares nothing, and the two doors must agree.
        if self.client.host.is_none() && !item.offer.functions.is_empty() {
            self.conversation.declare(None, &item.offer.functions)?;
        }
        item.doubted.iter().try_for_each(|text| self.conversation.report_doubted(text))?;
        item.inserted.iter().try_for_each(|text| self.conversation.report(text))
    }

    fn hear(&self) -> Result<(), Error> {
        // Where the provider keeps the history, no later request shows these turns again.
        if !self.is_heard && self.previous.response.is_empty() {
            return Ok(());
        }
        let last_call = self.items.iter().rposition(|item| !item.calls.is_empty());
        // A turn is heard before its calls are judged. If it is not, they were made elsewhere, and may have used it up.
        let last_severe_call = self.items.iter().rposition(|item| item.has_severe_call);
        let mut turns = Vec::new();
        for (index, item) in self.items.iter().enumerate().filter(|(_, item)| item.is_turn()) {
            let is_models = self.is_models_prompt(item)?;
            // A sub-agent's history begins so, and must leave the user's request alone.
            if is_models && turns.is_empty() && self.previous.last_turn.is_none() {
                continue;
            }
            let standing = if is_models || item.typed.is_empty() || !self.is_heard || last_severe_call > Some(index) {
                Standing::Doubtful
            } else if last_call > Some(index) {
                Standing::TakenUp
            } else {
                Standing::Open
            };
            // The same words after another kept response are a new turn.
            let id = Some(self.previous.response.clone());
            turns.push(UserTurn {
                id,
                text: [&*item.typed, &item.unsure].concat(),
                standing,
                after: self.confirmation_before(index),
            });
        }
        if let Some(last) = self.conversation.follow_on(self.previous.last_turn, &turns)? {
            self.last_turn.get_or_init(|| last);
        }
        Ok(())
    }

    /// The mark of sayso's confirmation, if only a host's inserts stand between it and the item at `index`.
    fn confirmation_before(&self, index: usize) -> Option<String> {
        match self
            .items
            .iter()
            .take(index)
            .rfind(|item| item.from_model || item.has_results || item.is_turn() || item.is_others)
        {
            Some(item) => item.confirmation.clone(),
            None => self.previous.confirmation.clone(),
        }
    }

    fn is_models_prompt(&self, item: &Item) -> Result<bool, Error> {
        if let Some(known) = item.is_models_prompt.get() {
            return Ok(*known);
        }
        let is_models = self.client.is_models_prompt(&item.typed)?;
        Ok(*item.is_models_prompt.get_or_init(|| is_models))
    }
}

fn last_request(items: &[Arc<Item>]) -> &str {
    items.iter().rev().map(|item| item.typed.as_str()).find(|typed| !typed.is_empty()).unwrap_or_default()
}

/// The conversation in which one of the latest calls was judged. A history from elsewhere is named by its first call.
fn by_marks(client: &Client, items: &[Arc<Item>]) -> Result<Option<String>, Error> {
    let marks = || items.iter().enumerate().flat_map(|(index, item)| item.marks.iter().map(move |mark| (index, mark)));
    let is_quoted = |(_, mark): &(usize, &Mark)| matches!(mark, Mark::Quoted(_));
    let calls = || marks().filter(|mark| !is_quoted(mark));
    let key = |(index, mark): (usize, &Mark)| mark.key(client, last_request(items.split_at(index).0));
    // What the model says must not move a history that has calls to another conversation, or to a new one.
    let latest = calls().rev().take(MARKS_TRIED).chain(marks().filter(is_quoted).rev().take(MARKS_TRIED));
    let own = |mark: &Mark, conversation| match mark {
        Mark::Common(_) => {
            let turns = items.iter().map(|item| item.typed.as_str()).filter(|typed| !typed.is_empty());
            client.branch_for(conversation, &turns.collect::<Vec<_>>())
        }
        Mark::Unique(_) | Mark::Quoted(_) => Ok(Some(conversation)),
    };
    for (index, mark) in latest {
        if let Some(conversation) = client.conversation_at(&key((index, mark)))? {
            return own(mark, conversation);
        }
    }
    let Some(first) = calls().next() else { return Ok(None) };
    own(first.1, client.caller.conversation(&client.digest(&["history", &key(first)])))
}
