//! Picks the few words of a text that could be a label or begin a secret.

use std::sync::LazyLock;

use crate::blocks::each_block;
use crate::labels::LABELS;

/// For each hash of three bytes, whether a word that starts with them is worth a look.
static BEGINNINGS: LazyLock<[bool; 4096]> = LazyLock::new(|| {
    let mut table = [false; 4096];
    for beginning in LABELS.split(' ').chain(["begin"]).filter_map(|word| word.as_bytes().first_chunk()) {
        table.get_mut(hash(*beginning)).into_iter().for_each(|is_worth| *is_worth = true);
    }
    table
});

#[inline]
fn hash([first, second, third]: [u8; 3]) -> usize {
    ((u32::from_le_bytes([first, second, third, 0]) | 0x20_2020).wrapping_mul(0x9e37_79b1) >> 20) as usize
}

/// Calls `found` with an offset in each such word, and in some others. They come roughly in order.
pub fn each_notable_word(bytes: &[u8], mut found: impl FnMut(usize)) {
    let beginnings = &*BEGINNINGS;
    each_block(bytes, |block| {
        let mut notable = block.random_stretches();
        let mut starts = block.word_starts();
        for start in block.offsets(starts) {
            let rest = bytes.get(start..).unwrap_or_default();
            let Some(&beginning @ [_, _, third]) = rest.first_chunk() else { break };
            if beginnings.get(hash(beginning)) == Some(&true) || (third.is_ascii_digit() && starts_number(rest)) {
                notable |= starts & starts.wrapping_neg();
            }
            starts &= starts - 1;
        }
        block.offsets(notable).for_each(&mut found);
    });
}

/// Whether `word` starts as the number of a card, an identity or an account does.
fn starts_number(word: &[u8]) -> bool {
    matches!(
        word,
        [b'3'..=b'6', _, _, b'0'..=b'9', ..]
            | [b'0'..=b'9', _, _, b'-', ..]
            | [b'A'..=b'Z', b'A'..=b'Z', _, b'0'..=b'9', ..]
    )
}
