//! `awk`, whose programs can write files and run commands.

use crate::Reader;
use crate::code::literals;
use crate::invoke::Call;
use crate::text::{UNKNOWN, derived};

pub fn awk(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let text_of = |file: &str| reader.content(&reader.path(file, &call.scope)).unwrap_or_else(|| derived([]));
    let given = call.arguments.values("-f --file").map(text_of);
    let mut programs: Vec<String> = given.chain(call.arguments.values("-e --source").map(Into::into)).collect();
    let mut files = call.operands_from(0).iter();
    if !call.arguments.has("-f --file -e --source") {
        programs.extend(files.next().cloned());
    }
    let program = programs.join("\n");
    // Without its strings, so that `"a|b"` is not taken for a pipe.
    let bare: String =
        program.replace("\\\"", "").split('"').step_by(2).collect::<Vec<_>>().join("\"\"").replace("||", "");
    let is_piped = |(at, _): (usize, &str)| {
        let (before, after) = (bare.split_at(at).0, bare.split_at(at + 1).1.trim_start_matches(['&', ' ']));
        let statement = before.rsplit([';', '{', '}', '\n']).next().unwrap_or_default();
        after.starts_with("getline") || (statement.contains("print") && statement.matches('/').count() % 2 == 0)
    };
    let is_unclear = ["system", "ARGV", "SYMTAB", "@load", "@include"].iter().any(|word| bare.contains(word))
        || bare
            .split('@')
            .skip(1)
            .any(|after| after.trim_start_matches(|c: char| c.is_alphanumeric() || "_ ".contains(c)).starts_with('('))
        || program.contains(UNKNOWN)
        || call.arguments.value("-i").is_some_and(|library| library != "inplace");
    if is_unclear || bare.match_indices('|').any(is_piped) || program.contains("/inet") || redirects_to_variable(&bare)
    {
        reader.doubt("Its awk program may run a command or use a file that it does not name.");
    }
    let mut seen = Vec::from_iter(bare.contains("ENVIRON").then(|| reader.print_environment()));
    for (at, _) in program.match_indices(['>', '<']) {
        let (before, after) = program.split_at(at + 1);
        let file =
            literals(after).into_iter().next().filter(|_| after.trim_start().starts_with('"')).unwrap_or_default();
        match before.ends_with('>') {
            _ if !file.contains(['/', '.']) => {}
            true => reader.write(&file, &derived([]), true, &call.scope),
            false => drop(reader.read(&file, &call.scope)),
        }
    }
    for file in files.filter(|word| !word.contains('=') && *word != "-") {
        match call.arguments.value("-i") {
            Some("inplace") => reader.edit(file, &call.scope),
            _ => seen.push(reader.read(file, &call.scope)),
        }
    }
    call.contents.extend(seen);
}

/// Whether `print > …` or `getline < …` has more than one string after it. `bare` has its strings emptied.
fn redirects_to_variable(bare: &str) -> bool {
    let after = |keyword: &'static str, arrow: char| {
        bare.split([';', '{', '}', '\n']).filter_map(move |statement| {
            let rest = statement.split_once(keyword)?.1;
            let is_outside_brackets = |at: &usize| {
                let before = rest.split_at(*at).0;
                before.matches('(').count() <= before.matches(')').count()
            };
            rest.match_indices(arrow).map(|(at, _)| at).find(is_outside_brackets).map(|at| rest.split_at(at).1)
        })
    };
    let is_one_string =
        |file: &str| file.trim_start_matches(['>', '<']).split(')').next().is_some_and(|it| it.trim() == "\"\"");
    !after("print", '>').chain(after("getline", '<')).all(is_one_string)
}
