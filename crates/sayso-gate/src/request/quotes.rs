//! Separates a user's own words from what they pasted and from what the host slipped in.

/// A user turn, taken apart.
#[derive(Debug, Default)]
pub struct Turn {
    pub own: String,
    /// Pasted blocks. They ask for nothing and name no target.
    pub pasted: String,
}

/// Lines that begin a pasted message, which then runs to the end of the turn.
const MESSAGE_STARTS: [&str; 7] = ["from:", "subject:", "begin forwarded", "---", "===", "___", "\"\"\""];
const FENCES: [&str; 2] = ["```", "~~~"];

/// `is_cut` says that the end of the turn is missing, and any closing tags with it.
pub fn separate(text: &str, is_cut: bool) -> Turn {
    let mut turn = Turn::default();
    let mut text = without_elements(text, is_cut);
    for fence in FENCES {
        // From the first fence to the last, so that a fence inside the block cannot end it.
        if let Some((before, rest)) = text.split_once(fence) {
            let (inside, after) = rest.rsplit_once(fence).unwrap_or((rest, ""));
            turn.pasted.extend([inside, "\n"]);
            text = format!("{before}\n{after}");
        }
    }
    let mut in_message = false;
    for line in text.lines() {
        let start = line.trim_start().to_ascii_lowercase();
        in_message |= MESSAGE_STARTS.iter().any(|marker| start.starts_with(marker));
        let part = if in_message || start.starts_with('>') { &mut turn.pasted } else { &mut turn.own };
        part.extend([line, "\n"]);
    }
    turn
}

/// Drops `<tag>…</tag>`, in which hosts put files, reminders and tool output.
fn without_elements(text: &str, is_cut: bool) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('<') {
        kept.push_str(before);
        let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | ':');
        let (name, tail) =
            after.split_at_checked(after.find(|c| !is_name(c)).unwrap_or(after.len())).unwrap_or_default();
        let is_tag = name.starts_with(|c: char| c.is_ascii_alphabetic()) && tail.starts_with(['>', ' ', '\n']);
        // The last closing tag, so that one inside the element cannot end it.
        match is_tag.then(|| after.rsplit_once(&format!("</{name}>"))) {
            Some(Some((_, following))) => {
                kept.push('\n');
                rest = following;
            }
            Some(None) if is_cut || name.contains(['-', '_']) => return kept,
            _ => {
                kept.push('<');
                rest = after;
            }
        }
    }
    kept + rest
}
