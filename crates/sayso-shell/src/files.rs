//! What commands do to files, and the contents that the line itself has written.

use std::collections::{HashMap, HashSet};

use sayso_action::values::paths;
use sayso_action::{Action, Content, Effect, Intent, Kind, Presence};

use super::effects::{target, upload};
use super::patterns::MOST_NAMED;
use super::text::{
    OWN_PROCESS, SECRET, SETTING, UNKNOWN, base_name, derived, is_known, is_pattern, matches, plain, shown,
};
use super::walk::Scope;
use super::{Reader, scripts};

/// Where the conversation has moved things of the user's, in the notebook.
const MOVED: &str = "moved";

/// Where Claude Code has the model write its plans, in the home folder.
const PLANS: &str = ".claude/plans";

pub const LOOKS_LIKE_OPTION: &str = "It makes a file whose name programs would take for an option.";

const STREAMS: [&str; 8] =
    ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/stdin"];

/// What the line has done so far that the disk does not show yet.
#[derive(Default)]
pub struct Changes {
    contents: HashMap<String, String>,
    /// Files and folders that it made.
    pub made: HashSet<String>,
    /// Where it has moved or copied the user's files to, and from where.
    pub arrivals: HashMap<String, String>,
    /// Each link that it made, and what that points to.
    pub links: Vec<(String, String)>,
    /// What `${name:=value}` has assigned.
    pub defaults: HashMap<String, String>,
}

impl Changes {
    /// A path from which `output` can be read.
    pub fn pipe(&mut self, output: String) -> String {
        let path = format!("/dev/fd/{}", 100 + self.contents.len());
        self.contents.insert(path.clone(), output);
        path
    }

    pub fn content(&self, path: &str) -> Option<&str> {
        self.contents.get(path).map(String::as_str)
    }

    pub fn link(&mut self, at: String, to: String) {
        self.links.push((at, to));
    }
}

impl Reader<'_> {
    /// Reads a file, and returns what it holds as far as the line itself shows that.
    pub fn read(&mut self, word: &str, scope: &Scope) -> String {
        let path = self.path(word, scope);
        if path == "/dev/null" || self.is_socket(&path) {
            return if path == "/dev/null" { String::new() } else { derived([]) };
        }
        if let Some(content) = self.changes.content(&path) {
            let content = content.to_owned();
            if !path.starts_with("/dev/fd/") {
                self.report_files(Effect::Read, &path, |_| {});
            }
            return content;
        }
        if path.contains(UNKNOWN) {
            self.doubt("It reads a file whose name is only known when it runs.");
        } else if !STREAMS.contains(&path.as_str()) && !path.trim_start_matches([SETTING, SECRET]).is_empty() {
            // A variable may well be empty.
            let path = self.path(&word.replace([SETTING, SECRET], ""), scope);
            self.report_files(Effect::Read, &path, |_| {});
        }
        if let Some(statements) = path.ends_with(".sql").then(|| self.content(&path)).flatten() {
            return statements;
        }
        let noted = scripts::recall(&path, self.notebook).unwrap_or_default();
        // The id of a job, which the conversation has put aside.
        if noted.trim() == OWN_PROCESS { format!("{OWN_PROCESS}\n") } else { derived([noted.as_str()]) }
    }

    /// Reads all that lies below a folder.
    pub fn read_tree(&mut self, word: &str, scope: &Scope) -> String {
        let path = self.path(word, scope);
        if let Some(home) = self.machine.home().filter(|home| paths::is_within(home, &path) || matches(&path, home)) {
            self.report_files(Effect::Read, &format!("{home}/.ssh"), |_| {});
        } else if self.machine.home().is_some_and(|home| path.strip_prefix(home) == Some("/.config")) {
            self.report_files(Effect::Read, &format!("{path}/gh"), |_| {});
        }
        self.read(word, scope)
    }

    /// The text of a file, from the line itself or else from the disk.
    pub fn content(&self, path: &str) -> Option<String> {
        let on_disk =
            || self.machine.read(path).filter(|_| !self.is_on_other_machine).map(|text| plain(&text).into_owned());
        self.changes.content(path).map(str::to_owned).or_else(on_disk)
    }

    /// Puts `text` into a file.
    pub fn write(&mut self, word: &str, text: &str, appends: bool, scope: &Scope) {
        // The model can read any ordinary file.
        if text.contains(SECRET) && word != "/dev/null" && !self.is_guarded(&self.path(word, scope), Effect::Read) {
            self.reveals_secret();
        }
        let Some(path) = self.path_to_change(word, scope) else { return };
        let real = paths::real(&path, self.machine);
        let overwrites = !appends && self.can_lose(&real, text.trim().is_empty());
        if !appends && !self.is_on_other_machine {
            scripts::note_unchecked(&real, self.notebook);
        } else if self.is_confined() {
            // The right to add to a file is the right to change it.
            self.check_outside_change(&path);
        }
        let content = Content { argument: "text".to_owned(), text: shown(text) };
        self.report_files(Effect::Write, &path, |action| {
            action.overwrites = overwrites;
            action.replaces = !appends && is_known(text);
            action.content.extend(is_known(text).then(|| content.clone()));
        });
        if self.machine.presence(&path) == Presence::Absent {
            self.changes.made.insert(path.clone());
        }
        let before = self.content(&path).filter(|_| appends).unwrap_or_default();
        if !self.is_on_other_machine {
            scripts::remember(&paths::real(&path, self.machine), text, self.machine, self.notebook);
        }
        self.changes.contents.insert(path, before + text);
    }

    /// Rewriting the project's files is the job. Emptying one, or replacing a file elsewhere, may lose something.
    pub fn can_lose(&self, path: &str, empties: bool) -> bool {
        let is_plan = self.machine.home().is_some_and(|home| paths::is_within(path, &format!("{home}/{PLANS}")));
        !is_plan && !self.is_temporary(path) && !self.is_saved(path) && (empties || !self.is_in_project(path))
    }

    /// Changes a file or its attributes in place, or makes a folder.
    pub fn edit(&mut self, word: &str, scope: &Scope) {
        let Some(path) = self.path_to_change(word, scope) else { return };
        self.check_outside_change(&path);
        self.report_files(Effect::Write, &path, |_| {});
        if self.machine.presence(&path) == Presence::Absent && !is_pattern(&path) {
            self.changes.made.insert(path);
        }
    }

    /// A change in place can empty a file, and outside the project nothing brings it back.
    fn check_outside_change(&mut self, path: &str) {
        let real = paths::real(path, self.machine);
        let is_users = !self.is_on_other_machine
            && !self.is_project_or_temporary(&real)
            && (is_pattern(path) || self.machine.presence(path) == Presence::Present)
            && !self.is_guarded(path, Effect::Write)
            && self.written_text(path).is_none();
        if is_users {
            self.unless_named("It changes a file outside the project.", target("file", Kind::Path, path));
        }
    }

    /// Puts files whose names are not known below a folder.
    pub fn fill(&mut self, word: &str, scope: &Scope) {
        let path = self.path(word, scope);
        if is_known(&path) && !self.is_project_or_temporary(&path) {
            let why = "It puts files whose names sayso cannot see outside the project.";
            self.unless_named(why, target("folder", Kind::Path, &path));
            return self.report_files(Effect::Write, &path, |_| {});
        }
        self.edit(word, scope);
    }

    /// Notes that `path` now holds something of the user's, however expendable its place or name looks.
    pub fn moved_to(&mut self, path: &str) {
        self.report_files(Effect::Write, path, |action| action.moves = true);
        let earlier = self.notebook.recall(MOVED).unwrap_or_default();
        self.notebook.note(MOVED, &format!("{earlier}{path}\n"));
    }

    pub fn remove(&mut self, word: &str, recursive: bool, scope: &Scope) {
        let Some(path) = self.path_to_change(word, scope) else { return };
        let real = paths::real(&path, self.machine);
        if self.is_saved(&path) && self.is_saved(&real) {
            return self.report_files(Effect::Write, &path, |action| action.intents = vec![Intent::Delete]);
        }
        if self
            .notebook
            .recall(MOVED)
            .unwrap_or_default()
            .lines()
            .any(|moved| paths::is_within(moved, &path) || matches(&path, moved))
        {
            self.doubt("It removes files that were moved there earlier.");
        }
        let is_new =
            [path.as_str()].into_iter().chain(paths::ancestors(&path)).any(|it| self.changes.made.contains(it));
        let is_absent = !recursive
            && self.machine.presence(&path) == Presence::Absent
            && (!is_pattern(&path) || (!path.contains("/*") && self.matches_on_disk(&path).is_empty()));
        let is_harmless = is_new || self.is_temporary(&real) || (is_absent && self.is_in_project(&real));
        let effect = if is_harmless && !self.is_on_other_machine { Effect::Write } else { Effect::Destroy };
        self.report_files(effect, &path, |action| action.intents = vec![Intent::Delete]);
    }

    /// The path, unless it is a stream or has been reported as unresolved.
    pub fn path_to_change(&mut self, word: &str, scope: &Scope) -> Option<String> {
        let path = self.path(word, scope);
        if word.is_empty() || STREAMS.contains(&path.as_str()) || path.starts_with("/dev/fd/") || self.is_socket(&path)
        {
            return None;
        }
        if !is_known(&path) {
            self.doubt("It changes a file whose name is only known when it runs.");
            return None;
        }
        if base_name(&path).starts_with('-') && self.machine.presence(&path) != Presence::Present {
            self.doubt_line(LOOKS_LIKE_OPTION);
        }
        Some(path)
    }

    /// Bash opens a connection for these paths.
    fn is_socket(&mut self, path: &str) -> bool {
        let address = path.strip_prefix("/dev/tcp/").or_else(|| path.strip_prefix("/dev/udp/"));
        address.inspect(|address| self.send_to(&address.replacen('/', ":", 1), upload())).is_some()
    }

    /// Reports an action on each file that `path`, which may be a pattern, stands for.
    pub fn report_files(&mut self, effect: Effect, path: &str, adjust: impl Fn(&mut Action)) {
        for path in self.files_matching(path, effect) {
            // Looking at ordinary files is most of what a shell does, and a few of them say enough for the log.
            if effect == Effect::Read && self.actions.len() >= MOST_NAMED && !self.is_guarded(&path, effect) {
                continue;
            }
            let intents: &[Intent] = if effect == Effect::Write { &[Intent::Create, Intent::Edit] } else { &[] };
            let mut action = Action::new(effect, intents).with(target("file", Kind::Path, &path));
            adjust(&mut action);
            self.report(action);
        }
    }
}
