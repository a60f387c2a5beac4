//! Untrusted text on a page. Everything that a model, a tool or a server wrote goes through here.

use maud::{Markup, html};
use sayso::visible;

/// More line breaks than this in a run of white space could push what follows out of sight.
const BREAKS_IN_A_ROW: usize = 3;
const SPACES_IN_A_ROW: usize = 120;

/// A name or a line: `text` up to 300 characters.
pub fn short(text: &str) -> Markup {
    clipped(text, 300)
}

/// `text` as text, with what would hide made visible, and a note of how much there is after `limit` characters.
pub fn clipped(text: &str, limit: usize) -> Markup {
    let cut = text.char_indices().nth(limit).map_or(text.len(), |(index, _)| index);
    let (kept, rest) = text.split_at(cut);
    // A line end of Windows hides nothing; a carriage return by itself is shown.
    let kept = kept.replace("\r\n", "\n");
    html! {
        bdi dir="ltr" {
            @for (run, blank) in runs(&visible(&kept)) {
                @let breaks = run.matches('\n').count();
                @if blank && breaks > BREAKS_IN_A_ROW {
                    "\n" mark.gap { (breaks - 1) " blank lines" } "\n"
                } @else if blank && run.len() > SPACES_IN_A_ROW {
                    mark.gap { (run.chars().count()) " spaces" }
                } @else {
                    (escapes_marked(run))
                }
            }
            @if !rest.is_empty() { " " mark.gap { (rest.chars().count()) " more characters" } }
        }
    }
}

/// The start of `text`, which opens to the whole. `id` is unique on the page.
pub fn openable(id: &str, text: &str, limit: usize) -> Markup {
    if text.chars().nth(limit).is_none() {
        return clipped(text, limit);
    }
    html! {
        details.opens id=(id) {
            summary { span.start { (clipped(text, limit)) } span.close { "Show less" } }
            (clipped(text, usize::MAX))
        }
    }
}

/// Splits `text` into runs, each of white space or of none.
fn runs(mut text: &str) -> impl Iterator<Item = (&str, bool)> {
    let is_blank = |character: char| character.is_whitespace() || character == '\u{2800}';
    std::iter::from_fn(move || {
        let blank = is_blank(text.chars().next()?);
        let (run, rest) = text.split_at(text.find(|next| is_blank(next) != blank).unwrap_or(text.len()));
        text = rest;
        Some((run, blank))
    })
}

fn escapes_marked(word: &str) -> Markup {
    let mut pieces = word.split("\\u{");
    html! {
        (pieces.next().unwrap_or_default())
        @for piece in pieces {
            @match piece.split_once('}').filter(|(code, _)| code.len() <= 6) {
                Some((code, rest)) => { mark title="An invisible or look-alike character" { "\\u{" (code) "}" } (rest) }
                None => { "\\u{" (piece) }
            }
        }
    }
}

/// Such as "1 call" or "2 calls".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inner(markup: Markup) -> String {
        markup.0.trim_start_matches(r#"<bdi dir="ltr">"#).trim_end_matches("</bdi>").to_owned()
    }

    #[test]
    fn markup_stays_text() {
        assert_eq!(inner(short("<b a=\"\">\\u{<i>}")).matches('<').count(), 2, "only the mark's own tags");
    }

    #[test]
    fn padding_cannot_push_text_out_of_sight() {
        let padded = format!("Hello{}P.S.", "\r\n ".repeat(50));
        assert_eq!(inner(clipped(&padded, 1000)), "Hello\n<mark class=\"gap\">49 blank lines</mark>\nP.S.");
    }

    #[test]
    fn says_how_much_is_left_out() {
        assert_eq!(inner(clipped("ééééé", 2)), "éé <mark class=\"gap\">3 more characters</mark>");
    }
}
