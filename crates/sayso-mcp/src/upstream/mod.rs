//! The servers' side of the gateway. It keeps each server connected, and neither judges nor scans.

mod body;
mod family;
mod greeting;
mod http;
mod link;
mod process;
mod server;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use sayso::config::McpSettings;
use sayso::{Guard, SecretString};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::greeting::Owned;
pub use self::greeting::{Connection, Hello, without_tasks};
pub use self::http::credential_headers;
pub use self::link::{Asked, BACKLOG, Call, Event, Terms};
use self::server::Address;
pub use self::server::Server;
use crate::log::Log;
use crate::wire::Fault;
use crate::wire::revision::Era;

const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A server that ran this long is restarted without delay again.
const STEADY: Duration = Duration::from_secs(30);
/// A request waits for a restart that is due this soon.
const SOON: Duration = Duration::from_secs(1);

/// What every link to one server needs.
pub struct Context {
    pub guard: Guard,
    pub server: Server,
    pub limits: McpSettings,
    pub log: Log,
    /// Takes what the server sends outside any request.
    pub strays: mpsc::Sender<Event>,
    pub ended: CancellationToken,
    /// Has a receiver for as long as something is left to shut down.
    pub unfinished: watch::Sender<()>,
}

impl Context {
    fn fault(&self, what: impl Display) -> Fault {
        Fault::internal(format!("the server \"{}\" {what}", self.server.name))
    }

    /// A fault that quotes words which the server may have chosen.
    fn quoting(&self, what: &str, words: &str) -> Fault {
        self.fault(format_args!("{what}: {}", crate::log::harmless(&self.guard, &self.server.name, words)))
    }

    fn note(&self, what: impl Display) {
        self.log.note(self.fault(what));
    }

    fn relay_log(&self, line: String) {
        self.log.relay(&self.server.name, line);
    }
}

#[derive(Clone)]
enum State {
    Starting,
    Up(Arc<Connection>),
    Down { why: Fault, retry_at: Instant },
}

/// One client's connection to one server, made again whenever it breaks.
pub struct Upstream {
    pub context: Arc<Context>,
    state: watch::Sender<State>,
    launched_early: Mutex<Option<Owned>>,
    supervisor: Mutex<Option<DropGuard>>,
    has_failed: AtomicBool,
}

impl Upstream {
    pub fn new(context: Context) -> Arc<Self> {
        Arc::new(Self {
            context: Arc::new(context),
            state: watch::Sender::new(State::Starting),
            launched_early: Mutex::default(),
            supervisor: Mutex::default(),
            has_failed: AtomicBool::new(false),
        })
    }

    /// Starts the server before the client has spoken, which also shows whether it can be started.
    pub async fn launch_early(&self) -> Result<(), Fault> {
        let link = self.launch(&[]).await?;
        *self.launched_early.lock() = Some(link);
        Ok(())
    }

    /// Connects on behalf of the client that said `hello`, in place of any earlier connection.
    pub fn start(self: &Arc<Self>, hello: Arc<Hello>) {
        let mut supervisor = self.supervisor.lock();
        // A client that tires of its probe must not interrupt a package runner's download.
        if supervisor.is_some() && matches!(*self.state.borrow(), State::Starting) {
            return;
        }
        let stop = self.context.ended.child_token();
        *supervisor = Some(stop.clone().drop_guard());
        self.state.send_replace(State::Starting);
        let upstream = self.clone();
        tokio::spawn(async move { stop.run_until_cancelled(upstream.supervise(&hello)).await });
    }

    /// The connection, once there is one. Fails if the server is down and one more try, if due, does not help.
    pub async fn connection(&self) -> Result<Arc<Connection>, Fault> {
        let (mut state, mut tried) = (self.state.subscribe(), false);
        loop {
            match &*state.borrow_and_update() {
                State::Up(connection) if !connection.link.closed.is_cancelled() => return Ok(connection.clone()),
                State::Down { why, retry_at } if tried || *retry_at > Instant::now() + SOON => return Err(why.clone()),
                State::Up(_) => {}
                State::Starting | State::Down { .. } => tried = true,
            }
            state.changed().await.map_err(Fault::internal)?;
        }
    }

    /// The connection, if there is one now.
    pub fn current(&self) -> Option<Arc<Connection>> {
        match &*self.state.borrow() {
            State::Up(connection) => Some(connection.clone()),
            _ => None,
        }
    }

    /// Whether the server has ever been down.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    /// Waits for a connection for as long as it takes.
    pub async fn next_connection(&self) -> Option<Arc<Connection>> {
        let is_up = |state: &State| matches!(state, State::Up(connection) if !connection.link.closed.is_cancelled());
        match &*self.state.subscribe().wait_for(is_up).await.ok()? {
            State::Up(connection) => Some(connection.clone()),
            _ => None,
        }
    }

    /// A process of its own for one call, which alone is given the `acting` credentials.
    pub async fn for_one_call(
        &self,
        standing: &Connection,
        acting: &[(String, SecretString)],
    ) -> Result<Connection, Fault> {
        greeting::greet(self.launch(acting).await?, &standing.hello, standing.era).await
    }

    async fn supervise(&self, hello: &Arc<Hello>) {
        let (mut era, mut back_off) = (hello.era, FIRST_BACK_OFF);
        loop {
            let why = match self.connect(hello, era).await {
                Ok(connection) => {
                    let (link, since) = (connection.link.clone(), Instant::now());
                    era = connection.era;
                    self.state.send_replace(State::Up(Arc::new(connection)));
                    link.closed.cancelled().await;
                    if since.elapsed() > STEADY {
                        back_off = FIRST_BACK_OFF;
                    }
                    link.why_closed()
                }
                Err(why) => why,
            };
            if self.context.ended.is_cancelled() {
                return;
            }
            self.context.log.note(format_args!("{why}; trying again in {:.1} s", back_off.as_secs_f32()));
            self.has_failed.store(true, Ordering::Relaxed);
            self.state.send_replace(State::Down { why, retry_at: Instant::now() + back_off });
            tokio::time::sleep(back_off).await;
            back_off = (back_off * 2).min(LONGEST_BACK_OFF);
            self.state.send_replace(State::Starting);
        }
    }

    async fn connect(&self, hello: &Arc<Hello>, first: Era) -> Result<Connection, Fault> {
        let early = self.launched_early.lock().take();
        let owner = match early {
            Some(early) => early,
            None => self.launch(&[]).await?,
        };
        match greeting::greet(owner, hello, first).await {
            // Some legacy servers exit unless the first request is `initialize`.
            Err(_) if first == Era::Modern && !self.context.server.is_remote() => {
                greeting::greet(self.launch(&[]).await?, hello, Era::Legacy).await
            }
            greeted => greeted,
        }
    }

    async fn launch(&self, acting: &[(String, SecretString)]) -> Result<Owned, Fault> {
        let context = self.context.clone();
        let config = context.guard.config();
        let settings = config.servers.get(&context.server.name);
        let mut credentials = match settings.is_some_and(|settings| !settings.credentials.is_empty()) {
            true => crate::blocking(move || context.guard.standing_credentials(&context.server.name)).await??,
            false => Vec::new(),
        };
        credentials.extend_from_slice(acting);
        let link = match &self.context.server.address {
            Address::Command(program, arguments) => process::launch(&self.context, program, arguments, &credentials),
            Address::Url(url, headers) => http::connect(&self.context, url, headers, &credentials),
        };
        link.map(Owned)
    }
}
