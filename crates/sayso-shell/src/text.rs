//! Text with holes. A value that is only known when the command runs is a marker inside an ordinary string.

use std::borrow::Cow;

// The markers are Unicode noncharacters, and `plain` keeps them out of any input.

/// Anything at all.
pub const UNKNOWN: char = '\u{fdd0}';
/// A value from the user's environment or configuration: not the model's choice, but possibly a secret.
pub const SETTING: char = '\u{fdd1}';
/// Stands in a value that is a secret, or was made from one.
pub const SECRET: char = '\u{fdd6}';
/// Where an expansion falls into separate words.
pub const BREAK: char = '\u{fdd2}';
/// Unquoted `{`, `,` and `}`.
pub const BRACES: [char; 3] = ['\u{fdd3}', '\u{fdd4}', '\u{fdd5}'];

// These markers are digits, so that they read as numbers. No real process has an id this high.

/// Stands for a number, hash or time, which can be neither a path nor a host of the model's choosing.
pub const NUMBER: &str = "4194306";

/// Stands for the ids that a search for processes finds.
pub const SOME_PROCESS: &str = "4194305";
/// Stands for the shell, one of its jobs, or a development server.
pub const OWN_PROCESS: &str = "4194307";
pub const NUMBERS: [&str; 3] = [NUMBER, SOME_PROCESS, OWN_PROCESS];

pub fn plain(text: &str) -> Cow<'_, str> {
    let is_marker = |c: char| ('\u{fdd0}'..='\u{fdef}').contains(&c);
    if !text.is_ascii() && text.contains(is_marker) { text.replace(is_marker, "\u{fffd}").into() } else { text.into() }
}

pub fn is_known(text: &str) -> bool {
    text.is_ascii() || !text.contains([UNKNOWN, SETTING])
}

/// An unknown value that was computed from `sources`, and so may hold whatever secret they do.
pub fn derived<'a>(sources: impl IntoIterator<Item = &'a str>) -> String {
    let (mut has_setting, mut has_secret) = (false, false);
    for source in sources {
        has_setting |= source.contains(SETTING);
        has_secret |= source.contains(SECRET);
    }
    [UNKNOWN].into_iter().chain(has_setting.then_some(SETTING)).chain(has_secret.then_some(SECRET)).collect()
}

/// For people.
pub fn shown(text: &str) -> String {
    let text = text.replace([UNKNOWN, SETTING], "…").replace(SECRET, "");
    NUMBERS.iter().fold(text, |text, number| text.replace(number, "…"))
}

pub fn unquoted(text: &str) -> String {
    text.replace(['\'', '"', '\\'], "")
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// Whether `word` is in a list that blanks separate.
pub fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Whether `text` matches a shell pattern in which `*` also matches `/`. A bracket is taken to match any character.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text, mut retry) = (pattern, text, None);
    loop {
        let (mut wanted, mut found) = (pattern.chars(), text.chars());
        let after_bracket = || pattern.get(2..)?.split_once(']').map(|(_, rest)| rest);
        (pattern, text) = match (wanted.next(), found.next(), retry) {
            (None, None, _) => return true,
            (Some('*'), _, _) => *retry.insert((wanted.as_str(), text)),
            (Some('['), Some(_), _) if let Some(rest) = after_bracket() => (rest, found.as_str()),
            (Some(one), Some(other), _) if one == other || one == '?' => (wanted.as_str(), found.as_str()),
            (_, _, Some((after_star, skipped))) if !skipped.is_empty() => {
                *retry.insert((after_star, skipped.split_at(skipped.ceil_char_boundary(1)).1))
            }
            _ => return false,
        };
    }
}

/// Decodes the backslash escapes of `$'…'`, `printf` and `echo -e`. One that spells a character by number is unknown.
pub fn unescape(text: &str) -> String {
    let (mut decoded, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match (character, if character == '\\' { characters.next() } else { None }) {
            (_, None) => decoded.push(character),
            (_, Some('n')) => decoded.push('\n'),
            (_, Some('t')) => decoded.push('\t'),
            (_, Some('r')) => decoded.push('\r'),
            (_, Some(literal @ ('\\' | '\'' | '"'))) => decoded.push(literal),
            (_, Some('x' | 'u' | 'U' | 'c' | '0'..='7')) => decoded.push(UNKNOWN),
            (_, Some(other)) => decoded.extend(['\\', other]),
        }
    }
    decoded
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns_match_as_in_a_shell() {
        for (pattern, text) in [("*", ""), (".e?v", ".env"), ("*.p[ey]*", "a.b.pem"), ("a*b*c", "abbc"), ("[", "[")] {
            assert!(matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("?", ""), ("*.py", "a.pyc"), ("a*b", "ac")] {
            assert!(!matches(pattern, text), "{pattern}");
        }
    }
}
