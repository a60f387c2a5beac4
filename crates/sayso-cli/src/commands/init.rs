use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use miette::IntoDiagnostic;
use sayso_setup::{Client, Computer, Options, Plan};

use crate::interview::{Interview, channel, mail_domain};

const BOLD: Style = Style::new().bold();

/// Put sayso in front of the agents on this computer
///
/// Finds Claude Code, Claude Desktop, Codex, Copilot CLI, Cursor, Gemini CLI, OpenCode and VS Code, shows the change, and then guards their
/// MCP servers and installs hooks. Run it again after adding a server.
#[derive(clap::Args)]
pub struct Args {
    /// Only these agents
    #[arg(value_name = "AGENT", value_parser = client_parser())]
    clients: Vec<Client>,
    /// Show the change and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Ask nothing: take the default answers
    #[arg(short, long)]
    yes: bool,
    /// Take sayso out again, keeping the edits made since
    #[arg(long)]
    undo: bool,
    /// Leave this MCP server alone
    #[arg(long, value_name = "SERVER", conflicts_with = "undo")]
    skip: Vec<String>,
    /// Also change project files that git tracks
    #[arg(long, conflicts_with = "undo")]
    tracked: bool,
    /// Leave the agents' sandboxes as they are
    #[arg(long, conflicts_with = "undo")]
    no_sandbox: bool,
    /// Leave plain-text tokens where they are
    #[arg(long, conflicts_with = "undo")]
    no_keyring: bool,
    /// Let agents send mail to this domain unasked
    #[arg(long, value_name = "DOMAIN", value_parser = mail_domain, conflicts_with = "undo")]
    allow_mail: Vec<String>,
    /// Let agents post to this channel unasked
    #[arg(long, value_name = "CHANNEL", value_parser = channel, conflicts_with = "undo")]
    allow_channel: Vec<String>,
    /// Use this agent's own command as the planner: claude-code, codex or gemini
    #[arg(long, value_name = "AGENT", value_parser = client_parser(), hide_possible_values = true, conflicts_with = "undo")]
    planner: Option<Client>,
    /// The sayso that agents are to run [default: this one, copied out of a cache if need be]
    #[arg(long, value_name = "PATH", conflicts_with = "undo")]
    program: Option<PathBuf>,
}

pub(super) fn client_parser() -> impl TypedValueParser<Value = Client> {
    let find = |id: String| Client::ALL.into_iter().find(|client| client.id() == id).ok_or("not an agent");
    PossibleValuesParser::new(Client::ALL.map(Client::id)).try_map(find)
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let computer = Computer::current()?;
        let mut interview = Interview {
            takes_defaults: self.yes || self.dry_run,
            declines_sandbox: self.no_sandbox,
            declines_keyring: self.no_keyring,
            planner: self.planner,
            recipients: [self.allow_mail, self.allow_channel].concat(),
        };
        let options = Options { clients: self.clients, skip: self.skip, tracked: self.tracked, program: self.program };
        let plan = match self.undo {
            true => Plan::undo(&computer, &options.clients)?,
            false => Plan::install(&computer, &options, &mut interview)?,
        };
        if !self.undo && plan.clients.is_empty() && plan.problems.is_empty() && plan.is_empty() {
            miette::bail!(help = "Name one to set it up anyway: sayso init claude-code", "no agent was found");
        }

        let mut out = anstream::stdout();
        show(&mut out, &plan, &computer).into_diagnostic()?;
        let outcome = if plan.is_empty() {
            "Nothing to change."
        } else if self.dry_run {
            "This was a dry run: nothing was written."
        } else if !interview.confirm("Make these changes?")? {
            writeln!(out, "Nothing was written.").into_diagnostic()?;
            return Ok(ExitCode::FAILURE);
        } else {
            plan.apply(&computer)?;
            match self.undo {
                true => "Restored. Restart your agents.",
                false => "Done. Restart your agents, then run `sayso doctor`. `sayso init --undo` takes it all back.",
            }
        };
        writeln!(out, "{BOLD}{outcome}{BOLD:#}")
            .and_then(|()| list(&mut out, "\nLeft for you to do", &plan.next_steps))
            .into_diagnostic()?;
        Ok(if plan.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn show(out: &mut impl Write, plan: &Plan, computer: &Computer) -> io::Result<()> {
    if !plan.clients.is_empty() {
        writeln!(out, "Found {}.\n", plan.clients.iter().map(Client::to_string).collect::<Vec<_>>().join(", "))?;
    }
    for change in &plan.changes {
        writeln!(out, "{BOLD}{}{BOLD:#}", computer.show(change.path()))?;
        for line in change.diff() {
            let style = match line.chars().next() {
                Some('+') => AnsiColor::Green.on_default(),
                Some('-') => AnsiColor::Red.on_default(),
                Some('@') => AnsiColor::Cyan.on_default(),
                _ => Style::new(),
            };
            writeln!(out, "{style}{line}{style:#}")?;
        }
        writeln!(out)?;
    }
    if let Some(copy) = plan.copies_program_to() {
        let copy = computer.show(copy.as_ref());
        writeln!(
            out,
            "This sayso may be cleared away, so agents get a copy in {copy}. After an upgrade, run init again.\n"
        )?;
    }
    list(out, "Not protected", &plan.unprotected)?;
    list(out, "Problems", &plan.problems)
}

fn list(out: &mut impl Write, heading: &str, items: &[String]) -> io::Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(out, "{BOLD}{heading}{BOLD:#}")?;
    items.iter().try_for_each(|item| writeln!(out, "  - {item}"))?;
    writeln!(out)
}
