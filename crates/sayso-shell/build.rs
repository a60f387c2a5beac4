//! Sorts the profiles of `data/commands` by program, so that a hook, which starts cold, parses only those that it needs.

#![expect(clippy::disallowed_methods, reason = "only the crate itself is kept from files")]

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=data/commands");
    let mut files = fs::read_dir("data/commands")?.map(|file| Ok(file?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|path| path.extension().is_some_and(|ending| ending == "toml"));
    files.sort();

    // One text with offsets, since a table of pointers would have to be relocated at every start.
    let (mut text, mut places) = (String::new(), BTreeMap::new());
    let mut add = |part: &str| {
        text += part;
        (text.len() - part.len(), text.len())
    };
    for path in files {
        let file: toml::Table = fs::read_to_string(&path)?.parse().map_err(|error| format!("{path:?}: {error}"))?;
        for profile in file.get("command").and_then(toml::Value::as_array).into_iter().flatten() {
            let mut profile = profile.as_table().ok_or("a command must be a table")?.clone();
            let names = profile.remove("names").ok_or("a command must have names")?;
            let place = add(&toml::Value::Table(profile).to_string());
            for name in names.as_str().unwrap_or_default().split_whitespace() {
                if places.insert(name.to_owned(), [add(name), place]).is_some() {
                    return Err(format!("{name} has two profiles").into());
                }
            }
        }
    }
    let places = Vec::from_iter(places.into_values());
    let code =
        format!("const TEXT: &str = {text:?};\nstatic PLACES: [[(usize, usize); 2]; {}] = {places:?};\n", places.len());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("profiles.rs"), code)?)
}
