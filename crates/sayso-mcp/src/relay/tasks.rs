//! Calls whose output comes later. It is scanned and logged as the call's own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sayso::{Conversation, Door};
use serde_json::{Value, json};

use super::Session;
use super::backend::Backend;
use super::exchange::Exchange;
use super::forward::forward;
use super::screen::{Completes, screen};
use crate::Error;
use crate::upstream::{Connection, Terms};
use crate::wire::{Fault, Message, raw};

/// The output of an older task is still scanned, but no longer logged under its call.
const MOST_REMEMBERED: usize = 256;

/// The conversation, call id and output schema of each task that a caller has at a remote server.
const OWNED: &str = "mcp-tasks";

const RELATED: [&str; 3] = ["_meta", "io.modelcontextprotocol/related-task", "taskId"];

#[derive(Default)]
pub struct Tasks(Mutex<VecDeque<Arc<Task>>>);

pub struct Task {
    pub id: String,
    pub conversation: Conversation,
    pub call_id: String,
    pub output_schema: Option<Value>,
    /// The process that was started for the call alone, which lives until its output is fetched.
    pub own_process: Option<Connection>,
}

impl Tasks {
    fn get(&self, id: &str) -> Option<Arc<Task>> {
        self.0.lock().iter().find(|task| task.id == id).cloned()
    }

    fn forget(&self, id: &str) {
        self.0.lock().retain(|task| task.id != id);
    }
}

pub fn remember(session: &Session, backend: &Backend, task: Task) -> Result<(), Fault> {
    if let Some(key) = owners_key(session, backend, &task.id) {
        task.conversation.share_own_call()?;
        let kept = json!([task.conversation.id(), task.call_id, task.output_schema]).to_string();
        let days = u64::from(session.guard.config().expiry.conversation_days.get());
        session.guard.swap_kept(OWNED, &key, Some(kept.as_bytes()), Some(Duration::from_hours(24 * days)))?;
    }
    let mut tasks = backend.tasks.0.lock();
    tasks.truncate(MOST_REMEMBERED - 1);
    tasks.push_front(Arc::new(task));
    Ok(())
}

/// Whether the task may be another caller's.
pub fn is_foreign(session: &Session, backend: &Backend, id: &str) -> bool {
    is_shared(session, backend) && !matches!(find(session, backend, id), Ok(Some(_)))
}

/// A remote server takes all callers for one user, so it cannot keep their tasks apart. Any replica can reach them.
fn is_shared(session: &Session, backend: &Backend) -> bool {
    backend.server().is_remote() && !session.is_local()
}

fn owners_key(session: &Session, backend: &Backend, id: &str) -> Option<String> {
    let whose = || json!([session.client.caller.name(), backend.name(), id]).to_string();
    is_shared(session, backend).then(|| hex::encode(session.guard.mac(OWNED, whose().as_bytes())))
}

fn find(session: &Session, backend: &Backend, id: &str) -> Result<Option<Arc<Task>>, Fault> {
    let known = backend.tasks.get(id);
    let Some(key) = owners_key(session, backend, id).filter(|_| known.is_none()) else { return Ok(known) };
    let Some(kept) = session.guard.kept(OWNED, &key)? else { return Ok(None) };
    let (conversation, call_id, output_schema): (String, _, _) =
        serde_json::from_slice(&kept).map_err(Error::Stored)?;
    let conversation = session.guard.conversation(Door::Mcp, &conversation);
    Ok(Some(Arc::new(Task { id: id.to_owned(), conversation, call_id, output_schema, own_process: None })))
}

/// The id of the task that `reply` hands out in place of a result.
pub fn handle_in(reply: &Message) -> Option<String> {
    let modern = || reply.string(&["taskId"]).filter(|_| reply.string(&["resultType"]).as_deref() == Some("task"));
    reply.string(&["task", "taskId"]).or_else(modern).map(String::from)
}

/// Relays a request that names a task.
pub async fn about_task(exchange: &Arc<Exchange>) -> Result<Message, Fault> {
    let (session, mut request) = (&exchange.session, exchange.request.clone());
    let mut id = request.string(&["taskId"]).unwrap_or_default().into_owned();
    let backend = match session.only_backend() {
        Some(backend) => backend,
        None => {
            let mut owners = session
                .backends
                .iter()
                .filter_map(|backend| Some((backend, id.strip_prefix(backend.name())?.strip_prefix(':')?.to_owned())));
            let (backend, own_id) = owners.next().ok_or_else(|| Fault::invalid_params("Unknown task"))?;
            id = own_id;
            request = request.with(&["taskId"], raw::quote(&id));
            backend
        }
    };
    let task = find(session, backend, &id)?;
    if task.is_none() && (is_shared(session, backend) || !session.client.caller.may_use_all(backend.name())) {
        return Err(Fault::invalid_params("Unknown task"));
    }
    let own_process = task.as_ref().and_then(|task| task.own_process.as_ref());
    let reply = forward(exchange, backend, own_process, request, Terms::default()).await?;
    let cancelled = reply.string(&["status"]).as_deref() == Some("cancelled");
    let has_output = exchange.request.method() == "tasks/result"
        || ["result", "error"].iter().any(|key| reply.get(&[key]).is_some());
    let Some(task) = task.filter(|_| has_output || cancelled) else {
        return screen(session, &exchange.conversation, backend, reply, None);
    };
    if task.own_process.is_some() {
        backend.tasks.forget(&id);
    }
    if cancelled {
        task.conversation.settle(&task.call_id, sayso::Outcome::Cancelled)?;
    }
    let completes = Completes { call_id: &task.call_id, output_schema: task.output_schema.as_ref() };
    screen(session, &task.conversation, backend, reply, has_output.then_some(completes))
}

/// Among several servers, puts the server's name before each task id, since two servers may use the same.
pub fn qualify(session: &Session, backend: &Backend, mut message: Message) -> Message {
    if session.only_backend().is_some() {
        return message;
    }
    for path in [&["taskId"][..], &["task", "taskId"], &RELATED] {
        if let Some(id) = message.string(path) {
            message = message.with(path, qualified(backend, &id));
        }
    }
    message
}

/// A task's id among several servers, as JSON.
pub fn qualified(backend: &Backend, id: &str) -> String {
    raw::quote(&format!("{}:{id}", backend.name()))
}
