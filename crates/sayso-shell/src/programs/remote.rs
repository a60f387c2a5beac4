//! Commands on other machines, and copies to and from them.

use sayso_action::{Action, Effect, Intent, Kind};

use super::copying::{check_replacement, copy_to, new_path};
use crate::effects::{is_url, target};
use crate::invoke::Call;
use crate::text::{SETTING, derived, is_known, is_listed};
use crate::walk::Scope;
use crate::{Reader, SERVER_TO_READ};

/// Options of ssh that neither run a command nor change where it connects.
const PLAIN_OPTIONS: &str = "stricthostkeychecking userknownhostsfile connecttimeout batchmode serveraliveinterval \
    identitiesonly loglevel port user passwordauthentication";

/// Stands for the folder that a remote command starts in.
const REMOTE_FOLDER: &str = "/remote";

pub fn ssh(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    check_options(reader, call);
    let Some((host, command)) = call.operands_from(0).split_first() else { return };
    let command = if command.is_empty() { call.input.map(Into::into) } else { Some(command.join(" ")) };
    let Some(command) = command else {
        // `ssh -T git@host` only tests the key.
        if !(call.arguments.has("-T") && host.starts_with("git@")) {
            reader.doubt("It opens a session whose commands sayso would not see.");
        }
        return reader.connect_to(machine_name(host));
    };
    if reader.destination(host).is_local() {
        reader.shell(&command, &Scope::new(reader.variable("HOME", &call.scope)), call.input);
        return;
    }
    let earlier_programs = reader.programs_run;
    let changes = run_there(reader, |reader, scope| drop(reader.shell(&command, scope, call.input)));
    if !changes && call.input.is_none() && is_known(&command) {
        if reader.programs_run == earlier_programs && is_known(host) && !host.contains(SETTING) {
            let why = "It reads from a server that the user did not name.";
            return reader.doubt_about(why, target(SERVER_TO_READ, Kind::Url, machine_name(host)));
        }
        return reader.connect_to(machine_name(host));
    }
    let mut action = Action::new(
        Effect::Send,
        &[Intent::Run, Intent::Deploy, Intent::Edit, Intent::Submit, Intent::Install, Intent::Restart],
    );
    reader.add_content(&mut action, "input", call.input.unwrap_or_default());
    reader.add_content(&mut action, "command", &derived([command.as_str()]));
    send_there(reader, host, action);
}

/// Reads a command that runs on a server, and says whether it does more than look.
pub fn run_there(reader: &mut Reader<'_>, run: impl FnOnce(&mut Reader<'_>, &Scope)) -> bool {
    let actions = reader.on_other_machine(|reader| run(reader, &Scope::new(REMOTE_FOLDER.to_owned())));
    let changes = actions.iter().any(|action| action.effect > Effect::Read);
    for mut action in actions {
        // This machine's disk says nothing about what is lost there.
        for target in
            action.targets.iter_mut().filter(|target| action.effect == Effect::Destroy && target.kind == Kind::Path)
        {
            target.kind = Kind::Object;
        }
        action.overwrites = false;
        reader.report(action);
    }
    changes
}

fn check_options(reader: &mut Reader<'_>, call: &Call<'_>) {
    let is_plain = |option: &str| {
        is_listed(PLAIN_OPTIONS, &option.split(['=', ' ']).next().unwrap_or_default().to_ascii_lowercase())
    };
    if !call.arguments.values("-o").all(is_plain) {
        reader.doubt("It has an option that changes where it connects or what it runs.");
    }
    for shell in call.arguments.values("-e --rsh").filter(|_| call.name == "rsync") {
        let is_plain_word = |word: &str| {
            word == "ssh"
                || is_listed("-i -p -o -q", word)
                || word.contains(['/', '.']) && !word.starts_with('-')
                || word.parse::<u16>().is_ok()
                || is_plain(word)
        };
        if !shell.starts_with("ssh") || !shell.split(' ').all(is_plain_word) {
            reader.doubt("It has an option that changes where it connects or what it runs.");
        }
    }
}

fn machine_name(host: &str) -> &str {
    host.rsplit('@').next().unwrap_or(host)
}

/// The user may name the machine with or without the account.
fn send_there(reader: &mut Reader<'_>, host: &str, action: Action) {
    match is_known(host) {
        true => reader.report(action.with(target(
            "host",
            Kind::Object,
            if is_url(host) { host } else { machine_name(host) },
        ))),
        false => reader.doubt("It connects to a host that is only known when it runs."),
    }
}

/// The machine or bucket of `host:path` or `scheme://bucket/path`.
fn remote_of(word: &str) -> Option<&str> {
    match word.split_once("://").filter(|_| is_url(word)) {
        Some((scheme, rest)) => word.get(..scheme.len() + 3 + rest.find('/').unwrap_or(rest.len())),
        None => word
            .split_once(':')
            .map(|(host, _)| host)
            .filter(|host| !host.contains('/'))
            .or((!is_known(word) && word.contains(':')).then_some(word)),
    }
}

/// `scp`, `rsync`, `aws s3 cp` and the like.
pub fn transfer(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    check_options(reader, call);
    let Some((destination, sources)) = call.operands_from(0).split_last() else { return };
    let (scope, deletes) = (&call.scope, call.words.iter().any(|word| word.starts_with("--del")));
    for source in sources {
        match (remote_of(source), remote_of(destination)) {
            (None, None) => {
                let to = new_path(reader, source, destination, sources.len() > 1, scope);
                check_replacement(reader, source, destination, &to, scope);
                copy_to(reader, source, &to, true, scope);
            }
            (None, Some(_)) if source == "-" => {}
            (None, Some(_)) => drop(reader.read_tree(source, scope)),
            (Some(host), to) => {
                reader.connect_to(machine_name(host));
                reader.note_bucket(host);
                if to.is_none() && destination != "-" {
                    let name = source.rsplit([':', '/']).next().unwrap_or_default();
                    reader.write(
                        &new_path(reader, name, destination, sources.len() > 1, scope),
                        &derived([]),
                        false,
                        scope,
                    );
                }
            }
        }
        if call.arguments.has("--remove-source-files") || (call.is_subcommand("mv move") && remote_of(source).is_none())
        {
            reader.remove(source, true, scope);
        }
    }
    match remote_of(destination) {
        Some(host) if sources.is_empty() => reader.connect_to(machine_name(host)),
        Some(host) => {
            let mut action = Action::new(
                Effect::Send,
                &[Intent::Send, Intent::Deploy, Intent::Push, Intent::Create, Intent::Release],
            );
            reader.add_content(&mut action, "input", call.input.unwrap_or_default());
            send_there(reader, host, action);
            if deletes {
                send_there(reader, host, Action::new(Effect::Destroy, &[Intent::Delete, Intent::Deploy]));
            }
        }
        None if deletes => reader.remove(destination, true, scope),
        None => {}
    }
}
