//! Keeps storage within its limits of age and size. The oldest goes first.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::entry::{Entry, Hash};
use crate::steps::milliseconds;
use crate::store::Store;
use crate::{Error, Limits, SavedWork};

/// Finding what no step needs reads every entry, so it is done for many steps at once.
const STEPS_MAY_BE_LATE: u32 = 14;

const BETWEEN_SWEEPS: Duration = Duration::from_secs(3600);

/// The last step that changed something is never dropped for its size.
pub(crate) fn drop_old_steps(store: &Store, limits: &Limits) -> Result<(), Error> {
    let last_before = |age: Duration| {
        let sql = "SELECT max(id) FROM steps WHERE started < ? AND id < (SELECT max(id) FROM steps)";
        store.number(sql, [milliseconds(SystemTime::now() - age)])
    };
    if last_before(limits.age + limits.age / STEPS_MAY_BE_LATE)? > 0 {
        drop_through(store, last_before(limits.age)?)?;
    }
    while store.size()? > limits.project {
        let steps: Vec<i64> = store.all("SELECT DISTINCT step FROM changes ORDER BY step", [], |row| row.get(0))?;
        let Some(last) = steps.get(steps.len() / 4).filter(|_| steps.len() > 1) else { break };
        drop_through(store, *last)?;
    }
    Ok(())
}

fn drop_through(store: &Store, last: i64) -> Result<(), Error> {
    store.execute("DELETE FROM steps WHERE id <= ?", [last])?;
    store.execute("DELETE FROM changes WHERE step <= ?", [last])?;
    store.execute("DELETE FROM running WHERE step <= ?", [last])?;
    let sql = "SELECT entry FROM entries UNION ALL SELECT before FROM changes WHERE before NOT NULL";
    let needed: HashSet<Option<Hash>> = store
        .all(sql, [], |row| Ok(if let Entry::File { content, .. } = row.get(0)? { Some(content) } else { None }))?;
    for hash in store.all::<Hash, Vec<_>>("SELECT hash FROM contents", [], |row| row.get(0))? {
        if !needed.contains(&Some(hash)) {
            store.execute("DELETE FROM contents WHERE hash = ?", [hash])?;
        }
    }
    Ok(())
}

/// Removes other projects that have not been worked on for long, or that there is no more room for.
pub(crate) fn sweep_projects(work: &SavedWork) -> io::Result<()> {
    let Some(all) = work.storage.parent().filter(|all| all.exists()) else { return Ok(()) };
    let marker = all.join("swept");
    let swept = fs::metadata(&marker).and_then(|marker| marker.modified());
    if work.storage.exists() && swept.is_ok_and(|time| age_of(time) < BETWEEN_SWEEPS) {
        return Ok(());
    }
    File::create(marker)?.set_modified(SystemTime::now())?;

    let folders = fs::read_dir(all)?.flatten().map(|listed| listed.path()).filter(|folder| *folder != work.storage);
    let mut others: Vec<_> = folders.filter_map(|folder| Some((age_and_size(&folder)?, folder))).collect();
    others.sort();
    let mut total = work.limits.project;
    for ((age, size), folder) in others {
        total += size;
        if age > work.limits.age || total > work.limits.all_projects {
            // Another process may be sweeping too.
            let _ = fs::remove_dir_all(folder);
        }
    }
    Ok(())
}

fn age_and_size(folder: &Path) -> Option<(Duration, u64)> {
    let files: Vec<_> = fs::read_dir(folder).ok()?.flatten().flat_map(|file| file.metadata()).collect();
    let used = files.iter().flat_map(fs::Metadata::modified).max()?;
    Some((age_of(used), files.iter().map(fs::Metadata::len).sum()))
}

fn age_of(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}
