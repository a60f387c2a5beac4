//! What a server sends besides replies: notifications, and a legacy server's own requests.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc;

use super::backend::{Backend, STRAGGLER};
use super::catalog::List;
use super::exchange::Exchange;
use super::screen::screen;
use super::{Session, Sink, input, subscriptions};
use crate::upstream::{Asked, Event};
use crate::wire::revision::{Era, LOG_LEVEL};
use crate::wire::{Fault, Message};

const LOG_LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// Handles what belongs to no request.
pub async fn take_strays(session: Arc<Session>, backend: Arc<Backend>, mut strays: mpsc::Receiver<Event>) {
    while let Some(event) = strays.recv().await {
        match event {
            Event::Notice(notice) => {
                if let Some(notice) = take_notice(&session, &backend, notice) {
                    subscriptions::broadcast(&session, notice).await;
                }
            }
            Event::Request(asked) => ask_aside(&session, &backend, asked, None),
            Event::Reply(_) => {}
        }
    }
}

/// Puts a server back as it was after a restart, and tells the client that its lists may have changed.
pub async fn watch_restarts(session: Arc<Session>, backend: Arc<Backend>) {
    let mut first = true;
    while let Some(connection) = backend.upstream.next_connection().await {
        let missed = session.only_backend().is_none() && session.greeted_at().elapsed() >= STRAGGLER;
        let (link, era) = (connection.link.clone(), connection.era);
        let restarted = !std::mem::take(&mut first) || backend.upstream.has_failed();
        if restarted {
            backend.catalog.lock().forget(&List::ALL);
            let replay: Vec<_> = backend.replay.lock().values().cloned().collect();
            for request in replay.into_iter().filter(|_| era == Era::Legacy) {
                drop(link.request(request, STRAGGLER).await);
            }
        }
        for list in [List::Tools, List::Prompts, List::Resources].into_iter().filter(|_| restarted || missed) {
            subscriptions::announce_change(&session, &connection, list).await;
        }
        drop(connection);
        link.closed.cancelled().await;
    }
}

/// Notes what a notification says of the server's lists, and scans it.
pub fn take_notice(session: &Session, backend: &Backend, notice: Message) -> Option<Message> {
    backend.catalog.lock().forget(List::changed_by(notice.method()));
    let relayed = match notice.method() {
        method if method.starts_with("notifications/tasks") => {
            !super::tasks::is_foreign(session, backend, &notice.string(&["taskId"]).unwrap_or_default())
        }
        method if method == List::Tools.change() => true,
        method => method.starts_with("notifications/") && session.client.caller.may_use_all(backend.name()),
    };
    relayed.then(|| scanned(session, screen(session, &session.conversation, backend, notice, None)))?
}

/// Relays progress or a log that came during `exchange`.
pub async fn during(exchange: &Exchange, backend: &Backend, servers_era: Era, notice: Message) {
    if notice.method() == "notifications/message" && (exchange.era, servers_era) == (Era::Modern, Era::Legacy) {
        let rank = |level: Option<&str>| LOG_LEVELS.iter().position(|known| Some(*known) == level);
        let wanted = rank(exchange.request.string(&["_meta", LOG_LEVEL]).as_deref());
        if wanted.is_none() || rank(notice.string(&["level"]).as_deref()) < wanted {
            return;
        }
    }
    let session = &exchange.session;
    if let Some(notice) = scanned(session, screen(session, &exchange.conversation, backend, notice, None)) {
        exchange.notify(notice).await;
    }
}

/// Puts a legacy server's request to a modern client, as input that its own request needs.
pub async fn ask_modern(exchange: &Arc<Exchange>, backend: &Backend, asked: Asked) {
    let answering = async {
        let request = screen(&exchange.session, &exchange.conversation, backend, asked.message.clone(), None)?;
        let capability = input::capability_for(request.method());
        if capability.is_none_or(|capability| exchange.capabilities().get(capability).is_none()) {
            return Err(Fault::method_not_found());
        }
        let params = Some(request.value(&[])).filter(Value::is_object).unwrap_or_else(|| serde_json::json!({}));
        match exchange.ask("input", request.method(), params).await? {
            Value::Null => Err(Fault::internal("the client did not answer")),
            result => {
                if capability == Some("roots") {
                    backend.roots.learn(&result);
                }
                Ok(Message::result("null", result))
            }
        }
    };
    let response = answering.await;
    give_answer(asked, response);
}

/// Handles a server's request on its own, since it may outlast any request of the client.
pub fn ask_aside(session: &Arc<Session>, backend: &Arc<Backend>, asked: Asked, sink: Option<Sink>) {
    if !session.is_legacy() {
        if asked.message.method() == "roots/list" {
            backend.roots.answer(asked);
        }
        return;
    }
    let (own, backend) = (session.clone(), backend.clone());
    session.spawn(async move {
        let answering =
            async { own.ask(screen(&own, &own.conversation, &backend, asked.message.clone(), None)?, sink).await };
        if let Some(response) = asked.withdrawn.run_until_cancelled(answering).await {
            give_answer(asked, response);
        }
    });
}

fn give_answer(asked: Asked, response: Result<Message, Fault>) {
    asked.answer(response.map_or_else(|fault| Message::error("null", &fault), input::redact_response));
}

fn scanned(session: &Session, notice: Result<Message, Fault>) -> Option<Message> {
    notice.inspect_err(|fault| session.log.note(format_args!("dropped a notification: {fault}"))).ok()
}
