//! Secrets that are given to a name, as in `DB_PASS=…` or `"clientSecret": "…"`.

use std::ops::Range;

use sayso_action::name_words;

use crate::tokens::token_length;
use crate::urls::url_passwords;

/// How the word that makes a name a secret's ends: `PGPASSWORD` is one word.
const ENDINGS: &str = "password passwd passphrase secret token apikey secretkey accesskey privatekey";
const WORDS: &str = "pass pwd pw passcode auth authorization credential credentials cookie pat";
const KEYS: &str = "key salt pepper sk hmac";
/// What `pass` or `pw` is run together with, as in `DBPASS`. Other words end in those letters too.
const OWNERS: &str = "db pg sql mysql mongo redis smtp mail ftp ssh ldap proxy admin root user key store";
/// A name that ends in one of these only describes its secret.
const DESCRIBING: &str = "file path dir url uri endpoint host name id ids arn type kind length size limit count header \
    prefix field format policy ttl expiry expires expiration lifetime timeout at enabled required ref version sock env var";
/// A name with one of these is a cursor's, or that of a key that is no secret.
const HARMLESS: &str = "page next sync continuation max progress public pub publishable idempotency primary foreign \
    sort partition cache object row site ssh gpg config";
/// What may follow a secret's name, and only tells it from its like.
const VARIANTS: &str = "base data value hash b64 base64 prod production dev staging test live old new";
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
    let is_random = value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    could_be_secret(value)
        && match naming(name) {
            Naming::Secret => true,
            Naming::Key => is_random && value.len() >= 12,
            Naming::Related => is_random && value.len() >= 24,
            Naming::Other => false,
        }
}

/// What a name says of its value.
#[derive(PartialEq)]
pub enum Naming {
    /// As `DB_PASSWORD` does.
    Secret,
    /// As `SIGNING_KEY` does. Other things are called keys too.
    Key,
    /// As `SECRET_REGION` or `TOKEN_FOR_CI` does. Only the value can tell.
    Related,
    Other,
}

pub fn naming(name: &str) -> Naming {
    if !may_name_secret(name) {
        return Naming::Other;
    }
    let mut words = name_words(name);
    while words.pop_if(|word| is_listed(VARIANTS, word) || word.parse::<u32>().is_ok()).is_some() {}
    let Some(last) = words.last().filter(|last| !is_listed(DESCRIBING, last)) else { return Naming::Other };
    let is_harmless = words.iter().any(|word| is_listed(HARMLESS, word));
    let ends_as_secret =
        |word: &String| ENDINGS.split(' ').any(|ending| word.ends_with(ending) && !(ending == "token" && is_harmless));
    let is_secret_key =
        matches!(words.as_slice(), [.., kind, key] if key == "key" && is_listed("api secret private access", kind));
    let is_owners =
        ["pass", "pwd", "pw"].iter().filter_map(|end| last.strip_suffix(end)).any(|it| is_listed(OWNERS, it));
    if ends_as_secret(last) || is_listed(WORDS, last) || is_secret_key || is_owners {
        Naming::Secret
    } else if words.len() > 1 && is_listed(KEYS, last) && !is_harmless {
        Naming::Key
    } else if words.iter().any(ends_as_secret) {
        Naming::Related
    } else {
        Naming::Other
    }
}

/// Whether `name` has a piece of one of the words above. Most names are spared being taken apart.
fn may_name_secret(name: &str) -> bool {
    let mut last = [0; 3];
    name.bytes().any(|byte| {
        let [_, first, second] = last;
        last = [first, second, byte.to_ascii_lowercase()];
        matches!(&last, [_, b'p', b'w'] | [_, b's', b'k'] | b"pas" | b"sec" | b"tok" | b"key" | b"aut" | b"cre")
            || matches!(&last, b"coo" | b"pat" | b"sal" | b"pep" | b"hma")
    })
}

/// Whether `value` is more than a switch, a path, or a reference to another value.
fn could_be_secret(value: &str) -> bool {
    // A key in Base64 can begin with a slash too.
    let is_base64 = || {
        let capitals = value.bytes().filter(u8::is_ascii_uppercase).count();
        value.len() >= 32
            && capitals >= 6
            && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
    };
    let points_elsewhere = match value.as_bytes() {
        [b'/', ..] => !is_base64(),
        [b'~' | b'.', b'/', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\' | b'/', ..] => true,
        [b'$', b'{' | b'(', ..] | [b'{' | b'<' | b'[', ..] | [b'%', .., b'%'] => true,
        [b'$', variable @ ..] => variable.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'_'),
        _ => value.contains("://"),
    };
    let is_switch = is_listed("true false none null undefined required optional string", &value.to_ascii_lowercase());
    value.len() >= 4 && !points_elsewhere && !is_switch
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
    if (is_element && !before.get(..name.start)?.ends_with('<')) || naming(text.get(name.clone())?) == Naming::Other {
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
        let over_lines = || {
            let (value, after) = rest.get(mark.len()..)?.split_once(mark)?;
            let ends_line = after.lines().next().is_none_or(|line| line.trim().is_empty());
            (unquoted == Unquoted::Line && ends_line).then_some(value.len())
        };
        let length = inside.match_indices(mark).find(is_unescaped).map(|(at, _)| at).or_else(over_lines)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_word_names_a_secret() {
        for word in [ENDINGS, WORDS, KEYS].into_iter().flat_map(str::split_ascii_whitespace) {
            assert!(naming(&format!("MY_{}", word.to_uppercase())) != Naming::Other, "{word}");
        }
    }
}
