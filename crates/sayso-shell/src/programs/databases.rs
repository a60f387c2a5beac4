//! Database clients. One on this machine holds development data, so adding to it is free.

use sayso_action::{Action, Effect, Intent, Kind};
use sayso_manifest::sql;

use crate::effects::{host_of, is_url, target};
use crate::invoke::Call;
use crate::profile::Role;
use crate::text::{UNKNOWN, is_listed, shown};
use crate::{Reader, harmless};

/// The methods that only read. `insertOne` and `insertMany` are free on this machine too.
const MONGO_READS: &str = "find findOne count countDocuments estimatedDocumentCount distinct limit skip sort toArray pretty \
    explain stats version getName getCollection getCollectionNames getIndexes getSiblingDB print printjson ObjectId ISODate";

pub fn database(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let settings = call.words.iter().flat_map(|word| word.split(' ')).filter_map(|word| word.strip_prefix("host="));
    let urls = call
        .words
        .iter()
        .map(|word| word.rsplit_once("name=").map_or(word.as_str(), |(_, url)| url))
        .filter(|word| is_url(word));
    let variables = ["PGHOST", "MYSQL_HOST"].into_iter().filter_map(|name| call.scope.get(name));
    let configured = call
        .operands_from(0)
        .iter()
        .map(String::as_str)
        .chain(call.arguments.values("-d --dbname"))
        .filter(|word| !word.is_ascii() && !word.contains(' ') && call.name != "sqlite3");
    let mut is_local = true;
    for host in call.arguments.values("-h --host").chain(settings).chain(urls).chain(variables).chain(configured) {
        if !host.starts_with('/') && !reader.destination(host).is_local() {
            is_local = false;
            let authority = host_of(host).unwrap_or(host);
            reader.connect_to(authority.rsplit('@').next().unwrap_or(authority));
        }
    }
    let is_sql = |(index, _): &(usize, &String)| call.profile.role_of_operand(*index) == Role::Sql;
    let operands: Vec<&str> =
        call.operands_from(0).iter().enumerate().filter(is_sql).map(|(_, word)| word.as_str()).collect();
    let options = call.arguments.options.iter().filter(|option| option.role == Some(Role::Sql));
    let mut scripts: Vec<String> = options.filter_map(|option| option.value.clone()).collect();
    scripts.extend((!operands.is_empty()).then(|| operands.join(if call.name.contains("-cli") { " " } else { "\n" })));
    scripts.extend(call.input.map(Into::into));
    let runs_files = !call.name.contains("dump");
    for file in call.arguments.values("-f --file").filter(|file| *file != "-" && runs_files) {
        let path = reader.path(file, &call.scope);
        scripts.push(reader.written_text(&path).or_else(|| reader.content(&path)).unwrap_or(UNKNOWN.to_string()));
    }
    for script in scripts {
        if script.contains(UNKNOWN) {
            reader.doubt("It runs statements that are only known when it runs.");
        }
        let actions = match call.name {
            "redis-cli" | "valkey-cli" => script.lines().filter_map(|line| redis(line, is_local)).collect(),
            "mongo" | "mongosh" => Vec::from_iter(mongo(&script, is_local)),
            _ => statements(reader, &shown(&script), is_local, call),
        };
        for mut action in actions {
            // SQL names its own statement. For the others, the whole command stands for what is done.
            if action.targets.iter().any(|target| target.value == "database") {
                action.command = Some(format!("{} {}", call.name, sayso_secrets::redact(&shown(&script))));
            }
            reader.report(action);
        }
    }
}

fn statements(reader: &mut Reader<'_>, script: &str, is_local: bool, call: &Call<'_>) -> Vec<Action> {
    let is_meta = |line: &&str| line.trim_start().starts_with(['\\', '.']);
    for line in script.lines().filter(is_meta).map(str::trim) {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        match command {
            ".output" | ".once" | ".backup" | ".save" | "\\o" if !rest.contains('|') => {
                reader.edit(rest.trim_matches(['\'', '"']), &call.scope)
            }
            ".read" | ".import" | "\\i" if !rest.contains('|') => {
                rest.split(' ').for_each(|word| drop(reader.read(word, &call.scope)))
            }
            _ if line.contains(['|', '`']) || !harmless::has("[database client commands]", command) => {
                reader.doubt("It has a database command that sayso does not know.");
            }
            _ => {}
        }
    }
    let lower = script.to_ascii_lowercase();
    let escapes = [
        "\\!",
        " program ",
        "readfile(",
        "writefile(",
        "load_extension",
        "load_file(",
        "outfile",
        "vacuum into",
        "attach ",
        "fsdir(",
        "edit(",
        "dblink",
        "pg_read_",
        "://",
    ];
    let is_data = |escape: &&str| *escape == "://" && call.name != "duckdb";
    if escapes.iter().filter(|escape| !is_data(escape)).any(|escape| lower.contains(escape))
        || lower.split([';', '\n']).any(|statement| statement.trim_start().starts_with("system "))
    {
        reader.doubt("Its SQL runs a program or reaches outside the database.");
    }
    let text = script.lines().filter(|line| !is_meta(line)).collect::<Vec<_>>().join("\n");
    let is_file = matches!(call.name, "sqlite3" | "duckdb");
    let is_scratch = is_file
        && call
            .operand(0)
            .is_none_or(|file| file == ":memory:" || reader.is_temporary(&reader.path(file, &call.scope)));
    let is_saved = is_file && call.operand(0).is_some_and(|file| reader.is_saved(&reader.path(file, &call.scope)));
    if text.trim().is_empty() || is_scratch || is_saved {
        return Vec::new();
    }
    if !is_file {
        reader.note_tables(&text);
    }
    let mut actions = sql::actions("sql", &text);
    if is_local {
        let words = || lower.split(|c: char| !c.is_alphabetic());
        let is_projects =
            is_file && call.operand(0).is_some_and(|file| reader.is_in_project(&reader.path(file, &call.scope)));
        let loses = !is_projects
            || words().any(|word| is_listed("drop truncate grant password superuser", word))
            || (words().any(|word| is_listed("delete update", word)) && !words().any(|word| word == "where"));
        actions.retain(|action| loses && action.effect > Effect::Send);
    }
    actions
}

fn redis(line: &str, is_local: bool) -> Option<Action> {
    let line = line.to_ascii_lowercase();
    let command = line.split_whitespace().next()?;
    match command {
        _ if harmless::has("[redis reads]", command) => None,
        _ if ["config get", "client list", "slowlog get", "memory usage"].iter().any(|it| line.starts_with(it)) => None,
        _ if harmless::has("[redis additions]", command) => (!is_local).then(change),
        _ => Some(loss()),
    }
}

fn mongo(script: &str, is_local: bool) -> Option<Action> {
    let name_before =
        |at: usize| script.split_at(at).0.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let called: Vec<&str> = script.match_indices(['(', '`']).map(|(at, _)| name_before(at)).collect();
    let others: Vec<&str> = called.into_iter().filter(|name| !is_listed(MONGO_READS, name)).collect();
    match others.iter().all(|name| is_listed("insertOne insertMany", name)) {
        true => (!is_local && !others.is_empty()).then(change),
        false => Some(loss()),
    }
}

fn loss() -> Action {
    Action::new(Effect::Destroy, &[Intent::Delete]).with(target("name", Kind::Object, "database"))
}

fn change() -> Action {
    Action::new(Effect::Destroy, &[Intent::Edit]).with(target("name", Kind::Object, "database"))
}
