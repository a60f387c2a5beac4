//! Passwords on command lines, as in `curl -u name:…` or `mysql -p…`.

use std::ops::Range;

use crate::settings::{Naming, Unquoted, naming, value_at};

const OPTIONS: &str = include_str!("../data/password-options.txt");
/// What reads a password from a pipe.
const READERS: [&str; 4] = ["--password-stdin", "sudo -S", "chpasswd", "--with-token"];

/// The passwords that commands in `text` are given.
pub fn command_passwords(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut offset) = (Vec::new(), 0);
    let programs: Vec<(&str, &str)> = OPTIONS.lines().skip(1).filter_map(|line| line.split_once(' ')).collect();
    for line in text.split_inclusive('\n') {
        let is_piped = line.contains('|') && READERS.iter().any(|reader| line.contains(reader));
        let mut options: Vec<String> = Vec::new();
        let (mut at, mut after_set) = (offset, false);
        for word in line.split_inclusive(' ') {
            let name = word.trim_end();
            let option = options.iter().find(|option| word.starts_with(option.as_str()));
            let is_long_option = name.starts_with("--") && !name.contains('=') && !name.ends_with("stdin");
            let names_secret = (is_long_option || after_set) && matches!(naming(name), Naming::Secret | Naming::Key);
            if let Some(option) = option {
                found.extend(password_at(text, at + option.len()));
            } else if word.ends_with(' ') && (names_secret || (is_piped && name == "echo")) {
                found.extend(password_at(text, at + word.len()));
            }
            if let Some((_, listed)) =
                programs.iter().find(|(program, _)| Some(*program) == name.rsplit(['/', '(', '"']).next())
            {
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

/// The argument at `start`, less the user's name of `name:password`.
fn password_at(text: &str, start: usize) -> Option<Range<usize>> {
    let (span, _) = value_at(text, start, Unquoted::Word)?;
    let value = text.get(span.clone())?;
    let password = value.split_once(':').map_or(value, |(_, password)| password);
    let is_literal = !password.is_empty() && !password.starts_with(['-', '$']) && !value.contains("://");
    is_literal.then(|| span.end - password.len()..span.end)
}
