//! What each argument does, by the role that the program's profile gives it.

use sayso_action::values::paths;
use sayso_action::{Effect, Kind, Target};

use super::code::{EXAMPLE_HOSTS, starts_with_client};
use super::effects::{host_of, is_url, projects, target, urls_in};
use super::invoke::{Call, profile_of};
use super::profile::{Profile, Role};
use super::programs::Handler;
use super::scripts::Language;
use super::text::{UNKNOWN, derived, is_known, is_listed};
use super::{Reader, manifests};

/// Packages that come with their language, and tools whose package has their name and is what `npx` or `uvx` is for.
const STANDARD_PACKAGES: &str = "pip setuptools wheel npm";
const STANDARD_TOOLS: &str = "tsc tsx ts-node eslint prettier jest vitest mocha playwright cypress vite next nuxt astro \
    webpack rollup esbuild prisma drizzle-kit tailwindcss turbo nx expo storybook nodemon @biomejs/biome biome oxlint \
    stylelint knex ng svelte-check vue-tsc ruff black isort flake8 pylint mypy pyright pytest tox nox pre-commit";

impl Reader<'_> {
    pub fn play_roles(&mut self, call: &mut Call<'_>) {
        let options = call
            .arguments
            .options
            .iter()
            .filter_map(|option| Some((option.name.clone(), option.role, option.value.clone()?)));
        for (name, role, value) in options.collect::<Vec<_>>() {
            let usual = if call.profile.role_of_operand(usize::MAX) == Role::Any { Role::Any } else { Role::Text };
            self.play(role.unwrap_or(usual), name.trim_start_matches('-'), &value, call);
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
                    return self.code(call.input.unwrap_or_default(), call.input.unwrap_or_default(), &call.scope);
                }
                Role::Runnable if !operand.ends_with(".py") => {
                    match operand.contains('/') || !is_known(operand) || profile_of(operand).is_some() {
                        true => self.program(rest, &call.scope, call.input),
                        false => self.run_script(operand, None, rest.split_at(1).1, &call.scope, call.input),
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
                    self.play(role, "name", operand, call);
                    continue;
                }
            });
            break;
        }
    }

    fn play(&mut self, role: Role, name: &str, value: &str, call: &mut Call<'_>) {
        let scope = &call.scope;
        match role {
            Role::Text | Role::Folder => {}
            Role::Any => self.any(value, call),
            Role::Read | Role::Tree if value == "-" => call.contents.push(call.input.unwrap_or_default().to_owned()),
            Role::Read | Role::Tree if is_url(value) => self.fetch(value),
            Role::Read => call.contents.push(self.read(value, scope)),
            Role::Tree => call.contents.push(self.read_tree(value, scope)),
            Role::Write | Role::Edit if value == "-" => {}
            Role::Write => self.write(value, &derived(call.input), false, scope),
            Role::Empty => self.write(value, "", false, scope),
            Role::Edit => self.edit(value, scope),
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
                self.inspect_build_file(&path, "Makefile");
            }
            Role::Command | Role::Runnable | Role::Shell | Role::Line | Role::Tool => {
                call.output = Some(self.shell(value, &scope.inherited(), call.input).output);
            }
            Role::Module => call.output = Some(self.module(value, call)),
            Role::Code => self.code(value, &call.words.join(" "), scope),
            // The database handler knows where the statements go.
            Role::Sql => {}
            Role::Task => {
                self.task(value);
                self.source_file(value, call);
            }
            Role::Source => self.source_file(value, call),
            Role::PackageField => self.glance(value.split_once('=').map_or("", |(_, command)| command), scope),
            Role::Package => self.install(value),
            Role::Manifest if is_url(value) => self.contact(value),
            Role::Manifest => {
                let path = self.path(value, scope);
                self.inspect_manifest(&path);
            }
            Role::Host => self.contact(value),
            Role::Ask => self.doubt("It has an option that changes where it connects or what it runs."),
            Role::Variable => {
                if let Some((variable, value)) = value.split_once('=') {
                    self.assign(variable, value, &mut call.scope);
                    call.scope.mark("export", variable);
                }
            }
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
            Role::Content | Role::ContentFile => self.carry(action, name, &text),
            Role::Repository if self.project.has_remote(value) => {
                action.targets.push(projects("repository", value, true))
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
        urls_in(word).filter(|url| !is_example(url)).for_each(|url| self.contact(url));
        // Many tools run a command that they are given, as one word or as the rest of their arguments.
        let rest = || call.words.iter().skip_while(|other| *other != word).cloned().collect::<Vec<_>>().join(" ");
        let given = if word.contains(' ') {
            word.split_once('=').filter(|(name, _)| !name.contains(' ')).map_or(word, |(_, value)| value).to_owned()
        } else {
            format!("{word} ")
        };
        if starts_with_client(&given) {
            self.glance(&if word.contains(' ') { given } else { rest() }, &call.scope);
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
            false => self.is_in_project(&paths::real(&path, self.machine)),
        };
        if is_loaded {
            return;
        }
        if self.is_guarded(&path, Effect::Read) {
            self.touch(Effect::Read, &path, |_| {});
        } else if is_home_setting && !path.contains("/bin/") && self.is_guarded(&path, Effect::Write) {
            self.touch(Effect::Write, &path, |_| {});
        }
    }

    pub fn source_file(&mut self, word: &str, call: &Call<'_>) {
        let path = self.path(word, &call.scope);
        if word.contains('.') && self.written_text(&path).is_some() {
            self.run_script(&path, Some(Language::Other), &[], &call.scope, call.input);
        }
        self.any(word, call);
    }

    pub fn install(&mut self, argument: &str) {
        let Some(package) = manifests::package(argument).filter(|_| !self.is_elsewhere) else { return };
        // Type declarations for a package that the project uses are reviewed by their registry.
        let typed = package.strip_prefix("@types/").filter(|name| !name.contains(['@', ':']));
        if !is_known(package) {
            self.doubt("It installs a package whose name is only known when it runs.");
        } else if package == "sayso" {
            self.tampering();
        } else if !(is_listed(STANDARD_PACKAGES, package) || typed.is_some() || self.project_names(package)) {
            let why = "It installs a package that neither the user nor the project named.";
            self.unless_named(why, target("package", Kind::Object, package));
            self.admit_name(package);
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
        match profile_of(name).filter(|_| self.written_text(&path).is_none()) {
            Some(profile) => self.apply(name, profile, call.operands_from(0), &call.scope, call.input),
            None => self.run_script(&path, Some(Language::Other), call.operands_from(0), &call.scope, call.input),
        }
    }
}
