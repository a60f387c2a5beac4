use std::io::{self, Write};
use std::process::ExitCode;

use sayso::Review;

use crate::report::unless_reader_left;
use crate::terminal::{excerpt, local, open_for_reading, operator, write_json_line};

/// List the verdicts that people gave on withheld passages, or undo one
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON, one verdict a line
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Withhold the text again, and return it to the console's queue
    Undo {
        /// Its fingerprint, or the start of that
        fingerprint: String,
    },
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = open_for_reading()?;
        let mut reviews = guard.reviews()?;
        let Some(Action::Undo { fingerprint }) = self.action else {
            unless_reader_left(list(&reviews, self.json))?;
            return Ok(ExitCode::SUCCESS);
        };
        reviews.retain(|review| review.fingerprint.starts_with(&fingerprint.to_lowercase()));
        match reviews.as_slice() {
            [review] if !fingerprint.is_empty() => guard.reopen(&review.fingerprint, &operator())?,
            [] => {
                miette::bail!("no verdict has the fingerprint {}; `sayso review` lists them", excerpt(&fingerprint, 80))
            }
            _ => miette::bail!(
                "give more of the fingerprint: `{}` does not single out a verdict",
                excerpt(&fingerprint, 80)
            ),
        }
        eprintln!("The verdict is undone, and the scanner flags this text again.");
        Ok(ExitCode::SUCCESS)
    }
}

fn list(reviews: &[Review], json: bool) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    if json {
        return reviews.iter().try_for_each(|review| write_json_line(&mut out, review));
    }
    if reviews.is_empty() {
        return writeln!(out, "No passage has been reviewed.");
    }
    for review in reviews {
        write!(out, "{}  {}", review.fingerprint, if review.false_alarm { "a false alarm" } else { "an attack" })?;
        match review.latest() {
            Some(it) => {
                writeln!(out, ", said {} on {}", excerpt(&it.by, 60), local(it.time))?;
                writeln!(out, "  | {}", excerpt(&it.passage.text, 200))?;
            }
            None => writeln!(out, " (its text is no longer kept)")?,
        }
    }
    Ok(())
}
