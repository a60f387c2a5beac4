//! Variables that reach other programs. One that is not known to be harmless asks.

use sayso_action::Presence;
use sayso_secrets as secrets;

use super::effects::{is_url, urls_in};
use super::invoke::{Call, profile_of};
use super::profile::{Does, Profile, Role};
use super::text::{SECRET, SETTING, UNKNOWN, derived, is_known, is_listed, matches};
use super::walk::Scope;
use super::{Reader, harmless};

/// Beside the names that say so: keys of any kind, and addresses that usually have a password in them.
const SECRET_NAMES: &str = "SAYSO_STORE* *_KEY *_KEYS *_DSN *_PAT *_PASS *_PWD *_AUTH *COOKIE* *WEBHOOK* *CONNECTION_STRING \
    *DATABASE_UR? *DB_UR? *POSTGRES*_UR? *MYSQL*_UR? *MONGO*_UR? *REDIS*_UR? *AMQP*_UR? *BROKER_UR? *SMTP_UR?";

const DATA_FILES: &str = "json yaml yml toml ini cfg csv txt db sqlite sqlite3";

impl Reader<'_> {
    pub fn assign(&mut self, name: &str, value: &str, scope: &mut Scope) {
        self.check_subscripts(value);
        scope.set(name, &if scope.is_marked("readonly", name) { derived([value]) } else { value.to_owned() });
        let is_exported = scope.is_marked("export", name)
            || scope.is_marked("option", "allexport")
            || self.machine.variable(name).is_some()
            || harmless::has("[shell variables]", name);
        if !is_known(name) {
            self.doubt_line("It sets a variable whose name is only known when it runs.");
        } else if is_exported {
            self.check_variable(name, value, scope);
        }
    }

    pub fn export(&mut self, name: &str, scope: &mut Scope) {
        scope.mark("export", name);
        if let Some(value) = scope.get(name) {
            self.check_variable(name, value, scope);
        }
    }

    /// As in `make NAME=value`, where the value may be pasted into any command.
    pub fn check_make_variable(&mut self, name: &str, value: &str, scope: &Scope) {
        let is_name = name.trim_end_matches(['+', ':', '?']).chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || !is_known(value) || value.contains(['$', '`', ';', '|', '&', '>', '\n']) {
            self.doubt("It gives make a value that may run a command.");
        } else if !self.is_confined()
            && (harmless::has("[reserved variables]", name) || harmless::has("[command variables]", name))
        {
            self.check_variable(name, value, scope);
        }
    }

    /// The project's libraries are for the project's programs. In any other they would run unseen.
    pub fn check_libraries(&mut self, call: &Call<'_>) {
        let starts_another = call.profile.role_of_operand(usize::MAX) == Role::Command;
        let folders = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].into_iter().filter_map(|name| call.scope.get(name));
        let is_projects =
            |folder: &str| !folder.starts_with(SETTING) && self.is_in_project(&self.path(folder, &call.scope));
        if !starts_another
            && !is_listed("echo printf true : test [", call.name)
            && folders.flat_map(|it| it.split(':')).any(is_projects)
        {
            self.doubt("It has a program load libraries from the project.");
        }
    }

    /// By its name, or by what it holds now.
    pub fn is_secret_variable(&self, name: &str) -> bool {
        let upper = name.to_ascii_uppercase();
        !is_known(name)
            || secrets::is_secret_name(name)
            || SECRET_NAMES.split_ascii_whitespace().any(|pattern| matches(pattern, &upper))
            || self.machine.variable(name).is_some_and(|value| !secrets::find(&value).is_empty())
    }

    /// A program with rights may inherit the variable, so its value is read as if that program had it.
    fn check_variable(&mut self, name: &str, value: &str, scope: &Scope) {
        if self.is_wholly_confined() {
            return;
        }
        let had_rights = std::mem::replace(&mut self.has_rights, true);
        if !self.is_harmless_variable(name, value, scope) {
            self.doubt(&format!("It sets {}, which may change what programs do.", super::text::shown(name)));
        }
        self.has_rights = had_rights;
    }

    fn is_harmless_variable(&mut self, name: &str, value: &str, scope: &Scope) -> bool {
        let is_users_own = |value: &str| value.chars().all(|c| c == SETTING || c == SECRET);
        let is_in = |list: &str| harmless::has(list, name);
        if is_in("[variables]") || (is_users_own(value) && (value.is_empty() || !is_in("[reserved variables]"))) {
            true
        } else if is_in("[command variables]") {
            // A pager is fed text that the model may have chosen.
            self.shell(value, scope, Some(&derived([])));
            true
        } else if is_in("[host variables]") {
            if !value.starts_with("unix:") {
                self.connect_to(value);
            }
            true
        } else if is_in("[search variables]") {
            let is_trusted = |path: &str| self.is_in_project(path) || self.is_system_folder(path);
            value.split(':').all(|folder| folder.starts_with(SETTING) || is_trusted(&self.path(folder, scope)))
        } else if is_in("[output variables]") && is_known(value) {
            let path = self.path(value, scope);
            self.is_project_or_temporary(&format!("{path}/x")) && !self.is_guarded(&path, sayso_action::Effect::Write)
        } else if is_in("[option variables]") {
            let is_harmless = |word: &str| is_users_own(word) || harmless::has("[options in variables]", word);
            !value.contains(UNKNOWN) && value.split([' ', ':']).all(is_harmless)
        } else {
            !harmless::has("[reserved variables]", &name.to_ascii_uppercase())
                && self.is_plain_value(name, value, scope)
        }
    }

    /// A setting of the project's own application names no program, and no file but the project's data.
    fn is_plain_value(&mut self, name: &str, value: &str, scope: &Scope) -> bool {
        if is_url(value) {
            urls_in(value).for_each(|url| self.connect_to(url));
            return !value.contains(char::is_whitespace);
        }
        if self.is_secret_variable(name) {
            return true;
        }
        if name.ends_with("_HOST") && value.contains('.') {
            self.connect_to(value);
        }
        let path = self.path(value, scope);
        let is_data = value.rsplit_once('.').is_some_and(|(_, extension)| is_listed(DATA_FILES, extension));
        let is_file = value.contains('/') || self.machine.presence(&path) == Presence::Present;
        value.chars().all(|c| c.is_alphanumeric() || "_-.,:@/ ".contains(c))
            && !value.starts_with('-')
            && !value.split(' ').next().is_some_and(names_program)
            && self.written_text(&path).is_none()
            && (!is_file || (self.is_in_project(&path) && (is_data || self.machine.is_folder(&path))))
    }
}

/// `DB=postgres` and `MODE=build` mean no program, and one of the project's tools would do no harm anyway.
fn names_program(word: &str) -> bool {
    let is_project_tool = |profile: Profile| profile.does == Some(Does::Run) && profile.handler.is_none();
    !is_listed("true false test yes info mysql sqlite3 chrome chromium firefox", word)
        && profile_of(word).is_some_and(|profile| !is_project_tool(profile))
}
