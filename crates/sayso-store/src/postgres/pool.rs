//! Connections to PostgreSQL, used from blocking code. A thread of the pool's own moves their bytes.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{try_join, try_join_all};
use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime, RuntimeFlavor};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::AbortHandle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use super::address::Address;
use crate::Error;

/// How long a caller waits for a new connection, or in a queue that does not move.
const PATIENCE: Duration = Duration::from_secs(5);

/// How many times a caller's patience is renewed in a queue that moves, as after a burst.
const MOST_RENEWALS: usize = 6;

/// A server that says nothing for this long is taken to be gone.
const DEADLINE: Duration = Duration::from_secs(7);

/// A search of a large log takes longer.
const SEARCH_DEADLINE: Duration = Duration::from_secs(60);

/// And to rewrite the tables, much longer.
const REWRITE_DEADLINE: Duration = Duration::from_hours(6);

/// The server frees the lane of a frozen or vanished replica, and acknowledges no commit before it is on disk.
/// Planning would cost more than running, so a statement is planned once, for tables that will grow.
const SESSION_SETTINGS: &str = "SET lock_timeout = '5s'; SET statement_timeout = '60s'; \
    SET idle_in_transaction_session_timeout = '20s'; \
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// A statement with its parameters.
pub(super) type Request<'a> = (&'a str, Parameters<'a>);

pub(super) struct Pool {
    address: Address,
    /// Taken when the pool is dropped.
    runtime: Option<Runtime>,
    handle: Handle,
    /// One for each connection, given out in the order of asking.
    turns: Semaphore,
    idle: Mutex<Vec<Connection>>,
    /// How many sessions have ended without a failure.
    served: AtomicU64,
}

struct Connection {
    client: Client,
    task: AbortHandle,
    statements: RefCell<HashMap<String, Statement>>,
}

/// A connection in use. Dropping it rolls back what is not committed.
pub(super) struct Session<'a> {
    pool: &'a Pool,
    connection: Option<Connection>,
    in_transaction: Cell<bool>,
    /// After any failure the connection is closed, so that nothing of its transaction can commit.
    failed: Cell<bool>,
    _turn: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(address: Address, size: usize) -> Result<Self, Error> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("sayso-postgres").enable_all().build();
        let runtime = runtime.map_err(|error| Error::Database(error.to_string()))?;
        let (handle, turns) = (runtime.handle().clone(), Semaphore::new(size.min(Semaphore::MAX_PERMITS)));
        Ok(Self { address, handle, runtime: Some(runtime), turns, idle: Mutex::default(), served: AtomicU64::new(0) })
    }

    pub fn session(&self) -> Result<Session<'_>, Error> {
        let busy = || Error::Database("every connection to PostgreSQL stayed busy".into());
        let turn = self.block_on(self.turn()).ok_or_else(busy)?;
        let idle = self.idle.lock().pop().filter(|connection| !connection.client.is_closed());
        let connection = Some(idle.map_or_else(|| self.connect(), Ok)?);
        Ok(Session { pool: self, connection, in_transaction: false.into(), failed: false.into(), _turn: turn })
    }

    async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        let mut queued = std::pin::pin!(self.turns.acquire());
        for _ in 0..MOST_RENEWALS {
            let served = self.served.load(Ordering::Relaxed);
            match tokio::time::timeout(PATIENCE, &mut queued).await {
                Ok(turn) => return turn.ok(),
                Err(_) if served == self.served.load(Ordering::Relaxed) => break,
                Err(_) => {}
            }
        }
        None
    }

    fn connect(&self) -> Result<Connection, Error> {
        let (config, tls) = (self.address.config.clone(), self.address.tls.clone());
        let connecting = async move {
            let (client, driver) = config.connect(tls).await?;
            let connection =
                Connection { client, task: tokio::spawn(driver).abort_handle(), statements: <_>::default() };
            connection.client.batch_execute(SESSION_SETTINGS).await?;
            Ok(connection)
        };
        self.wait(PATIENCE, connecting)
    }

    fn wait<T>(
        &self,
        deadline: Duration,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Error> {
        let outcome = self.block_on(async { tokio::time::timeout(deadline, work).await });
        let silent = |_| Error::Database(format!("PostgreSQL did not answer within {} seconds", deadline.as_secs()));
        Ok(outcome.map_err(silent)??)
    }

    /// Waits for `work` without holding up the other tasks of a server that called.
    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let wait = || {
            // Sockets and timers belong to the pool's runtime, not to the caller's, which may be this very thread.
            let _entered = self.handle.enter();
            futures_lite::future::block_on(tokio::task::coop::unconstrained(work))
        };
        match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
            Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
            _ => wait(),
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Session<'_> {
    /// Runs requests of the client. Those that `work` polls together share one round trip.
    pub fn run<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>) -> Result<T, Error> {
        self.wait(DEADLINE, work(&self.connection()?.client))
    }

    /// Like [`rows`](Self::rows), for a query that may take long.
    pub fn search(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, Error> {
        self.wait(SEARCH_DEADLINE, self.connection()?.client.query(&self.prepare(sql)?, parameters))
    }

    /// Runs a statement that takes as long as the tables are large, outside any transaction.
    pub fn run_at_length(&self, sql: &str) -> Result<(), Error> {
        let client = &self.connection()?.client;
        self.wait(REWRITE_DEADLINE, async {
            client.batch_execute("SET statement_timeout = 0").await?;
            client.batch_execute(sql).await?;
            client.batch_execute(SESSION_SETTINGS).await
        })
    }

    /// Runs `sql`, which opens a transaction, and then the `first` statements, in one round trip.
    pub fn begin(&self, sql: &str, first: &[Request<'_>]) -> Result<Vec<Vec<Row>>, Error> {
        let prepared = self.prepare_all(first)?;
        self.in_transaction.set(true);
        self.run(async |client| {
            let queries = prepared.iter().map(|(statement, parameters)| client.query(statement, parameters));
            Ok(try_join(client.batch_execute(sql), try_join_all(queries)).await?.1)
        })
    }

    /// Runs the statements and commits, in one round trip.
    pub fn commit(&self, last: &[Request<'_>]) -> Result<(), Error> {
        let prepared = self.prepare_all(last)?;
        self.run(async |client| {
            let writes = prepared.iter().map(|(statement, parameters)| client.execute(statement, parameters));
            // Requests go out in the order of their first poll. After a failed write, COMMIT rolls back.
            try_join(try_join_all(writes), client.batch_execute("COMMIT")).await
        })?;
        self.in_transaction.set(false);
        Ok(())
    }

    pub fn rows(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, Error> {
        let statement = self.prepare(sql)?;
        self.run(async |client| client.query(&statement, parameters).await)
    }

    pub fn row(&self, sql: &str, parameters: Parameters<'_>) -> Result<Row, Error> {
        let statement = self.prepare(sql)?;
        self.run(async |client| client.query_one(&statement, parameters).await)
    }

    pub fn execute(&self, sql: &str, parameters: Parameters<'_>) -> Result<u64, Error> {
        let statement = self.prepare(sql)?;
        self.run(async |client| client.execute(&statement, parameters).await)
    }

    fn wait<T>(
        &self,
        deadline: Duration,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Error> {
        self.pool.wait(deadline, work).inspect_err(|_| self.failed.set(true))
    }

    fn prepare_all<'r>(&self, requests: &[Request<'r>]) -> Result<Vec<(Statement, Parameters<'r>)>, Error> {
        requests.iter().map(|(sql, parameters)| Ok((self.prepare(sql)?, *parameters))).collect()
    }

    fn prepare(&self, sql: &str) -> Result<Statement, Error> {
        let mut statements = self.connection()?.statements.borrow_mut();
        if let Some(statement) = statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.run(async |client| client.prepare(sql).await)?;
        statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    fn connection(&self) -> Result<&Connection, Error> {
        let usable = self.connection.as_ref().filter(|_| !self.failed.get());
        usable.ok_or_else(|| Error::Database("the transaction was rolled back".into()))
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take().filter(|_| !self.failed.get()) else { return };
        if self.in_transaction.get() {
            // The first poll sends it, and no one needs the answer.
            let _ = connection.client.batch_execute("ROLLBACK").now_or_never();
        }
        self.pool.idle.lock().push(connection);
        self.pool.served.fetch_add(1, Ordering::Relaxed);
    }
}
