use std::io;
use std::process::ExitCode;

use sayso::Guard;

use crate::report::unless_reader_left;

/// Run the Guard as a co-process: one JSON line in, one JSON line out
#[derive(clap::Args)]
pub struct Args {
    /// Refuse lines longer than this
    #[arg(long, alias = "max-message-bytes", value_name = "BYTES", default_value_t = sayso_engine::LONGEST_LINE)]
    max_message_size: u64,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = Guard::open()?;
        // The announcer keeps the store open, so that its write-ahead log would stay behind.
        if guard.config().approvals.webhooks().next().is_some() {
            sayso_channels::keep_announcing(&guard)?;
        }
        unless_reader_left(sayso_engine::serve(guard, io::stdin().lock(), io::stdout().lock(), self.max_message_size))?;
        Ok(ExitCode::SUCCESS)
    }
}
