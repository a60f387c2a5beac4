use std::io::IsTerminal;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use sayso_hooks::Host;

/// Answer one hook event of a coding agent, read from standard input
///
/// `sayso init` installs this in the agent's settings. It prints an objection, or how to run a command confined, or nothing.
#[derive(clap::Args)]
pub struct Args {
    /// The agent that sends the event
    #[arg(value_parser = PossibleValuesParser::new(Host::ALL.map(Host::name)).try_map(|name| name.parse::<Host>()))]
    pub host: Host,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        if std::io::stdin().is_terminal() {
            eprintln!("sayso is waiting for an agent's event on standard input. `sayso init` installs this hook.");
        }
        // A question that could not be put stays unanswered, and the call is refused.
        Ok(sayso_hooks::run(self.host, &|guard, question, deadline| {
            if let Err(error) = sayso_console::ask(guard, question, deadline) {
                eprintln!("sayso: {error}");
            }
        }))
    }
}
