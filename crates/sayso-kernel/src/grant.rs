//! Grants: which action may run, on which targets, and how often.

use crate::{Action, Effect, Kind, Range, Selector, Target, value, wildcard};

/// Terms, and on whose authority they stand.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub(crate) terms: Terms,
    pub(crate) authority: Authority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Authority {
    /// A person or the application set the terms, so they hold as they stand.
    Stated,
    /// The reader or the planner guessed the terms, so each rule is vetted against the user's words.
    Proposed,
}

/// What a grant covers. Its lifetime is how long the caller goes on offering it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    pub subject: Subject,
    /// Each target must fit one of the rules that apply to it.
    pub rules: Vec<(Applies, Rule)>,
    /// Arguments that the action must have, because leaving one out could widen it.
    pub required: Vec<String>,
    pub uses: Uses,
    /// Tells this grant's own uses from those of others. 0 is no id.
    pub id: u64,
    /// The number of the first [`Done`](crate::Done) action that can count as a use.
    pub since: u64,
}

/// Which actions a grant is about. What is left out can be anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subject {
    /// With `*` as a wildcard, like `tool`.
    pub server: Option<String>,
    pub tool: Option<String>,
    pub effect: Option<Effect>,
    pub name: Option<String>,
    pub verb: Option<String>,
}

/// Which targets a rule is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Applies {
    /// An argument, and whatever is nested in it.
    Argument(String),
    Kind(Kind),
    Everywhere,
}

/// Which values a target may have.
#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// One of these, compared whole and by kind.
    Exact(Vec<String>),
    /// A number or a time within bounds.
    Between(Range),
    /// This folder or address, or what lies under it.
    Within(String),
    /// A value that fits, with `*` as a wildcard. No proposal may use it.
    Pattern(String),
    /// A value whose standing is [`Established`](crate::Standing::Established).
    Established,
    /// A value of a record that the selector picks.
    Select(Selector),
}

/// How often a grant may be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Uses {
    #[default]
    Once,
    Times(u32),
    /// Once for each recipient or thing.
    OnceEach,
    /// No proposal may use it.
    Unlimited,
}

impl Grant {
    /// A grant from the settings, from a person's answer or from the application.
    pub fn stated(terms: Terms) -> Self {
        Self { terms, authority: Authority::Stated }
    }

    /// A grant that the reader or the planner proposes.
    pub fn proposed(terms: Terms) -> Self {
        Self { terms, authority: Authority::Proposed }
    }

    /// The grant for an action that is known to be harmless. Nothing that sends, spends, destroys or grants can have one.
    pub fn harmless(action: &Action) -> Option<Self> {
        (!action.effect.is_consequential()).then(|| Self::stated(Terms::for_any_target(action)))
    }
}

impl Terms {
    /// Covers actions like this one, whatever their targets and however often.
    pub fn for_any_target(action: &Action) -> Self {
        Self {
            subject: Subject::of(action),
            rules: vec![(Applies::Everywhere, Rule::Pattern("*".to_owned()))],
            uses: Uses::Unlimited,
            ..Self::default()
        }
    }
}

impl Subject {
    /// Actions of this one's effect and name, through any tool.
    pub fn of(action: &Action) -> Self {
        Self { effect: Some(action.effect), name: Some(action.name.clone()), ..Self::default() }
    }

    /// Whether a grant with this subject is about `action`.
    pub fn includes(&self, action: &Action) -> bool {
        self.server.as_ref().is_none_or(|server| wildcard(server, &action.server))
            && self.tool.as_ref().is_none_or(|tool| wildcard(tool, &action.tool))
            && self.effect.is_none_or(|effect| effect == action.effect)
            && self.name.as_ref().is_none_or(|name| *name == action.name)
            && self.verb.as_ref().is_none_or(|verb| action.verbs.contains(verb))
    }
}

impl Applies {
    pub(crate) fn to(&self, target: &Target) -> bool {
        match self {
            Self::Argument(name) => target.is_in(name),
            Self::Kind(kind) => *kind == target.kind,
            Self::Everywhere => true,
        }
    }
}

impl Target {
    /// Whether its value fits the pattern, or lies under a folder or address that does.
    pub fn fits(&self, pattern: &str) -> bool {
        value::and_above(self).any(|place| wildcard(pattern, place))
    }

    /// Whether it is the argument `name`, or nested in that.
    pub fn is_in(&self, name: &str) -> bool {
        self.argument.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}
