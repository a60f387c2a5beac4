//! Which command each change belongs to. Changes go to the newest step while that is open, and else to a new one.

use std::path::Path;
use std::time::{Duration, SystemTime};

use rusqlite::params;

use crate::entry::{Entry, bytes_of};
use crate::store::Store;
use crate::{Error, Jobs, git};

/// Commands that overlap are one step. One that has run longer than this is a server, and must not swallow the rest.
const LONGEST_OVERLAP: Duration = Duration::from_secs(60);

/// File times come from a clock that lags by up to this much.
const CLOCK_TICK: Duration = Duration::from_millis(10);

const LONGEST_LABEL: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A command or a file tool, or several that overlapped.
    Command,
    /// Whatever happened between commands, such as the user's own edits.
    Other,
    Undo,
    /// The undoing of an undo.
    Redo,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub id: i64,
    pub cause: Cause,
    pub label: String,
    pub started: SystemTime,
    pub is_undone: bool,
}

impl Cause {
    const ALL: [Self; 4] = [Self::Command, Self::Other, Self::Undo, Self::Redo];

    fn name(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Other => "other",
            Self::Undo => "undo",
            Self::Redo => "redo",
        }
    }
}

/// Where one update notes its differences.
pub(crate) struct Journal<'a> {
    store: &'a Store,
    /// When the command began, if the differences are a command's.
    command_started: Option<SystemTime>,
    open_step: Option<i64>,
}

impl<'a> Journal<'a> {
    pub fn open(store: &'a Store) -> Result<Self, Error> {
        let open_step = open_step(store)?;
        let command_started = newest(store)?.filter(|_| open_step.is_some()).map(|step| step.started);
        Ok(Self { store, command_started, open_step })
    }

    pub fn was_in_command(&self, time: SystemTime) -> bool {
        self.command_started.is_some_and(|started| started <= time + CLOCK_TICK)
    }

    pub fn note(&mut self, path: &Path, before: Option<&Entry>, after: Option<&Entry>) -> Result<(), Error> {
        if before == after {
            return Ok(());
        }
        let step = match self.open_step {
            Some(step) => step,
            None => *self.open_step.insert(add(self.store, Cause::Other, "")?),
        };
        let minor = after.is_some() && (git::is_bookkeeping(path) || (before.is_none() && git::is_object(path)));
        let sql = "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET after = ?4, minor = ?5";
        self.store.execute(sql, params![step, bytes_of(path), before, after, minor])?;
        let sql = "DELETE FROM changes WHERE step = ? AND path = ? AND before IS after";
        self.store.execute(sql, params![step, bytes_of(path)])
    }
}

pub(crate) fn begin(store: &Store, id: &str, label: &str) -> Result<(), Error> {
    let label: String = label.chars().take(LONGEST_LABEL).collect();
    let step = match newest(store)? {
        Some(step) if is_running(store, step.id)? && step.started.elapsed().is_ok_and(|age| age < LONGEST_OVERLAP) => {
            store
                .execute("UPDATE steps SET label = label || ? WHERE id = ?", params![format!(" & {label}"), step.id])?;
            step.id
        }
        _ => add(store, Cause::Command, &label)?,
    };
    store.execute("REPLACE INTO running VALUES (?, ?, ?)", params![id, step, label])
}

/// Makes sure that a step is open for the last changes of a command. False if no such command is running.
pub(crate) fn resume(store: &Store, id: &str) -> Result<bool, Error> {
    let Some(label) = store.one("SELECT label FROM running WHERE id = ?", [id], |row| row.get::<_, String>(0))? else {
        return Ok(false);
    };
    if open_step(store)?.is_none() {
        let step = add(store, Cause::Command, &label)?;
        store.execute("UPDATE running SET step = ? WHERE id = ?", params![step, id])?;
    }
    Ok(true)
}

pub(crate) fn finish(store: &Store, id: &str, jobs: Jobs) -> Result<(), Error> {
    if jobs == Jobs::StillRunning {
        store.execute("UPDATE steps SET lingers = 1 WHERE id = (SELECT step FROM running WHERE id = ?)", [id])?;
    }
    store.execute("DELETE FROM running WHERE id = ?", [id])
}

/// The newest step, if it is open for the jobs of a command that began by `started`.
pub(crate) fn lingering(store: &Store, started: SystemTime) -> Result<Option<i64>, Error> {
    let sql = "SELECT id FROM steps WHERE id = (SELECT max(id) FROM steps) AND lingers AND started <= ?";
    store.one(sql, [milliseconds(started)], |row| row.get(0))
}

pub(crate) fn close(store: &Store, step: i64) -> Result<(), Error> {
    store.execute("UPDATE steps SET lingers = 0 WHERE id = ?", [step])
}

pub(crate) fn begin_undo(store: &Store, undone: &[Step]) -> Result<i64, Error> {
    let cause = if undone.iter().all(|step| step.cause == Cause::Undo) { Cause::Redo } else { Cause::Undo };
    let ids: Vec<String> = undone.iter().map(|step| step.id.to_string()).collect();
    let undo = add(store, cause, &ids.join(", "))?;
    store.execute("UPDATE steps SET lingers = 1 WHERE id = ?", [undo])?;
    Ok(undo)
}

pub(crate) fn finish_undo(store: &Store, undo: i64, undone: &[Step]) -> Result<(), Error> {
    for step in undone {
        store.execute("UPDATE steps SET undone_by = NULL WHERE undone_by = ?", [step.id])?;
        store.execute("UPDATE steps SET undone_by = ? WHERE id = ?", [undo, step.id])?;
    }
    close(store, undo)
}

pub(crate) fn list(store: &Store) -> Result<Vec<Step>, Error> {
    let sql = "SELECT * FROM steps WHERE EXISTS (SELECT 1 FROM changes WHERE step = id AND NOT minor) ORDER BY id DESC";
    store.all(sql, [], read_step)
}

pub(crate) fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// It takes the place of the newest step if that is over and changed nothing, as most do.
fn add(store: &Store, cause: Cause, label: &str) -> Result<i64, Error> {
    let newest = store.number("SELECT max(id) FROM steps", [])?;
    let has_changes = store.number("SELECT 1 FROM changes WHERE step = ? LIMIT 1", [newest])? == 1;
    let id = if newest == 0 || has_changes || is_running(store, newest)? { newest + 1 } else { newest };
    let sql = "REPLACE INTO steps (id, cause, label, started) VALUES (?, ?, ?, ?)";
    store.execute(sql, params![id, cause.name(), label, milliseconds(SystemTime::now())])?;
    Ok(id)
}

fn newest(store: &Store) -> Result<Option<Step>, Error> {
    store.one("SELECT * FROM steps ORDER BY id DESC LIMIT 1", [], read_step)
}

fn open_step(store: &Store) -> Result<Option<i64>, Error> {
    let sql = "SELECT id FROM steps WHERE id = (SELECT max(id) FROM steps) \
               AND (lingers OR id IN (SELECT step FROM running))";
    store.one(sql, [], |row| row.get(0))
}

fn is_running(store: &Store, step: i64) -> Result<bool, Error> {
    Ok(store.number("SELECT count(*) FROM running WHERE step = ?", [step])? > 0)
}

fn read_step(row: &rusqlite::Row<'_>) -> rusqlite::Result<Step> {
    let cause: String = row.get("cause")?;
    Ok(Step {
        id: row.get("id")?,
        cause: Cause::ALL.into_iter().find(|known| known.name() == cause).unwrap_or(Cause::Other),
        label: row.get("label")?,
        started: SystemTime::UNIX_EPOCH + Duration::from_millis(row.get::<_, i64>("started")? as u64),
        is_undone: row.get::<_, Option<i64>>("undone_by")?.is_some(),
    })
}
