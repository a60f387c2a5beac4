//! The records that tools returned.

use serde::{Deserialize, Serialize};

use crate::words_of;

/// The records of one result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The id of the call that returned it.
    pub call: String,
    pub tool: String,
    /// What its records are of.
    pub things: Vec<String>,
    pub keeper: Keeper,
    /// The values by which the model narrowed it.
    pub filters: Vec<String>,
    /// Records are missing: more pages follow, or some were dropped.
    pub partial: bool,
    pub records: Vec<Record>,
}

/// Who can put a record into a listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Keeper {
    /// It describes the account that the user is signed in with.
    OwnAccount,
    /// The user's own contacts, colleagues or channels.
    Directory,
    /// The user's own things, such as files and orders.
    Owner,
    /// Anyone can add one: a mail, an issue, an invitation, a product.
    Anyone,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// What a call may use to mean this record. The first tells it from others.
    pub keys: Vec<String>,
    /// Each field's name and value. A list gives its name several times.
    pub fields: Vec<(String, String)>,
    /// Who sent or wrote it.
    pub author: Option<Author>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Author {
    pub address: String,
    /// What they call themselves, which can be anything.
    pub name: String,
}

/// The words that a field's name is expected to have. With none, it is any field.
///
/// Whoever writes a selector has seen no result, so it is here that a selector is bound to real fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field(pub Vec<String>);

impl Field {
    pub fn named(words: &str) -> Self {
        Self(words_of(words).collect())
    }

    /// The values of the fields whose names have the most of these words, among the fields that are `usable`.
    pub(crate) fn values<'a>(&self, record: &'a Record, usable: impl Fn(&str) -> bool) -> Vec<&'a (String, String)> {
        let usable: Vec<_> = record.fields.iter().filter(|(_, value)| usable(value)).collect();
        let shared = |name: &str| name.split(' ').filter(|word| self.0.iter().any(|own| own == word)).count();
        let most = usable.iter().map(|(name, _)| shared(name)).max().unwrap_or_default();
        if most == 0 && !self.0.is_empty() {
            return Vec::new();
        }
        usable.into_iter().filter(|(name, _)| shared(name) == most).collect()
    }

    /// Like [`values`](Self::values), for one field alone: the one with the shortest name, if there is one such.
    pub(crate) fn of_one<'a>(&self, record: &'a Record, usable: impl Fn(&str) -> bool) -> Vec<&'a str> {
        let mut fields = self.values(record, usable);
        let length = |name: &str| name.split(' ').count();
        let shortest = fields.iter().map(|(name, _)| length(name)).min();
        fields.retain(|(name, _)| Some(length(name)) == shortest);
        let is_one = fields.windows(2).all(|pair| matches!(pair, [(one, _), (other, _)] if one == other));
        fields.into_iter().filter(|_| is_one).map(|(_, value)| value.as_str()).collect()
    }
}
