//! Passwords on command lines, as in `curl -u name:…` or `mysql -p…`.

use std::ops::Range;
use std::sync::LazyLock;

use crate::operands::password_operand;
use crate::settings::{Naming, Unquoted, naming, value_at};

/// Each program, with the options that take a password.
static PROGRAMS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    include_str!("../data/password-options.txt").lines().skip(1).filter_map(|line| line.split_once(' ')).collect()
});
/// What reads a password from a pipe.
const READERS: [&str; 5] = ["--password-stdin", "sudo -S", "passwd", "--with-token", "--passphrase-fd"];

/// The passwords that commands in `text` are given.
pub fn command_passwords(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut offset) = (Vec::new(), 0);
    if !text.contains(' ') {
        return found;
    }
    for line in text.split_inclusive('\n') {
        let is_piped = line.split_once('|').is_some_and(|(_, after)| READERS.iter().any(|it| after.contains(it)));
        let mut options: Vec<String> = Vec::new();
        let (mut at, mut after_set, mut prints) = (offset, false, false);
        for word in line.split_inclusive(' ') {
            let name = word.trim_end();
            let value = options.iter().find_map(|option| start_of_value(option, word));
            let is_long_option = name.starts_with("--") && !name.contains('=') && !name.ends_with("stdin");
            let names_secret = (is_long_option || after_set) && matches!(naming(name), Naming::Secret | Naming::Key);
            // As in `echo -n …` and `printf '%s' …`.
            let is_printed_next = matches!(name, "echo" | "printf") || (prints && is_format(name));
            if let Some(value) = value {
                found.extend(password_at(text, at + value));
            } else if word.ends_with(' ') && (names_secret || (is_piped && is_printed_next)) {
                found.extend(password_at(text, at + word.len()));
            }
            prints = is_printed_next;
            let program = name.rsplit(['/', '(', '"', '\'']).next().unwrap_or(name);
            found.extend(password_operand(text, program, at + name.len()).filter(|_| !name.starts_with('-')));
            if let Some((_, listed)) = PROGRAMS.iter().find(|(listed, _)| *listed == program) {
                options.extend(listed.split(' ').map(|option| option.replace('_', " ")));
                options.sort_by(|one, other| other.cmp(one));
                options.dedup();
            } else if matches!(name, "&&" | "||" | "|") || name.ends_with(';') {
                options.clear();
            }
            (at, after_set) = (at + word.len(), name == "set");
        }
        offset += line.len();
    }
    found
}

/// Where the value begins, if `word` is `option` in any of its spellings: `-u …`, `-sSu …`, `-ua:…`, `--user=…`.
fn start_of_value(option: &str, word: &str) -> Option<usize> {
    if word.starts_with(option) {
        return Some(option.len());
    }
    let name = option.strip_suffix(' ')?;
    match name.as_bytes() {
        [b'-', b'-', ..] => word.strip_prefix(name)?.starts_with('=').then_some(name.len() + 1),
        [b'-', _] if word.starts_with(name) && word.contains(':') => Some(name.len()),
        [b'-', letter] => match word.as_bytes() {
            [b'-', switches @ .., last, b' '] if last == letter && switches.len() <= 4 => {
                switches.iter().all(u8::is_ascii_alphabetic).then_some(word.len())
            }
            _ => None,
        },
        _ => None,
    }
}

fn is_format(word: &str) -> bool {
    word.starts_with('-') || word.contains("%s")
}

/// The argument at `start`, less the user's name of `name:password`.
fn password_at(text: &str, start: usize) -> Option<Range<usize>> {
    let (span, _) = value_at(text, start, Unquoted::Word)?;
    let value = text.get(span.clone())?;
    let password = value.split_once(':').map_or(value, |(_, password)| password);
    let is_literal =
        !password.is_empty() && !password.starts_with('$') && !is_format(password) && !value.contains("://");
    is_literal.then(|| span.end - password.len()..span.end)
}
