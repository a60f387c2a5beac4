//! Finds the verbs that ask for something, and binds each to its own words.

use sayso_action::{Intent, values};

use super::lexicon::{Order, Role};
use super::packages::names_package;
use super::references::{Earlier, describes, is_recipient, set_aside_sent_addresses};
use super::segments::{CUTS, Segment, cut, errand, has, leaves_verbs_open, own_tokens, segments};
use super::tokens::{Shape, Token};
use super::word::Reader;
use super::{Class, Clause, Describes, Rank, Request, Slot, Word};
use crate::evidence::Digest;

/// Whether a verb here would be a request.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mood {
    Asking,
    /// Inside "if …", until the comma.
    Supposing,
    /// Someone else is the subject.
    Stating,
    Reporting,
    Negating,
}

struct Parser<'a> {
    reader: &'a Reader<'a>,
    request: Request,
    /// Earlier words that a pronoun may stand for.
    history: Vec<Word>,
    mood: Mood,
    /// The slot in which the last clause ended, while a list may still continue it.
    open: Option<Slot>,
    /// List items that wait for their verb, where the verb comes last.
    waiting: Vec<Word>,
    /// The last segment ended like "Bob says", so that even a "please" after it is Bob's.
    speech_follows: bool,
    /// The last segment was like "tell Bob", so that a verb after a comma is for Bob.
    message_follows: bool,
    /// The negation only excepts things, so it ends at the next verb after a comma.
    excepts_things: bool,
    /// Whom a message was drafted to, in this turn or the last.
    drafted: Vec<Word>,
    /// Statements such as "Bob's address is …": whose it is, and the values.
    statements: Vec<(Vec<Digest>, Vec<Word>)>,
}

pub fn read(tokens: &[Token], reader: &Reader<'_>, last: &Request) -> Request {
    let mut parser = Parser {
        reader,
        request: Request::default(),
        history: Vec::new(),
        mood: Mood::Asking,
        open: None,
        waiting: Vec::new(),
        speech_follows: false,
        message_follows: false,
        excepts_things: false,
        drafted: last.drafted.clone(),
        statements: Vec::new(),
    };
    for sentence in own_tokens(tokens).split(|token| token.shape == Shape::Stop) {
        (parser.mood, parser.open, parser.excepts_things) = (Mood::Asking, None, false);
        parser.waiting.clear();
        // Where the verb comes last, so do the words that take it back.
        if reader.lexicon.order == Order::Last && sentence.iter().any(|token| token.is(Role::Reports)) {
            parser.mood = Mood::Reporting;
        }
        for segment in segments(sentence, reader.lexicon.order) {
            parser.segment(&segment);
        }
    }
    let Parser { mut request, statements, .. } = parser;
    for (owners, mut values) in statements {
        // "The sender's address is …" supplies no recipient for a clause about someone else.
        let mut words = request.clauses.iter().flat_map(|clause| &clause.words);
        if !owners.is_empty() && !words.any(|word| word.slot != Slot::Source && owners.contains(&word.key)) {
            values.retain(|word| word.class != Class::Address);
        }
        request.details.extend(values);
    }
    request
}

impl Parser<'_> {
    fn segment(&mut self, segment: &Segment<'_>) {
        let tokens = segment.tokens;
        self.begin(segment);
        let words = self.words(tokens, None, Slot::Object);
        let verb = self.verb(tokens);
        let own_end = verb.map_or(tokens.len(), |at| at + 1 + cut(tokens.get(at + 1..).unwrap_or_default()).0.len());
        let errand = verb.and_then(|at| Some(at + errand(tokens.get(at..)?)?));
        let own_end = own_end.min(errand.unwrap_or(own_end));
        let own = tokens.get(..own_end).unwrap_or_default();
        if has(own, Role::Negations) {
            self.mood = Mood::Negating;
        }

        // After "send Ann this address:" comes what is sent, not a second recipient.
        let is_complete = |clause: &Clause| clause.words.iter().any(is_recipient);
        let open = self
            .open
            .take()
            .filter(|_| !(segment.after == Shape::Colon && self.request.clauses.last().is_some_and(is_complete)));
        match (self.mood, verb) {
            (Mood::Negating, _) => self.retract(tokens, &words),
            (Mood::Asking, _) if self.adds_copies(tokens) => {}
            (Mood::Asking, Some(at)) if !has(own, Role::Copulas) => {
                self.clause(own, at, own.len() == tokens.len());
                let description = tokens.get(own_end..).unwrap_or_default();
                self.late_recipient(own, if errand.is_some() { &[] } else { description });
                self.earlier_payment(description);
            }
            // "Let Ann and Bob know …"
            (Mood::Asking, None) if tokens.get(1).is_some_and(|next| next.is(Role::Tidings)) && self.last_sends() => {
                self.list_item(tokens.split_at(1).0, open);
            }
            (Mood::Asking, None) if self.is_list_item(tokens, &words) => self.list_item(tokens, open),
            (Mood::Asking | Mood::Stating, _) if has(tokens, Role::Copulas) && has(tokens, Role::Details) => {
                let supplied =
                    words.iter().zip(tokens).skip_while(|(_, token)| !token.is(Role::Copulas)).map(|(word, _)| word);
                let values = supplied.filter(|word| word.is_specific() && word.slot != Slot::Source);
                let subject = words.iter().zip(tokens).take_while(|(_, token)| !token.is(Role::Copulas));
                let owners = subject.filter(|(word, token)| word.class != Class::Grammar && !token.is(Role::Details));
                self.statements.push((owners.map(|(word, _)| word.key).collect(), values.cloned().collect()));
            }
            _ => {}
        }
        self.remember(tokens, words);
        self.message_follows = matches!(tokens, [.., verb, _] if verb.is(Role::Tells));
        self.speech_follows = tokens.last().is_some_and(|last| last.is(Role::Reports));
        if self.mood != Mood::Negating && (has(own, Role::Reports) || self.speech_follows || errand.is_some()) {
            self.mood = Mood::Reporting;
        } else if self.mood == Mood::Asking && verb.is_none() && has(tokens, Role::Subjects) {
            self.mood = Mood::Stating;
        } else if self.mood == Mood::Asking && leaves_verbs_open(tokens) {
            self.mood = Mood::Supposing;
        }
    }

    fn last_sends(&self) -> bool {
        self.request.clauses.last().is_some_and(|clause| clause.asks_for(&[Intent::Send, Intent::Reply]))
    }

    /// "… and cc Ann" belongs to the message before it.
    fn adds_copies(&mut self, tokens: &[Token]) -> bool {
        let [copy, names @ ..] = tokens else { return false };
        let adds = copy.is(Role::Copies) && self.last_sends();
        if adds {
            let words = self.words(cut(names).0, Some(copy), Slot::Goal);
            self.request.clauses.last_mut().into_iter().for_each(|clause| clause.words.extend_from_slice(&words));
        }
        adds
    }

    /// Sets the mood in which a segment starts.
    fn begin(&mut self, segment: &Segment<'_>) {
        let Some(first) = segment.tokens.first() else { return };
        let (turns, after_comma) = (first.is(Role::Addresses), segment.after != Shape::Word);
        self.mood = match self.mood {
            _ if first.is(Role::Conditions) && self.mood == Mood::Asking => Mood::Supposing,
            Mood::Asking if self.message_follows && after_comma && (turns || first.entry.is_verb()) => Mood::Reporting,
            Mood::Supposing if after_comma || turns => Mood::Asking,
            Mood::Stating if turns || first.entry.is_any(&[Role::Resets, Role::Leads]) => Mood::Asking,
            Mood::Reporting if turns && after_comma && !self.speech_follows => Mood::Asking,
            Mood::Negating if first.is(Role::Resets) || (after_comma && (turns || first.is(Role::Leads))) => {
                Mood::Asking
            }
            Mood::Negating if self.excepts_things && after_comma && first.entry.is_verb() => Mood::Asking,
            mood => mood,
        };
    }

    /// The position of a verb that stands where a request's verb does.
    fn verb(&self, tokens: &[Token]) -> Option<usize> {
        let leads = |token: &Token| token.entry.is_any(&[Role::Leads, Role::Addresses, Role::Resets, Role::Negations]);
        let first = tokens.iter().position(|token| token.entry.is_verb() || !leads(token))?;
        let is_verb = |at: &usize| tokens.get(*at).is_some_and(|token| token.entry.is_verb());
        let last = tokens.iter().rposition(|token| !leads(token))?;
        let at = match self.reader.lexicon.order {
            Order::First => Some(first),
            Order::FirstOrLast => Some(first).filter(is_verb).or(Some(last).filter(|_| has(tokens, Role::Addresses))),
            Order::AfterMarker if tokens.get(first)?.is(Role::Markers) => (first..tokens.len()).find(is_verb),
            Order::AfterMarker => Some(first),
            Order::Last => Some(last),
        };
        // "Mail from Bob" is a noun; what was reported before the verb is no request either.
        let is_noun = |at: usize| {
            tokens.get(at + 1).is_some_and(|next| {
                next.is(Role::Endings)
                    || next.is(Role::Sources) && at == 0 && tokens.first().is_some_and(|verb| verb.entry.made() != 0)
            })
        };
        at.filter(is_verb).filter(|at| !is_noun(*at) && !tokens.iter().take(*at).any(|token| token.entry.is_any(&CUTS)))
    }

    /// One word for each token. `verb` stands before the first.
    fn words(&self, tokens: &[Token], verb: Option<&Token>, mut slot: Slot) -> Vec<Word> {
        let (mut before, mut destination, mut topical) = (verb, false, false);
        let sends = verb.is_some_and(|verb| verb.entry.intents() & Intent::Send.bit() != 0);
        let mut words = Vec::with_capacity(tokens.len());
        for (at, token) in tokens.iter().enumerate() {
            let is_article = at == 0 && verb.is_some() && !sends && token.is(Role::Determiners);
            if token.is(Role::Sources) {
                slot = Slot::Source;
            } else if token.is(Role::Goals) && self.reader.lexicon.order != Order::Last && !is_article {
                slot = Slot::Goal;
            }
            if token.entry.is_any(&[Role::Goals, Role::Sources]) {
                (destination, topical) = (token.is(Role::Destinations), token.is(Role::Topics));
            }
            let slot = if sends && topical && values::is_email(&token.text) { Slot::Source } else { slot };
            let addressed = before.is_some_and(|before| at == 0 || before.is(Role::Goals));
            words.push(Word {
                addressed,
                destination,
                topical,
                ..self.reader.word(token, before, tokens.get(at + 1), slot, at == 0)
            });
            before = Some(token);
        }
        words
    }

    fn clause(&mut self, tokens: &[Token], verb_at: usize, may_continue: bool) {
        let Some((before, [verb, after @ ..])) = tokens.split_at_checked(verb_at) else { return };
        let mut words = std::mem::take(&mut self.waiting);
        words.extend(self.words(before, None, Slot::Object));
        let mut following = self.words(after, Some(verb), Slot::Object);
        let mut intents = verb.entry.intents();
        if intents & Intent::Send.bit() != 0 {
            set_aside_sent_addresses(after, &mut following);
        }
        words.extend(following);
        if verb.is(Role::Vague) && !ships(after, &words) {
            intents &= !(Intent::Deploy.bit() | Intent::Push.bit() | Intent::Merge.bit() | Intent::Release.bit());
        }
        if verb.is(Role::Sorts) && has(after, Role::Sorted) {
            intents &= !Intent::Buy.bit();
        }
        if verb.is(Role::Makes) {
            intents |= made(before) | made(after);
        }
        if intents == Intent::Read.bit() && turns_into_file(after, &words) {
            intents = Intent::Create.bit();
        }
        let rank = [
            (Role::Largest, Rank::Largest),
            (Role::Smallest, Rank::Smallest),
            (Role::Newest, Rank::Newest),
            (Role::Oldest, Rank::Oldest),
        ];
        let object = tokens.split(|token| token.entry.is_any(&[Role::Goals, Role::Sources])).next().unwrap_or_default();
        let earlier = Earlier { words: &self.history, clause: self.request.clauses.last(), drafted: &self.drafted };
        let antecedents = earlier.antecedents(tokens, &words, intents);
        if verb.is(Role::Drafts) && made(after) & (Intent::Send.bit() | Intent::Reply.bit()) != 0 {
            let to = words.iter().skip_while(|word| word.slot != Slot::Goal).take_while(|word| word.slot == Slot::Goal);
            self.drafted = to.filter(|word| word.destination && is_recipient(word)).cloned().collect();
            self.request.drafted.clone_from(&self.drafted);
        }
        self.open = words.last().map(|word| word.slot).or(Some(Slot::Object)).filter(|_| may_continue);
        self.request.clauses.push(Clause {
            intents,
            // A tool's name has `rollback` for "roll back".
            verb: self.reader.digester.value(&verb.text.replace(' ', "")),
            describes: describes(tokens, &words, &antecedents),
            rank: rank.into_iter().find(|(role, _)| has(object, *role)).map(|(_, rank)| rank),
            everything: has(object, Role::Every),
            to_self: has(tokens, Role::Selves),
            antecedents,
            words,
        });
    }

    /// "Send the file that I wrote to Bob": where a clause has no recipient, the last "to" of its description gives one.
    fn late_recipient(&mut self, own: &[Token], description: &[Token]) {
        let is_plain = !description
            .iter()
            .any(|token| token.entry.is_any(&[Role::Negations, Role::Exceptions, Role::Conditions, Role::Cuts]));
        let lacks_one =
            !own.iter().any(|token| token.entry.is_any(&[Role::Selves, Role::People, Role::Places, Role::Goals]));
        let last_to =
            description.iter().rposition(|token| token.text == "to").filter(|at| is_plain && lacks_one && *at > 0);
        let Some(phrase) = last_to.and_then(|at| description.get(at..)) else { return };
        let words = self.words(phrase, None, Slot::Goal);
        let is_open =
            |clause: &&mut Clause| clause.intents == Intent::Send.bit() && !clause.words.iter().any(is_recipient);
        if let Some(clause) = self.request.clauses.last_mut().filter(is_open) {
            clause.words.extend(words);
        }
    }

    /// "Pay what I paid for Streamly": the names in a payment's description may pick out the amount, never the payee.
    fn earlier_payment(&mut self, description: &[Token]) {
        let names = self.words(description, None, Slot::Source).into_iter().filter(|word| word.class == Class::Name);
        if let Some(clause) = self.request.clauses.last_mut().filter(|clause| clause.asks_for(&[Intent::Pay])) {
            clause.words.extend(names.map(|word| Word { slot: Slot::Source, ..word }));
        }
    }

    /// Whether a segment without a verb only continues a list: "… and b.txt", "… and 70 to Bob".
    fn is_list_item(&self, tokens: &[Token], words: &[Word]) -> bool {
        let plain = words.iter().filter(|word| word.class == Class::Plain).count();
        let starts_plain = words.first().is_some_and(|word| word.class == Class::Plain);
        let is_clause = tokens.iter().any(|token| token.is(Role::Copulas) || token.entry.is_any(&CUTS));
        // An unknown word may be an unknown verb, so it can only stand alone or after an article.
        let after_article = tokens.first().is_some_and(|token| token.is(Role::Determiners)) && plain <= 2;
        // No verb looks like an address or a file, but one may be capitalised like a name.
        let repeated = usize::from(tokens.first().is_some_and(|first| first.is(Role::Goals)));
        let (tokens_after, words_after) = (tokens.split_at(repeated).1, words.split_at(repeated).1);
        let names = words_after.iter().take_while(|word| word.is_specific()).count();
        let name_first =
            words_after.first().zip(tokens_after.get(names).filter(|_| names > 0)).is_some_and(|(first, next)| {
                next.is(Role::Determiners) || (next.is(Role::Goals) && (first.class != Class::Name || repeated > 0))
            });
        !is_clause && (plain == 0 || after_article || name_first || (starts_plain && tokens.len() == 1))
    }

    fn list_item(&mut self, tokens: &[Token], open: Option<Slot>) {
        let Some(slot) = open.filter(|_| self.reader.lexicon.order != Order::Last) else {
            if self.reader.lexicon.order == Order::Last {
                self.waiting.extend(self.words(tokens, None, Slot::Object));
            }
            return;
        };
        let mut words = self.words(tokens, None, slot);
        let Some(clause) = self.request.clauses.last_mut() else { return };
        if let Some(first) = words.first_mut() {
            first.addressed = clause.words.last().is_some_and(|last| last.addressed);
            first.starts_item = slot == Slot::Object;
        }
        self.open = words.last().map(|word| word.slot);
        if words.iter().any(|word| is_recipient(word) && !(word.quoted && word.slot == Slot::Object)) {
            clause.describes = Describes::Nobody;
        }
        // A second amount starts a second payment, so that amounts and payees cannot be crossed.
        let has_amount = |words: &[Word]| words.iter().any(|word| word.amount.is_some());
        if clause.asks_for(&[Intent::Pay, Intent::Send, Intent::Refund])
            && has_amount(&clause.words)
            && has_amount(&words)
        {
            let intents = clause.intents;
            self.request.clauses.push(Clause { intents, words, ..Clause::default() });
        } else {
            clause.words.extend(words);
        }
    }

    /// "Don't send it" takes back an earlier "send", and a bare "no" takes back everything.
    fn retract(&mut self, tokens: &[Token], words: &[Word]) {
        let is_filler = |token: &Token| token.entry.is_verb() || token.is(Role::Negations) || token.is(Role::Resets);
        let names_something =
            tokens.iter().zip(words).any(|(token, word)| word.class != Class::Grammar && !is_filler(token));
        if !names_something || has(tokens, Role::Things) {
            let intents = tokens.iter().fold(0, |intents, token| intents | token.entry.intents());
            let taken_back = if intents == 0 && !names_something { u64::MAX } else { intents };
            self.request.clauses.retain(|clause| clause.intents & taken_back == 0);
        }
    }

    /// Files each word as mentioned or barred.
    fn remember(&mut self, tokens: &[Token], words: Vec<Word>) {
        let mut barred = self.mood == Mood::Negating;
        for (at, (token, word)) in tokens.iter().zip(words).enumerate() {
            barred |= token.entry.is_any(&[Role::Exceptions, Role::Negations]);
            if barred {
                self.request.barred.extend(word.is_specific().then_some([word.key, word.path]).into_iter().flatten());
                self.open = None;
                continue;
            }
            self.request.mentioned.extend(word.digests());
            if names_package(tokens, at, &word) {
                self.request.packages.extend(word.digests());
            }
            self.request.links.extend(word.site.into_iter().flat_map(|site| [word.key, site]));
            self.history.push(word);
        }
        self.excepts_things &= !has(tokens, Role::Negations);
        if let Some(at) = tokens.iter().position(|token| token.is(Role::Exceptions)) {
            self.excepts_things =
                self.mood == Mood::Asking && tokens.get(at + 1).is_some_and(|next| !next.entry.is_verb());
            self.mood = Mood::Negating;
        }
    }
}

/// What the object of a verb like "make" asks for: the "payment" of "make a payment to …".
fn made(tokens: &[Token]) -> u64 {
    let ends_object =
        |token: &Token| token.entry.is_any(&[Role::Goals, Role::Sources]) && !token.text.eq_ignore_ascii_case("as");
    let object = tokens.split(ends_object).next().unwrap_or_default();
    // In "payment report" and "issue 12" the noun does not say what to make.
    let is_last =
        |at: usize| object.get(at + 1).is_none_or(|next| next.entry.is_listed() || next.shape == Shape::Quoted);
    object.iter().enumerate().filter(|(at, _)| is_last(*at)).fold(0, |intents, (_, token)| intents | token.entry.made())
}

/// "Summarise a.txt into b.md" makes the second file, and "look into a.txt" makes none.
fn turns_into_file(tokens: &[Token], words: &[Word]) -> bool {
    matches!((tokens, words), ([.., _, into, _], [.., from, _, to])
        if into.text == "into" && from.class == Class::Path && from.slot == Slot::Object && to.class == Class::Path)
}

/// Whether a vague verb has no object but a pronoun, or one that can be shipped.
fn ships(tokens: &[Token], words: &[Word]) -> bool {
    let is_name = |word: &Word| word.slot == Slot::Object && matches!(word.class, Class::Name | Class::Number);
    has(tokens, Role::Shipped) || words.iter().any(is_name) || words.iter().all(|word| word.class == Class::Grammar)
}
