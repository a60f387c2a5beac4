mod check;

use std::io::Write;
use std::process::ExitCode;

use sayso::{Config, POLICY_SCHEMA, default_policy};

use crate::report::unless_reader_left;

/// Check sayso.toml, or print its schema or the default policy
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print where sayso.toml is
    Path,
    /// Check sayso.toml and the policies that it names, and warn of likely slips
    Check,
    /// Print the JSON Schema of sayso.toml
    Schema,
    /// Print the default policy, in Cedar
    Policy,
    /// Print the Cedar schema that policies are checked against
    PolicySchema,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let text = match self.action {
            Action::Path => sayso::default_home()?.join("sayso.toml").display().to_string(),
            Action::Check => check::check()?,
            Action::Schema => format!("{:#}", Config::schema()),
            Action::Policy => default_policy(),
            Action::PolicySchema => POLICY_SCHEMA.to_owned(),
        };
        unless_reader_left(writeln!(anstream::stdout(), "{}", text.trim_end()))?;
        Ok(ExitCode::SUCCESS)
    }
}
