//! The part of the project's repository that a command works on. Asked for once, such work may go on.

use serde::{Deserialize, Serialize};

use crate::{Action, Content};

/// The name under which it stands in an action's content.
const WORK: &str = "work on the project";

/// A push, a pull request or a reply in the project's own repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// As `host/owner/name`.
    pub repository: String,
    /// The work tree.
    pub root: String,
    pub step: WorkStep,
}

/// No branch here is the default one, or a shared one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WorkStep {
    PushTo(String),
    OpenPullRequestFor(String),
    /// A reply on the pull request of this branch.
    ReplyOnBranch(String),
    ReplyOnNumber(u64),
    /// A change of nothing but the title and description of this pull request.
    Reword(u64),
    /// Marking threads of a review as resolved.
    ResolveThreads,
}

impl Work {
    /// Has an action of the shell reader's carry this to the gate.
    pub fn attach(work: Option<Self>, action: &mut Action) {
        let text = work.and_then(|work| serde_json::to_string(&work).ok());
        action.content.extend(text.map(|text| Content { argument: WORK.to_owned(), text }));
    }

    /// Takes it off again. Only for the shell reader's actions: a tool's arguments can have any name.
    pub fn detach(action: &mut Action) -> Option<Self> {
        let at = action.content.iter().position(|content| content.argument == WORK)?;
        serde_json::from_str(&action.content.remove(at).text).ok()
    }
}
