use std::process::ExitCode;

/// Run the Guard as a co-process: one JSON line in, one JSON line out
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        miette::bail!("the engine is not built yet")
    }
}
