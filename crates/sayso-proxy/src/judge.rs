//! Puts what a reply holds to the Guard.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use sayso::envelope::Provider;
use sayso::envelope::wire::Call;
use sayso::{Error, Question, Room, ToolCall, Verdict, json};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::client::{read_arguments, write_arguments};
use crate::confirm::{HELD, can_replay};
use crate::failure::Failure;
use crate::links::{Kept, Mark};
use crate::reply::{Judge, Ruling};
use crate::request::Turn;

/// How long one reply's questions may hold it. Claude Code and Codex give up after five minutes.
const HOLD: Duration = Duration::from_secs(240);

/// Each reply that is held takes a thread. Past this many, a call gets its note at once, and its question still waits.
static HOLDS: Semaphore = Semaphore::const_new(128);

const UNREADABLE: &str = "Its name or arguments were cut off or malformed.";

pub struct Gatekeeper {
    turn: Turn,
    record: Kept,
    ids: HashSet<String>,
    links: RefCell<HashMap<String, bool>>,
    /// The model's text in this reply.
    said: RefCell<String>,
    /// The question about the call just refused, if the user is to answer it in the chat and the call can be kept.
    to_keep: Option<Question>,
    /// Whether the reply has a call for the client, or has had its closing.
    needs_no_closing: bool,
    deadline: Option<Instant>,
    presence: Weak<()>,
    /// The turn holds the request's texts until the reply is over.
    _room: Room,
}

impl Gatekeeper {
    pub fn new(mut turn: Turn, room: Room) -> Self {
        let record = turn.kept.as_mut().map(std::mem::take).unwrap_or_default();
        let last_turn = turn.last_turn.get().copied().or(record.last_turn);
        let record = Kept { conversation: turn.conversation.id().to_owned(), last_turn, ..record };
        Self {
            turn,
            record,
            ids: HashSet::new(),
            links: RefCell::default(),
            said: RefCell::default(),
            to_keep: None,
            needs_no_closing: false,
            deadline: None,
            presence: Weak::new(),
            _room: room,
        }
    }

    /// To be kept for as long as the client waits for the reply.
    pub fn presence(&mut self) -> Arc<()> {
        let presence = Arc::new(());
        self.presence = Arc::downgrade(&presence);
        presence
    }

    fn rule(&mut self, call: &mut Call<'_>, copy_of: &str, is_whole: bool) -> Result<Ruling, Error> {
        let Turn { client, conversation, .. } = &self.turn;
        self.turn.catch_up()?;
        let is_name = |name: &str| name.chars().all(|next| next.is_alphanumeric() || "_-.:/".contains(next));
        let written = read_arguments(call).filter(|_| is_whole && is_name(&call.name) && is_name(&call.namespace));
        let mut arguments = written.clone().unwrap_or_default();
        let for_reader = client.is_for_reader(call);
        let filled = match if for_reader { Ok(false) } else { conversation.fill_arguments(&call.id, &mut arguments) } {
            Err(error @ (Error::UnknownHandle | Error::TooLong { .. })) => {
                Err(format!("It was not filled in: {error}."))
            }
            _ if written.is_none() => Err(UNREADABLE.to_owned()),
            filled => Ok(filled?),
        };
        let id = client.call_id(call, &arguments);
        if filled == Ok(true) && id != call.id {
            conversation.fill_arguments(&id, &mut written.unwrap_or_default())?;
        }
        let key = client.mark(&call.id, &id, &arguments).key(client, self.turn.request());
        let is_named = client.conversation.is_some();

        // Responses repeats each call in several events, and again whenever the response is fetched.
        let digest = client.digest(&[copy_of, &id, &call.namespace, &call.name, &json::canonical(&arguments)]);
        let earlier = self.record.decided.get(&digest).filter(|_| client.provider == Provider::OpenAiResponses);
        let refusal = match earlier {
            Some(refusal) => refusal.clone(),
            None => {
                if !is_named {
                    client.tie(&key, conversation.id())?;
                    if let Some(Mark::Unique(key)) = client.mark_of_given(&call.id, &id) {
                        client.tie(&key, conversation.id())?;
                    }
                }
                let refusal = match &filled {
                    Err(why) => Some(conversation.refuse(&ToolCall::new(&id, &call.name, json!({})), why).message),
                    Ok(_) if for_reader => {
                        self.record.reads.push((id, arguments.clone()));
                        None
                    }
                    Ok(_) => self.admit(id, call, &arguments)?,
                };
                let named = if is_name(&call.name) && call.name.len() <= 64 { &call.name } else { "a tool" };
                let refusal = refusal.map(|refusal| format!("[{named}] {refusal}"));
                let refusal =
                    refusal.map(|refusal| if is_named { Ok(refusal) } else { self.tied(&refusal) }).transpose()?;
                self.record.decided.insert(digest, refusal.clone());
                self.save()?;
                refusal
            }
        };
        Ok(match (refusal, filled) {
            (Some(refusal), _) if self.turn.client.guard.enforces() => Ruling::Refuse(refusal),
            (_, Ok(true)) => {
                write_arguments(call, arguments);
                Ruling::Filled
            }
            _ => Ruling::Allow,
        })
    }

    /// `refusal` with a reference to this conversation. Another chat may have had the same call refused.
    fn tied(&self, refusal: &str) -> Result<String, Error> {
        let key = random_id().map_err(|_| Error::Panic)?;
        self.turn.client.tie(&key, self.turn.conversation.id()).map(|()| Mark::quote(refusal, &key))
    }

    /// Gives the refusal, unless all that the call does may run.
    fn admit(&mut self, mut id: String, call: &Call<'_>, arguments: &Value) -> Result<Option<String>, Error> {
        // The Guard would take two calls under one id for one call, seen twice.
        if !self.ids.insert(id.clone()) {
            id = random_id().map_err(|_| Error::Panic)?;
        }
        let Turn { client, folder, .. } = &self.turn;
        let tool_calls = client.tool_calls(&id, call, arguments, folder.as_deref());
        // A script's calls run all or none, so the approval of one could not wait for the next turn.
        let is_single = tool_calls.len() == 1;
        for known in tool_calls {
            let conversation = self.turn.conversation_for(&known);
            // A call that no one will receive must not use up its approval.
            let is_awaited = || self.presence.strong_count() > 0;
            let mut verdict = conversation.admit(&known);
            if let Verdict::Ask(question) = &verdict
                && is_single
                && self.turn.asks_in_chat(question)?
            {
                conversation.hold_for_chat(question, None)?;
                // The question differs from the call if that holds a secret, which is never stored.
                self.to_keep = (question.call.arguments == known.arguments).then(|| question.clone());
                return Ok(Some(HELD.to_owned()));
            }
            if let Verdict::Ask(question) = &verdict
                && !question.ticket
                && let Ok(_hold) = HOLDS.try_acquire()
            {
                let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + HOLD);
                if let Err(error) = sayso_channels::ask_while(&client.guard, question, deadline, is_awaited) {
                    eprintln!("sayso: {error}");
                }
                if is_awaited() {
                    verdict = conversation.admit(&known);
                }
            }
            match verdict {
                Verdict::Allow(_) => {}
                Verdict::Ask(question) => return Ok(Some(question.message())),
                Verdict::Deny(refusal) => return Ok(Some(refusal.message)),
            }
            client.note_prompts(&known.arguments, self.turn.request())?;
            if known.server.as_deref().is_some_and(|server| server != ToolCall::HOST_ITSELF) {
                match &client.caller {
                    caller if caller.is_local() => conversation.hand_over(&known),
                    caller => conversation.hand_over_for(caller.name(), &known),
                }?;
            }
        }
        Ok(None)
    }

    fn save(&self) -> Result<(), Error> {
        let ids = self.turn.thread.iter().chain([&self.record.response]);
        let mut ids = ids.filter(|id| self.turn.kept.is_some() && !id.is_empty());
        ids.try_for_each(|id| self.turn.client.keep_response(id, &self.record))
    }
}

impl Judge for Gatekeeper {
    fn decide(&mut self, mut call: Call<'_>, copy_of: &str, is_whole: bool) -> Ruling {
        let ruling = tokio::task::block_in_place(|| self.rule(&mut call, copy_of, is_whole)).unwrap_or_else(|error| {
            if !self.turn.client.guard.enforces() {
                return Ruling::Allow;
            }
            Ruling::Refuse(format!("sayso refused a call, and it did not run. It could not be checked: {error}."))
        });
        self.needs_no_closing |= !matches!(ruling, Ruling::Refuse(_));
        ruling
    }

    fn overhear(&self, text: &str) {
        self.said.borrow_mut().push_str(text);
    }

    fn took_out(&mut self, piece: &Value) {
        if let Some(question) = self.to_keep.take().filter(|_| can_replay(piece))
            && let Err(error) = self.turn.conversation.hold_for_chat(&question, Some(piece.clone()))
        {
            eprintln!("sayso: {error}");
        }
    }

    fn closing(&mut self) -> Option<String> {
        if std::mem::replace(&mut self.needs_no_closing, true) {
            return None;
        }
        let closing = self.turn.confirmation(self.said.get_mut()).and_then(|text| {
            let Some(text) = text else { return Ok(None) };
            self.record.confirmation = Some(self.turn.client.guard.mark_of_confirmation(&text));
            self.save().map(|()| Some(format!("\n\n{text}")))
        });
        closing.inspect_err(|error| eprintln!("sayso: {error}")).ok()?
    }

    fn vouches(&self, url: &str) -> bool {
        let guard = &self.turn.client.guard;
        // A program reads JSON, where a name with no scheme is as likely that of a package or an image.
        let is_data = self.turn.wants_json && url.split([':', '/']).next().is_some_and(|host| host.contains('.'));
        // The Guard does not hear a request with no tools.
        let was_typed = || self.turn.items.iter().any(|item| holds_link(&item.typed, url));
        let judge = || is_data || was_typed() || (self.turn.catch_up().is_ok() && self.turn.conversation.may_show(url));
        !(guard.enforces() && guard.config().proxy.defuse_links)
            || *self.links.borrow_mut().entry(url.to_owned()).or_insert_with(judge)
    }

    fn fill(&self, text: &str) -> Option<String> {
        self.turn.client.guard.has_quarantine().then(|| self.turn.conversation.fill_answer(text).ok())?
    }

    fn observe(&mut self, hosted: &Value) -> Result<(), Failure> {
        self.turn.catch_up()?;
        self.links.get_mut().clear();
        Ok(self.turn.conversation.report(&hosted.to_string())?)
    }

    fn keeps(&mut self, response: &str, owed: Option<Value>) -> Result<(), Failure> {
        let owed = owed.filter(|output| !self.record.owed.contains(output));
        if self.record.response != response || owed.is_some() {
            response.clone_into(&mut self.record.response);
            self.record.owed.extend(owed);
            self.save()?;
        }
        Ok(())
    }
}

/// Whether `url` stands in `text`, and not just as the end of another host's name.
fn holds_link(text: &str, url: &str) -> bool {
    let is_of_host = |letter: char| letter.is_alphanumeric() || "-.".contains(letter);
    !url.contains(char::is_whitespace)
        && text.match_indices(url).any(|(at, _)| !text.split_at(at).0.ends_with(is_of_host))
}

pub fn random_id() -> Result<String, Failure> {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(hex::encode(bytes))
}
