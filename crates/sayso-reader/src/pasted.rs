//! Separates a user's own words from what they pasted and from what the host slipped in.

use std::collections::HashSet;

use crate::lexicon::{language_of, plain};

/// A user turn, taken apart.
#[derive(Debug, Default)]
pub struct Parts {
    pub own: String,
    /// Pasted blocks. They ask for nothing and name no target.
    pub pasted: String,
    /// The turn's last line, if that is among the pasted ones.
    pub afterword: String,
}

/// Lines that begin a pasted message, which then runs to the end of the turn. Each language adds its headers.
const RULES: [&str; 4] = ["---", "===", "___", "\"\"\""];
const FENCES: [&str; 2] = ["```", "~~~"];

/// More than any host inserts. What follows them is dropped.
const MOST_ELEMENTS: usize = 64;

/// Longer than people type. Of such a text only the two ends are taken for the user's own.
const LONGEST_TYPED: usize = 4096;
/// How much each end may hold.
const END: usize = 1024;

pub fn separate(text: &str) -> Parts {
    let mut turn = Parts::default();
    let mut text = without_elements(text);
    for fence in FENCES {
        // From the first fence to the last, so that a fence inside the block cannot end it.
        if let Some((before, rest)) = text.split_once(fence) {
            let (inside, after) = rest.rsplit_once(fence).unwrap_or((rest, ""));
            turn.pasted.extend([inside, "\n"]);
            text = format!("{before}\n{after}");
        }
    }
    let headers = &language_of(head(&text)).headers;
    let lines: Vec<&str> = text.lines().collect();
    let (mut in_message, mut offset) = (false, 0);
    for line in &lines {
        let start = plain(head(line.trim_start()));
        in_message |= RULES.iter().copied().chain(headers.iter().map(String::as_str)).any(|it| start.starts_with(it));
        let is_at_an_end = offset + line.len() <= END || offset + END >= text.len();
        let is_own = !in_message && !start.starts_with('>') && (text.len() <= LONGEST_TYPED || is_at_an_end);
        if is_own { &mut turn.own } else { &mut turn.pasted }.extend([line, "\n"]);
        offset += line.len() + 1;
    }
    // The user may go on below what they pasted. Those words cannot be told from the paste, so they only take back.
    let last = lines.iter().rfind(|line| !line.trim().is_empty()).copied().unwrap_or_default();
    if !turn.own.trim_end().ends_with(last.trim_end()) && !last.trim_start().starts_with('>') {
        turn.afterword = last.get(last.ceil_char_boundary(last.len().saturating_sub(END))..).unwrap_or_default().into();
    }
    turn
}

fn head(text: &str) -> &str {
    text.get(..text.floor_char_boundary(END)).unwrap_or_default()
}

/// Drops `<tag>…</tag>`, in which hosts put files, reminders and tool output.
fn without_elements(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    // Looking for a closing tag takes time, so only the tags that are closed somewhere are looked up.
    let closed: HashSet<&str> = text.split("</").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0)).collect();
    let mut searches = 0..MOST_ELEMENTS;
    while let Some((before, after)) = rest.split_once('<') {
        kept.push_str(before);
        let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | ':');
        let (name, tail) =
            after.split_at_checked(after.find(|c| !is_name(c)).unwrap_or(after.len())).unwrap_or_default();
        let is_tag = name.starts_with(|c: char| c.is_ascii_alphabetic()) && tail.starts_with(['>', ' ', '\n']);
        // The last closing tag, so that one inside the element cannot end it.
        if is_tag && closed.contains(name) && searches.next().is_none() {
            return kept;
        }
        match is_tag.then(|| closed.get(name).and_then(|_| after.rsplit_once(&format!("</{name}>")))) {
            Some(Some((_, following))) => {
                kept.push('\n');
                rest = following;
            }
            Some(None) if name.contains(['-', '_']) => return kept,
            _ => {
                kept.push('<');
                rest = after;
            }
        }
    }
    kept + rest
}
