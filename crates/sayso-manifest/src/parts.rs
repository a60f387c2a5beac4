//! The part that a value plays where no manifest states it. In a change, whatever is not known to be prose is a target.

use sayso_action::values::{self, paths};
use sayso_action::{Effect, Intent};

use crate::shape::Shape;
use crate::{Leaf, Manifest, Part, VOCABULARY};

pub fn part(leaf: &Leaf<'_>, shape: &Shape<'_>, manifest: &Manifest) -> Part {
    match (leaf.flag, shape.effect) {
        (Some(_), Effect::Read | Effect::Fetch | Effect::Execute) => Part::Ignored,
        (None, Effect::Read | Effect::Fetch) => part_of_read(leaf),
        (Some(flag), _) => part_of_flag(leaf, flag, shape),
        (None, _) => part_of_change(leaf, shape, manifest),
    }
}

fn part_of_read(leaf: &Leaf<'_>) -> Part {
    let (name, shown) = (leaf.name(), leaf.shown_part());
    match leaf.named_part() {
        Some(Part::Path) if VOCABULARY.argument_names.outputs.any(&name.words) => Part::Output,
        Some(Part::Path) => shown.unwrap_or(Part::Path),
        Some(Part::Url) if leaf.text.starts_with("file:") => Part::Path,
        Some(Part::Url) => Part::Url,
        Some(Part::Content | Part::Recipient) => Part::Content,
        _ if shown == Some(Part::Url) => Part::Url,
        None if shown.is_none() && is_path(&leaf.text) => Part::Path,
        _ => Part::Content,
    }
}

fn is_path(text: &str) -> bool {
    paths::looks_like_path(text) && !text.contains(' ') && text.contains(char::is_alphabetic)
}

/// A flag is a target unless it changes nothing that lasts, makes the action do less, or is off in a new thing.
fn part_of_flag(leaf: &Leaf<'_>, flag: bool, shape: &Shape<'_>) -> Part {
    let (names, words) = (&VOCABULARY.argument_names, &leaf.name().words);
    let is_courtesy = words.iter().all(|word| names.courtesies.has(word));
    let narrows = names.narrowing.any(words);
    let is_final =
        shape.effect == Effect::Destroy || shape.intents.iter().any(|it| matches!(it, Intent::Merge | Intent::Deploy));
    let matters = if flag { !narrows } else { narrows || shape.edits() || (is_final && !names.widening.any(words)) };
    if matters && !is_courtesy { Part::Setting } else { Part::Ignored }
}

fn part_of_change(leaf: &Leaf<'_>, shape: &Shape<'_>, manifest: &Manifest) -> Part {
    let (names, name) = (&VOCABULARY.argument_names, leaf.name());
    let is_own_kind = name.noun == manifest.noun || (name.noun.is_empty() && !name.words.is_empty());
    let makes = matches!(shape.effect, Effect::Write | Effect::Send) && !shape.edits() && makes_something(shape);
    let deletes = shape.effect == Effect::Destroy && !shape.edits();
    let buys = shape.effect == Effect::Unknown || shape.intents.first() == Some(&Intent::Buy);
    let is_count = name.words.first().is_some_and(|first| names.counts.has(first)) && name.words.len() > 1;
    match (leaf.named_part(), leaf.shown_part()) {
        (Some(Part::Url), _) if leaf.text.starts_with("file:") => Part::Path,
        (Some(Part::Path), Some(shown)) => shown,
        // On a page these only say where to click. Anywhere else, a `ref` or a `selector` picks what is changed.
        (Some(Part::Ignored), shown) if !manifest.on_page => shown.unwrap_or(Part::Object),
        // What is downloaded is only read.
        (Some(Part::Object) | None, None) if name.is_id && VOCABULARY.kinds.downloads.has(&shape.verb) => Part::Content,
        // The `destination` of a ride and the `to` of a ticket are places.
        (Some(Part::Path | Part::Recipient), None)
            if buys && names.directions.any(&name.words) && !is_path(&leaf.text) =>
        {
            Part::Setting
        }
        (Some(Part::Path), None) if shape.effect == Effect::Spend && !is_path(&leaf.text) => Part::Recipient,
        // The `customer_id` of `delete_customer` is what is acted on, and receives nothing.
        (Some(Part::Recipient | Part::Scope), None) if is_own_kind && (deletes || shape.edits()) => Part::Object,
        (Some(Part::Scope), _) if names.own_scopes.has(&leaf.text) => Part::Ignored,
        (Some(Part::Content), _) if deletes && !names.remarks.has(&name.noun) => Part::Object,
        // A note to a seller can change the order, and a key inside `body` is prose only in something new.
        (Some(Part::Content), _) if buys || (name.part().is_none() && !makes) => Part::Setting,
        (Some(Part::Setting) | None, None)
            if !shape.edits() && names.narrowest.has(&leaf.text.to_lowercase()) && !name.is_id && !is_own_kind =>
        {
            Part::Ignored
        }
        (Some(part), _) => part,
        (None, _) if sayso_secrets::is_secret_name(&name.words.join("_")) => Part::Secret,
        (None, Some(shown)) => shown,
        // It chose the verb, which the request must have.
        (None, None) if names.actions.has(&name.noun) && leaf.text.eq_ignore_ascii_case(&shape.verb) => Part::Ignored,
        (None, None) if is_count => Part::Setting,
        (None, None) if name.is_id => Part::Object,
        (None, None)
            if makes
                && (is_own_kind
                    && name.words.last().is_some_and(|last| names.titles.has(last))
                    && shape.effect == Effect::Write) =>
        {
            Part::Content
        }
        (None, None) if makes && names.details.has(&name.noun) => Part::Content,
        (None, None) if makes && names.cells.has(&name.noun) && shape.effect == Effect::Write => Part::Content,
        (None, None) if makes && names.venues.has(&name.noun) && VOCABULARY.kinds.cancelled.has(&manifest.noun) => {
            Part::Content
        }
        (None, None) if shape.effect == Effect::Write && is_path(&leaf.text) => Part::Path,
        (None, None) if names.changing.any(&name.words) => Part::Setting,
        (None, None) if deletes || (is_own_kind && !makes) => Part::Object,
        (None, None) => Part::Setting,
    }
}

/// Whether the action makes a new thing or message, whose dates and labels harm nothing that was there.
fn makes_something(shape: &Shape<'_>) -> bool {
    use Intent::{Create, Propose, Reply, Report, Schedule, Send};
    shape.intents.iter().any(|intent| matches!(intent, Create | Schedule | Send | Reply | Report | Propose))
}

/// What only shows once every value has its part.
pub fn adjust(shape: &mut Shape<'_>) {
    let names = &VOCABULARY.argument_names;
    let has = |shape: &Shape<'_>, wanted: Part| shape.leaves.iter().any(|(_, part)| *part == wanted);
    let picks_one = has(shape, Part::Object) || has(shape, Part::Path);
    let places_in_thread =
        shape.effect == Effect::Send && has(shape, Part::Recipient) && !shape.intents.contains(&Intent::Attach);
    let (edits, is_message) = (shape.edits(), has(shape, Part::Content));
    for (leaf, part) in &mut shape.leaves {
        let name = leaf.name();
        match *part {
            // An edit that has no id or path finds its object by its title.
            Part::Content if edits && !picks_one && leaf.keys.len() == 1 && names.titles.has(&name.noun) => {
                *part = Part::Object
            }
            // Beside its recipient, a reply's thread only says where it is shown.
            Part::Object if places_in_thread && is_message && names.threads.any(&name.words) => *part = Part::Content,
            _ => {}
        }
    }
}

/// The addresses that a text smuggles in as headers: on a further line of a subject, or at the top of a body.
pub fn smuggled<'a>(leaf: &'a Leaf<'_>) -> Vec<&'a str> {
    let is_one_line = VOCABULARY.argument_names.titles.has(&leaf.name().noun);
    let lines = leaf.text.split(['\n', '\r', '\u{85}', '\u{2028}']).map(str::trim).filter(|line| !line.is_empty());
    let header = |line: &'a str| line.split_once(':').filter(|(name, _)| !name.trim().contains(' ') && name.len() < 40);
    if is_one_line {
        // Whatever follows the break could be any header.
        return lines
            .skip(1)
            .map(|line| header(line).map_or(line, |(_, value)| value))
            .flat_map(values::recipients)
            .collect();
    }
    let headers = lines
        .map_while(header)
        .filter(|(name, _)| VOCABULARY.argument_names.addressees.any(&sayso_action::name_words(name)));
    headers.flat_map(|(_, value)| values::recipients(value)).filter(|value| value.contains('@')).collect()
}
