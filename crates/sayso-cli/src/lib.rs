//! The `sayso` command. It is a library so that the bindings can depend on it, and share its build.

mod commands;
mod interview;
mod report;
mod stops;
mod terminal;
mod walk;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;

/// The exit status of a command that could not run; 1 is left for "found something".
const COULD_NOT_RUN: u8 = 2;

const FIRST_STEPS: &str =
    "Start with `sayso demo`. `sayso init` guards your agents, and `sayso init --undo` takes that back.";

/// A prompt-injection firewall for AI agents.
#[derive(Parser)]
#[command(name = "sayso", version, after_help = FIRST_STEPS)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs the command line `arguments`, the program's name first.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    // A message in a log is searched for, so it is wrapped only for a person.
    let options = || miette::MietteHandlerOpts::new().wrap_lines(std::io::stderr().is_terminal());
    let _ = miette::set_hook(Box::new(move |_| Box::new(options().build())));
    sayso_channels::show_questions_on(&sayso_console::LocalPage);
    let arguments = Vec::from_iter(arguments);
    let command = commands::Command::without_parser(&arguments).unwrap_or_else(|| Cli::parse_from(arguments).command);
    command.run().unwrap_or_else(|error| {
        eprintln!("{error:?}");
        ExitCode::from(COULD_NOT_RUN)
    })
}
