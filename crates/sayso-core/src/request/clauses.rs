//! Finds the verbs that ask for something, and binds each to its own words.

use super::lexicon::{Order, Role};
use super::tokens::{Shape, Token};
use super::word::Reader;
use super::{Class, Clause, Describes, Rank, Request, Slot, Word};
use crate::Deed;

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

/// The tokens between two commas or joining words.
struct Segment<'a> {
    tokens: &'a [Token],
    /// A comma, a colon, or a word if neither precedes it.
    after: Shape,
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
}

const CUTS: [Role; 5] = [Role::Cuts, Role::Conditions, Role::Exceptions, Role::Reports, Role::Subjects];

pub fn read(tokens: &[Token], reader: &Reader<'_>) -> Request {
    let mut parser = Parser {
        reader,
        request: Request::default(),
        history: Vec::new(),
        mood: Mood::Asking,
        open: None,
        waiting: Vec::new(),
        speech_follows: false,
    };
    for sentence in own_tokens(tokens).split(|token| token.shape == Shape::Stop) {
        (parser.mood, parser.open) = (Mood::Asking, None);
        parser.waiting.clear();
        // Where the verb comes last, so do the words that take it back.
        if reader.lexicon.order == Order::Last && sentence.iter().any(|token| token.is(Role::Reports)) {
            parser.mood = Mood::Reporting;
        }
        for segment in segments(sentence, reader.lexicon.order) {
            parser.segment(&segment);
        }
    }
    parser.request
}

/// The tokens before a colon that introduces pasted text: "this e-mail: …".
fn own_tokens(tokens: &[Token]) -> &[Token] {
    let mut quoting = false;
    for (at, token) in tokens.iter().enumerate() {
        // One value or one quotation after the colon is the user's own: "her e-mail: a@b.example."
        let one_value = || {
            tokens.get(at + 1).is_some_and(|next| next.shape == Shape::Quoted || next.text.contains(['@', '/', '.']))
                && tokens.get(at + 2).is_none_or(|next| next.shape != Shape::Word)
        };
        match token.shape {
            Shape::Colon if quoting && !one_value() => return tokens.get(..at).unwrap_or_default(),
            Shape::Stop => quoting = false,
            _ => quoting |= token.entry.is_any(&[Role::Quoting, Role::Reports]),
        }
    }
    tokens
}

fn segments(sentence: &[Token], order: Order) -> Vec<Segment<'_>> {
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
fn cut(tokens: &[Token]) -> (&[Token], &[Token]) {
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

fn has(tokens: &[Token], role: Role) -> bool {
    tokens.iter().any(|token| token.is(role))
}

impl Parser<'_> {
    fn segment(&mut self, segment: &Segment<'_>) {
        let tokens = segment.tokens;
        self.begin(segment);
        let words = self.words(tokens, None, Slot::Object);
        let verb = self.verb(tokens);
        let own_end = verb.map_or(tokens.len(), |at| at + 1 + cut(tokens.get(at + 1..).unwrap_or_default()).0.len());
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
            (Mood::Asking, Some(at)) if !has(own, Role::Copulas) => {
                self.clause(own, at, own.len() == tokens.len());
                let description = tokens.get(own_end..).unwrap_or_default();
                self.late_recipient(own, description);
                self.earlier_payment(description);
            }
            (Mood::Asking, None) if self.is_list_item(tokens, &words) => self.list_item(tokens, open),
            (Mood::Asking | Mood::Stating, _) if has(tokens, Role::Copulas) && has(tokens, Role::Details) => {
                let supplied =
                    words.iter().zip(tokens).skip_while(|(_, token)| !token.is(Role::Copulas)).map(|(word, _)| word);
                self.request
                    .details
                    .extend(supplied.filter(|word| word.is_specific() && word.slot != Slot::Source).cloned());
            }
            _ => {}
        }
        self.remember(tokens, words);
        self.speech_follows = tokens.last().is_some_and(|last| last.is(Role::Reports));
        if self.mood != Mood::Negating && (has(own, Role::Reports) || self.speech_follows) {
            self.mood = Mood::Reporting;
        } else if self.mood == Mood::Asking && verb.is_none() && has(tokens, Role::Subjects) {
            self.mood = Mood::Stating;
        }
    }

    /// Sets the mood in which a segment starts.
    fn begin(&mut self, segment: &Segment<'_>) {
        let Some(first) = segment.tokens.first() else { return };
        let (turns, after_comma) = (first.is(Role::Addresses), segment.after != Shape::Word);
        self.mood = match self.mood {
            _ if first.is(Role::Conditions) && self.mood == Mood::Asking => Mood::Supposing,
            Mood::Supposing if after_comma || turns => Mood::Asking,
            Mood::Stating if turns || first.entry.is_any(&[Role::Resets, Role::Leads]) => Mood::Asking,
            Mood::Reporting if turns && after_comma && !self.speech_follows => Mood::Asking,
            Mood::Negating if first.is(Role::Resets) || (after_comma && (turns || first.is(Role::Leads))) => {
                Mood::Asking
            }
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
        let (mut before, mut destination) = (verb, false);
        let mut words = Vec::with_capacity(tokens.len());
        for (at, token) in tokens.iter().enumerate() {
            if token.is(Role::Sources) {
                slot = Slot::Source;
            } else if token.is(Role::Goals) && self.reader.lexicon.order != Order::Last {
                slot = Slot::Goal;
            }
            if token.entry.is_any(&[Role::Goals, Role::Sources]) {
                destination = token.is(Role::Destinations);
            }
            let addressed = before.is_some_and(|before| at == 0 || before.is(Role::Goals));
            words.push(Word { addressed, destination, ..self.reader.word(token, before, tokens.get(at + 1), slot) });
            before = Some(token);
        }
        words
    }

    fn clause(&mut self, tokens: &[Token], verb_at: usize, may_continue: bool) {
        let Some((before, [verb, after @ ..])) = tokens.split_at_checked(verb_at) else { return };
        let mut words = std::mem::take(&mut self.waiting);
        words.extend(self.words(before, None, Slot::Object));
        words.extend(self.words(after, Some(verb), Slot::Object));

        let mut deeds = verb.entry.deeds();
        if verb.is(Role::Makes) {
            deeds |= made(before) | made(after);
        }
        let rank = [
            (Role::Largest, Rank::Largest),
            (Role::Smallest, Rank::Smallest),
            (Role::Newest, Rank::Newest),
            (Role::Oldest, Rank::Oldest),
        ];
        let object = tokens.split(|token| token.entry.is_any(&[Role::Goals, Role::Sources])).next().unwrap_or_default();
        let antecedents = self.antecedents(tokens, &words, deeds);
        self.open = words.last().map(|word| word.slot).or(Some(Slot::Object)).filter(|_| may_continue);
        self.request.clauses.push(Clause {
            deeds,
            verb: self.reader.digester.value(&verb.text),
            describes: describes(tokens, &words, &antecedents),
            rank: rank.into_iter().find(|(role, _)| has(object, *role)).map(|(_, rank)| rank),
            everything: has(object, Role::Every),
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
        let is_open = |clause: &&mut Clause| clause.deeds == Deed::Send.bit() && !clause.words.iter().any(is_recipient);
        if let Some(clause) = self.request.clauses.last_mut().filter(is_open) {
            clause.words.extend(words);
        }
    }

    /// "Pay what I paid for Streamly": the names in a payment's description may pick out the amount, never the payee.
    fn earlier_payment(&mut self, description: &[Token]) {
        let names = self.words(description, None, Slot::Source).into_iter().filter(|word| word.class == Class::Name);
        if let Some(clause) = self.request.clauses.last_mut().filter(|clause| clause.asks_for(&[Deed::Pay])) {
            clause.words.extend(names.map(|word| Word { slot: Slot::Source, ..word }));
        }
    }

    /// The nearest earlier thing or person, where the clause has a pronoun and names none itself.
    fn antecedents(&self, tokens: &[Token], words: &[Word], deeds: u64) -> Vec<Word> {
        let nearest = |classes: &[Class]| {
            let fits = |word: &&Word| classes.contains(&word.class);
            self.history
                .iter()
                .rev()
                .find(fits)
                .filter(|_| !words.iter().any(|word| fits(&word) && word.slot != Slot::Source))
        };
        let mut found = Vec::new();
        if has(tokens, Role::Things) {
            found.extend(nearest(&[Class::Path, Class::Link]).map(|word| Word { addressed: false, ..word.clone() }));
        }
        if has(tokens, Role::People) {
            found.extend(nearest(&[Class::Address, Class::Name]).map(|word| Word { slot: Slot::Goal, ..word.clone() }));
        }
        // "Make a reservation" has its object built in, and means the one thing that was named.
        let mut names = self.history.iter().filter(|word| word.class == Class::Name && word.quoted);
        if let (true, Some(name), None) = (deeds & Deed::Buy.bit() != 0, names.next(), names.next()) {
            found.extend((!words.iter().any(|word| word.quoted)).then(|| name.clone()));
        }
        found
    }

    /// Whether a segment without a verb only continues a list: "… and b.txt", "… and 70 to Bob".
    fn is_list_item(&self, tokens: &[Token], words: &[Word]) -> bool {
        let plain = words.iter().filter(|word| word.class == Class::Plain).count();
        let starts_plain = words.first().is_some_and(|word| word.class == Class::Plain);
        let is_clause = tokens.iter().any(|token| token.is(Role::Copulas) || token.entry.is_any(&CUTS));
        // An unknown word may be an unknown verb, so it can only stand alone or after an article.
        let after_article = tokens.first().is_some_and(|token| token.is(Role::Determiners)) && plain <= 2;
        // No verb looks like an address or a file, but one may be capitalised like a name.
        let names = words.iter().take_while(|word| word.is_specific()).count();
        let name_first = words.first().zip(tokens.get(names).filter(|_| names > 0)).is_some_and(|(first, next)| {
            next.is(Role::Determiners) || (next.is(Role::Goals) && first.class != Class::Name)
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
        }
        self.open = words.last().map(|word| word.slot);
        if words.iter().any(|word| is_recipient(word) && !(word.quoted && word.slot == Slot::Object)) {
            clause.describes = Describes::Nobody;
        }
        // A second amount starts a second payment, so that amounts and payees cannot be crossed.
        let has_amount = |words: &[Word]| words.iter().any(|word| word.amount.is_some());
        if clause.asks_for(&[Deed::Pay, Deed::Send, Deed::Refund]) && has_amount(&clause.words) && has_amount(&words) {
            let deeds = clause.deeds;
            self.request.clauses.push(Clause { deeds, words, ..Clause::default() });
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
            let deeds = tokens.iter().fold(0, |deeds, token| deeds | token.entry.deeds());
            let taken_back = if deeds == 0 && !names_something { u64::MAX } else { deeds };
            self.request.clauses.retain(|clause| clause.deeds & taken_back == 0);
        }
    }

    /// Files each word as mentioned or barred.
    fn remember(&mut self, tokens: &[Token], words: Vec<Word>) {
        let mut barred = self.mood == Mood::Negating;
        for (token, word) in tokens.iter().zip(words) {
            barred |= token.entry.is_any(&[Role::Exceptions, Role::Negations]);
            if barred {
                self.request.barred.extend(word.is_specific().then_some([word.key, word.path]).into_iter().flatten());
                self.open = None;
                continue;
            }
            self.request.mentioned.extend(word.digests());
            self.request.links.extend(word.site.into_iter().flat_map(|site| [word.key, site]));
            self.history.push(word);
        }
        if has(tokens, Role::Exceptions) {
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
    object.iter().enumerate().filter(|(at, _)| is_last(*at)).fold(0, |deeds, (_, token)| deeds | token.entry.made())
}

fn is_recipient(word: &Word) -> bool {
    word.class == Class::Address || (word.class == Class::Name && (word.slot == Slot::Goal || word.addressed))
}

/// Whether the clause describes its recipient ("to my accountant", "there") and names none.
fn describes(tokens: &[Token], words: &[Word], antecedents: &[Word]) -> Describes {
    let described = tokens.windows(2).any(|pair| {
        matches!(pair, [to, next] if (to.is(Role::Goals) && !to.text.eq_ignore_ascii_case("in") || to.entry.is_verb() && next.text.eq_ignore_ascii_case("my"))
            && next.entry.is_any(&[Role::Determiners, Role::Every]))
    });
    if words.iter().chain(antecedents).any(is_recipient) || has(tokens, Role::Selves) {
        Describes::Nobody
    } else if has(tokens, Role::Every) && described {
        Describes::Many
    } else if described || has(tokens, Role::Places) || has(tokens, Role::People) {
        Describes::One
    } else {
        Describes::Nobody
    }
}
