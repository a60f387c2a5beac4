use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use sayso::Guard;
use sayso_mcp::pins::{self, Change, Shadow};
use serde_json::json;

use crate::report::{counted, unless_reader_left};
use crate::terminal::{Person, excerpt, write_json_line};

const BOLD: Style = Style::new().bold();

/// Review tool definitions that changed since their first use, and tools that shadow another server's
///
/// Exits with 1 while a change is held.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON, one change or shadow a line
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each held change and ask whether to accept it. Needs a terminal
    Accept {
        /// Only this server's
        server: Option<String>,
    },
    /// Drop a server's pins, so that what it offers next is pinned afresh. Needs a terminal
    Forget { server: String },
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = Guard::open()?;
        match self.action {
            Some(Action::Accept { server }) => accept(&guard, server.as_deref())?,
            Some(Action::Forget { server }) => {
                let person = Person::at_terminal("sayso pins forget")?;
                miette::ensure!(pins::forget(&guard, &server)?, "no server called {} has pins", excerpt(&server, 60));
                person.show("Forgotten.")?;
            }
            None => {
                let (changes, shadows) = (pins::changes(&guard)?, pins::shadows(&guard)?);
                let listed = match self.json {
                    true => list_as_json(&changes, &shadows),
                    false => list(&pins::counts(&guard)?, &changes, &shadows),
                };
                unless_reader_left(listed)?;
                return Ok(ExitCode::from(u8::from(!changes.is_empty())));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn accept(guard: &Guard, server: Option<&str>) -> miette::Result<()> {
    let person = Person::at_terminal("sayso pins accept")?;
    let mut changes = pins::changes(guard)?;
    changes.retain(|change| server.is_none_or(|server| change.server() == server));
    if changes.is_empty() {
        return person.show("No change is held.");
    }
    for change in changes {
        person.show(&described(&change))?;
        match person.ask("Accept this change? [y/N]")?.as_deref() {
            Some("y" | "yes") => {
                change.accept(guard)?;
                person.show("Accepted.")?;
            }
            Some(_) => person.show("Still held.")?,
            None => break,
        }
    }
    Ok(())
}

fn list(counts: &[(String, usize)], changes: &[Change], shadows: &[Shadow]) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    if counts.is_empty() {
        return writeln!(out, "Nothing is pinned yet. A server's tools are pinned when sayso first sees them.");
    }
    for (server, tools) in counts {
        writeln!(out, "{}: {} pinned", excerpt(server, 60), counted(*tools, "tool"))?;
    }
    shadows.iter().try_for_each(|shadow| writeln!(out, "{shadow}."))?;
    changes.iter().try_for_each(|change| writeln!(out, "{}", described(change)))?;
    if !changes.is_empty() {
        writeln!(out, "\n{} held. To let them through, run `sayso pins accept`.", counted(changes.len(), "change"))?;
    }
    Ok(())
}

fn list_as_json(changes: &[Change], shadows: &[Shadow]) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    changes.iter().try_for_each(|change| write_json_line(&mut out, &json!({ "change": change })))?;
    shadows.iter().try_for_each(|shadow| write_json_line(&mut out, &json!({ "shadow": shadow })))
}

fn described(change: &Change) -> String {
    change.diff().lines().fold(format!("\n{BOLD}{change}:{BOLD:#}"), |text, line| {
        let colour = if line.starts_with('+') { AnsiColor::Green } else { AnsiColor::Red }.on_default();
        format!("{text}\n  {colour}{line}{colour:#}")
    })
}
