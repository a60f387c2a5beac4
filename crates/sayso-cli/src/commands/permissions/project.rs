//! The settings that a project has committed.

use std::path::Path;
use std::process::ExitCode;

use miette::IntoDiagnostic;
use sayso::{Guard, ProjectSettings};

use crate::terminal::{Person, excerpt, operator};

pub fn accept(guard: &Guard) -> miette::Result<ExitCode> {
    let file = here(guard)?.ok_or_else(|| miette::miette!("there is no sayso.toml at the top of this project"))?;
    let settings = file.what_counts()?;
    if settings.is_empty() {
        miette::bail!("{} has neither `allow` nor `tools`, and no other setting there counts", shown(&file.path));
    }
    let person = Person::at_terminal("sayso permissions accept")?;
    for line in settings.lines().filter(|line| !line.trim().is_empty()) {
        person.show(&format!("  | {}", excerpt(line, usize::MAX)))?;
    }
    if !person.confirms(&format!("Let these settings count in {}?", shown(&file.project)))? {
        return Ok(ExitCode::FAILURE);
    }
    guard.accept(&file, &operator())?;
    person.show("Accepted, until that file changes. `sayso permissions revoke --project` takes it back.")?;
    Ok(ExitCode::SUCCESS)
}

/// The folder, or its file, may be gone.
pub fn revoke(guard: &Guard, folder: &Path) -> miette::Result<ExitCode> {
    let folder = folder.canonicalize().or_else(|_| std::path::absolute(folder)).into_diagnostic()?;
    let of_file = ProjectSettings::find(&folder).map(|file| file.project);
    for project in of_file.as_deref().into_iter().chain(folder.ancestors()) {
        if guard.withdraw_acceptance(project)? {
            eprintln!("Revoked the settings of {}", shown(project));
            return Ok(ExitCode::SUCCESS);
        }
    }
    miette::bail!("nothing was accepted for {}", shown(&folder))
}

/// Says which projects' settings count, and whether this one's wait for the user.
pub fn report(guard: &Guard) -> miette::Result<ExitCode> {
    let mut accepted = guard.accepted_projects()?;
    if let Some(file) = here(guard)?
        && !guard.has_accepted(&file)?
        && file.what_counts().map_or(true, |settings| !settings.is_empty())
    {
        accepted.retain(|project| *project != file.project);
        eprintln!("{} does not count until you run `sayso permissions accept`.", shown(&file.path));
    }
    for project in accepted {
        eprintln!("In {}, the sayso.toml that you accepted counts too.", shown(&project));
    }
    Ok(ExitCode::SUCCESS)
}

fn here(guard: &Guard) -> miette::Result<Option<ProjectSettings>> {
    let file = ProjectSettings::find(&std::env::current_dir().into_diagnostic()?);
    Ok(file.filter(|file| guard.home().canonicalize().ok().as_ref() != Some(&file.project)))
}

fn shown(path: &Path) -> String {
    excerpt(&path.to_string_lossy(), 200)
}
