//! Programs that copy, move, link, pack or patch files.

use sayso_action::values::paths;
use sayso_action::{Effect, Intent, Presence};

use crate::invoke::Call;
use crate::text::{base_name, derived, is_known, is_pattern};
use crate::walk::Scope;
use crate::{Reader, scripts};

const MOST_REPLACED: usize = 5000;

/// `cp`, `mv`, `ln` and `install`.
pub fn copy(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let operands = call.operands_from(0);
    let (destination, sources) = match (call.arguments.value("-t --target-directory"), operands) {
        (Some(folder), sources) => (format!("{folder}/"), sources),
        (None, [only]) if call.name == "install" => return reader.edit(only, &call.scope),
        (None, [_]) => ("./".to_owned(), operands),
        (None, [sources @ .., last]) => (last.clone(), sources),
        (None, []) => return,
    };
    let is_tree = call.name != "install" && (call.name != "cp" || call.arguments.has("-r -R -a --recursive --archive"));
    for source in sources {
        let to = new_path(reader, source, &destination, sources.len() > 1, &call.scope);
        if !call.arguments.has("-n -i --no-clobber") && (call.name != "ln" || call.arguments.has("-f --force")) {
            check_replacement(reader, source, &destination, &to, &call.scope);
        }
        match call.name {
            "ln" => link(reader, source, &to, call),
            _ if call.arguments.has("-s -l --link --symbolic-link") && call.name == "cp" => {
                link(reader, source, &to, call)
            }
            "mv" => move_to(reader, source, &to, &call.scope),
            _ => copy_to(reader, source, &to, is_tree, &call.scope),
        }
    }
    call.output = Some(String::new());
}

/// Putting the conversation's own text or a backup over a file is an edit. Putting another file there loses it.
pub fn check_replacement(reader: &mut Reader<'_>, source: &str, destination: &str, to: &str, scope: &Scope) {
    let (from, destination) = (reader.path(source, scope), reader.path(destination, scope));
    let is_backup = from.starts_with(to) || to.starts_with(&from) && !reader.is_folder(&from);
    if !is_known(to) || reader.is_temporary(&from) || is_backup || reader.written_text(&from).is_some() {
        return;
    }
    let mut replaced = vec![(to.to_owned(), from.clone())];
    if is_pattern(&from) && !is_pattern(&destination) {
        let is_folder = reader.is_folder(&destination);
        let name =
            |path: &String| if is_folder { format!("{destination}/{}", base_name(path)) } else { destination.clone() };
        replaced = reader.matches_on_disk(&from).into_iter().map(|from| (name(&from), from)).collect();
    }
    for _ in 0..MOST_REPLACED {
        let Some((path, from)) = replaced.pop() else { return };
        if !reader.is_in_project(&path) || reader.is_saved(&path) || is_pattern(&path) {
            continue;
        }
        // A folder is merged into one that is there.
        if reader.is_folder(&path) {
            let names = reader.machine.list(&from).into_iter().filter(|_| from != path);
            replaced.extend(names.map(|name| (format!("{path}/{name}"), format!("{from}/{name}"))));
            continue;
        }
        if reader.changes.arrivals.insert(path.clone(), from.clone()).is_some_and(|earlier| earlier != from) {
            reader.doubt("It puts several files at the same path, so that only the last remains.");
        } else if reader.machine.presence(&path) == Presence::Present {
            reader.report_files(Effect::Write, &path, |action| action.overwrites = true);
        }
    }
    reader.doubt("It may replace more files than can be checked.");
}

/// The path that `source` gets.
pub fn new_path(reader: &Reader<'_>, source: &str, destination: &str, is_one_of_many: bool, scope: &Scope) -> String {
    let path = reader.path(destination, scope);
    let is_folder = is_one_of_many
        || is_pattern(source)
        || destination.ends_with('/')
        || matches!(base_name(destination), "." | "..")
        || reader.machine.home() == Some(&path)
        || reader.is_folder(&path);
    if is_folder { reader.path(&format!("{path}/{}", base_name(source)), scope) } else { path }
}

pub fn copy_to(reader: &mut Reader<'_>, source: &str, to: &str, is_tree: bool, scope: &Scope) {
    let from = reader.path(source, scope);
    if base_name(&from) == "sayso" && !reader.is_in_project(&from) {
        reader.tampering();
    }
    // Starting a `.env` from its template holds no secret and loses none.
    let is_template = reader.is_project_env_file(&from) && !reader.is_guarded(&from, Effect::Read);
    if is_template
        && reader.is_project_env_file(to)
        && reader.machine.presence(to) == Presence::Absent
        && reader.written_text(&from).is_none()
    {
        return;
    }
    let seen = if is_tree { reader.read_tree(source, scope) } else { reader.read(source, scope) };
    if reader.machine.presence(to) == Presence::Present && !reader.is_folder(to) {
        reader.report_files(Effect::Write, to, |action| action.replaces = true);
    }
    let is_whole_tree = is_tree && (reader.is_folder(&from) || is_pattern(&from) || source.ends_with(['/', '.']));
    match reader.written_text(&from) {
        Some(text) => reader.write(to, &text, false, scope),
        None if from == "/dev/null" => reader.write(to, "", false, scope),
        None if is_whole_tree || is_pattern(to) => reader.fill(to, scope),
        // A copy of one of the project's files is as good as the original.
        None if reader.is_in_project(&from) && reader.is_project_or_temporary(to) => reader.edit(to, scope),
        None => reader.write(to, &seen, false, scope),
    }
}

fn move_to(reader: &mut Reader<'_>, source: &str, to: &str, scope: &Scope) {
    let Some(from) = reader.path_to_change(source, scope) else { return };
    let is_own_work = reader.is_temporary(&from) || reader.written_text(&from).is_some();
    copy_to(reader, source, to, true, scope);
    // To its owner, what leaves its place for somewhere else on the machine is gone.
    let stays_at_hand =
        reader.is_in_project(&from) && reader.is_project_or_temporary(to) && from != reader.project.root;
    match is_own_work || stays_at_hand {
        true => reader.report_files(Effect::Write, &from, |_| {}),
        false => {
            reader.report_files(Effect::Destroy, &from, |action| action.intents = vec![Intent::Edit, Intent::Delete])
        }
    }
    if !is_own_work && let Some(to) = reader.path_to_change(to, scope) {
        reader.moved_to(&to);
    }
}

/// Whoever can use the link can read and change what it points to.
fn link(reader: &mut Reader<'_>, source: &str, at: &str, call: &Call<'_>) {
    let is_relative_to_link = call.arguments.has("-s --symbolic") && !call.arguments.has("-r --relative");
    let folder = paths::ancestors(at).next().filter(|_| is_relative_to_link).unwrap_or(&call.scope.folder);
    let from = reader.path(source, &Scope::new(folder.to_owned()));
    reader.read(&from, &call.scope);
    if !call.arguments.has("-s --symbolic") {
        reader.edit(&from, &call.scope);
    }
    if let Some(at) = reader.path_to_change(at, &call.scope) {
        // If the conversation had made the link, it could later remove all behind it as its own.
        reader.report_files(Effect::Write, &at, |action| action.moves = true);
        if !reader.is_project_or_temporary(&from) {
            scripts::remember(&at, &derived([]), reader.machine, reader.notebook);
        }
        reader.changes.link(at, from);
    }
}

pub fn dd(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let file = |prefix| call.words.iter().filter_map(move |word| word.strip_prefix(prefix));
    let contents: Vec<String> = file("if=").map(|source| reader.read(source, &call.scope)).collect();
    let text = derived(contents.iter().map(String::as_str).chain(call.input));
    for destination in file("of=") {
        // Whatever it writes, what the file held is gone.
        reader.write(destination, "", false, &call.scope);
        reader.write(destination, &text, true, &call.scope);
    }
    if file("of=").next().is_none() {
        call.contents = contents;
    }
}

pub fn tar(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    // In `tar czf archive …` the letters come without a dash.
    if let Some((letters, rest)) = call.words.split_first().filter(|(first, _)| !first.starts_with('-')) {
        let (mut words, mut rest) = (vec!["tar".to_owned()], rest.iter().cloned());
        for letter in letters.chars() {
            words.push(format!("-{letter}"));
            words.extend("fCTXI".contains(letter).then(|| rest.next()).flatten());
        }
        words.extend(rest);
        call.output = Some(reader.program(&words, &call.scope, call.input));
        return;
    }
    let archive = call.arguments.value("-f --file").filter(|archive| *archive != "-");
    if let Some((host, _)) = archive.and_then(|archive| archive.split_once(':')).filter(|(host, _)| !host.contains('/'))
    {
        reader.connect_to(host);
    }
    let mut inner = call.scope.clone();
    call.arguments.values("-C --directory").for_each(|folder| inner.folder = reader.path(folder, &inner));
    if call.arguments.has("-c -r -u --create --append --update") {
        for member in call.operands_from(0) {
            reader.read_tree(member, &inner);
            if call.arguments.has("--remove-files") {
                reader.remove(member, true, &inner);
            }
        }
        archive.inspect(|archive| reader.edit(archive, &call.scope));
        return;
    }
    archive.map(|archive| reader.read(archive, &call.scope));
    if call.arguments.has("-x --extract --get") && !call.arguments.has("-O --to-stdout") {
        reader.fill(".", &inner);
    }
}

/// `unzip` and its kin.
pub fn unpack(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    if !call.arguments.has("-l -p -t -v -Z") {
        reader.fill(call.arguments.value("-d").unwrap_or("."), &call.scope);
    }
}

pub fn patch(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    if let Some(diff) = call.input {
        reader.diff(diff, &call.scope);
    }
}

pub fn apply_patch(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    reader.patch(call.words.first().map(String::as_str).or(call.input).unwrap_or_default(), &call.scope);
}
