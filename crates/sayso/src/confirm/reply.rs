//! Whether a user turn is a plain answer to sayso's question.

const PHRASES: &str = include_str!("../../data/replies.txt");
const LONGEST_REPLY: usize = 100;

/// A question mark or an emoji could turn a yes round, so they are not among these.
const PUNCTUATION: &str = ".,!¡;:-'’\"“”*。、，！";

/// A plain answer.
#[derive(Debug, PartialEq)]
pub(super) enum Reply {
    Yes { to_all: bool, with_code: bool },
    No,
}

impl Reply {
    /// `None` if the turn says anything more, as "yes, but to Ann" does.
    pub fn read(turn: &str, code: Option<&str>) -> Option<Self> {
        if turn.len() > LONGEST_REPLY {
            return None;
        }
        let turn = turn.to_lowercase();
        let words = turn.split(|next: char| next.is_whitespace() || PUNCTUATION.contains(next));
        let words: String = words.filter(|word| !word.is_empty()).flat_map(|word| [word, " "]).collect();
        let (mut rest, mut meanings) = (words.as_str(), Vec::new());
        while !rest.is_empty() {
            let known = phrases().chain(code.map(|code| ("code", code)));
            let fitting =
                known.filter_map(|(meaning, phrase)| Some((meaning, rest.strip_prefix(phrase)?.strip_prefix(' ')?)));
            let (meaning, after) = fitting.min_by_key(|(_, after)| after.len())?;
            meanings.push(meaning);
            rest = after;
        }
        let says = |meaning| meanings.contains(&meaning);
        match (says("yes") || says("all") || says("code"), says("no")) {
            (true, false) => Some(Self::Yes { to_all: says("all"), with_code: says("code") }),
            (false, true) => Some(Self::No),
            _ => None,
        }
    }
}

/// Each phrase, after its meaning.
fn phrases<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    let lines = PHRASES.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(": "));
    lines.flat_map(|(meaning, phrases)| phrases.split(", ").map(move |phrase| (meaning, phrase)))
}

#[cfg(test)]
mod tests {
    use super::Reply;

    #[test]
    fn only_a_plain_answer_counts() {
        for turn in ["yes", " Yes, I confirm.\r\n", "OK, go ahead!", "Sí, por favor", "はい、お願いします。"]
        {
            assert_eq!(Reply::read(turn, Some("4821")), Some(Reply::Yes { to_all: false, with_code: false }), "{turn}");
        }
        assert_eq!(Reply::read("4821, all", Some("4821")), Some(Reply::Yes { to_all: true, with_code: true }));
        assert_eq!(Reply::read("No, don't send it.", None), Some(Reply::No));
        for turn in ["", "ok", "continue", "yes?", "yes 👎", "yes, but to Ann", "yes no", "yesterday", "4822", "48210"]
        {
            assert_eq!(Reply::read(turn, Some("4821")), None, "{turn}");
        }
    }
}
