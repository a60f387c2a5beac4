//! One module a command: its arguments, and `run`.

mod engine;
mod scan;
mod serve;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Engine(engine::Args),
    Scan(scan::Args),
    Serve(serve::Args),
}

impl Command {
    pub fn run(self) -> miette::Result<ExitCode> {
        match self {
            Self::Engine(args) => args.run(),
            Self::Scan(args) => args.run(),
            Self::Serve(args) => args.run(),
        }
    }
}
