//! The tools that sayso has seen, and what it takes each to do.

use std::collections::BTreeMap;

use maud::{Markup, html};
use sayso::config::{Part, Records};
use sayso::{Error, Guard, KnownTool};

use super::icon::Icon;
use super::parts::{Tone, effect_tile, empty, heading};
use super::text::{counted, short};

pub fn page(guard: &Guard) -> Result<Markup, Error> {
    let tools = guard.tools()?;
    let mut servers = BTreeMap::<_, Vec<_>>::new();
    for (tool, class) in tools.iter().zip(guard.classify(&tools)?) {
        servers.entry(tool.server.as_deref()).or_default().push((tool, class));
    }
    Ok(html! {
        (heading("Tools", "What sayso takes each tool to do. Correct it under [tools] in sayso.toml."))
        @if tools.is_empty() {
            (empty(Icon::Sliders, "No tools yet", "They appear once an agent lists its tools through sayso."))
        }
        @for (server, tools) in servers {
            h2.section.clip {
                @match server { Some(name) => (short(name)), None => "The application’s own" }
                " " span.meta { (counted(tools.len(), "tool")) }
            }
            ul.card.rows { @for (tool, class) in tools { li { (row(guard, tool, &class)) } } }
        }
    })
}

fn row(guard: &Guard, tool: &KnownTool, class: &sayso::Classification) -> Markup {
    let server = tool.server.as_deref();
    let description = tool.definition.get("description").and_then(|text| text.as_str());
    html! {
        .row.tool tabindex="-1" data-stop {
            (effect_tile(class.effect))
            div {
                p.title {
                    code.name { (short(tool.name())) }
                    span.chip.(Tone::from(class.effect)) { (class.effect) }
                    @if guard.gate().hides(server, tool.name()) { span.chip.plain { "hidden" } }
                }
                @if let Some(description) = description { p.meta.line { "“" (short(description)) "”" } }
                p.meta.dotted {
                    span { "Because " (short(&class.why)) }
                    @match class.records {
                        Records::None => {},
                        Records::Public => span { "Anyone can add to its results" },
                        Records::Objects => span { "Its results vouch for your own things" },
                        Records::Directory => span { "Its results vouch for people you know" },
                    }
                }
                .chips.below {
                    @for (name, part) in class.arguments.iter().filter(|(_, part)| *part != Part::Ignored) {
                        span.argument { code { (short(name)) } " " (format!("{part:?}").to_lowercase()) }
                    }
                }
            }
        }
    }
}
