//! Reads a shell command line into actions. It translates and never decides.
//!
//! `syntax` parses, `walk` follows the control flow, `expand` works out the words, and `invoke` looks each program up
//! among the profiles of `data/commands`. What a profile cannot say is in `programs`.
//!
//! A program, option or variable that is not listed as harmless raises a doubt, unless `confinement` holds it.

mod arguments;
mod build_tools;
mod builtins;
mod code;
mod confinement;
mod effects;
mod expand;
mod expected;
mod files;
mod harmless;
mod inline;
mod invoke;
mod locations;
mod manifests;
mod packages;
mod patch;
mod patterns;
mod private_reads;
mod profile;
mod programs;
mod project;
mod quoting;
mod roles;
mod scripts;
mod syntax;
mod tampering;
mod tasks;
mod text;
mod variables;
mod walk;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use sayso_action::values::paths;
use sayso_action::{Action, Effect, Kind, Machine, Source};

use self::confinement::Confinement;
pub use self::expected::ExpectedCall;
pub use self::project::Project;
use self::quoting::Quoting;
use self::walk::Scope;

/// Longer than any command that a model writes, here-documents included.
const LONGEST: usize = 4 << 20;

/// The argument name of the deployment or service that a command restarts.
pub const WORKLOAD: &str = "workload";

/// The argument name of a server on which a command only reads.
pub const SERVER_TO_READ: &str = "server to read";

/// In the notebook, the number of the pull request whose review is to be answered. While it is empty, the first that a
/// command reads is put there.
pub const REVIEWED: &str = "pull request under review";
/// In the notebook, the number of the last that a command read.
pub const LAST_READ: &str = "pull request last read";

/// What is remembered for one conversation. A note is kept only if its call runs.
pub trait Notebook {
    fn recall(&mut self, key: &str) -> Option<String>;
    fn note(&mut self, key: &str, value: &str);
}

/// What `command` does if it runs in `folder`.
///
/// An action that is doubtful and has targets is harmless if the user named them: a package, a path, a host.
pub fn actions(command: &str, folder: Option<&str>, machine: &dyn Machine, notebook: &mut dyn Notebook) -> Vec<Action> {
    if command.len() > LONGEST {
        return vec![Action::doubtful("The command is too long to check.")];
    }
    let mut reader = Reader { confinement: Confinement::of(command, machine), ..Reader::new(machine, notebook) };
    let scope = Scope::new(paths::absolute(folder.unwrap_or("."), machine));
    let command = text::plain(command);
    reader.quoting = Quoting::of(&command);
    if reader.shell(&command, &scope, None).output.contains(text::SECRET) {
        reader.reveals_secret();
    }
    reader.read_uncalled_functions(&scope);
    reader.finish()
}

/// The calls in a confined `command` that may need rights. Every call of git is among them.
pub fn calls_with_rights(command: &str, machine: &dyn Machine) -> Vec<ExpectedCall> {
    struct Blank;
    impl Notebook for Blank {
        fn recall(&mut self, _: &str) -> Option<String> {
            None
        }
        fn note(&mut self, _: &str, _: &str) {}
    }
    let mut notebook = Blank;
    let mut reader = Reader::new(machine, &mut notebook);
    (reader.confinement, reader.expected_calls) = (Confinement::Partial, Some(Vec::new()));
    if command.len() <= LONGEST {
        reader.shell(&text::plain(command), &Scope::new(paths::absolute(".", machine)), None);
    }
    reader.expected_calls.unwrap_or_default()
}

/// What a patch in Codex's `*** Begin Patch` format does.
pub fn patch_actions(patch: &str, machine: &dyn Machine, notebook: &mut dyn Notebook) -> Vec<Action> {
    let mut reader = Reader::new(machine, notebook);
    reader.patch(&text::plain(patch), &Scope::new(paths::absolute(".", machine)));
    reader.finish()
}

/// Notes the project as it is before the model can have changed it.
pub fn begin(machine: &dyn Machine, notebook: &mut dyn Notebook) {
    Project::note(machine, notebook);
}

/// Notes that a file tool puts `text` into the file at `path`, in case that is run.
pub fn written(path: &str, text: &str, machine: &dyn Machine, notebook: &mut dyn Notebook) {
    scripts::remember(path, &text::plain(text), machine, notebook);
}

/// Gives the action of a host's own tool the treatment that the same thing gets in a command.
pub fn align(action: &mut Action, machine: &dyn Machine, notebook: &mut dyn Notebook) {
    let mut reader = Reader::new(machine, notebook);
    let is_empty = action.content.iter().all(|content| content.text.trim().is_empty());
    for target in &mut action.targets {
        match (target.kind, action.effect) {
            (Kind::Url, _) if reader.destination(&target.value).is_local() => {
                target.vouched = Some(Source::Project);
            }
            (Kind::Path, Effect::Write) => {
                let path = paths::real(&target.value, machine);
                if action.overwrites {
                    action.replaces = true;
                    scripts::note_unchecked(&path, reader.notebook);
                }
                if text::base_name(&path).starts_with('-') {
                    action.doubt = Some(files::LOOKS_LIKE_OPTION.to_owned());
                }
                action.overwrites &= reader.can_lose(&path, is_empty);
            }
            // A search that carries a pattern reads all below its folder.
            (Kind::Path, Effect::Read) if !is_empty || text::is_pattern(&target.value) => {
                reader.read_tree(&target.value, &Scope::new(paths::absolute(".", machine)));
                action.protected |= reader.actions.iter().flat_map(|read| &read.targets).any(|read| {
                    read.value != paths::absolute(&target.value, machine)
                        && reader.is_guarded(&read.value, Effect::Read)
                });
            }
            _ => {}
        }
    }
    action.tampers |= reader.actions.iter().any(|action| action.tampers);
}

/// Reads one command line.
struct Reader<'a> {
    machine: &'a dyn Machine,
    notebook: &'a mut dyn Notebook,
    project: Rc<Project>,
    actions: Vec<Action>,
    quoting: Quoting,
    /// How many more statements will be followed.
    steps_left: usize,
    /// How deep statements, functions and nested shells are now.
    depth: usize,
    functions: HashMap<String, Rc<syntax::Statement>>,
    called_functions: HashSet<String>,
    confinement: Confinement,
    /// The program that is being read gets the network and credentials, even if the line is confined.
    has_rights: bool,
    /// Collected only for `calls_with_rights`.
    expected_calls: Option<Vec<ExpectedCall>>,
    /// It runs under `sudo`.
    is_root: bool,
    /// What the line has done to the disk so far.
    changes: files::Changes,
    /// The scripts and project files that have been looked into.
    inspected: HashSet<String>,
    /// A file of secrets that the line has loaded into its environment.
    loaded_secrets: Option<String>,
    /// The line has changed branches, so the disk no longer shows the current one.
    switched_branch: bool,
    /// Likewise for the current cluster.
    switched_cluster: bool,
    /// Commands run in a container or on another machine.
    is_on_other_machine: bool,
    /// How many programs have been met that are not known to only read.
    programs_run: usize,
}

impl<'a> Reader<'a> {
    fn new(machine: &'a dyn Machine, notebook: &'a mut dyn Notebook) -> Self {
        Self {
            project: Rc::new(Project::recall(notebook)),
            machine,
            notebook,
            actions: Vec::new(),
            quoting: Quoting::default(),
            steps_left: walk::MOST_STATEMENTS,
            depth: 0,
            functions: HashMap::new(),
            called_functions: HashSet::new(),
            confinement: Confinement::None,
            has_rights: false,
            expected_calls: None,
            is_root: false,
            changes: files::Changes::default(),
            inspected: HashSet::new(),
            loaded_secrets: None,
            switched_branch: false,
            switched_cluster: false,
            is_on_other_machine: false,
            programs_run: 0,
        }
    }
}
