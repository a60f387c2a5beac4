//! The strings of one message: which need attention, and the message once they are edited.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use sayso_scan::Finding;
use sayso_secrets::Masks;

/// The bytes of a string in its message, and its text.
pub(crate) type Placed<'a> = (Range<usize>, Cow<'a, str>);

/// A message's strings, sorted by what must be done about them.
#[derive(Default)]
pub(crate) struct Sifted<'a> {
    /// Every string in order, less most repeats. A suspect's entry is empty.
    pub texts: Vec<Cow<'a, str>>,
    pub suspects: Vec<Suspect<'a>>,
    pub masks: Option<Arc<Masks>>,
    /// The files that the message's call read, if there are suspects.
    pub files: Vec<String>,
    /// The message is a failed call's error.
    pub is_error: bool,
}

/// A string with findings, or with a secret in it.
pub(crate) struct Suspect<'a> {
    /// Its entry in [`Sifted::texts`].
    pub index: usize,
    pub place: Range<usize>,
    pub text: Cow<'a, str>,
    pub findings: Vec<Finding>,
}

impl<'a> Sifted<'a> {
    /// `examine` gives the findings of a suspect string, and none for a clean one.
    ///
    /// Keys and values recur all through JSON, and MCP results often carry their text twice, so a table remembers
    /// clean strings. Its hash can be weak: a collision only costs a second look.
    pub fn new(
        strings: impl Iterator<Item = Placed<'a>>,
        bytes: usize,
        examine: impl Fn(&str) -> Option<Vec<Finding>>,
    ) -> Self {
        let mut clean = vec![usize::MAX; (bytes / 16).clamp(1, 4096).next_power_of_two()];
        let mask = clean.len() - 1;
        let mut sifted = Self::default();
        for (place, text) in strings {
            let slot = clean.get_mut(hash_of_ends(&text) & mask);
            if slot.as_ref().and_then(|index| sifted.texts.get(**index)) == Some(&text) {
                continue;
            }
            let index = sifted.texts.len();
            if let Some(findings) = examine(&text) {
                sifted.suspects.push(Suspect { index, place, text, findings });
                sifted.texts.push(Cow::default());
            } else {
                slot.into_iter().for_each(|slot| *slot = index);
                sifted.texts.push(text);
            }
        }
        sifted
    }
}

fn hash_of_ends(text: &str) -> usize {
    let bytes = text.as_bytes();
    let ends = match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(first), Some(last)) => u64::from_le_bytes(*first).rotate_left(29) ^ u64::from_be_bytes(*last),
        _ => bytes.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    };
    (ends.wrapping_add(bytes.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize
}

impl Suspect<'_> {
    /// The findings to withhold, each with its passage.
    pub fn withheld(&self) -> impl Iterator<Item = (&Finding, &str)> {
        let withheld = self.findings.iter().filter(|finding| finding.withhold);
        withheld.filter_map(|finding| Some((finding, self.text.get(finding.start..finding.end)?)))
    }

    /// The findings, with spans in the message and not in this string.
    pub fn findings_in_message(&self) -> impl Iterator<Item = Finding> {
        self.findings.iter().cloned().map(|finding| match self.text {
            Cow::Borrowed(text) => {
                let quote = (self.place.len() - text.len()) / 2;
                let offset = self.place.start + quote;
                Finding { start: offset + finding.start, end: offset + finding.end, ..finding }
            }
            Cow::Owned(_) => Finding { start: self.place.start, end: self.place.end, ..finding },
        })
    }
}

/// The JSON text `raw` with some of its strings replaced.
pub(crate) fn splice<'a, 'e>(raw: &'a str, edits: impl IntoIterator<Item = Placed<'e>>) -> Cow<'a, str> {
    let (mut spliced, mut at, mut keys) = (String::new(), 0, HashSet::new());
    for (place, mut text) in edits {
        let is_key = raw.get(place.end..).is_some_and(|rest| rest.trim_start().starts_with(':'));
        // Two keys that become the same marker would make one field hide the other.
        if is_key && !keys.insert(text.clone()) {
            text = format!("{text} {}", place.start).into();
        }
        spliced += raw.get(at..place.start).unwrap_or_default();
        spliced += &serde_json::Value::from(text).to_string();
        at = place.end;
    }
    if at == 0 { raw.into() } else { (spliced + raw.get(at..).unwrap_or_default()).into() }
}

/// `part` of `message` after the `edits`, so that nothing withheld can vouch. None if it cannot be placed.
pub(crate) fn edited_part<'a>(message: &str, part: &'a str, edits: &[Placed<'_>]) -> Option<Cow<'a, str>> {
    if edits.is_empty() {
        return Some(part.into());
    }
    let start = message.find(part)?;
    let inside = edits.iter().filter(|(place, _)| place.start >= start && place.end <= start + part.len());
    Some(splice(part, inside.map(|(place, text)| (place.start - start..place.end - start, text.clone()))))
}
