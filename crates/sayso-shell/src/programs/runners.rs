//! Programs that run other programs or code.

use crate::builtins::is_listing;
use crate::invoke::Call;
use crate::profile::Role;
use crate::scripts::Language;
use crate::text::{UNKNOWN, derived, is_known, is_listed, is_pattern, shown};
use crate::{Reader, harmless};

/// A host may let the model type into a running program, and no hook sees that.
const INTERACTIVE: &str = "It starts an interpreter whose input sayso would not see.";

pub fn shell(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let (scope, input) = (&call.scope, call.input);
    call.output = Some(match call.operands_from(0) {
        _ if call.arguments.has("-n") && !call.arguments.has("-i") => return,
        [command, rest @ ..] if call.arguments.has("-c") => {
            let mut scope = scope.inherited().called_with(rest.get(1..).unwrap_or_default());
            if call.arguments.has("-x") {
                scope.mark("option", "xtrace");
            }
            rest.first().inspect(|name| scope.set("0", name));
            reader.shell(command, &scope, input).output
        }
        [script, rest @ ..] if script != "-" && !call.arguments.has("-s") => {
            let path = reader.path(script, scope);
            reader.run_script(&path, Some(Language::Shell), rest, scope, input)
        }
        rest => match input {
            Some(source) => reader.shell(source, &scope.inherited().called_with(rest), Some("")).output,
            None => return reader.doubt(INTERACTIVE),
        },
    });
}

/// Without a script or inline code, a language reads its program from standard input.
pub fn interpreter(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let arguments = &call.arguments;
    if arguments.has("-i --interactive") && !matches!(call.name, "perl" | "ruby" | "php") && call.input.is_none() {
        return reader.doubt(INTERACTIVE);
    }
    let has_program = arguments.has_role(Role::Code)
        || arguments.has_role(Role::Module)
        || call.operand(0).is_some_and(|script| script != "-");
    match call.input {
        Some(code) if !has_program || call.operands_from(0).iter().any(|word| word == "shell") => {
            reader.inline_code(call.name, code, &call.scope)
        }
        None if !has_program && !arguments.has("-v -V -h -m -version --test --run --ini") => reader.doubt(INTERACTIVE),
        _ => {}
    }
}

pub fn env(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let words = &call.arguments.operands;
    let (assignments, command) =
        words.split_at(words.iter().take_while(|word| word.contains('=') || *word == "-").count());
    for (name, value) in assignments.iter().filter_map(|word| word.split_once('=')) {
        call.scope.mark("export", name);
        reader.assign(name, value, &mut call.scope);
    }
    if !command.is_empty() {
        call.output = Some(reader.program(command, &call.scope, call.input));
    }
}

pub fn sudo(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let was_root = std::mem::replace(&mut reader.is_root, true);
    env(reader, call);
    reader.is_root = was_root;
}

pub fn make(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    for (name, value) in call.arguments.operands.iter().filter_map(|word| word.split_once('=')) {
        reader.check_make_variable(name, value, &call.scope);
    }
}

/// `corepack pnpm …`
pub fn subcommand(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    call.output = Some(reader.program(call.words, &call.scope, call.input));
}

pub fn xargs(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let given = call.contents.first().map(String::as_str).or(call.input).unwrap_or_default().trim();
    let is_plain = is_known(given) && !given.contains(['\\', '"', '\'']) && !call.arguments.has("-d --delimiter");
    let placeholder = call.arguments.value("-I -J --replace").or(call.arguments.has("-i --replace").then_some("{}"));
    let items: Vec<String> = match placeholder {
        _ if !is_plain => vec![derived([given])],
        Some(_) => given.lines().map(Into::into).collect(),
        None => given.split_whitespace().map(Into::into).collect(),
    };
    let command = call.operands_from(0);
    call.output = Some(match placeholder {
        _ if command.is_empty() => items.join(" ") + "\n",
        Some(placeholder) => items.iter().map(|item| run_on(reader, command, placeholder, item, call)).collect(),
        None if call.arguments.has("-n -L --max-args") => {
            items.chunks(1).map(|item| reader.program(&[command, item].concat(), &call.scope, None)).collect()
        }
        None => reader.program(&[command, &items].concat(), &call.scope, None),
    });
}

fn run_on(reader: &mut Reader<'_>, command: &[String], placeholder: &str, item: &str, call: &Call<'_>) -> String {
    let words: Vec<String> = command.iter().map(|word| word.replace(placeholder, item)).collect();
    reader.program(&words, &call.scope, None)
}

/// The files that a search finds are given as patterns.
pub fn find(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let mut words =
        call.words.iter().map(String::as_str).skip_while(|word| is_listed("-H -L -P -E -x", word)).peekable();
    let mut roots: Vec<String> = std::iter::from_fn(|| words.next_if(|word| !word.starts_with(['-', '(', '!'])))
        .map(|root| reader.path(root, &call.scope))
        .collect();
    if roots.is_empty() {
        roots.push(call.scope.folder.clone());
    }
    let (mut names, mut is_narrowed, mut is_negated, mut depth) = (Vec::new(), false, false, 0);
    let found = |names: &[&str], is_narrowed: bool| -> Vec<String> {
        let names = if is_narrowed { names } else { &["*"] };
        roots.iter().flat_map(|root| names.iter().map(move |name| format!("{root}/**/{name}"))).collect()
    };
    // One alternative without a name lets everything through.
    let (mut has_open_alternative, mut is_empty) = (false, false);
    while let Some(word) = words.next() {
        let here = found(&names, is_narrowed && !has_open_alternative);
        match word {
            "(" => depth += 1,
            ")" => depth -= 1,
            "-name" | "-iname" if !is_negated => {
                names.extend(words.next());
                is_narrowed = true;
            }
            "-prune" if words.peek() == Some(&"-o") => {
                (names, is_narrowed, has_open_alternative) = (Vec::new(), false, false);
                words.next();
            }
            "-o" | "-or" | "," => {
                has_open_alternative |= !is_narrowed;
                is_narrowed = false;
            }
            "-delete" if is_empty => {}
            "-delete" => here.iter().for_each(|pattern| reader.remove(pattern, true, &call.scope)),
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let command: Vec<String> =
                    words.by_ref().take_while(|word| !matches!(*word, ";" | "+")).map(Into::into).collect();
                let output: String = here.iter().map(|pattern| run_on(reader, &command, "{}", pattern, call)).collect();
                call.output = Some(if is_listing(output.trim_end()) { output } else { derived([output.as_str()]) });
            }
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                reader.write(words.next().unwrap_or_default(), &derived([]), false, &call.scope)
            }
            "-printf" => call.output = Some(derived(words.next())),
            "-ls" => call.output = Some(derived([])),
            _ if word.starts_with(UNKNOWN) => reader.doubt("Its search is only known when it runs."),
            _ if harmless::has("[find tests]", word) => drop(words.next()),
            _ if !word.starts_with('-') || harmless::has("[find switches]", word) => {}
            _ => reader.doubt(&format!("It has an option that sayso does not know: find {}", shown(word))),
        }
        is_empty = word == "-empty" && !is_negated;
        is_negated = matches!(word, "!" | "-not") || (is_negated && depth > 0);
    }
    let found = found(&names, is_narrowed && !has_open_alternative);
    call.output.get_or_insert(found.iter().flat_map(|pattern| [pattern, "\n"]).collect());
}

/// `fd`, whose pattern is a regular expression that is not followed.
pub fn fd(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let (search, command) = call.words.split_at(
        call.words.iter().position(|word| is_listed("-x -X --exec --exec-batch", word)).unwrap_or(call.words.len()),
    );
    let root = call.operand(1).filter(|root| search.iter().any(|word| word == root)).unwrap_or(".");
    let name = match (call.arguments.value("-e --extension"), call.operand(0)) {
        (Some(extension), _) => format!("*.{extension}"),
        (None, Some(pattern)) if call.arguments.has("-H -u --hidden") && !is_pattern(pattern) => {
            format!(".*{}*", pattern.trim_matches(['^', '$', '\\', '.']))
        }
        _ => "*".to_owned(),
    };
    let found = format!("{}/**/{name}", reader.path(root, &call.scope));
    let mut command = command.get(1..).unwrap_or_default().to_vec();
    if command.is_empty() {
        call.output = Some(found + "\n");
        return;
    }
    command.extend((!command.iter().any(|word| word.contains('{'))).then(|| "{}".to_owned()));
    run_on(reader, &command, "{}", &found, call);
}

pub fn tasks(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    reader.script_task(call.name, call.words);
}
