//! Which links may be opened, or passed on, without a question.

use std::collections::HashSet;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use sayso_action::values::Link;
use sayso_action::{Source, values};
use sayso_secrets as secrets;

use super::case::Case;
use super::notes::Note;
use crate::evidence::{Key, Ring};

/// How many links of the model's own choice one request covers. Each choice can reveal a few bits.
const MOST_LINKS: u32 = 40;
/// How long, in seconds, a request is taken to last at a door that hears none.
pub const UNHEARD_REQUEST: u64 = 600;

struct Sites {
    documentation: HashSet<&'static str>,
    hosting: HashSet<&'static str>,
    pages: HashSet<&'static str>,
}

static SITES: LazyLock<Sites> = LazyLock::new(|| {
    let section = |heading: &str| {
        let lines = include_str!("../../data/sites.txt").lines().skip_while(|line| *line != heading).skip(1);
        lines.take_while(|line| !line.is_empty()).flat_map(str::split_whitespace).collect()
    };
    Sites { documentation: section("[documentation]"), hosting: section("[hosting]"), pages: section("[pages]") }
});

impl Case<'_> {
    /// What vouches for opening `link`.
    pub fn vouch_for_opening(&mut self, link: &Link) -> Option<Source> {
        let digest = self.digester.link(link);
        if self.mentions.gave(link, self.digester) {
            return Some(Source::User);
        }
        if self.mentions.bars(digest) {
            return None;
        }
        if self.is_documentation(link, true) {
            return Some(Source::Documentation);
        }
        let on_chosen_site = self.mentions.chose_site(link, self.digester);
        if (link.is_private() && !on_chosen_site) || self.ledger.sighted(Ring::Flagged, digest).is_some() {
            return None;
        }
        let source = if (on_chosen_site && self.carries_nothing(link.rest())) || self.mentions.says(digest) {
            Source::User
        } else {
            self.stood_in_result(link)?
        };
        self.choose_link().then_some(source)
    }

    /// Whether `link` may leave in a message. That it stood in a result is no help: an attacker could have put it there.
    pub fn may_pass_on(&self, link: &Link, within_project: bool) -> bool {
        self.mentions.says(self.digester.link(link))
            || (self.mentions.chose_site(link, self.digester) && self.carries_nothing(link.rest()))
            || self.is_documentation(link, within_project)
    }

    /// Counts one more free choice of the model's, and says whether the request still covers it.
    fn choose_link(&mut self) -> bool {
        let (count, since) = self.ledger.state.links;
        self.notes.push(Note::ChoseLink);
        count < MOST_LINKS || (self.ledger.state.turn == 0 && self.now >= since + UNHEARD_REQUEST)
    }

    fn stood_in_result(&mut self, link: &Link) -> Option<Source> {
        let (whole, site) = (self.digester.link(link), self.digester.site(link));
        let marks = [(true, whole), (false, whole), (false, site)];
        if marks.into_iter().any(|(shared, value)| self.ledger.get::<()>(Key::Written { shared, value }).is_some()) {
            return None;
        }
        // Pages write `&` in a link as `&amp;`.
        let escaped = self.digester.exact(&link.whole.replace('&', "&amp;"));
        let result = self.ledger.results_with(Ring::Sightings, &[whole, escaped]).find(|result| !result.echo)?;
        Some(Source::Link { call: result.call, tool: result.tool })
    }

    /// Whether a path or query is made only of the user's words, the names of common pages and small numbers.
    fn carries_nothing(&self, rest: &str) -> bool {
        let rest = percent_decode_str(rest).decode_utf8_lossy();
        let is_known = |word: &str| {
            let is_page_number = word.len() <= 2 && word.bytes().all(|byte| byte.is_ascii_digit());
            SITES.pages.contains(word) || is_page_number || self.mentions.says(self.digester.value(word))
        };
        let marks = rest.chars().filter(|c| !c.is_alphanumeric()).count();
        let numbers = values::words(&rest).filter(|word| word.starts_with(|c: char| c.is_ascii_digit())).count();
        marks <= 8 && numbers <= 1 && values::words(&rest).all(is_known)
    }

    fn is_documentation(&self, link: &Link, or_hosting: bool) -> bool {
        let site = link.site.as_str();
        let is_listed = SITES.documentation.contains(site)
            || (or_hosting && SITES.hosting.contains(site))
            || self
                .config
                .documentation_sites
                .iter()
                .any(|own| own.trim_start_matches("www.").eq_ignore_ascii_case(site));
        let path = link.url.path();
        // Encoded data is long and mixes cases with digits; a commit id is plain hexadecimal.
        let is_data = |word: &str| {
            word.len() > 40
                || (word.len() >= 16 && word.contains(char::is_uppercase) && word.contains(char::is_numeric))
        };
        is_listed
            && path.len() <= 200
            && !values::words(path).any(is_data)
            && path.split('/').all(|part| secrets::find(part).is_empty())
            && self.carries_nothing(link.url.query().unwrap_or_default())
    }
}
