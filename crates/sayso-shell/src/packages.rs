//! Packages that are installed, or fetched and run.

use sayso_action::{Kind, Presence};

use super::confinement::gets_rights;
use super::effects::target;
use super::invoke::{Call, profile_of};
use super::profile::{Profile, Role};
use super::scripts::Language;
use super::text::{is_known, is_listed};
use super::{Reader, manifests};

/// Packages that come with their language, and tools whose package has their name and is what `npx` or `uvx` is for.
const STANDARD_PACKAGES: &str = "pip setuptools wheel npm";
const STANDARD_TOOLS: &str = "tsc tsx ts-node eslint prettier jest vitest mocha playwright cypress vite next nuxt astro \
    webpack rollup esbuild prisma drizzle-kit tailwindcss turbo nx expo storybook nodemon @biomejs/biome biome oxlint \
    stylelint knex ng svelte-check vue-tsc ruff black isort flake8 pylint mypy pyright pytest tox nox pre-commit";

impl Reader<'_> {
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
    pub fn tool(&mut self, words: &[String], call: &Call<'_>) -> String {
        let Some((first, arguments)) = words.split_first() else { return String::new() };
        let Some(name) = manifests::package(first) else { return self.program(words, &call.scope, call.input) };
        let is_at_hand = call.arguments.has_role(Role::Package) || self.is_installed_in_project(name);
        if !(is_at_hand || is_listed(STANDARD_TOOLS, name) || name == "sayso") {
            self.install(first);
        }
        self.apply(name, profile_of(name).unwrap_or_else(Profile::general), arguments, &call.scope, call.input)
    }

    /// `python -m name …`
    pub fn module(&mut self, name: &str, call: &Call<'_>) -> String {
        let path = self.path(&format!("{}.py", name.replace('.', "/")), &call.scope);
        match profile_of(name).filter(|_| gets_rights(name, call.words) || self.written_text(&path).is_none()) {
            Some(profile) => self.apply(name, profile, call.operands_from(0), &call.scope, call.input),
            None => {
                let top = name.split('.').next().unwrap_or(name);
                let places = [top.to_owned(), format!("{top}.py"), format!("src/{top}")];
                let is_own = places
                    .iter()
                    .any(|place| self.machine.presence(&self.path(place, &call.scope)) == Presence::Present);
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

/// `22`, `lts/iron`, `node@22` or `python`, but no package from somewhere else.
pub fn is_version(word: &str) -> bool {
    let (tool, version) = word.split_once('@').unwrap_or(("node", word));
    let is_tool = |name: &str| is_listed("node nodejs python ruby java go rust bun deno npm pnpm yarn", name);
    is_tool(word)
        || (is_tool(tool) && !version.contains(':'))
            && (version.starts_with(|c: char| c.is_ascii_digit() || c == 'v')
                || version.starts_with("lts")
                || is_listed("latest stable default system", version))
}
