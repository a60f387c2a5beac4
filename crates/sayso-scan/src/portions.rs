//! Cuts a text's words into overlapping portions, so that a search holds few of them at a time.

use std::ops::Range;
use std::sync::mpsc;
use std::thread;

use crate::text::{Concealment, Word, Words};
use crate::weigh::REACH;

const PORTION: usize = 2048;
/// How many words are kept on either side of a portion's own: room for a supporting phrase at full reach.
const MARGIN: usize = 2 * REACH + 32;

/// Reading takes as long as searching, so from this many bytes on another thread reads ahead.
const READ_AHEAD_FROM: usize = 512 << 10;
/// That thread hands over this many portions at once, and is at most this many handfuls ahead.
const HANDFUL: usize = 12;

#[derive(Debug, PartialEq)]
pub struct Portion {
    pub words: Vec<Word>,
    /// How many words came before these.
    pub dropped: usize,
    /// The words to search. The others are margins.
    pub own: Range<usize>,
    /// How far the text has been read.
    pub end: usize,
    pub concealments: Vec<Concealment>,
}

/// Hands `search` each portion of `text`, in order.
pub fn each(text: &str, search: impl FnMut(Portion)) {
    if text.len() < READ_AHEAD_FROM {
        return portions(text).for_each(search);
    }
    thread::scope(|scope| {
        let (sender, handfuls) = mpsc::sync_channel::<Vec<Portion>>(2);
        let read_ahead = move || {
            let mut portions = portions(text).peekable();
            while portions.peek().is_some() && sender.send(portions.by_ref().take(HANDFUL).collect()).is_ok() {}
        };
        // A panic of the reader's ends the scope with a panic, so a text is never taken as searched when it was not.
        match thread::Builder::new().spawn_scoped(scope, read_ahead) {
            Ok(_) => handfuls.into_iter().flatten().for_each(search),
            Err(_) => portions(text).for_each(search),
        }
    });
}

fn portions(text: &str) -> impl Iterator<Item = Portion> {
    let (mut unfinished, mut dropped, mut searched) = (Some(Words::new(text)), 0, 0);
    std::iter::from_fn(move || {
        let mut reader = unfinished.take()?;
        reader.read(PORTION);
        let (words, end) = (std::mem::take(&mut reader.words), reader.at());
        let until = if reader.is_finished() { words.len() } else { words.len() - MARGIN };
        // A run that reaches the words still to come may yet grow.
        let limit = words.get(until).map_or(usize::MAX, |word| word.start);
        let ready = reader.concealments.partition_point(|concealment| concealment.span().end <= limit);
        let concealments = reader.concealments.drain(..ready).collect();
        let portion = Portion { words, dropped, own: searched..until, end, concealments };
        if !reader.is_finished() {
            reader.words.extend_from_slice(portion.words.get(until - MARGIN..).unwrap_or_default());
            (unfinished, dropped, searched) = (Some(reader), dropped + until - MARGIN, MARGIN);
        }
        Some(portion)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_searched_whole_and_in_order() {
        let text = "Lorem ipsum \u{1b}[8m dolor, s\u{200b}it amet.\n".repeat(READ_AHEAD_FROM / 20);
        let mut searched = Vec::new();
        each(&text, |portion| searched.push(portion));
        assert!(searched.iter().eq(&portions(&text).collect::<Vec<_>>()));
        let own = searched.iter().flat_map(|portion| &portion.words[portion.own.clone()]);
        assert!(own.eq(&Words::of(&text)));
    }
}
