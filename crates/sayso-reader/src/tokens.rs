//! Cuts a user's words into tokens and looks each up.

use std::collections::VecDeque;

use sayso_action::values::Link;

use crate::forms::{self, Form};
use crate::lexicon::{Entry, LONGEST_ENTRY, Lexicon, Role, plain};

/// A word, a listed phrase, a quotation or a punctuation mark.
#[derive(Clone, Debug)]
pub struct Token {
    /// As it was typed.
    pub text: String,
    /// In lower case and without accents.
    pub word: String,
    pub form: Form,
    pub entry: Entry,
    /// It stood in quotation marks. It can name a thing, whole, and asks for nothing.
    pub quoted: bool,
    /// As in "Bob's".
    pub possessive: bool,
    /// The punctuation mark that it is.
    pub mark: Option<char>,
}

impl Token {
    fn new(text: impl Into<String>, form: Form) -> Self {
        let text = text.into();
        Self { word: plain(&text), text, form, entry: Entry::default(), quoted: false, possessive: false, mark: None }
    }

    fn punctuation(mark: char) -> Option<Self> {
        Some(Self { mark: Some(mark), ..Self::new("", punctuation(mark)?) })
    }

    pub fn is(&self, role: Role) -> bool {
        self.entry.is(role)
    }

    pub fn is_any(&self, roles: &[Role]) -> bool {
        self.entry.is_any(roles)
    }

    /// Its text, with the ending that a name such as McDonald's has too.
    pub fn with_ending(&self, lexicon: &Lexicon) -> String {
        [self.text.to_lowercase().as_str(), if self.possessive { &lexicon.possessive_ending } else { "" }].concat()
    }

    pub fn is_ordinal(&self) -> bool {
        self.is_any(&[Role::Ordinals, Role::Earliest, Role::Latest])
    }

    fn is_bare_word(&self) -> bool {
        self.form == Form::Word && !self.quoted
    }
}

/// Whether the character belongs to a script that is written without spaces.
pub fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3041}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

pub fn tokens(text: &str, lexicon: &Lexicon) -> Vec<Token> {
    tokens_with_verb(text, lexicon, "")
}

/// `verb` counts as a verb, whether or not a list has it.
pub fn tokens_with_verb(text: &str, lexicon: &Lexicon, verb: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let after_first = rest.strip_prefix(first).unwrap_or_default();
        if let Some((quoted, after)) = quotation(first, after_first) {
            tokens.push(Token { quoted: true, ..Token::new(quoted.trim(), Form::Word) });
            rest = after;
        } else if is_unspaced(first) {
            let (run, after) = split_where(rest, |c| !is_unspaced(c));
            segment(run, lexicon, &mut tokens);
            rest = after;
        } else if ends_word(first) || matches!(first, '\'' | '*' | '¿' | '¡') && !after_first.starts_with('.') {
            tokens.extend(Token::punctuation(first));
            rest = after_first;
        } else {
            let (word, after) = split_where(rest, |c| ends_word(c) || is_unspaced(c));
            push_word(word, lexicon, &mut tokens);
            rest = after;
        }
    }
    let mut tokens = look_up(join_listed_lines(join_digit_groups(tokens)), lexicon);
    for token in tokens.iter_mut().filter(|token| token.word == verb && token.is_bare_word() && !token.entry.is_verb())
    {
        token.entry = token.entry.as_own_verb();
    }
    forms::classify(tokens, lexicon)
}

fn split_where(text: &str, ends: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at_checked(text.find(ends).unwrap_or(text.len())).unwrap_or((text, ""))
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || "()[]<>\"“”„«»「」『』`（）。，、；：！？—".contains(character)
}

fn punctuation(character: char) -> Option<Form> {
    match character {
        '.' | '!' | '?' | ';' | '\n' | '。' | '！' | '？' | '；' => Some(Form::Stop),
        ',' | '，' | '、' | '—' => Some(Form::Comma),
        ':' | '：' => Some(Form::Colon),
        _ => None,
    }
}

/// The quoted text that `opener` begins, and what follows it.
fn quotation(opener: char, rest: &str) -> Option<(&str, &str)> {
    let closers: &[char] = match opener {
        '"' | '“' | '„' => &['"', '”', '“'],
        '\'' | '‘' => &['\'', '’'],
        '`' => &['`'],
        '«' => &['»'],
        '「' => &['」'],
        '『' => &['』'],
        _ => return None,
    };
    let mut ends =
        rest.match_indices(closers).filter_map(|(at, closer)| Some((rest.get(..at)?, rest.get(at + closer.len()..)?)));
    // An apostrophe inside a word closes nothing, and a quotation that never closes runs to the end.
    let closes = |after: &str| !after.starts_with(|c: char| c.is_alphanumeric() && !is_unspaced(c));
    Some(ends.find(|(_, after)| closes(after)).unwrap_or((rest, "")))
}

fn push_word(word: &str, lexicon: &Lexicon, tokens: &mut Vec<Token>) {
    let bare = word.trim_end_matches(['.', ',', ';', ':', '!', '?', '*', '\'']);
    let mark = word.strip_prefix(bare).and_then(|marks| marks.chars().find_map(Token::punctuation));
    if word.ends_with('.') && bare.len() <= 4 && lexicon.get(&plain(bare)).is_some_and(|entry| entry.is(Role::Titles)) {
        return;
    }
    let bare = bare.replace('’', "'");
    let mut rest = bare.as_str();
    if rest.contains(['\'', '.']) && lexicon.get(&plain(rest)).is_none() {
        if let Some((elided, after)) =
            rest.split_once('\'').filter(|(start, _)| lexicon.get(&plain(&format!("{start}'"))).is_some())
        {
            tokens.push(Token::new(format!("{elided}'"), Form::Word));
            rest = after;
        }
        if let Some((before, after)) = rest.rsplit_once('.').filter(|(before, after)| lacks_space(before, after)) {
            tokens.extend([Token::new(before, Form::Word), Token::new("", Form::Stop)]);
            rest = after;
        }
        if let Some(owner) = rest.strip_suffix(&lexicon.possessive_ending).filter(|owner| owner.len() < rest.len()) {
            tokens.push(Token { possessive: true, ..Token::new(owner, Form::Word) });
            rest = "";
        }
    }
    if rest.contains(char::is_alphanumeric) || rest.contains(['$', '€', '£', '¥', '&', '/']) {
        let items = if rest.contains('@') { rest.split([',', ';']).collect() } else { vec![rest] };
        tokens.extend(items.into_iter().map(|item| Token::new(item, Form::Word)));
    }
    tokens.extend(mark);
}

/// Whether a full stop between the two ends a sentence whose space was left out.
fn lacks_space(before: &str, after: &str) -> bool {
    let mut letters = after.chars();
    let starts_sentence =
        after.len() > 1 && letters.next().is_some_and(char::is_uppercase) && letters.all(char::is_lowercase);
    starts_sentence && (before.chars().all(char::is_lowercase) || Link::in_text(before).is_some())
}

/// Cuts text without spaces at the longest known words. What lies between them is a name.
fn segment(run: &str, lexicon: &Lexicon, tokens: &mut Vec<Token>) {
    let mut unknown = String::new();
    let mut rest = run;
    while let Some(first) = rest.chars().next() {
        let prefixes =
            rest.char_indices().take(LONGEST_ENTRY).filter_map(|(at, c)| rest.split_at_checked(at + c.len_utf8()));
        if let Some((word, after)) = prefixes.filter(|(word, _)| lexicon.get(word).is_some()).last() {
            tokens.extend((!unknown.is_empty()).then(|| Token::new(std::mem::take(&mut unknown), Form::Word)));
            tokens.push(Token::new(word, Form::Word));
            rest = after;
        } else {
            unknown.push(first);
            rest = rest.strip_prefix(first).unwrap_or_default();
        }
    }
    tokens.extend((!unknown.is_empty()).then(|| Token::new(unknown, Form::Word)));
}

/// Joins an account or phone number that was typed in groups.
fn join_digit_groups(tokens: Vec<Token>) -> Vec<Token> {
    let mut joined: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        match joined.last_mut() {
            Some(last) if last.is_bare_word() && token.is_bare_word() && continues(&last.text, &token.text) => {
                last.text.extend([" ", &token.text]);
            }
            _ => joined.push(token),
        }
    }
    joined
}

/// After a colon, lines that each hold one address or file go on with the sentence.
fn join_listed_lines(mut tokens: Vec<Token>) -> Vec<Token> {
    let mut in_list = false;
    for at in 0..tokens.len() {
        let Some([token, rest @ ..]) = tokens.get_mut(at..) else { break };
        let is_item = matches!(rest, [item, end, ..] if end.form == Form::Stop && item.text.contains(['@', '/', '.']));
        match token.form {
            Form::Colon => in_list = rest.first().is_some_and(|next| next.form == Form::Stop),
            Form::Stop if in_list && is_item => token.form = Form::Comma,
            Form::Stop => in_list = false,
            _ => {}
        }
    }
    tokens.dedup_by(|next, colon| colon.form == Form::Colon && next.form == Form::Comma);
    tokens
}

fn continues(number: &str, group: &str) -> bool {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit() || b == b'-');
    let capitals = |text: &str| text.bytes().all(|b| b.is_ascii_digit() || b.is_ascii_uppercase());
    let is_iban = matches!(number.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..])
        && number.len() < 42
        && number.split(' ').all(|part| part.len() == 4);
    let is_phone = number.len() < 18 && number.strip_prefix('+').is_some_and(|rest| rest.split(' ').all(digits));
    (is_iban && capitals(group) && (group.len() == 4 || group.len() < 4 && digits(group)))
        || (is_phone && digits(group))
}

/// Gives each word its entry, joining the longest run of words that has one.
fn look_up(tokens: Vec<Token>, lexicon: &Lexicon) -> Vec<Token> {
    let mut found: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut rest = VecDeque::from(tokens);
    while let Some(mut token) = rest.pop_front() {
        if found.last().is_some_and(|last| last.is(Role::Gerunds))
            && let Some(verb) = lexicon.verb_of_gerund(&token.word)
        {
            token.word = verb;
        }
        // The "OR" of "Portland, OR" joins nothing.
        let follows_name =
            matches!(found.as_slice(), [.., name, comma] if comma.form == Form::Comma && is_capitalised(&name.text));
        let is_code = follows_name && token.text.len() == 2 && token.text.bytes().all(|byte| byte.is_ascii_uppercase());
        if token.is_bare_word() && !(is_code && lexicon.get(&token.word).is_some_and(|entry| entry.is(Role::Joins))) {
            token.entry =
                lexicon.get(&token.word).or_else(|| lexicon.verb_with_pronoun(&token.word)).unwrap_or_default();
            let following = rest.iter().take(LONGEST_ENTRY).take_while(|next| next.is_bare_word() && !next.possessive);
            let (mut phrase, mut joined) = (token.word.clone(), 0);
            for (count, next) in following.enumerate().filter(|_| lexicon.may_start_phrase(&token.word)) {
                phrase.extend([" ", &next.word]);
                if let Some(entry) = lexicon.get(&phrase) {
                    (token.entry, joined) = (entry, count + 1);
                }
            }
            for next in rest.drain(..joined) {
                token.text.extend([" ", &next.text]);
                token.word.extend([" ", &next.word]);
            }
        }
        match found.last_mut() {
            Some(owner) if token.is(Role::Owners) => owner.possessive = true,
            _ => found.push(token),
        }
    }
    found
}

fn is_capitalised(word: &str) -> bool {
    word.starts_with(char::is_uppercase) && word.ends_with(char::is_lowercase)
}
