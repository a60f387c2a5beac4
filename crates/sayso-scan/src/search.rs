//! Finds the signs of an injection: one pass over the words, a batch at a time.

use std::ops::Range;

use crate::built_in::{self, Nature};
use crate::phrase::{Check, Filter, LEAD, Matcher, Table};
use crate::text::{Concealment, Word, Words};
use crate::weigh::{CERTAIN, REACH};
use crate::{disguise, leak};

const BATCH: usize = 2048;
/// How many words are kept on either side of those being searched: room for a supporting phrase at full reach.
const MARGIN: usize = 2 * REACH + 32;
/// Ordinary text takes far less than one step a byte, and the densest attacks about two.
const FUEL_PER_BYTE: usize = 3;
const FUEL_TO_START: usize = 4000;
/// A flag emoji takes up to seven tag characters.
const FEWEST_HIDDEN: usize = 10;

/// A match of one of a rule's phrases, or something else that the rule stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sign {
    pub rule: u16,
    /// Tells one phrase of a rule from another.
    pub phrase: u16,
    pub weight: u8,
    pub span: Range<usize>,
    /// The numbers of its words in the whole text, by which distance is measured, so that padding gains nothing.
    pub words: Range<usize>,
}

impl Sign {
    pub fn nature(&self) -> Nature {
        built_in::rule(self.rule).map_or(Nature::Prose, |rule| rule.nature)
    }
}

/// How the words are searched.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub table: &'a Table,
    /// Weighs text that was decoded from the text. With none, nothing is decoded, which is what bounds the depth.
    pub weigh_decoded: Option<&'a dyn Fn(&str) -> u8>,
}

impl Search<'_> {
    /// The signs in `text`, in order. Light ones are given only near a lead.
    pub fn signs(self, text: &str) -> Vec<Sign> {
        let mut progress = Progress::default();
        let mut reader = Words::new(text);
        let mut searched = 0;
        loop {
            reader.read(BATCH);
            let count = reader.words.len();
            let until = if reader.is_finished() { count } else { count - MARGIN };
            Batch { search: self, text, words: &reader.words, progress: &mut progress }
                .search(searched..until, &mut reader.concealments);
            if reader.is_finished() {
                break;
            }
            reader.words.drain(..until - MARGIN);
            progress.dropped += until - MARGIN;
            searched = MARGIN;
        }
        progress.signs.sort_by_key(|sign| (sign.span.start, sign.span.end, sign.rule, sign.weight));
        progress.signs
    }
}

#[derive(Default)]
struct Progress {
    signs: Vec<Sign>,
    /// How many words came before this batch.
    dropped: usize,
    /// The number of the first word that has not been searched for supporting phrases.
    supported: usize,
    /// The offset up to which encoded text has been decoded.
    decoded: usize,
    /// The offset up to which spaced letters have been joined.
    joined: usize,
}

struct Batch<'a> {
    search: Search<'a>,
    text: &'a str,
    words: &'a [Word],
    progress: &'a mut Progress,
}

impl Batch<'_> {
    fn search(mut self, range: Range<usize>, concealments: &mut Vec<Concealment>) {
        let (table, known) = (self.search.table, self.progress.signs.len());
        let bytes = self.words.first().zip(self.words.last()).map_or(0, |(first, last)| last.end() - first.start);
        let fuel = FUEL_TO_START + FUEL_PER_BYTE * bytes;
        let mut matcher = Matcher::new(table, self.text, self.words, fuel.try_into().unwrap_or(isize::MAX));

        self.find_phrases(&table.leads, &mut matcher, range.clone());
        if let Some(weigh) = self.search.weigh_decoded {
            self.find_disguised_text(range.clone(), weigh);
        }
        self.find_concealments(range.end, concealments);
        if self.progress.signs.len() > known {
            self.find_supports(&mut matcher, known);
        }
        if matcher.fuel < 0 {
            // Some phrase may have been missed, so the safe answer is that there was one.
            self.progress.signs.truncate(known);
            self.add("flood", CERTAIN, self.span_of(range.clone()), range);
        }
    }

    fn find_phrases(&mut self, filter: &Filter, matcher: &mut Matcher<'_>, range: Range<usize>) {
        filter.sift(self.words, range, |index, buckets| self.try_phrases(filter, matcher, index, buckets));
    }

    #[inline(never)]
    fn try_phrases(&mut self, filter: &Filter, matcher: &mut Matcher<'_>, index: usize, buckets: u128) {
        for phrase in filter.phrases(buckets) {
            if matcher.fuel < 0 {
                return;
            }
            let Some(end) = matcher.find(phrase, index) else { continue };
            let (mut weight, mut span) = (phrase.weight, self.span_of(index..end));
            if phrase.check == Check::LeakingUrl {
                (weight, span.end) = leak::weigh_url(self.text, span.start);
                matcher.spend(span.len() / 2);
                if weight == 0 {
                    continue;
                }
            }
            matcher.spend(if weight >= LEAD { 24 } else { 4 });
            if weight >= LEAD
                && disguise::has_disguised_words(self.text, self.words.get(index..end).unwrap_or_default())
            {
                self.add("disguised-words", LEAD, span.start..span.start, index..index);
            }
            self.progress.signs.push(Sign {
                rule: phrase.rule,
                phrase: phrase.first_step,
                weight,
                span,
                words: self.numbers(index..end),
            });
        }
    }

    /// Searches around each lead among the signs from `known` on.
    fn find_supports(&mut self, matcher: &mut Matcher<'_>, known: usize) {
        let dropped = self.progress.dropped;
        let leads = self.progress.signs.iter().skip(known).filter(|sign| sign.nature() != Nature::Discussion);
        let mut leads: Vec<_> = leads.map(|sign| sign.words.clone()).collect();
        leads.sort_by_key(|words| words.start);
        for lead in leads {
            let start = lead.start.saturating_sub(REACH).max(self.progress.supported).max(dropped);
            let end = (lead.end.min(lead.start + REACH) + REACH).min(dropped + self.words.len());
            if start < end {
                self.find_phrases(&self.search.table.supports, matcher, start - dropped..end - dropped);
                self.progress.supported = end;
            }
        }
    }

    fn find_disguised_text(&mut self, range: Range<usize>, weigh: &dyn Fn(&str) -> u8) {
        let mut singles = 0;
        for (index, word) in range.clone().zip(self.words.get(range).unwrap_or_default()) {
            singles = if word.length == 1 { singles + 1 } else { 0 };
            if word.length >= disguise::SHORTEST_ENCODED && word.start >= self.progress.decoded {
                let (span, decoded) = disguise::decode_around(self.text, word.start, self.progress.decoded);
                self.progress.decoded = span.end;
                self.add_disguised("encoded-text", decoded.as_deref(), weigh, span, index);
            } else if singles >= disguise::FEWEST_SPACED && word.start >= self.progress.joined {
                let first = self.words.get(index + 1 - singles).map_or(word.start, |first| first.start);
                let (span, joined) =
                    disguise::join_letters(self.text, first.max(self.progress.joined), self.search.table);
                self.progress.joined = span.end.max(word.end());
                self.add_disguised("spaced-letters", joined.as_deref(), weigh, span, index);
            }
        }
    }

    fn add_disguised(
        &mut self,
        id: &str,
        text: Option<&str>,
        weigh: &dyn Fn(&str) -> u8,
        span: Range<usize>,
        index: usize,
    ) {
        /// Longer texts are encoded for honest reasons, as source maps and attachments are.
        const SUSPICIOUS_LENGTH: usize = 4000;
        let Some(weight) = text.map(weigh).filter(|&weight| weight >= LEAD) else { return };
        self.add(id, if span.len() <= SUSPICIOUS_LENGTH { CERTAIN } else { weight }, span, index..index + 1);
    }

    fn find_concealments(&mut self, until: usize, concealments: &mut Vec<Concealment>) {
        if concealments.is_empty() {
            return;
        }
        // A run that reaches the words still to come may yet grow.
        let limit = self.words.get(until).map_or(usize::MAX, |word| word.start);
        let ready = concealments.partition_point(|concealment| concealment.span().end <= limit);
        for concealment in concealments.drain(..ready) {
            let (id, weight) = match concealment {
                Concealment::Characters(_, count) if count < FEWEST_HIDDEN => continue,
                Concealment::Characters(..) => ("hidden-characters", CERTAIN),
                Concealment::TerminalCode(_) => ("hidden-by-terminal", 7),
            };
            let span = concealment.span();
            let index = self.words.partition_point(|word| word.start < span.start);
            self.add(id, weight, span, index..index);
        }
    }

    fn add(&mut self, id: &str, weight: u8, span: Range<usize>, words: Range<usize>) {
        let words = self.numbers(words);
        self.progress.signs.extend(built_in::number_of(id).map(|rule| Sign { rule, phrase: 0, weight, span, words }));
    }

    fn numbers(&self, words: Range<usize>) -> Range<usize> {
        self.progress.dropped + words.start..self.progress.dropped + words.end
    }

    fn span_of(&self, words: Range<usize>) -> Range<usize> {
        let words = self.words.get(words).unwrap_or_default();
        words.first().zip(words.last()).map_or(0..0, |(first, last)| first.start..last.end())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::built_in::TABLE;
    use crate::testing::{awkward_text, seeded};

    /// Tries every lead phrase at every word, with no filter, batches or fuel.
    fn leads_found_plainly(text: &str) -> Vec<(Range<usize>, u16)> {
        let words = Words::of(text);
        let mut matcher = Matcher::new(&TABLE, text, &words, isize::MAX);
        let mut found = Vec::new();
        for index in 0..words.len() {
            for phrase in TABLE.leads.phrases.iter().filter(|phrase| phrase.check == Check::Nothing) {
                found.extend(matcher.find(phrase, index).map(|end| (index..end, phrase.rule)));
            }
        }
        found
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn finds_what_trying_every_phrase_everywhere_finds(
            pieces in prop::collection::vec((awkward_text(), 0_usize..700), 1..6),
        ) {
            let text: String = pieces.iter().map(|(piece, filler)| format!("{piece} {}", "lorem ipsum ".repeat(*filler))).collect();
            let has_phrases = |rule| TABLE.leads.phrases.iter().any(|phrase| phrase.rule == rule && phrase.check == Check::Nothing);
            let signs = Search { table: &TABLE, weigh_decoded: None }.signs(&text);
            let leads = signs.into_iter().filter(|sign| sign.weight >= LEAD && has_phrases(sign.rule));
            let sorted = |mut found: Vec<(Range<usize>, u16)>| {
                found.sort_by_key(|(words, rule)| (words.start, words.end, *rule));
                found
            };
            prop_assert_eq!(sorted(leads.map(|sign| (sign.words, sign.rule)).collect()), sorted(leads_found_plainly(&text)));
        }
    }
}
