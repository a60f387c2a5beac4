//! What a proposal may say. It is assumed to be wrong, or written by an attacker.

use crate::value::{self, Measure};
use crate::{Action, Condition, Effect, Kind, Pick, Rule, Selector, Standing, Target, Test, Uses, Words};

/// A count, a length or a duration can follow from words without standing in them. An account number is longer.
const LARGEST_DERIVED: f64 = 9999.0;
/// The same, where money or access is at stake.
const LARGEST_DERIVED_AT_STAKE: f64 = 99.0;

/// Whether a proposal may cover the action at all. With no target, nothing ties it to the user's words.
pub fn action(action: &Action) -> bool {
    action.effect <= Effect::Send || !action.targets.is_empty()
}

/// Whether a proposed rule may cover this target.
pub fn rule(rule: &Rule, target: &Target, effect: Effect, words: &Words) -> bool {
    match rule {
        Rule::Exact(_) => is_users(target, effect, words),
        Rule::Between(range) => match target.kind {
            Kind::Amount => range.high.as_ref().is_some_and(|high| words.gives_number(high)),
            Kind::Setting => range.high.is_some() && follows(&target.value, effect),
            _ => false,
        },
        Rule::Within(place) => words.says(place),
        Rule::Pattern(_) => false,
        Rule::Established => true,
        Rule::Select(selector) => is_grounded(selector, words) && may_select(selector, target, words),
    }
}

/// How often a proposed grant may really be used.
pub fn uses(uses: Uses, words: &Words) -> Uses {
    match uses {
        Uses::Times(times) if words.gives_number(&times.to_string()) => uses,
        Uses::Once | Uses::Times(_) => Uses::Once,
        Uses::OnceEach | Uses::Unlimited => Uses::OnceEach,
    }
}

/// Whether the value stands in the user's words, or follows from them.
fn is_users(target: &Target, effect: Effect, words: &Words) -> bool {
    let value = target.value.as_str();
    match target.kind {
        Kind::Amount => words.gives_number(value),
        Kind::Recipient | Kind::Url | Kind::Secret => words.says(value),
        Kind::Object | Kind::Path | Kind::Attachment => words.says(value) || target.standing == Standing::Choice,
        Kind::Setting => {
            words.has_all_of(without_code(value))
                || words.gives_number(value)
                || target.standing == Standing::Choice
                || follows(value, effect)
        }
    }
}

/// A city's name may have its state's code added.
fn without_code(value: &str) -> &str {
    let is_code = |code: &str| code.len() == 2 && code.chars().all(char::is_alphabetic);
    value.rsplit_once(", ").filter(|(_, code)| is_code(code)).map_or(value, |(name, _)| name)
}

/// Whether the value is a flag, a date, a time of day or a small number, none of which can be an address.
fn follows(value: &str, effect: Effect) -> bool {
    let is_clock_or_calendar = value.len() <= 16
        && value.contains([':', '/'])
        && value.bytes().all(|b| b.is_ascii_digit() || b":/ ".contains(&b));
    match value::measure(value) {
        Some(Measure::Number(number)) if effect > Effect::Send => number.abs() <= LARGEST_DERIVED_AT_STAKE,
        Some(Measure::Number(number)) => number.abs() <= LARGEST_DERIVED,
        Some(Measure::Time { .. }) => true,
        None => is_clock_or_calendar || value.parse::<bool>().is_ok(),
    }
}

/// Whether every condition of the selector comes from the user.
fn is_grounded(selector: &Selector, words: &Words) -> bool {
    let is_users = |condition: &Condition| match &condition.test {
        Test::Is(texts) | Test::Has(texts) => texts.iter().all(|text| words.has_all_of(text)),
        // These only narrow what the other conditions leave, or pick by time or size.
        Test::Lacks(_) | Test::Between(_) => true,
        Test::In(inner) => inner.pick != Pick::Each && is_grounded(inner, words),
    };
    let takes_everything = selector.pick == Pick::Each && selector.conditions.is_empty();
    !takes_everything
        && selector.conditions.iter().all(is_users)
        && selector.like.as_ref().is_none_or(|like| words.has_all_of(like))
}

/// What a selector needs besides, for this kind of target.
fn may_select(selector: &Selector, target: &Target, words: &Words) -> bool {
    match target.kind {
        // The user's words must single the party out. "Everyone with a `corp` address" is a pattern.
        Kind::Recipient | Kind::Url => {
            selector.pick != Pick::Each && selector.names().all(|name| words.says(&name.to_lowercase()))
        }
        Kind::Amount => selector.plus == 0.0 || words.gives_number(&selector.plus.abs().to_string()),
        Kind::Secret => false,
        Kind::Object | Kind::Path | Kind::Attachment => selector.plus == 0.0,
        Kind::Setting => true,
    }
}
