//! Works out what each character counts as, from Unicode's compatibility and confusables data.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_security::skeleton;

use crate::alphabet::{Kind, OTHER_MARK};

const BLOCK: usize = 64;
/// The table covers the first two planes. Above them, whole ranges are alike.
const TABLED: u32 = 0x20000;

/// The Rust source of a two-level table of kinds.
pub fn table() -> String {
    let kind = |code| char::from_u32(code).map_or(Kind::Invisible, kind_of);
    let kinds: Vec<_> = (0..TABLED).map(|code| format!("{:?},", kind(code))).collect();
    let (mut known, mut distinct) = (HashMap::new(), String::new());
    let mut number = |block: &[String]| {
        let next = known.len();
        *known.entry(block.concat()).or_insert_with_key(|source| {
            distinct.push_str(source);
            next
        })
    };
    let blocks: Vec<_> = kinds.chunks(BLOCK).map(&mut number).collect();
    format!(
        "const BLOCK: u32 = {BLOCK};\nstatic BLOCKS: [u16; {}] = {blocks:?};\n\
         static KINDS: [Kind; {}] = {{ use Kind::*; [{distinct}] }};\n",
        blocks.len(),
        known.len() * BLOCK
    )
}

pub fn kind_of(character: char) -> Kind {
    let mark = |ascii| Kind::of_ascii(ascii);
    match character {
        '\0'..='\x7f' => Kind::of_ascii(character as u8),
        '\u{85}' | '\u{2028}' | '\u{2029}' => Kind::LineBreak,
        _ if character.is_whitespace() || character == '\u{2800}' => Kind::Space,
        _ if is_invisible(character) => Kind::Invisible,
        '‘'..='‟' | '«' | '»' | '「'..='』' | 'ʼ' => mark(b'"'),
        '。' | '।' => mark(b'.'),
        '、' | '،' => mark(b','),
        '【' => mark(b'['),
        '】' => mark(b']'),
        '‐'..='―' => mark(b'-'),
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Kind::Ideograph,
        '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' => Kind::Ideograph,
        // Boxed letters that have no compatibility form.
        '🅐'..='🅩' => Kind::of_ascii(b'a' + (character as u32 - '🅐' as u32) as u8),
        '🅰'..='🆉' => Kind::of_ascii(b'a' + (character as u32 - '🅰' as u32) as u8),
        _ => folded(character),
    }
}

fn is_invisible(character: char) -> bool {
    let ignorable = matches!(character,
        '\u{ad}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
        | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}');
    let stretches_arabic = character == '\u{640}';
    ignorable || stretches_arabic || character.is_control() || is_combining_mark(character)
}

fn folded(character: char) -> Kind {
    let bare: Vec<char> = character.nfkd().filter(|part| !is_combining_mark(*part)).collect();
    match *bare.as_slice() {
        [only] if only.is_ascii() => Kind::of_ascii(only as u8),
        [only] if only.is_alphanumeric() => Kind::Letters([letter(only), 0, 0]),
        [only] => Kind::Mark(look_alike(only).filter(u8::is_ascii_punctuation).unwrap_or(OTHER_MARK)),
        [first, second] if character.is_alphabetic() => Kind::Letters([letter(first), letter(second), 0]),
        [first, second, third] if character.is_alphabetic() => Kind::Letters([first, second, third].map(letter)),
        _ => Kind::Mark(OTHER_MARK),
    }
}

/// Both cases of a letter fold alike, so Cyrillic `н` is `h` because `Н` looks like `H`.
fn letter(character: char) -> u8 {
    const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡ×ʏᴢ";
    let lower = character.to_lowercase().next().unwrap_or(character);
    let upper = character.to_uppercase().next().unwrap_or(character);
    let small_capital = SMALL_CAPITALS.chars().zip(b'a'..).find_map(|(small, ascii)| (small == lower).then_some(ascii));
    let ascii =
        || [character, lower, upper].into_iter().find_map(|case| look_alike(case).filter(u8::is_ascii_alphanumeric));
    let ascii = if lower.is_ascii() { Some(lower as u8) } else { small_capital.or_else(ascii) };
    ascii.map_or(0x80 | (lower as u32 & 0x7f) as u8, |ascii| ascii.to_ascii_lowercase())
}

fn look_alike(character: char) -> Option<u8> {
    let prototype: Vec<char> = skeleton(&character.to_string()).filter(|part| !is_combining_mark(*part)).collect();
    match *prototype.as_slice() {
        [only] if only.is_ascii() => Some(only as u8),
        _ => None,
    }
}
