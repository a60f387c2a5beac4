//! The lists of `data/places.txt`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

static LISTS: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let lines = include_str!("../data/places.txt").lines().filter(|line| !line.starts_with('#'));
    let (mut lists, mut heading) = (HashMap::<_, Vec<_>>::new(), "");
    for word in lines.flat_map(str::split_whitespace) {
        match word.strip_prefix('[') {
            Some(name) => heading = name.trim_end_matches(']'),
            None => lists.entry(heading).or_default().push(word),
        }
    }
    lists
});

pub fn words(list: &str) -> impl Iterator<Item = &'static str> + use<> {
    LISTS.get(list).into_iter().flatten().copied()
}

pub fn paths(list: &str) -> impl Iterator<Item = PathBuf> + use<> {
    words(list).map(|path| sayso::expand_tilde(path.as_ref()))
}

pub fn has(list: &str, name: &str) -> bool {
    words(list).any(|pattern| fits(pattern, name))
}

/// Whether `text` fits `pattern`, whose `*` also covers slashes.
pub fn fits(pattern: &str, text: &str) -> bool {
    match pattern.contains(['*', '?']) {
        true => fast_glob::glob_match(pattern, text.replace('/', "|")),
        false => pattern == text,
    }
}
