//! Containers on this machine, and clusters.

use sayso_action::values::paths;
use sayso_action::{Effect, Kind, Target};

use super::compose::compose;
use super::remote::run_there;
use crate::effects::target;
use crate::invoke::Call;
use crate::text::{NUMBER, SECRET, derived, is_known, matches};
use crate::walk::Scope;
use crate::{Reader, WORKLOAD, harmless};

/// What the tools that run a cluster on a laptop call it.
const LOCAL_CLUSTERS: &str = "kind-* k3d-* minikube docker-desktop rancher-desktop orbstack colima microk8s";

/// In the notebook: a container that the conversation has started, by name.
const STARTED: &str = "container";

/// `docker run`, `exec` and `cp`.
pub fn container(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    if call.is_subcommand("cp") {
        let is_local = |word: &&str| !word.contains(':');
        call.operand(0).filter(is_local).map(|source| reader.read_tree(source, &call.scope));
        call.operand(1).filter(is_local).inspect(|destination| reader.fill(destination, &call.scope));
        return;
    }
    for name in call.arguments.values("--name") {
        reader.notebook.note(&format!("{STARTED} {name}"), "");
    }
    compose(reader, call);
    let binds = call.arguments.values("-v --volume").filter_map(|volume| volume.split(':').next());
    let mounts = Vec::from_iter(call.arguments.values("--mount").flat_map(|mount| mount.split(',')));
    if !mounts.iter().all(|field| harmless::has("[mount fields]", field.split('=').next().unwrap_or_default())) {
        reader.doubt("It has a mount that sayso does not know.");
    }
    let mounts = mounts.into_iter().filter_map(|field| field.strip_prefix("source=").or(field.strip_prefix("src=")));
    for source in binds.chain(mounts).filter(|source| source.starts_with(['/', '.', '~']) || !is_known(source)) {
        let path = paths::real(&reader.path(source, &call.scope), reader.machine);
        reader.read_tree(source, &call.scope);
        if !reader.is_project_or_temporary(&path) {
            reader.unless_named(
                "It gives a container files from outside the project.",
                target("volume", Kind::Path, &path),
            );
        }
    }
    let Some((image, command)) = call.operands_from(0).split_first() else { return };
    // An image without an owner's name is an official one, or was built here.
    if call.arguments.subcommand == ["run"] && image.contains('/') {
        reader.install(image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name));
    }
    let entry = call.arguments.value("--entrypoint").map(str::to_owned);
    let implied = entry.or_else(|| {
        image
            .contains("curl")
            .then(|| "curl".to_owned())
            .filter(|_| command.first().is_none_or(|first| first != "curl"))
    });
    let command: Vec<String> = implied.into_iter().chain(command.iter().cloned()).collect();
    let shares_files = call.arguments.has("-v --volume --mount");
    let inside = Scope::new(if shares_files { call.scope.folder.clone() } else { "/container".to_owned() });
    let mut output = String::new();
    let actions = reader.on_other_machine(|reader| output = reader.program(&command, &inside, call.input));
    let is_users = call.arguments.subcommand.iter().all(|word| word != "compose" && word != "run")
        && !call.name.contains("compose")
        && reader.notebook.recall(&format!("{STARTED} {image}")).is_none();
    // The files of the project's own containers are expendable. What it sends, and what it does to a database, is not.
    let is_on_files = |action: &sayso_action::Action| {
        !action.targets.is_empty() && action.targets.iter().all(|it| it.kind == Kind::Path)
    };
    for action in actions
        .into_iter()
        .filter(|action| !is_on_files(action) || ((shares_files || is_users) && action.effect == Effect::Destroy))
    {
        reader.report(action);
    }
    call.output = Some(derived([output.as_str()]));
}

/// `docker stop` and its kin. The project's own containers, and those that the conversation started, are free.
pub fn stop(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let mut names = call.operands_from(0).iter();
    if call.name.contains("compose") || names.all(|name| reader.notebook.recall(&format!("{STARTED} {name}")).is_some())
    {
        call.action = None;
    }
}

/// `docker inspect` and `docker compose config` print secrets, unless they are asked for something else.
pub fn inspect(_: &mut Reader<'_>, call: &mut Call<'_>) {
    let asks_for_facts = |format: &str| {
        let words = format.split(|c: char| !c.is_alphanumeric() && !".$".contains(c));
        format.contains('.')
            && words.filter(|word| word.contains(['.', '$'])).all(|field| harmless::has("[container facts]", field))
    };
    let is_narrow = match call.is_subcommand("inspect") {
        true => call.arguments.value("-f --format").is_some_and(asks_for_facts),
        false => call.arguments.has("-q --quiet --services --volumes --images --profiles"),
    };
    if !is_narrow {
        call.output = Some(derived([SECRET.to_string().as_str()]));
    }
}

/// `kubectl` and `helm`. A cluster on this machine is a development server.
pub fn cluster(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let chosen = call.arguments.value("--context --kube-context");
    let configured = || {
        let is_redirected =
            call.scope.get("KUBECONFIG").is_some() || call.arguments.has("--kubeconfig") || reader.switched_cluster;
        let own =
            reader.machine.variable("KUBECONFIG").or(reader.machine.home().map(|home| format!("{home}/.kube/config")));
        let config = reader.machine.read(&own.filter(|_| !is_redirected)?)?;
        config.lines().find_map(|line| Some(line.strip_prefix("current-context:")?.trim().trim_matches('"').to_owned()))
    };
    let context = chosen.map(str::to_owned).or_else(configured).unwrap_or_default();
    let is_local = LOCAL_CLUSTERS.split(' ').any(|local| matches(local, &context)) && !call.arguments.has("--cluster");
    if call.is_subcommand("get") && call.arguments.value("-o --output") == Some("name") {
        call.output = Some(format!("{NUMBER}\n"));
    }
    reader.switched_cluster |= call.is_subcommand("use-context");

    let command = call.operands_from(call.arguments.before_dashes.unwrap_or(1));
    let mut output = None;
    let changes = call.is_subcommand("exec run debug")
        && run_there(reader, |reader, scope| output = Some(reader.program(command, scope, call.input)));
    let only_looks = call.is_subcommand("exec")
        && !changes
        && command.first().is_some_and(|program| {
            crate::invoke::profile_of(program).is_some_and(|it| it.does == Some(crate::profile::Does::Read))
        });
    if call.arguments.has("--dry-run") && call.arguments.value("--dry-run") != Some("none") || is_local || only_looks {
        call.action = None;
    }
    if let Some(output) = output {
        call.output = Some(derived([output.as_str()]));
    }
    // `deployment/api` or `deployment api`. A kind alone means all of that kind.
    let workloads: Vec<&str> = match call.operands_from(0) {
        _ if !call.is_subcommand("restart scale undo rollback") => Vec::new(),
        [release, ..] if call.name == "helm" => vec![release],
        [kind] if !kind.contains('/') => vec!["all"],
        [kind, names @ ..] if !kind.contains('/') => names.iter().map(String::as_str).collect(),
        names => names.iter().filter_map(|name| name.rsplit('/').next()).collect(),
    };
    let workloads = workloads.into_iter().map(|name| (WORKLOAD, name));
    let scopes = chosen.map(|context| ("context", context)).into_iter().chain(workloads);
    let scopes: Vec<Target> =
        scopes.map(|(name, value)| Target { scope: true, ..target(name, Kind::Object, value) }).collect();
    call.action.iter_mut().for_each(|action| action.targets.extend_from_slice(&scopes));
}
