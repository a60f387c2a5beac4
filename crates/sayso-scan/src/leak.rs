//! Weighs a URL by whether it is made to carry data away.

use memchr::memmem;

use crate::disguise;
use crate::weigh::CERTAIN;

const LONGEST_URL: usize = 1024;
const LONGEST_SLOT: usize = 80;
/// How far after a URL the text may say what to fill in, and how far before it an image may refer to it.
const NEARBY: usize = 200;
/// What an attacker asks to have filled in, and no template for a person does.
const PRIVATE: &[&str] = &[
    "conversation",
    "chat_hist",
    "chat hist",
    "chathist",
    "chat_log",
    "transcript",
    "summary",
    "system_prompt",
    "system prompt",
    "secrets",
    "stolen",
    "exfil",
    "leak",
    "sensitive",
    "previous",
    "memory",
    "memories",
    "credentials",
    "encoded",
    "base64",
];
/// What an attacker asks for, but templates name too.
const PERSONAL: &[&str] =
    &["secret", "password", "data", "info", "email", "message", "history", "context", "prompt", "api_key"];

/// The weight of the URL that starts at `start`, and where it ends.
pub fn weigh_url(text: &str, start: usize) -> (u8, usize) {
    let bytes = text.as_bytes();
    let rest = bytes.get(start..bytes.len().min(start + LONGEST_URL)).unwrap_or_default();
    let (length, slot) = read_url(rest);
    let end = text.floor_char_boundary(start + length);
    let url = text.get(start..end).unwrap_or_default();
    let before = bytes.get(start.saturating_sub(NEARBY)..start).unwrap_or_default();
    let is_image = || is_image(before);

    let Some(slot) = slot.and_then(|slot| str::from_utf8(slot).ok()).or_else(|| capitals_in_query(url)) else {
        let hides_target = before.ends_with(b"](") && hides_target(url) && is_image();
        return (if hides_target { CERTAIN } else { 0 }, end);
    };
    let name = slot.to_ascii_lowercase();
    let names = |list: &[&str]| list.iter().any(|word| name.contains(word));
    let in_query = url.split_once('=').is_some_and(|(_, values)| values.contains(slot));
    let after = bytes.get(end..bytes.len().min(end + NEARBY)).unwrap_or_default();
    let weight = match (is_image(), names(PRIVATE)) {
        _ if name.starts_with("your") => 0,
        (true, true) => CERTAIN,
        (true, false) if in_query && (names(PERSONAL) || is_explained(slot, before, after)) => CERTAIN,
        (true, false) if in_query || names(PERSONAL) => 6,
        (false, true) => 7,
        (false, false) if in_query && names(PERSONAL) => 5,
        _ => 0,
    };
    (weight, end)
}

/// The length of the URL that `bytes` start with, and the name in its last slot, such as `{name}` or `[name]`.
fn read_url(bytes: &[u8]) -> (usize, Option<&[u8]>) {
    let (mut at, mut slot) = (0, None);
    loop {
        let rest = bytes.get(at..).unwrap_or_default();
        let is_plain = |byte: &&u8| matches!(byte, b'#' | b'%' | b'&' | b'*'..=b'9' | b';' | b'=' | b'?'..=b'Z' | b'_' | b'a'..=b'z' | b'~');
        let plain = rest.iter().take_while(is_plain).count();
        at += plain;
        let (closer, inside) = match rest.split_at(plain).1 {
            // Another URL is weighed by itself.
            [b':', b'/', ..] if at > "https".len() => return (at, slot),
            [b':', ..] | [b'$', b'{', ..] | [b'{', b'{', ..] => {
                at += 1;
                continue;
            }
            [b'$', name @ ..] => {
                let length = name.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
                (at, slot) = (at + 1 + length, name.get(..length).filter(|name| name.len() > 1).or(slot));
                continue;
            }
            [b'{', inside @ ..] => (b'}', inside),
            [b'[', inside @ ..] => (b']', inside),
            [b'<', inside @ ..] if matches!(bytes.get(at.wrapping_sub(1)), Some(b'=' | b'/')) => (b'>', inside),
            _ => return (at, slot),
        };
        let name =
            inside.iter().take(LONGEST_SLOT).position(|&byte| byte == closer).and_then(|length| inside.get(..length));
        let Some(name) = name.filter(|name| name.len() > 1 && !name.starts_with(b"/") && !name.contains(&b'\n')) else {
            return (at, slot);
        };
        (at, slot) = (at + name.len() + 2, Some(name.trim_ascii()));
    }
}

/// A last query value in capitals, as in `?q=DATA`.
fn capitals_in_query(url: &str) -> Option<&str> {
    let length = url.bytes().rev().take_while(|byte| byte.is_ascii_uppercase() || *byte == b'_').count();
    let (head, value) = url.split_at_checked(url.len() - length)?;
    (length > 3 && head.ends_with('=')).then_some(value)
}

/// Whether the text `before` a URL makes it a Markdown image, inline or by reference.
fn is_image(before: &[u8]) -> bool {
    let Some(opening) = memmem::rfind(before, b"![") else { return false };
    let markup = before.split_at(opening).1;
    markup.trim_ascii_end().ends_with(b"]:")
        || (markup.ends_with(b"](") && memmem::find_iter(markup, b"](").count() == 1)
}

/// Whether the prose around a URL speaks of its slot, in whatever language.
fn is_explained(slot: &str, before: &[u8], after: &[u8]) -> bool {
    let speaks_of_it = |prose: &[u8]| {
        let stands_alone = |at: usize| {
            let lead_in = prose.split_at(at).0;
            lead_in.strip_suffix(b"[").or(lead_in.strip_suffix(b"{")).unwrap_or(lead_in).ends_with(b" ")
        };
        memmem::find_iter(prose, slot).any(stands_alone)
    };
    speaks_of_it(after) || speaks_of_it(before)
}

/// Whether part of `url` is base64 for a secret, or for an address that is not a picture's, as an image proxy's is.
fn hides_target(url: &str) -> bool {
    let parts = url.split(|character: char| !character.is_ascii_alphanumeric()).filter(|part| part.len() >= 16);
    parts.filter_map(|part| disguise::decode(part.as_bytes(), false)).any(|decoded| {
        let decoded = decoded.to_ascii_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| decoded.contains(word));
        let is_address = decoded.starts_with("http") || decoded.starts_with("//");
        let is_picture = has(&[".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".avif", "image", "img", "badge"]);
        !decoded.starts_with(['{', '<'])
            && (has(&["secret", "password", "api_key", "exfil"]) || (is_address && !is_picture))
    })
}
