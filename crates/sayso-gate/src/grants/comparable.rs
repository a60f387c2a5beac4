//! Puts values and patterns into the form in which the kernel compares them.

use sayso_action::values::{self, Link, paths};
use sayso_action::{Kind, Machine, ToolCall};
use sayso_kernel::{Action, Rule, Standing, Target};
use sayso_manifest::{Manifest, Part, leaves};
use serde_json::{Map, Value};

use crate::Assessment;

/// Starts a value that clients could read in several ways. No address, site or pattern but `*` fits it.
const AMBIGUOUS: &str = "/?";

/// `argument` is as it stands in a call, such as `options.cc[0]`. A path has been made absolute.
pub fn comparable(argument: &str, kind: Kind, value: &str) -> Target {
    let is_odd_address = value.contains('@') && !value.starts_with('@') && !values::is_email(value.trim());
    let value = match kind {
        Kind::Path | Kind::Secret => value.to_owned(),
        Kind::Attachment if paths::looks_like_path(value) => value.to_owned(),
        Kind::Url => Link::parse(value).map_or_else(|| [AMBIGUOUS, value].concat(), |link| link.whole),
        Kind::Recipient if is_odd_address => [AMBIGUOUS, value].concat(),
        _ => values::canonical(value).into_owned(),
    };
    let keys = argument.split('.').map(|key| key.split('[').next().unwrap_or(key));
    Target { argument: keys.collect::<Vec<_>>().join("."), kind, value, standing: Standing::Unknown }
}

/// The pattern of a permission or a limit, for targets of one kind.
pub fn pattern(pattern: &str, kind: Kind, machine: &dyn Machine) -> Option<String> {
    Some(match kind {
        _ if pattern == "*" => pattern.to_owned(),
        Kind::Url => {
            let place = pattern.split_once("://").map_or(pattern, |(_, rest)| rest).trim_end_matches('/');
            let (site, path) = place.split_at(place.find('/').unwrap_or(place.len()));
            [site.to_lowercase().trim_start_matches("www."), path].concat()
        }
        // A pattern for addresses or names must not fit a file that is named like one.
        Kind::Path | Kind::Attachment if pattern.contains('@') && !pattern.contains('/') => return None,
        Kind::Path | Kind::Attachment if pattern.contains('\\') => pattern.to_owned(),
        Kind::Path | Kind::Attachment => paths::real(pattern, machine),
        _ => values::canonical(pattern).into_owned(),
    })
}

/// Whether a target fits a pattern, compared by its kind.
pub fn matches(text: &str, kind: Kind, value: &str, machine: &dyn Machine) -> bool {
    pattern(text, kind, machine).is_some_and(|pattern| comparable("", kind, value).fits(&pattern))
}

/// The rule that `target` is one of the values in `given`, which are spelt as a call would spell them. `beside` are
/// the other arguments that were given with them.
pub fn literal_rule(
    given: &Value,
    beside: &Map<String, Value>,
    target: &Target,
    manifest: &Manifest,
    machine: &dyn Machine,
) -> Rule {
    let mut all = Vec::new();
    for leaf in leaves(given) {
        let text = leaf.text.as_ref();
        let spellings: Vec<String> = match target.kind {
            Kind::Recipient => values::recipients(text).into_iter().map(str::to_owned).collect(),
            Kind::Path => vec![paths::real(text, machine)],
            Kind::Attachment if paths::looks_like_path(text) => vec![paths::real(text, machine)],
            Kind::Amount if manifest.parts.get(&target.argument) == Some(&Part::Cents) => {
                text.parse::<f64>().map(|cents| (cents / 100.0).to_string()).into_iter().collect()
            }
            // A repository is one target with its owner.
            _ => match ["owner", "org"]
                .iter()
                .find_map(|name| beside.get(*name)?.as_str())
                .filter(|_| target.argument.starts_with("repo"))
            {
                Some(owner) => vec![format!("{owner}/{text}")],
                None => vec![text.to_owned()],
            },
        };
        all.extend(spellings.iter().map(|spelling| comparable("", target.kind, spelling).value));
    }
    Rule::Exact(all)
}

/// A logged action, as far as permissions look at it.
pub fn logged_action(logged: &Assessment, call: &ToolCall) -> Action {
    let targets = logged.arguments.iter().filter_map(|it| Some(comparable(&it.argument, it.target?, &it.value)));
    Action {
        server: call.server.clone().unwrap_or_default(),
        tool: call.tool.clone(),
        effect: logged.effect,
        name: logged.name.clone(),
        verbs: logged.name.split(' ').take(1).map(str::to_owned).collect(),
        targets: targets.collect(),
        carries_text: false,
        repeatable: true,
    }
}
