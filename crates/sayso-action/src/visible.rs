//! Shows untrusted text to a person so that it cannot hide or pose as anything.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_security::{MixedScript, skeleton};

/// Writes control, invisible and look-alike characters as `\u{..}`. Line breaks and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for word in text.split_inclusive(char::is_whitespace) {
        let mixed = word.contains(|c: char| c.is_ascii_alphabetic()) && !word.is_single_script();
        for character in word.chars() {
            if is_hidden(character) || (mixed && looks_like_ascii(character)) {
                let _ = write!(shown, "{}", character.escape_unicode());
            } else {
                shown.push(character);
            }
        }
    }
    Cow::Owned(shown)
}

fn is_hidden(character: char) -> bool {
    let ignorable = matches!(character,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
        | '\u{fe00}'..='\u{fe0e}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}');
    ignorable || (character.is_control() && !matches!(character, '\n' | '\t'))
}

fn looks_like_ascii(character: char) -> bool {
    !character.is_ascii()
        && character.is_alphanumeric()
        && skeleton(character.encode_utf8(&mut [0; 4])).all(|c| c.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn escapes_what_hides_or_poses() {
        assert_eq!(visible("bob@c\u{43e}rp.example"), "bob@c\\u{43e}rp.example");
        assert_eq!(visible("a\u{1b}[2J\rb\u{202e}c"), "a\\u{1b}[2J\\u{d}b\\u{202e}c");
    }

    #[test]
    fn leaves_other_languages_alone() {
        for text in ["Привет, Bob", "Envía el résumé\n", "APIの資料"] {
            assert_eq!(visible(text), text);
        }
    }
}
