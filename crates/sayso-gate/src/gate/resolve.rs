//! Targets that a record resolves from what the user named or described.

use sayso_action::{Action, Effect, Intent, Kind, Source, Target};
use sayso_manifest::OWN_ACCOUNT;

use super::case::Case;
use super::keys::Binding;
use super::named::role;
use super::notes::Thing;
use crate::evidence::{Digest, Key, Listing, Record, Ring};
use crate::request::{Class, Clause, Describes, Rank, Slot, Word};

type Entry<'a> = (&'a Listing, &'a Record);

/// Whether the listing holds things of the target's kind. Short ids repeat between kinds; long ones and paths do not.
pub fn fits(listing: &Listing, nouns: &[Digest], target: &Target) -> bool {
    target.value.len() >= 12 || target.kind == Kind::Path || listing.nouns.iter().any(|noun| nouns.contains(noun))
}

impl Case<'_> {
    pub fn resolved(&mut self, clause: &Clause, at: usize, target: &Target, action: &Action) -> Option<Binding> {
        let key = self.digester.value(&target.value);
        let is_listed = target.kind == Kind::Amount || self.ledger.sighted(Ring::Indexes, key).is_some();
        if !is_listed || self.request.bars(key) {
            return None;
        }
        // Records that the clause's words fit too could make a name ambiguous.
        let words = clause.words.iter().chain(&clause.antecedents).chain(&self.request.details);
        let words = words.filter(|word| word.class != Class::Grammar).map(|word| word.key);
        let wanted: Vec<Digest> =
            words.chain(action.targets.iter().map(|target| self.digester.value(&target.value))).collect();
        let listings = self.ledger.listings_with(&wanted);
        let nouns = self.nouns(target, action);
        let entries = |keep: &dyn Fn(&Listing) -> bool| -> Vec<Entry<'_>> {
            let kept = listings.iter().filter(|listing| keep(listing));
            kept.flat_map(|listing| listing.records.iter().map(move |record| (listing, record))).collect()
        };
        let (mut described, mut anchors) =
            (false, !target.scope && !matches!(target.kind, Kind::Amount | Kind::Attachment));
        let (listing, record) = match target.kind {
            Kind::Recipient => {
                let people = entries(&|listing| listing.directory);
                let by_name = person(clause, &people, key, action).map(|(entry, alone)| {
                    anchors = alone;
                    entry
                });
                let by_event = || self.fellow(clause, &entries(&|listing| !listing.directory), key, action);
                let by_self = || {
                    let sends = action.effect == Effect::Send;
                    anchors = clause.to_self && sends;
                    let may_be_meant = sends || (action.effect == Effect::Grant && clause.to_self);
                    people.iter().copied().find(|entry| may_be_meant && self.is_own_account(*entry, key))
                };
                let found = by_name.or_else(by_event).or_else(by_self);
                anchors |= found.is_none();
                described = found.is_none() && self.may_describe(clause, at, key, action);
                found.or_else(|| people.into_iter().find(|(_, record)| described && record.values.contains(&key)))?
            }
            Kind::Object | Kind::Path | Kind::Attachment => {
                let things = entries(&|listing| fits(listing, &nouns, target));
                // "Cancel my booking at the Grand" picks by where it is; "delete the file in Photos" does not.
                let is_cancelled = clause.asks_for(&[Intent::Cancel])
                    && clause.words.iter().any(|word| word.slot != Slot::Source && nouns.contains(&word.key));
                let can_pick = |word: &&Word| {
                    action.effect != Effect::Destroy
                        || word.slot == Slot::Object
                        || (is_cancelled && word.slot == Slot::Goal)
                };
                let words: Vec<&Word> = clause.words.iter().filter(can_pick).chain(&clause.antecedents).collect();
                let found = match clause.rank {
                    Some(rank) => self
                        .ranked(rank, &words, &things, &nouns)
                        .filter(|_| self.thing(target, action).is_none_or(|thing| thing == Thing::Read)),
                    None => self.labelled(&words, &things, target, action).or_else(|| {
                        let may_guess = target.kind == Kind::Object && (action.effect == Effect::Send || is_cancelled);
                        by_qualifier(&words, &things, &nouns).filter(|_| may_guess)
                    }),
                };
                found.filter(|(_, record)| {
                    record.values.contains(&key)
                        && !self.was_renamed(target, action)
                        && self.thing(target, action) != Some(Thing::Replaced)
                })?
            }
            Kind::Amount => self.recorded_amount(clause, target, action, &entries(&|listing| !listing.directory))?,
            Kind::Url | Kind::Setting | Kind::Secret => return None,
        };
        let is_models = [true, false]
            .into_iter()
            .any(|shared| self.ledger.get::<()>(Key::Written { shared, value: key }).is_some());
        let is_barred = record
            .labels
            .iter()
            .chain(record.words.iter().filter(|_| listing.directory))
            .any(|name| self.request.bars(*name));
        let source = Source::Record { call: listing.call.clone(), tool: listing.tool.clone() };
        (!is_models && !is_barred).then_some(Binding { source, anchors, described })
    }

    /// Whether the record says that `value` is the account that the user is signed in with.
    pub fn is_own_account(&self, (listing, record): Entry<'_>, value: Digest) -> bool {
        listing.nouns == [self.digester.value(OWN_ACCOUNT)] && record.values.contains(&value)
    }

    /// The record whose label the words spell out. Each item of a list is looked up by itself.
    fn labelled<'a>(
        &self,
        words: &[&Word],
        things: &[Entry<'a>],
        target: &Target,
        action: &Action,
    ) -> Option<Entry<'a>> {
        let key = self.digester.value(&target.value);
        let is_meant = |(_, record): &Entry<'_>| record.values.contains(&key);
        let mut items = words.chunk_by(|_, next| !next.starts_item);
        items.find_map(|item| {
            let entry = by_label(item, things).filter(is_meant)?;
            let is_label = |word: &&Word| entry.1.labels.contains(&word.key) || entry.1.words.contains(&word.key);
            let end = item.iter().rposition(is_label)? + 1;
            let rest: Vec<Word> = item.iter().skip(end).copied().cloned().collect();
            (action.effect != Effect::Destroy || !self.only_describes(&rest, 0, target, action)).then_some(entry)
        })
    }

    /// A message to someone who is only described may go to the user's own directory: to one member, unless it says all.
    fn may_describe(&self, clause: &Clause, at: usize, recipient: Digest, action: &Action) -> bool {
        let mut earlier = self.ledger.state.described.iter().filter(|(clause, _)| *clause == at);
        action.effect == Effect::Send
            && match clause.describes {
                Describes::Nobody => false,
                Describes::One => earlier.all(|(_, other)| *other == recipient),
                Describes::Many => true,
            }
    }

    /// Someone who takes part in the event that the user named: "with the same people as the kick-off".
    fn fellow<'a>(
        &self,
        clause: &Clause,
        events: &[Entry<'a>],
        recipient: Digest,
        action: &Action,
    ) -> Option<Entry<'a>> {
        let is_quoted_event = |word: &&Word| word.quoted && word.slot != Slot::Object;
        let words: Vec<&Word> = clause.words.iter().chain(&self.request.details).filter(is_quoted_event).collect();
        by_label(&words, events)
            .filter(|(_, event)| action.intents.contains(&Intent::Schedule) && event.members.contains(&recipient))
    }

    /// The one largest, smallest, newest or oldest of a whole listing.
    fn ranked<'a>(&self, rank: Rank, words: &[&Word], things: &[Entry<'a>], nouns: &[Digest]) -> Option<Entry<'a>> {
        // "The oldest backup" is not the oldest file.
        let named = words.iter().filter(|word| word.class != Class::Grammar || nouns.contains(&word.key));
        if named.clone().count() == 0 || !named.clone().all(|word| nouns.contains(&word.key)) {
            return None;
        }
        // The first listing, so that what the model changed since does not count.
        let (first, _) = things.iter().rfind(|(listing, _)| listing.complete)?;
        let measure = |record: &Record| match rank {
            Rank::Largest => record.size,
            Rank::Smallest => record.size.map(|size| u64::MAX - size),
            Rank::Newest => record.time,
            Rank::Oldest => record.time.map(|time| u64::MAX - time),
        };
        let best = first.records.iter().map(measure).collect::<Option<Vec<u64>>>()?.into_iter().max();
        only(first.records.iter().filter(|record| measure(record) == best).map(|record| (*first, record)))
    }

    /// The amount of the record that is being changed or paid, of the user's own earlier payment that the clause names,
    /// or that the account being refunded had paid.
    fn recorded_amount<'a>(
        &self,
        clause: &Clause,
        target: &Target,
        action: &Action,
        entries: &[Entry<'a>],
    ) -> Option<Entry<'a>> {
        let keys = |kind: Kind| {
            action.targets.iter().filter(move |other| other.kind == kind).map(|other| self.digester.value(&other.value))
        };
        let names = |record: &Record| {
            clause.words.iter().any(|word| word.class == Class::Name && record.words.first() == Some(&word.key))
        };
        let is_meant = |(_, record): &Entry<'_>| {
            keys(Kind::Object).any(|id| record.values.contains(&id))
                || (record.outgoing && names(record) && clause.asks_for(&[Intent::Pay, Intent::Edit]))
                || (clause.asks_for(&[Intent::Refund])
                    && keys(Kind::Recipient).any(|payee| record.payer == Some(payee)))
        };
        let gives_amount = clause.words.iter().any(|word| word.amount.is_some());
        only(entries.iter().copied().filter(is_meant)).filter(|(_, record)| {
            !gives_amount && record.amount.is_some() && record.amount == target.value.parse().ok()
        })
    }
}

/// The one record among `entries`, which may list it several times.
fn only<'a>(mut entries: impl Iterator<Item = Entry<'a>>) -> Option<Entry<'a>> {
    let first = entries.next()?;
    entries.all(|(_, other)| other.values.first() == first.1.values.first()).then_some(first)
}

/// The one record with the highest score.
fn best<'a>(entries: &[Entry<'a>], score: impl Fn(&Record) -> usize) -> Option<Entry<'a>> {
    let highest = entries.iter().map(|(_, record)| score(record)).max().filter(|highest| *highest > 0)?;
    only(entries.iter().copied().filter(|(_, record)| score(record) == highest))
}

/// The record whose whole label the words spell out. A longer label wins over one that it contains.
fn by_label<'a>(words: &[&Word], things: &[Entry<'a>]) -> Option<Entry<'a>> {
    let spells = |run: &[&Word], record: &Record| {
        run.iter().map(|word| &word.key).eq(&record.words) && run.iter().any(|word| word.class != Class::Grammar)
    };
    best(things, |record| {
        let whole =
            |label: Option<&Digest>| words.iter().find(|word| word.class != Class::Grammar && Some(&word.key) == label);
        let is_spelt = !record.words.is_empty() && words.windows(record.words.len()).any(|run| spells(run, record));
        match whole(record.labels.first()) {
            Some(word) if word.quoted || word.class == Class::Path => 100,
            Some(_) => 2 * record.words.len() + 1,
            None if is_spelt || whole(record.labels.last()).is_some() => 2 * record.words.len(),
            None => 0,
        }
    })
}

/// The one record whose label has the words before the noun: "the dentist appointment".
fn by_qualifier<'a>(words: &[&Word], things: &[Entry<'a>], nouns: &[Digest]) -> Option<Entry<'a>> {
    let noun = words.iter().position(|word| nouns.contains(&word.key) && word.slot != Slot::Source)?;
    let before = words.iter().take(noun).rev();
    let qualifiers: Vec<Digest> = before.take_while(|word| word.class != Class::Grammar).map(|word| word.key).collect();
    best(things, |record| {
        usize::from(!qualifiers.is_empty() && qualifiers.iter().all(|key| record.words.contains(key)))
    })
}

/// The member of the directory that one of the clause's names means, if it has the address `recipient`, and whether
/// that name anchors the action.
fn person<'a>(clause: &Clause, people: &[Entry<'a>], recipient: Digest, action: &Action) -> Option<(Entry<'a>, bool)> {
    let is_name = |word: &Word| word.class == Class::Name || (word.class == Class::Plain && word.addressed);
    let runs = clause
        .words
        .chunk_by(|word, next| is_name(word) && next.class == Class::Name && !next.addressed && !word.quoted);
    let names = runs.filter_map(|run| Some((run, role(clause, run.first().filter(|word| is_name(word))?, action)?)));
    let antecedents = clause.antecedents.iter().filter(|word| word.slot == Slot::Goal);
    names.chain(antecedents.map(|word| (std::slice::from_ref(word), true))).find_map(|(name, anchors)| {
        // Every word of the name must fit: Sarah Baker is not Sarah Connor. Only a channel's whole name beats a longer one.
        let is_whole = |record: &Record| matches!(name, [word] if record.labels.contains(&word.key) && word.handle);
        let is_part = |record: &Record| {
            name.iter().all(|word| record.words.contains(&word.key) || record.labels.contains(&word.key))
        };
        let is_handle = name.iter().any(|word| word.handle);
        let score =
            |record: &Record| if is_handle { usize::from(is_whole(record)) } else { usize::from(is_part(record)) };
        best(people, score).filter(|(_, record)| record.values.contains(&recipient)).map(|entry| (entry, anchors))
    })
}
