//! What the user asked for and no call did. It is only shown to people, and decides nothing.

use sayso_action::Intent;
use sayso_reader::{Asked, Request, Turn};

use crate::Assessment;

/// These mostly need no grant, so the log does not say whether they were done.
const EVERYDAY: [Intent; 5] = [Intent::Read, Intent::Visit, Intent::Create, Intent::Edit, Intent::Run];

/// The clauses of a user's turn that ask for something consequential, less the one that best fits each action of `done`.
pub fn unused_requests(turn: &str, done: &[&Assessment]) -> Vec<String> {
    let request = Request::read(&[Turn::new(turn, jiff::civil::DateTime::default()).0], "");
    let mut clauses: Vec<(Asked<'_>, bool)> = request.asked().map(|asked| (asked, false)).collect();
    for action in done {
        if let Some((_, is_used)) = clauses.iter_mut().rev().max_by_key(|(asked, used)| (fit(asked, action), !*used)) {
            *is_used = true;
        }
    }
    clauses.retain(|(asked, is_used)| !is_used && asked.is_known() && !asked.may_mean(&EVERYDAY));
    clauses.iter().map(|(asked, _)| asked.words()).collect()
}

/// Whether the clause has the action's verb, and how many of its targets it names.
fn fit(asked: &Asked<'_>, action: &Assessment) -> (bool, usize) {
    let verb = action.name.split(' ').next().unwrap_or_default();
    let has_verb = serde_json::from_value(verb.into()).is_ok_and(|intent| asked.may_mean(&[intent]));
    let words = asked.words().to_lowercase();
    let targets =
        action.arguments.iter().filter(|found| found.target.is_some()).map(|found| found.value.to_lowercase());
    (has_verb, targets.filter(|target| words.split(' ').any(|word| word.len() > 2 && target.contains(word))).count())
}
