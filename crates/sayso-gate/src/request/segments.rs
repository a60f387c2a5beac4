//! Cuts a turn into the stretches in which a verb is looked for.

use super::lexicon::{Order, Role};
use super::tokens::{Shape, Token};

/// The tokens between two commas or joining words.
pub struct Segment<'a> {
    pub tokens: &'a [Token],
    /// A comma, a colon, or a word if neither precedes it.
    pub after: Shape,
}

pub const CUTS: [Role; 5] = [Role::Cuts, Role::Conditions, Role::Exceptions, Role::Reports, Role::Subjects];

/// The tokens before a colon that introduces pasted text: "this e-mail: …".
pub fn own_tokens(tokens: &[Token]) -> &[Token] {
    let (mut quoting, mut writes) = (false, false);
    for (at, token) in tokens.iter().enumerate() {
        // One value or one quotation after the colon is the user's own: "her e-mail: a@b.example."
        let one_value = || {
            tokens.get(at + 1).is_some_and(|next| next.shape == Shape::Quoted || next.text.contains(['@', '/', '.']))
                && tokens.get(at + 2).is_none_or(|next| next.shape != Shape::Word)
        };
        match token.shape {
            Shape::Colon if quoting && !one_value() => return tokens.get(..at).unwrap_or_default(),
            Shape::Stop => (quoting, writes) = (false, false),
            _ => quoting |= token.entry.is_any(&[Role::Quoting, Role::Reports]) || (writes && token.is(Role::Plans)),
        }
        writes |= token.entry.is_any(&[Role::Makes, Role::Drafts]);
    }
    tokens
}

pub fn segments(sentence: &[Token], order: Order) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    let (mut start, mut after) = (0, Shape::Word);
    for (at, token) in sentence.iter().enumerate() {
        let is_comma = matches!(token.shape, Shape::Comma | Shape::Colon);
        let before = at.checked_sub(1).and_then(|before| sentence.get(before));
        let follows_verb = before.is_some_and(|before| before.entry.is_verb());
        let verb_ended = order == Order::Last && follows_verb && !is_inflection(token) && !token.is(Role::Leads);
        let turns_to_agent = token.is(Role::Addresses)
            && order != Order::FirstOrLast
            && before.is_some_and(|before| !before.is(Role::Negations));
        let next_start = if is_comma || token.is(Role::Joins) {
            at + 1
        } else if token.is(Role::Resets) || turns_to_agent || verb_ended {
            at
        } else {
            continue;
        };
        let tokens = sentence.get(start..at).unwrap_or_default();
        if !tokens.is_empty() {
            segments.push(Segment { tokens, after });
            after = Shape::Word;
        }
        if is_comma {
            after = token.shape;
        }
        start = next_start;
    }
    segments.extend(sentence.get(start..).filter(|tokens| !tokens.is_empty()).map(|tokens| Segment { tokens, after }));
    segments
}

/// Whether the token, after a verb, changes the verb's form.
fn is_inflection(token: &Token) -> bool {
    let kana = token.text.starts_with(|c| matches!(c, '\u{3041}'..='\u{3096}'));
    token.entry.is_any(&[Role::Endings, Role::Negations])
        || (kana && !token.entry.is_any(&[Role::Leads, Role::Things, Role::Joins]))
}

/// Splits where the clause's own words end and a description, condition or purpose begins.
pub fn cut(tokens: &[Token]) -> (&[Token], &[Token]) {
    let cuts = |at: usize, token: &Token| {
        let before = at.checked_sub(1).and_then(|before| tokens.get(before));
        let after_noun = before.is_some_and(|before| !before.entry.is_any(&[Role::Goals, Role::Sources]));
        let purpose = token.text.eq_ignore_ascii_case("to")
            && tokens.get(at + 1).is_some_and(|next| next.entry.is_verb() && next.text.starts_with(char::is_lowercase));
        token.entry.is_any(&CUTS) || (token.is(Role::Relatives) && after_noun) || purpose
    };
    let at = tokens.iter().enumerate().position(|(at, token)| cuts(at, token));
    tokens.split_at_checked(at.unwrap_or(tokens.len())).unwrap_or((tokens, &[]))
}

pub fn has(tokens: &[Token], role: Role) -> bool {
    tokens.iter().any(|token| token.is(role))
}

/// Where "to" starts what someone else is to do: "tell Ann to …". `tokens` start at the verb.
pub fn errand(tokens: &[Token]) -> Option<usize> {
    let starts = |pair: &[Token]| {
        matches!(pair, [to, next] if to.text == "to"
            && next.text.chars().all(char::is_lowercase)
            && !next.entry.is_any(&[Role::Determiners, Role::Every, Role::People]))
    };
    tokens.first().filter(|verb| verb.is(Role::Tells)).and_then(|_| tokens.windows(2).position(starts))
}

/// Whether a verb that is joined on may only continue a description: "a task to read it", "who can edit".
pub fn leaves_verbs_open(tokens: &[Token]) -> bool {
    let ends_in_verb = tokens.iter().rposition(|token| token.is(Role::Modals)).is_some_and(|at| {
        matches!(tokens.get(at + 1..), Some([verb, rest @ ..]) if rest.len() < 2
            && !verb.entry.is_any(&[Role::Determiners, Role::Every, Role::People, Role::Selves])
            && verb.text.chars().all(|c| c.is_lowercase() || c == ' ')
            && (verb.entry.is_verb() || tokens.iter().any(|token| token.is(Role::Reports)))
            && rest.iter().all(|token| token.is(Role::Fillers)))
    });
    let describes_plan = tokens.windows(3).any(|run| {
        matches!(run, [plan, link, verb] if plan.is(Role::Plans)
            && (link.is(Role::Relatives) || (link.text == "to" && verb.entry.is_verb())))
    });
    ends_in_verb || describes_plan
}
