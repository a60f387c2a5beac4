//! Gives a legacy server a modern client's roots. The server asks as it starts, when such a client cannot be asked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use super::exchange::Exchange;
use crate::upstream::{Asked, BACKLOG, Connection, Event};
use crate::wire::{Fault, Message};

const ASKS_AGAIN: Duration = Duration::from_secs(1);

/// Nothing tells when a server has taken the roots in.
const SETTLE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Roots {
    known: Mutex<Option<Value>>,
    wanted: AtomicBool,
    answered: Notify,
}

impl Roots {
    /// Answers with the client's roots, or for now with none.
    pub fn answer(&self, asked: Asked) {
        let known = self.known.lock().clone();
        self.wanted.store(known.is_none(), Ordering::Relaxed);
        asked.answer(Message::result("null", known.unwrap_or_else(|| json!({"roots": []}))));
        self.answered.notify_waiters();
    }

    /// Whether the server was put off with no roots. A request of its that is already here counts too.
    pub async fn are_wanted(&self, strays: &mpsc::Sender<Event>) -> bool {
        for _ in 0..BACKLOG {
            if strays.capacity() < strays.max_capacity() {
                tokio::task::yield_now().await;
            }
        }
        self.wanted.load(Ordering::Relaxed)
    }

    /// Keeps the client's answer to `roots/list`, for when it cannot be asked.
    pub fn learn(&self, roots: &Value) {
        *self.known.lock() = Some(roots.clone()).filter(Value::is_object);
        self.wanted.store(false, Ordering::Relaxed);
    }

    /// Fetches the roots during `exchange`, and has the server ask for them again.
    pub async fn supply(&self, exchange: &Arc<Exchange>, connection: &Connection) -> Result<(), Fault> {
        if exchange.capabilities().get("roots").is_none() {
            return Ok(());
        }
        self.learn(&exchange.ask("roots", "roots/list", json!({})).await?);
        let answered = self.answered.notified();
        connection.link.send(Message::notification("notifications/roots/list_changed", "{}"));
        if tokio::time::timeout(ASKS_AGAIN, answered).await.is_ok() {
            tokio::time::sleep(SETTLE).await;
        }
        Ok(())
    }
}
