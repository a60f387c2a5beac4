//! The tools that sayso has seen, and what it takes each to do.

use std::collections::BTreeMap;

use maud::{Markup, html};
use sayso::{Error, Guard, KnownTool};

use super::icon::Icon;
use super::parts::{empty, heading};
use super::text::{counted, short};

pub fn page(guard: &Guard) -> Result<Markup, Error> {
    let tools = guard.tools()?;
    let mut servers = BTreeMap::<_, Vec<_>>::new();
    for tool in &tools {
        servers.entry(tool.server.as_deref()).or_default().push(tool);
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
            ul.card.rows { @for tool in tools { li { (row(guard, tool)) } } }
        }
    })
}

fn row(_guard: &Guard, tool: &KnownTool) -> Markup {
    let description = tool.definition.get("description").and_then(|text| text.as_str()).unwrap_or_default();
    html! {
        .row tabindex="-1" data-stop {
            div { p.title { code.name { (short(tool.name())) } } p.meta { (short(description)) } }
        }
    }
}
