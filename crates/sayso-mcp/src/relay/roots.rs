//! Gives a legacy server a modern client's roots. The server asks as it starts, when such a client cannot be asked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::exchange::Exchange;
use crate::upstream::{Asked, Connection};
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

    pub fn are_wanted(&self) -> bool {
        self.wanted.load(Ordering::Relaxed)
    }

    /// Fetches the roots during `exchange`, and has the server ask for them again.
    pub async fn supply(&self, exchange: &Arc<Exchange>, connection: &Connection) -> Result<(), Fault> {
        if exchange.capabilities().get("roots").is_none() {
            return Ok(());
        }
        let roots = exchange.ask("roots", "roots/list", json!({})).await?;
        *self.known.lock() = Some(roots).filter(Value::is_object);
        self.wanted.store(false, Ordering::Relaxed);
        let answered = self.answered.notified();
        connection.link.send(Message::notification("notifications/roots/list_changed", "{}"));
        if tokio::time::timeout(ASKS_AGAIN, answered).await.is_ok() {
            tokio::time::sleep(SETTLE).await;
        }
        Ok(())
    }
}
