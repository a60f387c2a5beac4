//! Programs that pick lines or fields.

use crate::invoke::Call;
use crate::text::{SECRET, derived, is_listed, matches};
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
