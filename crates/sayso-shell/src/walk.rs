//! Follows a command line's control flow. Every branch is taken, each with the folder and variables that it would have.

use std::collections::BTreeMap;
use std::rc::Rc;

use sayso_action::Action;

use super::Reader;
use super::syntax::{self, Assignment, Join, Part, Redirect, Statement, Word};
use super::tampering::{names_store_variable, spells_own_command};
use super::text::{BREAK, UNKNOWN, derived, is_listed};

pub const MOST_STATEMENTS: usize = 20_000;
pub const DECLARATIONS: &str = "export declare typeset local readonly";
const DEEPEST: usize = 96;
/// How many different states are told apart at one point of the line.
const MOST_SCOPES: usize = 8;
/// Each assignment copies them all.
const MOST_VARIABLES: usize = 1024;
const LONGEST_VALUE: usize = 1 << 20;

/// The state of a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    pub folder: String,
    variables: Rc<BTreeMap<String, Rc<str>>>,
}

impl Scope {
    pub fn new(folder: String) -> Self {
        Self { folder, variables: Rc::default() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(AsRef::as_ref)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        let value = if value.len() > LONGEST_VALUE { derived([value]).into() } else { value.into() };
        Rc::make_mut(&mut self.variables).insert(name.to_owned(), value);
    }

    /// The scope of a function or script that is called with `arguments`.
    pub fn called_with(&self, arguments: &[String]) -> Self {
        let mut scope = self.clone();
        for number in 0..9 {
            scope.set(&(number + 1).to_string(), arguments.get(number).map_or("", String::as_str));
        }
        scope.set("@", &arguments.join(&BREAK.to_string()));
        scope
    }

    /// This scope, after a function that was called from `caller` has returned.
    pub fn returned_to(mut self, caller: &Self) -> Self {
        let is_argument = |name: &String| name == "@" || name.parse::<u8>().is_ok();
        let variables = Rc::make_mut(&mut self.variables);
        variables.retain(|name, _| !is_argument(name));
        variables.extend(
            caller
                .variables
                .iter()
                .filter(|(name, _)| is_argument(name))
                .map(|(name, value)| (name.clone(), value.clone())),
        );
        self
    }

    /// Notes an attribute, such as `export`, of a variable.
    pub fn mark(&mut self, attribute: &str, name: &str) {
        self.set(&format!("{attribute} {name}"), "");
    }

    pub fn unmark(&mut self, attribute: &str, name: &str) {
        Rc::make_mut(&mut self.variables).remove(&format!("{attribute} {name}"));
    }

    pub fn is_marked(&self, attribute: &str, name: &str) -> bool {
        self.get(&format!("{attribute} {name}")).is_some()
    }

    /// The variables that the line has exported.
    pub fn exported(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables
            .iter()
            .filter(|(name, _)| self.is_marked("export", name))
            .map(|(name, value)| (&**name, &**value))
    }

    /// What a new shell gets of this one.
    pub fn inherited(&self) -> Self {
        let is_exported = |name: &str| {
            name.starts_with("export ") || self.is_marked("export", name) || matches!(name, "HOME" | "PATH")
        };
        let variables = self.variables.iter().filter(|(name, _)| is_exported(name));
        let variables = variables.map(|(name, value)| (name.clone(), value.clone())).collect();
        Self { folder: self.folder.clone(), variables: Rc::new(variables) }
    }

    /// Forgets all in which the two differ.
    fn merge(mut self, other: Self) -> Self {
        if self.folder != other.folder {
            self.folder = UNKNOWN.to_string();
        }
        let names: Vec<String> = self.variables.keys().chain(other.variables.keys()).cloned().collect();
        for name in names {
            if self.get(&name) != other.get(&name) {
                self.set(&name, &derived(self.get(&name).into_iter().chain(other.get(&name))));
            }
        }
        self
    }
}

/// The states in which a statement can end, and what it prints.
#[derive(Default)]
pub struct Flow {
    pub passed: Vec<Scope>,
    pub failed: Vec<Scope>,
    pub output: String,
}

impl Flow {
    /// It may pass or fail, and leaves the shell in `scope`.
    pub fn either(scope: &Scope, output: String) -> Self {
        Self { passed: vec![scope.clone()], failed: vec![scope.clone()], output }
    }

    pub fn scopes(self) -> Vec<Scope> {
        union(self.passed, self.failed)
    }

    pub fn or(self, other: Self) -> Self {
        let output = if self.output == other.output { self.output } else { derived([&*self.output, &other.output]) };
        Self { passed: union(self.passed, other.passed), failed: union(self.failed, other.failed), output }
    }
}

fn union(mut scopes: Vec<Scope>, more: Vec<Scope>) -> Vec<Scope> {
    for scope in more {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    if scopes.len() > MOST_SCOPES { scopes.into_iter().reduce(Scope::merge).into_iter().collect() } else { scopes }
}

fn append(output: &mut String, more: &str) {
    if output.len() + more.len() > LONGEST_VALUE { *output = derived([output, more]) } else { *output += more }
}

impl Reader<'_> {
    /// Reads `source` as shell. `input` is what its standard input holds, if anything is connected to that.
    pub fn shell(&mut self, source: &str, scope: &Scope, input: Option<&str>) -> Flow {
        if names_store_variable(source) {
            self.tampering();
        }
        if source.contains(UNKNOWN) {
            self.doubt_line("It runs commands that are only known when it runs.");
            return Flow::either(scope, UNKNOWN.to_string());
        }
        self.steps_left = self.steps_left.saturating_sub(source.len() / 1024);
        match (self.steps_left > 0).then(|| syntax::parse(source, self.depth == 0)) {
            Some(Ok(statement)) => {
                let flow = self.statement(&statement, scope, input);
                if self.actions.iter().any(|action| action.doubt.is_some()) && spells_own_command(source) {
                    self.tampering();
                }
                return flow;
            }
            Some(Err(_)) => self.doubt_line("The command could not be parsed as Bash."),
            None => self.doubt_line("The command is too involved to check."),
        }
        Flow::either(scope, UNKNOWN.to_string())
    }

    pub fn statement(&mut self, statement: &Statement, scope: &Scope, input: Option<&str>) -> Flow {
        if scope.variables.len() > MOST_VARIABLES {
            self.steps_left = 0;
        }
        let flow = self.within_limits(|reader| reader.follow(statement, scope, input));
        flow.unwrap_or_else(|| Flow::either(scope, UNKNOWN.to_string()))
    }

    /// Does `work` unless the line has had its share of time or depth.
    pub fn within_limits<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.steps_left == 0 || self.depth == DEEPEST {
            self.steps_left = 0;
            self.report(Action::doubtful("The command is too involved to check."));
            return None;
        }
        (self.steps_left, self.depth) = (self.steps_left - 1, self.depth + 1);
        let result = work(self);
        self.depth -= 1;
        Some(result)
    }

    fn in_each(&mut self, statement: &Statement, scopes: &[Scope], input: Option<&str>) -> Flow {
        scopes.iter().map(|scope| self.statement(statement, scope, input)).reduce(Flow::or).unwrap_or_default()
    }

    fn follow(&mut self, statement: &Statement, scope: &Scope, input: Option<&str>) -> Flow {
        let here = std::slice::from_ref(scope);
        match statement {
            Statement::Placed(place, inner) => {
                let outer = self.quoting.current.replace(place.clone());
                let flow = self.follow(inner, scope, input);
                self.quoting.current = outer;
                flow
            }
            Statement::Simple { assignments, words } => self.simple(assignments, words, scope, input),
            Statement::Expression(word) => {
                self.value(word, scope, input);
                Flow::either(scope, String::new())
            }
            Statement::Redirected(inner, redirects) => self.redirected(inner, redirects, scope, input),
            Statement::Pipeline(commands) => {
                let mut output = input.map(str::to_owned);
                for command in commands {
                    output = Some(self.statement(command, scope, output.as_deref()).output);
                }
                Flow::either(scope, output.unwrap_or_default())
            }
            Statement::Chain(first, rest) => self.chain(first, rest, scope, input),
            Statement::Sequence(statements) => {
                let (mut flow, mut scopes) = (Flow::either(scope, String::new()), here.to_vec());
                for statement in statements {
                    let next = self.in_each(statement, &scopes, input);
                    append(&mut flow.output, &next.output);
                    (flow.passed, flow.failed) = (next.passed, next.failed);
                    // What follows an `exit` is read too, in case that does not exit.
                    if !(flow.passed.is_empty() && flow.failed.is_empty()) {
                        scopes = union(flow.passed.clone(), flow.failed.clone());
                    }
                }
                flow
            }
            Statement::Not(inner) => {
                let flow = self.statement(inner, scope, input);
                Flow { passed: flow.failed, failed: flow.passed, output: flow.output }
            }
            Statement::Subshell(inner) => Flow::either(scope, self.statement(inner, scope, input).output),
            Statement::Branches(branches, otherwise) => {
                let (mut undecided, mut flows) = (here.to_vec(), Vec::new());
                for (condition, then) in branches {
                    let test = self.in_each(condition, &undecided, input);
                    let mut flow = self.in_each(then, reached(&test.passed, scope), input);
                    flow.output.insert_str(0, &test.output);
                    flows.push(flow);
                    undecided = reached(&test.failed, scope).to_vec();
                }
                flows.into_iter().fold(self.in_each(otherwise, &undecided, input), Flow::or)
            }
            Statement::While(condition, body) => self.repeat(here.to_vec(), |reader, scopes| {
                let test = reader.in_each(condition, scopes, input);
                let flow = reader.in_each(body, reached(&test.passed, scope), input);
                Flow { failed: union(flow.failed, test.failed), output: test.output + &flow.output, ..flow }
            }),
            Statement::For { variable, values, body } => {
                let mut values = self.fields(values, scope, input);
                values.dedup();
                if values.is_empty() {
                    values.push(UNKNOWN.to_string());
                }
                self.repeat(here.to_vec(), |reader, scopes| {
                    let each = |value: &String| {
                        let mut scopes = scopes.to_vec();
                        scopes.iter_mut().for_each(|scope| reader.assign(variable, value, scope));
                        let mut flow = reader.in_each(body, &scopes, input);
                        // Otherwise every value would count as a state of its own.
                        for scope in flow.passed.iter_mut().chain(&mut flow.failed) {
                            scope.set(variable, &derived([value.as_str()]));
                        }
                        flow
                    };
                    values.iter().map(each).reduce(Flow::or).unwrap_or_default()
                })
            }
            Statement::Function(name, body) => {
                if self.functions.insert(name.clone(), Rc::clone(body)).is_some_and(|old| !Rc::ptr_eq(&old, body))
                    || name.starts_with("command_not_found")
                {
                    self.doubt_line("It redefines a command.");
                }
                Flow::either(scope, String::new())
            }
        }
    }

    fn chain(&mut self, first: &Statement, rest: &[(Join, Statement)], scope: &Scope, input: Option<&str>) -> Flow {
        let mut flow = self.statement(first, scope, input);
        for (join, statement) in rest {
            let on_success = *join == Join::And;
            let taken = std::mem::take(if on_success { &mut flow.passed } else { &mut flow.failed });
            let others = if on_success { &flow.failed } else { &flow.passed };
            let next = self.in_each(statement, reached(&taken, others.first().unwrap_or(scope)), input);
            // After `||`, one cannot tell which side's output it will be.
            match on_success || next.output.is_empty() {
                true => append(&mut flow.output, &next.output),
                false if flow.output == next.output => {}
                false => flow.output = derived([&*flow.output, &next.output]),
            }
            (flow.passed, flow.failed) = (union(flow.passed, next.passed), union(flow.failed, next.failed));
        }
        flow
    }

    /// Follows a loop's body until it brings no new state. States that keep changing are merged into one.
    fn repeat(&mut self, mut scopes: Vec<Scope>, mut round: impl FnMut(&mut Self, &[Scope]) -> Flow) -> Flow {
        let mut output = String::new();
        for count in 0..MOST_SCOPES {
            let flow = round(self, &scopes);
            output = if count == 0 || output == flow.output {
                flow.output.clone()
            } else {
                derived([&*output, &flow.output])
            };
            let mut after = union(scopes.clone(), flow.scopes());
            if count > 1 && after != scopes {
                after = after.into_iter().reduce(Scope::merge).into_iter().collect();
            }
            if after == scopes {
                break;
            }
            scopes = after;
        }
        // Pieces that do not end their line could join into anything.
        if !output.is_empty() && !output.ends_with('\n') {
            output = derived([output.as_str()]);
        }
        Flow { passed: scopes.clone(), failed: scopes, output }
    }

    fn simple(&mut self, assignments: &[Assignment], words: &[Word], scope: &Scope, input: Option<&str>) -> Flow {
        let words = self.command_words(words, scope, input);
        let keyword = words.first().filter(|first| is_listed(DECLARATIONS, first));
        let mut inner = scope.clone();
        for assignment in assignments {
            let values = match assignment.is_array {
                true => self.fields(&assignment.values, &inner, input),
                false => assignment.values.iter().map(|word| self.value(word, &inner, input)).collect(),
            };
            let mut value = values.join(&BREAK.to_string());
            if assignment.is_partial {
                let old = self.variable(&assignment.name, &inner);
                value = if assignment.is_array { format!("{old}{BREAK}{value}") } else { derived([&*old, &value]) };
            }
            self.assign(&assignment.name, &value, &mut inner);
            keyword.inspect(|keyword| inner.mark(keyword, &assignment.name));
            let exports = |word: &String| word == "export" || (word.starts_with('-') && word.contains('x'));
            if !words.is_empty() && (keyword.is_none() || words.iter().any(exports)) {
                self.export(&assignment.name, &mut inner);
            }
        }
        if keyword.is_some() && words.len() == 1 && !assignments.is_empty() {
            return Flow::either(&inner, String::new());
        }
        if words.is_empty() {
            return Flow::either(&inner, String::new());
        }
        let flow = self.command(&words, &inner, input);
        let stays = |after: &Scope| *after == inner;
        // Variables set for one program are gone after it.
        if flow.passed.iter().chain(&flow.failed).all(stays) && !assignments.is_empty() && keyword.is_none() {
            return Flow::either(scope, flow.output);
        }
        flow
    }

    fn redirected(&mut self, inner: &Statement, redirects: &[Redirect], scope: &Scope, input: Option<&str>) -> Flow {
        let (mut input, mut writes) = (input.map(str::to_owned), Vec::new());
        for redirect in redirects {
            match redirect {
                Redirect::Feed(word) => input = Some(self.value(word, scope, input.as_deref())),
                Redirect::Read(word) => {
                    let paths = self.fields(std::slice::from_ref(word), scope, input.as_deref());
                    input = Some(paths.iter().map(|path| self.read(path, scope)).collect());
                }
                Redirect::Write { to, appends, is_stdout } => {
                    let paths = self.fields(std::slice::from_ref(to), scope, input.as_deref());
                    writes.extend(paths.into_iter().map(|path| (path, *appends, *is_stdout)));
                }
            }
        }
        let mut flow = self.statement(inner, scope, input.as_deref());
        let is_exec = matches!(inner, Statement::Simple { words, .. }
            if matches!(words.first().map(Vec::as_slice), Some([Part::Text { text, .. }]) if text == "exec"));
        for (path, appends, is_stdout) in &writes {
            // `exec` and duplicated descriptors can lead any later output here.
            let text = if *is_stdout && !is_exec { flow.output.clone() } else { derived([flow.output.as_str()]) };
            self.write(path, &text, *appends, scope);
        }
        if writes.iter().any(|(path, _, is_stdout)| *is_stdout && (!path.starts_with("/dev/") || path == "/dev/null")) {
            flow.output.clear();
        }
        flow
    }
}

/// No statement goes unread: one that seems out of reach is read in `otherwise`.
fn reached<'a>(scopes: &'a [Scope], otherwise: &'a Scope) -> &'a [Scope] {
    if scopes.is_empty() { std::slice::from_ref(otherwise) } else { scopes }
}
