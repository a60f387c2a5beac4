//! A new, empty store in either database.

use std::io::{BufRead, BufReader};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use sayso_store::{Database, Store};
use tempfile::TempDir;

pub const KEY: &str = "the tests' key";

/// Its URL. The server ends when this process does, since that closes its input.
static SERVER: LazyLock<(String, Child)> = LazyLock::new(|| {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/support/postgres.py");
    let mut child = Command::new("python3").arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    (BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), child)
});

/// Runs each test, which takes a [`Site`], on both databases.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(crate::site::Site::sqlite()) })*
        }
        mod postgres {
            $(#[test] fn $test() { super::$test(crate::site::Site::postgres()) })*
        }
    };
}

pub struct Site {
    /// A folder or a URL.
    pub address: String,
    _folder: Option<TempDir>,
}

impl Site {
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { address: folder.path().join("home").to_str().unwrap().into(), _folder: Some(folder) }
    }

    /// Each has a database of its own, since schemas share their locks.
    pub fn postgres() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!("test{}", MADE.fetch_add(1, Ordering::Relaxed));
        Self::at(SERVER.0.clone()).tamper(&format!("CREATE DATABASE {name}"));
        let site = Self::at(format!("{}?dbname={name}&options=-csearch_path%3Down", SERVER.0));
        site.tamper("CREATE SCHEMA own");
        site
    }

    pub fn at(address: String) -> Self {
        Self { address, _folder: None }
    }

    /// Another of the same kind.
    pub fn another(&self) -> Self {
        if self.is_postgres() { Self::postgres() } else { Self::sqlite() }
    }

    pub fn home(&self) -> &Path {
        Path::new(&self.address)
    }

    pub fn database(&self) -> Database {
        Database::connect(&self.address, KEY, NonZeroUsize::new(4).unwrap()).unwrap()
    }

    pub fn open(&self) -> Store {
        self.open_keeping(None)
    }

    pub fn open_keeping(&self, retention: Option<Duration>) -> Store {
        let store = if self.is_postgres() {
            Store::open_in(&self.database(), "", retention)
        } else {
            Store::open(self.home(), retention)
        };
        store.unwrap()
    }

    /// Edits the database as someone without the secret would. Tables are named as in PostgreSQL.
    pub fn tamper(&self, sql: &str) {
        if !self.is_postgres() {
            let connection = rusqlite::Connection::open(self.home().join("sayso.db")).unwrap();
            return connection.execute_batch(&sql.replace("sayso_", "")).unwrap();
        }
        self.while_connected(sql, || {});
    }

    /// Runs `sql` in PostgreSQL, and keeps its session open during `work`.
    pub fn while_connected(&self, sql: &str, work: impl FnOnce()) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let (client, connection) = tokio_postgres::connect(&self.address, tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(connection);
            client.batch_execute(sql).await.unwrap();
            work();
        });
    }

    fn is_postgres(&self) -> bool {
        self.address.starts_with("postgresql:")
    }
}
