//! The PostgreSQL backend: one database that any number of replicas share.
//!
//! Every commit waits for the server's disk.

mod address;
mod draft;
mod locks;
mod passfile;
mod pool;
mod scrub;
mod tables;

use std::num::NonZeroUsize;
use std::sync::Arc;

use tokio_postgres::error::SqlState;

use self::address::Address;
use self::locks::Locks;
use self::pool::{Pool, Session};
use self::tables::PostgresTables;
use crate::backend::{Backend, Opening, Tables};
use crate::chain::Head;
use crate::{Durability, Error, Plan, Secret};

const FORMAT: i64 = 1;

/// Part of the format.
const LANES: u32 = 64;

/// Each statement after a lock must see what the lock's last holder committed.
const BEGIN_WRITING: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// A search of the log is planned for its values.
const BEGIN_READING: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL plan_cache_mode = auto; SET LOCAL enable_seqscan = on";

/// A PostgreSQL database that holds the stores of an installation's tenants.
pub struct Database {
    pool: Arc<Pool>,
    secret: Secret,
}

/// One tenant's rows.
pub(crate) struct Postgres {
    pool: Arc<Pool>,
    tenant: i32,
}

impl Database {
    /// Connects to `url` with up to `connections`, and creates the tables on first use. `key` seals the log, and never
    /// reaches the server.
    pub fn connect(url: &str, key: &str, connections: NonZeroUsize) -> Result<Self, Error> {
        let secret = Secret(blake3::derive_key("sayso store key", key.as_bytes()));
        let database = Self { pool: Arc::new(Pool::new(Address::parse(url)?, connections.get())?), secret };
        database.install()?;
        Ok(database)
    }

    fn install(&self) -> Result<(), Error> {
        let (session, key_check) = (self.set_up()?, self.secret.mac("key check", &[]));
        // Unlike `to_regclass`, the view reads no cache that may be older than the lock.
        let sql = "SELECT FROM pg_tables WHERE tablename = 'sayso_installation' AND schemaname = current_schema()";
        if session.rows(sql, &[])?.is_empty() {
            session.run(async |client| client.batch_execute(include_str!("schema.sql")).await)?;
            session.execute("INSERT INTO sayso_installation VALUES ($1, $2)", &[&FORMAT, &key_check.as_slice()])?;
        }
        let row = session.row("SELECT format, key_check FROM sayso_installation", &[])?;
        match row.try_get(0)? {
            found if found > FORMAT => Err(Error::Newer { found, supported: FORMAT }),
            _ if row.try_get::<_, &[u8]>(1)? != key_check => Err(Error::OtherKey),
            _ => session.commit(&[]),
        }
    }

    pub(crate) fn tenant(&self, name: &str) -> Result<(Postgres, Secret), Error> {
        let (session, secret) = (self.set_up()?, Secret(self.secret.mac("tenant", &[name.as_bytes()])));
        let tenant = match session.rows("SELECT id FROM sayso_tenants WHERE name = $1", &[&name])?.first() {
            Some(known) => known.try_get(0)?,
            None => {
                let id =
                    session.row("INSERT INTO sayso_tenants (name) VALUES ($1) RETURNING id", &[&name])?.try_get(0)?;
                let tables = Box::new(PostgresTables::new(session, id));
                (0..LANES).try_for_each(|lane| Head::empty(lane).save(&*tables, &secret))?;
                tables.commit(Durability::Disk)?;
                id
            }
        };
        Ok((Postgres { pool: self.pool.clone(), tenant }, secret))
    }

    /// A transaction in which replicas that start together take turns.
    fn set_up(&self) -> Result<Session<'_>, Error> {
        let session = self.pool.session()?;
        session.begin(&format!("{BEGIN_WRITING}; SELECT pg_advisory_xact_lock({}, 0)", Locks::of_tenant(0).0), &[])?;
        Ok(session)
    }
}

impl Backend for Postgres {
    fn lanes(&self) -> u32 {
        LANES
    }

    fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        PostgresTables::new(self.pool.session()?, self.tenant).get(scope, key)
    }

    fn read(&self) -> Result<Box<dyn Tables + '_>, Error> {
        let session = self.pool.session()?;
        session.begin(BEGIN_READING, &[])?;
        Ok(Box::new(PostgresTables::new(session, self.tenant)))
    }

    fn write(&self, lane: u32, plan: &Plan<'_>) -> Result<Box<dyn Tables + '_>, Error> {
        let tables = PostgresTables::new(self.pool.session()?, self.tenant);
        tables.begin(locks::TAKE, lane, plan)?;
        Ok(Box::new(tables))
    }

    fn write_where_free(&self, lane: u32, plan: &Plan<'_>) -> Result<Option<Opening<'_>>, Error> {
        let tables = PostgresTables::new(self.pool.session()?, self.tenant);
        let mut held = tables.begin(locks::TRY, lane, plan)?;
        Ok((held.pop() == Some(true)).then(|| Opening { tables: Box::new(tables), held }))
    }

    /// Whoever drew a number holds a lane. Passing through each lane, one at a time, waits for them all and holds up
    /// no other.
    fn settled(&self) -> Result<i64, Error> {
        let session = self.pool.session()?;
        let next = session.row("SELECT last_value + is_called::int FROM sayso_sequence", &[])?.try_get(0)?;
        let locks = Locks::of_tenant(self.tenant);
        let ids: Vec<i64> = (0..LANES).map(|lane| locks.lane(lane)).collect();
        session.execute(locks::PASS, &[&ids])?;
        Ok(next)
    }

    fn sync(&self) -> Result<(), Error> {
        Ok(())
    }

    /// The server's write-ahead log, archives and backups are out of reach.
    fn scrub(&self) -> Result<(), Error> {
        scrub::scrub(&self.pool.session()?)
    }
}

/// The error with its causes. A server's detail is left out, since it can quote a row.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => format!("PostgreSQL: {}", refusal.message()),
        (None, Some(cause)) => format!("PostgreSQL: {error}: {cause}"),
        (None, None) => format!("PostgreSQL: {error}"),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) { Self::Busy } else { Self::Database(describe(&error)) }
    }
}
