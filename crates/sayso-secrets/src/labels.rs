//! Secrets that the word before them gives away.

use super::SecretKind;

/// Words that may stand between a label and its value.
pub const FILLERS: [&str; 9] = ["is", "are", "number", "no", "code", "codes", "key", "id", "was"];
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

/// Every word that [`by_label`] may take for a label.
pub const LABELS: &str = "password passwd passphrase passwort senha pwd secret token apikey bearer key otp pin passcode \
    cvv cvc code codes passport ssn number";

pub fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|item| item.eq_ignore_ascii_case(word))
}

pub fn by_label(word: &str, last_word: &str) -> Option<SecretKind> {
    let (others, last) = split_last_part(word);
    let is_after = |qualifiers: &[&str]| is_among(split_last_part(others.unwrap_or(last_word)).1, qualifiers);
    let mut buffer = [0; 12];
    let lower = buffer.get_mut(..last.len())?;
    lower.copy_from_slice(last.as_bytes());
    lower.make_ascii_lowercase();
    match &*lower {
        b"password" | b"passwd" | b"passphrase" | b"passwort" | b"senha" | b"pwd" => Some(SecretKind::Password),
        b"secret" | b"token" | b"apikey" | b"bearer" => Some(SecretKind::Key),
        b"key" if is_after(&KEY_QUALIFIERS) => Some(SecretKind::Key),
        b"otp" | b"pin" | b"passcode" | b"cvv" | b"cvc" => Some(SecretKind::Code),
        b"code" | b"codes" if is_after(&CODE_QUALIFIERS) => Some(SecretKind::Code),
        b"passport" | b"ssn" => Some(SecretKind::Identity),
        b"number" if is_after(&["passport", "id", "security", "insurance", "license", "licence", "tax"]) => {
            Some(SecretKind::Identity)
        }
        b"number" if is_after(&["card"]) => Some(SecretKind::Card),
        b"number" if is_after(&["account"]) => Some(SecretKind::Account),
        _ => None,
    }
}

fn split_last_part(word: &str) -> (Option<&str>, &str) {
    match word.bytes().rposition(|byte| matches!(byte, b'_' | b'-')) {
        Some(at) => (word.get(..at), word.get(at + 1..).unwrap_or_default()),
        None => (None, word),
    }
}

/// Whether the word after a label is its value, and not prose or source code.
pub fn is_value(word: &str, kind: SecretKind, gap: &str, following: &str) -> bool {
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
