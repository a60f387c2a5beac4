//! Files that the conversation wrote, looked into when something is about to run them.

use sayso_action::values::paths;
use sayso_action::{Action, Effect, Kind, Machine, Presence};
use sayso_secrets as secrets;

use super::code::{self, literals};
use super::effects::target;
use super::invoke::Call;
use super::profile::Profile;
use super::text::{SECRET, SETTING, UNKNOWN, base_name, derived, is_known, is_listed, plain};
use super::walk::Scope;
use super::{Notebook, Reader, manifests};

/// Written files that tell a build tool what to do, and written code that a test run could set off.
const BUILD_FILES: &str = "drivers";
const RISKY_CODE: &str = "suspects";

/// In place of a note. It holds `UNKNOWN`, so that whoever needs the text reads the file.
const ON_DISK: &str = "\u{fdd0} on disk";

const UNCHECKED: &str = "unchecked";

const TASK_FILES: &str = "Makefile makefile GNUmakefile justfile Justfile Dockerfile Taskfile.yml CMakeLists.txt \
    compose.yml compose.yaml docker-compose.yml docker-compose.yaml";
const SHELLS: &str = "sh bash zsh dash ksh";
const MOST_IMPORTS: usize = 32;
const LONGEST_NOTE: usize = 64 << 10;
/// All of a new file is the conversation's, so the disk can stand in for a longer note of code that looks harmless.
const LONGEST_NOTE_OF_NEW_FILE: usize = 160;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Shell,
    Other,
}

/// Of a shell script or build file it keeps the text; of other code, the lines that reach out. Secrets are left out.
pub fn remember(path: &str, text: &str, machine: &dyn Machine, notebook: &mut dyn Notebook) {
    let name = base_name(path);
    let is_build_file = manifests::is_manifest(name) || is_listed(TASK_FILES, name);
    let is_whole =
        is_build_file || name.ends_with(".sql") || name.ends_with(".pid") || language_of(name, text) == Language::Shell;
    let kept = if is_whole { text.to_owned() } else { code::lines_to_check(text) };
    let before = recall(path, notebook);
    let is_on_disk = !is_whole && before.as_deref() == Some(ON_DISK);
    let earlier = match is_on_disk {
        true => machine.read(path).map(|text| secrets::redact(&code::lines_to_check(&plain(&text))).into_owned()),
        false => before.clone(),
    };
    let note = match earlier {
        Some(earlier) if earlier.contains(&kept) => earlier,
        earlier => format!("{}{}\n", earlier.unwrap_or_default(), secrets::redact(&kept)),
    };
    let is_risky = !kept.is_empty() && code::is_risky(path, &note);
    let may_stay_on_disk = !is_whole && !is_risky && is_known(&note) && !note.contains(SECRET);
    let is_long_and_new = || note.len() > LONGEST_NOTE_OF_NEW_FILE && machine.presence(path) == Presence::Absent;
    let stored = match note.len() > LONGEST_NOTE {
        _ if may_stay_on_disk && (is_on_disk || is_long_and_new()) => ON_DISK.to_owned(),
        true => derived([note.as_str()]),
        false => note,
    };
    if before.as_ref() != Some(&stored) {
        notebook.note(&format!("file {path}"), &stored);
    }
    for (list, belongs) in [(BUILD_FILES, is_build_file), (RISKY_CODE, is_risky)] {
        if let Some(listed) =
            belongs.then(|| notebook.recall(list).unwrap_or_default()).filter(|it| !it.lines().any(|line| line == path))
        {
            notebook.note(list, &format!("{listed}{path}\n"));
        }
    }
}

/// Notes that all of the file's text is the model's, so that running it is like running inline code.
pub fn note_unchecked(path: &str, notebook: &mut dyn Notebook) {
    notebook.note(&format!("{UNCHECKED} {path}"), "yes");
}

pub fn recall(path: &str, notebook: &mut dyn Notebook) -> Option<String> {
    notebook.recall(&format!("file {path}"))
}

fn language_of(name: &str, text: &str) -> Language {
    let interpreter = text.strip_prefix("#!").and_then(|text| text.lines().next());
    let is_shell = match (interpreter, name.rsplit_once('.')) {
        (Some(line), _) => line.split([' ', '/']).any(|word| is_listed(SHELLS, word.trim())),
        (None, Some((_, extension))) => is_listed(SHELLS, extension),
        (None, None) => true,
    };
    if is_shell { Language::Shell } else { Language::Other }
}

impl Reader<'_> {
    /// What a file holds now, if this conversation has written to it.
    pub fn written_text(&mut self, path: &str) -> Option<String> {
        if let Some(text) = self.changes.content(path) {
            return Some(text.to_owned());
        }
        let noted = recall(&paths::real(path, self.machine), self.notebook)?;
        Some(self.content(path).unwrap_or(noted))
    }

    /// Runs a file, in `language` or else the one that it declares. The project's own scripts are not looked into.
    pub fn run_script(
        &mut self,
        path: &str,
        language: Option<Language>,
        words: &[String],
        scope: &Scope,
        input: Option<&str>,
    ) -> String {
        let name = base_name(path);
        let is_stdin = matches!(path, "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0");
        let Some(text) =
            (if is_stdin { Some(input.map_or_else(|| derived([]), Into::into)) } else { self.written_text(path) })
        else {
            if path.contains(UNKNOWN) || path.contains("**") {
                self.doubt("It runs a file whose name is only known when it runs.");
            } else if !self.is_in_project(path) {
                self.check_foreign_script(path);
                self.report_files(Effect::Read, path, |_| {});
            }
            self.script_task(name, words);
            return self.apply(name, Profile::general(), words, scope, input);
        };
        // Without a first line that says otherwise, the shell itself runs a file.
        let declared = || if text.starts_with("#!") { language_of(name, &text) } else { Language::Shell };
        if text.contains([UNKNOWN, '\0']) {
            self.doubt("It runs a file that was downloaded or generated, and whose text sayso has not seen.");
        } else if language.unwrap_or_else(declared) == Language::Shell {
            let mut scope = scope.inherited().called_with(words);
            ["0", "BASH_SOURCE"].into_iter().for_each(|variable| scope.set(variable, path));
            return self.shell(&text, &scope, input).output;
        } else {
            self.inspect_code(path, &text, scope);
            self.check_own_script(path, &text, scope);
        }
        self.apply(name, Profile::general(), words, scope, input)
    }

    /// One question covers a script until it is written anew.
    fn check_own_script(&mut self, path: &str, text: &str, scope: &Scope) {
        let key = format!("{UNCHECKED} {}", paths::real(path, self.machine));
        if self.is_confined() || (self.is_in_project(path) && self.notebook.recall(&key).is_none_or(|it| it.is_empty()))
        {
            return;
        }
        // Without the file, `text` is only the lines that were noted.
        let extension = path.rsplit('.').next().unwrap_or_default();
        if !(self.content(path).is_some() && self.is_harmless_code(extension, text, scope)) {
            self.doubt_about("It runs a script that the agent wrote.", target("script", Kind::Path, path));
            self.notebook.note(&key, "");
        }
    }

    pub fn check_foreign_script(&mut self, path: &str) {
        if !(self.is_on_other_machine || self.is_in_project(path) || path.starts_with(SETTING)) {
            self.doubt_about("It runs a script from outside the project.", target("script", Kind::Path, path));
        }
    }

    /// A module that the conversation wrote runs when other code loads it.
    pub fn inspect_import(&mut self, file: &str, scope: &Scope) {
        let path = self.path(file, scope);
        if let Some(text) = self.written_text(&path).filter(|_| self.inspected.len() < MOST_IMPORTS) {
            self.inspect_code(&path, &text, scope);
        }
    }

    /// Only what the conversation put into the file counts: the rest is the project's.
    fn inspect_code(&mut self, path: &str, text: &str, scope: &Scope) {
        if !self.inspected.insert(format!("{path} {}", text.len())) {
            return;
        }
        let noted = recall(&paths::real(path, self.machine), self.notebook).filter(|noted| !noted.contains(UNKNOWN));
        let is_still_there = |line: &&str| text.contains(line.trim()) || line.contains("[redacted");
        match noted {
            Some(noted) => self.code(&noted.lines().filter(is_still_there).collect::<Vec<_>>().join("\n"), text, scope),
            None => self.code(text, text, scope),
        }
    }

    /// Takes the entries of a list that `is_due`. They stay if the call does not run.
    fn take_listed(&mut self, list: &str, is_due: impl Fn(&str) -> bool) -> Vec<String> {
        let listed = self.notebook.recall(list).filter(|_| !self.is_on_other_machine).unwrap_or_default();
        let (due, others): (Vec<&str>, Vec<&str>) = listed.lines().partition(|path| is_due(path));
        if !due.is_empty() {
            self.notebook.note(list, &others.iter().flat_map(|path| [path, "\n"]).collect::<String>());
        }
        due.into_iter().map(Into::into).collect()
    }

    /// Any program of the project could run these.
    pub fn inspect_risky_code(&mut self) {
        if self.is_confined() {
            return;
        }
        for path in self.take_listed(RISKY_CODE, |_| true) {
            let text = self.written_text(&path).unwrap_or_default();
            let scope = Scope::new(self.machine.cwd().unwrap_or_default().to_owned());
            self.inspect_code(&path, &text, &scope);
        }
    }

    /// Looks into what the conversation has added to the files that drive the program.
    pub fn inspect_project_files(&mut self, call: &Call<'_>) {
        if call.profile.project_files.is_empty() {
            return;
        }
        for path in self.take_listed(BUILD_FILES, |path| is_listed(&call.profile.project_files, base_name(path))) {
            self.inspect_build_file(&path, base_name(&path));
            if manifests::is_manifest(base_name(&path)) {
                self.inspect_manifest(&path);
            }
        }
    }

    /// Reads what the conversation put into a file that has the format of one called `name`.
    pub fn inspect_build_file(&mut self, path: &str, name: &str) {
        let noted = self.changes.content(path).map(Into::into).or_else(|| recall(path, self.notebook));
        let scope = Scope::new(paths::ancestors(path).next().unwrap_or_default().to_owned());
        commands_in(name, &noted.unwrap_or_default())
            .iter()
            .for_each(|command| self.read_embedded_command(command, &scope));
    }

    /// Packages that the conversation has added to a manifest are not ones that the project named.
    pub fn inspect_manifest(&mut self, path: &str) {
        let Some(text) = self.written_text(path) else { return };
        let name = Some(base_name(path)).filter(|name| manifests::is_manifest(name)).unwrap_or("requirements.txt");
        if text.contains(UNKNOWN) && !name.contains("requirements") {
            self.doubt("It installs from a manifest whose text sayso has not seen.");
        }
        manifests::dependencies(name, &text).iter().for_each(|package| self.install(package));
    }

    /// Reads a command found inside other text. It may be incomplete, so only what clearly reaches out is reported.
    pub fn read_embedded_command(&mut self, command: &str, scope: &Scope) {
        if self.is_confined() {
            return;
        }
        let before = std::mem::take(&mut self.actions);
        let changes = std::mem::take(&mut self.changes);
        self.shell(&command.replace(UNKNOWN, &SETTING.to_string()), scope, Some(""));
        self.changes = changes;
        for action in std::mem::replace(&mut self.actions, before) {
            if self.reaches_out(&action) || self.steps_left == 0 {
                self.report(action);
            }
        }
    }

    fn reaches_out(&self, action: &Action) -> bool {
        let mut targets = action.targets.iter();
        match action.effect {
            _ if action.tampers || action.protected => true,
            Effect::Read | Effect::Write => targets.any(|target| self.is_guarded(&target.value, action.effect)),
            Effect::Destroy if action.targets.is_empty() => true,
            Effect::Destroy => {
                targets.any(|target| target.kind != Kind::Path || !self.is_project_or_temporary(&target.value))
            }
            Effect::Unknown => {
                targets.any(|target| target.argument != "program")
                    || action.doubt.as_deref().is_some_and(|why| {
                        ["It sends", "It opens", "It connects"].iter().any(|start| why.starts_with(start))
                    })
            }
            _ => true,
        }
    }
}

/// The shell commands in a piece of a build file.
fn commands_in(name: &str, text: &str) -> Vec<String> {
    let text = text.replace("\\\n", " ");
    let lines = text.lines();
    match name {
        "package.json" | "composer.json" => {
            let values = lines.flat_map(|line| literals(line).into_iter().filter(|literal| literal.contains(' ')));
            values.collect()
        }
        "Dockerfile" => lines
            .filter_map(|line| line.strip_prefix("RUN "))
            .filter(|line| line.contains("://"))
            .map(Into::into)
            .collect(),
        _ if is_listed(TASK_FILES, name) => {
            let recipes = lines.filter_map(|line| match line.split_once("$(shell ") {
                Some((_, command)) => command.rsplit_once(')').map(|(command, _)| command),
                None if line.starts_with(['\t', ' ']) => {
                    Some(line.trim_start().trim_start_matches(['@', '-', '+', ' ']))
                }
                None => line.split_once(';').map(|(_, recipe)| recipe),
            });
            recipes.map(|recipe| recipe.replace("$(HOME)", "~").replace("$$", "$")).collect()
        }
        _ => Vec::new(),
    }
}
