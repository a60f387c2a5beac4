//! Finds many strings at once by sampling the text. Unlike an automaton it takes no time to build, which every hook
//! pays for, and it stays as fast with hundreds of strings.

use std::ops::Range;

const SAMPLE: usize = 4;
const LONGEST_STRIDE: usize = 16;

pub struct Finder {
    patterns: Vec<String>,
    /// Samples are this far apart, so that one falls within each pattern's first `stride` offsets.
    stride: usize,
    /// Each sample that a pattern could give, with the pattern's number and the offset in it. Sorted.
    samples: Vec<([u8; SAMPLE], usize, usize)>,
    /// A bit for each hash, which is set if one of the samples has it.
    hashes: Box<[u64; 1 << 11]>,
}

impl Finder {
    /// A pattern shorter than a sample is never found.
    pub fn new(patterns: Vec<String>) -> Self {
        let strides = patterns.iter().filter_map(|pattern| pattern.len().checked_sub(SAMPLE));
        let stride = LONGEST_STRIDE.min(strides.min().unwrap_or(0) + 1);
        let (mut samples, mut hashes) = (Vec::new(), Box::new([0; 1 << 11]));
        for (number, pattern) in patterns.iter().enumerate() {
            for (offset, sample) in pattern.as_bytes().array_windows().take(stride).enumerate() {
                samples.push((*sample, number, offset));
                let (word, bit) = hash(*sample);
                hashes.get_mut(word).into_iter().for_each(|bits| *bits |= bit);
            }
        }
        samples.sort_unstable();
        Self { patterns, stride, samples, hashes }
    }

    /// Each place where a pattern stands in `text`, with that pattern's number. They may overlap.
    pub fn find(&self, text: &str) -> Vec<(usize, Range<usize>)> {
        let (bytes, mut found, mut at) = (text.as_bytes(), Vec::new(), 0);
        if self.samples.is_empty() {
            return found;
        }
        while let Some(sample) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let (word, bit) = hash(*sample);
            if self.hashes.get(word).is_some_and(|bits| bits & bit != 0) {
                self.confirm(bytes, at, *sample, &mut found);
            }
            at += self.stride;
        }
        found
    }

    #[cold]
    fn confirm(&self, bytes: &[u8], at: usize, sample: [u8; SAMPLE], found: &mut Vec<(usize, Range<usize>)>) {
        let first = self.samples.partition_point(|(known, ..)| *known < sample);
        for &(_, number, offset) in self.samples.iter().skip(first).take_while(|(known, ..)| *known == sample) {
            if let (Some(start), Some(pattern)) = (at.checked_sub(offset), self.patterns.get(number))
                && bytes.split_at(start).1.starts_with(pattern.as_bytes())
            {
                found.push((number, start..start + pattern.len()));
            }
        }
    }
}

fn hash(sample: [u8; SAMPLE]) -> (usize, u64) {
    let hash = u32::from_le_bytes(sample).wrapping_mul(0x9e37_79b1) >> 15;
    (hash as usize / 64, 1 << (hash % 64))
}

#[cfg(test)]
mod tests {
    use super::Finder;

    #[test]
    fn finds_each_pattern_once_at_every_offset() {
        for shortest in 4..24 {
            let patterns = vec!["abcdefghijklmnopqrstuvwx".split_at(shortest).0.to_owned(), "é0123456789".repeat(3)];
            let finder = Finder::new(patterns.clone());
            for (indent, (number, pattern)) in (0..40).zip(patterns.iter().enumerate().cycle()) {
                for indent in [indent, indent + 1] {
                    let found = finder.find(&format!("{}{pattern}", " ".repeat(indent)));
                    assert_eq!(found, [(number, indent..indent + pattern.len())]);
                }
            }
        }
    }
}
