//! The secrets that a model is not shown, and the placeholders that stand for them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use memchr::memmem;

use crate::escapes::{behind_escapes, percent_decoded};
use crate::finder::Finder;
use crate::settings::{Unquoted, is_named_secret, secret_assignments};
use crate::shapes::{KEY_END, private_key};
use crate::tokens::tokens;
use crate::urls::url_passwords;

/// How every placeholder begins. With its digits it is one plain word, which fits any format.
pub const PLACEHOLDER: &str = "sayso_secret_";
const DIGITS: usize = 12;

const SHORTEST_DISTINCTIVE: usize = 8;
const SHORTEST_ENCODED: usize = 12;
const LONGEST_PRIVATE_KEY: usize = 16 << 10;
const LONGEST_SETTING: usize = 512;
/// A `.env.example` holds stand-ins, which the agent must be able to read.
const TEMPLATES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];
/// What the stand-ins of manuals and templates hold.
const EXAMPLE_WORDS: [&str; 9] =
    ["example", "xxxx", "your", "changeme", "placeholder", "redacted", "dummy", "password", "sample"];

/// The placeholder for the secret with this keyed digest.
pub fn placeholder(digest: &[u8; 32]) -> String {
    let digits: String = digest.iter().take(DIGITS / 2).map(|byte| format!("{byte:02x}")).collect();
    [PLACEHOLDER, &digits].concat()
}

/// Where placeholders stand in `text`.
pub fn placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    let spans = memmem::find_iter(text.as_bytes(), PLACEHOLDER).map(|at| at..at + PLACEHOLDER.len() + DIGITS);
    let is_hex = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    spans.filter(move |span| text.get(span.end - DIGITS..span.end).is_some_and(is_hex))
}

/// The values of the user's own secrets, as they are gathered.
#[derive(Default)]
pub struct Values {
    /// What to look for, and how many of its first bytes only say where the secret is.
    patterns: Vec<(String, usize)>,
}

impl Values {
    /// Takes the secret, if any, of an environment variable.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        if is_named_secret(name, value) {
            self.add(&format!("{name}={value}"), name.len() + 1);
        }
        self.add_url_passwords(value);
    }

    /// Takes the secrets in a file of settings or credentials, in whatever format.
    pub fn add_file(&mut self, text: &str) {
        for assignment in secret_assignments(text, Unquoted::Line) {
            let whole = text.get(assignment.name.start..assignment.value.end).unwrap_or_default();
            self.add(whole, assignment.value.start - assignment.name.start);
        }
        // A `.netrc` has no sign between a name and its value.
        let words: Vec<&str> = text.split_whitespace().collect();
        for [_, value] in words.array_windows().filter(|[name, _]| *name == "password" && words.contains(&"machine")) {
            self.add(&format!("password {value}"), "password ".len());
        }
        self.add_url_passwords(text);
    }

    fn add_url_passwords(&mut self, text: &str) {
        for password in url_passwords(text) {
            let start = text.get(..password.start).and_then(|before| before.rfind("://")).unwrap_or(password.start);
            self.add(text.get(start..password.end).unwrap_or_default(), password.start - start);
            if let Some(decoded) = text.get(password).and_then(percent_decoded).filter(|it| is_distinctive(it)) {
                self.add(&decoded, 0);
            }
        }
    }

    /// A password such as `postgres` is also an everyday word, so it is looked for only after its `lead_in`.
    fn add(&mut self, whole: &str, lead_in: usize) {
        let value = whole.get(lead_in..).unwrap_or_default();
        if value.contains(PLACEHOLDER) || value.starts_with("-----") {
            return;
        }
        if value.contains(['\n', '\r']) {
            let lines = value.split(['\n', '\r']).map(str::trim);
            return lines.filter(|line| is_distinctive(line)).for_each(|line| self.add(line, 0));
        }
        if !is_distinctive(value) {
            return self.patterns.push((whole.to_owned(), lead_in));
        }
        self.patterns.push((value.to_owned(), 0));
        if value.contains(['"', '\\']) {
            self.patterns.push((value.replace('\\', "\\\\").replace('"', "\\\""), 0));
        }
        // As a form spells it. Most of these repeat another, and go when the masks are made.
        self.patterns.push((value.replace(' ', "+"), 0));
        for encoded in base64_spellings(value).filter(|spelling| spelling.len() >= SHORTEST_ENCODED) {
            self.patterns.extend([(encoded.replace('+', "-").replace('/', "_"), 0), (encoded, 0)]);
        }
    }

    pub fn into_masks(mut self) -> Masks {
        self.patterns.sort();
        self.patterns.dedup();
        let (patterns, lead_ins): (Vec<String>, Vec<usize>) = self.patterns.into_iter().unzip();
        Masks { finder: Finder::new(patterns), lead_ins }
    }
}

/// How `secret` reads inside longer Base64: only whole groups of three bytes stay the same, wherever the groups start.
pub fn base64_spellings(secret: &str) -> impl Iterator<Item = String> {
    let shifted = (0..3).filter_map(|skipped| secret.as_bytes().get(skipped..));
    shifted.map(|bytes| STANDARD_NO_PAD.encode(bytes.as_chunks::<3>().0.as_flattened()))
}

/// Whether `value` would stand in other text only as this secret.
fn is_distinctive(value: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| value.as_bytes().iter().any(kind);
    let is_mixed = has(u8::is_ascii_lowercase) && value.bytes().skip(1).any(|byte| byte.is_ascii_uppercase());
    let is_varied = is_mixed || (has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)) || value.len() >= 20;
    value.len() >= SHORTEST_DISTINCTIVE && is_varied && !(value.len() < 12 && is_example(value))
}

fn is_example(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    EXAMPLE_WORDS.iter().any(|word| lower.contains(word))
}

/// Finds tokens and private keys by their shape, and the user's own secrets by their value.
pub struct Masks {
    finder: Finder,
    lead_ins: Vec<usize>,
}

impl Masks {
    /// The secrets in `text`, in order. They do not overlap, and none holds a line break.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = self.as_written(text);
        found.extend(behind_escapes(text, |decoded| self.as_written(decoded)));
        found.extend(in_matches_of_search(text));
        joined(found)
    }

    /// Like [`find`](Self::find), for only those of the user's own secrets that are no everyday word.
    pub fn own_values(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = joined(self.by_value(text));
        found.retain(|span| text.get(span.clone()).is_some_and(is_distinctive));
        found
    }

    fn as_written(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = by_shape(text);
        found.extend(self.by_value(text));
        found
    }

    /// Where the user's own secrets stand in `text`.
    fn by_value(&self, text: &str) -> Vec<Range<usize>> {
        let secret = |(pattern, found): (usize, Range<usize>)| {
            let lead_in = *self.lead_ins.get(pattern)?;
            let goes_on = text.as_bytes().get(found.end).is_some_and(u8::is_ascii_alphanumeric);
            (lead_in == 0 || !goes_on).then(|| found.start + lead_in..found.end)
        };
        self.finder.find(text).into_iter().filter_map(secret).collect()
    }
}

/// `spans` in order, with those that overlap made one.
fn joined(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    spans
}

/// Whether a file of this name is a `.env` with real values.
pub fn is_env_file(name: &str) -> bool {
    (name.ends_with(".env") || name.starts_with(".env.") || [".envrc", ".dev.vars"].contains(&name))
        && !name.split('.').any(|part| TEMPLATES.contains(&part))
}

/// The secrets in lines such as `api/.env:3:DB_PASSWORD=…`, which a search prints of files that sayso has not read.
fn in_matches_of_search(text: &str) -> Vec<Range<usize>> {
    static NAME: LazyLock<memmem::Finder<'_>> = LazyLock::new(|| memmem::Finder::new(".env"));
    let secret_after = |at: usize| {
        let rest = text.get(at..text.floor_char_boundary(at + LONGEST_SETTING))?;
        let (name, rest) = rest.split_at(rest.find(|c: char| c != '.' && !c.is_ascii_alphabetic())?);
        // Lines that only stand near a match have dashes.
        let setting = rest.strip_prefix([':', '-']).filter(|_| is_env_file(name))?;
        let setting = setting.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == '-');
        let start = at + name.len() + rest.len() - setting.len();
        let line = setting.lines().next()?.split("\\n").next()?;
        let value = secret_assignments(line, Unquoted::Line).into_iter().next()?.value;
        let value = start + value.start..start + value.end;
        let is_setting = setting.starts_with(|c: char| c.is_ascii_alphabetic()) && line.contains('=');
        (is_setting && !text.get(value.clone())?.contains(PLACEHOLDER)).then_some(value)
    };
    NAME.find_iter(text.as_bytes()).filter_map(secret_after).collect()
}

/// `text` with what `stand_in` gives in place of each of the `secrets`, which are in order.
pub fn replace<'a>(text: &'a str, secrets: &[Range<usize>], stand_in: impl Fn(&str) -> Option<String>) -> Cow<'a, str> {
    let (mut replaced, mut done) = (String::new(), 0);
    for secret in secrets {
        if let Some(stand_in) = text.get(secret.clone()).and_then(&stand_in) {
            replaced.extend([text.get(done..secret.start).unwrap_or_default(), &stand_in]);
            done = secret.end;
        }
    }
    if done == 0 { text.into() } else { (replaced + text.get(done..).unwrap_or_default()).into() }
}

fn by_shape(text: &str) -> Vec<Range<usize>> {
    if text.len() < 16 {
        return Vec::new();
    }
    let part = |span: &Range<usize>| text.get(span.clone()).unwrap_or_default();
    // Without its other half, the key's id in a signed link opens nothing, and the link needs it.
    let is_in_link = |span: &Range<usize>| part(&(0..span.start)).ends_with("Credential=");
    let mut found = tokens(text);
    found.retain(|span| !is_in_link(span));
    if memchr::memchr(b'@', text.as_bytes()).is_some() {
        found
            .extend(url_passwords(text).filter(|span| is_distinctive(part(span)) && !part(span).contains(PLACEHOLDER)));
    }
    found.retain(|span| !is_example(part(span)) || span.len() > 200);
    found.extend(private_key_lines(text));
    found
}

fn private_key_lines(text: &str) -> Vec<Range<usize>> {
    static TITLE: LazyLock<memmem::Finder<'_>> = LazyLock::new(|| memmem::Finder::new("-----BEGIN"));
    let (mut lines, mut done) = (Vec::new(), 0);
    for start in TITLE.find_iter(text.as_bytes()) {
        let rest = text.get(start..text.floor_char_boundary(start + LONGEST_PRIVATE_KEY)).unwrap_or_default();
        if start < done || private_key(rest).is_none() {
            continue;
        }
        let key = rest.find(KEY_END).and_then(|end| rest.get(..end + KEY_END.len())).unwrap_or(rest);
        done = start + key.len();
        let title = key.find("KEY").map_or(0, |at| at + "KEY".len());
        for secret in crate::find(key).into_iter().filter(|secret| secret.kind == crate::SecretKind::Key) {
            let mut at = start + secret.span.start.max(title);
            let body = text.get(at..start + secret.span.end).unwrap_or_default();
            for piece in body.split(|c: char| c.is_ascii_whitespace() || matches!(c, '\\' | '-')) {
                let escape = usize::from(text.as_bytes().get(at.wrapping_sub(1)) == Some(&b'\\'));
                lines.extend(Some(at + escape..at + piece.len()).filter(|line| !line.is_empty() && piece != "BLOCK"));
                at += piece.len() + 1;
            }
        }
    }
    lines
}
