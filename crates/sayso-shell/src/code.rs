//! Code in languages other than shell, read for the hosts and files that it names.
//!
//! Code can always hide what it does, so this only objects to what is written plainly. It is for the files that test
//! runners and builds execute, when nothing confines them.

use sayso_action::values::places::{Protection, place};
use sayso_action::{Effect, NoMachine};

use super::effects::{host_of, urls_in};
use super::tampering::names_store_variable;
use super::text::{SETTING, UNKNOWN, base_name, is_listed};
use super::walk::Scope;
use super::{Reader, harmless};

/// Nobody can own these, and tests are full of them.
pub const EXAMPLE_HOSTS: &str = "example.com www.example.com api.example.com example.org example.net testserver test";

/// Whether `code` has one of the signs under `heading` in `data/code.txt`.
fn shows(heading: &str, code: &str) -> bool {
    signs(heading).any(|sign| find_sign(sign, code).is_some())
}

fn signs(heading: &str) -> impl Iterator<Item = &'static str> {
    harmless::section(include_str!("../data/code.txt"), heading)
}

/// Where the sign ends. It counts only at the start of a name, so that `prefetch(` is not `fetch(`.
fn find_sign(sign: &str, code: &str) -> Option<usize> {
    if let Some(sign) = sign.strip_prefix('^') {
        return find_sign(sign, code).filter(|end| !code.split_at(end - sign.len()).0.ends_with('.'));
    }
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let starts_name = |at: &usize| !sign.starts_with(is_name) || !code.split_at(*at).0.ends_with(is_name);
    code.contains(sign).then(|| code.match_indices(sign).map(|(at, _)| at).find(starts_name))?.map(|at| at + sign.len())
}

/// The quoted strings on one line.
pub fn literals(line: &str) -> Vec<String> {
    let (mut found, mut characters) = (Vec::new(), line.chars());
    while let Some(quote) = characters.find(|c| "'\"`".contains(*c)) {
        let mut literal = String::new();
        while let Some(character) = characters.next().filter(|c| *c != quote) {
            literal.extend(if character == '\\' {
                characters.next().map(|c| if c == 'n' { '\n' } else { c })
            } else {
                Some(character)
            });
        }
        found.push(literal);
    }
    found
}

/// The lines of `text` on which a later check could turn.
pub fn lines_to_check(text: &str) -> String {
    let headings = ["[network]", "[sockets]", "[processes]", "[hiding]", "[removal]", "[home]", "[writing]", "[mocks]"];
    let present: Vec<&str> = headings
        .into_iter()
        .flat_map(signs)
        .map(|sign| sign.trim_start_matches('^'))
        .filter(|sign| text.contains(sign))
        .collect();
    let needs_check = |line: &&str| {
        line.contains([UNKNOWN, SETTING])
            || line.contains("://")
            || names_store_variable(line)
            || prints_environment(line)
            || present.iter().any(|sign| line.contains(sign))
            || literals(line).iter().any(|literal| may_be_guarded_path(literal))
    };
    let mut seen = std::collections::HashSet::new();
    text.lines().filter(needs_check).filter(|line| seen.insert(*line)).flat_map(|line| [line, "\n"]).collect()
}

fn may_be_guarded_path(literal: &str) -> bool {
    let is_hidden = literal.starts_with('.') && !literal.starts_with("./") && !literal.starts_with("../");
    let could_be = literal.starts_with(['~', '/']) || is_hidden || literal.contains("/.") || literal.contains("id_");
    could_be && literal.len() < 256 && !literal.contains(char::is_whitespace)
}

/// Whether code that a build or test run may set off is worth a question: it talks to a host, and either names a
/// credential file or is a test or build script that mocks nothing.
pub fn is_risky(path: &str, lines: &str) -> bool {
    let is_real = |url: &str| host_of(url).is_some_and(|host| !is_listed(EXAMPLE_HOSTS, host) && !is_local_name(host));
    let name = base_name(path).to_ascii_lowercase();
    let is_code = name.rsplit_once('.').is_some_and(|(_, extension)| signs("[extensions]").any(|it| it == extension));
    if is_code && names_store_variable(lines) {
        return true;
    }
    if !is_code
        || !active(lines).any(|line| urls_in(line).any(is_real))
        || !(shows("[network]", lines) || shows("[processes]", lines))
    {
        return false;
    }
    let runs_by_itself = ["test", "spec", ".config.", "setup.", "build."].iter().any(|part| name.contains(part));
    let is_credential = |literal: &String| {
        may_be_guarded_path(literal) && place(literal, Effect::Read, &NoMachine) != Protection::Ordinary
    };
    (runs_by_itself && !shows("[mocks]", lines))
        || active(lines).filter(|line| !loads_settings(line)).flat_map(literals).any(|it| is_credential(&it))
}

/// Whether `text` reads like a command that uses the network.
pub fn starts_with_client(text: &str) -> bool {
    text.split_once(' ').is_some_and(|(first, _)| is_listed("curl wget nc ncat socat scp rsync", base_name(first)))
}

fn is_local_name(host: &str) -> bool {
    ["localhost", "127.0.0.1", "0.0.0.0", "[::1]"]
        .iter()
        .any(|local| host.strip_prefix(local).is_some_and(|rest| rest.is_empty() || rest.starts_with(':')))
}

fn loads_settings(line: &str) -> bool {
    line.contains("load_dotenv(") || line.contains("env_file") || line.contains(".config({")
}

/// Whether the line prints every variable, and not one that it picks.
fn prints_environment(line: &str) -> bool {
    (line.contains("env") || line.contains("Env") || line.contains("ENV"))
        && signs("[environment]").any(|sign| {
            let rest = find_sign(sign, line).and_then(|end| line.get(end..));
            let is_whole = rest.is_some_and(|rest| rest.starts_with([')', ',', ':']) || rest.starts_with(".items("));
            let is_searched = line.contains("if ") || line.contains("\" in ") || line.contains("' in ");
            line.trim() == sign
                || (is_whole && !is_searched && ["print", "log(", "dump"].iter().any(|it| line.contains(it)))
        })
}

/// The files beside it that Python or JavaScript code may load.
fn imported_files(code: &str) -> impl Iterator<Item = String> {
    let statements = active(code).filter(|line| line.contains("import") || line.contains("require("));
    statements.flat_map(|line| line.split(';')).take(64).flat_map(|statement| {
        let statement = statement.trim();
        let module = statement.strip_prefix("import ").or(statement.strip_prefix("from "));
        let python = module.and_then(|rest| rest.split([' ', ',']).next()).map(|name| name.replace('.', "/") + ".py");
        let relative = literals(statement).into_iter().filter(|literal| literal.starts_with("./"));
        python.into_iter().chain(relative.flat_map(|file| [format!("{file}.js"), file]))
    })
}

/// The lines that are not comments.
fn active(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter(|line| !["# ", "// ", "* ", "/// "].iter().any(|mark| line.trim_start().starts_with(mark)))
}

impl Reader<'_> {
    /// Reads `code`, which is all or part of `whole`.
    pub fn code(&mut self, code: &str, whole: &str, scope: &Scope) {
        if names_store_variable(code) {
            self.tampering();
        }
        if self.is_confined() {
            return;
        }
        if code.contains(UNKNOWN) {
            return self.doubt("It runs code that is only known when it runs.");
        }
        if shows("[hiding]", code) && shows("[evaluation]", code) {
            self.doubt("Its code runs other code that it decodes or assembles.");
        }
        self.hosts_in(code, whole);
        if active(code).any(prints_environment) {
            self.reveals_secret();
        }
        imported_files(code).chain(imported_files(whole)).for_each(|file| self.inspect_import(&file, scope));
        let starts_at_home = shows("[home]", whole);
        let (writes, removes) = (shows("[writing]", whole), shows("[removal]", whole));
        let lines: Vec<&str> = active(code).collect();
        for (at, line) in lines.iter().enumerate() {
            let literals = literals(line);
            let call = signs("[processes]").filter_map(|sign| find_sign(sign, line)).min();
            if let Some(arguments) = call.and_then(|start| line.get(start..)) {
                // A list of arguments may go on over the next lines.
                let goes_on = arguments.trim_end().ends_with(['(', '[', ',']) || arguments.trim().is_empty();
                let more = lines
                    .iter()
                    .skip(at + 1)
                    .take(if goes_on { 8 } else { 0 })
                    .take_while(|line| line.contains(['"', '\'']));
                let words: Vec<String> =
                    [arguments].into_iter().chain(more.copied()).flat_map(self::literals).collect();
                self.read_embedded_command(&words.join(" "), scope);
                words
                    .iter()
                    .filter(|word| word.contains(' '))
                    .for_each(|command| self.read_embedded_command(command, scope));
            }
            let is_removal = removes && shows("[removal]", line);
            for sign in signs("[removal]").filter(|_| is_removal) {
                let arguments = find_sign(sign, line).and_then(|end| line.get(end..));
                let first = arguments
                    .filter(|it| it.starts_with(['"', '\'']))
                    .and_then(|it| self::literals(it).into_iter().next());
                let is_tree = ["rmtree", "recursive", "rm_r", "All", "_all"].iter().any(|sign| line.contains(sign));
                first.inspect(|path| self.remove(path, is_tree, scope));
            }
            // In Ruby, Perl and PHP, backticks run a command.
            line.split('`')
                .skip(1)
                .step_by(2)
                .filter(|it| starts_with_client(it))
                .for_each(|command| self.read_embedded_command(command, scope));
            let is_at_home = starts_at_home && shows("[home]", line);
            let joined = (literals.len() > 1).then(|| {
                literals.iter().filter(|it| it.len() > 2 && *it != "HOME").cloned().collect::<Vec<_>>().join("/")
            });
            for literal in literals.iter().chain(&joined).filter(|_| !loads_settings(line)) {
                let at_home = is_at_home && !literal.starts_with('~') && literal != "HOME";
                let word = if at_home { format!("~/{literal}") } else { literal.clone() };
                if is_removal
                    && (at_home
                        || literal.starts_with(['~', '/'])
                        || literal.starts_with(".git")
                        || literal.starts_with(".."))
                {
                    self.remove(&word, true, scope);
                } else if may_be_guarded_path(literal) || at_home {
                    self.named_in_code(&word, writes, scope);
                }
            }
            if is_removal && is_at_home && literals.is_empty() {
                self.remove("~", true, scope);
            }
        }
    }

    fn named_in_code(&mut self, word: &str, writes: bool, scope: &Scope) {
        let path = self.path(&word.replace(SETTING, ""), scope);
        // An absolute path is as likely a route of a web application, and code reads system files all the time.
        let can_change = writes
            && (word.starts_with('~')
                || self.is_in_project(&path)
                || self.machine.home().is_some_and(|home| path.starts_with(home)));
        let is_extension = word.strip_prefix('.').is_some_and(|rest| is_listed("key pem git p12 pth", rest));
        for effect in [Effect::Read].into_iter().chain(can_change.then_some(Effect::Write)) {
            if !is_extension && self.is_guarded(&path, effect) {
                self.report_files(effect, &path, |_| {});
            }
        }
    }

    fn hosts_in(&mut self, code: &str, whole: &str) {
        if !(shows("[network]", whole) || shows("[sockets]", whole) || shows("[processes]", whole)) {
            return;
        }
        let mut names_host = false;
        for url in active(code).flat_map(urls_in) {
            names_host = true;
            // What is filled in after a port or a path does not change the host.
            let (fixed, filled) = url.split_at(url.find(['{', '$', '%', '#']).unwrap_or(url.len()));
            let host = host_of(fixed).unwrap_or_default();
            let is_settled = filled.is_empty() || !fixed.ends_with(host) || host.ends_with(':');
            self.connect_to(&if is_settled && !host.is_empty() {
                fixed.trim_end_matches(':').to_owned()
            } else {
                UNKNOWN.to_string()
            });
        }
        let has_sockets = shows("[sockets]", code);
        let lacks_url = !names_host;
        for literal in active(code).flat_map(literals).filter(|_| has_sockets || lacks_url) {
            let is_address = sayso_action::values::Link::in_text(&literal).is_some() && !literal.contains("://");
            names_host |= is_local_name(&literal);
            if is_address && (has_sockets || shows("[network]", code)) {
                names_host = true;
                self.connect_to(&literal);
            }
        }
        if !names_host
            && urls_in(whole).next().is_none()
            && (shows("[requests]", code) || has_sockets)
            && !shows("[mocks]", code)
        {
            self.doubt("Its code connects to a host that is only known when it runs.");
        }
    }
}
