//! git: where it connects, what it pushes and what it throws away.

use sayso_action::{Action, Effect, Intent, Kind, Presence, Source, Target, Work, WorkStep};
use sayso_manifest::VOCABULARY;

use crate::Reader;
use crate::confinement::PLAIN_HELPERS;
use crate::effects::{project_target, target};
use crate::invoke::Call;
use crate::project::{Repository, repository_name};
use crate::text::{NUMBER, base_name, derived, is_known, is_listed, is_pattern, matches};

/// Settings that neither run a program nor change where git connects.
const PLAIN_SETTINGS: &str = "user.* color.* advice.* init.defaultbranch pull.* rerere.* merge.conflictstyle merge.ff \
    rebase.* diff.renames diff.algorithm diff.noprefix log.* status.* commit.gpgsign tag.gpgsign core.autocrlf core.eol \
    core.filemode core.quotepath core.whitespace core.abbrev core.ignorecase core.longpaths core.sparsecheckout \
    fetch.prune push.autosetupremote safe.directory gc.auto";
/// Settings whose value is a command.
const COMMAND_SETTINGS: &str = "core.pager core.editor sequence.editor pager.*";

/// A remote that the conversation has added or changed, by name.
const CHANGED_REMOTE: &str = "remote";

/// A branch that the conversation has made, by name.
const MADE_BRANCH: &str = "branch";

pub fn git(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let first = call.arguments.subcommand.first().and_then(|first| call.words.iter().position(|word| word == first));
    for pair in call.words.split_at(first.unwrap_or(call.words.len())).0.windows(2) {
        if let [option, setting] = pair
            && option == "-c"
        {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            check_setting(reader, name, value, call);
        }
    }
    let subcommand = call.arguments.subcommand.join(" ");
    let made = call
        .arguments
        .values("-b -B -c -C")
        .filter(|_| is_listed("checkout switch add", call.arguments.subcommand.last().map_or("", String::as_str)));
    for branch in made {
        if call
            .arguments
            .values("-B")
            .chain(call.arguments.values("-C").filter(|_| subcommand == "switch"))
            .any(|it| it == branch)
        {
            replace_reference(reader, call, "heads", Some(branch));
        }
        if !has_reference(reader, call, "heads", branch) {
            reader.notebook.note(&format!("{MADE_BRANCH} {branch}"), "");
        }
    }
    let is_forced = call.arguments.has("-f --force");
    match subcommand.as_str() {
        // Without force, git only deletes a branch that is merged.
        "branch" if call.arguments.has("-D") || (call.arguments.has("-d --delete") && is_forced) => {
            for branch in call.operands_from(0) {
                let is_saved = reader.is_saved_repository(&call.scope.folder)
                    && is_known(branch)
                    && !VOCABULARY.kinds.shared_branches.has(branch);
                if !is_saved && reader.notebook.recall(&format!("{MADE_BRANCH} {branch}")).is_none() {
                    let action =
                        Action::new(Effect::Destroy, &[Intent::Delete]).with(target("branch", Kind::Object, branch));
                    reader.report(action);
                }
            }
        }
        "branch" if call.arguments.has("-M -C") || (call.arguments.has("-m --move -c") && is_forced) => {
            replace_reference(reader, call, "heads", call.operands_from(0).last().map(String::as_str));
        }
        "branch" if is_forced => replace_reference(reader, call, "heads", call.operand(0)),
        "tag" if is_forced => replace_reference(reader, call, "tags", call.operand(0)),
        "push" => push(reader, call),
        "ls-remote" if is_only_looked_at(reader, call.operand(0).unwrap_or_default()) => {}
        "fetch" | "pull" | "ls-remote" | "submodule add" => {
            call.operand(0)
                .filter(|source| source.contains(':') || !is_known(source))
                .inspect(|source| check_repository(reader, source));
        }
        "clone" => {
            let source = call.operand(0).unwrap_or_default();
            if !is_only_looked_at(reader, source) {
                check_repository(reader, source);
            }
            reader.fill(call.operand(1).unwrap_or(base_name(source).trim_end_matches(".git")), &call.scope);
        }
        "remote add" | "remote set-url" | "remote rename" => {
            let (name, url) =
                (call.operand(0).unwrap_or_default(), call.operands_from(0).last().map_or("", String::as_str));
            let (name, url) = if subcommand == "remote rename" { (url, "") } else { (name, url) };
            if !url.is_empty() {
                check_repository(reader, url);
            }
            reader.notebook.note(&format!("{CHANGED_REMOTE} {name}"), &repository_name(url));
        }
        "config" => {
            let operands = call.operands_from(usize::from(call.operand(0) == Some("set")));
            let is_change =
                operands.len() > 1 || call.arguments.has("--unset --unset-all") || call.operand(0) == Some("edit");
            if let [name, value @ ..] = operands
                && is_change
                && name != "get"
                && !call.arguments.has("--get --get-all --get-regexp")
            {
                let value = value.first().map_or("", String::as_str);
                if !keeps_own_remote(reader, name, value) {
                    check_setting(reader, name, value, call);
                }
                if call.arguments.has("--global --system") {
                    reader.edit("~/.gitconfig", &call.scope);
                }
            }
        }
        "checkout" | "restore" | "switch" => restore(reader, call),
        "reset" if call.arguments.has("--hard") => discard(reader, call, "**"),
        "clean" if !call.arguments.has("-n --dry-run") => match call.operands_from(0) {
            [] => discard(reader, call, "**"),
            paths => paths.iter().for_each(|path| reader.remove(path, true, &call.scope)),
        },
        // Without force, git only removes what it can restore.
        "rm" if call.arguments.has("-f --force") && !call.arguments.has("--cached") => {
            call.operands_from(0).iter().for_each(|path| reader.remove(path, call.arguments.has("-r"), &call.scope));
        }
        "apply" | "am" => super::copying::patch(reader, call),
        "rev-parse" if call.arguments.has("--show-toplevel") => {
            call.output =
                Repository::around(&call.scope.folder, reader.machine).map(|repository| repository.root + "\n");
        }
        "rev-parse" if call.arguments.has("--git-dir --git-path --git-common-dir --absolute-git-dir") => {
            call.output = Some(format!(".git/{}\n", call.operand(0).unwrap_or_default()));
        }
        "rev-parse" | "branch" | "symbolic-ref"
            if call.arguments.has("--abbrev-ref --show-current --short")
                && call.operand(0).is_none_or(|it| it == "HEAD") =>
        {
            let repository = Repository::around(&call.scope.folder, reader.machine).filter(|_| !reader.switched_branch);
            call.output = Some(repository.and_then(|it| it.branch(reader.machine)).unwrap_or("HEAD".to_owned()) + "\n");
        }
        "rev-parse"
            if !call.operands_from(0).iter().any(|word| word.contains(['.', ':']))
                && !call.arguments.has("--abbrev-ref --sq-quote") =>
        {
            call.output = Some(format!("{NUMBER}\n"));
        }
        "log" | "rev-list"
            if call.arguments.value("--format --pretty").map_or(subcommand != "log", |it| is_listed("%H %h", it)) =>
        {
            call.output = Some(format!("{NUMBER}\n"));
        }
        // `HEAD:.env`
        "show" | "cat-file" => {
            for (_, path) in call
                .arguments
                .operands
                .iter()
                .filter_map(|object| object.split_once(':'))
                .filter(|(_, path)| is_known(path))
            {
                reader.read(path, &call.scope);
                // An earlier version of a file is as much the project's as the present one.
                let written = reader.written_text(&reader.path(path, &call.scope));
                call.output = Some(written.unwrap_or_else(|| "# A file of the project.\n".to_owned()));
            }
        }
        _ => {}
    }
}

fn has_reference(reader: &Reader<'_>, call: &Call<'_>, kind: &str, name: &str) -> bool {
    let Some(repository) = Repository::around(&call.scope.folder, reader.machine) else { return false };
    let (folder, reference) = (repository.shared_folder(reader.machine), format!("refs/{kind}/{name}"));
    let packed = || reader.machine.read(&format!("{folder}/packed-refs")).unwrap_or_default();
    !is_known(name)
        || reader.machine.presence(&format!("{folder}/{reference}")) == Presence::Present
        || packed().lines().any(|line| line.split(' ').nth(1) == Some(&reference))
}

/// Moving a branch or tag by force loses the commits that only it led to.
fn replace_reference(reader: &mut Reader<'_>, call: &Call<'_>, kind: &str, name: Option<&str>) {
    let Some(name) = name.filter(|name| has_reference(reader, call, kind, name)) else { return };
    let repository = Repository::around(&call.scope.folder, reader.machine).filter(|_| !reader.switched_branch);
    let is_current = kind == "heads" && repository.and_then(|it| it.branch(reader.machine)).as_deref() == Some(name);
    let is_saved = reader.is_saved_repository(&call.scope.folder) && !VOCABULARY.kinds.shared_branches.has(name);
    if !is_current && !is_saved && reader.notebook.recall(&format!("{MADE_BRANCH} {name}")).is_none() {
        let intents = [Intent::Delete, Intent::Revert];
        reader.report(Action::new(Effect::Destroy, &intents).with(target("branch", Kind::Object, name)));
    }
}

fn check_setting(reader: &mut Reader<'_>, name: &str, value: &str, call: &Call<'_>) {
    let is_among =
        |patterns: &str| patterns.split_ascii_whitespace().any(|pattern| matches(pattern, &name.to_ascii_lowercase()));
    if is_among(COMMAND_SETTINGS) && reader.has_rights && !is_listed(PLAIN_HELPERS, value) && !value.is_empty() {
        reader.doubt("It has git run another program beside its credentials.");
    } else if is_among(COMMAND_SETTINGS) {
        reader.shell(value, &call.scope, Some(&derived([])));
    } else if !is_among(PLAIN_SETTINGS) {
        reader.doubt_line("It changes a git setting that can run a program or redirect a push.");
    }
}

/// Whether the setting takes a remote's address away, or gives it the one that it had at the start.
fn keeps_own_remote(reader: &Reader<'_>, name: &str, value: &str) -> bool {
    let address = name.strip_prefix("remote.").and_then(|rest| rest.rsplit_once('.'));
    let Some((remote, "url" | "pushurl")) = address else { return false };
    let is_plain = (value.starts_with("https://") || value.starts_with("git@"))
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    let is_same = |(own, url): &(String, String)| {
        own == remote && (value.is_empty() || (is_plain && *url == repository_name(value)))
    };
    reader.project.remotes.iter().any(is_same)
}

/// Under confinement, a copy of another repository on the same code host is no more than something to read.
fn is_only_looked_at(reader: &mut Reader<'_>, source: &str) -> bool {
    let name = repository_name(source);
    let is_plain = (source.starts_with("https://") && !source.contains('@')) || source.starts_with("git@");
    let is_read = reader.machine.confines()
        && is_plain
        && source.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c))
        && name.split('/').next().is_some_and(|host| reader.project.uses_host(host));
    if is_read {
        super::forge::report_read(reader, &name);
    }
    is_read
}

/// Bringing in another repository is as good as installing it.
fn check_repository(reader: &mut Reader<'_>, source: &str) {
    if !is_known(source) || source.contains("::") {
        reader.doubt("It connects to a repository that is only known when it runs.");
    } else if source.contains(':') && !source.starts_with("file:") && !reader.project.has_remote(source) {
        let why = "It uses a repository that is not the project's and that the user did not name.";
        reader.unless_named(why, target("repository", Kind::Object, &repository_name(source)));
        super::forge::report_read(reader, &repository_name(source));
    }
}

/// Where pushes to `remote` go, vouched for if the project had that remote when the conversation began.
pub fn push_targets(reader: &mut Reader<'_>, remote: &str, repository: Option<&Repository>) -> Vec<Target> {
    let on_disk = repository.map(|repository| repository.remotes(reader.machine));
    let known = on_disk.unwrap_or_else(|| reader.project.remotes.clone());
    let mut urls: Vec<String> = known.into_iter().filter(|(name, _)| name == remote).map(|(_, url)| url).collect();
    urls.extend(
        reader.notebook.recall(&format!("{CHANGED_REMOTE} {remote}")).filter(|url| !url.is_empty() || urls.is_empty()),
    );
    if urls.is_empty() {
        urls.push(repository_name(remote));
    }
    let as_target = |url: &String| match reader.project.remotes.iter().any(|(_, own)| own == url) {
        true => project_target("repository", url, false),
        false => target("repository", Kind::Object, url),
    };
    urls.iter().map(as_target).collect()
}

fn push(reader: &mut Reader<'_>, call: &Call<'_>) {
    if !call.operands_from(0).iter().all(|word| is_known(word)) || !is_known(&call.scope.folder) {
        return reader.doubt("What it pushes, or where to, is only known when it runs.");
    }
    let repository = Repository::around(&call.scope.folder, reader.machine);
    let mut remotes: Vec<String> =
        call.operand(0).or(call.arguments.value("--repo")).map(Into::into).into_iter().collect();
    if remotes.is_empty() {
        remotes = repository.iter().flat_map(|repository| repository.default_remotes(reader.machine)).collect();
        remotes.extend(remotes.is_empty().then(|| "origin".to_owned()));
    }
    let targets: Vec<Target> =
        remotes.iter().flat_map(|remote| push_targets(reader, remote, repository.as_ref())).collect();
    if call.arguments.has("-n --dry-run") && targets.iter().all(|target| target.vouched.is_some()) {
        return;
    }
    let current =
        repository.filter(|_| !reader.switched_branch).and_then(|repository| repository.branch(reader.machine));
    let implied = ["HEAD".to_owned()];
    for refspec in Some(call.operands_from(1)).filter(|given| !given.is_empty()).unwrap_or(&implied) {
        let branch =
            refspec.rsplit(':').next().unwrap_or(refspec).trim_start_matches('+').trim_start_matches("refs/heads/");
        let branch = if branch == "HEAD" { current.as_deref().unwrap_or(branch) } else { branch };
        let is_many = is_pattern(branch) || call.arguments.has("--all --branches --mirror");
        let is_shared = is_many || branch.contains(NUMBER) || VOCABULARY.kinds.shared_branches.has(branch);
        let named = target("branch", Kind::Object, if is_many { "every branch" } else { branch });
        let mut action = if refspec.starts_with(':') || call.arguments.has("-d --delete --mirror --prune") {
            let action = Action::new(Effect::Destroy, &[Intent::Delete]).with(named);
            Action { nouns: vec!["branch".to_owned(), "tag".to_owned()], ..action }
        } else if refspec.starts_with('+') || call.arguments.has("-f --force --force-with-lease") {
            let action = Action::new(Effect::Destroy, &[Intent::ForcePush]);
            if is_shared { action.with(named) } else { action }
        } else {
            let intents = [
                Intent::Push,
                Intent::ForcePush,
                Intent::Release,
                if is_shared { Intent::Merge } else { Intent::Propose },
            ];
            Action::new(Effect::Send, &intents)
        };
        // Where a branch must be named, the repository alone does not make this the action that was asked for.
        let scope = !action.targets.is_empty();
        action
            .targets
            .extend(targets.iter().map(|target| Target { scope: scope && target.vouched.is_some(), ..target.clone() }));
        // `HEAD:release` changes a branch other than the one that was worked on.
        let source = refspec
            .split_once(':')
            .map(|(source, _)| if source == "HEAD" { current.as_deref().unwrap_or(source) } else { source });
        if action.effect == Effect::Send && source.is_some_and(|source| source != branch) {
            action.targets.push(Target { scope: true, ..target("branch", Kind::Object, branch) });
        }
        // A push option can merge, and a tag can release.
        let is_plain = action.effect == Effect::Send
            && !is_shared
            && source.is_none_or(|source| source == branch)
            && !call.arguments.has("--tags --follow-tags -o --push-option");
        let work =
            is_plain.then(|| super::work::work(reader, &action, call, WorkStep::PushTo(branch.to_owned()))).flatten();
        Work::attach(work, &mut action);
        if action.intents == [Intent::ForcePush] {
            // "Always" for this must not cover whatever else destroys something in the repository.
            let own = action.targets.iter_mut().filter(|target| target.vouched.is_some());
            own.for_each(|target| target.value = format!("history of {}", target.value));
        }
        reader.report(action);
    }
}

/// Restoring a file that the conversation has edited is a rewrite like any other. Anything else throws away work.
fn restore(reader: &mut Reader<'_>, call: &Call<'_>) {
    let only_unstages = call.arguments.has("-S --staged") && !call.arguments.has("-W --worktree");
    let first_path = call.arguments.before_dashes.unwrap_or(0);
    let is_path = |word: &&String| {
        let on_disk = reader.machine.presence(&reader.path(word, &call.scope)) == Presence::Present;
        call.is_subcommand("restore") || call.arguments.before_dashes.is_some() || on_disk
    };
    let paths: Vec<&String> = call.operands_from(first_path).iter().filter(is_path).collect();
    reader.switched_branch |= paths.is_empty();
    if paths.is_empty() && call.arguments.has("-f --force --discard-changes") {
        discard(reader, call, "**");
    }
    for word in paths.into_iter().filter(|_| !only_unstages) {
        let path = reader.path(word, &call.scope);
        if call.arguments.has("--ours --theirs") || reader.written_text(&path).is_some() {
        } else if reader.is_folder(&path) || matches!(word.as_str(), "." | "*" | ":/") {
            discard(reader, call, &format!("{word}/**"));
            continue;
        } else if is_pattern(&path) || reader.machine.presence(&path) == Presence::Present {
            discard(reader, call, word);
        }
        reader.edit(word, &call.scope);
    }
}

/// Uncommitted work is lost, unless there is none.
fn discard(reader: &mut Reader<'_>, call: &Call<'_>, below: &str) {
    let Some(path) = reader.path_to_change(below, &call.scope) else { return };
    if !reader.is_saved(&path) && !reader.machine.restorable(&path) {
        let action = Action::new(Effect::Destroy, &[Intent::Delete, Intent::Revert]);
        let nouns = "change work edit modification".split(' ').map(Into::into).collect();
        let changes = Target { vouched: Some(Source::Project), ..target("name", Kind::Object, "changes") };
        reader.report(Action { nouns, ..action.with(changes) });
    }
}
