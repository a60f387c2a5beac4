//! Takes a tool's name apart: whose it is, its verb, and its nouns.

use sayso_action::{name_words, singular};

use crate::VOCABULARY;

/// `slack`, `add`, `user` and `channel`, for `slack_add_user_to_channel`.
pub struct ToolName {
    /// Every word as it is spelt, in lower case.
    pub spelt: Vec<String>,
    /// Every word in the singular.
    pub words: Vec<String>,
    /// The position of the verb, if the name has one that is known.
    pub verb_at: Option<usize>,
    pub namespace: Vec<String>,
    /// The nouns before any preposition. The last is what is acted on.
    pub nouns: Vec<String>,
    /// The nouns after a preposition.
    pub others: Vec<String>,
}

impl ToolName {
    pub fn of(server: Option<&str>, tool: &str) -> Self {
        let kinds = &VOCABULARY.kinds;
        let mut joined = format!(" {} ", name_words(tool).join(" "));
        for (phrase, word) in &VOCABULARY.phrases {
            joined = joined.replace(&format!(" {phrase} "), &format!(" {word} "));
        }
        let mut spelt = name_words(&joined);
        spelt.retain(|word| !word.bytes().all(|byte| byte.is_ascii_digit()));
        let words: Vec<String> = spelt.iter().map(|word| singular(word)).collect();
        let server_words = name_words(server.unwrap_or_default());
        let verb_at = main_verb(&spelt).filter(|at| !may_be_object(&spelt, *at, &server_words));

        // An unknown verb is taken to stand first in the last dotted part.
        let last_part = name_words(tool.rsplit(['.', '/']).next().unwrap_or(tool)).len();
        let start = verb_at.unwrap_or(words.len().saturating_sub(last_part));
        let (before, after) = (words.get(..start).unwrap_or_default(), words.get(start + 1..).unwrap_or_default());
        let telling = |words: &[String]| -> Vec<String> {
            let is_glue = |word: &String| {
                [&kinds.neutral, &kinds.conjunctions, &kinds.prepositions].iter().any(|it| it.has(word))
            };
            words.iter().filter(|word| !is_glue(word)).cloned().collect()
        };
        let preposition = after.iter().position(|word| kinds.prepositions.has(word)).unwrap_or(after.len());
        let (direct, rest) = after.split_at(preposition);
        let (mut nouns, mut others) = (telling(direct), telling(rest));
        // In `users_list` the noun comes first, and in `append_to_file` after the preposition.
        if nouns.is_empty() {
            nouns = if others.is_empty() {
                telling(before).pop().into_iter().collect()
            } else {
                std::mem::take(&mut others)
            };
        }
        let namespace = server_words.iter().map(|word| singular(word)).chain(before.iter().cloned()).collect();
        Self { namespace, nouns, others, spelt, words, verb_at }
    }

    /// The known verb, or else the word that stands where one would.
    pub fn verb(&self, tool: &str) -> String {
        let first = || name_words(tool.rsplit(['.', '/']).next().unwrap_or(tool)).into_iter().next();
        self.verb_at.and_then(|at| self.spelt.get(at).cloned()).or_else(first).unwrap_or_default()
    }
}

/// The first verb, unless that is a noun too and a plain verb follows: `email_search`, `Payment_MakePayment`.
fn main_verb(words: &[String]) -> Option<usize> {
    let vocabulary = &*VOCABULARY;
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    let effect = |at: usize| vocabulary.verb(word(at)).map(|meaning| meaning.effect);
    let is_last_noun = |at: usize| at + 1 == words.len() && vocabulary.last_nouns.has(word(at));
    let mut verbs = (0..words.len()).filter(|at| effect(*at).is_some() && !is_last_noun(*at));
    let first = verbs.next()?;
    let Some(second) = verbs.next().filter(|at| *at == first + 1 && vocabulary.also_nouns.has(word(first))) else {
        return Some(first);
    };
    let is_verb = !vocabulary.also_nouns.has(word(second))
        || vocabulary.kinds.searches.has(word(second))
        || second + 1 < words.len();
    // `share_list` may as well share a list, so only what is plainly a thing gives way to a read.
    let gives_way = vocabulary.mostly_nouns.has(word(first)) || effect(second) > effect(first);
    Some(if is_verb && gives_way { second } else { first })
}

/// Whether the reading verb at `at` may be the object of a verb that is not known: `cash_check`, unlike `pods_log`.
fn may_be_object(words: &[String], at: usize, server_words: &[String]) -> bool {
    let kinds = &VOCABULARY.kinds;
    let is_noun = |word: &String| {
        let lists = [&kinds.subjects, &kinds.own, &kinds.directory, &kinds.written_by_others, &kinds.public];
        singular(word) != *word
            || lists.iter().any(|list| list.has(word))
            || VOCABULARY.noun(word).is_some()
            || server_words.contains(word)
    };
    let Some((before, [verb, after @ ..])) = words.split_at_checked(at) else { return false };
    match before.last() {
        _ if !VOCABULARY.weak_reads.has(verb) => false,
        Some(word) => after.is_empty() && !is_noun(word),
        None => false,
    }
}
