use std::process::ExitCode;

use sayso::Guard;
use sayso_console::Address;

use crate::terminal::Person;

/// Sign in to the console: waiting questions, conversations, withheld passages, permissions and tools
///
/// It opens the console of `sayso serve` if that is running, and otherwise serves one until you stop it.
#[derive(clap::Args)]
pub struct Args {
    /// Show a sign-in link in place of opening a browser
    #[arg(long)]
    print: bool,
    /// The name under which the log records answers [default: your user name]
    #[arg(long = "as", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let person = Person::at_terminal("sayso console")?;
        let guard = Guard::open()?;
        if let Some(served) = Address::served(&guard)? {
            self.sign_in(&guard, &served, &person)?;
            return Ok(ExitCode::SUCCESS);
        }
        let own = sayso_console::start(&guard)?;
        loop {
            self.sign_in(&guard, &own, &person)?;
            if person.ask("Press Enter to sign in again, or Ctrl-C to close the console.")?.is_none() {
                return Ok(ExitCode::SUCCESS);
            }
        }
    }

    fn sign_in(&self, guard: &Guard, console: &Address, person: &Person) -> miette::Result<()> {
        if !self.print {
            match console.open(guard, self.name.as_deref()) {
                Ok(()) => return person.show(&format!("Opening {} in your browser.", console.url())),
                Err(error) => person.show(&format!("No browser was opened: {error}."))?,
            }
        }
        let link = console.link(guard, self.name.as_deref())?;
        person.show(&format!("This link works once, for 5 minutes. Keep it from any agent.\n\n  {link}\n"))?;
        match console.local_port().filter(|_| std::env::var_os("SSH_CONNECTION").is_some()) {
            Some(port) => {
                person.show(&format!("Over SSH, forward its port first: ssh -L {port}:127.0.0.1:{port} HOST"))
            }
            None => Ok(()),
        }
    }
}
