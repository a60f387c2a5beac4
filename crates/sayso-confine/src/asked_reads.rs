//! The secrets that a project's commands have asked to read.
//!
//! A host or a change is put to the Guard when it is tried. A secret must be in the view from the start, so these are
//! put to it before each command.

use std::fs;
use std::path::{Path, PathBuf};

use sayso::{Answer, Conversation, Door, Guard, QuestionState, Verdict};
use serde::{Deserialize, Serialize};

use crate::{Error, Job, Need, Project};

#[derive(Serialize, Deserialize)]
struct Asked {
    path: PathBuf,
    /// None if a permission covered it without a question.
    question: Option<String>,
}

fn folder(home: &Path, project: &Project) -> PathBuf {
    project.state(home).join("asked-reads")
}

pub fn note(conversation: &Conversation, project: &Project, path: &Path, question: Option<&str>) {
    let folder = folder(conversation.guard().home(), project);
    let file = folder.join(crate::name_for(path.as_os_str().as_encoded_bytes()));
    if (question.is_some() || !file.exists())
        && crate::make_private_folder(&folder).is_ok()
        && let Ok(text) = serde_json::to_vec(&Asked { path: path.into(), question: question.map(Into::into) })
    {
        let _ = fs::write(file, text);
    }
}

/// Gives `job` those that a person has allowed.
pub fn add_allowed(job: &mut Job) -> Result<(), Error> {
    let files = Vec::from_iter(fs::read_dir(folder(&job.home, &job.project)).into_iter().flatten().flatten());
    if files.is_empty() {
        return Ok(());
    }
    let guard = Guard::open_at(&job.home)?.for_chosen_tenant()?;
    for file in files.iter().map(fs::DirEntry::path) {
        let Some(asked) = fs::read(&file).ok().and_then(|text| serde_json::from_slice::<Asked>(&text).ok()) else {
            continue;
        };
        // Putting it to the Guard without an answer would raise a question for a command that may not need it.
        let question = asked.question.map(|id| guard.question(&id)).transpose()?.flatten();
        let answer = match question.map(|it| (it.state, it.answered.map(|given| given.answer), it.conversation)) {
            Some((QuestionState::Waiting, ..)) => continue,
            None | Some((_, Some(Answer::Always), _)) => Answer::Always,
            Some((_, Some(answer), conversation)) if conversation == job.conversation => answer,
            Some(_) => Answer::No,
        };
        let (need, conversation) = (Need::Read(asked.path), guard.conversation(Door::Library, &job.conversation));
        let is_allowed = answer != Answer::No && matches!(need.admit(&conversation, &job.project)?, Verdict::Allow(_));
        if is_allowed {
            job.rights.add(&need);
        }
        if !is_allowed || answer == Answer::Once {
            let _ = fs::remove_file(file);
        }
    }
    Ok(())
}
