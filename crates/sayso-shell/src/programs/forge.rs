//! The command-line clients of GitHub and GitLab.

use sayso_action::{Action, Effect, Intent, Kind, Target, Work, WorkStep};

use super::git::push_targets;
use super::work::{forge_step, note_reading, only_resolves_threads, queried_pull_request, work};
use crate::Reader;
use crate::effects::{is_url, project_target, target};
use crate::invoke::Call;
use crate::project::{Repository, repository_name};
use crate::text::{NUMBER, UNKNOWN, is_known, is_listed};

/// `gh` and `glab` act on the repository of the folder unless told otherwise.
pub fn forge(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    // A URL, or a repository with a host in it, sends the request and the token to that host.
    let urls = call.arguments.operands.iter().map(String::as_str).filter(|word| is_url(word));
    let repository = call.operand(0).filter(|_| call.arguments.subcommand.first().is_some_and(|first| first == "repo"));
    for address in
        urls.chain(call.arguments.values("-R --repo").chain(repository).filter(|name| name.matches('/').count() > 1))
    {
        let name = repository_name(address);
        let host = name.split('/').next().unwrap_or_default();
        if !is_known(address) || !reader.project.uses_host(host) {
            reader.connect_to(address);
        }
    }
    if call.action.is_none() && call.operands_from(0).iter().any(|word| word.starts_with(UNKNOWN)) {
        reader.doubt("One of its arguments is only known when it runs.");
    }
    if call.action.is_none() {
        let linked = call.arguments.operands.iter().filter(|word| is_url(word)).map(|url| repository_name(url));
        let named = call.arguments.values("-R --repo").chain(repository).chain(call.scope.get("GH_REPO"));
        linked.chain(named.map(str::to_owned)).for_each(|name| report_read(reader, &name));
        let searches = call.arguments.subcommand.first().is_some_and(|first| first == "search");
        let is_widened = call.words.iter().any(|word| ["repo:", "org:", "user:"].iter().any(|it| word.contains(it)));
        if searches && (is_widened || !call.arguments.has("-R --repo")) {
            reader.note_repository(sayso_manifest::Place::EVERY_REPOSITORY);
        }
        if call.arguments.subcommand.first().is_some_and(|first| is_listed("pr mr", first))
            && call.arguments.values("-R --repo").all(|name| reader.project.has_remote(name))
        {
            note_reading(reader, call.operand(0).unwrap_or_default());
        }
    }
    let is_id = |field: &str| is_listed("number databaseId headRefOid", field);
    let picks_ids = |filter: &str| {
        !filter.contains(['"', '|', '('])
            && (call.arguments.value("--json").is_some_and(is_id)
                || (filter.chars().all(|c| c.is_ascii_alphanumeric() || ".[]".contains(c))
                    && filter.rsplit('.').next().is_some_and(is_id)))
    };
    if call.arguments.value("-q --jq").is_some_and(picks_ids) {
        call.output = Some(format!("{NUMBER}\n"));
    }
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
    let own =
        call.action.as_ref().zip(forge_step(reader, call)).and_then(|(action, step)| work(reader, action, call, step));
    if let Some(action) = &mut call.action {
        Work::attach(own, action);
    }
}

/// The gate notes which other repositories the conversation has read. `name` may start with a host.
pub fn report_read(reader: &mut Reader<'_>, name: &str) {
    let mut parts = name.split('/').skip(usize::from(name.matches('/').count() > 1));
    let (Some(owner), Some(repository)) = (parts.next(), parts.next()) else { return };
    reader.note_repository(&format!("{owner}/{repository}"));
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
        return reader.connect_to(endpoint);
    }
    let only_queries =
        endpoint == "graphql" && fields.iter().all(|field| is_known(field) && !field.contains("mutation"));
    let only_reads = method == "GET" || only_queries;
    let parts: Vec<&str> =
        endpoint.trim_start_matches("https://api.github.com").trim_start_matches('/').split('/').collect();
    let only_rewords = fields.iter().all(|field| field.starts_with("body=") || field.starts_with("title="));
    let (repository, resource) = match parts.as_slice() {
        ["repos", owner, name, resource @ ..] => (format!("{owner}/{name}"), resource),
        _ => (String::new(), &[][..]),
    };
    let is_own =
        repository == "{owner}/{repo}" || repository == ":owner/:repo" || reader.project.has_remote(&repository);
    if endpoint == "graphql" && only_resolves_threads(&fields) {
        return resolve_threads(reader, call);
    }
    let read = match resource {
        ["pulls", number, ..] if is_own => number.split('?').next().map(str::to_owned),
        _ => queried_pull_request(reader, &fields.concat()),
    };
    if let Some(number) = read.filter(|_| only_reads) {
        note_reading(reader, &number);
    }
    let intents: &[Intent] = match (method.as_str(), resource) {
        _ if only_queries => return reader.note_graphql(&fields),
        _ if only_reads && (is_own || is_known(endpoint)) => {
            return reader.note_request(&format!("https://api.github.com/{}", parts.join("/")), true);
        }
        _ if only_reads => return reader.doubt("It opens a URL that is only known when it runs."),
        ("POST", ["pulls" | "issues", .., "comments" | "replies" | "reactions"]) => &[Intent::Reply],
        ("PATCH", ["pulls", _]) if only_rewords => &[Intent::Propose, Intent::Edit],
        ("POST", ["pulls"]) => &[Intent::Propose],
        ("POST", ["issues"]) => &[Intent::Report],
        _ => return reader.doubt("It changes something through an API call that sayso does not know."),
    };
    let place = if is_own {
        project_target("repository", &repository, false)
    } else {
        target("repository", Kind::Object, &repository)
    };
    let mut action = Action::new(Effect::Send, intents).with(place);
    if let ("PATCH", [_, number]) = (method.as_str(), resource) {
        action.nouns = ["pr", "description", "title"].map(Into::into).into();
        action.targets.push(Target { scope: true, ..target("name", Kind::Object, number) });
        let own = number.parse().ok().and_then(|number| work(reader, &action, call, WorkStep::Reword(number)));
        Work::attach(own, &mut action);
    }
    if let (&[Intent::Reply], [_, number, ..]) = (intents, resource) {
        let own = number.parse().ok().and_then(|number| work(reader, &action, call, WorkStep::ReplyOnNumber(number)));
        Work::attach(own, &mut action);
    }
    fields.iter().for_each(|field| reader.add_content(&mut action, "field", field));
    reader.report(action);
}

/// A thread's id does not say where it is, so it is taken to be in the folder's repository.
fn resolve_threads(reader: &mut Reader<'_>, call: &Call<'_>) {
    let repository = Repository::around(&call.scope.folder, reader.machine);
    let mut action = Action::new(Effect::Send, &[Intent::Reply]).with(target("name", Kind::Object, "review threads"));
    action.targets.extend(push_targets(reader, "origin", repository.as_ref()));
    let own = work(reader, &action, call, WorkStep::ResolveThreads);
    Work::attach(own, &mut action);
    reader.report(action);
}
