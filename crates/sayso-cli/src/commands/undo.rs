use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use jiff::Timestamp;
use miette::IntoDiagnostic;
use sayso_undo::{Cause, Change, Plan, Problem, Remedy, SavedWork, Step};

use crate::report::unless_reader_left;
use crate::terminal::{Person, excerpt, local};

const MOST_LINES: usize = 40;

/// Take back what the agent's last command or file tool changed in this project
///
/// It shows the changes first. Run it again to go further back. Whatever it replaces is saved, and `--redo` brings that back.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which"))]
pub struct Args {
    /// Take back this many commands
    #[arg(long, value_name = "COUNT", group = "which", value_parser = clap::value_parser!(u16).range(1..))]
    steps: Option<u16>,
    /// Take back only the step with this number in the list
    #[arg(long, value_name = "NUMBER", group = "which")]
    only: Option<i64>,
    /// Take back the last undo
    #[arg(long, group = "which")]
    redo: bool,
    /// List the saved steps
    #[arg(long, group = "which")]
    list: bool,
    /// Delete all that is saved of this project
    #[arg(long, group = "which")]
    forget: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let (home, folder) = (sayso::default_home()?, std::env::current_dir().into_diagnostic()?);
        let work = SavedWork::new(&home, &sayso_undo::project_of(&home, &folder));
        if self.forget {
            if !self.confirm(&format!("Delete all saved work of {}?", shown(work.project())))? {
                return Ok(ExitCode::FAILURE);
            }
            return work.forget().map(|()| ExitCode::SUCCESS).into_diagnostic();
        }
        let all = work.steps().into_diagnostic()?;
        if self.list {
            unless_reader_left(list(&work, &all))?;
            return Ok(ExitCode::SUCCESS);
        }
        let chosen = self.choose(&all);
        if chosen.is_empty() {
            let project = shown(work.project());
            miette::bail!("there is no such step to take back in {project}; `sayso undo --list` shows what is saved");
        }
        unless_reader_left(show(&chosen, &work.plan(&chosen).into_diagnostic()?))?;
        if !self.confirm("Go ahead?")? {
            return Ok(ExitCode::FAILURE);
        }
        let problems = work.undo(&chosen).into_diagnostic()?;
        for problem in &problems {
            eprintln!("{}", excerpt(&problem.to_string(), usize::MAX));
        }
        if problems.iter().any(|problem| matches!(problem, Problem::Failed { .. })) {
            return Ok(ExitCode::FAILURE);
        }
        eprintln!("Done. `sayso undo{}` reverses this.", if self.redo { "" } else { " --redo" });
        Ok(ExitCode::SUCCESS)
    }

    fn choose(&self, all: &[Step]) -> Vec<Step> {
        let cause = if self.redo { Cause::Undo } else { Cause::Command };
        let fits = |step: &&Step| self.only.map_or(step.cause == cause && !step.is_undone, |id| step.id == id);
        all.iter().filter(fits).take(self.steps.unwrap_or(1).into()).cloned().collect()
    }

    fn confirm(&self, question: &str) -> miette::Result<bool> {
        if self.yes {
            return Ok(true);
        }
        let person = Person::at_terminal("sayso undo").map_err(|error| error.wrap_err("add --yes to go ahead"))?;
        Ok(matches!(person.ask(&format!("{question} [y/N]"))?.as_deref(), Some("y" | "yes")))
    }
}

fn list(work: &SavedWork, steps: &[Step]) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    if steps.is_empty() {
        return writeln!(out, "No changes are saved for {}.", shown(work.project()));
    }
    steps.iter().try_for_each(|step| writeln!(out, "{}", describe(step)))
}

fn describe(step: &Step) -> String {
    let label = excerpt(&step.label, 100);
    let what = match step.cause {
        Cause::Command => label,
        Cause::Other => "(changes between commands)".to_owned(),
        Cause::Undo => format!("(undo of {label})"),
        Cause::Redo => format!("(redo of {label})"),
    };
    let time = Timestamp::try_from(step.started).map(local).unwrap_or_default();
    format!("{:4}  {time}  {what}{}", step.id, if step.is_undone { "  (undone)" } else { "" })
}

fn show(steps: &[Step], plan: &Plan) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    writeln!(out, "Taking back:")?;
    steps.iter().try_for_each(|step| writeln!(out, "{}", describe(step)))?;
    writeln!(out)?;
    // What needs the user's attention comes first, in case the list is cut.
    let mut changes: Vec<&Change> = plan.iter().filter(|change| change.repository().is_none()).collect();
    changes.sort_by_key(|change| !change.has_newer_work && change.remedy != Remedy::Unavailable);
    for change in changes.iter().take(MOST_LINES) {
        let (verb, remark) = match change.remedy {
            Remedy::Recreate => ("bring back", ""),
            Remedy::Revert => ("revert", ""),
            Remedy::Remove => ("remove", ""),
            Remedy::Unavailable => ("leave", "  (it was too large to save)"),
        };
        let slash = if change.is_folder() { "/" } else { "" };
        let newer = if change.has_newer_work { "  (changed since; that version is saved too)" } else { "" };
        writeln!(out, "  {verb:10}  {}{slash}{}", shown(&change.path), if remark.is_empty() { newer } else { remark })?;
    }
    if changes.len() > MOST_LINES {
        writeln!(out, "  and {} more", changes.len() - MOST_LINES)?;
    }
    for repository in plan.iter().filter_map(Change::repository).collect::<BTreeSet<_>>() {
        writeln!(out, "  {:10}  {}  (git's branches, index and settings)", "revert", shown(repository))?;
    }
    if plan.is_empty() {
        writeln!(out, "  Everything is already as it was.")?;
    }
    Ok(())
}

fn shown(path: &Path) -> String {
    excerpt(&path.to_string_lossy(), usize::MAX)
}
