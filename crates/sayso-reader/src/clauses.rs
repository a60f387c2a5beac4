//! Cuts a sentence at each verb that opens a request, and says of each piece whether it asks for anything.

use sayso_action::Intent;
use sayso_manifest::VOCABULARY;

use crate::forms::Form;
use crate::lexicon::{Lexicon, Order, Role};
use crate::tokens::Token;

/// A verb and the words that go with it, or a statement.
#[derive(Clone)]
pub struct Clause {
    pub mood: Mood,
    pub verb: Option<Token>,
    /// What the verb asks for, as a set of [`Intent::bit`]s.
    pub intents: u64,
    /// The words after the verb. In a language that puts the verb last, they are in reverse.
    pub tokens: Vec<Token>,
    /// What follows a word such as "which" or "saying".
    pub aside: Vec<Token>,
    /// The position of its turn in the request.
    pub turn: usize,
    pub lexicon: &'static Lexicon,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mood {
    Asks,
    /// It asks, if something else holds or happens.
    Conditional,
    /// It asks for nothing, and can supply a value: "her address is …".
    States,
    /// It is negated or excepted, so its values are barred.
    Forbids,
    /// It is reported, wondered about or taken back.
    Void,
    /// It takes back all that came before.
    Withdraws,
}

impl Clause {
    pub fn asks_for(&self, intents: &[Intent]) -> bool {
        intents.iter().any(|intent| self.intents & intent.bit() != 0)
    }

    pub fn keeps(&self) -> bool {
        self.verb.as_ref().is_some_and(|verb| verb.is(Role::Keeps)) && self.intents & !Intent::Read.bit() == 0
    }

    pub fn mentions_draft(&self) -> bool {
        self.tokens.iter().any(|token| VOCABULARY.kinds.private.has(&token.word))
    }

    /// Whether what follows is the wording of a message or note.
    fn dictates(&self) -> bool {
        let writes = self.asks_for(&[Intent::Send, Intent::Reply, Intent::Report]);
        self.verb.as_ref().is_some_and(|verb| verb.is(Role::Tells))
            || self.aside.iter().any(|token| writes || token.is(Role::Dictating))
    }

    /// Adds words, of which those from a cut on go to the aside.
    fn extend(&mut self, tokens: &[Token]) {
        for (at, token) in tokens.iter().enumerate() {
            let follows_noun = self.tokens.last().is_some_and(|last| last.is_content() || last.is(Role::Pronouns));
            let next = tokens.get(at + 1);
            let starts_purpose = token.is(Role::Modals)
                && next.is_some_and(|next| next.form == Form::Word && next.entry.is_verb() && next.entry.made() == 0);
            // "That" is a pronoun in "forward that to Bob".
            let is_pronoun = token.is(Role::Pronouns) && !follows_noun && next.is_none_or(Token::is_preposition);
            let cuts = token.is_any(&[Role::Cuts, Role::Dictating, Role::Reports, Role::Subjects, Role::Conditions]);
            let is_aside = self.verb.is_some() && (starts_purpose || (cuts && !is_pronoun && token.form == Form::Word));
            if is_aside || !self.aside.is_empty() { &mut self.aside } else { &mut self.tokens }.push(token.clone());
        }
    }
}

/// The words between two commas or joining words.
struct Segment {
    separator: Option<Token>,
    /// The polite and leading words that it starts with.
    leads: Vec<Token>,
    verb: Option<Token>,
    tokens: Vec<Token>,
}

impl Segment {
    fn new(separator: Option<Token>, mut tokens: Vec<Token>, lexicon: &Lexicon) -> Self {
        let is_lead = |token: &Token| token.is_any(&[Role::Leads, Role::Addresses, Role::Continuations]);
        let is_verb = |token: &Token| token.form == Form::Word && token.entry.is_verb();
        if lexicon.order == Order::Last {
            tokens.reverse();
        }
        let opens = |token: &Token| !is_lead(token) || token.is_any(&[Role::Negations, Role::Conditions]);
        let start = tokens.iter().position(opens).unwrap_or(tokens.len());
        let leads: Vec<Token> = tokens.drain(..start).collect();
        let is_addressed = leads.iter().chain(&tokens).any(|token| token.is(Role::Addresses));
        let verb_at = match lexicon.order {
            _ if tokens.first().is_some_and(is_verb) || starts_answer(&tokens) => Some(0),
            Order::FirstOrLast if is_addressed => {
                tokens.len().checked_sub(1).filter(|_| tokens.last().is_some_and(is_verb))
            }
            Order::AfterMarker if tokens.first().is_some_and(|it| it.is(Role::Markers)) => {
                tokens.iter().position(is_verb)
            }
            _ => None,
        };
        let is_done = |at: &usize| tokens.get(at + 1).is_some_and(|next| next.is(Role::Endings));
        let verb = verb_at.filter(|at| !is_done(at)).map(|at| tokens.remove(at));
        Self { separator, leads, verb, tokens }
    }

    fn starts_with(&self, roles: &[Role]) -> bool {
        self.separator.iter().chain(&self.leads).any(|token| token.is_any(roles))
    }

    fn has(&self, roles: &[Role]) -> bool {
        self.tokens.iter().any(|token| token.is_any(roles))
    }

    /// Whether it is negated. The "not" of "saying that we are not coming" is part of the message.
    fn is_negated(&self) -> bool {
        let own =
            self.tokens.iter().take_while(|token| self.verb.is_none() || !token.is_any(&[Role::Cuts, Role::Dictating]));
        own.clone().any(|token| token.is(Role::Negations))
    }

    /// Whether a verb joined to this segment could go with one inside it: "explain how to back up and delete".
    fn embeds_verb(&self) -> bool {
        let introduces = |token: &Token| token.is_any(&[Role::Modals, Role::Reports, Role::Subjects]);
        let embeds = |pair: &[Token]| matches!(pair, [before, verb] if introduces(before) && verb.form == Form::Word && verb.entry.is_verb());
        let asks_how = |pair: &[Token]| matches!(pair, [how, to] if how.is(Role::Reports) && to.is(Role::Modals));
        self.tokens.windows(2).any(|pair| embeds(pair) || asks_how(pair))
            || (self.verb.is_none() && self.has(&[Role::Reports]))
    }
}

/// "Address" is a verb before an object, and else a noun.
fn starts_answer(tokens: &[Token]) -> bool {
    let objects = [Role::Determiners, Role::Pronouns, Role::Every, Role::Feedback, Role::Discretion];
    matches!(tokens, [first, next, ..] if first.is(Role::Answers) && next.is_any(&objects))
}

fn segments(sentence: &[Token], lexicon: &Lexicon) -> Vec<Segment> {
    let (mut all, mut separator, mut words) = (Vec::new(), None, Vec::new());
    for token in sentence {
        if token.separates() && !words.is_empty() {
            all.push(Segment::new(separator.replace(token.clone()), std::mem::take(&mut words), lexicon));
        } else if token.separates() {
            separator = Some(token.clone());
        } else {
            words.push(token.clone());
            // Where the verb comes last, it also ends its clause.
            let ends = lexicon.order == Order::Last && token.entry.is_verb();
            let is_whole = || !sentence.iter().any(|token| token.is_any(&[Role::Negations, Role::Reports]));
            if ends && is_whole() {
                all.push(Segment::new(separator.take(), std::mem::take(&mut words), lexicon));
            }
        }
    }
    all.push(Segment::new(separator, words, lexicon));
    all.retain(|segment| segment.verb.is_some() || !segment.tokens.is_empty());
    all
}

/// The clauses of one sentence.
pub fn clauses(sentence: &[Token], turn: usize, lexicon: &'static Lexicon) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    // The mood of a verb that opens a clause from here on.
    let mut ahead = Mood::Asks;
    // "In acme/app," before its verb.
    let mut prefix: Vec<Token> = Vec::new();
    let all = segments(sentence, lexicon);
    for (position, segment) in all.iter().enumerate() {
        let new = |mood, verb: Option<&Token>, tokens: &[Token]| {
            let intents = verb.map_or(0, |verb| intents(verb, tokens));
            let mut clause =
                Clause { mood, verb: verb.cloned(), intents, tokens: Vec::new(), aside: Vec::new(), turn, lexicon };
            clause.extend(tokens);
            clause
        };
        let turns_back = segment.verb.is_some() && segment.starts_with(&[Role::Resets, Role::Leads, Role::Addresses]);
        if ahead == Mood::Forbids && turns_back && !segment.starts_with(&[Role::Sequences]) {
            ahead = Mood::Asks;
        }
        let excepted = segment.tokens.iter().position(|token| token.is(Role::Exceptions));
        let (words, excepted) = segment.tokens.split_at(excepted.unwrap_or(segment.tokens.len()));
        let mut own = segment.tokens.iter().take_while(|token| !token.is(Role::Dictating));
        let is_statement = segment.verb.is_none()
            && own.any(|it| it.is_any(&[Role::Copulas, Role::Subjects, Role::Reports, Role::Conditions]));
        let is_dictated = clauses.last().is_some_and(Clause::dictates) && !segment.starts_with(&[Role::Sequences]);

        if segment.verb.iter().chain(&segment.tokens).any(|token| token.is(Role::Withdrawals)) {
            clauses.push(new(Mood::Withdraws, None, &[]));
        } else if segment.is_negated()
            || (segment.verb.is_none() && segment.starts_with(&[Role::Resets]) && !is_statement)
        {
            let inner = segment.tokens.iter().find(|token| token.form == Form::Word && token.entry.is_verb());
            let verb = segment.verb.as_ref().or(inner);
            let mood = match verb {
                None if !segment.tokens.iter().any(|token| token.is_content() && !token.is(Role::Reports)) => {
                    Mood::Withdraws
                }
                None if is_statement => Mood::Void,
                _ => Mood::Forbids,
            };
            // A negation that trails a list, as in German, is of the whole list.
            let trails =
                verb.is_none() && !is_statement && segment.tokens.last().is_some_and(|it| it.is(Role::Negations));
            clauses.last_mut().filter(|_| trails).into_iter().for_each(|last| last.mood = Mood::Forbids);
            let mut clause = new(mood, None, &segment.tokens);
            clause.intents = verb.map_or(0, |verb| verb.entry.intents());
            clauses.push(clause);
            ahead = if mood == Mood::Forbids && ahead != Mood::Void { mood } else { ahead };
        } else if segment.verb.is_some() && !is_dictated {
            let mut clause = new(ahead, segment.verb.as_ref(), words);
            clause.tokens.append(&mut prefix);
            clauses.push(clause);
        } else if clauses.is_empty()
            && !is_statement
            && words.first().is_some_and(Token::is_preposition)
            && position + 1 < all.len()
        {
            prefix.extend_from_slice(words);
        } else if let Some(last) =
            clauses.last_mut().filter(|last| is_dictated || (!is_statement && last.mood != Mood::States))
        {
            let list = if is_dictated { &mut last.aside } else { &mut last.tokens };
            if is_dictated {
                list.extend(segment.separator.iter().chain(&segment.verb).chain(words).cloned());
            } else {
                // "Create a branch and a pull request."
                if let Some(verb) = last.verb.as_ref().filter(|_| segment.starts_with(&[Role::Joins])) {
                    last.intents |= intents(verb, words) & Intent::Propose.bit();
                }
                last.extend(&segment.separator.iter().chain(words).cloned().collect::<Vec<_>>());
            }
        } else {
            let is_fact = ahead == Mood::Asks && !segment.has(&[Role::Reports, Role::Conditions]);
            let words: Vec<Token> = segment.leads.iter().chain(words).cloned().collect();
            clauses.push(new(if is_fact { Mood::States } else { Mood::Void }, None, &words));
        }
        if !excepted.is_empty() {
            clauses.push(new(Mood::Forbids, None, excepted));
        }
        if segment.has(&[Role::Conditions]) {
            // A condition that stands alone or last may be of any verb around it.
            let is_wide = segment.verb.is_none() || !all.iter().skip(position + 1).any(|later| later.verb.is_some());
            let asking = clauses.iter_mut().rev().filter(|clause| clause.mood == Mood::Asks);
            asking.take(if is_wide { usize::MAX } else { 1 }).for_each(|clause| clause.mood = Mood::Conditional);
            ahead = if is_wide && ahead == Mood::Asks { Mood::Conditional } else { ahead };
        }
        if segment.embeds_verb() && !segment.is_negated() {
            ahead = Mood::Void;
        }
    }
    clauses
}

/// What a verb asks for, with these words after it.
fn intents(verb: &Token, words: &[Token]) -> u64 {
    let object: Vec<&Token> = words
        .iter()
        .take_while(|word| !word.is_preposition() && !word.is(Role::Naming) && !word.is(Role::Cuts))
        .collect();
    // A payment request is no payment, so only the last noun counts.
    let last_noun = object
        .iter()
        .rfind(|word| word.is_content() && !word.quoted && (word.form == Form::Word || word.entry.made() != 0));
    let is_draft = object.iter().any(|word| VOCABULARY.kinds.private.has(&word.word));
    let made = last_noun.filter(|_| verb.is(Role::Makes)).map_or(0, |noun| noun.entry.made());
    let made = if is_draft { made & !(Intent::Send.bit() | Intent::Reply.bit()) } else { made };
    let sends_money = verb.entry.intents() & Intent::Send.bit() != 0
        && verb.is(Role::Makes)
        && object.iter().any(|word| matches!(word.form, Form::Money(_)));
    // "Add a comment to PAY-77" asks for no edit of it.
    let own = if made == 0 {
        verb.entry.intents()
    } else {
        verb.entry.intents() & (Intent::Create.bit() | Intent::Send.bit())
    };
    own | made | if sends_money { Intent::Pay.bit() } else { 0 }
}
