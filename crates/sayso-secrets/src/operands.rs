//! Passwords that only their place among other words marks, as in `htpasswd -b FILE NAME PASSWORD`.

use std::ops::Range;
use std::sync::LazyLock;

use crate::settings::{Unquoted, value_at};

/// No such command has more words.
const MOST_WORDS: usize = 24;
/// How the name of a program or subcommand ends if it sets a password.
const ENDINGS: [&str; 3] = ["passwd", "password", "passphrase"];
/// Oracle's clients take `name/password@database`.
const WITH_LOGIN: [&str; 5] = ["sqlplus", "sqlldr", "expdp", "impdp", "rman"];

struct Usage {
    program: &'static str,
    sign: &'static str,
    fewest_operands: usize,
}

static USAGES: LazyLock<Vec<Usage>> = LazyLock::new(|| {
    let parse = |line: &'static str| {
        let mut fields = line.split(' ');
        Some(Usage { program: fields.next()?, sign: fields.next()?, fewest_operands: fields.next()?.parse().ok()? })
    };
    include_str!("../data/password-operands.txt").lines().filter_map(parse).collect()
});

impl Usage {
    fn fits(&self, words: &[&str]) -> bool {
        let is_sign = |word: &&str| match self.sign.strip_prefix('-').filter(|letter| letter.len() == 1) {
            Some(letter) => word.starts_with('-') && word.contains(letter),
            None => *word == self.sign,
        };
        (self.sign == "." || words.iter().any(is_sign))
            && words.iter().filter(|word| is_operand(word)).count() >= self.fewest_operands
    }
}

/// The password among the words from `start` on, which follow the program or subcommand `name`.
pub fn password_operand(text: &str, name: &str, start: usize) -> Option<Range<usize>> {
    let is_listed = USAGES.iter().any(|usage| usage.program == name);
    let sets_password = ENDINGS.iter().any(|ending| name.ends_with(ending) && name != *ending);
    if !is_listed && !sets_password && !WITH_LOGIN.contains(&name) {
        return None;
    }
    let spans = words_of_command(text, start);
    let words: Vec<&str> = spans.iter().filter_map(|span| text.get(span.clone())).collect();
    let mut operands = spans.into_iter().zip(&words).filter(|(_, word)| is_operand(word));
    if WITH_LOGIN.contains(&name) {
        let (span, login) = operands.next()?;
        let (user, password) = login.split('@').next()?.split_once('/')?;
        return Some(span.start + user.len() + 1..span.start + user.len() + 1 + password.len())
            .filter(|span| !span.is_empty() && !password.starts_with('$'));
    }
    let (span, last) = operands.next_back().filter(|(_, last)| !last.starts_with('$'))?;
    let fits = USAGES.iter().any(|usage| usage.program == name && usage.fits(&words));
    (fits || (!is_listed && looks_like_password(last))).then_some(span)
}

/// The passwords that sentences give, as in "the password for staging is …", and logins in code.
pub fn stated_passwords(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for (at, _) in text.match_indices("assword ") {
        let words = words_of_command(text, at + "assword".len());
        let mut rest = words.into_iter().take(6).skip_while(|word| text.get(word.clone()) != Some("is")).skip(1);
        found.extend(rest.next().filter(|word| text.get(word.clone()).is_some_and(looks_like_password)));
    }
    for (at, opening) in ["auth=(", "BasicAuth("].into_iter().flat_map(|opening| text.match_indices(opening)) {
        let login = text.get(at + opening.len()..text.floor_char_boundary(at + 256)).unwrap_or_default();
        let Some((user, password)) = login.split(')').next().and_then(|login| login.split_once(',')) else { continue };
        let start = at + opening.len() + user.len() + 1 + password.len() - password.trim_start().len();
        found.extend(value_at(text, start, Unquoted::Word).and_then(|(span, is_quoted)| is_quoted.then_some(span)));
    }
    found
}

fn is_operand(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('-') && !matches!(word, "/add" | "/domain")
}

/// Whether `word` is unlike the name of a user or a file, or a word of a sentence.
pub fn looks_like_password(word: &str) -> bool {
    let is_mixed = word.contains(char::is_lowercase) && word.chars().skip(1).any(char::is_uppercase);
    let has_digit = word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic);
    word.len() >= 6 && (is_mixed || has_digit) && !word.contains(['/', '.', '=', '(', ' '])
}

/// The words up to the command's end, without their quotation marks.
fn words_of_command(text: &str, mut at: usize) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    while let Some(rest) = text.get(at..).filter(|_| words.len() < MOST_WORDS) {
        let word = rest.trim_start_matches([' ', '\t']);
        let word = word.strip_prefix("\\\n").map_or(word, |next| next.trim_start_matches([' ', '\t']));
        let start = text.len() - word.len();
        let Some((span, is_quoted)) = value_at(text, start, Unquoted::Word) else { break };
        if (span.is_empty() && !is_quoted) || word.starts_with('#') || word.starts_with("2>") {
            break;
        }
        // The closing mark is as long as the opening one.
        at = span.end + (span.start - start);
        words.push(span);
    }
    words
}
