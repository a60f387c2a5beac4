//! Compiled phrases. The built-in ones are compiled by the build script, which prints a [`Table`] as Rust.

use std::borrow::Cow;

/// How many slots words are hashed into for the filter.
pub const SLOTS: usize = 1 << 15;
/// Phrases share this many bits of the filter.
pub const BUCKETS: usize = u128::BITS as usize;
/// The least weight of a phrase that is looked for everywhere. Lighter ones are looked for only near those.
pub const LEAD: u8 = 5;

/// One part of a phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// One of the word sequences in the trie at this node.
    Choice(u16),
    /// One of them, or nothing.
    Optional(u16),
    /// None of them comes next.
    NotBefore(u16),
    /// None of them has just ended.
    NotAfter(u16),
    AnyWord,
    /// Up to this many words of the same sentence.
    Skip(u8),
    /// Up to this many words of any sentence.
    SkipAnything(u8),
    /// The punctuation here begins or ends with one of this range of the table's marks.
    Punctuation(u16, u16),
    ClauseEdge,
    LineEdge,
    Accept,
}

/// Punctuation, packed as a [`Gap`](crate::text::Gap) packs it.
#[derive(Clone, Copy, Debug)]
pub struct Marks {
    pub head: u64,
    pub tail: u64,
    pub mask: u64,
}

/// A test in code that a match must also pass, and that may change its weight and extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Nothing,
    /// The match ends in the scheme of a URL that carries data.
    LeakingUrl,
}

#[derive(Clone, Copy, Debug)]
pub struct Phrase {
    pub first_step: u16,
    pub rule: u16,
    pub weight: u8,
    pub check: Check,
    /// The fewest and the most words before those that the filter looks for.
    pub lead_in: (u8, u8),
}

/// An edge of the tries, in an open-addressed hash table. No edge leaves node 0, so that marks a free place.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edge(pub u32, pub u16, pub u16);

impl Edge {
    /// Set in a node's number when a word sequence ends there.
    pub const ENDS: u16 = 1 << 15;

    /// Two bits that stand for a word.
    #[inline]
    pub fn hint(key: u32) -> u64 {
        1 << (key >> 26) | 1 << (key >> 20 & 63)
    }

    #[inline]
    pub fn home(node: u16, key: u32) -> usize {
        (key ^ u32::from(node).wrapping_mul(0x9e37_79b1)) as usize
    }
}

/// Says, from three words in a row, which phrases are worth trying there.
#[derive(Clone, Debug)]
pub struct Filter {
    /// For each slot, its place in `masks` and `turns`.
    pub slots: Cow<'static, [u16]>,
    /// The buckets that allow a word first, second and third.
    pub masks: Cow<'static, [[u128; 3]]>,
    /// The same for a second sorting, which weeds out a bucket: the phrase at `index` has bit `index % BUCKETS`.
    pub turns: Cow<'static, [[u128; 3]]>,
    /// The phrases, in order of bucket. One is here for each way in which it can open.
    pub phrases: Cow<'static, [Phrase]>,
    /// Where each bucket starts in `phrases`, and where the last ends.
    pub buckets: Cow<'static, [u16]>,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub leads: Filter,
    pub supports: Filter,
    pub steps: Cow<'static, [Step]>,
    pub marks: Cow<'static, [Marks]>,
    pub edges: Cow<'static, [Edge]>,
    /// For each node, the [`Edge::hint`]s of the words that lead on from it. Most words are turned away by these.
    pub hints: Cow<'static, [u64]>,
    /// The node from which every word of every phrase leads somewhere.
    pub vocabulary: u16,
    /// The same for the first three letters of those words.
    pub beginnings: u16,
}

impl Table {
    /// The node that the word `key` leads to from `node`.
    #[inline]
    pub fn follow(&self, node: u16, key: u32) -> Option<u16> {
        if !self.hints.get(usize::from(node))? & Edge::hint(key) != 0 {
            return None;
        }
        let mut place = Edge::home(node, key);
        loop {
            let &Edge(word, from, to) = self.edges.get(place & self.edges.len().wrapping_sub(1))?;
            if from == 0 {
                return None;
            } else if word == key && from == node {
                return Some(to);
            }
            place = place.wrapping_add(1);
        }
    }
}
