//! One process or HTTP session of a server: sends requests, and brings each what belongs to it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::HeaderMap;
use parking_lot::Mutex;
use sayso::Permit;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Context;
use super::http::Remote;
use crate::wire::revision::SUBSCRIPTION;
use crate::wire::{Fault, Frame, Kind, Malformed, Message, id_key, raw};

/// How many of a server's own requests may await the client at once.
const MOST_ASKED: usize = 64;

/// Beyond this many unread events the server's output waits, so that a flood takes no memory.
pub const BACKLOG: usize = 16;

pub(super) enum Wire {
    Process(mpsc::UnboundedSender<String>),
    Http(Box<Remote>),
}

pub struct Link {
    pub(super) context: Arc<Context>,
    pub(super) wire: Wire,
    pub closed: CancellationToken,
    why_closed: Mutex<Option<Fault>>,
    pending: Mutex<HashMap<String, Pending>>,
    asked: Mutex<HashMap<String, CancellationToken>>,
    sent: AtomicU64,
}

struct Pending {
    events: mpsc::Sender<Event>,
    number: u64,
    progress_token: Option<String>,
    attends: bool,
}

/// How a request is sent.
#[derive(Clone, Default)]
pub struct Terms {
    /// The id may stay the client's, as no other client shares the link.
    pub keeps_id: bool,
    /// The sender takes the logs and requests that the server makes meanwhile.
    pub attends: bool,
    pub headers: HeaderMap,
    pub permit: Option<Arc<Permit>>,
}

/// What a server sends. None of it has been scanned.
pub enum Event {
    Notice(Message),
    Request(Asked),
    Reply(Result<Message, Fault>),
}

/// A request on its way. Dropping it before its reply cancels it.
pub struct Call {
    link: Arc<Link>,
    id: String,
    events: mpsc::Receiver<Event>,
    cancels: bool,
    dropped: CancellationToken,
}

/// A request from a legacy server. Dropping it unanswered declines it.
pub struct Asked {
    pub message: Message,
    /// The server no longer wants an answer.
    pub withdrawn: CancellationToken,
    link: Arc<Link>,
}

impl Link {
    pub(super) fn new(context: &Arc<Context>, wire: Wire) -> Arc<Self> {
        Arc::new(Self {
            context: context.clone(),
            wire,
            closed: context.ended.child_token(),
            why_closed: Mutex::default(),
            pending: Mutex::default(),
            asked: Mutex::default(),
            sent: AtomicU64::new(0),
        })
    }

    pub fn open(self: &Arc<Self>, mut request: Message, terms: &Terms) -> Call {
        let number = self.sent.fetch_add(1, Ordering::Relaxed);
        let own_id = || format!("\"sayso-{number}\"");
        let (sender, events) = mpsc::channel(BACKLOG);
        let mut pending = self.pending.lock();
        let id = request.id();
        if !terms.keeps_id || id == "null" || id.contains("sayso-") || pending.contains_key(&id_key(id)) {
            request = request.with_id(&own_id());
        }
        let mut progress_token = request.get(&["_meta", "progressToken"]).map(id_key);
        if progress_token.is_some() && pending.values().any(|other| other.progress_token == progress_token) {
            request = request.with(&["_meta", "progressToken"], own_id());
            progress_token = Some(own_id());
        }
        let id = request.id().to_owned();
        if !self.closed.is_cancelled() {
            pending.insert(id_key(&id), Pending { events: sender, number, progress_token, attends: terms.attends });
        }
        drop(pending);
        let cancels = !matches!(request.method(), "initialize" | "server/discover");
        let dropped = CancellationToken::new();
        match &self.wire {
            Wire::Process(input) => drop(input.send(request.into_text())),
            Wire::Http(_) => super::http::start_request(self, request, terms.clone(), dropped.clone()),
        }
        Call { link: self.clone(), id, events, cancels, dropped }
    }

    /// Sends a request of sayso's own, and waits `patience` for the reply.
    pub async fn request(self: &Arc<Self>, request: Message, patience: Duration) -> Result<Message, Fault> {
        let mut call = self.open(request, &Terms::default());
        tokio::time::timeout(patience, call.reply()).await.unwrap_or_else(|_| Err(self.silent_for(patience)))
    }

    /// Sends a notification or a response.
    pub fn send(self: &Arc<Self>, message: Message) {
        match &self.wire {
            Wire::Process(input) => drop(input.send(message.into_text())),
            Wire::Http(_) => super::http::start_sending(self, message),
        }
    }

    /// Ends the link, and every request on it with `why`.
    pub fn close(&self, why: Fault) {
        self.why_closed.lock().get_or_insert(why);
        self.closed.cancel();
        self.pending.lock().clear();
    }

    pub fn why_closed(&self) -> Fault {
        self.why_closed.lock().clone().unwrap_or_else(|| self.context.fault("was stopped"))
    }

    pub fn silent_for(&self, patience: Duration) -> Fault {
        self.context.fault(format_args!("timed out: it gave no answer for {} s", patience.as_secs()))
    }

    /// Takes what the server wrote. `stream_of` is the request whose HTTP response carried it.
    pub(super) async fn receive(self: &Arc<Self>, frame: Frame, stream_of: Option<&str>) {
        for parsed in frame.parse().0 {
            match parsed {
                Ok(message) => self.route(message, stream_of).await,
                Err(malformed) => self.reject(*malformed, stream_of).await,
            }
        }
    }

    pub(super) fn awaits(&self, key: &str) -> bool {
        self.pending.lock().contains_key(key)
    }

    pub(super) async fn finish(&self, key: &str, reply: Result<Message, Fault>) {
        let pending = self.pending.lock().remove(key);
        if let Some(pending) = pending {
            drop(pending.events.send(Event::Reply(reply)).await);
        }
    }

    async fn route(self: &Arc<Self>, message: Message, stream_of: Option<&str>) {
        let taker = match (message.kind(), message.method()) {
            (Kind::Result | Kind::Error, _) => {
                let key = stream_of.filter(|_| message.id() == "null").map_or_else(|| id_key(message.id()), Into::into);
                return self.finish(&key, Ok(message)).await;
            }
            (Kind::Request, "ping") => return self.send(Message::result(message.id(), "{}")),
            (Kind::Notification, "notifications/cancelled") => {
                let key = id_key(message.get(&["requestId"]).unwrap_or_default());
                return self.asked.lock().get(&key).map_or((), CancellationToken::cancel);
            }
            _ => self.taker(&message, stream_of),
        };
        let event = match message.kind() {
            Kind::Request => match self.asked(message) {
                Some(asked) => Event::Request(asked),
                None => return,
            },
            _ => Event::Notice(message),
        };
        let untaken = match taker {
            Some(taker) => taker.send(event).await.err().map(|error| error.0),
            None => Some(event),
        };
        if let Some(event) = untaken {
            drop(self.context.strays.send(event).await);
        }
    }

    /// The request that a notification or a server's request belongs to. Over stdio, the protocol does not say whose
    /// a log or a request is; all have one client, so the latest will do.
    fn taker(&self, message: &Message, stream_of: Option<&str>) -> Option<mpsc::Sender<Event>> {
        let pending = self.pending.lock();
        let on_stream = stream_of.and_then(|key| pending.get(key));
        let taker = if let Some(subscription) = message.get(&["_meta", SUBSCRIPTION]) {
            on_stream.or_else(|| pending.get(&id_key(subscription)))
        } else if message.method() == "notifications/progress" {
            let token = Some(id_key(message.get(&["progressToken"])?));
            on_stream.or_else(|| pending.values().find(|pending| pending.progress_token == token))
        } else if message.kind() == Kind::Request || message.method() == "notifications/message" {
            let latest = || pending.values().filter(|pending| pending.attends).max_by_key(|pending| pending.number);
            on_stream.filter(|pending| pending.attends).or_else(latest)
        } else {
            None
        };
        taker.map(|taker| taker.events.clone())
    }

    fn asked(self: &Arc<Self>, message: Message) -> Option<Asked> {
        let withdrawn = self.closed.child_token();
        let (mut asked, key) = (self.asked.lock(), id_key(message.id()));
        if asked.len() >= MOST_ASKED || asked.contains_key(&key) {
            self.send(Message::error(message.id(), &Fault::invalid_request("too many requests await the client")));
            return None;
        }
        asked.insert(key, withdrawn.clone());
        Some(Asked { message, withdrawn, link: self.clone() })
    }

    async fn reject(self: &Arc<Self>, malformed: Malformed, stream_of: Option<&str>) {
        let Malformed { fault, id, has_method, is_response, beginning } = malformed;
        // A banner or a log line, even one in JSON with an id, answers nothing.
        let is_protocol = is_response && id.is_some() || beginning.contains("\"jsonrpc\"");
        let key = id.as_deref().map(id_key).or_else(|| stream_of.map(Into::into));
        match (key, id) {
            (_, Some(id)) if has_method && is_protocol => self.send(Message::error(&id, &fault)),
            (Some(key), _) if !has_method && is_protocol => {
                let fault = self.context.fault(format_args!("sent an answer that was refused: {fault}"));
                self.finish(&key, Err(fault)).await;
            }
            _ if is_protocol => self.context.note(format_args!("sent a message that was dropped: {fault}")),
            _ => self.context.relay_log(beginning),
        }
    }
}

impl Call {
    pub async fn next(&mut self) -> Event {
        let event = self.events.recv().await.unwrap_or_else(|| Event::Reply(Err(self.link.why_closed())));
        self.cancels &= !matches!(event, Event::Reply(_));
        event
    }

    /// Waits for the reply, ignoring progress.
    pub async fn reply(&mut self) -> Result<Message, Fault> {
        loop {
            if let Event::Reply(reply) = self.next().await {
                return reply;
            }
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut pending = self.link.pending.lock();
        self.events.close();
        let key = id_key(&self.id);
        // The client may have used the id again since the reply.
        let unanswered = pending.get(&key).is_some_and(|pending| pending.events.is_closed());
        if unanswered {
            pending.remove(&key);
        }
        drop(pending);
        self.dropped.cancel();
        let closing_cancels = matches!(&self.link.wire, Wire::Http(remote) if remote.is_modern());
        if unanswered && self.cancels && !closing_cancels {
            self.link.send(Message::notification("notifications/cancelled", raw::set("{}", &["requestId"], &self.id)));
        }
    }
}

impl Asked {
    /// Sends the client's response, or any other.
    pub fn answer(self, response: Message) {
        if !self.withdrawn.is_cancelled() {
            self.link.send(response.with_id(self.message.id()));
        }
        self.withdrawn.cancel();
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        self.link.asked.lock().remove(&id_key(self.message.id()));
        if !self.withdrawn.is_cancelled() {
            self.link.send(Message::error(self.message.id(), &Fault::internal("the client did not answer")));
        }
    }
}
