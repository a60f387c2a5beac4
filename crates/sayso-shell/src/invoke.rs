//! Finds out what a program is, and applies its profile.

use sayso_action::values::paths;
use sayso_action::{Action, Effect, Intent, Kind, Presence};

use super::Reader;
use super::arguments::Arguments;
use super::builtins::is_listing;
use super::confinement::gets_rights;
use super::effects::{project_target, target};
use super::profile::{self, Does, Prints, Profile, Role};
use super::programs::Handler;
use super::text::{NUMBER, SECRET, SETTING, UNKNOWN, base_name, derived, is_known, is_listed, is_pattern, shown};
use super::walk::Scope;

/// Where a project keeps the programs of its dependencies.
const PROGRAM_FOLDERS: [&str; 4] = ["node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin"];

/// One run of a program.
pub struct Call<'a> {
    pub name: &'a str,
    /// Its arguments as they were given.
    pub words: &'a [String],
    pub profile: Profile,
    pub arguments: Arguments,
    pub scope: Scope,
    pub input: Option<&'a str>,
    /// What it does to a service. Roles and handlers add to it, or take it away.
    pub action: Option<Action>,
    /// What the files that it reads hold.
    pub contents: Vec<String>,
    /// What it prints, where more is known than its profile says.
    pub output: Option<String>,
}

impl Call<'_> {
    pub fn operand(&self, index: usize) -> Option<&str> {
        self.arguments.operands.get(index).map(String::as_str)
    }

    pub fn operands_from(&self, index: usize) -> &[String] {
        self.arguments.operands.get(index..).unwrap_or_default()
    }

    pub fn is_subcommand(&self, list: &str) -> bool {
        self.arguments.subcommand.last().is_some_and(|word| is_listed(list, word))
    }
}

impl Reader<'_> {
    /// Runs `words` as a program, and returns what it prints.
    pub fn program(&mut self, words: &[String], scope: &Scope, input: Option<&str>) -> String {
        let Some((program, words)) = words.split_first() else { return String::new() };
        self.within_limits(|reader| reader.find_program(program, words, scope, input)).unwrap_or(UNKNOWN.to_string())
    }

    fn find_program(&mut self, program: &str, words: &[String], scope: &Scope, input: Option<&str>) -> String {
        let name = base_name(program);
        if !is_known(name) || program.contains(UNKNOWN) || (is_pattern(program) && program != "[") {
            self.doubt_line("It runs a program whose name is only known when it runs.");
            return derived([program]);
        }
        let on_path = scope.get("PATH").into_iter().flat_map(|path| path.split(':')).filter(|folder| is_known(folder));
        let candidates: Vec<String> = match program.contains('/') {
            true => vec![self.path(program, scope)],
            false => on_path.map(|folder| self.path(&format!("{folder}/{name}"), scope)).collect(),
        };
        if let Some(path) = candidates.iter().find(|path| self.written_text(path).is_some()) {
            let output = self.run_script(path, None, words, scope, input);
            // Rights go by the program's name, whatever stands in for it.
            if !gets_rights(name, words) {
                return output;
            }
        }
        let path = candidates.first().filter(|_| program.contains('/'));
        // A link runs what it points to, whatever it is called.
        let real = path.map(|path| paths::real(path, self.machine));
        let names = [Some(name), real.as_deref().map(base_name)];
        if let Some((name, profile)) = names.into_iter().flatten().find_map(|name| Some((name, profile_of(name)?))) {
            return self.apply(name, profile, words, scope, input);
        }
        let only_asks = matches!(words, [only] if is_listed("--version --help", only));
        let is_own = match &real {
            Some(path) => self.is_project_or_temporary(path) || self.is_in_project(&self.path(program, scope)),
            None => self.is_installed_in_project(name) || name == base_name(&self.project.root),
        };
        if !(is_own || only_asks || self.is_on_other_machine) {
            self.unknown_program(name);
        }
        // A confined program of someone else's has no credential to act with, whatever its words suggest.
        if is_own || !self.is_confined() {
            self.script_task(name, words);
        }
        self.apply(name, Profile::general(), words, scope, input)
    }

    pub fn unknown_program(&mut self, name: &str) {
        self.doubt_about("It runs a program that sayso does not know.", target("program", Kind::Object, name));
    }

    pub fn is_installed_in_project(&self, name: &str) -> bool {
        let has = |folder: &&str| {
            self.machine.presence(&format!("{}/{folder}/{name}", self.project.root)) == Presence::Present
        };
        !self.project.root.is_empty() && PROGRAM_FOLDERS.iter().any(has)
    }

    pub fn apply(
        &mut self,
        name: &str,
        profile: Profile,
        words: &[String],
        scope: &Scope,
        input: Option<&str>,
    ) -> String {
        let had_rights = self.has_rights;
        if !had_rights && (name == "git" || gets_rights(name, words)) {
            self.expect_call(name, words, scope);
        }
        self.has_rights |= gets_rights(name, words);
        let output = self.apply_profile(name, profile, words, scope, input);
        self.has_rights = had_rights;
        output
    }

    fn apply_profile(
        &mut self,
        name: &str,
        mut profile: Profile,
        words: &[String],
        scope: &Scope,
        input: Option<&str>,
    ) -> String {
        let arguments = Arguments::read(words, &mut profile);
        let only_option = match arguments.options.as_slice() {
            [only] if arguments.operands.is_empty() && words.last() == Some(&only.name) => only.name.as_str(),
            _ => "",
        };
        if matches!(only_option, "--help" | "--version") {
            return derived([]);
        }
        let mut scope = scope.clone();
        for folder in
            arguments.options.iter().filter(|it| it.role == Some(Role::Folder)).filter_map(|it| it.value.as_ref())
        {
            scope.folder = self.path(folder, &scope);
        }
        let action = match &profile.does {
            Some(Does::Act(effect, intents)) => Some(Action {
                command: Some(shown([&[name.to_owned()], &arguments.subcommand[..]].concat().join(" ").as_str())),
                nouns: profile.noun.iter().flat_map(|it| it.split(' ')).map(Into::into).collect(),
                ..Action::new(*effect, intents)
            }),
            _ => None,
        };
        let mut call =
            Call { name, words, profile, arguments, scope, input, action, contents: Vec::new(), output: None };
        match call.arguments.unknown_option.clone().filter(|_| call.profile.does != Some(Does::Ask)) {
            Some(word) if word.starts_with(UNKNOWN) => self.doubt("One of its arguments is only known when it runs."),
            Some(option) => {
                self.doubt(&format!("It has an option that sayso does not know: {name} {}", shown(&option)))
            }
            None => {}
        }
        self.check_on_other_machine(&call);
        self.inspect_project_files(&call);
        self.apply_roles(&mut call);
        if let Some(handler) = call.profile.handler {
            handler.handle(self, &mut call);
        }
        self.note_unnamed_reads(&call);
        self.report_effect(&mut call);
        call.output.take().unwrap_or_else(|| self.printed(&call))
    }

    /// git's changes can be undone here, and the processes to end can be known. Neither holds on a server.
    fn check_on_other_machine(&mut self, call: &Call<'_>) {
        let only_looks = match call.profile.handler {
            Some(Handler::Git) => {
                call.arguments.subcommand.first().is_none_or(|it| crate::harmless::has("[git reads]", it))
            }
            Some(Handler::Kill) => false,
            _ => true,
        };
        if self.is_on_other_machine && !only_looks {
            self.report(Action::new(Effect::Write, &[]));
        }
    }

    fn report_effect(&mut self, call: &mut Call<'_>) {
        match call.profile.does {
            Some(Does::Ask) => {
                self.doubt(
                    call.profile.why.as_deref().unwrap_or("sayso does not know what this use of the program does."),
                );
            }
            Some(Does::Reveal) if self.is_confined() => {}
            Some(Does::Reveal) => self.reveals_secret(),
            Some(Does::Tamper) => self.tampering(),
            Some(Does::Run) | None => {
                self.programs_run += 1;
                if self.is_root && !self.is_on_other_machine {
                    self.doubt("It runs the project's code as another user.");
                }
                self.check_working_folder(call);
                self.note_ports(call);
                self.inspect_risky_code();
                self.check_live_database(call);
            }
            Some(Does::Read | Does::Act(..)) => self.check_libraries(call),
        }
        let Some(mut action) = call.action.take() else { return };
        if action.intents.contains(&Intent::Deploy) {
            let has = |list: &str| call.words.iter().any(|word| is_listed(list, word));
            action.intents.extend(has("restart reboot reload").then_some(Intent::Restart));
            if call.is_subcommand("scale undo rollback") {
                action.intents.push(Intent::Operate);
                action.verb = if call.is_subcommand("scale") { "scale" } else { "rollback" }.to_owned();
            }
        }
        // A program acts where the user has set it up to. Links to that place may then be part of what is sent.
        if action.effect == Effect::Send
            && !action.content.is_empty()
            && action.targets.iter().all(|it| it.argument != "repository")
        {
            action.targets.push(project_target("program", call.name, true));
        }
        self.report(action);
    }

    fn printed(&mut self, call: &Call<'_>) -> String {
        match call.profile.prints {
            // An error message would repeat the argument.
            Some(Prints::Nothing) if !is_listed("test [ : true", call.name) => {
                call.words.concat().matches(SECRET).collect()
            }
            Some(Prints::Nothing) => String::new(),
            // A format or an operand could be printed as it is.
            Some(Prints::Number) if call.name == "git" || !call.words.iter().any(|word| could_be_path(word)) => {
                format!("{NUMBER}\n")
            }
            Some(Prints::Count) if call.arguments.operands.is_empty() => format!("{NUMBER}\n"),
            Some(Prints::Count) => derived([]),
            Some(Prints::Setting) => format!("{SETTING}\n"),
            Some(Prints::Environment) => {
                let names = call.operands_from(0);
                let picks_harmless = !names.is_empty() && !names.iter().any(|name| self.is_secret_variable(name));
                self.print_environment().chars().filter(|c| *c != SECRET || !picks_harmless).collect()
            }
            Some(Prints::Paths) => self.listing(call),
            Some(Prints::Lines)
                if call.contents.is_empty()
                    && let Some(lines) = call.input.filter(|input| is_listing(input.trim_end())) =>
            {
                lines.to_owned()
            }
            _ => {
                let fed = call.contents.iter().map(String::as_str).chain(call.input);
                let output = derived(call.words.iter().map(String::as_str).chain(fed));
                if uses_secrets_quietly(call) { output.replace(SECRET, "") } else { output }
            }
        }
    }

    /// A pattern for whatever files the program may name.
    fn listing(&self, call: &Call<'_>) -> String {
        let skipped =
            usize::from(call.profile.role_of_operand(0) == Role::Text && call.profile.role_of_operand(1) != Role::Text);
        let is_place = |word: &&String| call.name != "git" || word.starts_with(['/', '~', '.']);
        let places: Vec<&String> = call.operands_from(skipped).iter().filter(is_place).collect();
        let below = |word: &str| {
            if is_pattern(word) { format!("{word}\n") } else { format!("{}/**\n", word.trim_end_matches('/')) }
        };
        match places.as_slice() {
            [] => below(&call.scope.folder),
            [one] => below(&self.path(one, &call.scope)),
            several if several.iter().all(|word| self.is_in_project(&self.path(word, &call.scope))) => {
                below(&self.project.root)
            }
            _ => derived([]),
        }
    }
}

fn could_be_path(word: &str) -> bool {
    word.contains(['/', '~', SECRET]) || (word.starts_with('+') && word.contains('.'))
}

/// A client or the project's own program uses a secret that it is given. Any other may print it.
fn uses_secrets_quietly(call: &Call<'_>) -> bool {
    match call.profile.handler {
        Some(Handler::Curl | Handler::Httpie) => {
            !call.arguments.has("-v --verbose -w --write-out --trace --trace-ascii")
        }
        Some(Handler::Wget | Handler::Database | Handler::Container) => true,
        Some(Handler::Interpreter) => !call.arguments.has_role(Role::Code),
        _ => matches!(call.profile.does, Some(Does::Run | Does::Act(..)) | None),
    }
}

/// Also for `python3.12`, `gcc-14` and `git.exe`.
pub fn profile_of(name: &str) -> Option<Profile> {
    let lower = name.to_ascii_lowercase();
    let plain = lower.trim_end_matches(".exe").trim_end_matches(".cmd");
    let unversioned = plain.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
    profile::find(plain).or_else(|| profile::find(unversioned).filter(|_| unversioned.len() > 1))
}
