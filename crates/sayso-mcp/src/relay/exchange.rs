//! One request of the client, from its arrival to its answer.
//!
//! A modern client can only be asked for input by ending its request, which it then repeats. Such a repeat is a new
//! *leg* of the same exchange, so the code that handles a request can simply await the input, in either era.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use futures_util::future::{OptionFuture, try_join_all};
use sayso::Conversation;
use serde_json::{Map, Value, json};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{Session, Sink, Transport, identity, portable};
use crate::wire::revision::{self, CAPABILITIES, Era};
use crate::wire::{Fault, Kind, Message, id_key};

const STATE_PREFIX: &str = "sayso-";

/// How long a modern client has to come back with the input.
const PARKED: Duration = Duration::from_secs(30 * 60);

pub struct Exchange {
    pub session: Arc<Session>,
    /// As it first arrived.
    pub request: Message,
    pub era: Era,
    pub conversation: Conversation,
    pub parameters: Option<HeaderMap>,
    /// What the request brought for a question that some replica asked.
    pub answer: Option<portable::Answer>,
    pub cancelled: CancellationToken,
    /// None while the client is away fetching input, and at the end.
    leg: watch::Sender<Option<Leg>>,
    turn: tokio::sync::Mutex<()>,
    /// Has a receiver while a record is on its way to the store. A lock would not do: the request could be dropped
    /// while it waited for that.
    recording: watch::Sender<()>,
}

#[derive(Clone)]
pub(super) struct Leg {
    id: String,
    progress_token: Option<String>,
    sink: Sink,
}

/// An exchange that waits for its next leg.
pub struct Parked {
    exchange: Arc<Exchange>,
    resume: oneshot::Sender<Message>,
}

impl Exchange {
    pub fn new(session: &Arc<Session>, request: Message, sink: Sink, parameters: Option<HeaderMap>) -> Arc<Self> {
        let conversation = identity::conversation_of(session, &request);
        let (request, answer) = portable::take_answer(request);
        let exchange = Arc::new(Self {
            session: session.clone(),
            era: Era::of(&request),
            request,
            conversation,
            parameters,
            answer,
            cancelled: session.ended.child_token(),
            leg: watch::Sender::new(None),
            turn: tokio::sync::Mutex::default(),
            recording: watch::Sender::new(()),
        });
        exchange.begin_leg(&exchange.request, sink);
        exchange
    }

    /// Whether `request` brings a state that this gateway gave out.
    pub fn is_repeat(request: &Message) -> bool {
        request.string(&["requestState"]).is_some_and(|state| state.starts_with(STATE_PREFIX))
    }

    /// Hands a repeat to its exchange. A state is random, and is good once and for the very same request.
    pub fn resume(session: &Session, repeat: Message, sink: &Sink) -> Result<(), Fault> {
        let state = repeat.string(&["requestState"]).unwrap_or_default();
        let unknown = || Fault::invalid_params("requestState is unknown, used or expired: make the request afresh");
        let Parked { exchange, resume } = session.parked.lock().remove(&*state).ok_or_else(unknown)?;
        let first = &exchange.request;
        let same = |key: &str| {
            let (old, new) = (first.get(&[key]), repeat.get(&[key]));
            old == new || Some(first.value(&[key])).is_some_and(|old| !old.is_null() && old == repeat.value(&[key]))
        };
        if first.method() != repeat.method() || !["name", "uri", "arguments"].into_iter().all(same) {
            return Err(Fault::invalid_params("requestState belongs to another request"));
        }
        exchange.begin_leg(&repeat, sink.clone());
        resume.send(repeat).map_err(|_| {
            exchange.end_leg();
            unknown()
        })
    }

    /// What the client declared it can do.
    pub fn capabilities(&self) -> Value {
        match self.era {
            Era::Modern => self.request.value(&["_meta", CAPABILITIES]),
            Era::Legacy => self.session.hello().map(|hello| hello.capabilities.clone()).unwrap_or_default(),
        }
    }

    /// Whether the client can be asked for input during this request.
    pub fn can_ask(&self) -> bool {
        self.era == Era::Legacy || revision::takes_input(self.request.method())
    }

    pub fn sink(&self) -> Option<Sink> {
        self.leg.borrow().as_ref().map(|leg| leg.sink.clone())
    }

    /// Sends a scanned notification that belongs to this request.
    pub async fn notify(&self, mut notification: Message) {
        let Some(leg) = self.leg.borrow().clone() else { return };
        if notification.method() == "notifications/progress" {
            match leg.progress_token.as_deref() {
                Some(token) if notification.get(&["progressToken"]) == Some(token) => {}
                Some(token) => notification = notification.with(&["progressToken"], token),
                None => return,
            }
        }
        drop(leg.sink.send(notification).await);
    }

    /// Ends the current leg with a scanned response.
    pub async fn answer(&self, response: Message) {
        if let Some(leg) = self.end_leg() {
            drop(leg.sink.send(response.with_id(&leg.id)).await);
        }
    }

    /// Waits until the client cancels the request or, if it is modern, stops listening for the answer.
    pub async fn abandoned(&self) {
        let mut legs = self.leg.subscribe();
        loop {
            let sink = legs.borrow_and_update().as_ref().map(|leg| leg.sink.clone());
            let closed = OptionFuture::from(sink.as_ref().filter(|_| self.era == Era::Modern).map(Sink::closed));
            tokio::select! {
                biased;
                () = self.cancelled.cancelled() => break,
                _ = legs.changed() => {}
                Some(()) = closed => break,
            }
        }
        self.recording.closed().await;
    }

    /// Whether the request's records go to the store in batches. A lone call is quicker by itself, as are a
    /// stdio client's few.
    pub fn is_batched(&self) -> bool {
        self.session.client.transport != Transport::Stdio && self.session.calling.receiver_count() > 1
    }

    /// Sees a batched `step` through even if the client goes away, so that what it recorded gets its outcome.
    pub async fn recording<T>(&self, step: impl Future<Output = T>) -> T {
        let _recording = self.recording.subscribe();
        step.await
    }

    /// Puts scanned requests, each a `method` and `params`, to the client. Returns its results under the same keys.
    pub async fn gather(self: &Arc<Self>, requests: Map<String, Value>) -> Result<Value, Fault> {
        if self.era == Era::Modern {
            return self.park(requests).await;
        }
        let responses = requests.iter().map(|(key, request)| async move {
            let method = request.get("method").and_then(Value::as_str).unwrap_or_default();
            let params = request.get("params").cloned().unwrap_or_else(|| json!({}));
            let response = self.session.ask(Message::request("null", method, params), self.sink()).await?;
            match response.kind() {
                Kind::Result => Ok((key.clone(), response.value(&[]))),
                _ => Err(Fault::internal("the client could not give the input that was asked for")),
            }
        });
        try_join_all(responses).await.map(Value::from_iter)
    }

    /// Like [`gather`](Self::gather), for one request. The result is null if the client left it out.
    pub async fn ask(self: &Arc<Self>, key: &str, method: &str, params: Value) -> Result<Value, Fault> {
        let request = Map::from_iter([(key.to_owned(), json!({"method": method, "params": params}))]);
        Ok(self.gather(request).await?.get_mut(key).map(Value::take).unwrap_or_default())
    }

    pub(super) fn end_leg(&self) -> Option<Leg> {
        let leg = self.leg.send_replace(None)?;
        let (mut running, key) = (self.session.running.lock(), id_key(&leg.id));
        if running.get(&key).is_some_and(|other| std::ptr::eq(&**other, self)) {
            running.remove(&key);
        }
        Some(leg)
    }

    fn begin_leg(self: &Arc<Self>, request: &Message, sink: Sink) {
        if self.session.client.transport != Transport::HttpShared {
            self.session.running.lock().insert(id_key(request.id()), self.clone());
        }
        let progress_token = request.get(&["_meta", "progressToken"]).map(Into::into);
        self.leg.send_replace(Some(Leg { id: request.id().to_owned(), progress_token, sink }));
    }

    async fn park(self: &Arc<Self>, requests: Map<String, Value>) -> Result<Value, Fault> {
        if !self.can_ask() {
            return Err(Fault::internal("the server asked for input during a request that cannot take any"));
        }
        let _turn = self.turn.lock().await;
        let state = format!("{STATE_PREFIX}{}", crate::random_id()?);
        let mut result = json!({"resultType": "input_required", "requestState": state});
        if let Some(result) = result.as_object_mut().filter(|_| !requests.is_empty()) {
            result.insert("inputRequests".to_owned(), requests.into());
        }
        let (resume, repeat) = oneshot::channel();
        self.session.parked.lock().insert(state.clone(), Parked { exchange: self.clone(), resume });
        let _unpark = crate::OnDrop::new(|| drop(self.session.parked.lock().remove(&state)));
        self.answer(Message::result("null", result)).await;
        match tokio::time::timeout(PARKED, repeat).await {
            Ok(Ok(repeat)) => Ok(repeat.value(&["inputResponses"])),
            _ => {
                self.cancelled.cancel();
                Err(Fault::internal("the client did not come back"))
            }
        }
    }
}
