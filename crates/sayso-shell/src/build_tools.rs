//! The arguments of build tools and of the project's own programs, whose options are not listed.

use sayso_action::values::paths;
use sayso_action::{Effect, Kind};

use super::Reader;
use super::code::{EXAMPLE_HOSTS, starts_with_client};
use super::effects::{host_of, is_url, target, urls_in};
use super::invoke::{Call, profile_of};
use super::profile::{Does, OtherOptions, Profile};
use super::programs::Handler;
use super::project::Repository;
use super::scripts::Language;
use super::text::{UNKNOWN, is_known, is_listed};
use super::walk::Scope;

impl Reader<'_> {
    /// An argument of a program that could do anything with it.
    pub fn check_any_argument(&mut self, word: &str, call: &Call<'_>) {
        let is_example = |url: &&str| host_of(url).is_some_and(|host| is_listed(EXAMPLE_HOSTS, host));
        urls_in(word).filter(|url| !is_example(url)).for_each(|url| self.connect_to(url));
        // Many tools run a command that they are given, as one word or as the rest of their arguments.
        let rest = || call.words.iter().skip_while(|other| *other != word).cloned().collect::<Vec<_>>().join(" ");
        let given = if word.contains(' ') {
            word.split_once('=').filter(|(name, _)| !name.contains(' ')).map_or(word, |(_, value)| value).to_owned()
        } else {
            format!("{word} ")
        };
        let is_operand = call.arguments.operands.iter().any(|operand| operand == word);
        if starts_with_client(&given)
            || (call.profile.does != Some(Does::Read) && is_operand && acts_on_service(&given, &rest()))
        {
            self.read_embedded_command(&if word.contains(' ') { given } else { rest() }, &call.scope);
        }
        if call.profile.does != Some(Does::Read) || call.profile.other_options() == OtherOptions::Pass {
            word.split([' ', '=', ',', ';']).for_each(|piece| self.check_outside_path(piece, call));
        }
        if word == "sayso" && call.words.iter().any(|word| is_listed("uninstall remove rm un", word)) {
            self.tampering();
        }
        let word = word.rsplit('=').next().unwrap_or(word).trim_start_matches('@');
        if word.contains(UNKNOWN) || word.contains(char::is_whitespace) || !word.contains(['/', '.']) || is_url(word) {
            return;
        }
        let path = self.path(word, &call.scope);
        let is_home_setting = self.machine.home().is_some_and(|home| path.starts_with(&format!("{home}/.")));
        // Programs load the project's own `.env`, certificates and variable files all the time.
        let is_loaded = match self.is_project_env_file(&path) {
            true => call.words.iter().any(|word| word.contains("env-file")),
            false => self.is_in_project(&paths::real(&path, self.machine)) && !may_be_output(word, call),
        };
        if is_loaded {
            return;
        }
        if self.is_guarded(&path, Effect::Read) {
            self.report_files(Effect::Read, &path, |_| {});
        } else if is_home_setting && !path.contains("/bin/") && self.is_guarded(&path, Effect::Write) {
            self.report_files(Effect::Write, &path, |_| {});
        } else if self.is_in_project(&path) && self.is_guarded(&path, Effect::Write) && may_be_output(word, call) {
            self.report_files(Effect::Write, &path, |_| {});
        }
    }

    /// A build tool is trusted with the project. It may rewrite or empty anything else that it is pointed at.
    pub fn check_outside_path(&mut self, word: &str, call: &Call<'_>) {
        if self.is_confined()
            || self.is_on_other_machine
            || !is_known(word)
            || is_url(word)
            || !word.contains(['/', '~', '.'])
        {
            return;
        }
        let path = paths::real(&self.path(word, &call.scope), self.machine);
        // Most words that start with a slash are routes or patterns.
        let top = path.split('/').nth(1).filter(|top| !top.is_empty() && path.starts_with('/'));
        let is_real = top.is_some_and(|top| self.machine.is_folder(&format!("/{top}")));
        if is_real && !self.is_for_builds(&path, &call.scope) && !self.is_system_folder(&path) {
            self.doubt_about("It gives a program a path outside the project.", target("path", Kind::Path, &path));
        }
    }

    pub fn check_working_folder(&mut self, call: &Call<'_>) {
        if !call.arguments.operands.is_empty() || call.profile.handler != Some(Handler::Interpreter) {
            self.check_outside_path(".", call);
        }
    }

    /// The project, temporary files, and a repository that the command has gone into.
    fn is_for_builds(&self, path: &str, scope: &Scope) -> bool {
        let is_below_home = |root: &String| self.machine.home().is_none_or(|home| !paths::is_within(home, root));
        let entered = || Repository::around(&scope.folder, self.machine).map(|it| it.root).filter(is_below_home);
        self.is_project_or_temporary(path)
            || self.is_temporary(&format!("{path}/x"))
            || self
                .machine
                .cwd()
                .is_some_and(|cwd| path == cwd || (self.project.root.is_empty() && paths::is_within(path, cwd)))
            || entered().is_some_and(|root| paths::is_within(path, &root))
    }

    pub fn source_file(&mut self, word: &str, call: &Call<'_>) {
        let path = self.path(word, &call.scope);
        if word.starts_with("data:") {
            self.doubt("It runs code that sayso cannot check.");
        } else if word.contains('.') && self.written_text(&path).is_some() {
            match self.is_in_project(&path) && call.name != "bun" {
                true => self.inspect_import(word, &call.scope),
                false => drop(self.run_script(&path, Some(Language::Other), &[], &call.scope, call.input)),
            }
        }
        self.check_any_argument(word, call);
    }
}

/// Whether a build tool is told to fix its files, or has `file` after an option such as `--report`.
fn may_be_output(file: &str, call: &Call<'_>) -> bool {
    let names_output = |word: &str| {
        let option = word.split('=').next().unwrap_or(word).to_ascii_lowercase();
        option == "-o"
            || (option.starts_with('-') && ["out", "report", "xml", "log"].iter().any(|it| option.contains(it)))
    };
    let previous = [""].into_iter().chain(call.words.iter().map(String::as_str));
    let mut uses = call.words.iter().zip(previous).filter(|(word, _)| word.ends_with(file));
    call.profile.does != Some(Does::Read)
        && (uses.any(|(word, previous)| names_output(if word == file { previous } else { word }))
            || call.words.iter().any(|word| is_listed("--write --fix --in-place", word)))
}

/// Whether `command` starts with a shell, or with a program that acts on a service.
fn acts_on_service(command: &str, all_words: &str) -> bool {
    let first = command.split(' ').next().unwrap_or_default();
    let is_far = |profile: Profile| profile.has_subcommands() || profile.handler == Some(Handler::Shell);
    all_words.contains(' ') && !first.contains(['/', '.']) && profile_of(first).is_some_and(is_far)
}
