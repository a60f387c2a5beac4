//! Takes changed settings, policies and certificates, on SIGHUP or once their files stand still.
//!
//! A file that breaks off at the end of a line is still valid, and lacks whatever limits came after. So a change is
//! taken unasked only if the file was replaced whole, or still has its old last line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use miette::{GraphicalReportHandler, GraphicalTheme};
use sayso::{Config, Guard, SourceFile};

use crate::metrics::Metrics;
use crate::signals::Hangup;
use crate::tls::Tls;
use crate::{Error, say};

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// How many looks must find the files unchanged.
const STILL: u32 = 2;

/// Says why the doors cannot go from the first settings to the second, if they cannot.
pub type Objection = fn(&Config, &Config) -> Option<String>;

pub struct Reloader {
    guard: Guard,
    tls: Option<Arc<Tls>>,
    metrics: Arc<Metrics>,
    objection: Objection,
    /// The files as they were when the settings in force were read.
    taken: Stamps,
    /// The files at the last look, and at how many looks before it they were the same.
    seen: Stamps,
    still: u32,
    /// Why the files as seen were not taken.
    failure: Option<String>,
    /// The last attempt failed before it learnt which files the new settings name.
    may_lack_a_file: bool,
}

/// None for a file that is missing.
type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// Changes when another file is put in this one's place.
    inode: u64,
}

/// Why an attempt came to nothing.
enum Halt {
    /// A file is still changing, or is new to us.
    NotYet,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Reloader {
    pub fn new(guard: Guard, tls: Option<Arc<Tls>>, metrics: Arc<Metrics>, objection: Objection) -> Self {
        let seen = stamps(files(guard.home(), &guard.config()));
        Self {
            guard,
            tls,
            metrics,
            objection,
            taken: seen.clone(),
            seen,
            still: 0,
            failure: None,
            may_lack_a_file: false,
        }
    }

    pub async fn watch(mut self, mut hangup: Hangup) {
        loop {
            let asked = tokio::time::timeout(LOOK_EVERY, hangup.next()).await.is_ok();
            tokio::task::block_in_place(|| self.look(asked));
        }
    }

    fn look(&mut self, asked: bool) {
        let now = stamps(self.seen.keys().cloned());
        if now == self.seen {
            self.still = self.still.saturating_add(1);
        } else {
            (self.seen, self.still, self.failure) = (now, 0, None);
        }
        let is_worth_trying = self.seen != self.taken && (self.failure.is_none() || self.may_lack_a_file);
        if !(asked || (self.still >= STILL && is_worth_trying)) {
            return;
        }
        match self.attempt(asked) {
            Ok(()) => {
                self.failure = None;
                self.metrics.count_reload(true);
                say("reloaded the settings");
            }
            Err(Halt::NotYet) => (self.still, self.failure) = (0, None),
            Err(Halt::Failed(error)) => {
                let failure = Some(explained(&error));
                if asked || failure != self.failure {
                    self.metrics.count_reload(false);
                    let kept = if matches!(error, Error::Tls { .. }) { "certificate stays" } else { "settings stay" };
                    say(format_args!("the old {kept} in force:\n{}", failure.as_deref().unwrap_or_default()));
                }
                self.failure = failure;
            }
        }
    }

    fn attempt(&mut self, asked: bool) -> Result<(), Halt> {
        let guard = self.guard.clone();
        self.may_lack_a_file = true;
        let outcome = guard.reload_if(|config, sources| {
            self.may_lack_a_file = false;
            // These are taken after the reading, so a write that began meanwhile shows.
            let (earlier, now) = (std::mem::take(&mut self.seen), stamps(files(guard.home(), config)));
            self.seen = now;
            if !asked && self.seen.iter().any(|(path, stamp)| earlier.get(path) != Some(stamp)) {
                return Err(Halt::NotYet);
            }
            sources.iter().try_for_each(|source| self.check(source, asked))?;
            let toggles_tls = self.tls.is_some() != config.serve.tls.is_some();
            let own = toggles_tls.then(|| "turning TLS on or off takes a restart".to_owned());
            own.or((self.objection)(&guard.config(), config)).map_or(Ok(()), |why| Err(Error::NotTaken(why).into()))
        });
        match outcome {
            Ok(()) => self.taken = self.seen.clone(),
            Err(Halt::NotYet) => return outcome,
            Err(Halt::Failed(_)) => {}
        }
        // A certificate is renewed on time even while sayso.toml has a mistake.
        let config = guard.config();
        let renewed =
            self.tls.iter().zip(&config.serve.tls).try_for_each(|(tls, files)| tls.reload(guard.home(), files));
        outcome.and(renewed.map_err(Halt::Failed))
    }

    fn check(&self, SourceFile { path, old, new }: &SourceFile<'_>, asked: bool) -> Result<(), Error> {
        let inode = |stamps: &Stamps| stamps.get(*path).copied().flatten().map(|stamp| stamp.inode);
        let objection = if new.trim().is_empty() && !old.trim().is_empty() {
            "is empty. If it is meant to hold nothing, leave a comment in it."
        } else if !asked && inode(&self.taken) == inode(&self.seen) && may_be_cut(old, new) {
            "has lost its last line, as if its writing broke off. If it is whole, send SIGHUP or restart."
        } else {
            return Ok(());
        };
        Err(Error::NotTaken(format!("{} {objection}", path.display())))
    }
}

/// Whether `new` has the last line of `old` less often, or unlike `old` ends in the middle of a line.
fn may_be_cut(old: &str, new: &str) -> bool {
    let Some(last) = old.lines().map(str::trim).rfind(|line| !line.is_empty()) else { return false };
    let count = |text: &str| text.lines().filter(|line| line.trim() == last).count();
    count(new) < count(old) || (old.ends_with('\n') && !new.ends_with('\n'))
}

fn files(home: &Path, config: &Config) -> Vec<PathBuf> {
    let tls = config.serve.tls.iter().flat_map(|tls| [&tls.certificate, &tls.key]);
    config.policies.iter().chain(tls).map(String::as_str).chain(["sayso.toml"]).map(|name| home.join(name)).collect()
}

fn stamps(paths: impl IntoIterator<Item = PathBuf>) -> Stamps {
    let stamp = |metadata: std::fs::Metadata| {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Stamp { length: metadata.len(), modified: metadata.modified().ok(), inode }
    };
    paths.into_iter().map(|path| (path.clone(), path.metadata().ok().map(stamp))).collect()
}

/// With the file and line, where the error has them.
fn explained(error: &Error) -> String {
    let mut text = String::new();
    let handler = GraphicalReportHandler::new_themed(GraphicalTheme::none()).with_wrap_lines(false);
    handler.render_report(&mut text, error).map_or_else(|_| error.to_string(), |()| text.trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_of_an_edited_file_is_suspect_and_the_whole_is_not() {
        let old = "[tools.a]\nhide = true\n\n[tools.b]\nhide = true\n";
        let edited = format!("preset = \"strict\"\n{old}");
        assert!((0..edited.len()).all(|length| may_be_cut(old, edited.get(..length).unwrap())));
        assert!(!may_be_cut(old, &edited) && !may_be_cut(old, &format!("{old}[tools.c]\n")) && !may_be_cut("", old));
    }
}
