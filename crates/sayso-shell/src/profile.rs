//! The command profiles of `data/commands`, whose README says how to write one.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use sayso_action::{Effect, Intent, values};
use sayso_manifest::VOCABULARY;
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::programs::Handler;
use super::text::{is_listed, matches};

// `TEXT`, and in `PLACES` where each program's name and profile stand in it, sorted by name.
include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

/// What a program does, or one of its subcommands.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub does: Option<Does>,
    /// What a `send` acts on. The request must then speak of that, unless its verb leaves no doubt.
    pub noun: Option<String>,
    /// Why it asks.
    pub why: Option<String>,
    /// The last one stands for all further operands.
    pub operands: Option<Vec<Role>>,
    /// The role of the final operand, if there are several.
    pub last: Option<Role>,
    /// Options that take a value.
    pub options: BTreeMap<Role, String>,
    /// Options that take none, or only after `=`. `*` stands for any text.
    pub switches: String,
    /// By default they pass for what `does = "run"`, and otherwise ask.
    other_options: Option<OtherOptions>,
    /// `-abc` is one option, not three.
    pub single_dash: bool,
    pub prints: Option<Prints>,
    pub handler: Option<Handler>,
    /// Files of the project that tell it what to run or install.
    pub project_files: String,
    /// What changes if one of some options is given.
    with: toml::Table,
    /// Subcommands. The first that matches counts.
    sub: Arc<toml::Table>,
}

/// What becomes of an option that is not listed.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OtherOptions {
    Ask,
    Pass,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Does {
    /// Nothing beyond what the roles of its arguments say.
    Read,
    /// It runs the project's code or works on its files.
    Run,
    /// It acts on a service, which one of these intents asks for.
    Act(Effect, Vec<Intent>),
    Ask,
    /// It prints a credential.
    Reveal,
    Tamper,
}

impl TryFrom<String> for Does {
    type Error = serde::de::value::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (first, intents) = text.split_once(' ').unwrap_or((&text, ""));
        let intents = intents.split_whitespace().map(|intent| Intent::deserialize(intent.into_deserializer()));
        Ok(match first {
            "read" => Self::Read,
            "run" => Self::Run,
            "ask" => Self::Ask,
            "reveal" => Self::Reveal,
            "tamper" => Self::Tamper,
            effect => Self::Act(Effect::deserialize(effect.into_deserializer())?, intents.collect::<Result<_, _>>()?),
        })
    }
}

/// What an operand, or an option's value, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Text,
    /// Anything: a URL, a command, or a path outside the project in it is reported.
    Any,
    Read,
    /// A file, or a folder that is read with all below it.
    Tree,
    Write,
    Edit,
    /// A file that is emptied.
    Empty,
    /// A folder that is made, unless it is there.
    NewFolder,
    /// A folder that files are put into.
    Fill,
    Remove,
    /// The folder that the command works in.
    Folder,
    Diff,
    /// With the operands after it, another command.
    Command,
    /// With the operands after it, a program of the project's environment or a Python file.
    Runnable,
    /// With the operands after it, a line of shell.
    Shell,
    /// A line of shell by itself.
    Line,
    /// As `any`, but it is run if it is a source file.
    Source,
    /// `scripts.NAME=COMMAND`
    PackageField,
    /// With the operands after it, a file that is run.
    Script,
    /// With the operands after it, a Python module that is run.
    Module,
    /// Code in a language other than shell.
    Code,
    Sql,
    /// A task of the project, whose name may show that it deploys or publishes.
    Task,
    Package,
    /// With the operands after it, a package that is fetched and run.
    Tool,
    Manifest,
    /// A host or URL that the user must have named.
    Host,
    /// A repository, which is the project's or else a target.
    Repository,
    /// A target of the action.
    Object,
    /// Where the action happens, which the user may name in any clause.
    Scope,
    /// What the action sends.
    Content,
    ContentFile,
    /// `NAME=VALUE`, for a container's environment.
    SentVariable,
    /// A version of a language or of its package manager.
    Version,
    /// With all after it, a command that the handler reads.
    Rest,
    Ask,
}

/// What a program's output is, where that is narrower than "anything".
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prints {
    Nothing,
    /// A number, hash, time or version.
    Number,
    /// A number, and the names of the files that it is given.
    Count,
    /// Something of the user's own configuration.
    Setting,
    /// The environment, secrets included.
    Environment,
    /// Names of files below its operands.
    Paths,
    /// Some of the lines that it is given.
    Lines,
}

/// The profile of the program called `name`. Only that one is parsed, since hooks start cold, and only once.
pub fn find(name: &str) -> Option<Profile> {
    static PARSED: [OnceLock<Option<Box<Profile>>>; PLACES.len()] = [const { OnceLock::new() }; PLACES.len()];
    let place = PLACES.binary_search_by_key(&name, |[own, _]| text_at(*own)).ok()?;
    let text = text_at(PLACES.get(place)?[1]);
    PARSED.get(place)?.get_or_init(|| parse(text).ok().map(Box::new)).as_deref().cloned()
}

fn text_at((start, end): (usize, usize)) -> &'static str {
    TEXT.get(start..end).unwrap_or_default()
}

fn parse(profile: &str) -> Result<Profile, toml::de::Error> {
    Profile::deserialize(toml::de::ValueDeserializer::parse(profile)?)
}

impl Profile {
    pub fn asking(why: &str) -> Self {
        Self { does: Some(Does::Ask), why: Some(why.to_owned()), ..Self::default() }
    }

    /// For a program of the project's own, or one that nothing is known of.
    pub fn general() -> Self {
        Self { single_dash: true, options: [(Role::Edit, "-o --output".to_owned())].into(), ..Self::default() }
    }

    /// Only what says how options are spelt.
    pub fn without_parts(&self) -> Self {
        Self {
            options: self.options.clone(),
            switches: self.switches.clone(),
            single_dash: self.single_dash,
            other_options: Some(self.other_options()),
            ..Self::default()
        }
    }

    pub fn other_options(&self) -> OtherOptions {
        let is_runner = matches!(self.does, Some(Does::Run) | None);
        self.other_options.unwrap_or(if is_runner { OtherOptions::Pass } else { OtherOptions::Ask })
    }

    pub fn has_subcommands(&self) -> bool {
        !self.sub.is_empty()
    }

    /// The subcommand that `operands` start with, and how many of them name it.
    pub fn subcommand(&self, operands: &[String]) -> Option<(Self, usize)> {
        self.sub.iter().find_map(|(pattern, profile)| {
            let length = length_of(&pattern.split(' ').collect::<Vec<_>>(), operands)?;
            let part = Self::part(profile)?;
            // `stop list` stops something that is called "list".
            let hides_verb = pattern.starts_with(['*', '.'])
                && part.does == Some(Does::Read)
                && operands.iter().take(length.saturating_sub(1)).any(|word| destroys(word));
            (!hides_verb).then_some((part, length))
        })
    }

    /// What the first of the `given` options changes.
    pub fn variant(&self, given: impl Fn(&str) -> bool) -> Option<Self> {
        Self::part(self.with.iter().find(|(options, _)| given(options))?.1)
    }

    /// The options that choose a variant.
    pub fn variant_options(&self) -> impl Iterator<Item = &str> {
        self.with.keys().map(String::as_str)
    }

    /// A string is short for `{ does = "…" }`.
    fn part(value: &toml::Value) -> Option<Self> {
        match value.as_str() {
            Some(does) => Some(Self { does: Some(does.to_owned().try_into().ok()?), ..Self::default() }),
            None => value.clone().try_into().ok(),
        }
    }

    /// Options add up. What `part` does replaces what this does, with the roles of its operands.
    pub fn refine(&mut self, part: Self) {
        for list in self.options.values_mut() {
            let is_redefined =
                |option: &&str| part.options.values().chain([&part.switches]).any(|own| is_listed(own, option));
            *list = list.split_whitespace().filter(|option| !is_redefined(option)).collect::<Vec<_>>().join(" ");
        }
        for (role, list) in part.options {
            *self.options.entry(role).or_default() += &format!(" {list}");
        }
        self.switches += &format!(" {}", part.switches);
        if part.does.is_some() || part.operands.is_some() {
            (self.operands, self.last) = (part.operands, part.last);
        }
        self.does = part.does.or(self.does.take());
        self.noun = part.noun.or(self.noun.take());
        self.why = part.why.or(self.why.take());
        self.prints = part.prints.or(self.prints);
        self.handler = part.handler.or(self.handler);
        if !part.project_files.is_empty() {
            self.project_files = part.project_files;
        }
        self.other_options = part.other_options.or(self.other_options);
        self.single_dash |= part.single_dash;
        self.with = part.with.into_iter().chain(std::mem::take(&mut self.with)).fold(
            toml::Table::new(),
            |mut all, (key, value)| {
                all.entry(key).or_insert(value);
                all
            },
        );
    }

    pub fn role_of_operand(&self, index: usize) -> Role {
        let usual = match self.does {
            Some(Does::Run) | None => Role::Any,
            Some(Does::Act(Effect::Destroy | Effect::Grant | Effect::Spend, _)) => Role::Object,
            _ => Role::Text,
        };
        self.operands.as_ref().and_then(|roles| roles.get(index).or(roles.last())).copied().unwrap_or(usual)
    }
}

fn destroys(word: &str) -> bool {
    values::words(word).filter_map(|word| VOCABULARY.verb(word)).any(|meaning| meaning.effect == Effect::Destroy)
}

/// In a pattern, `a|b` is either word, `a?` may be left out, `*` is any text within a word, and `..` is up to three words and `$` is the end.
fn length_of(pattern: &[&str], operands: &[String]) -> Option<usize> {
    match pattern {
        [] => Some(0),
        ["$"] => operands.is_empty().then_some(0),
        ["..", rest @ ..] => (0..=3).find_map(|skipped| Some(skipped + length_of(rest, operands.get(skipped..)?)?)),
        [word, rest @ ..] if let Some(word) = word.strip_suffix('?') => {
            length_of(&[&[word], rest].concat(), operands).or_else(|| length_of(rest, operands))
        }
        [word, rest @ ..] => {
            let (first, others) = operands.split_first()?;
            word.split('|').any(|choice| matches(choice, first)).then(|| Some(1 + length_of(rest, others)?))?
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_parts(name: &str, profile: &Profile) {
        for (key, part) in profile.sub.iter().chain(&profile.with) {
            check_parts(name, &Profile::part(part).unwrap_or_else(|| panic!("{name}: {key}")));
        }
    }

    #[test]
    fn every_profile_parses() {
        for [name, profile] in PLACES.map(|places| places.map(text_at)) {
            check_parts(name, &parse(profile).unwrap_or_else(|error| panic!("{name}: {error}")));
            assert!(find(name).is_some(), "{name}");
        }
    }
}
