//! What each argument does, by the role that the program's profile gives it.

use sayso_action::{Kind, Target};

use super::Reader;
use super::effects::{host_of, is_bare_name, is_url, project_target, target, urls_in};
use super::invoke::{Call, profile_of};
use super::packages::is_version;
use super::profile::Role;
use super::programs::Handler;
use super::scripts::Language;
use super::text::{derived, is_known};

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
                    self.check_any_argument(operand, call);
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
            Role::Any => self.check_any_argument(value, call),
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
}
