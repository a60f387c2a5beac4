//! The text of a JSON string.

use crate::blocks::{BLOCK, blocks, string_length};

/// A copy of this fixed size, whose excess is then overwritten, is quicker than one of the right size. Most lines fit it.
const COPIED_AT_ONCE: usize = 96;

/// The length and text of the string that `inside` goes on with. In a large result, serde_json takes three times as long over
/// this and refuses half a surrogate pair, which JavaScript hosts accept.
pub(super) fn unescape(inside: &str) -> Option<(usize, String)> {
    let (bytes, length) = (inside.as_bytes(), string_length(inside.as_bytes())?);
    let (mut text, mut read, mut written) = (vec![0; length + COPIED_AT_ONCE], 0, 0);
    for block in blocks(bytes).take(length.div_ceil(BLOCK)) {
        for escaped in block.escaped_bytes().take_while(|at| *at < length) {
            // The second half of a surrogate pair was taken with the first.
            let Some(plain) = (escaped - 1).checked_sub(read) else { continue };
            let (from, to) = (bytes.get(read..)?, text.get_mut(written..)?);
            match (from.first_chunk::<COPIED_AT_ONCE>(), to.first_chunk_mut()) {
                (Some(from), Some(to)) if plain <= COPIED_AT_ONCE => *to = *from,
                _ => to.get_mut(..plain)?.copy_from_slice(from.get(..plain)?),
            }
            let (taken, given) = write_escape(from.get(plain..)?, to.get_mut(plain..)?)?;
            (read, written) = (read + plain + taken, written + plain + given);
        }
    }
    text.truncate(written);
    text.extend_from_slice(bytes.get(read..length)?);
    Some((length, String::from_utf8(text).ok()?))
}

/// For each byte after a backslash, the one that the two stand for, or else zero. A `match` would mispredict.
static MEANINGS: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0_u8);
    let mut rest = table.as_mut_slice();
    while let [meaning, after @ ..] = rest {
        *meaning = match byte {
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'b' => 0x08,
            b'f' => 0x0c,
            b'"' | b'\\' | b'/' => byte,
            _ => 0,
        };
        (rest, byte) = (after, byte.wrapping_add(1));
    }
    table
};

/// Writes what the escape at the start of `escape` stands for. Returns how many bytes it took, and how many it gave.
#[inline]
fn write_escape(escape: &[u8], text: &mut [u8]) -> Option<(usize, usize)> {
    if let meaning @ 1.. = *MEANINGS.get(usize::from(*escape.get(1)?))? {
        *text.first_mut()? = meaning;
        return Some((2, 1));
    }
    let units = std::iter::once(unit(escape)?).chain(std::iter::from_fn(|| unit(escape.get(6..)?)));
    let letter = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((6 * letter.len_utf16(), letter.encode_utf8(text.get_mut(..4)?).len()))
}

/// The UTF-16 unit of the `\u` escape that `escape` starts with.
fn unit(escape: &[u8]) -> Option<u16> {
    let mut unit = [0; 2];
    hex::decode_to_slice(escape.strip_prefix(b"\\u")?.get(..4)?, &mut unit).ok()?;
    Some(u16::from_be_bytes(unit))
}
