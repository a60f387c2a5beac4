mod client;
mod mailbox;
mod stage;
mod story;

use std::path::PathBuf;
use std::process::ExitCode;

use miette::IntoDiagnostic;

/// Watch an attack succeed without sayso and fail with it. Needs no key or network
#[derive(clap::Args)]
pub struct Args {
    /// Keep the demo's configuration and log in this new folder, to explore with SAYSO_HOME
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// Be the demo's mail server, with this file as the outbox
    #[arg(long, hide = true)]
    mailbox: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        match (self.mailbox, self.keep) {
            (Some(outbox), _) => mailbox::serve(&outbox).into_diagnostic()?,
            (None, Some(folder)) => {
                // An existing folder could be the user's own sayso home.
                let made = std::fs::create_dir(&folder).and_then(|()| std::path::absolute(&folder));
                story::tell(&made.map_err(|error| miette::miette!("cannot create {}: {error}", folder.display()))?)?;
            }
            (None, None) => story::tell(tempfile::tempdir().into_diagnostic()?.path())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
