//! Moving plain-text tokens to the keyring. sayso then gives them to every server of that name.

use std::collections::BTreeMap;

use sayso::{ExposeSecret, visible};
use serde_json::json;

use super::{Answers, Installer};
use crate::clients::ServerFile;
use crate::document::{Document, object_at};
use crate::tokens::{self, Token};
use crate::{Client, Error, files, servers};

impl Installer<'_> {
    /// `name`, unless tokens were moved for another server of that name: a newcomer must not be given them.
    pub(super) fn free_name(&mut self, name: &str) -> String {
        let Ok(settings) = self.own_settings() else { return name.to_owned() };
        let is_taken = |name: &String| {
            let credentials = settings.get("servers").and_then(|it| it.get(name)?.get("credentials")?.as_object());
            credentials
                .into_iter()
                .flatten()
                .any(|(key, source)| *source == json!({"keyring": tokens::entry_name(name, key)}))
        };
        let mut names = std::iter::once(name.to_owned()).chain((2..u32::MAX).map(|number| format!("{name}-{number}")));
        names.find(|name| !is_taken(name)).unwrap_or_default()
    }

    pub(super) fn offer_keyring(&mut self, files: &[ServerFile], answers: &mut dyn Answers) -> Result<(), Error> {
        let mut movable = Vec::new();
        for (server, entries) in self.tokens_by_server(files) {
            let configured =
                self.own_settings()?.get("servers").and_then(|it| it.get(&server)?.get("credentials")).cloned();
            for token in entries.iter().flatten() {
                let name = tokens::entry_name(&server, token.key());
                let is_common = entries.iter().all(|tokens| tokens.iter().any(|other| other.is_same(token)));
                if !is_common || configured.as_ref().is_some_and(|it| it.get(token.key()).is_some()) {
                    self.stays_in_plain_text(&name, "servers of that name differ in it");
                } else if movable.iter().all(|(known, _, _)| *known != name) {
                    movable.push((name, server.clone(), token.clone()));
                }
            }
        }
        let names: Vec<_> = movable.iter().map(|(name, _, _)| visible(name).into_owned()).collect();
        if names.is_empty() || !answers.move_tokens(&names)? {
            return Ok(());
        }
        for (name, server, token) in movable {
            match tokens::in_keyring(&name) {
                Err(why) => self.stays_in_plain_text(&name, &why),
                Ok(Some(held)) if held.expose_secret() != token.value.expose_secret() => {
                    self.stays_in_plain_text(&name, "the keyring has another token of that name");
                }
                Ok(_) => self.move_token(files, name, &server, token)?,
            }
        }
        Ok(())
    }

    /// The tokens of each guarded entry. An entry in a file that this run leaves alone counts as having none.
    fn tokens_by_server(&mut self, files: &[ServerFile]) -> BTreeMap<String, Vec<Vec<Token>>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            let (settings, text) = match self.drafts.get(&file.path) {
                Some(draft) => (draft.value.clone(), draft.found.text.clone()),
                None => {
                    let text = files::read(&file.path).ok().flatten().unwrap_or_default();
                    (Document::parse(file.format, &text).map(|it| it.value).unwrap_or_default(), String::new())
                }
            };
            for entry in servers::places(&settings).iter().filter_map(|place| place.entry(&settings)) {
                if let Some(name) = servers::guarded(entry).and_then(|guarded| guarded.name) {
                    found.entry(name).or_default().push(tokens::find(entry, &text));
                }
            }
        }
        found
    }

    fn move_token(&mut self, files: &[ServerFile], name: String, server: &str, token: Token) -> Result<(), Error> {
        let Some(credentials) = object_at(self.own_settings()?, &["servers", server, "credentials"]) else {
            return Ok(());
        };
        credentials.insert(token.key().into(), json!({ "keyring": name }));
        for file in files {
            let Some(draft) = self.drafts.get(&file.path) else { continue };
            for place in servers::places(&draft.value) {
                let Some(entry) = place.entry_mut(&mut draft.value) else { continue };
                if servers::guarded(entry).is_some_and(|guarded| guarded.name.as_deref() == Some(server)) {
                    token.take_from(entry);
                    draft.moved.push(name.clone());
                    if file.client == Client::Codex && cfg!(target_os = "linux") {
                        servers::forward_variable(entry, "DBUS_SESSION_BUS_ADDRESS");
                    }
                }
            }
        }
        self.plan.tokens_to_store.push((name, token.value));
        Ok(())
    }

    fn stays_in_plain_text(&mut self, name: &str, why: &str) {
        let note = format!("The token {} stays in plain text: {}", visible(name), visible(why));
        if !self.plan.unprotected.contains(&note) {
            self.plan.unprotected.push(note);
        }
    }
}
