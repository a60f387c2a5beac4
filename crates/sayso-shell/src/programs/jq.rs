//! `jq` and `yq`.

use crate::Reader;
use crate::invoke::Call;
use crate::text::is_listed;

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
