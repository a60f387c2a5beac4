use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use miette::{Context, IntoDiagnostic};
use sayso::{Guard, SecretString};

use crate::report::unless_reader_left;

/// Store and check servers' credentials, or print sayso's public keys
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a credential in the OS keyring, from a hidden prompt or standard input
    Set {
        /// The name to use in sayso.toml, as in { keyring = "NAME" }
        name: String,
    },
    /// Remove a credential from the OS keyring
    Remove { name: String },
    /// Try to read every credential that sayso.toml names, and show none; exits with 1 if any fails
    Check,
    /// Print the JSON Web Key Set that verifies capability tokens and checkpoints
    Public,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        match self.action {
            Action::Set { name } => {
                Guard::set_keyring_entry(&name, Some(&read_secret(&name)?))?;
                eprintln!("Stored. In sayso.toml, it is {{ keyring = {name:?} }}.");
            }
            Action::Remove { name } => Guard::set_keyring_entry(&name, None)?,
            Action::Check => return check(&Guard::open()?),
            Action::Public => unless_reader_left(writeln!(io::stdout(), "{:#}", Guard::open()?.key_set()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn read_secret(name: &str) -> miette::Result<SecretString> {
    let text = match io::stdin() {
        stdin if stdin.is_terminal() => rpassword::prompt_password(format!("The credential for {name}: ")),
        stdin => io::read_to_string(stdin),
    };
    match text.into_diagnostic().context("could not read the credential")?.trim() {
        "" => miette::bail!("the credential is empty, so nothing was stored"),
        secret => Ok(secret.into()),
    }
}

fn check(guard: &Guard) -> miette::Result<ExitCode> {
    let (mut out, checked) = (io::stdout(), guard.check_credentials());
    if checked.is_empty() {
        unless_reader_left(writeln!(out, "sayso.toml names no credentials."))?;
    }
    for outcome in &checked {
        unless_reader_left(match outcome {
            Ok(name) => writeln!(out, "ok      {name}"),
            Err(error) => writeln!(out, "FAILED  {error}"),
        })?;
    }
    Ok(ExitCode::from(u8::from(checked.iter().any(Result::is_err))))
}
