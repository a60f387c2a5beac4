use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use miette::IntoDiagnostic;
use sayso_confine::{Job, Project, Rights, Ticket};
use sayso_undo::{Jobs, SavedWork};

/// Run a command confined to the current project, and save what it changes for `sayso undo`
///
/// It can write only the project and temporary files, sees no credentials, and reaches only package registries and
/// the project's own servers. What is blocked becomes a question for `sayso approve`.
#[derive(clap::Args, Default)]
pub struct Args {
    /// The conversation, whose commands can signal each other
    #[arg(long, value_name = "ID", env = "SAYSO_CONVERSATION")]
    conversation: Option<String>,
    /// What a door of sayso's has allowed
    #[arg(long, hide = true)]
    ticket: Option<PathBuf>,
    #[arg(long, hide = true)]
    internal: bool,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "ticket")]
    command: Vec<OsString>,
}

impl Args {
    /// Knows the usual command lines without the parser.
    pub fn usual(arguments: &[OsString]) -> Option<Self> {
        let conversation = std::env::var("SAYSO_CONVERSATION").ok();
        match arguments {
            [first, ticket] if first == "--ticket" => Some(Self { ticket: Some(ticket.into()), ..Self::default() }),
            [first, _, ..] if first == "--" => {
                Some(Self { conversation, command: arguments.get(1..)?.into(), ..Self::default() })
            }
            _ => None,
        }
    }

    pub fn run(self) -> miette::Result<ExitCode> {
        if self.internal {
            return sayso_confine::internal(&self.command).into_diagnostic();
        }
        if let Some(ticket) = &self.ticket {
            let job = Ticket::redeem(ticket, self.command).into_diagnostic()?;
            // A server runs for too long for its changes to be one step.
            return if job.line.is_some() {
                run_saved(job)
            } else {
                Ok(sayso_confine::run(job).into_diagnostic()?.pass_on())
            };
        }
        if sayso_confine::is_inside() {
            return run_as_it_is(&self.command);
        }
        let home = std::path::absolute(sayso::default_home()?).into_diagnostic()?;
        let config = sayso::read_config(&home)?;
        let Some(allowances) = config.sandbox.allowances() else { return run_as_it_is(&self.command) };
        let project = Project::at(&sayso_undo::project_of(&home, &std::env::current_dir().into_diagnostic()?));
        let mut rights = Rights::default();
        rights.allow(allowances);
        let conversation = self.conversation.filter(|id| !id.is_empty()).unwrap_or_else(|| "exec".into());
        run_saved(Job { home, conversation, project, rights, command: self.command, line: None })
    }
}

fn run_saved(mut job: Job) -> miette::Result<ExitCode> {
    let (work, id) = (SavedWork::new(&job.home, &job.project.root), std::process::id().to_string());
    let is_saved = !job.project.is_too_wide();
    if is_saved {
        let label = job.line.clone().unwrap_or_else(|| job.command.join(" ".as_ref()).to_string_lossy().into_owned());
        job.rights.heed(work.begin(&id, &sayso::secrets::redact(&label)).into_diagnostic()?);
    }
    let output = super::exec_output::CollectedOutput::of(&job);
    let ending = sayso_confine::run(job);
    if let Some(output) = output.filter(|_| ending.as_ref().is_ok_and(|ending| !ending.status.success())) {
        output.make_safe().unwrap_or_else(|error| eprintln!("sayso: cannot mask this command's output: {error}"));
    }
    let jobs =
        if ending.as_ref().is_ok_and(|ending| ending.left_jobs_running) { Jobs::StillRunning } else { Jobs::Ended };
    if is_saved && let Err(error) = work.finish(&id, jobs) {
        eprintln!("sayso: {error}");
    }
    let help = "`sayso doctor` says more. With `sandbox = false` in sayso.toml, commands run unconfined.";
    ending.map(|ending| ending.pass_on()).map_err(|error| {
        miette::miette!(help = help, "the command did not run, since it could not be confined: {error}")
    })
}

fn run_as_it_is(command: &[OsString]) -> miette::Result<ExitCode> {
    let (program, arguments) = command.split_first().ok_or_else(|| miette::miette!("no command was given"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    #[cfg(unix)]
    let outcome: std::io::Result<std::process::ExitStatus> =
        Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    let outcome = command.status();
    match outcome {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(cause) => {
            eprintln!("sayso: cannot run {}: {cause}", sayso::visible(&program.to_string_lossy()));
            Ok(ExitCode::from(if cause.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }))
        }
    }
}
