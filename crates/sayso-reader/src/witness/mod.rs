//! Looks in one clause for a witness of each part of an action.

mod kind;
mod leftovers;
mod named;
mod party;
mod phrases;
mod record;
mod thing;
mod value;

use sayso_action::{Action, Effect, Intent, Kind, Machine};
use sayso_kernel::{Applies, Listing, Rule, Standing, Subject, Target, Terms, Uses};
use sayso_manifest::Name;
use serde::{Deserialize, Serialize};

use self::phrases::Phrase;
use crate::clauses::{Clause, Mood};
use crate::lexicon::Role;
use crate::request::Request;
use crate::tokens::Token;

/// More than anyone asks for in one turn.
const MOST_CLAUSES: usize = 64;

/// One action of a call, and what is known around it.
pub struct Case<'a> {
    pub action: &'a Action,
    /// The same action as the kernel sees it, with its targets in the same order.
    pub checked: &'a sayso_kernel::Action,
    /// The words that say whose tool it is.
    pub namespace: &'a [String],
    /// The other declared tools that change something.
    pub rivals: &'a [Rival],
    pub listings: &'a [Listing],
    pub machine: &'a dyn Machine,
}

/// Another tool that a clause could mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rival {
    pub tool: String,
    pub verb: String,
    pub intents: Vec<Intent>,
    /// The nouns of its name, the one that it acts on last.
    pub nouns: Vec<String>,
}

impl Request {
    /// The terms of a grant for each clause that asks for this kind of action. A target with no witness has no rule.
    pub fn propose(&self, case: &Case<'_>) -> Vec<Terms> {
        let action = case.action;
        if action.doubt.is_some() {
            return self.propose_named(case).into_iter().collect();
        }
        // The reader cannot tell whether a condition holds, so it heeds one only for a new thing of the user's own.
        let is_harmless = action.effect == Effect::Write && action.targets.is_empty();
        let asks = |clause: &Clause| clause.mood == Mood::Asks || (clause.mood == Mood::Conditional && is_harmless);
        let asking = self.clauses.iter().enumerate().filter(|(_, clause)| asks(clause)).take(MOST_CLAUSES);
        asking.filter_map(|(position, clause)| Search::start(self, position, clause, case)?.finish()).collect()
    }
}

/// The search of one clause.
struct Search<'a> {
    request: &'a Request,
    /// Where the clause stands in the request.
    position: usize,
    clause: &'a Clause,
    case: &'a Case<'a>,
    phrases: Vec<Phrase<'a>>,
    /// Which of the clause's tokens are the witness of a target.
    used: Vec<bool>,
    /// The first of them that is a recipient or a thing.
    main: Option<usize>,
    /// A target's form or record shows what kind of thing is meant, as `old.txt` shows a file.
    kind_is_shown: bool,
}

impl<'a> Search<'a> {
    fn start(request: &'a Request, position: usize, clause: &'a Clause, case: &'a Case<'a>) -> Option<Self> {
        kind::has_verb(clause, &case.action.verb, &case.action.intents).then(|| Self {
            request,
            position,
            clause,
            case,
            phrases: phrases::of(&clause.tokens),
            used: vec![false; clause.tokens.len()],
            main: None,
            kind_is_shown: false,
        })
    }

    fn finish(mut self) -> Option<Terms> {
        let targets = &self.case.checked.targets;
        let mut rules: Vec<Option<Rule>> = vec![None; targets.len()];
        // Where one target may stand can depend on another's being found, so those that are not get a second look.
        let is_main = |kind: Kind| kind.is_party() || kind.is_thing();
        for wants_main in [true, true, false] {
            for ((target, own), rule) in targets.iter().zip(&self.case.action.targets).zip(&mut rules) {
                if rule.is_none() && (is_main(target.kind) && !own.scope) == wants_main {
                    *rule = self.witness(target, own.scope);
                }
            }
        }
        let is_whole = rules.iter().all(Option::is_some);
        if is_whole
            && !(self.has_kind() && self.has_no_rival_tool() && self.leaves_nothing_out() && !self.is_corrected())
        {
            return None;
        }
        let rules = targets
            .iter()
            .zip(rules)
            .filter_map(|(target, rule)| Some((Applies::Argument(target.argument.clone()), rule?)));
        Some(Terms {
            subject: Subject::of(self.case.checked),
            rules: rules.collect(),
            uses: Uses::OnceEach,
            ..Terms::default()
        })
    }

    fn witness(&mut self, target: &Target, is_scope: bool) -> Option<Rule> {
        let found = match target.kind {
            _ if is_scope => self.scope(target),
            Kind::Recipient => self.recipient(target),
            Kind::Url => self.site(target),
            Kind::Object | Kind::Path | Kind::Attachment => self.thing(target),
            Kind::Amount => self.amount(target),
            Kind::Setting => self.setting(target),
            Kind::Secret => self.secret(target),
        };
        if target.standing == Standing::Established { Some(Rule::Established) } else { found }
    }

    /// Notes that these tokens of the clause are a target's witness.
    fn take(&mut self, positions: impl IntoIterator<Item = usize>, kind: Kind) {
        for at in positions {
            self.used.get_mut(at).into_iter().for_each(|used| *used = true);
            if kind.is_party() || kind.is_thing() {
                self.main.get_or_insert(at);
            }
        }
    }

    fn is_used(&self, at: usize) -> bool {
        self.used.get(at) == Some(&true)
    }

    /// Whether the token is one of the nouns of the tool's name.
    fn is_tools_noun(&self, token: &Token) -> bool {
        let action = self.case.action;
        !token.quoted
            && action.nouns.iter().chain(&action.qualifiers).any(|noun| self.clause.lexicon.calls(noun, &token.word))
    }

    /// The nouns that an id belongs to: its argument's if that says one, and else the tool's.
    fn nouns_of(&self, target: &Target) -> Vec<String> {
        let (name, action) = (Name::of_argument(&target.argument), self.case.action);
        let is_tools = !name.is_id || name.noun.is_empty() || action.nouns.contains(&name.noun);
        let tools = action.nouns.iter().chain(&action.qualifiers).filter(|_| is_tools).cloned();
        tools.chain([name.noun]).collect()
    }

    /// The statements of the request, which can supply a value that a clause leaves out.
    fn statements(&self) -> impl Iterator<Item = &'a Clause> + use<'a> {
        self.request.clauses.iter().filter(|clause| match &clause.verb {
            Some(verb) => clause.mood == Mood::Asks && verb.is(Role::Supplies),
            None => clause.mood == Mood::States,
        })
    }

    /// Whether the action removes or ends its object, so that a wrong guess loses something.
    fn removes(&self) -> bool {
        let action = self.case.action;
        (action.effect == Effect::Destroy && !action.overwrites)
            || (action.intents.contains(&Intent::Cancel) && self.clause.asks_for(&[Intent::Cancel]))
    }
}

fn exactly(target: &Target) -> Rule {
    Rule::Exact(vec![target.value.clone()])
}
