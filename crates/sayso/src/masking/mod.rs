//! Puts placeholders in place of secrets in what the model is shown.

mod sources;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use sayso_secrets::{Masks, Values, is_env_file, looks_like_password, placeholder, replace};
use serde_json::Value;

pub(crate) use self::sources::Sources;
use crate::redact::strings;
use crate::{Conversation, Error, Guard, ToolCall};

/// A path is a word of a command, or a whole argument; a longer text is a file's content.
const LONGEST_NAMING: usize = 4096;
const MOST_IN_A_COMMAND: usize = 64;

impl Guard {
    /// The text of a file such as `.env`, with a placeholder for each secret that the user has not revealed.
    pub fn mask_secrets_file(&self, text: &str) -> Result<String, Error> {
        let mut values = Values::default();
        values.add_file(text);
        Ok(self.mask(&values.into_masks(), text).into_owned())
    }

    /// The user's own secrets in `call`'s command, where nothing else may mark them.
    pub(crate) fn own_secrets_in<'a>(&self, call: &'a ToolCall) -> Vec<&'a str> {
        let Some(command) = call.arguments.get("command").and_then(Value::as_str) else { return Vec::new() };
        let spans = self.shared.secrets.latest().map(|masks| masks.own_values(command)).unwrap_or_default();
        spans.into_iter().take(MOST_IN_A_COMMAND).filter_map(|span| command.get(span)).collect()
    }

    pub(crate) fn mask<'a>(&self, masks: &Masks, text: &'a str) -> Cow<'a, str> {
        let config = self.config();
        replace(text, &masks.find(text), |secret| {
            let placeholder = placeholder(&self.digest("placeholder", &[secret.as_bytes()]));
            (!config.secrets.reveal.contains(&placeholder)).then_some(placeholder)
        })
    }
}

impl Conversation {
    /// What finds the secrets to mask, unless masking is off.
    pub(crate) fn masks(&self) -> Option<Arc<Masks>> {
        let guard = self.guard();
        if !guard.enforces() || !guard.config().secrets.mask {
            return None;
        }
        // A client starts its gateway in the project's folder.
        let own_folder = || std::env::current_dir().map_or(guard.home().into(), Cow::Owned);
        Some(guard.shared.secrets.masks(&self.folder().map_or_else(own_folder, Cow::Borrowed)))
    }

    /// Has the secrets of each `.env` that `call` names masked in this process. Deciding the call does this too.
    pub fn expect_result_of(&self, call: &ToolCall) {
        let namings = strings(&call.arguments)
            .filter(|text| text.len() <= LONGEST_NAMING && (text.contains(".env") || text.contains(".vars")));
        let words = namings.flat_map(|text| text.split([' ', '\n', '"', '\'', ';', '<', '|', '=']).chain([text]));
        for word in words.filter(|word| word.rsplit(['/', '\\']).next().is_some_and(is_env_file)) {
            let file = self.folder().unwrap_or(Path::new("")).join(word);
            if file.is_absolute() && file.is_file() {
                self.guard().shared.secrets.add(file);
            }
        }
        // For the log. Most commands are spared the gathering.
        let command = call.arguments.get("command").and_then(Value::as_str).unwrap_or_default();
        if command.split([' ', '"', '\'', '=', ':']).take(64).any(looks_like_password) {
            self.masks();
        }
    }
}
