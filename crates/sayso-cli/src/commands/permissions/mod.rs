mod project;
mod suggest;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use sayso::{Granted, Guard};
use serde_json::json;

use crate::report::unless_reader_left;
use crate::terminal::{excerpt, local, open_for_reading, write_json_line};

/// List standing permissions, revoke one, get suggestions, or accept a project's
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON, one permission a line
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List permissions for what you keep approving, and for what your agents' own rules allow
    Suggest,
    /// Accept the permissions and manifests in this project's sayso.toml, for as long as that file stays the same
    Accept,
    /// Take back permissions that were given in answer to questions
    Revoke {
        /// Their ids, or the start of each
        #[arg(required_unless_present_any = ["all", "project"])]
        ids: Vec<String>,
        /// What was accepted for the project in this folder
        #[arg(long, value_name = "FOLDER", num_args = 0..=1, default_missing_value = ".", conflicts_with_all = ["ids", "all"])]
        project: Option<PathBuf>,
        /// All of them, and what was accepted for any project
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = open_for_reading()?;
        let granted = guard.permissions()?;
        let (ids, all) = match self.action {
            Some(Action::Suggest) => return suggest::run(&guard, &granted),
            Some(Action::Accept) => return project::accept(&guard),
            Some(Action::Revoke { project: Some(folder), .. }) => return project::revoke(&guard, &folder),
            Some(Action::Revoke { ids, all, .. }) => (ids, all),
            None => {
                unless_reader_left(list(&guard, &granted, self.json))?;
                return project::report(&guard);
            }
        };
        if all {
            guard.accepted_projects()?.iter().try_for_each(|folder| project::revoke(&guard, folder).map(drop))?;
        }
        let named: Vec<_> = ids.iter().map(|id| find(&granted, id)).collect::<miette::Result<_>>()?;
        for granted in if all { granted.iter().collect() } else { named } {
            guard.revoke(&granted.id)?;
            eprintln!("Revoked {}", excerpt(&granted.permission.to_string(), usize::MAX));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn find<'a>(granted: &'a [Granted], id: &str) -> miette::Result<&'a Granted> {
    match granted.iter().filter(|granted| granted.id.starts_with(&id.to_lowercase())).collect::<Vec<_>>().as_slice() {
        [one] if !id.is_empty() => Ok(one),
        [] => miette::bail!("no permission has the id {}; those of sayso.toml are removed there", excerpt(id, 60)),
        _ => miette::bail!("give more of the id: `{}` does not single out a permission", excerpt(id, 60)),
    }
}

fn list(guard: &Guard, granted: &[Granted], json: bool) -> io::Result<()> {
    let (mut out, configured) = (anstream::stdout().lock(), &guard.config().allow);
    if json {
        let from_file = |permission| json!({ "id": null, "permission": permission, "file": "sayso.toml" });
        configured.iter().try_for_each(|permission| write_json_line(&mut out, &from_file(permission)))?;
        return granted.iter().try_for_each(|granted| write_json_line(&mut out, granted));
    }
    if configured.is_empty() && granted.is_empty() {
        return writeln!(out, "There are no standing permissions.");
    }
    for permission in configured {
        writeln!(out, "{:16}  {}", "sayso.toml", excerpt(&permission.to_string(), usize::MAX))?;
    }
    for Granted { id, permission, conversation, approver, time } in granted {
        let reach = conversation.as_ref().map_or("always".into(), |id| format!("in {}", excerpt(id, 60)));
        writeln!(out, "{id}  {}", excerpt(&permission.to_string(), usize::MAX))?;
        writeln!(out, "{:16}  {reach}; given by {} on {}", "", excerpt(approver, 60), local(*time))?;
    }
    Ok(())
}
