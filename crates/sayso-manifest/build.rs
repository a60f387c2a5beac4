//! Sorts the tables of `data/profiles` by tool, so that a hook, which starts cold, parses only the one that it needs.

#![expect(clippy::disallowed_methods, reason = "the ban on IO is for the library")]

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=data/profiles");
    let mut tools = Vec::new();
    for file in fs::read_dir("data/profiles")? {
        let path = file?.path();
        let profile = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let tables: toml::Table = fs::read_to_string(&path)?.parse().map_err(|error| format!("{profile}: {error}"))?;
        for (tool, table) in tables {
            tools.push((tool, profile != "hosts", profile.clone(), toml::to_string(&table)?));
        }
    }
    tools.sort();

    // One text with offsets, since a table of pointers would have to be relocated at every start.
    let (mut text, mut places) = (String::new(), Vec::new());
    for (tool, _, profile, table) in tools {
        places.push([tool, profile, table].map(|part| {
            text += &part;
            (text.len() - part.len(), text.len())
        }));
    }
    let code =
        format!("const TEXT: &str = {text:?};\nstatic PLACES: [[(usize, usize); 3]; {}] = {places:?};\n", places.len());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("profiles.rs"), code)?)
}
