mod line;
mod show;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use sayso::{Filter, Guard};

use crate::report::{counted, unless_reader_left};
use crate::terminal::{Person, excerpt, open_for_reading, operator};

/// Show, verify and erase the audit log
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    show: show::Args,
}

#[derive(clap::Subcommand)]
enum Action {
    Verify(verify::Args),
    /// Print a signed line that says where the log ends now, to keep on another machine
    Checkpoint,
    /// Erase one conversation's content for good; the chain still verifies
    Erase {
        conversation: String,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// Remove records past `expiry.log_days`, and expired state, now
    Prune,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        match self.action {
            None => self.show.run(&open_for_reading()?)?,
            Some(Action::Verify(args)) => return args.run(),
            Some(Action::Checkpoint) => {
                unless_reader_left(writeln!(io::stdout(), "{}", open_for_reading()?.checkpoint()?))?
            }
            Some(Action::Erase { conversation, yes }) => erase(&open_for_reading()?, &conversation, yes)?,
            Some(Action::Prune) => eprintln!("Removed {}.", counted(open_for_reading()?.prune()?, "record")),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn erase(guard: &Guard, conversation: &str, confirmed: bool) -> miette::Result<()> {
    let name = excerpt(conversation, 100);
    if guard.log(&Filter { conversation: Some(conversation.into()), limit: Some(1), ..Filter::default() })?.is_empty() {
        miette::bail!("the log has no conversation {name}; `sayso log` shows their ids");
    }
    if !confirmed {
        let person = Person::at_terminal("sayso log erase")?;
        let answer = person.ask(&format!("Erase the content of {name} for good? [y/N]"))?;
        if !matches!(answer.as_deref(), Some("y" | "yes")) {
            miette::bail!("nothing was erased");
        }
    }
    eprintln!("Erased the content of {}.", counted(guard.erase(conversation, &operator())?, "record"));
    Ok(())
}
