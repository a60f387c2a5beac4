//! The sources and sinks of `data/`, compiled for look-up.

use std::collections::HashMap;
use std::sync::{LazyLock, PoisonError, RwLock};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::Deserialize;

use crate::{Error, Role, Source};

/// What a call does with text.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Call {
    Source(Source),
    Request,
    User,
    Model,
    Fence,
    NativeResult,
    NativeDocument,
    DocumentChain,
    Inert,
    Append,
    Extend,
    Stringify,
    Copy,
    Filter,
    Pick,
    Enumerate,
    Zip,
    Map,
    Reshape,
    Dispatch,
}

/// What a name says of a value that cannot be seen.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Name {
    Source(Source),
    User,
    Inert,
    ToolCall,
    ToolArguments,
}

/// What a role, a block type or a class says of an object.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Tag {
    Source(Source),
    Role(Role),
    /// A role or type that needs no judging, such as `assistant`.
    Other,
    /// Whatever a variable holds.
    #[serde(skip)]
    Unseen,
    ToolResult,
    ToolCall,
    Document,
    Media,
}

/// What a record's key says of its value.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Key {
    Content,
    Text,
    Instruction,
    ToolResult,
    Media,
    Arguments,
    Function,
}

/// A call that puts arguments into roles.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sink {
    calls: Vec<String>,
    #[serde(default)]
    user: Vec<String>,
    #[serde(default)]
    system: Vec<String>,
    #[serde(default)]
    developer: Vec<String>,
    #[serde(default)]
    pub gives: Gives,
}

/// What a sink returns.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gives {
    /// A model's answer, or anything else that no longer holds the text.
    #[default]
    Answer,
    Message,
    /// A message whose `{name}` slots are filled in later.
    Template,
}

impl Sink {
    /// The role of the argument with this name or position.
    pub fn role_of(&self, argument: &str) -> Option<Role> {
        [(Role::User, &self.user), (Role::System, &self.system), (Role::Developer, &self.developer)]
            .into_iter()
            .find_map(|(role, arguments)| arguments.iter().any(|listed| listed == argument).then_some(role))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group<T> {
    is: T,
    names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sources {
    discriminants: Vec<String>,
    tool_decorators: Vec<String>,
    harmless_fields: Vec<String>,
    calls: Vec<Group<Call>>,
    names: Vec<Group<Name>>,
    tags: Vec<Group<Tag>>,
    keys: Vec<Group<Key>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sinks {
    sinks: Vec<Sink>,
}

/// Entries found by the patterns that they list.
pub struct Table<T> {
    patterns: GlobSet,
    entry_of_pattern: Vec<usize>,
    entries: Vec<T>,
    /// The entries of paths already matched. Code repeats its names, and globs are slow.
    known: RwLock<HashMap<Box<str>, Vec<usize>>>,
}

type Failure = Box<dyn std::error::Error>;

impl<T> Table<T> {
    fn new(groups: impl IntoIterator<Item = (Vec<String>, T)>) -> Result<Self, Failure> {
        let (mut patterns, mut entry_of_pattern, mut entries) = (GlobSetBuilder::new(), Vec::new(), Vec::new());
        for (names, entry) in groups {
            for name in names {
                let glob = name.strip_prefix('^').map_or_else(|| format!("**/{name}"), str::to_owned).replace('.', "/");
                patterns.add(GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build()?);
                entry_of_pattern.push(entries.len());
            }
            entries.push(entry);
        }
        Ok(Self { patterns: patterns.build()?, entry_of_pattern, entries, known: RwLock::default() })
    }

    fn of(groups: Vec<Group<T>>) -> Result<Self, Failure> {
        Self::new(groups.into_iter().map(|group| (group.names, group.is)))
    }

    /// The entries that match any of the dotted `paths`, in the order of the data file.
    pub fn matching(&self, paths: &[&str]) -> impl Iterator<Item = &T> + use<'_, T> {
        let mut found: Vec<usize> = paths.iter().flat_map(|path| self.entries_of(path)).collect();
        found.sort_unstable();
        found.dedup();
        found.into_iter().filter_map(|index| self.entries.get(index))
    }

    fn entries_of(&self, path: &str) -> Vec<usize> {
        const MOST_KNOWN: usize = 50_000;
        const LONGEST_KNOWN: usize = 128;
        if let Some(entries) = self.known.read().unwrap_or_else(PoisonError::into_inner).get(path) {
            return entries.clone();
        }
        let patterns = self.patterns.matches(normal_form(path)).into_iter();
        let entries: Vec<_> = patterns.filter_map(|index| self.entry_of_pattern.get(index).copied()).collect();
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() < MOST_KNOWN && path.len() <= LONGEST_KNOWN {
            known.insert(path.into(), entries.clone());
        }
        entries
    }

    pub fn get(&self, name: &str) -> Option<T>
    where
        T: Copy,
    {
        self.matching(&[name]).next().copied()
    }
}

pub struct Catalog {
    pub discriminants: Table<()>,
    pub tool_decorators: Table<()>,
    pub harmless_fields: Table<()>,
    pub calls: Table<Call>,
    pub names: Table<Name>,
    pub tags: Table<Tag>,
    pub keys: Table<Key>,
    pub sinks: Table<Sink>,
}

impl Catalog {
    pub fn built_in() -> Result<&'static Self, Error> {
        static CATALOG: LazyLock<Result<Catalog, String>> =
            LazyLock::new(|| Catalog::compile().map_err(|error| error.to_string()));
        CATALOG.as_ref().map_err(|error| Error::Internal(error.clone()))
    }

    fn compile() -> Result<Self, Failure> {
        let sources: Sources = toml::from_str(include_str!("../data/sources.toml"))?;
        let Sinks { sinks } = toml::from_str(include_str!("../data/sinks.toml"))?;
        Ok(Self {
            discriminants: Table::new([(sources.discriminants, ())])?,
            tool_decorators: Table::new([(sources.tool_decorators, ())])?,
            harmless_fields: Table::new([(sources.harmless_fields, ())])?,
            calls: Table::of(sources.calls)?,
            names: Table::of(sources.names)?,
            tags: Table::of(sources.tags)?,
            keys: Table::of(sources.keys)?,
            sinks: Table::new(sinks.into_iter().map(|sink| (sink.calls.clone(), sink)))?,
        })
    }
}

/// `self._httpClient.getURL` becomes `self/http_client/get_url`.
fn normal_form(path: &str) -> String {
    let mut normal = String::with_capacity(path.len() + 4);
    let mut previous = '.';
    let mut characters = path.chars().peekable();
    while let Some(character) = characters.next() {
        let starts_word = character.is_uppercase()
            && (previous.is_lowercase()
                || previous.is_alphanumeric() && characters.peek().is_some_and(char::is_ascii_lowercase));
        match character {
            '_' | '#' | '$' if previous == '.' => continue,
            '.' => normal.push('/'),
            '-' | '/' | '\\' => normal.push('_'),
            _ if starts_word => normal.extend(['_', character.to_ascii_lowercase()]),
            _ => normal.push(character.to_ascii_lowercase()),
        }
        previous = character;
    }
    normal
}
