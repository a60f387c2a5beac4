//! Finds the credentials that this process has read, wherever they come back.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::sync::{PoisonError, RwLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sayso_secrets::base64_spellings;
use secrecy::{ExposeSecret, SecretString};

use super::source;
use crate::{Error, Guard};

const MARKER: &str = "[sayso withheld: credential]";

/// A shorter value would match ordinary text.
const SHORTEST: usize = 6;

/// Of a value with several lines, such as a private key, each unbroken line this long is also looked for by itself.
const SHORTEST_LINE: usize = 12;

/// The fastest kind of finder takes too long to build for more bytes of patterns than this.
const MOST_BYTES_IN_A_TABLE: usize = 2048;

/// A source may give a new value each time. This many of its latest are looked for.
const KEPT_PER_SOURCE: usize = 32;

const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Default)]
pub(crate) struct Echoes(RwLock<Known>);

#[derive(Default)]
struct Known {
    by_source: HashMap<String, VecDeque<SecretString>>,
    finder: Finder,
}

/// Finds the credentials that were known when it was taken.
#[derive(Clone, Default)]
pub(crate) struct Finder(Option<AhoCorasick>);

impl Guard {
    /// Learns the credentials that lie in files and variables, where any tool of the agent's could come across them.
    pub(crate) fn conceal_configured(&self) -> Result<(), Error> {
        let at_hand = self.configured().filter(|(_, credential)| source::is_at_hand(credential, self.home()));
        let read =
            at_hand.filter_map(|(place, credential)| Some((place, source::read(&credential, self.home()).ok()?)));
        self.shared.echoes.learn_all(read).map_err(|error| super::failure("in sayso.toml", error.to_string()))
    }
}

impl Echoes {
    pub fn learn(&self, source: &str, secret: &SecretString) -> Result<(), aho_corasick::BuildError> {
        self.learn_all(std::iter::once((source.to_owned(), secret.clone())))
    }

    fn learn_all(&self, secrets: impl Iterator<Item = (String, SecretString)>) -> Result<(), aho_corasick::BuildError> {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut changed = false;
        for (source, secret) in secrets {
            let latest = known.by_source.entry(source).or_default();
            if latest.iter().all(|old| old.expose_secret() != secret.expose_secret()) {
                latest.push_front(secret);
                latest.truncate(KEPT_PER_SOURCE);
                changed = true;
            }
        }
        if changed {
            let secrets = known.by_source.values().flatten();
            let patterns: Vec<String> = secrets.flat_map(|secret| spellings(secret.expose_secret())).collect();
            let is_large = patterns.iter().map(String::len).sum::<usize>() > MOST_BYTES_IN_A_TABLE;
            let kind = is_large.then_some(AhoCorasickKind::ContiguousNFA);
            let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).kind(kind).build(patterns)?;
            known.finder = Finder(Some(finder));
        }
        Ok(())
    }

    pub fn finder(&self) -> Finder {
        self.0.read().unwrap_or_else(PoisonError::into_inner).finder.clone()
    }
}

impl Finder {
    pub fn is_in(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|finder| finder.is_match(text))
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.0 {
            Some(finder) if finder.is_match(text) => {
                let mut redacted = String::with_capacity(text.len());
                finder.replace_all_with(text, &mut redacted, |_, _, redacted| {
                    redacted.push_str(MARKER);
                    true
                });
                Cow::Owned(redacted)
            }
            _ => Cow::Borrowed(text),
        }
    }
}

/// How programs commonly print a secret or its secret part: plain, in JSON, in a URL, in base64.
fn spellings(secret: &str) -> Vec<String> {
    let token = ["Bearer ", "Basic ", "token "].into_iter().find_map(|scheme| secret.strip_prefix(scheme));
    let url = url::Url::parse(secret).ok();
    let parts = [Some(secret), token, url.as_ref().and_then(url::Url::password)];

    let is_unbroken = |line: &&str| line.len() >= SHORTEST_LINE && !line.contains(char::is_whitespace);
    let mut spellings: Vec<String> = secret.lines().map(str::trim).filter(is_unbroken).map(Into::into).collect();
    for part in parts.into_iter().flatten().filter(|part| part.len() >= SHORTEST) {
        let quoted = serde_json::Value::from(part).to_string();
        let in_json = quoted.get(1..quoted.len() - 1).unwrap_or(part);
        let in_url = utf8_percent_encode(part, RESERVED_IN_URLS).to_string();
        spellings.extend([part.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/"), in_url]);
        for encoded in base64_spellings(part) {
            spellings.extend([encoded.replace('+', "-").replace('/', "_"), encoded]);
        }
    }
    spellings.retain(|spelling| spelling.len() >= SHORTEST);
    spellings.sort();
    spellings.dedup();
    spellings
}
