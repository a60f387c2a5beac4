use std::process::ExitCode;

use sayso::{Event, Guard, Permission};
use serde_json::json;

use crate::terminal::{Person, excerpt, open_for_reading, operator};

const EFFECTS: [&str; 8] = ["read", "fetch", "write", "send", "spend", "destroy", "grant", "unknown"];

/// Add a standing permission
///
/// Give the number that a question shows, or an effect and its targets: `sayso allow fetch docs.corp.example`.
/// `sayso permissions` lists and revokes them.
#[derive(clap::Args)]
pub struct Args {
    /// A call's number in the log, or one of read, fetch, write, send, spend, destroy, grant and unknown
    #[arg(value_name = "NUMBER|EFFECT")]
    what: String,
    /// Addresses, sites, paths or names, with `*` as a wildcard
    #[arg(value_name = "TARGET")]
    to: Vec<String>,
    /// Only through this tool
    #[arg(long)]
    tool: Option<String>,
    /// Only through this server
    #[arg(long)]
    server: Option<String>,
    /// The largest amount of one payment
    #[arg(long, value_name = "AMOUNT")]
    up_to: Option<f64>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = open_for_reading()?;
        let permissions = if self.what.parse::<u64>().is_ok() { self.of_record(&guard)? } else { self.written()? };
        let person = Person::at_terminal("sayso allow")
            .map_err(|error| miette::miette!(help = "A script can set `allow` in sayso.toml.", "{error}"))?;
        for permission in &permissions {
            person.show(&format!("  {}", excerpt(&permission.to_string(), usize::MAX)))?;
        }
        if !person.confirms("Let such calls run unasked, in every project?")? {
            return Ok(ExitCode::FAILURE);
        }
        guard.permit_always("", &permissions, &operator())?;
        person.show("Allowed. `sayso permissions revoke` takes it back.")?;
        Ok(ExitCode::SUCCESS)
    }

    fn of_record(&self, guard: &Guard) -> miette::Result<Vec<Permission>> {
        if !self.to.is_empty() || self.tool.is_some() || self.server.is_some() || self.up_to.is_some() {
            miette::bail!("a call's number takes no targets or options");
        }
        match guard.record(&self.what)?.map(|record| record.event) {
            Some(Event::Call { judgement, .. }) if !judgement.always.is_empty() => Ok(judgement.always),
            Some(Event::Call { .. }) => {
                miette::bail!("no permission fits that call; `sayso why {}` explains it", self.what)
            }
            _ => miette::bail!("the log has no call with the number {}", self.what),
        }
    }

    fn written(&self) -> miette::Result<Vec<Permission>> {
        let effect = self.what.to_lowercase();
        if !EFFECTS.contains(&effect.as_str()) {
            miette::bail!("`{}` is neither a call's number nor one of {}", excerpt(&self.what, 60), EFFECTS.join(", "));
        }
        if self.to.is_empty() && self.tool.is_none() && self.server.is_none() {
            miette::bail!("name a target, a --tool or a --server; '*' stands for every target");
        }
        if self.up_to.is_some_and(|most| effect != "spend" || !(most.is_finite() && most >= 0.0)) {
            miette::bail!("--up-to takes an amount, and only goes with `spend`");
        }
        let to: Vec<String> = self.to.iter().map(|target| anchored(target)).collect();
        let entry = json!({
            "effect": effect, "to": to, "tool": self.tool, "server": self.server, "up_to": self.up_to, "by_hand": true
        });
        sayso::deliberate(json!([entry])).map_err(|error| miette::miette!("{error}"))
    }
}

/// `./data` means the one in this folder, not one in each project.
fn anchored(target: &str) -> String {
    let is_relative = matches!(target.split('/').next(), Some("." | ".."));
    let absolute = is_relative.then(|| std::path::absolute(target).ok()).flatten();
    absolute.map_or_else(|| target.to_owned(), |path| path.to_string_lossy().into_owned())
}
