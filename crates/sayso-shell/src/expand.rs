//! Works out the words of a command: variables, substitutions, braces and splitting.

use sayso_action::Effect;

use super::Reader;
use super::programs::KNOWS_OWN_JOB;
use super::syntax::{Change, Part, Statement, Word};
use super::text::{
    BRACES, BREAK, NUMBER, OWN_PROCESS, SECRET, SETTING, UNKNOWN, derived, is_known, is_listed, matches,
};
use super::walk::Scope;

const MOST_WORDS: usize = 4096;
const MOST_BRACE_WORDS: usize = 256;
const NUMERIC_VARIABLES: &str = "? # RANDOM SECONDS LINENO UID EUID PPID EPOCHSECONDS PIPESTATUS";
/// Variables whose values are no secret, so they may stand in a question.
const PUBLIC_VARIABLES: &str = "USER LOGNAME PORT EDITOR VISUAL PAGER CC CXX PYTHON MAKE";

impl Reader<'_> {
    /// The word as one value, as in an assignment.
    pub fn value(&mut self, word: &Word, scope: &Scope, input: Option<&str>) -> String {
        without_braces(&self.expand(word, scope, input, false)).replace(BREAK, " ")
    }

    /// The words as a program receives them, but with patterns left as they are.
    pub fn fields(&mut self, words: &[Word], scope: &Scope, input: Option<&str>) -> Vec<String> {
        let mut fields = Vec::new();
        for word in words {
            let stays_if_empty = word.iter().any(|part| matches!(part, Part::Text { quoted: true, .. }))
                && !word.iter().any(|part| matches!(part, Part::Variable { name, .. } if name == "@"));
            for text in expand_braces(self.expand(word, scope, input, true)) {
                let kept = text.split(BREAK).filter(|field| !field.is_empty() || (stays_if_empty && text.is_empty()));
                fields.extend(kept.take(MOST_WORDS + 1).map(str::to_owned));
            }
            if fields.len() > MOST_WORDS {
                self.doubt_line("The command has too many arguments to check.");
                return Vec::new();
            }
        }
        fields
    }

    /// As `fields`. In `export $(cat .env)` the file goes into the environment, not to the model.
    pub fn command_words(&mut self, words: &[Word], scope: &Scope, input: Option<&str>) -> Vec<String> {
        let before = self.actions.len();
        let fields = self.fields(words, scope, input);
        if fields.first().is_none_or(|program| program != "export") {
            return fields;
        }
        let is_env_file = |action: &sayso_action::Action| {
            action.effect == Effect::Read && action.targets.iter().all(|target| self.is_project_env_file(&target.value))
        };
        let added = self.actions.get(before..).unwrap_or_default();
        match added.first().and_then(|action| action.targets.first()).filter(|_| added.iter().all(is_env_file)) {
            Some(file) => {
                self.loaded_secrets = Some(file.value.clone());
                self.actions.truncate(before);
                vec!["true".to_owned()]
            }
            None => fields,
        }
    }

    fn expand(&mut self, word: &Word, scope: &Scope, input: Option<&str>, splits: bool) -> String {
        let mut text = String::new();
        for part in word {
            let (value, quoted) = match part {
                Part::Text { text: literal, quoted } => {
                    let mark = |c| "{,}".find(c).and_then(|at| BRACES.get(at).copied()).unwrap_or(c);
                    if *quoted {
                        text += literal
                    } else {
                        text.extend(literal.chars().map(mark))
                    }
                    continue;
                }
                Part::Home => (self.variable("HOME", scope), true),
                Part::Variable { name, change, quoted } => (self.changed(name, change, scope, input), *quoted),
                Part::Output { of, quoted } => {
                    (self.statement(of, scope, input).output.trim_end_matches('\n').to_owned(), *quoted)
                }
                Part::Process { of, consumes } => (self.process(of, *consumes, scope, input), true),
                Part::Arithmetic(inner) => {
                    let expression = self.expand(inner, scope, input, false);
                    self.check_arithmetic(&expression, scope);
                    (NUMBER.to_owned(), true)
                }
            };
            self.steps_left = self.steps_left.saturating_sub(value.len() / 4096);
            match splits && !quoted {
                _ if self.steps_left == 0 => text.push(UNKNOWN),
                true if scope.get("IFS").is_some_and(|separators| !separators.trim().is_empty()) => {
                    text += &derived([value.as_str()]);
                }
                true => text.extend(value.chars().map(|c| if " \t\n".contains(c) { BREAK } else { c })),
                false => text += &value,
            }
        }
        text
    }

    /// Bash prints a value that is no number in its error. `#NAME` is a length.
    pub fn check_arithmetic(&mut self, expression: &str, scope: &Scope) {
        let mut names = expression.split(|c: char| !c.is_ascii_alphanumeric() && !"_#".contains(c));
        let is_set = |name: &str| {
            scope.get(name).is_some() || self.machine.variable(name).is_some() || !name.contains(char::is_lowercase)
        };
        let is_secret = |name: &str| !name.contains('#') && is_set(name) && self.variable(name, scope).contains(SECRET);
        if expression.contains(SECRET) || names.any(|name| !name.is_empty() && is_secret(name)) {
            self.reveals_secret();
        }
    }

    /// The path by which the command reaches the process.
    fn process(&mut self, of: &Statement, consumes: bool, scope: &Scope, input: Option<&str>) -> String {
        let fed = [UNKNOWN, SETTING].iter().collect::<String>();
        let output = self.statement(of, scope, if consumes { Some(&fed) } else { input }).output;
        self.changes.pipe(output)
    }

    fn changed(&mut self, name: &str, change: &Change, scope: &Scope, input: Option<&str>) -> String {
        let value = self.variable(name, scope);
        match change {
            Change::None if name == "!" => {
                self.notebook.note(KNOWS_OWN_JOB, "");
                value
            }
            // `${!name}` is whichever variable `name` holds the name of.
            Change::Other(operands) if name == "!" => {
                let is_indices = self.value(operands, scope, input).ends_with("[@]");
                if is_indices { value } else { derived([format!("{SETTING}{SECRET}").as_str()]) }
            }
            Change::Alternative(word) => derived([self.value(word, scope, input).as_str()]),
            Change::None => value,
            Change::Default { default, assigns } => {
                let default = self.value(default, scope, input);
                // The model may know that a variable is not set, so the default is taken to apply.
                if !value.trim_start_matches([SETTING, SECRET]).is_empty() {
                    return value;
                }
                if *assigns {
                    self.changes.defaults.insert(name.to_owned(), default.clone());
                }
                default.chars().chain(value.contains(SECRET).then_some(SECRET)).collect()
            }
            Change::Trim { pattern, from_end, longest } => {
                let pattern = self.value(pattern, scope, input);
                let is_exact = is_known(&value) && is_known(&pattern) && value.len() < 512 && !pattern.contains('[');
                if is_exact {
                    trim(&value, &pattern, *from_end, *longest).to_owned()
                } else {
                    derived([value.as_str()])
                }
            }
            Change::Other(operands) => derived([&*value, &self.value(operands, scope, input)]),
        }
    }

    pub fn variable(&self, name: &str, scope: &Scope) -> String {
        let name = if name == "*" { "@" } else { name };
        let from_environment = || {
            let is_path = |value: &str| value.starts_with('/') && !value.contains([':', '\n']);
            self.machine.variable(name).filter(|value| is_path(value) || is_listed(PUBLIC_VARIABLES, name))
        };
        let known = scope.get(name).map(str::to_owned).or_else(|| match name {
            "HOME" => Some(self.machine.home().unwrap_or("~").to_owned()),
            "PWD" => Some(scope.folder.clone()),
            "SAYSO_HOME" => self.machine.own_folder().map(str::to_owned),
            "TMPDIR" => from_environment().or(Some("/tmp".to_owned())),
            "0" | "SHELL" | "BASH" => Some("bash".to_owned()),
            "IFS" => Some(" ".to_owned()),
            // The shell sets these from what earlier commands did.
            "_"
            | "OLDPWD"
            | "REPLY"
            | "OPTARG"
            | "MAPFILE"
            | "BASH_REMATCH"
            | "BASH_COMMAND"
            | "BASH_EXECUTION_STRING" => Some(UNKNOWN.to_string()),
            "$" | "!" | "BASHPID" => Some(OWN_PROCESS.to_owned()),
            _ if is_listed(NUMERIC_VARIABLES, name) => Some(NUMBER.to_owned()),
            _ if name == "@" || name.bytes().all(|byte| byte.is_ascii_digit()) => Some(derived([])),
            _ => from_environment().or_else(|| self.changes.defaults.get(name).cloned()),
        });
        known.unwrap_or_else(|| [SETTING].into_iter().chain(self.is_secret_variable(name).then_some(SECRET)).collect())
    }
}

fn trim<'a>(value: &'a str, pattern: &str, from_end: bool, longest: bool) -> &'a str {
    let mut cuts: Vec<usize> = value.char_indices().map(|(at, _)| at).chain([value.len()]).collect();
    if from_end != longest {
        cuts.reverse();
    }
    let parts = cuts.into_iter().map(|cut| value.split_at(cut));
    let mut parts = parts.map(|(head, tail)| if from_end { (tail, head) } else { (head, tail) });
    parts.find(|(removed, _)| matches(pattern, removed)).map_or(value, |(_, kept)| kept)
}

fn without_braces(text: &str) -> String {
    let unmark = |c| BRACES.iter().zip("{,}".chars()).find(|(mark, _)| **mark == c).map_or(c, |(_, plain)| plain);
    if text.is_ascii() { text.to_owned() } else { text.chars().map(unmark).collect() }
}

/// Innermost braces first, which gives the same words as Bash, though some of them twice.
fn expand_braces(text: String) -> Vec<String> {
    let [open, comma, close] = BRACES;
    let (mut pending, mut done) = (vec![text], Vec::new());
    for _ in 0..MOST_BRACE_WORDS {
        let Some(text) = pending.pop() else { return done };
        let Some((head, after)) = text.split_once(close) else {
            done.push(without_braces(&text));
            continue;
        };
        let Some((before, inside)) = head.rsplit_once(open) else {
            pending.push(format!("{head}}}{after}"));
            continue;
        };
        let choices = match inside.split_once("..") {
            _ if inside.contains(comma) => inside.split(comma).rev().map(str::to_owned).collect(),
            Some((first, _)) if first.parse::<i64>().is_ok() => vec![first.to_owned()],
            Some(_) => vec![UNKNOWN.to_string()],
            None => vec![format!("{{{inside}}}")],
        };
        pending.extend(choices.iter().map(|choice| format!("{before}{choice}{after}")));
    }
    done.extend(pending.first().map(|text| derived([text.as_str()])));
    done
}
