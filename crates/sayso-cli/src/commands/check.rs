use std::io::Write;
use std::process::ExitCode;

use miette::IntoDiagnostic;
use sayso::{Decision, Door, Guard, Judgement, ToolCall};
use sayso_confine::Confinement;
use serde_json::json;

use crate::report::unless_reader_left;
use crate::terminal::{excerpt, open_for_reading, write_json_line};

/// Show what the gate would answer to one shell command or tool call
///
/// Nothing is run, asked or logged. The exit status is 0 if the call would run, and 1 if it would ask or be refused.
#[derive(clap::Args)]
pub struct Args {
    /// The shell command: one quoted line, or its words
    #[arg(required_unless_present = "tool", conflicts_with = "tool", trailing_var_arg = true)]
    command: Vec<String>,
    /// What the user asked for
    #[arg(long, short, value_name = "TEXT")]
    request: Option<String>,
    /// Check it as the next call of this conversation, and not as the first of a new one
    #[arg(long, short, value_name = "ID")]
    conversation: Option<String>,
    /// Check a call of this tool
    #[arg(long, value_name = "[SERVER/]NAME")]
    tool: Option<String>,
    /// The tool's arguments
    #[arg(long, value_name = "JSON", requires = "tool")]
    arguments: Option<String>,
    /// Check the command as for an agent whose commands are not confined
    #[arg(long)]
    unconfined: bool,
    /// Print the judgement as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let (guard, call) = (open_for_reading()?, self.call()?);
        let folder = std::env::current_dir().into_diagnostic()?;
        let id = match &self.conversation {
            Some(id) => known(&guard, id)?,
            // A conversation stays with the project that it began in.
            None => format!("check in {}", excerpt(&folder.to_string_lossy(), 200)),
        };
        let conversation = guard.conversation(Door::Hook, &id).in_folder(&folder);
        let is_command = call.server.is_none() && call.tool == "Bash";
        let confinement = match is_command && !self.unconfined {
            true => Confinement::of(&conversation, &std::env::current_exe().into_diagnostic()?, &folder)
                .into_diagnostic()?,
            false => None,
        };
        let conversation = confinement.as_ref().map_or(&conversation, Confinement::conversation);
        let judgement = conversation.check(self.request.as_deref(), &call)?;

        let mut out = anstream::stdout().lock();
        let how = if confinement.is_some() { "confined" } else { "unconfined" };
        unless_reader_left(match self.json {
            true => write_json_line(&mut out, &Judgement { notes: Default::default(), ..judgement.clone() }),
            false => out.write_all(describe(&judgement, is_command.then_some(how), &guard).as_bytes()),
        })?;
        Ok(ExitCode::from(u8::from(judgement.decision != Decision::Allow)))
    }

    fn call(&self) -> miette::Result<ToolCall> {
        let Some(name) = &self.tool else {
            let line = match self.command.as_slice() {
                [line] => line.clone(),
                words => shlex::try_join(words.iter().map(String::as_str)).into_diagnostic()?,
            };
            return Ok(ToolCall::new("check", "Bash", json!({ "command": line })));
        };
        let arguments = sayso::json::parse_strict(self.arguments.as_deref().unwrap_or("{}"))
            .map_err(|error| miette::miette!("--arguments is not JSON: {error}"))?;
        let split = name.strip_prefix("mcp__").map_or(name.split_once('/'), |rest| rest.split_once("__"));
        let (server, tool) = split.map_or((None, name.as_str()), |(server, tool)| (Some(server.to_owned()), tool));
        Ok(sayso_hooks::Host::ClaudeCode.known_call(ToolCall { server, ..ToolCall::new("check", tool, arguments) }))
    }
}

fn known(guard: &Guard, id: &str) -> miette::Result<String> {
    let last = guard.log(&sayso::Filter { conversation: Some(id.to_owned()), limit: Some(1), ..Default::default() })?;
    if last.is_empty() {
        miette::bail!("the log has no conversation {}", excerpt(id, 60));
    }
    Ok(id.to_owned())
}

fn describe(judgement: &Judgement, how_it_runs: Option<&str>, guard: &Guard) -> String {
    let mut text = format!("{}: {} ({})\n", judgement.decision, excerpt(&judgement.reason, 400), judgement.rule);
    if judgement.decision != Decision::Allow {
        text += &format!("It would {}\n", sayso::headline(judgement));
    }
    if let Some(how) = how_it_runs {
        text += &format!("It was judged as a command that runs {how}.\n");
    }
    if !guard.enforces() {
        text += "In observe mode it runs, whatever the answer.\n";
    }
    for permission in &judgement.always {
        text += &format!("It needs this entry in `allow`: {}\n", excerpt(&permission.to_string(), usize::MAX));
    }
    text
}
