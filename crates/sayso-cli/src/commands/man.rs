use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;
use miette::{Context, IntoDiagnostic};

/// Print the manual page, or write one for every command
#[derive(clap::Args)]
pub struct Args {
    /// Write sayso.1, sayso-init.1 and the rest to this folder
    #[arg(long, value_name = "FOLDER")]
    to: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let command = crate::Cli::command().disable_help_subcommand(true);
        match self.to {
            None => clap_mangen::Man::new(command).render(&mut std::io::stdout()).into_diagnostic()?,
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(command, &folder))
                .into_diagnostic()
                .with_context(|| format!("cannot write to {}", folder.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
