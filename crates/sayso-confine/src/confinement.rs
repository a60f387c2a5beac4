//! What a door needs in order to have its shell commands confined.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use sayso::config::Allowances;
use sayso::{Conversation, Event, Question, Verdict};

use crate::errand::Errands;
use crate::{Approval, Doing, Error, Need, Project, Rights, Ticket};

/// The project in which each conversation began.
const PROJECTS: &str = "confinement projects";
/// The needs that each conversation's user has been asked about.
const ASKED: &str = "confinement asked";
const MONTH: Duration = Duration::from_secs(31 * 86_400);

/// Proof that a conversation's commands can be confined.
pub struct Confinement {
    conversation: Conversation,
    program: PathBuf,
    folder: PathBuf,
    project: Project,
    allowances: Allowances,
}

impl Confinement {
    /// None if confinement is off, does not hold on this machine, or would leave the home folder writable.
    ///
    /// `program` is sayso, and `folder` is where the next command starts.
    pub fn of(conversation: &Conversation, program: &Path, folder: &Path) -> Result<Option<Self>, Error> {
        let (guard, config) = (conversation.guard(), conversation.guard().config());
        let Some(allowances) = config.sandbox.allowances().filter(|_| guard.enforces()).cloned() else {
            return Ok(None);
        };
        let project = project_of(conversation, folder)?;
        if project.is_too_wide() || crate::self_test_once(program, guard.home()).is_err() {
            return Ok(None);
        }
        Ok(Some(Self {
            conversation: conversation.clone().confined(),
            program: program.into(),
            folder: folder.into(),
            project,
            allowances,
        }))
    }

    /// Whether `line` can run confined on this system. If not, it must be judged as unconfined.
    pub fn holds(&self, line: &str) -> bool {
        !cfg!(target_os = "macos")
            || crate::macos::holds(line, &Errands::of(line, &self.folder, self.conversation.guard().home()))
    }

    /// The conversation in which to judge the command. Only a call that then runs by its [`ticket`](Self::ticket) belongs there.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// What the settings allow.
    pub fn allowances(&self) -> &Allowances {
        &self.allowances
    }

    /// The ticket for the command `line`, whose call has the audit record `record` and may run.
    pub fn ticket(&self, line: &str, record: &str, approval: Approval) -> Result<Ticket, Error> {
        let Some(Event::Call { judgement, .. }) = self.conversation.guard().record(record)?.map(|record| record.event)
        else {
            return Err(Error::Unavailable("the call's record is missing".into()));
        };
        let mut rights =
            Rights::of(line, Errands::of(line, &self.folder, self.conversation.guard().home()), &judgement, approval);
        rights.allow(&self.allowances);
        let (conversation, project) = (self.conversation.id().to_owned(), self.project.clone());
        Ok(Ticket { conversation, project, rights, line: Some(line.into()), questions: Vec::new() })
    }

    /// What the last run of `line` was kept from.
    pub fn needs_of(&self, line: &str) -> Vec<Need> {
        Need::take_noted(self.conversation.guard().home(), self.conversation.id(), Some(line))
    }

    /// Whether a person has allowed `need`.
    pub fn is_allowed(&self, need: &Need) -> Result<bool, Error> {
        Ok(matches!(need.admit(&self.conversation, &self.project)?, Verdict::Allow(_)))
    }

    /// Where `need` stands. The user is asked about it once in a conversation.
    pub fn standing(&self, need: &Need) -> Result<Standing, Error> {
        let key = crate::name_for(format!("{}\0{need}", self.conversation.id()));
        Ok(match need.admit(&self.conversation, &self.project)? {
            Verdict::Allow(_) => Standing::Allowed,
            Verdict::Ask(question)
                if self.conversation.guard().swap_kept(ASKED, &key, Some(&[]), Some(MONTH))?.is_none() =>
            {
                Standing::ToAsk(question.into())
            }
            _ => Standing::NotAllowed,
        })
    }

    /// The shell command that runs `ticket`'s confined, for a host that starts a shell of its own.
    pub fn command(&self, ticket: &Ticket, call_id: &str) -> Result<String, Error> {
        ticket.issue_as_command(
            self.conversation.guard().home(),
            &ticket_name(&self.conversation, call_id),
            &self.program,
        )
    }

    /// Whether the host has run `ran` for a call, in place of the [`command`](Self::command) that it was given.
    pub fn was_replaced(conversation: &Conversation, call_id: &str, ran: &str) -> bool {
        Ticket::original_of(ran).is_none()
            && Ticket::unused_line(conversation.guard().home(), &ticket_name(conversation, call_id))
                .is_some_and(|line| line != ran)
    }

    /// The program and arguments that run `line` confined, with `bash` and with what a person has allowed since its last run.
    pub fn arguments(&self, line: &str, record: &str, approval: Approval) -> Result<Vec<PathBuf>, Error> {
        let mut ticket = self.ticket(line, record, approval)?;
        for need in self.needs_of(line) {
            if self.is_allowed(&need)? {
                ticket.rights.add(&need);
            }
        }
        let ticket = ticket.issue(self.conversation.guard().home(), &crate::random_name()?)?;
        Ok(vec![self.program.clone(), "exec".into(), "--ticket".into(), ticket])
    }

    /// Notes the project of a conversation that starts in `folder`.
    pub fn begin(conversation: &Conversation, folder: &Path) -> Result<(), Error> {
        project_of(conversation, folder).map(drop)
    }
}

/// The start of a command that runs the server `name` confined, in the current folder's project. This process must be sayso.
pub fn server_command(
    home: &Path,
    name: &str,
    allowances: &Allowances,
    variables: Vec<String>,
) -> Result<Command, Error> {
    let folder = std::env::current_dir().doing("find the current folder")?;
    let mut rights = Rights { variables, ..Rights::default() };
    rights.allow(allowances);
    let project = Project::at(&sayso_undo::project_of(home, &folder));
    let ticket = Ticket { conversation: format!("server {name}"), project, rights, line: None, questions: Vec::new() };
    // This path still leads to the program after an upgrade has replaced it.
    let mut command = Command::new("/proc/self/exe");
    command.args(["exec", "--ticket"]).arg(ticket.issue(home, &crate::random_name()?)?).arg("--");
    if cfg!(target_os = "linux") { Ok(command) } else { Err(Error::Unavailable("that needs Linux".into())) }
}

/// What the user has said of a [`Need`].
pub enum Standing {
    Allowed,
    ToAsk(Box<Question>),
    NotAllowed,
}

fn ticket_name(conversation: &Conversation, call_id: &str) -> String {
    let call = format!("{}\0{call_id}", conversation.id());
    hex::encode(conversation.guard().mac("ticket", call.as_bytes()).split_at(8).0)
}

/// An agent can change its folder, so its project is the one that it began in, or another work tree of that.
fn project_of(conversation: &Conversation, folder: &Path) -> Result<Project, Error> {
    let (guard, key) = (conversation.guard(), crate::name_for(conversation.id()));
    let here = Project::at(&sayso_undo::project_of(guard.home(), folder));
    let first = guard.kept(PROJECTS, &key)?.and_then(|stored| serde_json::from_slice::<Project>(&stored).ok());
    match first.filter(|first| first.root.is_dir() && !first.is_too_wide()) {
        Some(first) if first != here && !first.shares_repository_with(&here) => Ok(first),
        Some(_) => Ok(here),
        None => {
            guard.swap_kept(PROJECTS, &key, serde_json::to_vec(&here).ok().as_deref(), Some(MONTH))?;
            Ok(here)
        }
    }
}
