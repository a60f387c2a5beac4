//! `sed`, whose scripts can write files and run commands.

use crate::Reader;
use crate::invoke::Call;
use crate::text::{UNKNOWN, derived};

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
                crate::scripts::remember(&reader.path(file, &call.scope), "", reader.machine, reader.notebook);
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
