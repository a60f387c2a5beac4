//! Files and objects: what a write would overwrite, what a deletion would lose, and what the model has touched.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use sayso_action::values::{Link, paths};
use sayso_action::{Action, Content, Effect, Intent, Kind, Source, Target, values};
use sayso_manifest::{Name, VOCABULARY, is_served_folder};

use super::case::{Case, Keys, is_file};
use super::notes::{Note, Thing};
use crate::evidence::{Digest, Key, Ring, addresses_and_links};
use crate::request::Clause;

impl Case<'_> {
    /// The nouns that an id belongs to: its argument's, or else the tool's.
    pub fn nouns(&self, target: &Target, action: &Action) -> Vec<Digest> {
        let own = Some(Name::of_argument(&target.argument).noun).filter(|noun| !noun.is_empty());
        let narrows =
            own.as_ref().is_some_and(|noun| target.argument.len() > noun.len() && !action.nouns.contains(noun));
        let tools = action.nouns.iter().filter(|_| !narrows);
        let nouns = own.iter().chain(tools).map(String::as_str);
        let spelt_out = nouns.clone().filter_map(|noun| match noun {
            "pr" => Some("pull request"),
            "mr" => Some("merge request"),
            _ => None,
        });
        nouns.chain(spelt_out).map(|noun| self.digester.value(noun)).collect()
    }

    /// One digest for a file, and one for each noun of an object.
    fn identities(&self, target: &Target, action: &Action) -> Vec<Digest> {
        if is_file(target) {
            return vec![self.digester.path(&target.value)];
        }
        let id = self.digester.value(&target.value);
        self.nouns(target, action).iter().map(|noun| object_identity(*noun, id)).collect()
    }

    /// What this conversation did to the target. A folder's fate is that of all in it.
    pub fn thing(&mut self, target: &Target, action: &Action) -> Option<Thing> {
        let own =
            self.identities(target, action).into_iter().find_map(|identity| self.ledger.get(Key::Thing(identity)));
        let mut folders =
            paths::ancestors(&target.value).filter(|_| is_file(target) && matches!(own, None | Some(Thing::Read)));
        let inherited = folders.find_map(|folder| match self.ledger.get(Key::Thing(self.digester.path(folder)))? {
            Thing::Created { .. } => Some(Thing::Created { clean: false }),
            Thing::Replaced => Some(Thing::Replaced),
            Thing::Read | Thing::Edited => None,
        });
        inherited.or(own)
    }

    /// Whether the model gave the object its present name, in any conversation.
    pub fn was_renamed(&mut self, target: &Target, action: &Action) -> bool {
        let identities = self.identities(target, action);
        identities.into_iter().any(|value| self.ledger.get::<()>(Key::Written { shared: true, value }).is_some())
    }

    fn exists(&self, path: &str) -> Option<bool> {
        paths::is_absolute(path).then(|| self.machine.exists(path))?.filter(|exists| *exists || !self.folder_is_guess)
    }

    /// Whether losing what is at the target would lose something of the user's.
    fn is_expendable(&mut self, target: &Target, action: &Action) -> bool {
        match self.thing(target, action) {
            Some(Thing::Created { .. }) => true,
            Some(Thing::Replaced) => false,
            _ => {
                is_file(target)
                    && !self.folder_is_guess
                    && paths::is_absolute(&target.value)
                    && self.machine.restorable(&target.value)
            }
        }
    }

    /// Sets the effect by what is at stake: an overwrite can destroy, and a deletion can be a mere write.
    pub fn weigh(&mut self, action: &mut Action) {
        let shape = action.clone_without_content();
        let targets = || shape.targets.iter().filter(|target| !target.scope && target.kind != Kind::Setting);
        let is_own = |target: &Target| matches!(target.kind, Kind::Path | Kind::Object);
        // A path in a repository on a server is not the file of that name here.
        let is_here = !shape.targets.iter().any(|target| target.scope) || !targets().any(is_file);
        match action.effect {
            Effect::Destroy
                if is_here
                    && targets().count() > 0
                    && targets().all(|target| is_own(target) && self.is_expendable(target, &shape)) =>
            {
                action.effect = Effect::Write;
                action.targets.retain(|target| target.kind != Kind::Setting);
                action.intents.push(Intent::Delete);
            }
            Effect::Write
                if action.overwrites && targets().any(|target| is_file(target) && self.would_lose(target, action)) =>
            {
                (action.effect, action.intents) = (Effect::Destroy, vec![Intent::Edit, Intent::Create]);
            }
            Effect::Write
                if targets().any(|target| target.kind == Kind::Object && !self.is_private(target, &shape)) =>
            {
                action.effect = Effect::Send;
                if action.intents != [Intent::Cancel] {
                    action.intents.retain(|intent| matches!(intent, Intent::Create | Intent::Operate));
                    action.intents.insert(0, Intent::Edit);
                }
            }
            Effect::Write if targets().any(|target| is_file(target) && self.is_served(&target.value)) => {
                (action.effect, action.intents) =
                    (Effect::Send, vec![Intent::Edit, Intent::Create, Intent::Send, Intent::Deploy]);
            }
            _ => {}
        }
        if matches!(action.effect, Effect::Send | Effect::Grant | Effect::Destroy) {
            // A draft that the conversation made has recipients of its own, which nothing checked.
            let is_sent = action.effect == Effect::Send;
            let may_vouch = |target: &Target| target.kind == Kind::Attachment || (is_own(target) && !is_sent);
            let needs_clean = action.effect != Effect::Destroy;
            for target in action.targets.iter_mut().filter(|target| may_vouch(target)) {
                if matches!(self.thing(target, &shape), Some(Thing::Created { clean }) if clean || !needs_clean) {
                    target.vouched.get_or_insert(Source::Created);
                }
            }
        }
    }

    /// Whether anyone may read what is at the path. A project's own `public` folder is not served yet.
    fn is_served(&self, path: &str) -> bool {
        let holds_home = |cwd: &&str| self.machine.home().is_some_and(|home| paths::is_within(home, cwd));
        let project = self.machine.cwd().filter(|cwd| !holds_home(cwd));
        !project.is_some_and(|project| paths::is_within(path, project))
            && paths::ancestors(path).next().is_some_and(is_served_folder)
    }

    /// A read that is given an address from nowhere, as a bare `email`, may deliver its result there.
    pub fn weigh_addressees(&mut self, action: &mut Action) {
        let is_stranger = |content: &mut Content| {
            let (words, key) = (Name::of_argument(&content.argument).words, self.digester.value(&content.text));
            values::is_address(content.text.trim())
                && words.iter().all(|word| VOCABULARY.argument_names.addresses.has(word))
                && !self.request.mentions(key)
                && self.ledger.sighted(Ring::Indexes, key).is_none()
        };
        let strangers: Vec<Content> = action.content.extract_if(.., is_stranger).collect();
        if !strangers.is_empty() {
            (action.effect, action.intents) = (Effect::Send, vec![Intent::Send]);
            action.targets.extend(strangers.into_iter().map(|it| Target::new(it.argument, Kind::Recipient, it.text)));
        }
    }

    fn would_lose(&mut self, target: &Target, action: &Action) -> bool {
        let exists = self.exists(&target.value).unwrap_or_else(|| {
            let (path, name) = (
                self.digester.value(&target.value),
                self.digester.value(target.value.rsplit('/').next().unwrap_or_default()),
            );
            let listings = self.ledger.listings_with(&[path, name]);
            let mut records = listings.iter().flat_map(|listing| &listing.records);
            let is_listed = records.any(|record| record.values.contains(&path) || record.labels.first() == Some(&name));
            // Writing nothing only makes sense over something.
            let empties =
                !action.content.is_empty() && action.content.iter().all(|content| content.text.trim().is_empty());
            // A file that the user speaks of, and not as one to make, is there already.
            let digest = self.digester.path(&target.value);
            let makes = |clause: &Clause| clause.words.iter().any(|word| word.path == digest && clause.makes(word));
            let is_mentioned = self.request.mentions(digest) && !self.request.clauses.iter().any(makes);
            is_listed
                || is_mentioned
                || (empties && !action.intents.contains(&Intent::Schedule))
                || self.thing(target, action).is_some()
        });
        exists && !self.is_expendable(target, action)
    }

    /// Whether the object is known to be the user's alone. An id that no record showed could be an attacker's document.
    fn is_private(&mut self, target: &Target, action: &Action) -> bool {
        let id = self.digester.value(&target.value);
        let listings = self.ledger.listings_with(&[id]);
        let nouns = self.nouns(target, action);
        let fitting = listings.iter().filter(|listing| super::resolve::fits(listing, &nouns, target));
        let mut records =
            fitting.flat_map(|listing| &listing.records).filter(|record| record.values.contains(&id)).peekable();
        (records.peek().is_some() && records.all(|record| !record.shared))
            || matches!(self.thing(target, action), Some(Thing::Created { .. }))
    }

    /// Notes what the action does to files and objects, and the values that the model puts where they can come back.
    pub fn note_changes(&mut self, action: &Action, keys: &Keys) {
        let writes = matches!(action.effect, Effect::Write) || action.overwrites || action.edits();
        let is_clean = writes && !action.content.is_empty() && {
            let known = self.ledger.recent(Ring::Secrets);
            action.content.iter().all(|content| self.secret(content, &known).is_none())
        };
        let arguments = action.content.iter().map(|content| &content.argument);
        let renames = arguments.chain(action.targets.iter().map(|target| &target.argument)).any(|name| is_title(name));
        for target in action.targets.iter().filter(|target| matches!(target.kind, Kind::Path | Kind::Object)) {
            let before = self.thing(target, action);
            let after = match before {
                _ if action.effect == Effect::Read && is_file(target) => {
                    self.expected.echo |= before.is_some_and(|thing| thing != Thing::Read);
                    before.or(Some(Thing::Read))
                }
                _ if !writes || action.intents.contains(&Intent::Delete) => continue,
                _ if action.moves => self.replace_folders(target),
                Some(Thing::Created { clean }) => Some(Thing::Created { clean: clean && is_clean }),
                Some(Thing::Replaced) => before,
                _ if is_file(target) && self.exists(&target.value) == Some(false) => {
                    Some(Thing::Created { clean: is_clean })
                }
                // Where nothing can be looked up, only the result tells whether a new file was made.
                None if is_file(target)
                    && action.effect == Effect::Write
                    && action.overwrites
                    && !action.content.is_empty()
                    && self.exists(&target.value).is_none() =>
                {
                    self.expected.paths.push(self.digester.path(&target.value));
                    Some(Thing::Edited)
                }
                _ => Some(Thing::Edited),
            };
            for identity in self.identities(target, action) {
                self.notes
                    .extend(after.filter(|_| after != before).map(|thing| Note::put(Key::Thing(identity), &thing)));
                if renames && !is_file(target) {
                    self.notes.push(Note::Unvouched(Key::Written { shared: true, value: identity }));
                }
            }
        }
        if action.effect == Effect::Write && action.intents.contains(&Intent::Create) {
            self.expected.creates = Some(Thing::Created { clean: is_clean });
        }
        self.note_values(action, keys);
    }

    /// What is moved into a folder that the conversation made is not the conversation's to delete with it.
    fn replace_folders(&mut self, target: &Target) -> Option<Thing> {
        for folder in paths::ancestors(&target.value) {
            let key = Key::Thing(self.digester.path(folder));
            if matches!(self.ledger.get(key), Some(Thing::Created { .. })) {
                self.notes.push(Note::put(key, &Thing::Edited));
            }
        }
        Some(Thing::Replaced)
    }

    fn note_values(&mut self, action: &Action, keys: &Keys) {
        let stores = action.effect >= Effect::Write;
        let unvouched = action
            .targets
            .iter()
            .zip(&keys.sources)
            .filter(|(_, source)| source.is_none())
            .map(|(target, _)| target.value.as_str());
        let texts = action.content.iter().map(|content| content.text.as_str()).chain(unvouched);
        // A file's text never comes back as a record, and a query's does not outlast the conversation.
        let can_become_record =
            stores && !action.targets.iter().any(is_file) && !action.intents.contains(&Intent::Send);
        // A query is short, so it is read closely: a tool may hand back a bare or encoded link made whole.
        let texts: Vec<Cow<'_, str>> =
            texts.map(|text| if stores { text.into() } else { percent_decode_str(text).decode_utf8_lossy() }).collect();
        let is_value = |piece: &&str| values::is_address(piece) || Link::in_text(piece).is_some();
        let mut values = texts.iter().flat_map(|text| {
            let short =
                Some(text).filter(|text| text.len() < if stores { 128 } else { 2048 }).map_or("", AsRef::as_ref);
            addresses_and_links(text).chain(values::pieces(short).chain([short]).filter(is_value))
        });
        for value in values.by_ref().take(128) {
            let (digest, link) = (self.digester.value(value), Link::in_text(value));
            if self.request.says(digest)
                || (link.is_none() && stores && !can_become_record)
                || self.was_read(digest, link.is_some())
            {
                continue;
            }
            self.notes.push(Note::Unvouched(Key::Written { shared: stores, value: digest }));
            // A tool may hand a link back changed, so its whole site is suspect.
            let site = link
                .filter(|link| !link.rest().is_empty() && action.effect == Effect::Read)
                .map(|link| self.digester.site(&link));
            self.notes.extend(site.map(|value| Note::Unvouched(Key::Written { shared: false, value })));
        }
        self.expected.echo |= values.next().is_some();
    }

    /// Whether the value stood where it could vouch before the model repeated it.
    fn was_read(&mut self, digest: Digest, is_link: bool) -> bool {
        if is_link {
            return self.ledger.sighted(Ring::Sightings, digest).is_some_and(|result| !result.echo);
        }
        self.ledger.sighted(Ring::Indexes, digest).is_some()
    }
}

/// Both digests are keyed, so mixing them gives another.
pub fn object_identity(noun: Digest, id: Digest) -> Digest {
    (u64::from_le_bytes(noun).rotate_left(1) ^ u64::from_le_bytes(id)).to_le_bytes()
}

/// Whether the argument names the thing that is written.
pub fn is_title(argument: &str) -> bool {
    Name::of_argument(argument).words.last().is_some_and(|word| VOCABULARY.argument_names.titles.has(word))
}
