//! Functions, and the builtins that change the shell itself.

use super::Reader;
use super::confinement::gets_rights;
use super::text::{NUMBERS, SECRET, SETTING, UNKNOWN, derived, is_known, is_listed, is_pattern};
use super::walk::{DECLARATIONS, Flow, Scope};

impl Reader<'_> {
    /// Runs `words`, which are not empty, in the shell itself.
    pub fn command(&mut self, words: &[String], scope: &Scope, input: Option<&str>) -> Flow {
        let Some((name, arguments)) = words.split_first() else { return Flow::either(scope, String::new()) };
        if scope.is_marked("option", "xtrace") && words.iter().any(|word| word.contains(SECRET)) {
            self.reveals_secret();
        }
        let Some(body) = self.functions.get(name).cloned() else { return self.builtin(words, scope, input) };
        self.called_functions.insert(name.clone());
        let flow = self.statement(&body, &scope.called_with(arguments), input);
        let output = flow.output.clone();
        // What the function sets may be local, and its definition may never have run.
        let after = flow.scopes().into_iter().map(|after| Flow::either(&after.returned_to(scope), output.clone()));
        let unchanged = match super::profile::find(name)
            .filter(|profile| profile.handler.is_some() || gets_rights(name, arguments))
        {
            Some(_) => self.builtin(words, scope, input),
            None => Flow::either(scope, output.clone()),
        };
        after.fold(unchanged, Flow::or)
    }

    fn builtin(&mut self, words: &[String], scope: &Scope, input: Option<&str>) -> Flow {
        let Some((name, arguments)) = words.split_first() else { return Flow::either(scope, String::new()) };
        let operands: Vec<&str> = arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
        let has_letter =
            |letters: &[char]| arguments.iter().any(|word| word.starts_with('-') && word.contains(letters));
        let mut after = scope.clone();
        // Bash runs a substitution in a subscript wherever it reads a variable's name.
        if is_listed("printf test let read declare typeset local export unset wait", name) {
            arguments.iter().for_each(|word| self.check_subscripts(word));
        }
        if name == "let" {
            self.check_arithmetic(&arguments.join(" "), scope);
        }
        match name.as_str() {
            "cd" | "pushd" => return self.change_folder(arguments, scope),
            "popd" => after.folder = scope.get("pushd from").map_or(UNKNOWN.into(), Into::into),
            "exit" => return Flow::default(),
            "eval" if arguments == [SETTING.to_string()] => {}
            "eval" => return self.shell(&arguments.join(" "), scope, input),
            "source" | "." => return self.source(arguments, scope, input),
            "trap" => {
                if let [action, _, ..] = operands.as_slice() {
                    self.shell(action, scope, None);
                }
            }
            "command" if arguments.first().is_some_and(|first| first.eq_ignore_ascii_case("-v")) => {
                return Flow::either(scope, operands.iter().map(|name| format!("/usr/bin/{name}\n")).collect());
            }
            "command" | "builtin" | "time" => {
                let rest: Vec<String> = arguments.iter().skip_while(|word| word.starts_with('-')).cloned().collect();
                let flow = self.within_limits(|reader| reader.builtin(&rest, scope, input));
                return flow.unwrap_or_else(|| Flow::either(scope, String::new()));
            }
            "alias" | "hash" | "enable" if !operands.is_empty() => self.doubt_line("It redefines a command."),
            "shopt"
                if has_letter(&['s'])
                    && !operands.iter().all(|option| is_listed("nullglob globstar extglob", option)) =>
            {
                self.doubt_line("It changes how the shell reads commands.");
            }
            "declare" | "typeset" | "local" if has_letter(&['n', 'l', 'u']) => {
                self.doubt_line("It changes what a variable means.");
            }
            "set" | "export" | "declare" | "typeset"
                if arguments.is_empty()
                    || arguments == ["-p"]
                    || (name != "set" && operands.is_empty() && has_letter(&['x'])) =>
            {
                return Flow::either(scope, self.print_environment());
            }
            "declare" | "typeset" | "readonly" | "local" if has_letter(&['p']) => {
                let values: Vec<String> = operands.iter().map(|name| self.variable(name, scope)).collect();
                return Flow::either(scope, derived(values.iter().map(String::as_str)));
            }
            "mapfile" | "readarray" if has_letter(&['C']) => {
                self.doubt_line("It runs a command for the lines that it reads.")
            }
            "set"
                if arguments.iter().any(|word| word == "--")
                    || arguments.first().is_some_and(|first| !first.starts_with(['-', '+'])) =>
            {
                after = scope.called_with(&vec![derived(arguments.iter().map(String::as_str)); 9]);
            }
            "set" => {
                for (letter, option) in [('a', "allexport"), ('x', "xtrace")] {
                    if has_letter(&[letter]) || (has_letter(&['o']) && operands.contains(&option)) {
                        after.mark("option", option);
                    } else if arguments == [format!("+{letter}")] {
                        after.unmark("option", option);
                    }
                }
                if has_letter(&['k']) || operands.contains(&"keyword") {
                    self.doubt_line("It changes how the shell reads commands.");
                }
            }
            "shift" => after = scope.called_with(&vec![derived(scope.get("@")); 9]),
            "unset" if has_letter(&['f']) => self.functions.retain(|name, _| !operands.contains(&name.as_str())),
            "unset" => operands.iter().for_each(|variable| after.set(variable, "")),
            "read" | "mapfile" | "readarray" | "getopts" => {
                let line =
                    input.map(str::trim_end).filter(|line| operands.len() == 1 && name == "read" && is_listing(line));
                let value = line.map_or_else(|| derived(input), str::to_owned);
                operands.iter().for_each(|variable| self.assign(variable, &value, &mut after));
            }
            "printf" if arguments.first().is_some_and(|first| first.starts_with("-v")) => {
                let variable = arguments.iter().map(|word| word.trim_start_matches("-v")).find(|word| !word.is_empty());
                self.assign(variable.unwrap_or_default(), &derived(operands), &mut after);
            }
            _ if is_listed(DECLARATIONS, name) => {
                for operand in operands {
                    let (variable, value) =
                        operand.split_once('=').map_or((operand, None), |(name, value)| (name, Some(value)));
                    if let Some(value) = value.or(Some(operand).filter(|operand| !is_known(operand))) {
                        self.assign(variable, value, &mut after);
                    }
                    after.mark(name, variable);
                    if name == "export" || has_letter(&['x']) {
                        self.export(variable, &mut after);
                    }
                }
            }
            _ => return Flow::either(scope, self.program(words, scope, input)),
        }
        Flow::either(&after, String::new())
    }

    fn change_folder(&mut self, arguments: &[String], scope: &Scope) -> Flow {
        let word = match arguments.iter().find(|word| !word.starts_with('-') || *word == "-").map(String::as_str) {
            Some("-") => self.variable("OLDPWD", scope),
            Some(word) => word.to_owned(),
            None => self.variable("HOME", scope),
        };
        if word.contains(SECRET) {
            self.reveals_secret();
        }
        let mut after = scope.clone();
        after.folder = self.path(&word, scope);
        after.set("OLDPWD", &scope.folder);
        after.set("pushd from", &scope.folder);
        let can_fail = !self.is_folder(&after.folder);
        Flow { passed: vec![after], failed: Vec::from_iter(can_fail.then(|| scope.clone())), output: String::new() }
    }

    fn source(&mut self, arguments: &[String], scope: &Scope, input: Option<&str>) -> Flow {
        let Some((file, arguments)) = arguments.split_first() else { return Flow::either(scope, String::new()) };
        let path = self.path(file, scope);
        match self.written_text(&path).or_else(|| (path == "/dev/stdin").then(|| derived(input))) {
            Some(text) if text.trim() == SETTING.to_string() => {}
            Some(text) if arguments.is_empty() => return self.shell(&text, scope, input),
            Some(text) => return self.shell(&text, &scope.called_with(arguments), input),
            None if self.is_project_env_file(&path) => self.loaded_secrets = Some(path),
            // The user's own start-up files, and those of their version managers, are hidden in the home folder.
            None if self.machine.home().is_some_and(|home| path.starts_with(&format!("{home}/."))) => {
                drop(self.read(file, scope))
            }
            None => {
                self.check_foreign_script(&path);
                self.read(file, scope);
            }
        }
        Flow::either(scope, derived([]))
    }

    /// What `env` prints. Secrets that the line loaded from a file then count as read.
    pub fn print_environment(&mut self) -> String {
        if let Some(file) = self.loaded_secrets.clone() {
            self.report_files(sayso_action::Effect::Read, &file, |_| {});
        }
        // A confined command has no secrets in its environment.
        [UNKNOWN, SETTING].into_iter().chain((!self.is_confined()).then_some(SECRET)).collect()
    }

    pub fn check_subscripts(&mut self, text: &str) {
        let subscript =
            text.split_once('[').filter(|(name, _)| !name.is_empty() && !name.contains(char::is_whitespace));
        if subscript
            .and_then(|(_, rest)| rest.split(']').next())
            .is_some_and(|it| it.contains("$(") || it.contains('`'))
        {
            self.doubt_line("It hides a command in an array's subscript.");
        }
    }
}

/// Whether `text` stands for a list of like things: files that a search found, or numbers.
pub fn is_listing(text: &str) -> bool {
    is_known(text) && !text.contains(char::is_whitespace) && (is_pattern(text) || NUMBERS.contains(&text))
}
