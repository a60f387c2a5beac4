//! The query of a page's URL, and the form that writes its filters.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use sayso::config::CONSOLE_PATH;
use sayso::{Decision, Filter, Timestamp};
use serde::Deserialize;

use super::parts::encoded;

/// A filter's choices: what the URL says, and what the reader sees.
pub type Choices<'a> = &'a [(&'a str, &'a str)];

const DECISIONS: Choices<'_> = &[
    ("allow", "Allowed"),
    ("ask", "Asked"),
    ("deny", "Denied by sayso"),
    ("refused", "Refused by a person"),
    ("flagged", "Flagged by the scanner"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PageQuery {
    /// The conversation.
    pub id: Option<String>,
    /// Show what is around this record, or what its call changed.
    pub at: Option<i64>,
    /// Show what is before this record.
    pub before: Option<i64>,
    /// Show this question alone.
    pub question: Option<String>,
    /// Show this step of saved work.
    pub step: Option<i64>,
    /// Another way to show the page.
    pub view: Option<String>,
    /// The page stands still, and wants only its counts.
    pub menu_only: bool,
    /// The reader's time zone, by its IANA name.
    zone: String,

    pub text: String,
    pub target: String,
    pub tool: String,
    pub decision: String,
    pub effect: String,
    pub project: String,
    /// Days, both included.
    since: String,
    until: String,
}

impl PageQuery {
    pub fn zone(&self) -> TimeZone {
        TimeZone::get(&self.zone).unwrap_or(TimeZone::UTC)
    }

    /// When `day` begins for the reader.
    pub fn start_of(&self, day: Date) -> Option<Timestamp> {
        Some(day.to_zoned_datetime(self.zone()).ok()?.timestamp())
    }

    pub fn is_filtered(&self) -> bool {
        self.filters().iter().any(|(_, value)| !value.is_empty())
    }

    /// Whether a filter is set that only the log can answer.
    pub fn is_about_calls(&self) -> bool {
        let is_about_tools = |name: &str| ["text", "tool", "effect"].contains(&name);
        self.filters().iter().any(|(name, value)| !value.is_empty() && !is_about_tools(name))
    }

    pub fn filter(&self) -> Filter {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let whole_name = self.tool.trim().strip_prefix('"').and_then(|name| name.strip_suffix('"'));
        let decisions = [Decision::Allow, Decision::Ask, Decision::Deny];
        Filter {
            text: given(&self.text),
            target: given(&self.target),
            tool: whole_name.map(Into::into),
            tool_part: given(&self.tool).filter(|_| whole_name.is_none()),
            project: given(&self.project),
            decision: decisions.into_iter().find(|decision| decision.to_string() == self.decision),
            refused: self.decision == "refused",
            flagged: self.decision == "flagged",
            since: self.since.parse().ok().and_then(|day| self.start_of(day)),
            until: self.until.parse::<Date>().ok().and_then(|day| self.start_of(day.tomorrow().ok()?)),
            ..Filter::default()
        }
    }

    /// The URL of `page` with the same filters, and then `more`.
    pub fn url(&self, page: &str, more: &[(&str, &str)]) -> String {
        let pairs = self.filters().into_iter().chain(more.iter().copied()).filter(|(_, value)| !value.is_empty());
        let pairs: Vec<_> = pairs.map(|(name, value)| format!("{name}={}", encoded(value))).collect();
        format!("{CONSOLE_PATH}{page}{}{}", if pairs.is_empty() { "" } else { "?" }, pairs.join("&"))
    }

    /// A search box, and behind a fold the other `fields`.
    pub fn form(&self, page: &str, fields: Markup) -> Markup {
        let has_more = self.filters().iter().skip(1).any(|(_, value)| !value.is_empty());
        html! {
            form.search role="search" {
                input #search type="search" name="text" value=(self.text) aria-label="Search" placeholder="Search";
                button #find { "Search" }
                @if let Some(view) = &self.view { input type="hidden" name="view" value=(view); }
                @if self.is_filtered() { a.meta href={ (CONSOLE_PATH) (page) } { "Clear" } }
                details #filters open[has_more] { summary { "Filters" } .fields { (fields) } }
            }
        }
    }

    /// The filters of anything that is about calls. `decision` stands among them.
    pub fn call_fields(&self, decision: Markup) -> Markup {
        let field = |label: &str, kind: &str, name: &str, value: &str| {
            html! { label { (label) input id={ "filter-" (name) } type=(kind) name=(name) value=(value); } }
        };
        html! {
            (field("Target", "text", "target", &self.target))
            (field("Tool", "text", "tool", &self.tool))
            (decision)
            (field("Project", "text", "project", &self.project))
            (field("From", "date", "since", &self.since))
            (field("Until", "date", "until", &self.until))
        }
    }

    pub fn decision_field(&self) -> Markup {
        choice("Decision", "decision", &self.decision, DECISIONS)
    }

    fn filters(&self) -> [(&str, &str); 8] {
        [
            ("text", self.text.trim()),
            ("target", self.target.trim()),
            ("tool", self.tool.trim()),
            ("decision", &self.decision),
            ("effect", &self.effect),
            ("project", self.project.trim()),
            ("since", &self.since),
            ("until", &self.until),
        ]
    }
}

pub fn choice(label: &str, name: &str, chosen: &str, choices: Choices<'_>) -> Markup {
    html! {
        label {
            (label)
            select id={ "filter-" (name) } name=(name) {
                option value="" { "Any" }
                @for (value, label) in choices { option value=(value) selected[*value == chosen] { (label) } }
            }
        }
    }
}
