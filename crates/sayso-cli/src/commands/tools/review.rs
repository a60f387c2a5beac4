//! Settles the tools that sayso could not classify, a server at a time.

use std::collections::{BTreeMap, BTreeSet};

use sayso::{Effect, Guard, KnownTool};

use crate::report::counted;
use crate::terminal::{Person, excerpt, operator};

pub fn review(guard: &Guard, tools: &[KnownTool]) -> miette::Result<()> {
    let person = Person::at_terminal("sayso tools --review")?;
    let mut servers: BTreeMap<Option<&str>, Vec<(&KnownTool, Effect)>> = BTreeMap::new();
    for (tool, class) in tools.iter().zip(guard.classify(tools)?).filter(|(_, class)| class.doubtful) {
        servers.entry(tool.server.as_deref()).or_default().push((tool, class.effect));
    }
    if servers.is_empty() {
        return person.show("No tool is in doubt.");
    }
    for (server, doubtful) in servers {
        let name = server.map_or_else(|| "The application's own tools".to_owned(), |server| excerpt(server, 60));
        person.show(&format!(
            "\n{name}: {} in doubt. The descriptions are the server's own.",
            counted(doubtful.len(), "tool")
        ))?;
        for (number, (tool, effect)) in (1..).zip(&doubtful) {
            let description = tool.definition.get("description").and_then(|text| text.as_str()).unwrap_or_default();
            person.show(&format!(
                "{number:3}  {effect:8} {}  {}",
                excerpt(tool.name(), 60),
                excerpt(description, 100)
            ))?;
        }
        let Some(reads) = choose(&person, "Which of them only read?", doubtful.len())? else { return Ok(()) };
        let question = "Which of the others only change your own things, in a way that you can undo?";
        let writes = if reads.len() < doubtful.len() { choose(&person, question, doubtful.len())? } else { None };
        let writes = &writes.unwrap_or_default() - &reads;
        for (number, (tool, _)) in (1..).zip(&doubtful) {
            if reads.contains(&number) || writes.contains(&number) {
                guard.settle_tool(
                    tool,
                    if reads.contains(&number) { Effect::Read } else { Effect::Write },
                    &operator(),
                )?;
            }
        }
        let settled = counted(reads.len() + writes.len(), "tool");
        person.show(&format!(
            "Settled {settled}, until the server changes them. `sayso permissions` lists and revokes these."
        ))?;
    }
    Ok(())
}

/// The numbers that the person types, or None if the input has ended.
fn choose(person: &Person, question: &str, count: usize) -> miette::Result<Option<BTreeSet<usize>>> {
    loop {
        let Some(typed) = person.ask(&format!("{question} [numbers such as 1 3-5, all, or Enter for none]"))? else {
            return Ok(None);
        };
        match numbers(&typed, count) {
            Some(chosen) => return Ok(Some(chosen)),
            None => person.show(&format!("Give numbers from 1 to {count}."))?,
        }
    }
}

fn numbers(typed: &str, count: usize) -> Option<BTreeSet<usize>> {
    let mut chosen = BTreeSet::new();
    for item in typed.split([' ', ',']).filter(|item| !item.is_empty() && *item != "none") {
        let (first, last) = match item.split_once('-') {
            _ if item == "all" => (1, count),
            Some((first, last)) => (first.parse().ok()?, last.parse().ok()?),
            None => (item.parse().ok()?, item.parse().ok()?),
        };
        (1 <= first && first <= last && last <= count).then(|| chosen.extend(first..=last))?;
    }
    Some(chosen)
}
