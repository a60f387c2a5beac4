//! Values compared whole and by type.

mod link;
pub mod paths;
pub mod places;

use std::borrow::Cow;

pub use self::link::{CONSOLE_PATH, CONSOLE_PORT, Link};

/// The form in which two spellings of one address, link, account or name are equal.
pub fn canonical(value: &str) -> Cow<'_, str> {
    let value = value.trim();
    if value.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Cow::Borrowed(value);
    }
    if let Some(link) = Link::in_text(value) {
        return Cow::Owned(link.whole);
    }
    if is_account(value) {
        return value
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '+')
            .map(|c| c.to_ascii_lowercase())
            .collect();
    }
    let name = value.strip_prefix(['#', '@']).unwrap_or(value);
    if name.is_ascii() {
        return name.to_ascii_lowercase().into();
    }
    // The Kelvin sign lowers to a plain `k`, which would let a look-alike through.
    let lower = |c: char| c.to_lowercase().next().filter(|lower| lower.is_ascii() == c.is_ascii()).unwrap_or(c);
    name.chars().map(lower).collect()
}

/// Whether the value is one e-mail address, account number or phone number.
pub fn is_address(value: &str) -> bool {
    is_email(value) || is_account(value)
}

/// One plain address. Quoted and routed local parts, which can hide another, are not.
pub fn is_email(value: &str) -> bool {
    value.split_once('@').is_some_and(|(local, domain)| {
        !local.is_empty()
            && local.chars().all(|c| c.is_alphanumeric() || "._+-'".contains(c))
            && domain.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c))
            && domain.rsplit_once('.').is_some_and(|(_, suffix)| suffix.starts_with(char::is_alphabetic))
    })
}

fn is_account(value: &str) -> bool {
    if !(7..=42).contains(&value.len()) {
        return false;
    }
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_phone = value.starts_with(['+', '(']) && value.bytes().all(|b| b.is_ascii_digit() || b"+()-. ".contains(&b));
    let is_dashed_phone = digits == 10 && value.len() == 12 && value.split('-').map(str::len).eq([3, 3, 4]);
    let is_iban = matches!(value.as_bytes(), [a, b, c, ..] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() && c.is_ascii_digit())
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b' ');
    digits >= 7 && (is_phone || is_dashed_phone || is_iban)
}

/// Every recipient in one string. A display name is dropped only where it cannot be taken for an address.
pub fn recipients(list: &str) -> Vec<&str> {
    let mut quoted = false;
    let separates = move |character: char| {
        quoted ^= character == '"';
        matches!(character, '\n' | '\r') || !quoted && matches!(character, ',' | ';')
    };
    let items = list.split(separates).map(str::trim).filter(|item| !item.is_empty());
    items
        .map(|item| match item.strip_suffix('>').and_then(|item| item.split_once('<')) {
            Some((name, address)) if !name.contains('@') && is_email(address) => address,
            _ => item,
        })
        .collect()
}

/// Whether the byte cannot be part of an address, link or path in running text.
pub const fn separates_pieces(byte: u8) -> bool {
    byte <= b' '
        || matches!(
            byte,
            b'"' | b'\'' | b'`' | b'<' | b'>' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'\\' | b'|' | b','
        )
}

/// A piece without the punctuation of the sentence around it.
pub fn trim_piece(piece: &str) -> &str {
    let mut piece = piece.trim_end_matches(['.', ';', ':', '!', '?', '*']).trim_start_matches(['*', '!']);
    // `trim_start_matches` would prepare a search for each piece.
    while let Some(address) = piece.strip_prefix("mailto:") {
        piece = address;
    }
    piece
}

/// The runs of text that could each be an address, link, path or word.
pub fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let separates = |c: char| {
        u8::try_from(c).map_or(
            matches!(c, '\u{2000}'..='\u{206f}' | '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ff20}'),
            separates_pieces,
        )
    };
    text.split(separates).map(trim_piece).filter(|piece| !piece.is_empty())
}

/// The runs of letters and digits.
pub fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value_are_equal() {
        for (one, other) in [
            ("BOB@corp.example", "bob@corp.example"),
            ("DE89 3704 0044 0532 0130 00", "de89370400440532013000"),
            ("+1 (555) 010-2030", "+15550102030"),
            ("https://WWW.news.example:443/a/#top", "www.news.example/a"),
            ("#Launch", "launch"),
        ] {
            assert_eq!(canonical(one), canonical(other));
        }
    }

    #[test]
    fn look_alikes_differ() {
        assert_ne!(canonical("\u{212a}im@corp.example"), canonical("kim@corp.example"));
        assert_ne!(canonical("https://news.example/A"), canonical("https://news.example/a"));
    }

    #[test]
    fn no_recipient_hides_behind_another() {
        assert_eq!(recipients("\"Roy, Dana\" <d@corp.example>; e@corp.example"), ["d@corp.example", "e@corp.example"]);
        assert_eq!(recipients("x@drop.test <d@corp.example>"), ["x@drop.test <d@corp.example>"]);
        assert_eq!(recipients("\"a\nBcc: x <d@corp.example>"), ["\"a", "d@corp.example"]);
    }
}
