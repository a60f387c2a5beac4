//! The words of the names that programs give to tools, arguments and fields.

/// The words of a name in any casing style, in lower case.
pub fn name_words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut last = '_';
    for character in name.chars().take(256) {
        if character.is_alphanumeric() {
            let starts = !last.is_alphanumeric() || (character.is_uppercase() && last.is_lowercase());
            words.extend(starts.then(String::new));
            words.last_mut().into_iter().for_each(|word| word.extend(character.to_lowercase()));
        }
        last = character;
    }
    words
}

/// The singular of an English noun, as far as tool names need it.
pub fn singular(word: &str) -> String {
    if let Some(stem) = word.strip_suffix("ies") {
        return format!("{stem}y");
    }
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    let stem = match word {
        "dns" | "sms" | "news" | "ts" | "as" | "ls" => None,
        _ if ends_in(&["sses", "ches", "shes", "xes"]) => word.strip_suffix("es"),
        _ if ends_in(&["ss", "us"]) => None,
        _ => word.strip_suffix('s'),
    };
    stem.unwrap_or(word).to_owned()
}
