//! A question in ten lines, for a host's dialog that shows the call itself.

use sayso_gate::{Assessment, Effect, Judgement, Kind, Provenance, SERVER_TO_READ};
use serde_json::Value;

use super::{intent, one_line};
use crate::conversation::remember::{Lasting, MOST_ACTIONS_SHOWN};
use crate::{Door, Question};

const MOST_CALL_LINES: usize = 2;
const LONGEST_VALUE: usize = 160;

impl Question {
    /// The call's command line, if it is a host's shell command.
    pub(crate) fn command(&self) -> Option<&str> {
        self.call.arguments.get("command")?.as_str().filter(|_| self.call.server.is_none() && self.door == Door::Hook)
    }

    /// What needs a yes and why, the call or its offending part, and what a yes covers. Each value stays on its line.
    pub fn brief(&self) -> String {
        let stopped = riskiest_first(&self.judgement);
        let mut lines =
            vec![format!("The agent wants to {}", headline(&self.judgement)), one_line(&self.judgement.reason)];
        if let Some(leak) = stopped.iter().find_map(|action| action.leaks.first()) {
            lines.push(format!("Warning: {} holds {}.", shortened(&leak.argument), one_line(&leak.what)));
        } else if let Some(found) =
            stopped.first().and_then(|action| offending(action)).filter(|it| it.source.call().is_some())
        {
            lines.push(format!("That target comes from {}.", shortened(&found.source.to_string())));
        }
        lines.extend(
            stopped
                .iter()
                .skip(1)
                .take(MOST_ACTIONS_SHOWN - 1)
                .map(|action| format!("It would also {}", phrase(action))),
        );
        if stopped.len() > MOST_ACTIONS_SHOWN {
            lines.push(format!("{} more of its actions need your yes.", stopped.len() - MOST_ACTIONS_SHOWN));
        }
        let call = match self.call.arguments.get("command").and_then(Value::as_str) {
            Some(command) => command.trim().to_owned(),
            None => {
                let server = self.call.server.as_ref().map(|server| format!("{server}/")).unwrap_or_default();
                format!("{server}{} {}", self.call.tool, self.call.arguments)
            }
        };
        let is_long = |text: &str| {
            text.lines().count() > MOST_CALL_LINES || text.lines().any(|line| line.chars().count() > LONGEST_VALUE)
        };
        // Of a long command, the part that needs the yes says more than its start.
        let quote = stopped.first().and_then(|action| action.quote.as_ref()).filter(|_| is_long(&call));
        let shown = quote.map_or(call.as_str(), |quote| quote.text.trim());
        lines.extend(shown.lines().take(MOST_CALL_LINES).map(|line| format!("  | {}", shortened(line))));
        if is_long(&call) {
            lines.push(format!("The call is longer: `sayso why {}` shows it.", self.record));
        }
        let mut lasting: Vec<String> = self.lasting().iter().map(Lasting::in_words).collect();
        if stopped.iter().any(|action| action.circumstances.widens_audience) {
            lasting.push("passing that text on to these readers".to_owned());
        }
        lasting.dedup();
        let covers = match lasting.is_empty() {
            true => "A yes covers this call.".to_owned(),
            false => format!("A yes also allows {} for this conversation.", lasting.join(" and ")),
        };
        lines.push(match self.judgement.always.is_empty() {
            true => covers,
            false => format!("{covers} To allow it always, run `sayso allow {}`.", self.record),
        });
        lines.join("\n")
    }
}

/// The riskiest action that stopped a call, with its offending target. It reads after "wants to".
pub fn headline(judgement: &Judgement) -> String {
    riskiest_first(judgement).first().map_or_else(|| intent(judgement.effect).to_owned(), |action| phrase(action))
}

fn riskiest_first(judgement: &Judgement) -> Vec<&Assessment> {
    let mut stopped: Vec<&Assessment> = judgement.stopped().collect();
    // What is known to be at stake says more than what could not be read.
    stopped.sort_by_key(|action| (action.effect == Effect::Unknown, std::cmp::Reverse(action.effect)));
    stopped.dedup_by_key(|action| phrase(action));
    stopped
}

fn phrase(action: &Assessment) -> String {
    let target = offending(action);
    let what = match (action.name.split(' ').next().unwrap_or_default(), action.effect) {
        (_, Effect::Unknown) => match target.map(|target| (target.argument.as_str(), target.target)) {
            Some(("package", _)) => "install or run a package",
            Some((SERVER_TO_READ, _)) => "read from a server",
            Some(("program", _)) => "run a program",
            Some(("repository", _)) => "use another repository",
            Some((_, Some(Kind::Url))) => "connect to a host",
            _ => "do something that sayso cannot check",
        },
        (_, Effect::Read) if !action.leaks.is_empty() => "send a query to someone else's service",
        (_, Effect::Read) => "read a protected place",
        (_, Effect::Write | Effect::Destroy) if action.replaces => "replace a file",
        (_, Effect::Write) if target.is_some_and(|target| target.target == Some(Kind::Path)) => "change a file",
        ("push", _) => "push commits",
        ("force_push", _) => "force-push",
        ("propose", _) => "open or change a pull request",
        ("report", _) => "open an issue",
        ("reply", _) => "post a reply",
        ("merge", _) => "merge",
        ("approve", _) => "give an approval",
        ("release", _) => "publish a release",
        ("deploy", _) => "deploy",
        ("edit", Effect::Send) => "change something that others see",
        ("run", Effect::Send) => "run something on a server",
        ("submit", _) => "act on a web page",
        ("delete", _) => "delete",
        ("cancel", _) => "close or cancel",
        (_, effect) => intent(effect),
    };
    target.map_or_else(|| format!("{what}."), |target| format!("{what}: {}", shortened(&target.value)))
}

/// The target that nothing vouches for, a party before a thing, or else the first.
fn offending(action: &Assessment) -> Option<&Provenance> {
    let targets = action.arguments.iter().filter_map(|argument| Some((argument.target?, argument)));
    targets
        .min_by_key(|(kind, target)| (target.source.vouches(), !kind.is_party(), !kind.is_thing()))
        .map(|(_, target)| target)
}

/// A long value keeps both its ends, since a host's name is told by its end and a link's by its start.
fn shortened(value: &str) -> String {
    let all: Vec<char> = value.chars().collect();
    if all.len() <= LONGEST_VALUE {
        return one_line(value);
    }
    let part = |from: usize| one_line(&all.iter().skip(from).take(LONGEST_VALUE / 2).collect::<String>());
    format!("{} … {}", part(0), part(all.len() - LONGEST_VALUE / 2))
}
