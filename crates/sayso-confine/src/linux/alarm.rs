//! What happens when something is blocked: the Guard is asked, and the command is told.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use parking_lot::Mutex;
use sayso::{Door, Guard, Verdict};

use super::launch::Launch;
use super::supervisor::Outside;
use crate::{Error, Job, Need, lists};

/// One command raises no more questions than this.
const MOST_QUESTIONS: usize = 3;

const REPEAT: &str = "run exactly the same command again now, and the user will be asked";

pub struct Alarm {
    job: Job,
    most_questions: usize,
    outside: Outside,
    answers: Mutex<HashMap<Need, bool>>,
}

impl Alarm {
    pub fn new(launch: &Launch, outside: Outside) -> Self {
        Self {
            job: launch.job.clone(),
            most_questions: if launch.asks { MOST_QUESTIONS } else { 0 },
            outside,
            answers: Mutex::default(),
        }
    }

    /// Whether a person has allowed it. If not, it becomes a question. Nothing waits for the answer.
    pub fn is_allowed(&self, need: Need) -> bool {
        let mut answers = self.answers.lock();
        if let Some(answer) = answers.get(&need) {
            return *answer;
        }
        if answers.values().filter(|is_allowed| !**is_allowed).count() >= self.most_questions {
            return false;
        }
        let (job, asked) = (self.job.clone(), need.clone());
        let is_allowed = self.outside.run(move || ask(&job, &asked)).unwrap_or(false);
        answers.insert(need, is_allowed);
        is_allowed
    }

    /// For what only the next run can be given.
    pub fn was_kept_from(&self, need: Need) {
        if self.is_allowed(need.clone()) {
            say(&format!("sayso: commands may now {need}. Run this one again."));
        }
    }

    /// Likewise, for what may have had no part in a failure. It becomes a question only if the agent insists.
    pub fn may_have_needed(&self, need: Need) {
        let (job, mut answers) = (&self.job, self.answers.lock());
        let Some(line) = &job.line else {
            drop(answers);
            return self.was_kept_from(need);
        };
        if answers.len() < self.most_questions && answers.insert(need.clone(), false).is_none() {
            let _ = need.note(&job.home, &job.conversation, line);
            say(&format!("sayso: this command is confined, and may not {need}. If that is why it failed, {REPEAT}."));
        }
    }

    /// Says once that `path` cannot be changed, and why.
    pub fn tell(&self, path: &Path, why: &str) {
        let (need, mut answers) = (Need::Change(path.into()), self.answers.lock());
        if answers.len() < self.most_questions && answers.insert(need.clone(), false).is_none() {
            say(&format!("sayso: this command may not {need}: {why}."));
        }
    }
}

/// Whether a refusal at `path` is not worth a word.
pub fn is_unimportant(path: &Path) -> bool {
    path.iter().any(|name| lists::has("unimportant_names", &name.to_string_lossy()))
}

fn ask(job: &Job, need: &Need) -> bool {
    let verdict = || -> Result<_, Error> {
        let guard = Guard::open_at(&job.home)?.for_chosen_tenant()?;
        need.admit(&guard.conversation(Door::Library, &job.conversation), &job.project)
    };
    if let Some(line) = &job.line {
        let _ = need.note(&job.home, &job.conversation, line);
    }
    let next = match verdict() {
        Ok(Verdict::Allow(_)) => return true,
        Ok(Verdict::Ask(_)) if job.line.is_some() => {
            format!("If that is needed, {REPEAT}.")
        }
        Ok(Verdict::Ask(_)) => "The user can allow that with `sayso approve` in a terminal of their own.".into(),
        Ok(Verdict::Deny(_)) => "The user has not allowed it.".into(),
        Err(error) => format!("The user could not be asked: {error}."),
    };
    say(&format!("sayso: this command is confined, and may not {need}. {next}"));
    false
}

pub fn say(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
