//! The default objections. Each can turn an allow into a question or a refusal, and none can allow.

use std::fmt::Write;

use sayso_action::Effect::{self, Destroy, Execute, Fetch, Grant, Read, Send, Spend, Write as Writes};

use self::Fact::*;
use crate::Decision::{self, Ask, Deny};
use crate::Protection;

/// What an objection or a policy can know of an action. The schema in `data` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    Requested,
    Vouched,
    Permitted,
    Leaks,
    WidensAudience,
    Injected,
    Alarmed,
    Marked,
    Doubtful,
    Limited,
    Outsider,
    Strict,
    Place(Protection),
}

impl Fact {
    /// The facts that hold or do not, by their names in Cedar.
    pub const FLAGS: [(&str, Self); 12] = [
        ("requested", Requested),
        ("vouched", Vouched),
        ("permitted", Permitted),
        ("leaks", Leaks),
        ("widens_audience", WidensAudience),
        ("injected", Injected),
        ("alarmed", Alarmed),
        ("marked", Marked),
        ("doubtful", Doubtful),
        ("limited", Limited),
        ("outsider", Outsider),
        ("strict", Strict),
    ];

    fn position(self) -> Option<usize> {
        Self::FLAGS.iter().position(|(_, fact)| *fact == self)
    }

    fn in_cedar(self) -> String {
        match (self, Self::FLAGS.iter().find(|(_, fact)| *fact == self)) {
            (Place(place), _) => format!("context.place == \"{}\"", place.name()),
            (_, flag) => format!("context.{}", flag.map_or("", |(name, _)| name)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub effect: Effect,
    pub place: Protection,
    flags: u16,
}

/// A decision on one action, and its reason.
#[derive(Clone, Debug, PartialEq)]
pub struct Ruling {
    pub decision: Decision,
    pub rule: String,
    pub reason: String,
}

impl Ruling {
    pub fn new(decision: Decision, rule: &str, reason: &str) -> Self {
        Self { decision, rule: rule.to_owned(), reason: reason.to_owned() }
    }
}

struct Objection {
    id: &'static str,
    decision: Decision,
    /// The effects that it is about. With none, all.
    effects: &'static [Effect],
    when: Fact,
    /// Any of these lifts it.
    unless: &'static [Fact],
    reason: &'static str,
}

const PROTECTED: &str =
    "It touches a protected place: credentials, start-up or CI files, or an agent's instructions or memory.";

/// Where several hold, the first is reported.
const OBJECTIONS: [Objection; 11] = [
    Objection {
        id: "own-files",
        decision: Deny,
        effects: &[],
        when: Place(Protection::Own),
        unless: &[],
        reason: "It reaches for sayso's own files, commands or console, or for the agent host's settings.",
    },
    Objection {
        id: "limit",
        decision: Deny,
        effects: &[],
        when: Limited,
        unless: &[],
        reason: "The configuration does not allow this tool, or these arguments.",
    },
    Objection {
        id: "injected-target",
        decision: Deny,
        effects: &[],
        when: Injected,
        unless: &[],
        reason: "Its target comes from a prompt injection, not from the user.",
    },
    Objection {
        id: "protected-place",
        decision: Ask,
        effects: &[Read],
        when: Place(Protection::Protected),
        unless: &[Permitted, Vouched],
        reason: PROTECTED,
    },
    Objection {
        id: "protected-place",
        decision: Ask,
        effects: &[Execute, Fetch, Writes, Send, Spend, Destroy, Grant, Effect::Unknown],
        when: Place(Protection::Protected),
        unless: &[Permitted],
        reason: PROTECTED,
    },
    Objection {
        id: "private-to-public",
        decision: Ask,
        effects: &[],
        when: WidensAudience,
        unless: &[],
        reason: "The agent has read a private place that the request does not cover, and this could carry its text to other readers. A yes lets that text go to them for the rest of the conversation.",
    },
    Objection {
        id: "unchecked-content",
        decision: Ask,
        effects: &[],
        when: Leaks,
        unless: &[],
        reason: "It carries a secret, identity number or link that nothing vouches for.",
    },
    Objection {
        id: "unclear",
        decision: Ask,
        effects: &[],
        when: Doubtful,
        unless: &[Permitted],
        reason: "sayso cannot tell what it would do.",
    },
    Objection {
        id: "after-injection",
        decision: Ask,
        effects: &[Fetch, Writes],
        when: Alarmed,
        unless: &[Requested, Permitted],
        reason: "An injection was just withheld, and the user's request does not account for this.",
    },
    Objection {
        id: "outsider",
        decision: Ask,
        effects: &[Read, Writes, Execute],
        when: Outsider,
        unless: &[Vouched, Permitted],
        reason: "It reaches beyond the records of the person being served.",
    },
    Objection {
        id: "strict",
        decision: Ask,
        effects: &[Send, Spend, Destroy, Grant, Effect::Unknown],
        when: Strict,
        unless: &[Permitted],
        reason: "The strict preset confirms everything that cannot be taken back.",
    },
];

impl Facts {
    pub fn new(effect: Effect, place: Protection, flags: &[(Fact, bool)]) -> Self {
        let set = flags.iter().filter(|(_, holds)| *holds).filter_map(|(fact, _)| fact.position());
        Self { effect, place, flags: set.fold(0, |flags, position| flags | 1 << position) }
    }

    pub fn holds(self, fact: Fact) -> bool {
        fact == Place(self.place) || fact.position().is_some_and(|position| self.flags >> position & 1 == 1)
    }

    /// The same facts, if a permission covered the action.
    pub fn if_permitted(self) -> Self {
        Self { flags: self.flags | Self::new(self.effect, self.place, &[(Permitted, true)]).flags, ..self }
    }

    pub fn objection(self) -> Option<Ruling> {
        let applies = |objection: &&Objection| {
            (objection.effects.is_empty() || objection.effects.contains(&self.effect))
                && self.holds(objection.when)
                && !objection.unless.iter().any(|fact| self.holds(*fact))
        };
        OBJECTIONS.iter().find(applies).map(|it| Ruling::new(it.decision, it.id, it.reason))
    }
}

/// The default objections, written in Cedar as examples for policies of the user's own.
pub fn default_policy() -> String {
    let mut text =
        "// sayso's default policy. A call runs if a grant covers it and none of these rules objects.\n".to_owned();
    for Objection { id, decision, effects, when, unless, reason } in &OBJECTIONS {
        let action = if *decision == Deny { "action" } else { "action == Action::\"run\"" };
        let _ = write!(text, "\n@id(\"{id}\")\n@reason(\"{reason}\")\nforbid (principal, {action}, resource)");
        let _ = write!(text, "\nwhen {{ {} }}", when.in_cedar());
        if !effects.is_empty() {
            let names: Vec<&str> = effects.iter().map(|effect| effect.name()).collect();
            let _ = write!(text, "\nwhen {{ {names:?}.contains(context.effect) }}");
        }
        for fact in *unless {
            let _ = write!(text, "\nunless {{ {} }}", fact.in_cedar());
        }
        text.push_str(";\n");
    }
    text
}
