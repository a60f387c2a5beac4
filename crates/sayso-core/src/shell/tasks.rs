//! The project's own tasks and scripts. What they do is not seen, but some names say enough.

use super::Reader;
use super::effects::target;
use super::text::is_listed;
use crate::{Action, Deed, Effect, Kind, values};

/// A task with one of these in its name only rehearses, or works on what can be made again.
const HARMLESS: &str = "test tests check dry local notes cache css tmp";
const LOSSES: &str = "destroy nuke drop wipe purge flush truncate";
/// They lose data where the name also speaks of a database.
const RESETS: &str = "reset fresh refresh downgrade rollback";
const DATABASES: &str = "db database migrate migration migrations alembic";

impl Reader<'_> {
    /// A task or a file, such as `db:reset` or `deploy.sh`.
    pub fn task(&mut self, name: &str) {
        let name = stem(name).to_ascii_lowercase();
        let words: Vec<&str> = values::words(&name).collect();
        let has = |list: &str| words.iter().any(|word| is_listed(list, word));
        // `release:minor` releases, and `build:release` builds.
        let verb = words.iter().copied().find(|word| *word != "docker").unwrap_or_default();
        let action = match verb {
            _ if has(HARMLESS) => return,
            _ if has(LOSSES) || (has(RESETS) && has(DATABASES)) => {
                Action::new(Effect::Destroy, &[Deed::Delete, Deed::Run]).with(target("task", Kind::Object, &name))
            }
            _ if has("deploy publish") || is_listed("release upload", verb) => {
                Action::new(Effect::Send, &[Deed::Deploy, Deed::Release])
            }
            "push" if has("docker") => Action::new(Effect::Send, &[Deed::Release, Deed::Deploy, Deed::Push]),
            _ => return,
        };
        self.report(action);
    }

    /// A program whose first words may be a subcommand, as in `manage.py flush`.
    pub fn script_task(&mut self, name: &str, words: &[String]) {
        self.task(name);
        let is_bare = |word: &&String| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":-_".contains(&byte));
        let mut task = stem(name).to_owned();
        for word in words.iter().filter(|word| !word.starts_with('-')).take(2).take_while(is_bare) {
            task.extend([":", word]);
            self.task(&task);
        }
    }
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
