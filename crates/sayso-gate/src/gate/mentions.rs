//! The values in the user's request, as digests. Most calls need no more of it than this.

use sayso_action::Machine;
use sayso_action::values::{self, Link, paths};
use sayso_reader::{Mention, Request, Turn};
use serde::{Deserialize, Serialize};

use crate::evidence::{Digest, Digester};

/// How many of the user's links and sites outlast their request.
const LINKS_KEPT: usize = 256;
/// How much of a paste is remembered.
const LONGEST_PASTE: usize = 32 * 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mentions {
    /// The user's own words, wherever they stand.
    own: Vec<Digest>,
    /// Words that were negated or excepted.
    barred: Vec<Digest>,
    /// Every word, quoted and pasted ones too. They vouch for content, never for a target.
    said: Vec<Digest>,
    /// Links and sites in the user's own words, in this request or an earlier one.
    links: Vec<Digest>,
}

impl Mentions {
    /// `turns` are the request's, and `pasted` is what the last of them had besides. It `continues` the `last` request or not.
    pub fn new(
        request: &Request,
        turns: &[Turn],
        pasted: &str,
        last: Self,
        continues: bool,
        digester: &Digester,
        machine: &dyn Machine,
    ) -> Self {
        let mut all = Self { said: if continues { last.said } else { Vec::new() }, ..Self::default() };
        for (text, mention) in request.mentions() {
            let link = Link::in_text(text);
            let path = paths::looks_like_path(text).then(|| digester.path(&paths::real(text, machine)));
            let list = if mention == Mention::Own { &mut all.own } else { &mut all.barred };
            list.extend([digester.value(text)].into_iter().chain(path));
            all.links.extend(
                link.filter(|_| mention == Mention::Own)
                    .into_iter()
                    .flat_map(|it| [digester.link(&it), digester.site(&it)]),
            );
        }
        let pasted = pasted.get(..pasted.floor_char_boundary(LONGEST_PASTE)).unwrap_or_default();
        for text in turns.last().map(|turn| turn.text.as_str()).into_iter().chain([pasted]) {
            all.said.extend(values::pieces(text).chain(values::words(text)).map(|word| digester.value(word)));
        }
        all.said.extend(all.own.iter().chain(&all.barred));
        for list in [&mut all.own, &mut all.barred, &mut all.said] {
            list.sort_unstable();
            list.dedup();
        }
        let earlier: Vec<Digest> = last.links.into_iter().filter(|link| !all.links.contains(link)).collect();
        all.links.extend(earlier);
        all.links.retain(|link| all.barred.binary_search(link).is_err());
        all.links.truncate(LINKS_KEPT);
        all
    }

    /// Whether the value is among the user's own words, and is not barred.
    pub fn has(&self, digest: Digest) -> bool {
        self.own.binary_search(&digest).is_ok() && !self.bars(digest)
    }

    pub fn bars(&self, digest: Digest) -> bool {
        self.barred.binary_search(&digest).is_ok()
    }

    pub fn says(&self, digest: Digest) -> bool {
        self.said.binary_search(&digest).is_ok()
    }

    /// Whether the user typed the value, as one word or as several.
    pub fn typed(&self, value: &str, digester: &Digester) -> bool {
        let mut words = values::words(value).take(64).peekable();
        !self.said.is_empty()
            && (self.says(digester.value(value))
                || (value.contains(' ') && words.peek().is_some() && words.all(|word| self.says(digester.value(word))))
                || value.strip_suffix(".0").is_some_and(|whole| self.says(digester.value(whole))))
    }

    /// Whether the user gave this very link.
    pub fn gave(&self, link: &Link, digester: &Digester) -> bool {
        self.links.contains(&digester.link(link))
    }

    /// Whether the user gave any link to this site.
    pub fn chose_site(&self, link: &Link, digester: &Digester) -> bool {
        self.links.contains(&digester.site(link))
    }
}
