//! One server, and what the relay knows of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::Session;
use super::catalog::Catalog;
use super::roots::Roots;
use super::tasks::Tasks;
use crate::Gateway;
use crate::upstream::{BACKLOG, Connection, Context, Event, Server, Upstream};
use crate::wire::{Fault, Message};

/// How long a slow server may hold up the others. Codex allows a server ten seconds to start and list its tools.
pub const STRAGGLER: Duration = Duration::from_secs(8);

pub struct Backend {
    pub upstream: Arc<Upstream>,
    pub catalog: Mutex<Catalog>,
    /// The requests that put a restarted legacy server back as it was, by what they set.
    pub replay: Mutex<BTreeMap<String, Message>>,
    pub roots: Roots,
    pub tasks: Tasks,
}

impl Backend {
    pub fn new(
        gateway: &Gateway,
        server: Server,
        ended: &CancellationToken,
        unfinished: &watch::Sender<()>,
    ) -> (Arc<Self>, mpsc::Receiver<Event>) {
        let (strays, receiver) = mpsc::channel(BACKLOG);
        let upstream = Upstream::new(Context {
            guard: gateway.guard.clone(),
            server,
            limits: gateway.settings.clone(),
            log: gateway.log.clone(),
            strays,
            ended: ended.clone(),
            unfinished: unfinished.clone(),
        });
        let backend = Self {
            upstream,
            catalog: Mutex::default(),

            replay: Mutex::default(),
            roots: Roots::default(),
            tasks: Tasks::default(),
        };
        (Arc::new(backend), receiver)
    }

    pub fn server(&self) -> &Server {
        &self.upstream.context.server
    }

    pub fn name(&self) -> &str {
        self.server().name()
    }

    /// The connection, for a request that goes to all servers. One of several is left out if it is down or late.
    pub async fn connection_among(&self, session: &Session) -> Result<Arc<Connection>, Fault> {
        if session.only_backend().is_some() {
            return self.upstream.connection().await;
        }
        let connecting = tokio::time::timeout_at(session.greeted_at() + STRAGGLER, self.upstream.connection());
        connecting.await.unwrap_or_else(|_| Err(Fault::internal(format!("the server \"{}\" is starting", self.name()))))
    }
}
