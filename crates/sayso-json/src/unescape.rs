//! The text of a JSON string.

use wide::u8x16;

/// The length and text of the string that `inside` goes on with. In a large result, serde_json takes twice as long over
/// this and refuses half a surrogate pair, which JavaScript hosts accept.
pub(super) fn unescape(inside: &str) -> Option<(usize, String)> {
    let (mut rest, mut text) = (inside.as_bytes(), Vec::new());
    loop {
        rest = copy_plain(rest, &mut text);
        let (byte, taken) = match rest {
            [b'"', ..] => return Some((inside.len() - rest.len(), String::from_utf8(text).ok()?)),
            [_, b'n', ..] => (b'\n', 2),
            [_, b'r', ..] => (b'\r', 2),
            [_, b't', ..] => (b'\t', 2),
            [_, b'b', ..] => (0x08, 2),
            [_, b'f', ..] => (0x0c, 2),
            [_, same @ (b'"' | b'\\' | b'/'), ..] => (*same, 2),
            _ => {
                let units = std::iter::once(unit(rest)?).chain(std::iter::from_fn(|| unit(rest.get(6..)?)));
                let letter = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
                let mut encoded = [0; 4];
                let (last, others) = letter.encode_utf8(&mut encoded).as_bytes().split_last()?;
                text.extend_from_slice(others);
                (*last, 6 * letter.len_utf16())
            }
        };
        text.push(byte);
        rest = rest.get(taken..)?;
    }
}

/// Copies up to the first quote or backslash, and returns what is left. Escapes are too close together for `memchr`.
fn copy_plain<'a>(mut rest: &'a [u8], text: &mut Vec<u8>) -> &'a [u8] {
    while let Some((block, after)) = rest.split_first_chunk() {
        let bytes = u8x16::from_array(*block);
        let stops = (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask();
        text.extend_from_slice(block);
        if stops != 0 {
            let plain = stops.trailing_zeros() as usize;
            text.truncate(text.len() - block.len() + plain);
            return rest.split_at(plain).1;
        }
        rest = after;
    }
    let (plain, rest) = rest.split_at(memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len()));
    text.extend_from_slice(plain);
    rest
}

/// The UTF-16 unit of the `\u` escape that `escape` starts with.
fn unit(escape: &[u8]) -> Option<u16> {
    let mut unit = [0; 2];
    hex::decode_to_slice(escape.strip_prefix(b"\\u")?.get(..4)?, &mut unit).ok()?;
    Some(u16::from_be_bytes(unit))
}
