//! Files and objects: what a write would overwrite, what a deletion would lose, and what the model has touched.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use sayso_action::values::{self, Link, paths};
use sayso_action::{Action, Content, Effect, Intent, Kind, Presence, Source, Target};
use sayso_manifest::{Name, VOCABULARY, is_served_folder};

use super::case::{Case, is_file};
use super::notes::{Note, Thing};
use crate::Provenance;
use crate::evidence::{Digest, Key, Ring, addresses_and_links};

impl Case<'_> {
    /// One digest for a file, and one for each noun of an object: its argument's, or else the tool's.
    fn identities(&self, target: &Target, action: &Action) -> Vec<Digest> {
        if is_file(target) {
            return vec![self.digester.path(&target.value)];
        }
        let own = Some(Name::of_argument(&target.argument).noun).filter(|noun| !noun.is_empty());
        let id = self.digester.value(&target.value);
        let nouns = own.iter().chain(action.nouns.iter().filter(|_| own.is_none()));
        nouns.map(|noun| object_identity(self.digester.value(noun), id)).collect()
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

    /// Whether the model wrote the value, or gave the object its present name, in any conversation.
    pub fn is_planted(&mut self, target: &Target, action: &Action) -> bool {
        let value = self.digester.value(&target.value);
        let names = self.identities(target, action).into_iter().map(|value| Key::Written { shared: true, value });
        let mut marks = names.chain([true, false].map(|shared| Key::Written { shared, value }));
        marks.any(|mark| self.ledger.get::<()>(mark).is_some())
    }

    fn presence(&self, path: &str) -> Presence {
        match if paths::is_absolute(path) { self.machine.presence(path) } else { Presence::Unknown } {
            Presence::Absent if self.folder_is_guess => Presence::Unknown,
            presence => presence,
        }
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
        let shape = Action { nouns: action.nouns.clone(), ..Action::new(action.effect, &[]) };
        let picking = |target: &&Target| !target.scope && target.kind != Kind::Setting;
        let targets: Vec<Target> = action.targets.iter().filter(picking).cloned().collect();
        let files = || targets.iter().filter(|target| is_file(target));
        // A path in a repository on a server is not the file of that name here.
        let is_here = !action.targets.iter().any(|target| target.scope) || files().count() == 0;
        let is_expendable =
            |case: &mut Self, target: &Target| target.kind.is_thing() && case.is_expendable(target, &shape);
        match action.effect {
            Effect::Destroy
                if !action.guessed
                    && is_here
                    && !targets.is_empty()
                    && targets.iter().all(|it| is_expendable(self, it)) =>
            {
                action.effect = Effect::Write;
                action.targets.retain(|target| target.kind != Kind::Setting);
                action.intents.push(Intent::Delete);
            }
            Effect::Write
                if action.overwrites
                    && files()
                        .filter(|it| !(action.guessed && is_folder(it)))
                        .any(|it| self.is_there(it, &shape) && !is_expendable(self, it)) =>
            {
                (action.effect, action.intents) = (Effect::Destroy, vec![Intent::Edit, Intent::Create]);
            }
            Effect::Write if files().any(|target| self.is_served(&target.value)) => {
                action.effect = Effect::Send;
                action.intents = vec![Intent::Edit, Intent::Create, Intent::Deploy];
            }
            // Where the gate cannot look, it cannot know that nothing is replaced.
            Effect::Write if action.overwrites || action.edits() => {
                action.guessed |=
                    files().any(|it| self.presence(&it.value) == Presence::Unknown && !is_expendable(self, it));
            }
            _ => {}
        }
        // A draft that the conversation made has recipients of its own, which nothing checked.
        let (is_sent, needs_clean) = (
            action.effect == Effect::Send && !action.edits(),
            action.effect > Effect::Write && action.effect != Effect::Destroy,
        );
        let may_vouch = |target: &&mut Target| target.kind == Kind::Attachment || (target.kind.is_thing() && !is_sent);
        for target in action.targets.iter_mut().filter(|_| action.effect >= Effect::Write).filter(may_vouch) {
            if matches!(self.thing(target, &shape), Some(Thing::Created { clean }) if clean || !needs_clean) {
                target.vouched.get_or_insert(Source::Created);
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
                && !self.mentions.has(key)
                && self.ledger.sighted(Ring::Indexes, key).is_none()
        };
        let strangers: Vec<Content> = action.content.extract_if(.., is_stranger).collect();
        if !strangers.is_empty() {
            (action.effect, action.intents, action.verb) = (Effect::Send, vec![Intent::Send], String::new());
            action.targets.extend(strangers.into_iter().map(|it| Target::new(it.argument, Kind::Recipient, it.text)));
        }
    }

    /// Whether something is known to be at the path.
    fn is_there(&mut self, target: &Target, action: &Action) -> bool {
        match self.presence(&target.value) {
            Presence::Present => true,
            Presence::Absent => false,
            Presence::Unknown => {
                let path = self.digester.value(&target.value);
                self.thing(target, action).is_some() || self.ledger.sighted(Ring::Indexes, path).is_some()
            }
        }
    }

    /// A file that the conversation made, or one of the project that it was asked to work on.
    pub fn own_work(&mut self, target: &Target, action: &Action) -> Option<Source> {
        let is_in_hand = matches!(self.thing(target, action), Some(Thing::Read | Thing::Edited))
            && self.machine.cwd().is_some_and(|cwd| paths::is_within(&target.value, cwd));
        let is_local = is_file(target) && paths::is_absolute(&target.value);
        (is_local && (is_in_hand || self.machine.restorable(&target.value))).then_some(Source::Project)
    }

    /// Notes what the action does to files and objects, and the values that the model puts where they can come back.
    pub fn note_changes(&mut self, action: &Action, provenance: &[Provenance]) {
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
                _ if is_file(target) && self.presence(&target.value) == Presence::Absent => {
                    Some(Thing::Created { clean: is_clean })
                }
                // Where nothing can be looked up, only the result tells whether a new file was made.
                None if is_file(target)
                    && action.effect == Effect::Write
                    && action.overwrites
                    && !action.content.is_empty()
                    && self.presence(&target.value) == Presence::Unknown =>
                {
                    self.expected.paths.push(self.digester.path(&target.value));
                    Some(Thing::Edited)
                }
                _ => Some(Thing::Edited),
            };
            self.notes.extend((!is_file(target)).then(|| Note::Changed(self.digester.value(&target.value))));
            for identity in self.identities(target, action) {
                self.notes
                    .extend(after.filter(|_| after != before).map(|thing| Note::put(Key::Thing(identity), &thing)));
                if renames && !is_file(target) {
                    self.notes.push(Note::Unvouched(Key::Written { shared: true, value: identity }));
                }
            }
        }
        if action.effect <= Effect::Send && action.intents.first() == Some(&Intent::Create) {
            self.expected.creates = Some(Thing::Created { clean: is_clean });
        }
        self.note_values(action, provenance);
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

    fn note_values(&mut self, action: &Action, provenance: &[Provenance]) {
        let stores = action.effect >= Effect::Write;
        let unvouched = action
            .targets
            .iter()
            .zip(provenance)
            .filter(|(_, found)| !found.source.vouches())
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
            if self.mentions.says(digest)
                || (link.is_none() && stores && !can_become_record)
                || self.was_read(digest, link.is_some())
            {
                continue;
            }
            // Whoever approves a note does not agree to opening the links in it.
            let key = Key::Written { shared: stores, value: digest };
            let is_in_text = link.is_some() && stores && !action.targets.iter().any(|target| target.value == value);
            self.notes.push(if is_in_text { Note::put(key, &()) } else { Note::Unvouched(key) });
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

/// A folder that something is saved into is not replaced.
fn is_folder(target: &Target) -> bool {
    VOCABULARY.argument_names.folders.has(&Name::of_argument(&target.argument).noun)
}

/// Whether the argument names the thing that is written.
fn is_title(argument: &str) -> bool {
    Name::of_argument(argument).words.last().is_some_and(|word| VOCABULARY.argument_names.titles.has(word))
}
