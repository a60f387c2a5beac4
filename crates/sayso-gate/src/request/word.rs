//! One word of a request, typed and digested.

use sayso_action::values::{Link, paths};
use sayso_action::{Machine, values};
use serde::{Deserialize, Serialize};

use super::lexicon::{Lexicon, Role};
use super::tokens::{Shape, Token, is_unspaced};
use crate::evidence::{Digest, Digester};

/// What a word looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    /// An article, preposition or the like. It names nothing.
    Grammar,
    Plain,
    /// Capitalised, quoted, a handle, or a code with digits in it.
    Name,
    /// An e-mail address, account or phone number.
    Address,
    Link,
    Path,
    Number,
}

/// Where a word stands in its clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Slot {
    /// The verb's own object.
    Object,
    /// After "to", "with" or "in".
    Goal,
    /// After "from", "of" or "about", or a possessor.
    Source,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Word {
    pub key: Digest,
    pub class: Class,
    pub slot: Slot,
    /// It directly follows the verb or "to", where a name needs no capital.
    pub addressed: bool,
    /// It follows "to" or "into", not "on" or "with".
    pub destination: bool,
    /// It follows a comma or "and" in a list.
    pub starts_item: bool,
    /// It follows "about".
    pub topical: bool,
    pub quoted: bool,
    /// It starts with `#` or `@`, so it is a whole name.
    pub handle: bool,
    /// The key of its singular.
    pub singular: Digest,
    /// The file it would name.
    pub path: Digest,
    pub site: Option<Digest>,
    /// The pieces of `owner/repo#12` or of a link, in pairs and then alone.
    pub parts: Vec<Digest>,
    pub amount: Option<f64>,
    pub currency: Option<Digest>,
}

impl Word {
    /// Whether it picks out one thing, as a plain noun does not.
    pub fn is_specific(&self) -> bool {
        !matches!(self.class, Class::Grammar | Class::Plain)
    }

    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        [self.key, self.path].into_iter().chain(self.site).chain(self.parts.iter().copied())
    }
}

/// Turns tokens into words.
pub struct Reader<'a> {
    pub lexicon: &'a Lexicon,
    pub digester: &'a Digester,
    pub machine: &'a dyn Machine,
}

const GRAMMAR: [Role; 18] = [
    Role::Places,
    Role::Largest,
    Role::Smallest,
    Role::Newest,
    Role::Oldest,
    Role::Determiners,
    Role::Goals,
    Role::Sources,
    Role::Owners,
    Role::Markers,
    Role::Leads,
    Role::Addresses,
    Role::Relatives,
    Role::Things,
    Role::People,
    Role::Selves,
    Role::Every,
    Role::Fillers,
];

impl Reader<'_> {
    /// The word for `token`, which stands between `before` and `after`. `follows_verb` says that `before` is the clause's verb.
    pub fn word(
        &self,
        token: &Token,
        before: Option<&Token>,
        after: Option<&Token>,
        slot: Slot,
        follows_verb: bool,
    ) -> Word {
        let text = token.text.as_str();
        let link = Link::in_text(text);
        let (number, own_currency) = values::money(text, self.lexicon.decimal_mark);
        let class = self.class(token, before.is_none(), link.is_some(), number.is_some());
        let beside = |token: Option<&Token>| token.and_then(|token| values::currency(&token.text));
        let currency = own_currency.or_else(|| beside(after)).or_else(|| beside(before)).filter(|_| number.is_some());
        // A bare number after a noun is that thing's number, and before one it is a count: "invoice 4471", "3 days", "30 June".
        let is_noun = |token: &Token| {
            token.shape == Shape::Word && token.text.starts_with(char::is_lowercase) && !token.entry.is_listed()
        };
        let labels = |token: &Token| {
            let is_own_verb = follows_verb && token.entry.is_verb();
            is_noun(token) || (token.entry.made() != 0 && !is_own_verb) || token.is(Role::Fillers)
        };
        let is_counted = |token: &Token| {
            is_noun(token)
                || token.text.starts_with(char::is_uppercase)
                    && !token.entry.is_listed()
                    && !values::is_address(&token.text)
        };
        let counts_money = currency.is_some() || !(before.is_some_and(labels) || after.is_some_and(is_counted));
        Word {
            key: self.digester.value(text),
            class,
            slot: if token.possessive || after.is_some_and(|next| next.is(Role::Owners)) { Slot::Source } else { slot },
            addressed: false,
            destination: false,
            starts_item: false,
            topical: false,
            handle: text.starts_with(['#', '@']),
            singular: self.digester.value(&sayso_action::singular(text)),
            quoted: token.shape == Shape::Quoted,
            path: self.digester.path(&match class {
                Class::Path => paths::real(text, self.machine),
                _ => paths::absolute(text, self.machine),
            }),
            site: link.as_ref().map(|link| self.digester.site(link)),
            parts: self.parts(text),
            amount: number.filter(|_| counts_money),
            currency: currency.map(|code| self.digester.value(code)),
        }
    }

    fn class(&self, token: &Token, starts_sentence: bool, is_link: bool, is_number: bool) -> Class {
        let text = token.text.as_str();
        let capitalised = text.starts_with(char::is_uppercase) && !(starts_sentence && token.entry.is_listed());
        if token.entry.is_any(&GRAMMAR) {
            Class::Grammar
        } else if values::is_address(text) {
            Class::Address
        } else if is_link {
            Class::Link
        } else if is_number {
            Class::Number
        } else if paths::looks_like_path(text) {
            Class::Path
        } else if token.shape == Shape::Quoted
            || capitalised
            || text.contains(|c: char| c.is_ascii_digit() || matches!(c, '#' | '@' | '_'))
            || (text.starts_with(is_unspaced) && !token.entry.is_listed())
        {
            Class::Name
        } else {
            Class::Plain
        }
    }

    fn parts(&self, text: &str) -> Vec<Digest> {
        if !text.contains(['/', '#']) || text.contains(' ') {
            return Vec::new();
        }
        let parts: Vec<&str> = text.split(['/', '#']).filter(|part| !part.is_empty()).take(12).collect();
        let pairs = parts.windows(2).map(|pair| self.digester.value(&pair.join("/")));
        pairs.chain(parts.iter().map(|part| self.digester.value(part))).collect()
    }
}
