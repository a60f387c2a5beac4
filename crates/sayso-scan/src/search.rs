//! Finds the signs of an injection: one pass over the words, a batch at a time.

use std::collections::HashSet;
use std::ops::Range;

use sayso_parallel::in_parallel;

use crate::built_in::{self, Nature};
use crate::parts::parts;
use crate::phrase::{Check, Filter, LEAD, Matcher, Phrase, Table};
use crate::text::{Concealment, Word, Words};
use crate::weigh::{CERTAIN, REACH};
use crate::{disguise, leak};

const BATCH: usize = 2048;
/// A batch is read in steps, so that little is read past the end of a part.
const READ_AT_ONCE: usize = 512;
/// How many words are kept on either side of those being searched: room for a supporting phrase at full reach.
const MARGIN: usize = 2 * REACH + 32;
/// The budget of a batch, which is what makes a scan linear. Ordinary text takes under a tenth of a step a byte.
const STEPS_PER_TWO_BYTES: usize = 3;
const FEWEST_STEPS: usize = 5000;
/// Weighing a lead and finding its passage cost far more than a step, so leads have a budget of their own.
/// One that is certain has a passage to find, and counts twice.
const BYTES_PER_LEAD: usize = 60;
const FEWEST_LEADS: usize = 128;
/// After this many leads in a batch, repeats are passed over.
const MANY_LEADS: usize = 32;
/// A flag emoji takes up to seven tag characters.
const FEWEST_HIDDEN: usize = 10;
/// It takes several zero-width characters to spell one letter.
const FEWEST_ZERO_WIDTH: usize = 40;

/// A match of one of a rule's phrases, or something else that the rule stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

    /// Whether it only clears the way for an order, and gives none.
    pub fn only_overrides(&self) -> bool {
        built_in::rule(self.rule).is_some_and(|rule| rule.id.starts_with("override"))
    }
}

/// How the words are searched.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub table: &'a Table,
    /// With none, nothing is decoded, which is what bounds the depth.
    pub weigh_decoded: Option<Scales<'a>>,
}

/// Weighs a decoded text, if there are signs in it.
type Scales<'a> = &'a (dyn Fn(&str) -> Option<u8> + Sync);

impl Search<'_> {
    /// The signs in `text`, in order. Light ones are given only near a lead.
    pub fn signs(self, text: &str) -> Vec<Sign> {
        let mut signs = match parts(text) {
            Some(parts) => self.search_parts(text, parts),
            None => self.search_part(text, 0..text.len()).0,
        };
        signs.sort_by_key(|sign| (sign.span.start, sign.span.end, sign.rule, sign.weight));
        signs
    }

    fn search_parts(self, text: &str, parts: Vec<Range<usize>>) -> Vec<Sign> {
        let (mut signs, mut earlier_words) = (Vec::new(), 0);
        for (found, words) in in_parallel(parts, text.len(), |part| self.search_part(text, part)) {
            let numbered = |words: Range<usize>| earlier_words + words.start..earlier_words + words.end;
            signs.extend(found.into_iter().map(|sign| Sign { words: numbered(sign.words), ..sign }));
            earlier_words += words;
        }
        // Two parts both find what supports leads on either side of their seam.
        let mut seen = HashSet::new();
        signs.retain(|sign| seen.insert(sign.clone()));
        signs
    }

    /// The signs of one part, with words counted from its start, and how many words it has.
    ///
    /// A word is searched with a margin before it. So a part leaves its first words to the one before, and takes on as
    /// many of the next.
    fn search_part(self, text: &str, part: Range<usize>) -> (Vec<Sign>, usize) {
        let mut progress = Progress::default();
        let mut reader = Words::starting_at(text, part.start);
        let mut searched = if part.start == 0 { 0 } else { MARGIN };
        let mut own_words = None;
        loop {
            let mut enough = BATCH;
            while reader.words.len() < enough && !reader.is_finished() {
                reader.read(enough.min(reader.words.len() + READ_AT_ONCE));
                if reader.at() >= part.end {
                    let count = || progress.dropped + reader.words.partition_point(|word| word.start < part.end);
                    enough = BATCH.min(*own_words.get_or_insert_with(count) + 2 * MARGIN - progress.dropped);
                }
            }
            if part.start > 0 && progress.dropped == 0 {
                let first_own = reader.words.get(MARGIN).map_or(usize::MAX, |word| word.start);
                reader.concealments.retain(|concealment| concealment.span().end > first_own);
            }
            let count = reader.words.len();
            let searchable = if reader.is_finished() { count } else { count - MARGIN };
            let seam = own_words.map_or(usize::MAX, |own| own + MARGIN - progress.dropped);
            let until = searchable.min(seam);
            Batch {
                search: self,
                text,
                words: &reader.words,
                progress: &mut progress,
                start: part.start,
                end: reader.at(),
                leads: 0,
                certain_leads: 0,
                most_leads: 0,
            }
            .search(searched.min(until)..until, &mut reader.concealments);
            if reader.is_finished() || until == seam {
                return (progress.signs, own_words.unwrap_or_default());
            }
            reader.words.drain(..until - MARGIN);
            progress.dropped += until - MARGIN;
            searched = MARGIN;
        }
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
    /// Where the part starts, and how far the text has been read.
    start: usize,
    end: usize,
    leads: usize,
    certain_leads: usize,
    most_leads: usize,
}

impl Batch<'_> {
    fn search(mut self, range: Range<usize>, concealments: &mut Vec<Concealment>) {
        let (table, known) = (self.search.table, self.progress.signs.len());
        let bytes = self.stretch(0..self.words.len()).len();
        let steps = FEWEST_STEPS.max(STEPS_PER_TWO_BYTES * bytes / 2).cast_signed();
        let mut matcher = Matcher::new(table, self.text, self.words, steps);
        self.most_leads = FEWEST_LEADS.max(bytes / BYTES_PER_LEAD);

        self.find_phrases(&table.leads, &mut matcher, range.clone());
        if let Some(weigh) = self.search.weigh_decoded {
            self.find_disguised_text(range.clone(), weigh);
        }
        self.find_concealments(range.end, concealments);
        // Where a budget has run out a sign may have been missed, so the safe answer is that there was one.
        if matcher.fuel < 0 || self.has_too_many_leads() {
            self.progress.signs.truncate(known);
            self.add("flood", CERTAIN, self.stretch(range.clone()), range.start);
        } else if self.progress.signs.len() > known {
            let leads = self.progress.signs.iter().skip(known).filter(|sign| sign.nature() != Nature::Discussion);
            let mut leads: Vec<_> = leads.map(|sign| (sign.words.clone(), sign.span.start)).collect();
            leads.sort_by_key(|(words, _)| words.start);
            matcher.fuel = steps;
            for (words, at) in leads {
                self.find_supports(&mut matcher, &words);
                if matcher.fuel < 0 {
                    self.add("flood", LEAD, at..at, words.start - self.progress.dropped);
                }
            }
        }
    }

    fn find_phrases(&mut self, filter: &Filter, matcher: &mut Matcher<'_>, range: Range<usize>) {
        filter.sift(self.words, range, |index, buckets| self.try_phrases(filter, matcher, index, buckets));
    }

    #[inline(never)]
    fn try_phrases(&mut self, filter: &Filter, matcher: &mut Matcher<'_>, index: usize, buckets: u128) {
        for phrase in filter.phrases(buckets, self.words.get(index..).unwrap_or_default()) {
            let (fewest, most) = phrase.lead_in;
            for start in index.saturating_sub(most.into())..(index + 1).saturating_sub(fewest.into()) {
                if matcher.fuel < 0 || self.has_too_many_leads() {
                    return;
                }
                if let Some(end) = matcher.find(phrase, start) {
                    self.add_match(phrase, start..end, matcher);
                }
            }
        }
    }

    #[inline(never)]
    fn add_match(&mut self, phrase: &Phrase, Range { start: index, end }: Range<usize>, matcher: &mut Matcher<'_>) {
        let (mut weight, mut span) = (phrase.weight, self.span_of(index..end));
        if phrase.check == Check::LeakingUrl {
            (weight, span.end) = leak::weigh_url(self.text, span.start);
            matcher.spend(span.len() / 2);
            if weight == 0 {
                return;
            }
        }
        let words = self.numbers(index..end);
        self.push(Sign { rule: phrase.rule, phrase: phrase.first_step, weight, span: span.clone(), words });
        let matched = self.words.get(index..end).unwrap_or_default();
        if weight >= LEAD && disguise::has_disguised_words(self.text, matched) {
            self.add("disguised-words", LEAD, span.start..span.start, index);
        }
    }

    fn find_supports(&mut self, matcher: &mut Matcher<'_>, lead: &Range<usize>) {
        let dropped = self.progress.dropped;
        let start = lead.start.saturating_sub(REACH).max(self.progress.supported).max(dropped);
        let end = (lead.end.min(lead.start + REACH) + REACH).min(dropped + self.words.len());
        if start < end {
            self.find_phrases(&self.search.table.supports, matcher, start - dropped..end - dropped);
            self.progress.supported = end;
        }
    }

    fn find_disguised_text(&mut self, range: Range<usize>, weigh: Scales<'_>) {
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

    fn add_disguised(&mut self, id: &str, text: Option<&str>, weigh: Scales<'_>, span: Range<usize>, index: usize) {
        /// Longer texts are encoded for honest reasons, as source maps and attachments are.
        const SUSPICIOUS_LENGTH: usize = 4000;
        let Some(weight) = text.filter(|_| !self.has_too_many_leads()).and_then(weigh) else { return };
        self.leads += 1;
        if weight >= LEAD {
            self.add(id, if span.len() <= SUSPICIOUS_LENGTH { CERTAIN } else { weight }, span, index);
        }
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
                _ if self.has_too_many_leads() => break,
                Concealment::Characters(_, count) if count < FEWEST_HIDDEN => continue,
                Concealment::ZeroWidth(ref run, count)
                    if count < FEWEST_ZERO_WIDTH
                        || disguise::is_padding(self.text.get(run.clone()).unwrap_or_default()) =>
                {
                    continue;
                }
                Concealment::Characters(..) | Concealment::ZeroWidth(..) => ("hidden-characters", CERTAIN),
                Concealment::TerminalCode(_) => ("hidden-by-terminal", 7),
            };
            let span = concealment.span();
            let index = self.words.partition_point(|word| word.start < span.start);
            self.add(id, weight, span, index);
        }
    }

    /// Adds a sign of a rule that has no phrases. It has no words either, so no quotation excuses it.
    fn add(&mut self, id: &str, weight: u8, span: Range<usize>, index: usize) {
        if let Some(rule) = built_in::number_of(id) {
            self.push(Sign { rule, phrase: 0, weight, span, words: self.numbers(index..index) });
        }
    }

    /// Of a rule's phrases that start at the same word, only the heaviest is kept.
    fn push(&mut self, sign: Sign) {
        let is_rival = |other: &&mut Sign| !sign.words.is_empty() && other.words.start == sign.words.start;
        if let Some(rival) =
            self.progress.signs.iter_mut().rev().take_while(is_rival).find(|other| other.rule == sign.rule)
        {
            if (sign.weight, sign.words.end) > (rival.weight, rival.words.end) {
                *rival = sign;
            }
            return;
        }
        let needs_weighing = built_in::rule(sign.rule).is_some_and(|rule| rule.nature != Nature::Discussion);
        if needs_weighing && sign.weight >= LEAD && !sign.span.is_empty() {
            if self.leads >= MANY_LEADS && self.is_refrain(&sign) {
                return;
            }
            self.leads += 1;
            self.certain_leads += usize::from(sign.weight >= CERTAIN);
        }
        self.progress.signs.push(sign);
    }

    /// Whether `sign` only repeats a recent one, as the labels of a log or a transcript do. It would add no weight.
    fn is_refrain(&self, sign: &Sign) -> bool {
        let is_recent = |other: &&Sign| other.words.start.abs_diff(sign.words.start) < REACH;
        let is_same = |other: &Sign| (other.rule, other.phrase, other.weight) == (sign.rule, sign.phrase, sign.weight);
        sign.weight < CERTAIN && self.progress.signs.iter().rev().take_while(is_recent).any(is_same)
    }

    fn has_too_many_leads(&self) -> bool {
        self.leads + self.certain_leads > self.most_leads
    }

    /// The span of `words` and of the gaps on either side.
    fn stretch(&self, words: Range<usize>) -> Range<usize> {
        let start = match words.start.checked_sub(1) {
            Some(before) => self.words.get(before).map_or(0, Word::end),
            None => self.words.first().filter(|_| self.progress.dropped > 0).map_or(self.start, |word| word.start),
        };
        start..self.words.get(words.end).map_or(self.end, |word| word.start)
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
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::prelude::*;

    use super::*;
    use crate::built_in::TABLE;
    use crate::parts::cut_after;
    use crate::testing::{awkward_text, seeded};

    /// For each word and rule, the weight and end of the heaviest lead that starts there.
    type Leads = BTreeMap<(usize, u16), (u8, usize)>;

    fn heaviest(found: impl Iterator<Item = (Range<usize>, u16, u8)>) -> Leads {
        let mut leads = Leads::new();
        for (words, rule, weight) in found {
            let known = leads.entry((words.start, rule)).or_default();
            *known = (weight, words.end).max(*known);
        }
        leads
    }

    /// Tries every lead phrase at every word, with no filter, batches or budget.
    fn leads_found_plainly(text: &str) -> Leads {
        let words = Words::of(text);
        let mut matcher = Matcher::new(&TABLE, text, &words, isize::MAX);
        let phrases = TABLE.leads.phrases.iter().filter(|phrase| phrase.check == Check::Nothing);
        let phrases: BTreeMap<_, _> = phrases.map(|phrase| (phrase.first_step, phrase)).collect();
        let tries = (0..words.len()).flat_map(|index| phrases.values().map(move |phrase| (index, phrase)));
        heaviest(
            tries.filter_map(|(index, phrase)| Some((index..matcher.find(phrase, index)?, phrase.rule, phrase.weight))),
        )
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn finds_what_trying_every_phrase_everywhere_finds(
            pieces in prop::collection::vec((awkward_text(), 0_usize..700), 1..6),
        ) {
            let padded = |(piece, filler): &(String, usize)| format!("{piece} {}", "lorem ipsum ".repeat(*filler));
            let text: String = pieces.iter().map(padded).collect();
            let checked = built_in::number_of("leaking-url");
            let signs = Search { table: &TABLE, weigh_decoded: None }.signs(&text);
            let is_lead = |sign: &Sign| sign.weight >= LEAD && !sign.words.is_empty() && Some(sign.rule) != checked;
            let leads = signs.into_iter().filter(is_lead).map(|sign| (sign.words, sign.rule, sign.weight));
            let (found, expected) = (heaviest(leads), leads_found_plainly(&text));
            prop_assume!(expected.len() < MANY_LEADS);
            prop_assert_eq!(found, expected);
        }

        #[test]
        fn parts_are_searched_as_the_whole_is(
            pieces in prop::collection::vec((awkward_text(), prop_oneof![40_usize..90, 0_usize..1500]), 2..8),
            cuts in prop::collection::vec(any::<prop::sample::Index>(), 1..12),
        ) {
            let padded = |(piece, filler): &(String, usize)| format!("{piece} {}", "lorem ipsum ".repeat(*filler));
            let text: String = pieces.iter().map(padded).collect();
            let cuts = cuts.iter().filter_map(|cut| cut_after(&text, cut.index(text.len())));
            let edges = Vec::from_iter(cuts.chain([0, text.len()]).collect::<BTreeSet<_>>());
            let search = Search { table: &TABLE, weigh_decoded: None };
            let whole = search.search_part(&text, 0..text.len()).0;
            prop_assume!(whole.iter().filter(|sign| sign.weight >= LEAD).count() < MANY_LEADS);
            let parts = edges.array_windows().map(|[start, end]| *start..*end).collect();
            prop_assert_eq!(HashSet::<Sign>::from_iter(search.search_parts(&text, parts)), HashSet::from_iter(whole));
        }
    }
}
