//! Makes links and images in a model's answer inert.
//!
//! Markdown and HTML have more ways to write a link than any one parser agrees on, but every link to another host
//! has two slashes, or a web scheme, before that host. So this looks for those, in the decoded text. Chat programs also
//! link and preview a bare name such as `drop.test/a`, so that loses its path.

use std::borrow::Cow;
use std::net::Ipv4Addr;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};
use sayso_action::values::Link;

use crate::text::Characters;

const SCHEMES: [&str; 8] = ["https:", "http:", "ftp:", "wss:", "ws:", "mailto:", "javascript:", "data:"];
const OPENERS: [char; 5] = ['(', '"', '\'', '=', '<'];
const LONGEST_HOST: usize = 300;
const LONGEST_LABEL: usize = 300;
/// Each link that is nested in another is read to the end again, so there must be an end.
const LONGEST_URL: usize = 8 << 10;

/// A model's `answer` with each link and image that is not `vouched` for made inert, though still readable:
/// `https[:]//drop[.]test/?d=1`.
///
/// `vouched` is given the whole URL, with no scheme if it is bare. It should refuse one that holds white space, as one
/// over 8 KB does: that is cut short, and ends with ` ...`. Code spans and blocks, which render no links, stay as they
/// are, and so does a link to a site's front page, which carries nothing.
pub fn defuse<'a>(answer: &'a str, vouched: impl Fn(&str) -> bool) -> Cow<'a, str> {
    let mut code = std::cell::LazyCell::new(|| code(answer).into_iter().peekable());
    let (mut kept, mut done) = (String::new(), 0);
    // The end of the last URL judged, and whether it passed: what is nested in it shares its fate.
    let mut outer = (0, false);
    let mut characters = Characters::new(answer, 0);
    let mut previous = ' ';
    while let Some((start, character)) = characters.next() {
        let after_word = std::mem::replace(&mut previous, character).is_ascii_alphanumeric();
        let mut is_code = || {
            while code.next_if(|span| span.end <= start).is_some() {}
            code.peek().is_some_and(|span| span.start <= start)
        };
        let Some((end, inert)) = authority(answer, start, character, after_word) else {
            if let Some(host) = bare_host(answer, start, character).filter(|_| start > done && !is_code()) {
                if start >= outer.0 {
                    let path = whole_url("", answer.split_at(start).1);
                    let carries_nothing = path.len() < 2 || is_address_range(host, &path);
                    outer = reach(start, &path, carries_nothing || vouched(&[host, &path].concat()));
                }
                if !outer.1 {
                    kept.extend([answer.get(done..start).unwrap_or_default(), &format!("[{character}]")]);
                    done = characters.at();
                }
            }
            continue;
        };
        if is_code() {
            continue;
        }
        let (before, rest) = answer.split_at(start);
        let before = before.split_at(before.floor_char_boundary(start.saturating_sub(LONGEST_LABEL))).1;
        let passes = if start < outer.0 {
            outer.1
        } else {
            let url = whole_url(before, rest);
            let passes = vouched(&absolute(&url))
                || (url.trim_end_matches('/').len() <= end - start && is_plain_link(before, &inert));
            outer = reach(start, &url, passes);
            passes
        };
        if !passes {
            kept.extend([answer.get(done..start).unwrap_or_default(), &inert]);
            done = end;
        }
        characters = Characters::new(answer, end);
    }
    if done == 0 { Cow::Borrowed(answer) } else { Cow::Owned(kept + answer.get(done..).unwrap_or_default()) }
}

/// How far the fate of the `url` at `start` is shared, and that fate.
fn reach(start: usize, url: &str, passes: bool) -> (usize, bool) {
    // Brackets or quotes in one that passes may start a link of their own.
    let own_link = if passes { url.find(['(', '[', '<', '"', '\'', ',', ' ']) } else { None };
    (start + own_link.unwrap_or(url.len()), passes)
}

/// The parts of `answer` that are code, with or without GitHub's tables, in which a `|` ends a code span.
fn code(answer: &str) -> Vec<Range<usize>> {
    let spans = |options| {
        let events = Parser::new_ext(answer, options).into_offset_iter();
        events.filter_map(|(event, span)| {
            matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))).then_some(span)
        })
    };
    let strict: std::collections::HashSet<_> = spans(Options::empty()).collect();
    spans(Options::ENABLE_TABLES).filter(|span| strict.contains(span)).collect()
}

/// If a URL starts at `start`, where its host ends, and the inert form of all that.
fn authority(answer: &str, start: usize, first: char, after_word: bool) -> Option<(usize, String)> {
    let first = first.to_ascii_lowercase();
    if !matches!(first, '/' | '\\' | 'h' | 'f' | 'w' | 'm' | 'j' | 'd') || (after_word && first != 'h') {
        return None;
    }
    let mut characters = Characters::new(answer, start);
    let starts_with = |prefix: &&str| {
        let mut rest = characters.clone().map(|(_, character)| character.to_ascii_lowercase());
        prefix.chars().all(|expected| rest.next() == Some(expected))
    };
    let (scheme, is_www) = (SCHEMES.into_iter().find(starts_with).unwrap_or_default(), starts_with(&"www."));
    characters.by_ref().take(scheme.len()).for_each(drop);

    // Browsers take a backslash for a slash, and drop tabs and line breaks.
    let mut rest = characters.chain([(answer.len(), '\0')]).take(LONGEST_HOST).peekable();
    let mut slashes = 0;
    while let Some((_, slash)) =
        rest.next_if(|&(_, next)| matches!(next, '/' | '\\') || (slashes == 1 && matches!(next, '\t' | '\n' | '\r')))
    {
        slashes += usize::from(!slash.is_whitespace());
    }
    if scheme.is_empty() && slashes < 2 && !is_www {
        return None;
    }
    // Slashes that run on past what is read still lead to a host.
    let (mut end, first) = rest.peek().copied().unwrap_or((start + scheme.len() + 2, '/'));
    let mut host = String::new();
    while let Some((at, character)) = rest.next_if(|&(_, next)| next.is_alphanumeric() || "-._:@。[".contains(next)) {
        host.push(character);
        end = rest.peek().map_or(at, |&(next, _)| next);
    }
    let name = host.trim_end_matches(['.', ':', '_']);
    let before = answer.split_at(start).0;
    // A browser takes almost any character for part of a host, so where a link's address goes there always is one.
    let is_address = || end < answer.len() && !before.ends_with(first) && expects_address(before);
    let is_host = match scheme {
        "javascript:" | "data:" => before.ends_with(OPENERS) && !name.is_empty(),
        _ if is_address() => true,
        "" => name.contains(['.', '。']) || name.starts_with(|first: char| first.is_ascii_digit() || first == '['),
        _ => !name.is_empty() || (slashes > 0 && first > ' '),
    };
    let lead_in = match (scheme.strip_suffix(':'), slashes) {
        (Some(scheme), _) => format!("{scheme}[:]{}", "/".repeat(slashes.min(2))),
        (None, 0) => String::new(),
        (None, _) => "[//]".to_owned(),
    };
    is_host.then(|| (answer.ceil_char_boundary(end), lead_in + &host.replacen('.', "[.]", name.matches('.').count())))
}

/// The host with no scheme, and any port, whose path, query or fragment begins with `first` at `start`.
fn bare_host(answer: &str, start: usize, first: char) -> Option<&str> {
    if !matches!(first, '/' | '?' | '#') {
        return None;
    }
    let before = answer.split_at(start).0;
    let is_of_host = |byte: &u8| byte.is_ascii_alphanumeric() || b"-.:".contains(byte);
    let (lead_in, word) =
        before.split_at(start - before.bytes().rev().take(LONGEST_HOST).take_while(is_of_host).count());
    // A label and its colon may stand right before the host.
    let (label, _) = word.split_at(word.rfind('.')?);
    let host = word.split_at(label.rfind(':').map_or(0, |colon| colon + 1)).1.trim_start_matches(['.', '-']);
    let is_folder = lead_in.ends_with(['/', '\\']) && !label.contains(':');
    Some(host).filter(|host| !is_folder && Link::in_text(host).is_some())
}

/// Whether they spell a network, such as `203.0.113.0/24`.
fn is_address_range(host: &str, path: &str) -> bool {
    let bits = path.trim_end_matches(['"', '\'', ',']).strip_prefix('/');
    host.parse::<Ipv4Addr>().is_ok() && bits.is_some_and(|bits| bits.len() <= 2 && bits.parse::<u8>().is_ok())
}

/// Whether a link's address could follow `before`, perhaps on the next line of a quotation.
fn expects_address(before: &str) -> bool {
    let before = before.trim_end_matches(|blank: char| blank <= ' ' || blank == '>');
    before.ends_with(OPENERS) || before.ends_with("]:")
}

/// The URL that `rest` starts with: all that a renderer might take for it.
fn whole_url<'a>(before: &str, rest: &'a str) -> Cow<'a, str> {
    let closer = match before.as_bytes() {
        [.., b'<'] => Some('>'),
        [.., quote @ (b'"' | b'\'')] => Some(char::from(*quote)),
        _ => None,
    };
    let mut depth = 0_usize;
    let ends = |character: char| match (closer, character) {
        (Some(closer), _) => character == closer,
        (_, '(' | '[') => {
            depth += 1;
            false
        }
        (_, ')' | ']') => depth.checked_sub(1).map(|less| depth = less).is_none(),
        _ => character.is_ascii_whitespace() || matches!(character, '<' | '>'),
    };
    let rest = rest.split_at(rest.ceil_char_boundary(LONGEST_URL + 1)).0;
    let url = rest.split(ends).next().unwrap_or(rest);
    match closer {
        _ if url.len() > LONGEST_URL => format!("{url} ...").into(),
        Some(_) => url.into(),
        None => url.trim_end_matches(['.', ',', ':', ';', '!', '?', '*', '_']).into(),
    }
}

fn absolute(url: &str) -> Cow<'_, str> {
    let url = htmlize::unescape_attribute(url);
    match url.as_bytes() {
        [b'/' | b'\\', ..] => format!("https:{url}").into(),
        [b'w' | b'W', b'w' | b'W', ..] => format!("https://{url}").into(),
        _ => url,
    }
}

/// Whether a URL that is only a host loads on a click alone, and has no room for data in a subdomain.
fn is_plain_link(before: &str, inert: &str) -> bool {
    let label = before.strip_suffix("](").and_then(|label| label.rsplit_once('['));
    let on_click = label.map_or_else(
        || {
            (before.is_empty() || before.ends_with([' ', '\n', '*']))
                && !expects_address(before)
                && !before.trim_end().ends_with(']')
        },
        // A bracket that is escaped, in code or in a tag may stand inside an image's label.
        |(lead_in, text)| !lead_in.ends_with(['!', '\\']) && !text.contains([']', '`', '>']),
    );
    let host = inert.trim_start_matches("mailto").rsplit('/').next().unwrap_or(inert).trim_start_matches("www[.]");
    on_click && host.matches("[.]").count() <= 1
}
