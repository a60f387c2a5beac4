//! The command-line clients of GitHub and GitLab.

use sayso_action::{Action, Effect, Intent, Kind, Target};

use super::git::push_targets;
use crate::Reader;
use crate::effects::{is_url, projects, target};
use crate::invoke::Call;
use crate::project::Repository;
use crate::text::is_known;

/// `gh` and `glab` act on the repository of the folder unless told otherwise.
pub fn forge(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let Some(action) = &mut call.action else { return };
    // A URL in place of a number says which repository too.
    for url in call.arguments.operands.iter().filter(|word| is_url(word)) {
        let repository = url.split('/').take(5).collect::<Vec<_>>().join("/");
        if !reader.project.has_remote(&repository) {
            action.targets.push(target("repository", Kind::Url, url));
        }
    }
    if action.targets.iter().all(|target| target.argument != "repository") {
        let repository = Repository::around(&call.scope.folder, reader.machine);
        let is_own_folder = reader.is_in_project(&call.scope.folder) || repository.is_some();
        let remote = if is_own_folder { "origin" } else { call.scope.folder.as_str() };
        let targets = push_targets(reader, remote, repository.as_ref());
        action.targets.extend(targets.into_iter().map(|target| Target { scope: target.vouched.is_some(), ..target }));
    }
}

/// `gh api PATH`
pub fn forge_api(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let endpoint = call.operand(0).unwrap_or_default();
    let mut fields = Vec::new();
    for field in call.arguments.values("-f --raw-field -F --field") {
        fields.push(field.split_once("=@").map_or(field.to_owned(), |(_, file)| reader.text_of(file, call)));
    }
    fields.extend(call.arguments.value("--input").map(|file| reader.text_of(file, call)));
    let usual = if fields.is_empty() { "GET" } else { "POST" };
    let method = call.arguments.value("-X --method").unwrap_or(usual).to_ascii_uppercase();
    if is_url(endpoint) && !endpoint.starts_with("https://api.github.com/") {
        return reader.contact(endpoint);
    }
    let only_queries =
        endpoint == "graphql" && fields.iter().all(|field| is_known(field) && !field.contains("mutation"));
    let only_reads = method == "GET" || only_queries;
    if only_reads && is_known(endpoint) {
        return;
    }
    let parts: Vec<&str> =
        endpoint.trim_start_matches("https://api.github.com").trim_start_matches('/').split('/').collect();
    let (repository, resource) = match parts.as_slice() {
        ["repos", owner, name, resource @ ..] => (format!("{owner}/{name}"), resource),
        _ => (String::new(), &[][..]),
    };
    let is_own =
        repository == "{owner}/{repo}" || repository == ":owner/:repo" || reader.project.has_remote(&repository);
    let intents: &[Intent] = match (method.as_str(), resource) {
        _ if only_reads && is_own => return,
        _ if only_reads => return reader.doubt("It opens a URL that is only known when it runs."),
        ("POST", ["pulls" | "issues", .., "comments" | "replies" | "reactions"]) => &[Intent::Reply],
        ("POST", ["pulls"]) => &[Intent::Propose],
        ("POST", ["issues"]) => &[Intent::Report],
        _ => return reader.doubt("It changes something through an API call that sayso does not know."),
    };
    let place = if is_own {
        projects("repository", &repository, false)
    } else {
        target("repository", Kind::Object, &repository)
    };
    let mut action = Action::new(Effect::Send, intents).with(place);
    fields.iter().for_each(|field| reader.carry(&mut action, "field", field));
    reader.report(action);
}
