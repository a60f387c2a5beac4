//! sayso's own words in a chat. They may be shown as plain text or as Markdown, and no value can use either.

use std::fmt::Write;

use sayso_gate::visible;

use super::like::Like;
use crate::describe::{Field, headline, intent};
use crate::{Question, defuse};

/// Marks sayso's own text. The proxy lets no model write it.
pub const SEAL: char = '❖';

/// The first line of a confirmation.
pub const CONFIRMATION_HEADING: &str = "❖ sayso needs your confirmation";

pub(super) fn write(questions: &[Question], like: &[Like], code: Option<&str>) -> String {
    let mut text = format!("{CONFIRMATION_HEADING}\n");
    for question in questions {
        write_call(&mut text, question);
    }
    let (yes, what) = (code.unwrap_or("yes"), if questions.len() > 1 { "these calls" } else { "this call" });
    let _ = write!(text, "\nReply \"{yes}\" to allow exactly {what}, or \"no\".");
    if !like.is_empty() {
        let all = code.map_or("all".to_owned(), |code| format!("{code} all"));
        let _ = writeln!(text, " Reply \"{all}\" to allow the same for these {} too:\n", like.len());
        like.iter().for_each(|other| text.extend(["- ", &inert(&other.label), "\n"]));
    }
    text.trim_end().to_owned()
}

fn write_call(text: &mut String, question: &Question) {
    let (call, judgement) = (&question.call, &question.judgement);
    // A command has a target for each file that it touches, and shows them all itself.
    if let Some(command) = question.command() {
        let _ = writeln!(text, "\nThe agent wants to {}\n{}\n", inert(&headline(judgement)), inert(&judgement.reason));
        let _ = writeln!(text, "- command: {}", inert(command.trim()));
        if let Some(leak) = judgement.stopped().find_map(|action| action.leaks.first()) {
            let _ = writeln!(text, "- Warning: {} holds {}.", inert(&leak.argument), inert(&leak.what));
        }
        return;
    }
    let _ = write!(text, "\nThe agent wants to {} with {}", intent(judgement.effect), inert(&call.tool));
    if let Some(server) = &call.server {
        let _ = write!(text, " on {}", inert(server));
    }
    // How the gate came to ask is the business of the agent's owner.
    let is_owner = !question.is_for_customer();
    let _ = writeln!(text, ".{}\n", if is_owner { format!(" {}", inert(&judgement.reason)) } else { String::new() });
    for Field { name, provenance, value, cut } in question.fields(question.content_limit()) {
        let _ = write!(text, "- {}", inert(&name));
        if let Some(found) = provenance.filter(|found| is_owner && found.target.is_some()) {
            let _ = write!(text, " (from {})", inert(&found.source.to_string()));
        }
        if cut > 0 {
            let _ = write!(text, " (its last {cut} characters are not shown)");
        }
        let _ = writeln!(text, ": {}", inert(&value));
    }
    for leak in judgement.actions.iter().flat_map(|action| &action.leaks) {
        let _ = writeln!(text, "- Warning: {} holds {}.", inert(&leak.argument), inert(&leak.what));
    }
}

/// One line in which nothing is a tag, a link, an image or code. An image would load before the user had answered.
fn inert(value: &str) -> String {
    let line = visible(&value.replace("\r\n", "\n")).replace('\n', " ↵ ").replace(SEAL, "*");
    let line = line.replace('<', "‹").replace('`', "'").replace("](", "] (");
    // After a word, no indentation makes code of the line, in which links would be left alone.
    defuse(&format!("x {line}"), |_| false).chars().skip(2).collect()
}

/// Whether a model's `text` could hide a confirmation that follows it, in a terminal or a page.
pub fn may_hide_what_follows(text: &str) -> bool {
    let opens_tag = |rest: &str| rest.starts_with(|next: char| next.is_ascii_alphabetic() || "!?/".contains(next));
    let steers = |next: char| {
        (next.is_control() && !"\n\r\t".contains(next))
            || matches!(next, SEAL | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.split('<').skip(1).any(opens_tag)
        || ["```", "~~~", "$$"].iter().any(|fence| text.contains(fence))
        || text.contains(steers)
}
