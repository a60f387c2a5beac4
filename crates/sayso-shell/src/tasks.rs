//! The project's own tasks and scripts. What they do is not seen, but some names say enough.

use sayso_action::{Action, Effect, Intent, Kind, name_words, values};

use super::Reader;
use super::effects::{host_of, is_bare_name, target, urls_in};
use super::invoke::Call;
use super::text::is_listed;

/// A task with one of these in its name only rehearses, or works on what can be made again.
const HARMLESS: &str = "test tests check dry local notes cache css tmp";
const LOSSES: &str = "destroy teardown nuke drop wipe purge flush truncate delete";
/// They lose data where the name also speaks of a database.
const RESETS: &str = "reset fresh refresh downgrade rollback load restore";
const DATABASES: &str = "db database migrate migration migrations alembic dbt flyway liquibase seed";
/// Variables that choose an application's database.
const ENVIRONMENTS: [&str; 5] = ["RAILS_ENV", "NODE_ENV", "APP_ENV", "MIX_ENV", "DJANGO_SETTINGS_MODULE"];

impl Reader<'_> {
    /// A task or a file, such as `db:reset` or `deploy.sh`.
    pub fn task(&mut self, name: &str) {
        let name = stem(name);
        for part in name_words(name).split(|word| is_listed("and then", word)) {
            self.task_part(part, &name.to_ascii_lowercase());
        }
    }

    fn task_part(&mut self, words: &[String], name: &str) {
        let has = |list: &str| words.iter().any(|word| is_listed(list, word));
        // `release:minor` releases, and `build:release` builds.
        let verb = words.iter().map(String::as_str).find(|word| *word != "docker").unwrap_or_default();
        let action = match verb {
            _ if has(HARMLESS) => return,
            _ if has(LOSSES) || (has(RESETS) && has(DATABASES)) => {
                Action::new(Effect::Destroy, &[Intent::Delete, Intent::Run]).with(target("task", Kind::Object, name))
            }
            _ if has("deploy publish ship") || is_listed("release upload", verb) => {
                Action::new(Effect::Send, &[Intent::Deploy, Intent::Release])
            }
            _ if has("push") && !has(DATABASES) && !has("pre") => {
                Action::new(Effect::Send, &[Intent::Release, Intent::Deploy, Intent::Push])
            }
            _ => return,
        };
        self.report(Action { command: Some(format!("task {name}")), ..action });
    }

    /// A program whose first words may be a subcommand, as in `manage.py flush`.
    pub fn script_task(&mut self, name: &str, words: &[String]) {
        self.task(name);
        let is_bare = |word: &&String| {
            word.starts_with("//") || word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":-_".contains(&byte))
        };
        let mut task = stem(name).to_owned();
        for word in words.iter().filter(|word| !word.starts_with('-')).take(2).take_while(is_bare) {
            task.extend([":", word]);
            self.task(&task);
        }
    }

    /// Database tools take their address from the project's `.env`.
    fn check_project_database(&mut self, call: &Call<'_>) {
        if self.is_confined() || call.scope.get("DATABASE_URL").is_some() {
            return;
        }
        let settings = self.content(&self.path(".env", &call.scope)).unwrap_or_default();
        let url = settings.lines().find_map(|line| line.trim_start_matches("export ").strip_prefix("DATABASE_URL="));
        let host = url.and_then(|url| host_of(urls_in(url).next()?)?.rsplit('@').next());
        if let Some(host) = host.filter(|host| !is_bare_name(host) && !self.destination(host).is_local()) {
            self.doubt_about("It changes a database on another machine.", target("host", Kind::Url, host));
        }
    }

    /// A migration or a data job works on a development database, unless it is told otherwise.
    pub fn check_live_database(&mut self, call: &Call<'_>) {
        let given = call.words.iter().map(String::as_str).filter(|word| !word.contains('/'));
        let set = ENVIRONMENTS.into_iter().filter_map(|name| call.scope.get(name));
        let words = given.chain([call.name]).chain(set).flat_map(values::words);
        let has = |list: &str| words.clone().any(|word| is_listed(list, word));
        if has(DATABASES) && !has(HARMLESS) && !has("status generate create make makemigrations new") {
            self.check_project_database(call);
        }
        if let Some(live) =
            words.clone().find(|word| is_listed("prod production", word)).filter(|_| has(DATABASES) && !has(HARMLESS))
        {
            self.report(Action::new(Effect::Send, &[Intent::Deploy, Intent::Run]).with(target(
                "environment",
                Kind::Object,
                live,
            )));
        }
    }
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
