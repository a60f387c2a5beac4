//! Notices of change. A legacy peer sends and gets them unasked; a modern one only on a `subscriptions/listen` stream.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::DropGuard;

use super::backend::{Backend, STRAGGLER};
use super::catalog::{self, List};
use super::dispatch::unknown_resource;
use super::exchange::Exchange;
use super::forward::relay;
use super::handshake::unite;
use super::{Session, inbound};
use crate::OnDrop;
use crate::upstream::{Call, Connection, Event, Terms};
use crate::wire::revision::{Era, SUBSCRIPTION};
use crate::wire::{Fault, Kind, Message};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const URIS: &str = "resourceSubscriptions";
const LISTS: [List; 3] = [List::Tools, List::Prompts, List::Resources];

/// Of a legacy client, whose subscriptions last as long as its session.
const MOST_SUBSCRIPTIONS: usize = 4096;

/// The pause before listening again to a server that ended the stream.
const AGAIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Subscriptions {
    /// A modern client's open streams, with what each was promised.
    listeners: Mutex<Vec<(Arc<Exchange>, Value)>>,
    /// The streams that the gateway keeps open for a legacy client, by resource or, for lists, by server.
    followed: Mutex<HashMap<(String, Option<String>), DropGuard>>,
}

/// What one server has agreed to report.
struct Subscription {
    granted: Value,
    /// A modern server's stream.
    stream: Option<Call>,
    ended: tokio_util::sync::CancellationToken,
}

/// Serves a modern client's stream from all servers, until the client ends it.
pub async fn listen(exchange: &Arc<Exchange>) -> Result<Message, Fault> {
    let session = &exchange.session;
    let filter = Some(exchange.request.value(&["notifications"])).filter(Value::is_object);
    let filter = filter.ok_or_else(|| Fault::invalid_params("notifications must be an object"))?;
    let mut filters: Vec<_> = session.backends.iter().map(|_| without(&filter, URIS)).collect();
    for uri in uris(&filter) {
        let holders = catalog::holders(session, uri).await;
        for (backend, filter) in session.backends.iter().zip(&mut filters) {
            if holders.iter().any(|holder| Arc::ptr_eq(holder, backend)) {
                unite(filter, json!({URIS: [uri]}));
            }
        }
    }
    let opened = join_all(session.backends.iter().zip(&filters).map(|(backend, filter)| async move {
        subscribe(&*backend.connection_among(session).await.ok()?, filter).await
    }));
    let opened = opened.await;

    let mut granted = json!({});
    opened.iter().flatten().for_each(|subscription| unite(&mut granted, subscription.granted.clone()));
    if session.only_backend().is_none() {
        unite(&mut granted, wanted_lists(&filter, |_| true));
    }
    deliver(exchange, Message::notification(ACKNOWLEDGED, json!({"notifications": granted}))).await;
    session.subscriptions.listeners.lock().push((exchange.clone(), granted));
    let listeners = &session.subscriptions.listeners;
    let _stop = OnDrop::new(|| listeners.lock().retain(|(other, _)| !Arc::ptr_eq(other, exchange)));

    let streams = session.backends.iter().zip(&filters).zip(opened);
    join_all(streams.map(|((backend, filter), first)| follow(session, backend, filter, first, Some(exchange)))).await;
    std::future::pending().await
}

/// Has modern servers report changes of their lists to a legacy client.
pub fn follow_lists(session: &Arc<Session>) {
    let filter = Value::from_iter(LISTS.map(|list| (filter_key(list), true)));
    session.backends.iter().for_each(|backend| keep_following(session, backend, None, filter.clone(), None));
}

/// Handles a legacy client's `resources/subscribe` and `resources/unsubscribe`.
pub async fn to_resource(exchange: &Arc<Exchange>) -> Result<Message, Fault> {
    let (session, request) = (&exchange.session, &exchange.request);
    let uri = request.string(&["uri"]).ok_or_else(|| Fault::invalid_params("a subscription needs a URI"))?;
    let subscribes = request.method() == "resources/subscribe";
    let replayed: usize = session.backends.iter().map(|backend| backend.replay.lock().len()).sum();
    let followed = session.subscriptions.followed.lock().keys().filter(|(_, uri)| uri.is_some()).count();
    if subscribes && replayed + followed >= MOST_SUBSCRIPTIONS {
        return Err(Fault::invalid_params(format!("a session has at most {MOST_SUBSCRIPTIONS} subscriptions")));
    }
    let mut outcome = Err(unknown_resource(exchange, &uri));
    for backend in catalog::holders(session, &uri).await {
        let connection = backend.upstream.connection().await?;
        let filter = json!({URIS: [uri]});
        outcome = match connection.era {
            Era::Legacy => {
                backend.replay.lock().remove(&*uri);
                if subscribes {
                    relay_again_after_restart(exchange, &backend, &uri).await
                } else {
                    relay(exchange, &backend, request.clone()).await
                }
            }
            Era::Modern if subscribes => match subscribe(&connection, &filter).await {
                Some(first) if uris(&first.granted).next().is_some() => {
                    keep_following(session, &backend, Some(&uri), filter, Some(first));
                    Ok(Message::result("null", "{}"))
                }
                _ => Err(Fault::invalid_params("the server does not report changes of this resource")),
            },
            Era::Modern => {
                session.subscriptions.followed.lock().remove(&(backend.name().to_owned(), Some(uri.to_string())));
                Ok(Message::result("null", "{}"))
            }
        };
        if subscribes && outcome.as_ref().is_ok_and(|reply| reply.kind() == Kind::Result) {
            break;
        }
    }
    outcome
}

/// A legacy server is told the level once; a modern one, with each request.
pub async fn set_log_level(exchange: &Arc<Exchange>) -> Result<Message, Fault> {
    let session = &exchange.session;
    *session.log_level.lock() = exchange.request.get(&["level"]).map(Into::into);
    let replies = join_all(session.backends.iter().map(|backend| async move {
        let connection = backend.connection_among(session).await.ok().filter(|up| up.era == Era::Legacy)?;
        let relaying = relay_again_after_restart(exchange, backend, "");
        match session.only_backend() {
            Some(_) => Some(relaying.await),
            None if connection.offers("/logging") => tokio::time::timeout(STRAGGLER, relaying).await.ok().and(None),
            None => None,
        }
    }));
    replies.await.into_iter().flatten().next().unwrap_or_else(|| Ok(Message::result("null", "{}")))
}

/// Tells the client that a server's list may have changed, if it was promised such news.
pub async fn announce_change(session: &Session, connection: &Connection, list: List) {
    let promised = if session.only_backend().is_some() { "/listChanged" } else { "" };
    if connection.offers(&format!("/{}{promised}", list.capability())) {
        broadcast(session, Message::notification(&list.change(), "{}")).await;
    }
}

/// Sends a scanned notification that belongs to no request to whoever wants it.
pub async fn broadcast(session: &Session, notice: Message) {
    let is_change = !List::changed_by(notice.method()).is_empty();
    if session.is_legacy() && (session.is_ready() || !is_change) {
        session.tell(notice.clone().without(&["_meta", SUBSCRIPTION])).await;
    }
    let listeners = session.subscriptions.listeners.lock().clone();
    for (listener, _) in listeners.iter().filter(|(_, granted)| wants(granted, &notice)) {
        deliver(listener, notice.clone()).await;
    }
}

async fn relay_again_after_restart(
    exchange: &Arc<Exchange>,
    backend: &Arc<Backend>,
    key: &str,
) -> Result<Message, Fault> {
    let reply = relay(exchange, backend, exchange.request.clone()).await?;
    if reply.kind() == Kind::Result {
        backend.replay.lock().insert(key.to_owned(), exchange.request.clone());
    }
    Ok(reply)
}

fn keep_following(
    session: &Arc<Session>,
    backend: &Arc<Backend>,
    uri: Option<&str>,
    filter: Value,
    first: Option<Subscription>,
) {
    let stop = session.ended.child_token();
    let key = (backend.name().to_owned(), uri.map(String::from));
    session.subscriptions.followed.lock().insert(key, stop.clone().drop_guard());
    let (session, backend) = (session.clone(), backend.clone());
    tokio::spawn(stop.run_until_cancelled_owned(async move { follow(&session, &backend, &filter, first, None).await }));
}

/// Relays a subscription to `listener`, or else to the legacy client, and renews it whenever it ends.
async fn follow(
    session: &Session,
    backend: &Backend,
    filter: &Value,
    mut subscription: Option<Subscription>,
    listener: Option<&Arc<Exchange>>,
) {
    loop {
        let Subscription { stream, ended, .. } = match subscription.take() {
            Some(subscription) => subscription,
            None => {
                let Some(connection) = backend.upstream.next_connection().await else { return };
                let refused =
                    || Subscription { granted: json!({}), stream: None, ended: connection.link.closed.clone() };
                subscribe(&connection, filter).await.unwrap_or_else(refused)
            }
        };
        let Some(mut stream) = stream else {
            ended.cancelled().await;
            continue;
        };
        while let Event::Notice(notice) = stream.next().await {
            match (inbound::take_notice(session, backend, notice), listener) {
                (Some(notice), Some(listener)) => deliver(listener, notice).await,
                (Some(notice), None) => session.tell(notice.without(&["_meta", SUBSCRIPTION])).await,
                (None, _) => {}
            }
        }
        tokio::time::sleep(AGAIN).await;
    }
}

async fn subscribe(connection: &Connection, filter: &Value) -> Option<Subscription> {
    let mut granted = wanted_lists(filter, |list| connection.offers(&format!("/{}/listChanged", list.capability())));
    let ended = connection.link.closed.clone();
    if connection.era == Era::Legacy {
        for uri in uris(filter).filter(|_| connection.offers("/resources/subscribe")) {
            let request = connection.own_request("resources/subscribe", &json!({"uri": uri}));
            if connection.link.request(request, STRAGGLER).await.is_ok_and(|reply| reply.kind() == Kind::Result) {
                unite(&mut granted, json!({URIS: [uri]}));
            }
        }
        return Some(Subscription { granted, stream: None, ended });
    }
    let request = connection.own_request("subscriptions/listen", &json!({"notifications": filter}));
    let mut stream = connection.link.open(request, &Terms::default());
    let Ok(Event::Notice(first)) = tokio::time::timeout(STRAGGLER, stream.next()).await else { return None };
    // Only what the client itself asked for is passed on, so this needs no scan.
    let offered = first.value(&["notifications"]);
    let asked = filter.as_object().into_iter().flatten();
    granted = Value::from_iter(asked.filter_map(|(key, asked)| match (asked, offered.get(key)?) {
        (Value::Array(asked), Value::Array(offered)) => {
            Some((key.clone(), asked.iter().filter(|item| offered.contains(item)).cloned().collect()))
        }
        (asked, offered) => (asked == offered).then(|| (key.clone(), asked.clone())),
    }));
    Some(Subscription { granted, stream: Some(stream), ended })
}

async fn deliver(listener: &Exchange, notice: Message) {
    listener.notify(notice.with(&["_meta", SUBSCRIPTION], listener.request.id())).await;
}

fn wants(granted: &Value, notice: &Message) -> bool {
    match List::changed_by(notice.method()).first() {
        Some(list) => granted.get(filter_key(*list)) == Some(&Value::Bool(true)),
        // The update may be of a part of the resource.
        None => {
            let updated = notice.string(&["uri"]).filter(|_| notice.method() == "notifications/resources/updated");
            updated.is_some_and(|updated| uris(granted).any(|uri| updated.starts_with(uri)))
        }
    }
}

fn wanted_lists(filter: &Value, is_offered: impl Fn(List) -> bool) -> Value {
    let wanted = LISTS.into_iter().filter(|list| filter.get(filter_key(*list)) == Some(&Value::Bool(true)));
    Value::from_iter(wanted.filter(|list| is_offered(*list)).map(|list| (filter_key(list), true)))
}

fn filter_key(list: List) -> String {
    format!("{}ListChanged", list.capability())
}

fn uris(filter: &Value) -> impl Iterator<Item = &str> {
    filter.get(URIS).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

fn without(filter: &Value, key: &str) -> Value {
    let members = filter.as_object().into_iter().flatten();
    Value::from_iter(members.filter(|(other, _)| *other != key).map(|(key, value)| (key.clone(), value.clone())))
}
