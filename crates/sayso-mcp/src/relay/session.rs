//! One client: its own connections to the servers, and its requests in flight.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::HeaderMap;
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use sayso::{Conversation, Door, Guard};
use sayso_oauth::Caller;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::backend::Backend;
use super::catalog::List;
use super::exchange::{Exchange, Parked};
use super::subscriptions::Subscriptions;
use super::{dispatch, inbound, portable, subscriptions};
use crate::Gateway;
use crate::log::Log;
use crate::upstream::{Hello, Server};
use crate::wire::revision::Era;
use crate::wire::{Fault, Kind, Message, id_key, raw};

/// Takes messages for the client.
pub type Sink = mpsc::Sender<Message>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Stdio,
    /// A legacy session over HTTP.
    HttpSession,
    /// Modern requests over HTTP. They may come from several programs, so their ids can collide.
    HttpShared,
}

pub struct Client {
    pub transport: Transport,
    pub caller: Caller,
    /// The conversation of requests that name none.
    pub conversation: String,
    /// Takes what belongs to no request.
    pub standing: Sink,
}

pub struct Session {
    pub(super) guard: Guard,
    pub(super) log: Log,
    pub(super) client: Client,
    pub(super) conversation: Conversation,
    pub(super) backends: Vec<Arc<Backend>>,
    /// The servers share a namespace that more may join.
    pub(super) merged: bool,
    pub(super) subscriptions: Subscriptions,
    /// The level that a legacy client last set, as JSON.
    pub(super) log_level: Mutex<Option<String>>,
    pub(super) running: Mutex<HashMap<String, Arc<Exchange>>>,
    pub(super) parked: Mutex<HashMap<String, Parked>>,
    /// The ids of the tool calls in flight.
    pub(super) calls: Mutex<HashSet<String>>,
    /// When the relay last listed for itself. It is held meanwhile, so that a burst of calls lists once.
    pub(super) listed: tokio::sync::Mutex<HashMap<List, Instant>>,
    /// Has a receiver for each request that is being worked on.
    pub(super) busy: watch::Sender<()>,
    /// Likewise for each tool call, of all the process's sessions.
    pub(super) calling: watch::Sender<()>,
    pub(super) ended: CancellationToken,
    greeted: Mutex<Option<(Arc<Hello>, Instant)>>,
    /// Whether the client has had the handshake's result, and may be sent requests.
    ready: watch::Sender<bool>,
    asked: Mutex<HashMap<String, oneshot::Sender<Message>>>,
    sent: AtomicU64,
    /// How long an HTTP client that is not connected has to answer a request.
    patience: Duration,
    unfinished: watch::Sender<()>,
}

impl Session {
    pub fn new(gateway: &Gateway, servers: Vec<Server>, merged: bool, client: Client) -> Arc<Self> {
        let (ended, unfinished) = (CancellationToken::new(), watch::Sender::new(()));
        let (backends, strays): (Vec<_>, Vec<_>) =
            servers.into_iter().map(|server| Backend::new(gateway, server, &ended, &unfinished)).unzip();
        let session = Arc::new(Self {
            guard: gateway.guard.clone(),
            log: gateway.log.clone(),
            conversation: gateway.guard.conversation(Door::Mcp, &client.conversation),
            client,
            backends,
            merged,
            subscriptions: Subscriptions::default(),
            log_level: Mutex::default(),
            running: Mutex::default(),
            parked: Mutex::default(),
            calls: Mutex::default(),
            listed: tokio::sync::Mutex::default(),
            busy: watch::Sender::new(()),
            calling: gateway.calling.clone(),
            ended,
            greeted: Mutex::default(),
            ready: watch::Sender::new(false),
            asked: Mutex::default(),
            sent: AtomicU64::new(0),
            patience: Duration::from_secs(gateway.settings.timeout_seconds.get()),
            unfinished,
        });
        for (backend, strays) in session.backends.iter().zip(strays) {
            session.spawn(inbound::take_strays(session.clone(), backend.clone(), strays));
            session.spawn(inbound::watch_restarts(session.clone(), backend.clone()));
        }
        session
    }

    /// Starts the only server at once, to report a command that cannot run.
    pub async fn launch_early(&self) -> Result<(), Fault> {
        match self.only_backend().filter(|_| !self.merged) {
            Some(backend) => backend.upstream.launch_early().await,
            None => Ok(()),
        }
    }

    /// Takes a message from the client. What answers it goes to `sink`. `parameters` are its `Mcp-Param-*` headers,
    /// where the transport has them.
    pub fn receive(self: &Arc<Self>, message: Message, sink: &Sink, parameters: Option<HeaderMap>) {
        match (message.kind(), message.method()) {
            (Kind::Request, _) => dispatch::begin(self, message, sink.clone(), parameters),
            (Kind::Notification, "notifications/initialized") => self.mark_ready(),
            (Kind::Notification, "notifications/cancelled") => {
                let key = id_key(message.get(&["requestId"]).unwrap_or_default());
                self.running.lock().get(&key).inspect(|exchange| exchange.cancelled.cancel());
            }
            (Kind::Notification, method) if method.starts_with("notifications/") => self.pass_on(&message),
            // A lenient server would run a request that lacks its id.
            (Kind::Notification, _) => self.log.note("dropped a request that has no id"),
            (Kind::Result | Kind::Error, _) => {
                let waiting = self.asked.lock().remove(&id_key(message.id()));
                match waiting {
                    Some(waiting) => drop(waiting.send(message)),
                    None if portable::roams(self) => portable::deliver(self, &message),
                    None => {}
                }
            }
        }
    }

    /// Takes over from the replica that answered the client's `initialize`.
    pub fn take_over(self: &Arc<Self>, initialize: &Message) {
        self.greet(initialize);
        self.mark_ready();
        subscriptions::follow_lists(self);
    }

    pub fn is_idle(&self) -> bool {
        self.busy.is_closed()
    }

    /// Whether a tool call is being worked on.
    pub fn is_calling(&self) -> bool {
        !self.calls.lock().is_empty()
    }

    /// Waits until no request is being worked on.
    pub async fn idle(&self) {
        self.busy.closed().await;
    }

    /// Ends the requests that only the client could end: it will send nothing more.
    pub fn hang_up(&self) {
        self.asked.lock().clear();
        self.parked.lock().clear();
        let running = self.running.lock();
        let listening = running.values().filter(|exchange| exchange.request.method() == "subscriptions/listen");
        listening.for_each(|exchange| exchange.cancelled.cancel());
    }

    /// Cancels everything and starts to shut the servers down.
    pub fn end(&self) {
        self.ended.cancel();
    }

    /// Waits until the session has ended.
    pub async fn ending(&self) {
        self.ended.cancelled().await;
    }

    /// Waits until the servers have been shut down.
    pub async fn finished(&self) {
        self.unfinished.closed().await;
    }

    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(work));
    }

    /// Connects the servers at the client's first request, and afresh if it falls back to `initialize`.
    pub(super) fn greet(&self, request: &Message) {
        let initializes = request.method() == "initialize";
        let mut greeted = self.greeted.lock();
        if greeted.is_none() || initializes {
            let hello = Arc::new(Hello::from(request));
            self.backends.iter().for_each(|backend| backend.upstream.start(hello.clone()));
            *greeted = Some((hello, Instant::now()));
        }
        self.ready.send_if_modified(|ready| std::mem::replace(ready, !initializes) == initializes);
    }

    pub(super) fn hello(&self) -> Option<Arc<Hello>> {
        self.greeted.lock().as_ref().map(|(hello, _)| hello.clone())
    }

    pub(super) fn greeted_at(&self) -> Instant {
        self.greeted.lock().as_ref().map_or_else(Instant::now, |(_, time)| *time)
    }

    /// Whether the client is one of this machine's user's own.
    pub(super) fn is_local(&self) -> bool {
        self.client.caller.is_local()
    }

    pub(super) fn is_legacy(&self) -> bool {
        self.hello().is_some_and(|hello| hello.era == Era::Legacy)
    }

    pub(super) fn is_ready(&self) -> bool {
        *self.ready.borrow()
    }

    pub(super) fn only_backend(&self) -> Option<&Arc<Backend>> {
        self.backends.first().filter(|_| self.backends.len() == 1)
    }

    /// The servers whose resources and prompts the caller may use.
    pub(super) fn whole_backends(&self) -> impl Iterator<Item = &Arc<Backend>> {
        self.backends.iter().filter(|backend| self.client.caller.may_use_all(backend.name()))
    }

    /// Sends a legacy client a message that belongs to no request.
    pub(super) async fn tell(&self, message: Message) {
        match self.client.transport {
            Transport::Stdio => drop(self.client.standing.send(message).await),
            // The client need not ever open the stream.
            Transport::HttpSession | Transport::HttpShared => drop(self.client.standing.try_send(message)),
        }
    }

    /// Sends a legacy client a request, on `sink` while that is open. Dropping the future withdraws the request.
    pub(super) async fn ask(&self, request: Message, sink: Option<Sink>) -> Result<Message, Fault> {
        // Over HTTP nothing else says that a client has gone for good.
        let gone = async {
            OptionFuture::from(sink.as_ref().map(Sink::closed)).await;
            tokio::time::sleep(self.patience).await;
        };
        tokio::select! {
            response = self.response_to(request, sink.clone()) => response,
            () = gone, if self.client.transport != Transport::Stdio => Err(Fault::internal("the client went away")),
        }
    }

    async fn response_to(&self, request: Message, sink: Option<Sink>) -> Result<Message, Fault> {
        drop(self.ready.subscribe().wait_for(|ready| *ready).await);
        // The id is never the server's, or it could pick that of a question of sayso's.
        let roams = portable::roams(self);
        let id = if roams {
            raw::quote(&crate::random_id()?)
        } else {
            (self.sent.fetch_add(1, Ordering::Relaxed) + 1).to_string()
        };
        let mailbox = roams.then(|| portable::Mailbox::open(self, &id)).transpose()?;
        let (waiting, response) = oneshot::channel();
        self.asked.lock().insert(id_key(&id), waiting);
        let sink = sink.filter(|sink| !sink.is_closed());
        let asking = Asking { session: self, id, sink };
        let request = request.with_id(&asking.id);
        match &asking.sink {
            Some(sink) => drop(sink.send(request).await),
            None => self.tell(request).await,
        }
        tokio::select! {
            response = response => response.map_err(|_| Fault::internal("the client went away")),
            Some(response) = OptionFuture::from(mailbox.as_ref().map(portable::Mailbox::response)) => {
                self.asked.lock().remove(&id_key(&asking.id));
                Ok(response)
            }
        }
    }

    fn mark_ready(&self) {
        self.ready.send_replace(true);
    }

    fn pass_on(&self, notification: &Message) {
        for connection in self.backends.iter().filter_map(|backend| backend.upstream.current()) {
            if connection.era == Era::Legacy {
                connection.link.send(notification.clone());
            }
        }
    }
}

struct Asking<'a> {
    session: &'a Session,
    id: String,
    sink: Option<Sink>,
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        if self.session.asked.lock().remove(&id_key(&self.id)).is_some() {
            let withdrawal = Message::notification("notifications/cancelled", raw::set("{}", &["requestId"], &self.id));
            let sink = self.sink.as_ref().filter(|sink| !sink.is_closed());
            drop(sink.unwrap_or(&self.session.client.standing).try_send(withdrawal));
        }
    }
}
