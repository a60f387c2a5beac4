//! Which branch or pull request of the project a command works on.

use sayso_action::{Action, Source, Work, WorkStep};
use sayso_manifest::VOCABULARY;

use crate::arguments::Given;
use crate::invoke::Call;
use crate::project::Repository;
use crate::text::{NUMBER, is_known, is_listed};
use crate::{LAST_READ, REVIEWED, Reader};

/// None unless the action is on one repository, which is the project's, and on no branch that others build on.
pub fn work(reader: &Reader<'_>, action: &Action, call: &Call<'_>, step: WorkStep) -> Option<Work> {
    let local = Repository::around(&call.scope.folder, reader.machine)?;
    if let WorkStep::PushTo(branch) | WorkStep::OpenPullRequestFor(branch) | WorkStep::ReplyOnBranch(branch) = &step {
        let is_plain = is_known(branch)
            && !branch.contains(NUMBER)
            && !branch.contains(':')
            && !["HEAD", "@"].contains(&branch.as_str());
        let name = branch.trim_start_matches("heads/");
        if !is_plain || VOCABULARY.kinds.shared_branches.has(name) || local.is_default_branch(name, reader.machine) {
            return None;
        }
    }
    let mut repositories = action.targets.iter().filter(|target| target.argument == "repository");
    let named =
        repositories.next().filter(|it| it.vouched == Some(Source::Project) && repositories.next().is_none())?;
    let is_named = |(remote, url): &&(String, String)| match named.value.starts_with(['{', ':']) {
        true => remote == "origin",
        false => format!("/{url}").ends_with(&format!("/{}", named.value.to_lowercase())),
    };
    let repository = reader.project.remotes.iter().find(is_named)?.1.clone();
    Some(Work { repository, root: local.root, step })
}

/// What a command of `gh pr` or `glab mr` does to a pull request.
pub fn forge_step(reader: &Reader<'_>, call: &Call<'_>) -> Option<WorkStep> {
    let current = || {
        Repository::around(&call.scope.folder, reader.machine)
            .filter(|_| !reader.switched_branch)?
            .branch(reader.machine)
    };
    let rewords =
        |option: &Given| is_listed("-t --title -b --body -F --body-file --description -R --repo", &option.name);
    match (call.arguments.subcommand.join(" ").as_str(), call.operand(0)) {
        ("pr create" | "pr new" | "mr create" | "mr new", _) => {
            let named = call.arguments.value("-H --head --source-branch").map(str::to_owned);
            named.or_else(current).map(WorkStep::OpenPullRequestFor)
        }
        ("pr comment" | "mr note", None) => current().map(WorkStep::ReplyOnBranch),
        ("pr comment" | "mr note", Some(number)) => number.parse().ok().map(WorkStep::ReplyOnNumber),
        ("pr edit" | "mr update", Some(number)) if call.arguments.options.iter().all(rewords) => {
            number.parse().ok().map(WorkStep::Reword)
        }
        _ => None,
    }
}

/// Notes that the command reads the project's pull request `number`.
pub fn note_reading(reader: &mut Reader<'_>, number: &str) {
    if number.parse::<u64>().is_err() {
        return;
    }
    reader.notebook.note(LAST_READ, number);
    if reader.notebook.recall(REVIEWED).is_some_and(|known| known.is_empty()) {
        reader.notebook.note(REVIEWED, number);
    }
}

/// The number in a GraphQL query for one of the project's pull requests.
pub fn queried_pull_request(reader: &Reader<'_>, query: &str) -> Option<String> {
    let query: String = query.split_whitespace().collect();
    let after = |label: &str, end: char| Some(query.split_once(label)?.1.split_once(end)?.0);
    let repository = format!("{}/{}", after("owner:\"", '"')?, after("name:\"", '"')?);
    after("pullRequest(number:", ')').filter(|_| reader.project.has_remote(&repository)).map(str::to_owned)
}

/// Whether a GraphQL request only marks threads as resolved. Every mutation takes arguments, so it stands before a bracket.
pub fn only_resolves_threads(fields: &[String]) -> bool {
    let [field] = fields else { return false };
    let Some(query) = field.strip_prefix("query=").filter(|query| is_known(query) && !query.contains('#')) else {
        return false;
    };
    let resolves = |before: &str| before.trim_end().rsplit([' ', '\n', '{', ':']).next() == Some("resolveReviewThread");
    query.rsplit_once('(').is_some_and(|(calls, _)| calls.split('(').all(resolves))
}
