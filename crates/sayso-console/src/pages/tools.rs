//! The tools that sayso has seen, and what it takes each to do.

use std::collections::{BTreeMap, HashSet};

use maud::{Markup, html};
use sayso::config::{Part, Records};
use sayso::{Activity, Classification, Effect, Error, Filter, Guard};
use serde_json::json;

use super::icon::Icon;
use super::parts::{Tone, effect_tile, empty, encoded, heading, indexing};
use super::query::choice;
use super::text::{counted, short};
use super::{PATIENCE, PageQuery};

const MOST_SHOWN: usize = 300;

const CORRECTIONS: [(Effect, &str); 6] = [
    (Effect::Read, "It only reads"),
    (Effect::Write, "It changes my own things"),
    (Effect::Send, "It sends"),
    (Effect::Spend, "It spends"),
    (Effect::Destroy, "It deletes"),
    (Effect::Grant, "It gives access"),
];

struct Tool {
    server: Option<String>,
    name: String,
    /// None if it was never declared.
    description: Option<String>,
    class: Classification,
}

pub fn page(guard: &Guard, query: &PageQuery) -> Result<Markup, Error> {
    // Two readings of the log share one page's time.
    let (activity, filter) = (guard.activity(PATIENCE / 2)?, query.filter());
    let mut tools = all(guard, &activity)?;
    let is_empty = tools.is_empty();
    let of_calls = Filter { text: None, ..filter.clone() };
    let called = query.is_about_calls().then(|| guard.search_tools(&of_calls, PATIENCE)).transpose()?;
    tools.retain(|tool| {
        (query.effect.is_empty() || query.effect == tool.class.effect.name())
            && filter.admits_tool(&tool.name, &[&tool.server, &tool.description].map(|it| it.as_deref().unwrap_or("")))
            && called.as_ref().is_none_or(|called| called.names.contains(&tool.name))
    });
    let mut servers = BTreeMap::<_, Vec<_>>::new();
    for tool in tools.iter().take(MOST_SHOWN) {
        servers.entry(tool.server.as_deref()).or_default().push(tool);
    }
    let others = [Effect::Execute, Effect::Fetch, Effect::Unknown];
    let effects: Vec<_> =
        CORRECTIONS.iter().map(|(effect, _)| effect).chain(&others).map(|it| (it.name(), it.name())).collect();
    Ok(html! {
        (heading("Tools", "What sayso takes each tool to do. Where that is a guess, you can correct it here."))
        (query.form("tools", html! {
            (choice("Effect", "effect", &query.effect, &effects))
            (query.call_fields(query.decision_field()))
        }))
        (indexing(activity.is_partial))
        @if called.is_some_and(|called| called.is_partial) {
            p.meta { "Only the newer calls were searched. Set “Until” to look at older ones." }
        }
        @if is_empty {
            (empty(Icon::Sliders, "No tools yet", "They appear once an agent lists or calls them through sayso."))
        } @else if tools.is_empty() {
            (empty(Icon::Query, "No tool matches", "A search looks at names, servers and descriptions, and the filters at a tool’s calls."))
        }
        @for (server, tools) in servers {
            h2.section.clip {
                @match server { Some(name) => (short(name)), None => "The application’s own" }
                " " span.meta { (counted(tools.len(), "tool")) }
            }
            ul.card.rows { @for tool in tools { li { (tool.row(guard)) } } }
        }
        @if tools.len() > MOST_SHOWN { p.meta.more { "A search finds the " (counted(tools.len() - MOST_SHOWN, "other tool")) "." } }
    })
}

/// Those that were declared, and then those that were only called.
fn all(guard: &Guard, activity: &Activity) -> Result<Vec<Tool>, Error> {
    let (declared, mut tools) = (guard.tools()?, Vec::new());
    for (tool, class) in declared.iter().zip(guard.classify(&declared)?) {
        let description = tool.definition.get("description").and_then(|text| text.as_str()).unwrap_or_default();
        tools.push(Tool {
            server: tool.server.clone(),
            name: tool.name().into(),
            description: Some(description.into()),
            class,
        });
    }
    let known: HashSet<_> = declared.iter().map(|tool| (tool.server.as_deref(), tool.name())).collect();
    let mut called: Vec<_> = activity.called_tools().collect();
    called.retain(|tool| !known.contains(&(tool.server.as_deref(), tool.name.as_str())));
    for (class, tool) in guard.classify_undeclared(&called)?.into_iter().zip(called) {
        tools.push(Tool { server: tool.server, name: tool.name, description: None, class });
    }
    Ok(tools)
}

impl Tool {
    fn row(&self, guard: &Guard) -> Markup {
        let Self { server, name, description, class } = self;
        let id = format!("tool-{}/{}", encoded(server.as_deref().unwrap_or_default()), encoded(name));
        let calls = PageQuery::default().url("conversations", &[("tool", &format!("\"{name}\""))]);
        html! {
            .row.tool id=(id) tabindex="-1" data-stop data-item {
                (effect_tile(class.effect))
                div {
                    p.title {
                        code.name { (short(name)) }
                        span.chip.(Tone::from(class.effect)) { (class.effect) }
                        @if guard.gate().hides(server.as_deref(), name) { span.chip.plain { "hidden" } }
                        @if description.is_none() { span.chip.plain { "never declared" } }
                    }
                    @if let Some(text) = description.as_ref().filter(|text| !text.is_empty()) {
                        p.meta.line { "“" (short(text)) "”" }
                    }
                    p.meta.dotted {
                        span { "Because " (short(&class.why)) }
                        @match class.records {
                            Records::None => {},
                            Records::Public => span { "Anyone can add to its results" },
                            Records::Objects => span { "Its results vouch for your own things" },
                            Records::Directory => span { "Its results vouch for people you know" },
                        }
                        span { a href=(calls) { "Its calls" } }
                    }
                    .chips.below {
                        @for (name, part) in class.arguments.iter().filter(|(_, part)| *part != Part::Ignored) {
                            span.argument { code { (short(name)) } " " (format!("{part:?}").to_lowercase()) }
                        }
                    }
                    @if class.guessed { (self.corrections(&id)) }
                }
            }
        }
    }

    fn corrections(&self, id: &str) -> Markup {
        html! {
            details.corrections id={ "correct-" (id) } {
                summary { "Correct this" }
                p.meta { "A tool that only reads, or only changes your own things, runs without a question." }
                .chips.below {
                    @for (effect, label) in CORRECTIONS {
                        button.small data-post="correct" data-grants
                            data-body=(json!({ "server": self.server, "tool": self.name, "effect": effect })) { (label) }
                    }
                }
            }
        }
    }
}
