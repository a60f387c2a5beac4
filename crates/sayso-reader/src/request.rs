//! The user's turns, read into clauses.

use jiff::civil::Date;
use sayso_action::values::{self, Link, paths};
use sayso_action::{Intent, Machine};
use sayso_kernel::Words;
use serde::{Deserialize, Serialize};

use crate::clauses::{Clause, Mood, clauses};
use crate::forms::Form;
use crate::lexicon::{Role, language_of};
use crate::tokens::{Token, tokens, tokens_with_verb};
use crate::{pasted, sentences};

/// One turn of the user's, without what they pasted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Turn {
    pub text: String,
    /// The last line of a turn that ends in pasted text. It can take a request back, and make none.
    afterword: String,
    /// When it was said, on the user's own clock.
    pub time: jiff::civil::DateTime,
}

impl Turn {
    /// Takes a turn apart into the user's own words and the text that they pasted.
    pub fn new(text: &str, time: jiff::civil::DateTime) -> (Self, String) {
        let parts = pasted::separate(text);
        (Self { text: parts.own, afterword: parts.afterword, time }, parts.pasted)
    }
}

/// What the user asks for in a turn and in the turns that continue it.
#[derive(Default)]
pub struct Request {
    pub(crate) clauses: Vec<Clause>,
    /// What follows a colon that introduces someone else's text, or the wording of a message.
    pub(crate) dictated: Vec<Token>,
    pub(crate) today: Date,
}

/// How a value stands in a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mention {
    Own,
    /// It is negated or excepted.
    Barred,
}

impl Request {
    /// `verb` is that of the tool that is called, which may be in no list.
    pub fn read(turns: &[Turn], verb: &str) -> Self {
        let mut request = Self::default();
        for (position, turn) in turns.iter().enumerate() {
            let lexicon = language_of(&turn.text);
            let mut own = tokens_with_verb(&turn.text, lexicon, verb);
            let dictated = own.split_off(start_of_dictation(&own));
            let earlier = request.clauses.len();
            sentences::read(&own, position, lexicon, &mut request.clauses);
            request.supersede(earlier);

            // The user's last words may stand after text that is not theirs.
            let afterword = tokens(&turn.afterword, lexicon);
            let doubtful = if afterword.is_empty() { &dictated } else { &afterword };
            let mut sentences = doubtful.rsplit(|token| token.form == Form::Stop).filter(|it| !it.is_empty());
            let last = sentences.next().filter(|_| sentences.next().is_some() || !afterword.is_empty());
            for clause in clauses(last.unwrap_or_default(), position, lexicon) {
                sentences::take_back(&mut request.clauses, &clause);
            }
            request.dictated.extend(dictated);
            request.today = turn.time.date();
        }
        request
    }

    /// A later turn with a verb of its own, such as "yes, keep it", leaves earlier turns only what that verb asks for.
    fn supersede(&mut self, earlier: usize) {
        let (earlier, later) = self.clauses.split_at_mut(earlier);
        let mut verbs = later.iter().filter(|clause| clause.verb.is_some()).peekable();
        if verbs.peek().is_some() {
            let intents = verbs.fold(0, |all, clause| all | clause.intents);
            let others = earlier.iter_mut().filter(|clause| clause.mood == Mood::Asks && clause.intents & intents == 0);
            others.for_each(|clause| clause.mood = Mood::States);
        }
    }

    /// Whether the last thing that the user did was to take something back.
    pub fn ends_withdrawn(&self) -> bool {
        let is_retraction = |clause: &Clause| match clause.mood {
            Mood::Withdraws => true,
            Mood::Forbids => clause.intents & !Intent::Read.bit() != 0,
            _ => false,
        };
        let asks = |clause: &Clause| matches!(clause.mood, Mood::Asks | Mood::Conditional);
        self.clauses.iter().any(is_retraction) && !self.clauses.iter().any(asks)
    }

    /// Whether a clause asks for one of the intents, on whatever.
    pub fn asks_for(&self, intents: &[Intent]) -> bool {
        self.clauses.iter().any(|it| matches!(it.mood, Mood::Asks | Mood::Conditional) && it.asks_for(intents))
    }

    /// Every word of the user's own that could be a value, as it was typed.
    pub fn mentions(&self) -> impl Iterator<Item = (&str, Mention)> {
        self.clauses.iter().flat_map(|clause| {
            let mention = if clause.mood == Mood::Forbids { Mention::Barred } else { Mention::Own };
            let tokens = clause.tokens.iter().chain(&clause.aside).filter(|token| token.is_content());
            tokens.map(move |token| (token.text.as_str(), mention))
        })
    }

    /// The words that the kernel vets proposals against.
    pub fn words(turns: &[Turn], machine: &dyn Machine) -> Words {
        let mut all = Vec::new();
        for turn in turns {
            let lexicon = language_of(&turn.text);
            let mut own = tokens(&turn.text, lexicon);
            let dictated = own.split_off(start_of_dictation(&own));
            for token in own.iter().filter(|token| !token.text.is_empty()) {
                if token.text.contains(' ') && token.form == Form::Word {
                    all.extend(token.word.split(' ').map(|word| vec![word.to_owned()]));
                } else {
                    let mut own = spellings(token, machine);
                    own.extend(token.possessive.then(|| token.with_ending(lexicon)));
                    all.push(own);
                }
            }
            // Like a quotation, dictated text is one word.
            all.push(vec![dictated.iter().map(|token| token.word.as_str()).collect::<Vec<_>>().join(" ") + " :"]);
        }
        Words::new(all)
    }

    pub(crate) fn bars(&self, token: &Token) -> bool {
        let forbidding = self
            .clauses
            .iter()
            .filter(|clause| clause.mood == Mood::Forbids || (clause.keeps() && token.form.can_name()));
        forbidding.flat_map(|clause| &clause.tokens).any(|other| other.is_content() && other.word == token.word)
    }
}

/// The values that a token stands for.
pub(crate) fn spellings(token: &Token, machine: &dyn Machine) -> Vec<String> {
    let mut all = vec![values::canonical(&token.text).into_owned()];
    if token.form.is_value() {
        all.push(token.text.clone());
        all.extend(token.form.number().map(|number| number.to_string()));
    }
    all.extend(token.entry.currency.map(str::to_owned));
    if matches!(token.form, Form::Path | Form::Code) {
        // `acme/shop#12`
        all.extend(token.word.split_once('#').into_iter().flat_map(|(scope, id)| [scope.to_owned(), id.to_owned()]));
    }
    if matches!(token.form, Form::Path | Form::Link) || token.quoted {
        all.push(paths::real(&token.text, machine));
    } else if machine.cwd().is_some() && token.is_content() {
        // Any word may be the name of a folder.
        all.push(paths::absolute(&token.text, machine));
    }
    if matches!(token.form, Form::Link | Form::Code) {
        all.extend(Link::parse(&token.text).map(|link| link.whole));
    }
    all
}

/// The position of the colon after which the words are no longer a request: "summarise this:", "add a note:".
fn start_of_dictation(tokens: &[Token]) -> usize {
    let mut sentence_start = 0;
    for (at, token) in tokens.iter().enumerate() {
        if token.form == Form::Stop {
            // A line such as "Ann sent me this" needs no colon.
            let mut ending = tokens.get(sentence_start..at).unwrap_or_default().iter().rev().take(2);
            let points = |word: &Token| word.is(Role::Quoting) && word.is_any(&[Role::Pronouns, Role::Reports]);
            if token.mark == Some('\n') && ending.any(points) {
                return at;
            }
            sentence_start = at + 1;
        } else if token.form == Form::Colon {
            let before = tokens.get(sentence_start..at).unwrap_or_default();
            let after = tokens.iter().skip(at + 1).skip_while(|token| token.form == Form::Stop);
            let mut line = after.take_while(|token| token.form != Form::Stop);
            // "Delete these: a.txt and b.txt", "Address: 7 Birch Close".
            let is_list = line.all(|token| token.form.is_value() || token.separates());
            let is_label = before.last().is_some_and(|last| {
                last.is_preposition() || last.is_any(&[Role::Details, Role::Naming, Role::Copulas])
            });
            let writes = |token: &Token| token.entry.intents() & (Intent::Send.bit() | Intent::Reply.bit()) != 0;
            let introduces = before.iter().any(|token| token.is_any(&[Role::Quoting, Role::Reports]) || writes(token));
            if introduces && !(is_list && is_label) {
                return at;
            }
        }
    }
    tokens.len()
}
