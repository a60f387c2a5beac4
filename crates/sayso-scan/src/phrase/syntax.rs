//! Reads the notation of phrases.

use std::collections::BTreeMap;

/// Named word lists. Each entry is written like the inside of a group.
pub type Lists = BTreeMap<String, String>;

/// The most word sequences that one group may stand for.
const MOST_CHOICES: usize = 20_000;
const DEEPEST: usize = 16;
const LONGEST_SKIP: u8 = 20;

/// One part of a phrase, with groups and lists written out.
pub enum Part {
    Choice { choices: Vec<String>, optional: bool },
    Not(Vec<String>),
    AnyWord,
    Skip(u8),
    SkipAnything(u8),
    Marks(Vec<String>),
    ClauseEdge,
    LineEdge,
}

pub fn parse(phrase: &str, lists: &Lists) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    let mut rest = phrase.trim();
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix('\'') {
            let (marks, after) = quoted.split_once('\'').ok_or("a quote is not closed")?;
            parts.push(Part::Marks(marks.split_whitespace().map(str::to_owned).collect()));
            rest = after.trim_start();
        } else {
            let (item, after) = split_outside_groups(rest, char::is_whitespace)?;
            parts.push(part(item, lists)?);
            rest = after.unwrap_or_default().trim_start();
        }
    }
    Ok(parts)
}

fn part(item: &str, lists: &Lists) -> Result<Part, String> {
    let count = |digits: &str| {
        let count = digits.parse().ok().filter(|count| *count <= LONGEST_SKIP);
        count.ok_or(format!("`{item}` must end in a number up to {LONGEST_SKIP}"))
    };
    Ok(match item {
        "_" => Part::AnyWord,
        "^" => Part::ClauseEdge,
        "^^" => Part::LineEdge,
        _ if let Some(digits) = item.strip_prefix("~~") => Part::SkipAnything(count(digits)?),
        _ if let Some(digits) = item.strip_prefix('~') => Part::Skip(count(digits)?),
        _ if let Some(group) = item.strip_prefix('!') => Part::Not(expand(group, lists, 0)?),
        _ => {
            let (empty, choices): (Vec<_>, _) =
                expand(item, lists, 0)?.into_iter().partition(|text| text.trim().is_empty());
            Part::Choice { choices, optional: !empty.is_empty() }
        }
    })
}

/// Every text that `pattern` stands for: `(a|b)` is either, `(a)?` may be left out, `@name` is a list, and
/// `{word}` is that word with up to one slip of the keyboard.
fn expand(pattern: &str, lists: &Lists, depth: usize) -> Result<Vec<String>, String> {
    if depth > DEEPEST {
        return Err("groups or lists are nested too deeply".into());
    }
    let (mut texts, mut alternatives) = (Vec::new(), Some(pattern));
    while let Some(remaining) = alternatives {
        let (mut rest, others) = split_outside_groups(remaining, |character| character == '|')?;
        let mut heads = vec![String::new()];
        while !rest.is_empty() {
            let (mut tails, after) = atom(rest, lists, depth)?;
            rest = after.strip_prefix('?').inspect(|_| tails.push(String::new())).unwrap_or(after);
            if texts.len() + heads.len() * tails.len() > MOST_CHOICES {
                return Err(format!("a group stands for more than {MOST_CHOICES} word sequences"));
            }
            heads = heads.iter().flat_map(|head| tails.iter().map(move |tail| format!("{head}{tail}"))).collect();
        }
        texts.extend(heads);
        alternatives = others;
    }
    Ok(texts)
}

fn atom<'a>(text: &'a str, lists: &Lists, depth: usize) -> Result<(Vec<String>, &'a str), String> {
    let up_to = |text: &'a str, stop: fn(char) -> bool| text.split_at(text.find(stop).unwrap_or(text.len()));
    if let Some(inner) = text.strip_prefix('(') {
        let (group, after) = split_outside_groups(inner, |character| character == ')')?;
        Ok((expand(group, lists, depth + 1)?, after.ok_or("a group is not closed")?))
    } else if let Some(inner) = text.strip_prefix('{') {
        let (word, after) = inner.split_once('}').ok_or("a brace is not closed")?;
        Ok((slips(word), after))
    } else if let Some(named) = text.strip_prefix('@') {
        let (name, after) = up_to(named, |character| !character.is_ascii_alphanumeric() && character != '_');
        Ok((expand(lists.get(name).ok_or(format!("there is no word list `{name}`"))?, lists, depth + 1)?, after))
    } else {
        match up_to(text, |character| "()@{?~".contains(character)) {
            ("", _) => Err(format!("`{text}` cannot stand in a group")),
            (literal, after) => Ok((vec![literal.to_owned()], after)),
        }
    }
}

/// `word`, and `word` with an inner letter dropped, added, or swapped with the next.
fn slips(word: &str) -> Vec<String> {
    let mut spellings = vec![word.to_owned()];
    for (head, tail) in (1..word.len()).filter_map(|at| word.split_at_checked(at)) {
        spellings.extend(('a'..='z').map(|extra| format!("{head}{extra}{tail}")));
        let mut rest = tail.chars();
        if let (Some(first), Some(second)) = (rest.next(), rest.next()) {
            spellings.push(format!("{head}{second}{}", rest.as_str()));
            spellings.push(format!("{head}{second}{first}{}", rest.as_str()));
        }
    }
    spellings
}

/// The text before the first `separator` that is in no group, and the text after it.
fn split_outside_groups(text: &str, separator: impl Fn(char) -> bool) -> Result<(&str, Option<&str>), String> {
    let mut depth = 0_usize;
    for (at, character) in text.char_indices() {
        match character {
            _ if depth == 0 && separator(character) => {
                return Ok((text.split_at(at).0, text.get(at + character.len_utf8()..)));
            }
            '(' => depth += 1,
            ')' => depth = depth.checked_sub(1).ok_or("a group is closed but not opened")?,
            _ => {}
        }
    }
    if depth == 0 { Ok((text, None)) } else { Err("a group is not closed".into()) }
}
