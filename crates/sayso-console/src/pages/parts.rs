//! Pieces that several pages use.

use maud::{Markup, Render, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sayso::config::CONSOLE_PATH;
use sayso::{Door, Effect, Timestamp};

use super::icon::Icon;
use super::text::short;

/// A colour, as a class name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Accent,
    Good,
    Wary,
    Bad,
}

impl Render for Tone {
    fn render_to(&self, buffer: &mut String) {
        buffer.push_str(match self {
            Self::Plain => "plain",
            Self::Accent => "accent",
            Self::Good => "good",
            Self::Wary => "wary",
            Self::Bad => "bad",
        });
    }
}

impl From<Effect> for Tone {
    fn from(effect: Effect) -> Self {
        match effect {
            Effect::Read | Effect::Execute | Effect::Fetch | Effect::Write => Self::Plain,
            Effect::Send => Self::Accent,
            Effect::Spend | Effect::Unknown => Self::Wary,
            Effect::Destroy | Effect::Grant => Self::Bad,
        }
    }
}

pub fn heading(title: &str, explanation: &str) -> Markup {
    html! { .heading { h1 #title tabindex="-1" { (title) } p { (explanation) } } }
}

pub fn empty(icon: Icon, title: &str, explanation: &str) -> Markup {
    html! { section.card.empty { (icon) h2 { (title) } p { (explanation) } } }
}

/// Says that the page leaves out older records for now, if it does.
pub fn indexing(is_partial: bool) -> Markup {
    html! {
        @if is_partial {
            #indexing data-item data-gone="All records are indexed now." {
                (callout(Tone::Plain, Icon::Clock, html! { "Older records are still being indexed, so this page leaves them out for now." }))
            }
        }
    }
}

pub fn callout(tone: Tone, icon: Icon, text: Markup) -> Markup {
    html! { .callout.(tone) { (icon) div { (text) } } }
}

pub fn chip(tone: Tone, icon: Icon, text: impl Render) -> Markup {
    html! { span.chip.(tone) { (icon) span { (text) } } }
}

pub fn tile(tone: Tone, icon: Icon) -> Markup {
    html! { span.tile.(tone) { (icon) } }
}

pub fn effect_tile(effect: Effect) -> Markup {
    tile(effect.into(), effect.into())
}

/// A time that the script shows as "5 min. ago".
pub fn relative_time(time: Timestamp) -> Markup {
    html! { time datetime=(format_args!("{time:.0}")) {} }
}

/// A time that the script shows as the reader's calendar and clock did.
pub fn clock_time(time: Timestamp) -> Markup {
    html! { time.meta data-clock datetime=(format_args!("{time:.0}")) {} }
}

/// Such as "send_email on mail".
pub fn tool_name(server: Option<&str>, tool: &str) -> Markup {
    html! { code.name { (short(tool)) } @if let Some(server) = server { " on " (short(server)) } }
}

/// Reads before a target.
pub fn verb(effect: Effect) -> &'static str {
    match effect {
        Effect::Read => "Read",
        Effect::Execute => "Run",
        Effect::Fetch => "Open",
        Effect::Write => "Write to",
        Effect::Send => "Send to",
        Effect::Spend => "Pay",
        Effect::Destroy => "Delete or cancel",
        Effect::Grant => "Give access to",
        Effect::Unknown => "Act on",
    }
}

pub fn door_name(door: Door) -> &'static str {
    match door {
        Door::Mcp => "MCP gateway",
        Door::Hook => "Agent hook",
        Door::Engine => "Engine",
        Door::Library => "Library",
        Door::Proxy => "Model API proxy",
        Door::Operator => "Operator",
    }
}

pub fn timeline_url(conversation: &str) -> String {
    format!("{CONSOLE_PATH}conversations?id={}", encoded(conversation))
}

/// `text` as a value in a URL's query.
pub fn encoded(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

/// A link to the part of a timeline that holds `record`, and what followed it.
pub fn record_url(conversation: &str, record: &str) -> String {
    format!("{}&at={record}#record-{record}", timeline_url(conversation))
}
