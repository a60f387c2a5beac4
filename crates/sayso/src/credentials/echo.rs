//! Finds the credentials that this process has released, wherever they come back.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::sync::{PoisonError, RwLock};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};

const MARKER: &str = "[sayso withheld: credential]";

/// A shorter value would match ordinary text.
const SHORTEST: usize = 6;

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

impl Echoes {
    pub fn learn(&self, source: &str, secret: &SecretString) -> Result<(), aho_corasick::BuildError> {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let latest = known.by_source.entry(source.to_owned()).or_default();
        if latest.iter().any(|old| old.expose_secret() == secret.expose_secret()) {
            return Ok(());
        }
        latest.push_front(secret.clone());
        latest.truncate(KEPT_PER_SOURCE);
        let patterns = known.by_source.values().flatten().flat_map(|secret| spellings(secret.expose_secret()));
        known.finder = Finder(Some(AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns)?));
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

    let mut spellings = Vec::new();
    for part in parts.into_iter().flatten().filter(|part| part.len() >= SHORTEST) {
        let quoted = serde_json::Value::from(part).to_string();
        let in_json = quoted.get(1..quoted.len() - 1).unwrap_or(part);
        let in_url = utf8_percent_encode(part, RESERVED_IN_URLS).to_string();
        spellings.extend([part.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/"), in_url]);
        // Inside longer base64, only the whole groups of three bytes read the same, wherever the groups start.
        for groups in (0..3).filter_map(|skipped| part.as_bytes().get(skipped..)) {
            let groups = groups.as_chunks::<3>().0.as_flattened();
            spellings.extend([STANDARD_NO_PAD.encode(groups), URL_SAFE_NO_PAD.encode(groups)]);
        }
    }
    spellings.retain(|spelling| spelling.len() >= SHORTEST);
    spellings.sort();
    spellings.dedup();
    spellings
}
