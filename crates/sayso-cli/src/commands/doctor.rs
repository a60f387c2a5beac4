use std::io::Write;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use sayso_setup::doctor::{self, Status};
use sayso_setup::{Client, Computer};

const BOLD: Style = Style::new().bold();

/// Prove the set-up by sending a harmless canary through each hook and MCP server
///
/// Starts each guarded server once. Exits with 1 if anything failed.
#[derive(clap::Args)]
pub struct Args {
    /// Only these agents
    #[arg(value_name = "AGENT", value_parser = super::init::client_parser())]
    clients: Vec<Client>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let mut has_failed = false;
        doctor::examine(&Computer::current()?, &self.clients, |heading, checks| {
            let mut text = format!("{BOLD}{heading}{BOLD:#}\n");
            for check in checks {
                let (label, colour) = match check.status {
                    Status::Good => ("ok  ", AnsiColor::Green),
                    Status::Warning => ("warn", AnsiColor::Yellow),
                    Status::Failure => ("FAIL", AnsiColor::Red),
                };
                let style = colour.on_default().bold();
                text += &format!("  {style}{label}{style:#}  {}\n", check.finding);
                text.extend(check.fix.map(|fix| format!("        {fix}\n")));
                has_failed |= check.status == Status::Failure;
            }
            // The exit status is still of use to a reader that has gone.
            let _ = anstream::stdout().write_all(text.as_bytes());
        });
        Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
