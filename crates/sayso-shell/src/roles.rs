//! What each argument does, by the role that the program's profile gives it.

use sayso_action::values::paths;
use sayso_action::{Effect, Kind, Target};

use super::code::{EXAMPLE_HOSTS, starts_with_client};
use super::confinement::gets_rights;
use super::effects::{host_of, is_bare_name, is_url, project_target, target, urls_in};
use super::invoke::{Call, profile_of};
use super::profile::{Does, OtherOptions, Profile, Role};
use super::programs::Handler;
use super::project::Repository;
use super::scripts::Language;
use super::text::{UNKNOWN, derived, is_known, is_listed};
use super::walk::Scope;
use super::{Reader, manifests};

/// Packages that come with their language, and tools whose package has their name and is what `npx` or `uvx` is for.
const STANDARD_PACKAGES: &str = "pip setuptools wheel npm";
const STANDARD_TOOLS: &str = "tsc tsx ts-node eslint prettier jest vitest mocha playwright cypress vite next nuxt astro \
    webpack rollup esbuild prisma drizzle-kit tailwindcss turbo nx expo storybook nodemon @biomejs/biome biome oxlint \
    stylelint knex ng svelte-check vue-tsc ruff black isort flake8 pylint mypy pyright pytest tox nox pre-commit";

impl Reader<'_> {
    pub fn apply_roles(&mut self, call: &mut Call<'_>) {
        let options = call
            .arguments
            .options
            .iter()
            .filter_map(|option| Some((option.name.clone(), option.role, option.value.clone()?)));
        for (name, role, value) in options.collect::<Vec<_>>() {
            let usual = if call.profile.role_of_operand(usize::MAX) == Role::Any { Role::Any } else { Role::Text };
            self.apply_role(role.unwrap_or(usual), name.trim_start_matches('-'), &value, call);
        }
        // As in `-o/some/file`.
        for option in call.arguments.options.iter().filter(|option| option.name.contains('/')) {
            self.check_outside_path(option.name.get(2..).unwrap_or_default(), call);
        }
        let operands = call.arguments.operands.clone();
        let has_code = call.arguments.has_role(Role::Code) || call.arguments.has_role(Role::Module);
        for (index, operand) in operands.iter().enumerate() {
            let is_last = index > 0 && index + 1 == operands.len();
            let role = call.profile.last.filter(|_| is_last).unwrap_or(call.profile.role_of_operand(index));
            let rest = operands.get(index..).unwrap_or_default();
            call.output = Some(match role {
                Role::Script | Role::Runnable if call.arguments.has_role(Role::Module) => break,
                Role::Script | Role::Command if call.profile.handler.is_some_and(Handler::runs_operands) => break,
                Role::Script if has_code || operand == "-" || is_url(operand) => {
                    self.any(operand, call);
                    continue;
                }
                Role::Runnable if operand == "-" => {
                    return self.inline_code(call.name, call.input.unwrap_or_default(), &call.scope);
                }
                Role::Runnable if !operand.ends_with(".py") => {
                    match operand.contains('/') || profile_of(operand).is_some() || !self.project_names(operand) {
                        true => self.program(rest, &call.scope, call.input),
                        false => self.run_script(
                            &self.path(operand, &call.scope),
                            None,
                            rest.split_at(1).1,
                            &call.scope,
                            call.input,
                        ),
                    }
                }
                Role::Script | Role::Runnable => {
                    let path = self.path(operand, &call.scope);
                    self.run_script(&path, Some(Language::Other), rest.split_at(1).1, &call.scope, call.input)
                }
                Role::Command => self.program(rest, &call.scope, call.input),
                Role::Shell => self.shell(&rest.join(" "), &call.scope.inherited(), call.input).output,
                Role::Tool => self.tool(rest, call),
                _ => {
                    self.apply_role(role, "name", operand, call);
                    continue;
                }
            });
            break;
        }
    }

    fn apply_role(&mut self, role: Role, name: &str, value: &str, call: &mut Call<'_>) {
        let scope = &call.scope;
        match role {
            Role::Text | Role::Folder | Role::Rest => {}
            Role::Version if is_version(value) => {}
            Role::Version => self.install(value),
            Role::SentVariable => {
                let value = value.split_once('=').map_or("", |(_, value)| value);
                let is_near =
                    |url: &&str| host_of(url).and_then(|host| host.rsplit('@').next()).is_some_and(is_bare_name);
                urls_in(value).filter(|url| !is_near(url)).for_each(|url| self.connect_to(url));
            }
            Role::Any => self.any(value, call),
            Role::Read | Role::Tree if value == "-" => call.contents.push(call.input.unwrap_or_default().to_owned()),
            Role::Read | Role::Tree if is_url(value) => self.fetch(value),
            Role::Read => call.contents.push(self.read(value, scope)),
            Role::Tree => call.contents.push(self.read_tree(value, scope)),
            Role::Write | Role::Edit if value == "-" => {}
            Role::Write => self.write(value, &derived(call.input), false, scope),
            Role::Empty => self.write(value, "", false, scope),
            Role::NewFolder if self.machine.is_folder(&self.path(value, scope)) => {}
            Role::Edit | Role::NewFolder => self.edit(value, scope),
            Role::Fill => self.fill(value, scope),
            Role::Remove => self.remove(value, call.arguments.has("-r -R --recursive"), scope),
            Role::Diff => {
                let text = self.text_of(value, call);
                self.diff(&text, &call.scope);
            }
            Role::Script => {
                let path = match value {
                    "-" | "/dev/stdin" => self.changes.pipe(call.input.unwrap_or_default().to_owned()),
                    _ => self.path(value, scope),
                };
                if !path.starts_with("/dev/fd/") {
                    self.check_foreign_script(&path);
                } else {
                    self.doubt("It runs code that sayso cannot check.");
                }
                self.inspect_build_file(&path, "Makefile");
            }
            Role::Command | Role::Runnable | Role::Shell | Role::Line | Role::Tool => {
                call.output = Some(self.shell(value, &scope.inherited(), call.input).output);
            }
            Role::Module => call.output = Some(self.module(value, call)),
            Role::Code => self.inline_code(call.name, value, scope),
            // The database handler knows where the statements go.
            Role::Sql => {}
            Role::Task => {
                self.task(value);
                self.source_file(value, call);
            }
            Role::Source => self.source_file(value, call),
            Role::PackageField => {
                self.read_embedded_command(value.split_once('=').map_or("", |(_, command)| command), scope)
            }
            Role::Package => self.install(value),
            Role::Manifest if is_url(value) => self.connect_to(value),
            Role::Manifest => {
                let path = self.path(value, scope);
                self.inspect_manifest(&path);
            }
            Role::Host => self.connect_to(value),
            Role::Ask => self.doubt("It has an argument that changes where it connects or what it runs."),
            Role::Repository | Role::Scope | Role::Object | Role::Content | Role::ContentFile => {
                self.add_to_action(role, name, value, call)
            }
        }
    }

    fn add_to_action(&mut self, role: Role, name: &str, value: &str, call: &mut Call<'_>) {
        let text = if role == Role::ContentFile { self.text_of(value, call) } else { value.to_owned() };
        if !is_known(value)
            && (role == Role::Object || (matches!(role, Role::Repository | Role::Scope) && call.action.is_some()))
        {
            return self.doubt("Its target is only known when it runs.");
        }
        let Some(action) = &mut call.action else { return };
        match role {
            Role::Content | Role::ContentFile => self.add_content(action, name, &text),
            Role::Repository if self.project.has_remote(value) => {
                action.targets.push(project_target("repository", value, true))
            }
            Role::Repository => action.targets.push(target("repository", Kind::Object, value)),
            _ => action.targets.push(Target { scope: role == Role::Scope, ..target(name, Kind::Object, value) }),
        }
    }

    /// The text of a file that the program reads, as far as it is known.
    pub fn text_of(&mut self, file: &str, call: &Call<'_>) -> String {
        if file == "-" || file == "/dev/stdin" {
            return call.input.unwrap_or_default().to_owned();
        }
        let (seen, path) = (self.read(file, &call.scope), self.path(file, &call.scope));
        let taint = if seen.contains(super::text::SETTING) { seen.as_str() } else { "" };
        self.content(&path).or_else(|| self.written_text(&path)).map_or(seen.clone(), |text| text + taint)
    }

    /// An argument of a program that could do anything with it.
    pub fn any(&mut self, word: &str, call: &Call<'_>) {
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
    fn check_outside_path(&mut self, word: &str, call: &Call<'_>) {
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
        self.any(word, call);
    }

    pub fn install(&mut self, argument: &str) {
        let Some(package) = manifests::package(argument).filter(|_| !self.is_on_other_machine) else { return };
        // Type declarations for a package that the project uses are reviewed by their registry.
        let typed = package.strip_prefix("@types/").filter(|name| !name.contains(['@', ':']));
        if !is_known(package) {
            self.doubt("It installs a package whose name is only known when it runs.");
        } else if package == "sayso" {
            self.tampering();
        } else if !(is_listed(STANDARD_PACKAGES, package) || typed.is_some() || self.project_names(package)) {
            let why = "It installs a package that neither the user nor the project named.";
            self.unless_named(why, target("package", Kind::Object, package));
            self.remember_name(package);
        }
    }

    /// `npx name …`
    fn tool(&mut self, words: &[String], call: &Call<'_>) -> String {
        let Some((first, arguments)) = words.split_first() else { return String::new() };
        let Some(name) = manifests::package(first) else { return self.program(words, &call.scope, call.input) };
        let is_at_hand = call.arguments.has_role(Role::Package) || self.is_installed_in_project(name);
        if !(is_at_hand || is_listed(STANDARD_TOOLS, name) || name == "sayso") {
            self.install(first);
        }
        self.apply(name, profile_of(name).unwrap_or_else(Profile::general), arguments, &call.scope, call.input)
    }

    /// `python -m name …`
    fn module(&mut self, name: &str, call: &Call<'_>) -> String {
        let path = self.path(&format!("{}.py", name.replace('.', "/")), &call.scope);
        match profile_of(name).filter(|_| gets_rights(name, call.words) || self.written_text(&path).is_none()) {
            Some(profile) => self.apply(name, profile, call.operands_from(0), &call.scope, call.input),
            None => {
                let top = name.split('.').next().unwrap_or(name);
                let places = [top.to_owned(), format!("{top}.py"), format!("src/{top}")];
                let is_own =
                    places.iter().any(|place| self.machine.exists(&self.path(place, &call.scope)) == Some(true));
                if !(is_own
                    || self.is_on_other_machine
                    || self.written_text(&path).is_some()
                    || self.project_names(top))
                {
                    self.unknown_program(name);
                }
                self.run_script(&path, Some(Language::Other), call.operands_from(0), &call.scope, call.input)
            }
        }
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

/// `22`, `lts/iron`, `node@22` or `python`, but no package from somewhere else.
fn is_version(word: &str) -> bool {
    let (tool, version) = word.split_once('@').unwrap_or(("node", word));
    let is_tool = |name: &str| is_listed("node nodejs python ruby java go rust bun deno npm pnpm yarn", name);
    is_tool(word)
        || (is_tool(tool) && !version.contains(':'))
            && (version.starts_with(|c: char| c.is_ascii_digit() || c == 'v')
                || version.starts_with("lts")
                || is_listed("latest stable default system", version))
}
