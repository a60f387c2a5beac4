//! Programs that search or transform text, some of which have a small language of their own.

use crate::code::literals;
use crate::invoke::Call;
use crate::text::{SECRET, UNKNOWN, derived, is_listed, matches};
use crate::{Reader, harmless};

/// `grep` and its kin.
pub fn search(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let has_pattern_option = call.arguments.has("-e --regexp -f --file --files");
    let mut places = call.operands_from(usize::from(!has_pattern_option)).to_vec();
    let is_recursive =
        call.arguments.has("-r -R --recursive") || (!call.name.ends_with("grep") && call.input.is_none());
    if places.is_empty() && is_recursive {
        places.push(".".to_owned());
    }
    let patterns: Vec<String> = match has_pattern_option {
        true => call.arguments.values("-e --regexp").map(str::to_ascii_lowercase).collect(),
        false => call.operand(0).map(str::to_ascii_lowercase).into_iter().collect(),
    };
    let choices = || patterns.iter().flat_map(|pattern| pattern.split('|'));
    let prints_lines = !call.arguments.has("-c -q -l -L --count --quiet --files --files-with-matches");
    let picks_harmless = !patterns.is_empty()
        && call.arguments.options.iter().all(|option| is_listed("-i -E -e -w -n", &option.name))
        && choices().all(|choice| {
            harmless::has("[environment searches]", choice.trim_matches(['^', '(', ')', '\\', '=', '_']))
        });
    if places.is_empty() && (picks_harmless || !prints_lines) && call.input.is_some_and(|input| input.contains(SECRET))
    {
        call.output = Some(derived(call.input).replace(SECRET, ""));
    }
    let globs = call.arguments.values("--include -g --glob --iglob").filter(|glob| !glob.starts_with('!'));
    let names: Vec<&str> = globs.map(|glob| glob.trim_start_matches("**/")).collect();
    let mut found = String::new();
    for place in places.iter().filter(|place| *place != "-") {
        let path = reader.path(place, &call.scope);
        call.contents.push(reader.read_tree(place, &call.scope));
        for name in &names {
            reader.read(&format!("{path}/**/{name}"), &call.scope);
        }
        let enters_hidden = call.name.ends_with("grep") || call.arguments.has("-u --unrestricted --no-ignore");
        if is_recursive && prints_lines && enters_hidden && names.is_empty() {
            search_env_files(reader, &path, &choices().collect::<Vec<_>>(), call);
        }
        found += &format!("{path}/**\n");
    }
    if call.arguments.has("-l -L --files --files-with-matches") && !found.is_empty() {
        let is_one_list =
            places.iter().all(|place| reader.is_in_project(&reader.path(place, &call.scope))) && places.len() > 1;
        call.output = Some(if is_one_list { format!("{}/**\n", reader.project.root) } else { found });
    }
}

/// A search of a whole folder also prints the secrets that it finds in its `.env`.
fn search_env_files(reader: &mut Reader<'_>, folder: &str, patterns: &[&str], call: &Call<'_>) {
    if reader.is_confined() || call.arguments.values("--exclude").any(|name| matches(name, ".env")) {
        return;
    }
    let could_match = |line: &str| {
        let has_all_words = |pattern: &&str| {
            pattern
                .split(|c: char| !c.is_alphanumeric())
                .all(|word| word.len() < 3 || line.to_ascii_lowercase().contains(word))
        };
        call.arguments.has("-v") || patterns.iter().any(has_all_words)
    };
    for name in reader.machine.list(folder).into_iter().filter(|name| name.starts_with(".env")) {
        let path = format!("{folder}/{name}");
        let is_secret = |line: &&str| line.split_once('=').is_some_and(|(name, _)| reader.is_secret_variable(name));
        if reader.content(&path).unwrap_or_default().lines().filter(is_secret).any(could_match) {
            reader.read(&path, &call.scope);
        }
    }
}

/// `env | cut -d= -f1` prints only names.
pub fn cut(_: &mut Reader<'_>, call: &mut Call<'_>) {
    if call.arguments.value("-d") == Some("=")
        && call.arguments.value("-f") == Some("1")
        && call.arguments.options.len() == 2
    {
        call.output = Some(derived([]));
    }
}

pub fn yq(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let filter =
        call.operands_from(0).iter().find(|word| !is_listed("e eval ea eval-all", word)).map_or("", String::as_str);
    if ["load", "eval", "system"].iter().any(|function| calls(filter, function)) {
        reader.doubt("Its filter reads other files or runs a command.");
    }
    if reads_environment(filter) {
        call.contents.push(reader.print_environment());
    }
}

fn reads_environment(filter: &str) -> bool {
    filter.contains("$ENV") || ["env", "strenv"].iter().any(|function| calls(filter, function))
}

/// Whether a word of the filter starts with `function`, and is not a field.
fn calls(filter: &str, function: &str) -> bool {
    let is_field = |before: &str| before.ends_with(|c: char| c.is_alphanumeric() || "._\"$-/".contains(c));
    filter.match_indices(function).any(|(at, _)| !is_field(filter.split_at(at).0))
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
    if reads_environment(filter) {
        call.contents.push(reader.print_environment());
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
    if script.contains(UNKNOWN) {
        reader.doubt("Its sed script is only known when it runs.");
    }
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
    // `env | sed 's/=.*/=…/'` prints only names.
    let replacement = script.strip_prefix("s/=.*").map(|rest| rest.trim_start_matches('$'));
    let hides_values = replacement
        .is_some_and(|it| it.starts_with('/') && it.matches('/').count() == 2 && !it.contains(['&', '\\', ';', '\n']));
    if hides_values && seen.is_empty() {
        call.output = Some(derived([]));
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
