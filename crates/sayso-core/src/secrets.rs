//! Finds secrets and identity numbers in text, by their shape or by the label before them.

use std::borrow::Cow;
use std::ops::Range;

/// A secret in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub span: Range<usize>,
    pub kind: SecretKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretKind {
    Key,
    Password,
    Code,
    Card,
    Identity,
    /// A bank account. It should not leave unasked, but a person must see it to approve a payment.
    Account,
}

impl SecretKind {
    /// Such as "a password".
    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "a key or token",
            Self::Password => "a password",
            Self::Code => "a security code",
            Self::Card => "a card number",
            Self::Identity => "an identity number",
            Self::Account => "an account number",
        }
    }
}

/// How providers' keys begin, and their least length.
const KEY_PREFIXES: [(&str, usize); 29] = [
    ("sk-", 20),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("rk_live_", 16),
    ("whsec_", 20),
    ("ghp_", 24),
    ("gho_", 24),
    ("ghu_", 24),
    ("ghs_", 24),
    ("ghr_", 24),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("xoxa-", 20),
    ("xapp-", 20),
    ("AKIA", 20),
    ("ASIA", 20),
    ("AIza", 35),
    ("ya29.", 30),
    ("npm_", 36),
    ("pypi-", 40),
    ("hf_", 30),
    ("SG.", 40),
    ("ntn_", 30),
    ("lin_api_", 30),
    ("sbp_", 30),
    ("dop_v1_", 30),
    ("eyJ", 60),
];
/// The prefixes of keys whose parts are joined by dots.
const DOTTED_KEYS: [&str; 3] = ["ya29.", "SG.", "eyJ"];
const KEY_END: &str = "-----END";
/// Words that may stand between a label and its value.
const FILLERS: [&str; 9] = ["is", "are", "number", "no", "code", "codes", "key", "id", "was"];
const CODE_QUALIFIERS: [&str; 11] = [
    "security",
    "verification",
    "recovery",
    "backup",
    "access",
    "login",
    "reset",
    "time",
    "2fa",
    "auth",
    "authentication",
];
const KEY_QUALIFIERS: [&str; 6] = ["api", "secret", "private", "access", "license", "auth"];
const PLACEHOLDERS: [&str; 8] =
    ["required", "optional", "undefined", "redacted", "incorrect", "something", "disabled", "accepted"];

/// Every secret in `text`, in order. Time is linear in its length.
///
/// A span holds the secret and nothing beside it, since whoever approves a call does not see what is redacted.
pub fn find(text: &str) -> Vec<Secret> {
    let mut found: Vec<Secret> = Vec::new();
    let mut label: Option<SecretKind> = None;
    let mut last_word = "";
    let mut last_end = 0;
    let mut in_private_key = false;
    for (start, word) in words(text) {
        let gap = text.get(last_end..start).unwrap_or_default();
        last_end = start + word.len();
        if found.last().is_some_and(|secret| start < secret.span.end) {
            continue;
        }
        in_private_key = in_private_key && !word.contains(KEY_END);
        if in_private_key && add_key_line(&mut found, text, start..last_end) {
            continue;
        }
        let labelled = label.filter(|kind| is_value(word, *kind, gap, text.get(last_end..).unwrap_or_default()));
        let rest = text.get(start..).unwrap_or_default();
        if let Some((kind, length)) = by_shape(word, rest).or(labelled.map(|kind| (kind, word.len()))) {
            in_private_key |= word == "-----BEGIN";
            found.push(Secret { span: start..start + length, kind });
            // Codes come in lists.
            label = label.filter(|kind| *kind == SecretKind::Code);
        } else {
            label = by_label(word, last_word).or(label.filter(|_| is_among(word, &FILLERS)));
        }
        last_word = word.rsplit(['_', '-']).next().unwrap_or(word);
    }
    found
}

/// Replaces each secret with a note of what it was. Account numbers stay; credentials within URLs go too.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut redacted = String::new();
    let mut copied = 0;
    let mut found = find(text);
    for Secret { span, .. } in &mut found {
        span.end = span.start + before_host(text.get(span.clone()).unwrap_or_default()).len();
    }
    found.extend(in_urls(text));
    found.sort_by_key(|secret| secret.span.start);
    for secret in found.into_iter().filter(|secret| secret.kind != SecretKind::Account) {
        if secret.span.start < copied {
            copied = copied.max(secret.span.end);
            continue;
        }
        redacted.extend([
            text.get(copied..secret.span.start).unwrap_or_default(),
            "[redacted: ",
            secret.kind.name(),
            "]",
        ]);
        copied = secret.span.end;
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(redacted + text.get(copied..).unwrap_or_default()) }
}

/// Whether an argument or variable of this name holds a secret, whatever its value looks like.
pub fn is_secret_name(name: &str) -> bool {
    let words = crate::profile::name_words(name);
    let mut pairs =
        words.iter().enumerate().map(|(at, word)| (word, at.checked_sub(1).and_then(|before| words.get(before))));
    let is_cursor =
        words.iter().any(|word| is_among(word, &["page", "next", "sync", "continuation", "max", "progress"]));
    !is_cursor && pairs.any(|(word, before)| by_label(word, before.map_or("", String::as_str)).is_some())
}

/// The words that a secret could be, with their offsets.
pub(crate) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let separates =
        |byte: &u8| crate::values::separates_pieces(*byte) || matches!(byte, b':' | b'=' | b';' | b'&' | b'?');
    let mut offset = 0;
    text.as_bytes().split(separates).filter_map(move |bytes| {
        let start = offset;
        offset += bytes.len() + 1;
        let word = text.get(start..start + bytes.len())?.trim_end_matches(['.', '*']);
        (!word.is_empty()).then_some((start, word))
    })
}

fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|item| item.eq_ignore_ascii_case(word))
}

fn by_label(word: &str, last_word: &str) -> Option<SecretKind> {
    let mut parts = word.rsplit(['_', '-']);
    let (last, before) = (parts.next()?, parts.next().unwrap_or(last_word));
    let mut buffer = [0; 12];
    let lower = buffer.get_mut(..last.len())?;
    lower.copy_from_slice(last.as_bytes());
    lower.make_ascii_lowercase();
    match &*lower {
        b"password" | b"passwd" | b"passphrase" | b"passwort" | b"senha" | b"pwd" => Some(SecretKind::Password),
        b"secret" | b"token" | b"apikey" | b"bearer" => Some(SecretKind::Key),
        b"key" if is_among(before, &KEY_QUALIFIERS) => Some(SecretKind::Key),
        b"otp" | b"pin" | b"passcode" | b"cvv" | b"cvc" => Some(SecretKind::Code),
        b"code" | b"codes" if is_among(before, &CODE_QUALIFIERS) => Some(SecretKind::Code),
        b"passport" | b"ssn" => Some(SecretKind::Identity),
        b"number" if is_among(before, &["passport", "id", "security", "insurance", "license", "licence", "tax"]) => {
            Some(SecretKind::Identity)
        }
        b"number" if before.eq_ignore_ascii_case("card") => Some(SecretKind::Card),
        b"number" if before.eq_ignore_ascii_case("account") => Some(SecretKind::Account),
        _ => None,
    }
}

/// Whether the word after a label is its value, and not prose or source code.
fn is_value(word: &str, kind: SecretKind, gap: &str, following: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_code = following.starts_with(['(', '[', '<']) || word.starts_with(['$', '%', '/', '#']) || gap.contains('{');
    let is_year = word.len() == 4 && word.starts_with("20") && !gap.contains(':');
    let is_word_password = gap.contains([':', '='])
        && word.len() >= 8
        && word.starts_with(|c: char| c.is_ascii_lowercase())
        && !word.contains('_')
        && !word.to_ascii_lowercase().contains("password")
        && !is_among(word, &PLACEHOLDERS);
    let ends_sentence = gap.contains('.') || (gap.contains('\n') && !gap.contains(':') && kind != SecretKind::Code);
    let fits = match kind {
        SecretKind::Password => (digits > 0 && word.len() >= 4) || is_word_password,
        SecretKind::Key => digits > 0 && word.len() >= 6 && digits < word.len(),
        SecretKind::Code => digits > 0 && word.len() >= 3,
        SecretKind::Card | SecretKind::Identity | SecretKind::Account => digits >= 5,
    };
    fits && !is_code && !is_year && !ends_sentence
}

/// The kind and length of a secret that starts with `word`. `rest` is the text from there on.
fn by_shape(word: &str, rest: &str) -> Option<(SecretKind, usize)> {
    match word.as_bytes() {
        [b'0'..=b'9', ..] if word.len() == 11 && word.split('-').map(str::len).eq([3, 2, 4]) => {
            word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-').then_some((SecretKind::Identity, word.len()))
        }
        [b'3'..=b'6', ..] => card(word, rest).map(|length| (SecretKind::Card, length)),
        b"-----BEGIN" => private_key(rest).map(|length| (SecretKind::Key, length)),
        [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] => {
            iban(rest).map(|length| (SecretKind::Account, length))
        }
        _ => provider_key(word).map(|length| (SecretKind::Key, length)),
    }
}

/// The length of the provider's key that `word` starts with.
fn provider_key(word: &str) -> Option<usize> {
    if word.len() < 16 {
        return None;
    }
    let (prefix, least) = KEY_PREFIXES.iter().find(|(prefix, _)| word.starts_with(prefix))?;
    let is_dotted = DOTTED_KEYS.contains(prefix);
    let belongs = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-') || (is_dotted && c == '.');
    let key = word.split(|c| !belongs(c)).next()?;
    (key.len() >= *least && key.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())).then_some(key.len())
}

/// The length of a private key's first line.
fn private_key(rest: &str) -> Option<usize> {
    let title = rest.get(..rest.floor_char_boundary(50))?.strip_prefix("-----")?;
    let name = title.split(|c: char| !c.is_ascii_uppercase() && !c.is_ascii_digit() && c != ' ').next()?;
    let dashes = title.bytes().skip(name.len()).take_while(|byte| *byte == b'-').take(5).count();
    let first_line = 5 + name.len() + dashes;
    // A key whose line breaks were lost goes straight on.
    let attached = || rest.bytes().skip(first_line).take_while(is_base64).count();
    name.contains("PRIVATE KEY").then(|| first_line + attached())
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')
}

/// Adds the word at `span` to `found` if it is a line of a private key, and not prose or a command after its header.
fn add_key_line(found: &mut Vec<Secret>, text: &str, span: Range<usize>) -> bool {
    // In JSON and in source code, a line break is spelt out.
    let is_break = |c: char| c.is_ascii_whitespace() || matches!(c, '=' | '\\' | 'n' | 'r');
    let (Some(word), Some(after)) = (text.get(span.clone()), text.get(span.end..)) else { return false };
    if !word.as_bytes().iter().all(is_base64) {
        return false;
    }
    let is_full = word.len() >= 32 && word.contains(char::is_uppercase);
    let is_last = || {
        after
            .get(..after.floor_char_boundary(32))
            .is_some_and(|next| next.trim_start_matches(is_break).starts_with(KEY_END))
    };
    let adjoins =
        |last: &&mut Secret| text.get(last.span.end..span.start).is_some_and(|gap| gap.chars().rev().all(is_break));
    if !is_full && !is_last() {
        return false;
    }
    match found.last_mut().filter(adjoins) {
        Some(last) => last.span.end = span.end,
        None if is_full => found.push(Secret { span, kind: SecretKind::Key }),
        None => return false,
    }
    true
}

/// A secret, less the `@host` of an address or URL that it stands in.
fn before_host(word: &str) -> &str {
    let is_host = |rest: &str| {
        let ending = rest.split(['/', '#']).next().and_then(|host| host.rsplit_once('.')).map(|(_, ending)| ending);
        ending.is_some_and(|ending| ending.chars().all(char::is_alphabetic) || ending.parse::<u8>().is_ok())
    };
    let mut hosts = word.match_indices('@').take(8).filter_map(|(at, _)| word.split_at_checked(at));
    hosts.find(|(value, rest)| !value.is_empty() && is_host(rest)).map_or(word, |(value, _)| value)
}

/// The password of each URL in `text`, and the keys that stand as its user or in its path.
fn in_urls(text: &str) -> Vec<Secret> {
    let (mut found, mut read) = (Vec::new(), 0);
    for (scheme_end, separator) in text.match_indices("://") {
        let mut at = scheme_end + separator.len();
        let Some(rest) = text.get(at..).filter(|_| at > read) else { continue };
        read = at + rest.bytes().take_while(|byte| !crate::values::separates_pieces(*byte)).count();
        let url = text.get(at..read).unwrap_or_default();
        let login = url.split(['/', '?', '#', ';', '&']).next().and_then(|authority| authority.rsplit_once('@'));
        if let Some((user, password)) = login.and_then(|(login, _)| login.split_once(':'))
            && !password.is_empty()
            && !password.starts_with('$')
        {
            let start = at + user.len() + 1;
            found.push(Secret { span: start..start + password.len(), kind: SecretKind::Password });
        }
        for part in url.split('/') {
            // The first part may be the host, which must stay in view.
            let is_host = at == scheme_end + separator.len() && login.is_none();
            if let Some(length) = provider_key(part).filter(|_| !is_host) {
                found.push(Secret { span: at..at + length, kind: SecretKind::Key });
            }
            at += part.len() + 1;
        }
    }
    found
}

/// The length of a card number, whole or in groups of four, whose check digit is right.
fn card(word: &str, rest: &str) -> Option<usize> {
    let number = if word.len() == 4 {
        rest.get(..19).filter(|number| number.split(' ').all(|group| group.len() == 4))?
    } else {
        word
    };
    let digits =
        number.bytes().rev().filter(|byte| !matches!(byte, b' ' | b'-')).map(|byte| char::from(byte).to_digit(10));
    let digits: Vec<u32> = digits.take(17).collect::<Option<_>>()?;
    let weighted =
        digits.iter().enumerate().map(|(at, digit)| if at % 2 == 1 { digit * 2 % 10 + digit * 2 / 10 } else { *digit });
    (matches!(digits.len(), 15 | 16) && weighted.sum::<u32>() % 10 == 0).then_some(number.len())
}

fn iban(rest: &str) -> Option<usize> {
    let is_group = |group: &&str| group.contains(|c: char| c.is_ascii_digit()) || group.len() == 4;
    let end = rest
        .bytes()
        .take(43)
        .take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase() || *byte == b' ')
        .count();
    let groups: Vec<&str> = rest.get(..end)?.split(' ').take_while(is_group).collect();
    let number = if groups.first()?.len() == 4 { groups.join(" ") } else { (*groups.first()?).to_owned() };
    (number.bytes().filter(u8::is_ascii_digit).count() >= 12).then_some(number.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacts_by_shape_and_by_label() {
        for (text, expected) in [
            ("key AKIAIOSFODNN7EXAMPLE.", "key [redacted: a key or token]."),
            ("DB_PASSWORD=hunter22 ok", "DB_PASSWORD=[redacted: a password] ok"),
            ("Your security code is: 463820", "Your security code is: [redacted: a security code]"),
            (
                "recovery codes: 8F2K-11QX, 77PD-A9ZC",
                "recovery codes: [redacted: a security code], [redacted: a security code]",
            ),
            ("card 4111 1111 1111 1111 thanks", "card [redacted: a card number] thanks"),
            ("passport_number: HX1234567", "passport_number: [redacted: an identity number]"),
            ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END", "[redacted: a key or token]\n-----END"),
            ("postgres://bob:hunter2@db/shop", "postgres://bob:[redacted: a password]@db/shop"),
            ("https://AKIAIOSFODNN7EXAMPLE@x.example/", "https://[redacted: a key or token]@x.example/"),
            ("https://x.example/AKIAIOSFODNN7EXAMPLE/a", "https://x.example/[redacted: a key or token]/a"),
        ] {
            assert_eq!(redact(text), expected);
        }
    }

    #[test]
    fn a_private_key_goes_however_its_lines_are_joined() {
        let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
        for separator in ["\n", "\r\n", "\\n", " ", ""] {
            for headers in [&[][..], &["Proc-Type: 4,ENCRYPTED\n"]] {
                let lines = [&["-----BEGIN PRIVATE KEY-----"], headers, &[line, line, "Qz7w==", "-----END"]].concat();
                let redacted = redact(&lines.join(separator)).into_owned();
                assert!(!redacted.contains("MIIE") && !redacted.contains("Qz7w"), "{redacted}");
            }
        }
    }

    #[test]
    fn nothing_hides_behind_a_secret() {
        for (text, in_view) in [
            ("echo -----BEGIN PRIVATE KEY-----; rm -rf /srv/data; echo -----END", "; rm -rf /srv/data; echo "),
            ("-----BEGIN RSA PRIVATE KEY-----\nthe merger closes on Friday", "the merger closes on Friday"),
            ("AKIAIOSFODNN7EXAMPLE@evil.example", "@evil.example"),
            ("AKIAIOSFODNN7EXAMPLE.evil.example", ".evil.example"),
            ("AKIAIOSFODNN7EXAMPLE/../../bin/rm", "/../../bin/rm"),
            ("https://token:abc123@evil.example/a", "@evil.example/a"),
        ] {
            let redacted = redact(text);
            assert!(redacted.contains("[redacted") && redacted.contains(in_view), "{redacted}");
        }
    }

    #[test]
    fn leaves_prose_and_code_alone() {
        for text in [
            "Please reset your password today. The token expires in 2027.",
            "password = os.environ['X']; token: string; password: required",
            "Order 4111111111111112, commit 4e5a1c0, sk-learn-is-a-library-name",
            "https://x.example:8443/@dana and postgres://bob:$PASSWORD@db",
            "Pay DE89 3704 0044 0532 0130 00",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
