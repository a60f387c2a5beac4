mod review;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use miette::{Context, IntoDiagnostic};
use sayso::{Classification, Guard, KnownTool};
use serde_json::{Value, json};

use crate::report::{counted, unless_reader_left};
use crate::terminal::{excerpt, open_for_reading, write_json_line};

/// Show how each tool is classified, and why
#[derive(clap::Args)]
pub struct Args {
    /// Only the tools or servers whose name contains this
    name: Option<String>,
    /// Classify the MCP tool list in this JSON file, not the tools that sayso has seen
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Say which of the doubtful tools only read, or only change your own things. It needs a terminal.
    #[arg(long, conflicts_with_all = ["from", "json"])]
    review: bool,
    /// Print JSON, one tool a line
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = open_for_reading()?;
        let mut tools = match &self.from {
            Some(path) => read(path).wrap_err_with(|| format!("cannot read a tool list from {}", path.display()))?,
            None => guard.tools()?,
        };
        if let Some(name) = &self.name {
            tools.retain(|tool| {
                tool.name().contains(name) || tool.server.as_ref().is_some_and(|server| server.contains(name))
            });
        }
        if tools.is_empty() {
            let none = if self.name.is_some() { "No such tool is known" } else { "No tool is known yet" };
            eprintln!("{none}. sayso learns a server's tools when a client lists them through it.");
        }
        if self.review {
            review::review(&guard, &tools)?;
        } else {
            unless_reader_left(self.list(&guard, &tools, guard.classify(&tools)?))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn list(&self, guard: &Guard, tools: &[KnownTool], classes: Vec<Classification>) -> io::Result<()> {
        let mut out = anstream::stdout().lock();
        let doubtful = classes.iter().filter(|class| class.doubtful).count();
        for (tool, class) in tools.iter().zip(classes) {
            let server = tool.server.as_deref();
            let hidden = guard.gate().hides(server, tool.name());
            if self.json {
                let arguments: serde_json::Map<_, _> =
                    class.arguments.iter().map(|(name, part)| (name.clone(), json!(part))).collect();
                let line = json!({ "server": server, "tool": tool.name(), "effect": class.effect, "why": class.why, "arguments": arguments, "records": class.records, "hidden": hidden, "doubtful": class.doubtful });
                write_json_line(&mut out, &line)?;
                continue;
            }
            let name = excerpt(
                &server.map_or_else(|| tool.name().to_owned(), |server| format!("{server}/{}", tool.name())),
                100,
            );
            writeln!(out, "{:8} {name}{}: {}", class.effect, if hidden { " (hidden)" } else { "" }, class.why)?;
            let parts: Vec<String> =
                class.arguments.iter().map(|(name, part)| format!("{} = {}", excerpt(name, 60), json!(part))).collect();
            if !parts.is_empty() {
                writeln!(out, "{:8} {}", "", parts.join(", "))?;
            }
        }
        if !self.json && doubtful > 0 && self.from.is_none() {
            writeln!(out, "\nIn doubt: {}. `sayso tools --review` settles them.", counted(doubtful, "tool"))?;
        }
        if !self.json && !tools.is_empty() {
            let file = guard.home().join("sayso.toml");
            writeln!(
                out,
                "\nTo correct one, add a line such as this at the top of {}:\n  tools.NAME.effect = \"read\"",
                file.display()
            )?;
        }
        Ok(())
    }
}

/// A list of tools, alone or in a `tools/list` result or response.
fn read(path: &std::path::Path) -> miette::Result<Vec<KnownTool>> {
    let text = std::fs::read_to_string(path).into_diagnostic()?;
    let document: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).into_diagnostic()?;
    let list = ["", "/tools", "/result/tools"].into_iter().find_map(|place| document.pointer(place)?.as_array());
    let list = list.ok_or_else(|| miette::miette!("it holds neither a list nor `tools`"))?;
    Ok(list.iter().map(|definition| KnownTool { server: None, definition: definition.clone() }).collect())
}
