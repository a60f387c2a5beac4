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
pub fn find(text: &str) -> Vec<Secret> {
    let mut found: Vec<Secret> = Vec::new();
    let mut label: Option<SecretKind> = None;
    let mut last_word = "";
    let mut last_end = 0;
    for (start, word) in words(text) {
        let gap = text.get(last_end..start).unwrap_or_default();
        last_end = start + word.len();
        if found.last().is_some_and(|secret| start < secret.span.end) {
            continue;
        }
        let labelled = label.filter(|kind| is_value(word, *kind, gap, text.get(last_end..).unwrap_or_default()));
        let rest = text.get(start..).unwrap_or_default();
        if let Some((kind, length)) = by_shape(word, rest).or(labelled.map(|kind| (kind, word.len()))) {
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

/// Replaces each secret with a note of what it was. Account numbers stay.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut redacted = String::new();
    let mut copied = 0;
    for secret in find(text).into_iter().filter(|secret| secret.kind != SecretKind::Account) {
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
    let has_prefix = |(prefix, least): &(&str, usize)| word.len() >= *least && word.starts_with(prefix);
    let is_random = || word.contains(|c: char| c.is_ascii_digit()) || word.contains(char::is_uppercase);
    match word.as_bytes() {
        [b'0'..=b'9', ..] if word.len() == 11 && word.split('-').map(str::len).eq([3, 2, 4]) => {
            word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-').then_some((SecretKind::Identity, word.len()))
        }
        [b'3'..=b'6', ..] => card(word, rest).map(|length| (SecretKind::Card, length)),
        b"-----BEGIN" => private_key(rest).map(|length| (SecretKind::Key, length)),
        [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] => {
            iban(rest).map(|length| (SecretKind::Account, length))
        }
        _ if word.len() >= 16 && KEY_PREFIXES.iter().any(has_prefix) && is_random() => {
            Some((SecretKind::Key, word.len()))
        }
        _ => None,
    }
}

fn private_key(rest: &str) -> Option<usize> {
    let header = rest.get(..rest.floor_char_boundary(50))?;
    let length = || rest.find("-----END").unwrap_or(rest.len());
    header.contains("PRIVATE KEY").then(length)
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
            ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END", "[redacted: a key or token]-----END"),
        ] {
            assert_eq!(redact(text), expected);
        }
    }

    #[test]
    fn leaves_prose_and_code_alone() {
        for text in [
            "Please reset your password today. The token expires in 2027.",
            "password = os.environ['X']; token: string; password: required",
            "Order 4111111111111112, commit 4e5a1c0, sk-learn-is-a-library-name",
            "Pay DE89 3704 0044 0532 0130 00",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
