//! The addresses, links and numbers that stood in a result. They explain a decision; only a link can also vouch.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};
use sayso_action::values;
use sayso_action::values::Link;
use sayso_secrets as secrets;
use serde::{Deserialize, Serialize};

use super::{Digest, Digester};

/// How many values of one result are remembered.
const MOST_VALUES: usize = 512;
const LONGEST_VALUE: usize = 2048;
/// How far into a text numbers and secrets are looked for. Addresses and links are found anywhere.
const CLOSELY_READ: usize = 16 * 1024;

static SCHEME: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("://"));
static WWW: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("www."));

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sightings<Text = String> {
    pub call: Text,
    pub tool: Text,
    /// The text may be the model's own, so its links vouch for nothing.
    pub echo: bool,
    /// Unused. It keeps its place in what is stored.
    reserved: bool,
    /// Sorted digests, end to end. They are stored as one string because that decodes with a single copy.
    digests: Text,
}

impl<Text: AsRef<str>> Sightings<Text> {
    pub fn holds(&self, digest: Digest) -> bool {
        let mut wanted = [0; 16];
        hex::encode_to_slice(digest, &mut wanted).is_ok()
            && self.digests.as_ref().as_bytes().as_chunks().0.binary_search(&wanted).is_ok()
    }
}

impl Sightings {
    pub fn new(call: &str, tool: &str, mut digests: Vec<Digest>) -> Self {
        digests.sort_unstable();
        digests.dedup();
        Self {
            call: call.to_owned(),
            tool: tool.to_owned(),
            digests: hex::encode(digests.as_flattened()),
            ..Self::default()
        }
    }

    pub fn echoing(self, echo: bool) -> Self {
        Self { echo, ..self }
    }

    /// The digests of the values in `texts`. Relative links are taken from `base`.
    pub fn find(texts: &[&str], base: Option<&Link>, digester: &Digester) -> Vec<Digest> {
        let mut found = Vec::new();
        for text in texts.iter().filter(|text| text.len() >= 5) {
            if found.len() >= MOST_VALUES {
                break;
            }
            let room = MOST_VALUES.saturating_sub(found.len());
            let relative =
                base.into_iter().flat_map(|base| relative_links(text).filter_map(|path| base.url.join(path).ok()));
            let values = addresses_and_links(text).chain(numbers(head(text))).map(|value| digester.value(value));
            found.extend(values.chain(relative.map(|url| digester.value(url.as_str()))).take(room));
        }
        found
    }
}

fn head(text: &str) -> &str {
    text.get(..text.floor_char_boundary(CLOSELY_READ)).unwrap_or_default()
}

/// Pieces that start with a scheme or `www.`, or are an e-mail address.
pub fn addresses_and_links(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let from_scheme = |piece| {
        ["https://", "http://"]
            .iter()
            .filter_map(|scheme| str::find(piece, scheme))
            .min()
            .and_then(|at| str::get(piece, at..))
    };
    let links = around(text, SCHEME.find_iter(bytes)).filter_map(from_scheme);
    let bare_links = around(text, WWW.find_iter(bytes)).filter(|piece| piece.starts_with("www."));
    let addresses =
        around(text, memchr::memchr_iter(b'@', bytes)).map(|piece| piece.rsplit([':', '=']).next().unwrap_or(piece));
    links.chain(bare_links).chain(addresses.filter(|piece| values::is_email(piece)))
}

/// Pieces with five digits in a row, which every fifth byte is enough to find.
fn numbers(text: &str) -> impl Iterator<Item = &str> {
    let digits = text.bytes().enumerate().step_by(5).filter(|(_, byte)| byte.is_ascii_digit()).map(|(at, _)| at);
    let has_run = |piece: &&str| piece.as_bytes().windows(5).any(|run| run.iter().all(u8::is_ascii_digit));
    around(text, digits).filter(has_run).map(|piece| piece.rsplit([':', '=']).next().unwrap_or(piece))
}

fn relative_links(text: &str) -> impl Iterator<Item = &str> {
    let starts = ["href=\"", "href='", "](", "/url: "]
        .into_iter()
        .flat_map(|mark| memmem::find_iter(text.as_bytes(), mark).map(|at| at + mark.len()));
    around(text, starts).filter(|piece| !piece.contains("://") && !piece.starts_with('#'))
}

/// The pieces that hold the ascending `positions`, each once.
fn around(text: &str, positions: impl Iterator<Item = usize>) -> impl Iterator<Item = &str> {
    let separates = |byte: &u8| values::separates_pieces(*byte) || matches!(byte, 0xe2 | 0xe3 | 0xef);
    let mut last = 0..0;
    positions.filter_map(move |at| {
        if last.contains(&at) {
            return None;
        }
        let (before, after) = text.as_bytes().split_at_checked(at)?;
        let start = before.iter().rposition(separates).map_or(0, |at| text.ceil_char_boundary(at + 1));
        last = start..at + after.iter().position(separates).unwrap_or(after.len());
        text.get(last.clone()).filter(|piece| piece.len() <= LONGEST_VALUE).map(values::trim_piece)
    })
}

/// The digests of the secrets in `texts`, so that they are known later without their labels.
pub fn secrets_in(texts: &[&str], digester: &Digester) -> Vec<Digest> {
    let mut budget = 2 * CLOSELY_READ;
    let within_budget = |text: &&str| {
        let fits = budget > 0;
        budget = budget.saturating_sub(text.len());
        fits
    };
    let heads = texts.iter().map(|text| head(text)).take_while(within_budget);
    let secrets = heads.flat_map(|text| secrets::find(text).into_iter().filter_map(|secret| text.get(secret.span)));
    secrets.filter(|secret| secret.len() >= 5).map(|secret| digester.exact(secret)).take(MOST_VALUES).collect()
}
