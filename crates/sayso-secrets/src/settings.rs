//! Secrets that are given to a name, as in `DB_PASS=…` or `"clientSecret": "…"`.

use std::ops::Range;

use sayso_action::name_words;

use crate::tokens::token_length;
use crate::urls::url_passwords;

/// How the word that makes a name a secret's ends: `PGPASSWORD` is one word.
const ENDINGS: &str = "password passwd passphrase secret token apikey secretkey accesskey privatekey";
const WORDS: &str = "pass pwd pw passcode auth authorization credential credentials cookie pat";
/// A name that ends in one of these only describes its secret.
const DESCRIBING: &str = "file path dir url uri endpoint host name id ids arn type kind length size limit count header \
    prefix field format policy ttl expiry expires expiration lifetime timeout at enabled required ref version sock env var";
/// A name with one of these is a cursor's, or that of a key that is no secret.
const HARMLESS: &str = "page next sync continuation max progress public pub publishable idempotency primary foreign \
    sort partition cache object row site ssh gpg";
const LONGEST_NAME: usize = 80;
const LONGEST_VALUE: usize = 8192;

fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Whether a variable or setting holds a secret.
pub fn is_secret_setting(name: &str, value: &str) -> bool {
    is_named_secret(name, value) || token_length(value).is_some() || url_passwords(value).next().is_some()
}

/// Whether `name` says that all of `value` is a secret.
pub fn is_named_secret(name: &str, value: &str) -> bool {
    let has_digit = value.bytes().any(|byte| byte.is_ascii_digit());
    let is_path = value.starts_with(['/', '~', '.']) && (value.contains('.') || !has_digit || value.len() < 32);
    let is_reference = match value.as_bytes() {
        [b'$', b'{' | b'(', ..] | [b'{' | b'<' | b'[', ..] | [b'%', .., b'%'] => true,
        [b'$', variable @ ..] => {
            variable.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_') && !has_digit
        }
        _ => value.contains("://"),
    };
    let is_switch = is_listed("true false none null undefined required optional string", &value.to_ascii_lowercase());
    if value.len() < 4 || is_path || is_reference || is_switch {
        return false;
    }
    let words = name_words(name);
    let Some(last) = words.last().filter(|last| !is_listed(DESCRIBING, last)) else { return false };
    let is_harmless = words.iter().any(|word| is_listed(HARMLESS, word));
    let ends_as_secret =
        |word: &String| ENDINGS.split(' ').any(|ending| word.ends_with(ending) && !(ending == "token" && is_harmless));
    let is_key = words.len() > 1 && words.iter().any(|word| is_listed("key salt", word)) && !is_harmless;
    words.iter().any(ends_as_secret) || is_listed(WORDS, last) || (is_key && has_digit && value.len() >= 12)
}

/// A name, and the value that it is given.
pub struct Assignment {
    pub name: Range<usize>,
    pub value: Range<usize>,
    pub is_quoted: bool,
}

/// Where a value with no quotation marks ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Unquoted {
    /// At a space or a shell's operator, as in a command.
    Word,
    /// At the line's end or a comment, as in a file of settings.
    Line,
}

/// The assignments in `text` whose name says that the value is a secret.
pub fn secret_assignments(text: &str, unquoted: Unquoted) -> Vec<Assignment> {
    let mut found: Vec<Assignment> = Vec::new();
    for sign in memchr::memchr3_iter(b'=', b':', b'>', text.as_bytes()) {
        if found.last().is_none_or(|last| last.value.end < sign) {
            found.extend(assignment_at(text, sign, unquoted));
        }
    }
    found
}

fn assignment_at(text: &str, sign: usize, unquoted: Unquoted) -> Option<Assignment> {
    let (before, after) = (text.get(..sign)?, text.get(sign + 1..)?);
    let end = before.trim_end_matches([' ', '\t']).trim_end_matches(['"', '\'', '\\', ']']).len();
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let name = end - before.get(..end)?.bytes().rev().take(LONGEST_NAME).take_while(in_name).count()..end;
    let is_element = text.as_bytes().get(sign) == Some(&b'>');
    // Any value will do to tell whether the name is worth a look at the real one.
    if (is_element && !before.get(..name.start)?.ends_with('<'))
        || !is_named_secret(text.get(name.clone())?, "a1b2c3d4e5f6")
    {
        return None;
    }

    let rest = after.strip_prefix('>').unwrap_or(after).trim_start_matches([' ', '\t']);
    let rest = ["Bearer ", "Basic ", "token "].iter().find_map(|scheme| rest.strip_prefix(scheme)).unwrap_or(rest);
    let (value, is_quoted) = value_at(text, text.len() - rest.len(), unquoted)?;
    let is_secret = is_named_secret(text.get(name.clone())?, text.get(value.clone())?);
    is_secret.then_some(Assignment { name, value, is_quoted: is_quoted || is_element })
}

/// The value that starts at `start`, without its quotation marks, and whether it had any.
pub fn value_at(text: &str, start: usize, unquoted: Unquoted) -> Option<(Range<usize>, bool)> {
    let rest = text.get(start..text.floor_char_boundary(start + LONGEST_VALUE))?;
    if let Some(mark) = ["\\\"", "\"", "'"].into_iter().find(|mark| rest.starts_with(mark)) {
        let inside = rest.get(mark.len()..)?.lines().next()?;
        let is_unescaped = |(at, _): &(usize, &str)| mark != "\"" || !inside.split_at(*at).0.ends_with('\\');
        let length = inside.match_indices(mark).find(is_unescaped)?.0;
        return Some((start + mark.len()..start + mark.len() + length, true));
    }
    let value = match unquoted {
        Unquoted::Word => {
            let word = rest.split(|c: char| c.is_whitespace() || "\"'`\\;&|<>".contains(c)).next()?;
            word.trim_end_matches([',', ')', '}', ']', '.'])
        }
        Unquoted::Line => rest.lines().next()?.split(" #").next()?.split("</").next()?.trim_end(),
    };
    Some((start..start + value.len(), false))
}
