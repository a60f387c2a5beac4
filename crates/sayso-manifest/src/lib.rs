//! What a tool does: from the user's configuration, else a built-in profile, else its name and definition.

mod arguments;
mod builtin;
mod hints;
mod infer;
mod only_reads;
mod settings;
mod shape;
pub mod sql;
mod translate;
mod vocabulary;

use std::collections::BTreeMap;

use sayso_action::{Effect, Intent};
use serde::Serialize;
use serde_json::Value;

pub use self::arguments::{Name, leaves};
pub use self::builtin::is_hosts;
pub use self::hints::Hints;
pub use self::settings::{Part, Records, ToolSettings};
pub use self::translate::{Step, translate};
pub use self::vocabulary::{VOCABULARY, is_served_folder};

/// The noun of a tool that says who the user is.
pub const OWN_ACCOUNT: &str = "own account";

/// Everything known of a tool before its arguments are seen.
#[derive(Clone, Debug)]
pub struct Profile {
    pub effect: Effect,
    /// The effect was stated, so arguments do not raise it.
    pub stated: bool,
    /// A built-in profile has the last word on it.
    pub is_builtin: bool,
    pub why: String,
    /// The verb of the tool's name.
    pub verb: String,
    pub intents: Vec<Intent>,
    pub nouns: Vec<String>,
    pub records: Records,
    pub overwrites: bool,
    /// A query goes to someone else's service.
    pub outside: bool,
    pub protected: bool,
    /// A read whose name does not show that an address given to it only picks what is read.
    pub may_deliver: bool,
    pub on_page: bool,
    pub page_after: Option<String>,
    pub when: BTreeMap<String, BTreeMap<String, Effect>>,
    pub parts: BTreeMap<String, Part>,
    pub choices: Vec<String>,
    /// A digest of all that decides what a call's actions are.
    pub fingerprint: u32,
}

/// How a tool was classified, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Classification {
    pub effect: Effect,
    pub why: String,
    /// The part of each declared argument.
    pub arguments: Vec<(String, Part)>,
    pub records: Records,
}

impl Profile {
    /// `settings` are the user's entries for this tool, the least specific first.
    pub fn new<'a>(
        server: Option<&str>,
        tool: &str,
        hints: &Hints,
        settings: impl Iterator<Item = &'a ToolSettings>,
    ) -> Self {
        let mut profile = infer::infer(server, tool, hints);
        if let Some((name, builtin)) = builtin::find(server, tool) {
            profile.apply(&builtin, &format!("the built-in {name} profile says so"));
            profile.is_builtin = true;
        }
        settings.for_each(|settings| profile.apply(settings, "sayso.toml says so"));
        let Self { effect, stated, intents, overwrites, outside, protected, on_page, when, parts, .. } = &profile;
        let deciding = format!("{:?}", (effect, stated, intents, overwrites, outside, protected, on_page, when, parts));
        profile.fingerprint =
            blake3::hash(deciding.as_bytes()).as_bytes().first_chunk().copied().map_or(0, u32::from_le_bytes);
        profile
    }

    fn apply(&mut self, settings: &ToolSettings, why: &str) {
        if let Some(effect) = settings.effect {
            if effect != self.effect {
                self.intents = usual_intents(effect).to_vec();
            }
            (self.is_builtin, self.may_deliver) = (false, false);
            (self.effect, self.stated, self.why) = (effect, true, why.to_owned());
        }
        if !settings.asked_by.is_empty() {
            self.intents.clone_from(&settings.asked_by);
        }
        if let Some(noun) = &settings.noun {
            self.nouns = infer::with_synonyms(vec![noun.clone()]);
        }
        self.records = settings.records.unwrap_or(self.records);
        self.overwrites = settings.overwrites.unwrap_or(self.overwrites);
        self.outside = settings.outside.unwrap_or(self.outside);
        self.protected = settings.protected.unwrap_or(self.protected);
        self.on_page |= settings.on_page;
        self.page_after = settings.page_after.clone().or(self.page_after.take());
        self.when.extend(settings.when.clone());
        self.parts.extend(settings.arguments.clone());
    }

    /// Whether a URL among its arguments is where something comes from.
    fn copies_here(&self) -> bool {
        matches!(self.verb.as_str(), "download" | "clone" | "pull")
    }

    /// Whether an address among a read's arguments says what to look for.
    fn filters(&self) -> bool {
        matches!(self.verb.as_str(), "search" | "list" | "find" | "count")
            || VOCABULARY.kinds.written_by_others.any(&self.nouns)
    }

    fn files_mail(&self) -> bool {
        VOCABULARY.kinds.filing.has(&self.verb)
            && self.nouns.first().is_some_and(|noun| matches!(noun.as_str(), "email" | "mail" | "message" | "thread"))
    }

    /// Classifies a call that fills in every argument of the MCP tool `definition`.
    pub fn classify(&self, definition: &Value) -> Classification {
        let example = |schema: &Value| match schema.get("type").and_then(Value::as_str) {
            Some("boolean") => Value::Bool(false),
            _ => Value::from("x"),
        };
        let arguments = Value::Object(
            hints::properties(definition).map(|(name, schema)| (name.clone(), example(schema))).collect(),
        );
        let shape = shape::shape(self, &arguments);
        let raised = shape.effect != self.effect;
        Classification {
            effect: shape.effect,
            why: if raised { format!("{}, and its arguments show more", self.why) } else { self.why.clone() },
            arguments: shape.leaves.into_iter().map(|(leaf, part)| (leaf.path, part)).collect(),
            records: if shape.effect == Effect::Read { self.records } else { Records::None },
        }
    }
}

/// What asks for an effect when no verb says more.
pub fn usual_intents(effect: Effect) -> &'static [Intent] {
    match effect {
        Effect::Write => &[Intent::Create, Intent::Edit],
        Effect::Send => &[Intent::Send, Intent::Reply],
        Effect::Spend => &[Intent::Pay, Intent::Refund, Intent::Buy, Intent::Bill],
        Effect::Destroy => &[Intent::Delete],
        Effect::Grant => &[Intent::Share, Intent::Invite],
        Effect::Read | Effect::Execute | Effect::Fetch | Effect::Unknown => &[],
    }
}
