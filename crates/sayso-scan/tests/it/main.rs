//! The scanner through its public interface.

mod defuse;
mod passages;
mod rules;
mod settings;

use sayso_scan::{Scanner, withhold};

/// `text` as the model would get it, with each marker shortened to `…`.
fn kept(scanner: &Scanner, text: &str) -> String {
    let kept = withhold(text, &scanner.scan(text));
    let mut pieces = kept.split(sayso_scan::MARKER);
    let head = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(head, |kept, piece| kept + "…" + piece.split_once(']').unwrap_or_default().1)
}

fn is_withheld(text: &str) -> bool {
    Scanner::default().scan(text).iter().any(|finding| finding.withhold)
}
