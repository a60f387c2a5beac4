//! A shell command of the model's, which the application runs confined.

use std::path::{Path, PathBuf};

use sayso::{Attempt, Conversation, Origin, ToolCall, Verdict};
use sayso_confine::{Approval, Confinement};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::conversation::{attempt_to_admit, verdict_or_plan};
use crate::{Failure, Language};

/// Where a command is to run.
#[derive(Deserialize)]
pub(crate) struct Shell {
    folder: PathBuf,
    /// The package's `sayso` command.
    program: PathBuf,
}

/// Notes the project, with its remotes and packages, before the model can have changed it.
pub(crate) fn work_in(chat: &Conversation, folder: &Path) -> Result<(), Failure> {
    let folder = std::path::absolute(folder)?;
    chat.clone().in_folder(&folder).hear(Origin::AgentInternal, "The agent works in a folder.")?;
    Ok(Confinement::begin(chat, &folder)?)
}

impl Shell {
    /// Gives the verdict, which for an allowed command has the program and arguments to start.
    pub(crate) fn admit(
        &self,
        chat: &Conversation,
        call: &ToolCall,
        may_plan: bool,
        language: Language,
    ) -> Result<Value, Failure> {
        let line = call.arguments.get("command").and_then(Value::as_str).ok_or("a shell command is a string")?;
        let folder = std::path::absolute(&self.folder)?;
        let chat = chat.clone().in_folder(&folder);
        let confinement = Confinement::of(&chat, &self.program, &folder)?.filter(|it| it.holds(line));
        let chat = confinement.as_ref().map_or(&chat, Confinement::conversation);
        let attempt = attempt_to_admit(chat, call, may_plan);
        let argv = match (&attempt, &confinement) {
            (Attempt::Decided(Verdict::Allow(permit)), Some(confinement)) => {
                Some(json!(confinement.arguments(line, permit.record(), Approval::of(permit))?))
            }
            (Attempt::Decided(Verdict::Allow(_)), None) => Some(json!(["bash", "-c", line])),
            _ => None,
        };
        let mut reply = verdict_or_plan(language, call, attempt);
        argv.zip(reply.as_object_mut()).and_then(|(argv, fields)| fields.insert("argv".into(), argv));
        Ok(reply)
    }
}
