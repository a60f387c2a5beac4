//! One request's conversation, and how the Guard is told of it.

use std::env::current_dir;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sayso::{Conversation, Door, Error, ToolCall, UserTurn};

use super::item::Item;
use crate::client::Client;
use crate::failure::Failure;
use crate::links::{Kept, Mark};

/// How many of the latest calls are tried to find a history's conversation.
const MARKS_TRIED: usize = 16;

pub struct Turn {
    pub client: Client,
    pub conversation: Conversation,
    pub folder: Option<PathBuf>,
    /// The instructions and the tools.
    pub preamble: Vec<Arc<Item>>,
    pub items: Vec<Arc<Item>>,
    /// Whether the request asks for a stream.
    pub streams: bool,
    /// Whether its user turns are the user's. Hosts also ask a model with no tools to digest a page.
    pub is_heard: bool,
    /// The Guard has not been told of the conversation, which has had no call.
    pub is_untold: AtomicBool,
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
        Ok(Self {
            conversation: folder.iter().fold(conversation, |conversation, folder| conversation.in_folder(folder)),
            client,
            folder,
            preamble,
            items,
            streams: false,
            is_heard: true,
            is_untold: is_untold.into(),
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

    /// Tells the Guard of a conversation that was left untold, now that something hangs on it.
    pub fn catch_up(&self) -> Result<(), Error> {
        if self.is_untold.load(Ordering::Relaxed) {
            self.preamble.iter().try_for_each(|item| self.tell(item))?;
            self.tell_from(0, |_| Ok::<_, Error>(()))?;
            self.is_untold.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Tells the Guard of the items from `first` on, in order. `results` deals with each item's results.
    pub fn tell_from<E: From<Error>>(
        &self,
        first: usize,
        mut results: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let last_turn = self.items.iter().rposition(|item| !item.typed.is_empty());
        for (index, item) in self.items.iter().enumerate().skip(first) {
            if self.is_heard && last_turn == Some(index) {
                self.hear()?;
            }
            self.tell(item)?;
            results(index)?;
        }
        Ok(())
    }

    pub fn tell(&self, item: &Item) -> Result<(), Error> {
        // A coding agent's hook declares nothing, and the two doors must agree.
        if self.client.host.is_none() && !item.offer.functions.is_empty() {
            self.conversation.declare(None, &item.offer.functions)?;
        }
        item.doubted.iter().try_for_each(|text| self.conversation.report_doubted(text))?;
        item.inserted.iter().try_for_each(|text| self.conversation.report(text))
    }

    pub fn hear(&self) -> Result<(), Error> {
        let mut turns = Vec::new();
        for item in self.items.iter().filter(|item| !item.typed.is_empty()) {
            let is_models =
                item.is_models_prompt.get().map_or_else(|| self.client.is_models_prompt(&item.typed), |is| Ok(*is))?;
            if !item.is_models_prompt.get_or_init(|| is_models) {
                // Where the provider keeps the history, the same words after another response are a new turn.
                turns.push(UserTurn { id: Some(self.previous.response.clone()), text: item.typed.clone() });
            }
        }
        self.conversation.follow(&turns)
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
    for key in latest.map(key) {
        if let Some(conversation) = client.conversation_at(&key)? {
            return Ok(Some(conversation));
        }
    }
    Ok(calls().next().map(|first| client.caller.conversation(&client.digest(&["history", &key(first)]))))
}
