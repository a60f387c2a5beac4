//! Manifests: what a tool does, to what kind of thing, and the part that each argument plays.
//!
//! A manifest comes from the user's settings, else from a built-in profile that matches the call's arguments as well as
//! the tool's name, else from inference. Inference can call a tool a read, but never makes a change harmless.

mod arguments;
mod builtin;
mod hints;
mod infer;
mod only_reads;
mod parts;
mod places;
mod powershell;
mod settings;
mod shape;
pub mod sql;
mod tool_name;
mod translate;
mod vocabulary;

use std::collections::BTreeMap;

use sayso_action::{Effect, Intent};
use serde::Serialize;
use serde_json::Value;

pub use self::arguments::{Leaf, Name, leaves};
pub use self::builtin::is_hosts;
pub use self::hints::{Hints, properties};
pub use self::places::{Place, PlaceKind, SeenBy};
pub use self::settings::{Part, Records, ToolSettings};
pub use self::translate::{Step, translate};
pub use self::vocabulary::{VOCABULARY, is_served_folder};

/// Everything known of a tool before its arguments' values are seen.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub effect: Effect,
    pub author: Author,
    pub why: String,
    /// The verb of the tool's name.
    pub verb: String,
    pub intents: Vec<Intent>,
    /// What it acts on. Empty if its name does not say.
    pub noun: String,
    /// The other nouns of its name.
    pub qualifiers: Vec<String>,
    /// The words that only say whose tool it is: the server's name, and what stands before the verb.
    pub namespace: Vec<String>,
    pub records: Records,
    /// It says who the user is signed in as.
    pub is_own_account: bool,
    pub overwrites: bool,
    /// A query goes to someone else's service.
    pub outside: bool,
    pub protected: bool,
    /// A read whose name does not show that an address given to it only picks what is read.
    pub may_deliver: bool,
    /// The arguments that together name its place. With none, their names tell.
    pub place: Vec<String>,
    pub seen_by: Option<SeenBy>,
    pub on_page: bool,
    pub page_after: Option<String>,
    pub when: BTreeMap<String, BTreeMap<String, Effect>>,
    pub parts: BTreeMap<String, Part>,
    /// A digest of all that decides what a call's actions are.
    pub fingerprint: u32,
}

/// Who says what the tool's effect is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// Nobody: it is inferred, and the arguments can raise it.
    Guess,
    BuiltIn,
    User,
}

/// How a tool was classified, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Classification {
    pub effect: Effect,
    pub why: String,
    /// The part of each declared argument.
    pub arguments: Vec<(String, Part)>,
    pub records: Records,
    /// Its effect is unknown, or it is a write that nobody has said to be private. Each call then needs a grant.
    pub doubtful: bool,
    /// Nobody has written down its effect, so a person may say what it is.
    pub guessed: bool,
}

impl Manifest {
    /// `arguments` are the names of those in the call. `settings` are the user's entries, the least specific first.
    pub fn new<'a>(
        server: Option<&str>,
        tool: &str,
        arguments: &[&str],
        hints: &Hints,
        settings: impl Iterator<Item = &'a ToolSettings>,
    ) -> Self {
        let mut manifest = infer::infer(server, tool, hints);
        if let Some((name, profile)) = builtin::find(server, tool, arguments) {
            manifest.apply(&profile, Author::BuiltIn, &format!("the built-in {name} profile says so"));
        }
        for settings in settings.filter(|settings| settings.takes_all(arguments)) {
            manifest.apply(settings, Author::User, "sayso.toml says so");
        }
        manifest.seal()
    }

    /// The same tool, after a person has said that it only reads, or only writes what is private.
    #[must_use]
    pub fn settled_as(&self, effect: Effect) -> Self {
        let mut manifest = self.clone();
        manifest.apply(&ToolSettings { effect: Some(effect), ..ToolSettings::default() }, Author::User, "you said so");
        manifest.seal()
    }

    fn seal(mut self) -> Self {
        let Self { effect, author, intents, overwrites, outside, protected, on_page, when, parts, .. } = &self;
        let deciding = format!("{:?}", (effect, author, intents, overwrites, outside, protected, on_page, when, parts));
        let digest = blake3::hash(deciding.as_bytes());
        self.fingerprint = digest.as_bytes().first_chunk().copied().map_or(0, u32::from_le_bytes);
        self
    }

    fn apply(&mut self, settings: &ToolSettings, author: Author, why: &str) {
        if let Some(effect) = settings.effect {
            if effect != self.effect {
                self.intents = usual_intents(effect).to_vec();
            }
            (self.effect, self.author, self.why, self.may_deliver) = (effect, author, why.to_owned(), false);
        }
        if !settings.asked_by.is_empty() {
            self.intents.clone_from(&settings.asked_by);
        }
        if let Some(noun) = &settings.noun {
            (self.noun, self.qualifiers) = (noun.clone(), Vec::new());
        }
        self.records = settings.records.unwrap_or(self.records);
        self.overwrites = settings.overwrites.unwrap_or(self.overwrites);
        self.outside = settings.outside.unwrap_or(self.outside);
        self.protected = settings.protected.unwrap_or(self.protected);
        if !settings.place.is_empty() {
            self.place.clone_from(&settings.place);
        }
        self.seen_by = settings.seen_by.or(self.seen_by);
        self.on_page |= settings.on_page;
        self.page_after = settings.page_after.clone().or(self.page_after.take());
        self.when.extend(settings.when.clone());
        self.parts.extend(settings.arguments.clone());
    }

    /// Every noun of its name, the one that it acts on last.
    pub fn nouns(&self) -> Vec<String> {
        self.qualifiers.iter().chain([&self.noun]).filter(|noun| !noun.is_empty()).cloned().collect()
    }

    /// Whether an address among a read's arguments says what to look for.
    fn filters(&self) -> bool {
        VOCABULARY.kinds.searches.has(&self.verb) || VOCABULARY.kinds.written_by_others.any(&self.nouns())
    }

    /// Classifies a call that fills in every argument of the MCP tool `definition`.
    pub fn classify(&self, definition: &Value) -> Classification {
        let example = |schema: &Value| match schema.get("type").and_then(Value::as_str) {
            Some("boolean") => Value::Bool(false),
            _ => Value::from("x"),
        };
        let arguments = properties(definition).map(|(name, schema)| (name.clone(), example(schema))).collect();
        let arguments = Value::Object(arguments);
        let shape = shape::shape(self, &arguments);
        let raised = shape.effect != self.effect;
        Classification {
            effect: shape.effect,
            why: if raised { format!("{}, and its arguments show more", self.why) } else { self.why.clone() },
            arguments: shape.leaves.into_iter().map(|(leaf, part)| (leaf.path, part)).collect(),
            records: if shape.effect == Effect::Read { self.records } else { Records::None },
            guessed: self.author == Author::Guess,
            doubtful: self.author == Author::Guess && matches!(shape.effect, Effect::Unknown | Effect::Write),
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
