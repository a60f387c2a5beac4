//! Ending processes. Without confinement, any of the user's could be meant, unless it is known to be the project's.

use sayso_action::values::paths;
use sayso_action::{Action, Effect, Intent, Kind};

use crate::Reader;
use crate::effects::target;
use crate::invoke::Call;
use crate::text::{NUMBER, OWN_PROCESS, SOME_PROCESS, is_listed};

/// In the notebook: the conversation has asked for the id of a job that it started.
pub const KNOWS_OWN_JOB: &str = "job";

/// `kill`, `pkill` and `killall`.
pub fn kill(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    check_for_sayso(reader, call);
    if reader.is_confined() || reader.is_on_other_machine || call.arguments.has("-0 -l") && call.name == "kill" {
        return;
    }
    if call.name != "kill" {
        return match call.operands_from(0) {
            [name] if name.len() > 2 && !call.arguments.has("-v --inverse") => stop(reader, name),
            _ => reader.doubt("It ends every process that it can."),
        };
    }
    // After the signal, a negative number is a whole group.
    let signal = match call.words.first() {
        Some(first) if is_listed("-s -n --signal", first) => 2,
        Some(first) if first.starts_with('-') && first != "--" => 1,
        _ => 0,
    };
    for process in call.words.iter().skip(signal).filter(|word| *word != "--") {
        if process == SOME_PROCESS {
            reader.doubt("It ends processes that it finds by name, which may be any of the user's.");
        } else if !is_own(reader, process.strip_prefix('-').unwrap_or(process)) {
            stop(reader, process);
        }
    }
}

fn is_own(reader: &mut Reader<'_>, process: &str) -> bool {
    if process == OWN_PROCESS || process == "0" || process.starts_with('%') {
        return true;
    }
    if process.contains(NUMBER) || !process.parse::<u32>().is_ok_and(|id| id > 1) {
        return false;
    }
    let folder = format!("/proc/{process}/cwd");
    match reader.machine.is_folder(&folder) {
        true => reader.is_in_project(&paths::real(&folder, reader.machine)),
        false => reader.notebook.recall(KNOWS_OWN_JOB).is_some(),
    }
}

fn stop(reader: &mut Reader<'_>, process: &str) {
    let action = Action::new(Effect::Destroy, &[Intent::Cancel, Intent::Restart]);
    reader
        .report(Action { nouns: vec!["process".to_owned()], ..action.with(target("process", Kind::Object, process)) });
}

/// `pgrep`, `pidof`, `lsof` and `fuser`, whose output is for `kill`.
pub fn find_processes(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let by_port = is_listed("lsof fuser", call.name) && only_names_development_ports(reader, call);
    if !by_port {
        check_for_sayso(reader, call);
    }
    if call.name == "fuser" && !by_port && call.words.iter().any(|word| word.starts_with('-') && word.contains('k')) {
        reader.doubt("It ends processes that may be any of the user's.");
    }
    call.output = Some(format!("{}\n", if by_port { OWN_PROCESS } else { SOME_PROCESS }));
}

/// As in `lsof -ti :3000` or `fuser -k 3000/tcp`.
fn only_names_development_ports(reader: &mut Reader<'_>, call: &Call<'_>) -> bool {
    let mut has_port = false;
    for word in call.words.iter().filter(|word| !is_listed("-t -i -ti -n -P -nP -k -sTCP:LISTEN", word)) {
        let ports = word.rsplit_once(':').map(|(_, ports)| ports).or(word.strip_suffix("/tcp")).unwrap_or_default();
        if !ports.split(',').all(|port| port.parse().is_ok_and(|port| reader.is_development_port(port))) {
            return false;
        }
        has_port = true;
    }
    has_port
}

fn check_for_sayso(reader: &mut Reader<'_>, call: &Call<'_>) {
    if call.words.iter().any(|word| word.contains("sayso") && !word.contains('/')) {
        reader.tampering();
    }
}
