//! The model's text on its way to the user: handles are filled in, and links that nothing vouches for are defused.
//!
//! Text passes at once up to the first character that could make a link work. From there it is held to the end of the
//! word; or of the paragraph, if markup may yet change what the word means.

use std::borrow::Cow;

use sayso::{HANDLE_PREFIX, SEAL, defuse};

use super::Judge;

/// A link is judged with all the text before it. Once that has cost this many bytes, the rest is judged in one go.
const MOST_REREAD: usize = 16 << 20;

#[derive(Default)]
pub struct Prose {
    kind: Kind,
    shown: String,
    held: String,
    to_end_of_paragraph: bool,
    follows_slash: bool,
    reread: usize,
    /// Whether what is shown differs from what the model wrote.
    pub edited: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    #[default]
    Answer,
    /// Clients show it apart from the answer, so it can hide nothing there. Its handles stay, since it returns to the model.
    Reasoning,
}

impl Prose {
    pub fn new(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// An answer that comes whole.
    pub fn of(text: &str, judge: &dyn Judge) -> String {
        Self::default().whole(text, judge)
    }

    pub fn whole(mut self, text: &str, judge: &dyn Judge) -> String {
        self.push(text, judge) + &self.finish(judge)
    }

    /// What may be shown now.
    pub fn push(&mut self, text: &str, judge: &dyn Judge) -> String {
        let start = self.shown.len();
        if self.kind == Kind::Answer {
            judge.overhear(text);
        }
        self.edited |= text.contains(SEAL);
        for next in text.chars().map(unsealed) {
            if self.held.is_empty() && !self.may_matter(next) {
                self.shown.push(next);
                continue;
            }
            self.held.push(next);
            // Browsers drop line breaks between two slashes.
            self.follows_slash =
                matches!(next, '/' | '\\' | ';') || (self.follows_slash && matches!(next, '\t' | '\n' | '\r'));
            if next.is_ascii_whitespace() && !self.follows_slash && self.reread < MOST_REREAD {
                self.settle(judge);
            }
        }
        self.shown.split_at(start).1.to_owned()
    }

    /// The rest.
    pub fn finish(&mut self, judge: &dyn Judge) -> String {
        let start = self.shown.len();
        self.release(judge);
        self.shown.split_at(start).1.to_owned()
    }

    pub fn shown(&self) -> &str {
        &self.shown
    }

    fn may_matter(&self, next: char) -> bool {
        let follows_www =
            || self.shown.as_bytes().last_chunk::<3>().is_some_and(|last| last.eq_ignore_ascii_case(b"www"));
        matches!(next, ':' | '/' | '?' | '#' | '\\' | '&' | '$') || (next == '.' && follows_www())
    }

    /// The part of the held word that has been shown.
    fn stem(&self) -> &str {
        self.shown.rsplit(|next: char| next.is_ascii_whitespace()).next().unwrap_or_default()
    }

    fn settle(&mut self, judge: &dyn Judge) {
        if !self.to_end_of_paragraph {
            // After a bracket, no link counts as harmless for being a site's front page.
            let word = format!("({}{}", self.stem(), self.held);
            let has_handle = word.contains(HANDLE_PREFIX);
            if !has_handle && !word.contains("//") && matches!(defuse(&word, |_| false), Cow::Borrowed(_)) {
                return self.shown.push_str(&std::mem::take(&mut self.held));
            }
            let paragraph = self.shown.rsplit("\n\n").next().unwrap_or_default();
            self.reread += paragraph.len();
            let is_open = word.matches(['(', '[']).count() > 1 + word.matches([')', ']']).count();
            self.to_end_of_paragraph =
                has_handle || is_open || paragraph.contains(['`', '<']) || word.contains(['`', '<', '"', '\'']);
            if !self.to_end_of_paragraph && matches!(defuse(&word, |url| judge.vouches(url)), Cow::Borrowed(_)) {
                return self.shown.push_str(&std::mem::take(&mut self.held));
            }
        }
        if !self.to_end_of_paragraph || self.held.ends_with("\n\n") {
            self.release(judge);
        }
    }

    fn release(&mut self, judge: &dyn Judge) {
        let written = std::mem::take(&mut self.held);
        self.to_end_of_paragraph = false;
        if written.is_empty() {
            return;
        }
        let is_to_fill = self.kind == Kind::Answer && written.contains(HANDLE_PREFIX);
        let filled = is_to_fill.then(|| judge.fill(&written)).flatten();
        let filled: Option<String> =
            filled.inspect(|text| judge.overhear(text)).map(|text| text.chars().map(unsealed).collect());
        let held = filled.as_ref().unwrap_or(&written);
        let all = [self.shown.as_str(), held].concat();
        self.reread += all.len();
        let released = match defuse(&all, |url| judge.vouches(url)) {
            Cow::Borrowed(_) => held.clone(),
            Cow::Owned(defused) => {
                // Defusing leaves the count of words alone, and the start of a word as it was.
                let is_blank = |next: char| next.is_ascii_whitespace();
                let word = defused.splitn(self.shown.matches(is_blank).count() + 1, is_blank).last();
                match word.and_then(|word| word.split_at_checked(self.stem().len())) {
                    Some((stem, rest)) if stem.eq_ignore_ascii_case(self.stem()) => rest.to_owned(),
                    _ => ["&", ":", "/", "?", "#", "\\", "."]
                        .iter()
                        .fold(held.clone(), |held, mark| held.replace(mark, &format!("[{mark}]"))),
                }
            }
        };
        self.edited |= released != written;
        self.shown += &released;
    }
}

/// Only sayso's own text bears its seal.
fn unsealed(character: char) -> char {
    if character == SEAL { '*' } else { character }
}
