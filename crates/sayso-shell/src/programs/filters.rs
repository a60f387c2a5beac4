//! Programs that search or transform text, some of which have a small language of their own.

use crate::Reader;
use crate::code::literals;
use crate::invoke::Call;
use crate::text::{SECRET, derived};

/// `grep` and its kin.
pub fn search(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let has_pattern_option = call.arguments.has("-e --regexp -f --file --files");
    let mut places = call.operands_from(usize::from(!has_pattern_option)).to_vec();
    let is_recursive =
        call.arguments.has("-r -R --recursive") || (!call.name.ends_with("grep") && call.input.is_none());
    if places.is_empty() && is_recursive {
        places.push(".".to_owned());
    }
    let pattern = call.words.join(" ").to_ascii_lowercase();
    let picks_secrets =
        ["key", "token", "secret", "pass"].iter().any(|word| pattern.contains(word)) && !call.arguments.has("-c -q -v");
    call.output = call.input.filter(|input| picks_secrets && input.contains(SECRET)).map(Into::into);
    let globs = call.arguments.values("--include -g --glob --iglob").filter(|glob| !glob.starts_with('!'));
    let names: Vec<&str> = globs.map(|glob| glob.trim_start_matches("**/")).collect();
    let mut found = String::new();
    for place in places.iter().filter(|place| *place != "-") {
        let path = reader.path(place, &call.scope);
        call.contents.push(reader.read_tree(place, &call.scope));
        for name in &names {
            reader.read(&format!("{path}/**/{name}"), &call.scope);
        }
        found += &format!("{path}/**\n");
    }
    if call.arguments.has("-l -L --files --files-with-matches") && !found.is_empty() {
        let is_one_list =
            places.iter().all(|place| reader.is_in_project(&reader.path(place, &call.scope))) && places.len() > 1;
        call.output = Some(if is_one_list { format!("{}/**\n", reader.project.root) } else { found });
    }
}

pub fn jq(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let (mut words, mut operands, mut files) = (call.words.iter(), Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "--arg" | "--argjson" => drop(words.nth(1)),
            "--rawfile" | "--slurpfile" => files.extend(words.nth(1)),
            "--indent" => drop(words.next()),
            "--args" | "--jsonargs" => break,
            _ if word.starts_with('-') => {}
            _ => operands.push(word),
        }
    }
    let Some((filter, inputs)) = operands.split_first() else { return };
    if filter.contains("$ENV") || filter.starts_with("env") {
        let picks_one = filter.contains("ENV.") || filter.starts_with("env.");
        let shown = reader.print_environment();
        call.contents.push(shown.chars().chain((!picks_one).then_some(SECRET)).collect());
    }
    for file in files.iter().chain(inputs) {
        call.contents.push(reader.read(file, &call.scope));
    }
}

pub fn sed(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let mut scripts: Vec<&str> =
        call.arguments.values("-e --expression").chain(call.contents.iter().map(String::as_str)).collect();
    // BSD's `-i ''` leaves an empty operand.
    let mut files = call.operands_from(0).iter().map(String::as_str).filter(|word| !word.is_empty());
    if scripts.is_empty() {
        scripts.extend(files.next());
    }
    let script = scripts.join("\n");
    let is_in_place = call.words.iter().any(|word| {
        word.starts_with("--i")
            || (word.starts_with('-') && !word.starts_with("--") && word.contains('i') && !word.starts_with("-e"))
    });
    for (command, operand) in sed_commands(&script) {
        match command {
            'e' => reader.doubt("Its sed script runs a command."),
            'w' | 'W' => reader.write(operand.trim(), &derived([]), false, &call.scope),
            'r' | 'R' => drop(reader.read(operand.trim(), &call.scope)),
            _ => {}
        }
    }
    let mut seen = Vec::new();
    for file in files {
        match is_in_place {
            true if script.contains("://") => reader.write(file, &derived([]), true, &call.scope),
            true => {
                reader.edit(file, &call.scope);
                crate::scripts::remember(&reader.path(file, &call.scope), "", reader.notebook);
            }
            false => seen.push(reader.read(file, &call.scope)),
        }
    }
    call.contents.extend(seen);
}

/// The commands and flags of a sed script that reach beyond its input, each with the rest of its line.
fn sed_commands(script: &str) -> Vec<(char, String)> {
    let (mut found, mut rest) = (Vec::new(), script.chars());
    let skip_to = |rest: &mut std::str::Chars<'_>, delimiter: char| {
        while let Some(character) = rest.next().filter(|character| *character != delimiter) {
            if character == '\\' {
                rest.next();
            }
        }
    };
    while let Some(character) = rest.next() {
        match character {
            '/' => skip_to(&mut rest, '/'),
            '\\' | 's' | 'y' => {
                let delimiter = rest.next().unwrap_or('/');
                (0..if character == '\\' { 1 } else { 2 }).for_each(|_| skip_to(&mut rest, delimiter));
                // Here `i` is a flag, not the command that takes a line of text.
                rest = rest
                    .as_str()
                    .trim_start_matches(|c: char| "gpiImM".contains(c) && character == 's' || c.is_ascii_digit())
                    .chars();
            }
            'a' | 'i' | 'c' | '#' => skip_to(&mut rest, '\n'),
            ':' | 'b' | 't' | 'T' => drop(rest.find(|c| matches!(c, ';' | '\n'))),
            'e' | 'w' | 'W' | 'r' | 'R' => found.push((character, rest.by_ref().take_while(|c| *c != '\n').collect())),
            _ => {}
        }
    }
    found
}

pub fn awk(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let given =
        call.arguments.values("-f --file").filter_map(|file| reader.written_text(&reader.path(file, &call.scope)));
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
    if bare.contains("system") || bare.match_indices('|').any(is_piped) || program.contains("/inet") {
        reader.doubt("Its awk program runs a command or opens a connection.");
    }
    let mut seen = Vec::from_iter(bare.contains("ENVIRON").then(|| reader.print_environment()));
    seen.extend(bare.contains("in ENVIRON").then(|| SECRET.to_string()));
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
