//! Reads the files in `rules/`.

use std::error::Error;
use std::fs;
use std::path::Path;

use toml::Value;

use crate::compile::Compiler;
use crate::table::{Check, Table};

pub struct Rule {
    pub id: String,
    pub explanation: String,
    /// The name of a variant of the library's `Nature`.
    pub nature: &'static str,
}

impl Rule {
    pub fn source(&self) -> String {
        format!("Rule {{ id: {:?}, explanation: {:?}, nature: {} }},\n", self.id, self.explanation, self.nature)
    }
}

pub fn compile(folder: &Path, keys: fn(&str) -> Vec<u32>) -> Result<(Vec<Rule>, Table), Box<dyn Error>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let read = |path: &Path| -> Result<toml::Table, Box<dyn Error>> {
        Ok(fs::read_to_string(path)?.parse().map_err(|error| format!("{}: {error}", path.display()))?)
    };
    let files = paths.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?;

    let lists = files.iter().filter_map(|file| file.get("words")?.as_table()).flatten();
    let lists = lists.map(|(name, list)| (name.clone(), list.as_str().unwrap_or_default().to_owned()));
    let (mut compiler, mut rules) = (Compiler::new(lists.collect(), keys), Vec::new());
    for (number, rule) in (0..).zip(files.iter().filter_map(|file| file.get("rule")?.as_array()).flatten()) {
        let field = |name| rule.get(name).and_then(Value::as_str);
        let id = field("id").ok_or("a rule has no id")?;
        let nature = match field("nature") {
            None => "Prose",
            Some("markup") => "Markup",
            Some("discussion") => "Discussion",
            Some(other) => return Err(format!("{id}: unknown nature `{other}`").into()),
        };
        let check = match field("check") {
            None => Check::Nothing,
            Some("leaking-url") => Check::LeakingUrl,
            Some(other) => return Err(format!("{id}: unknown check `{other}`").into()),
        };
        for (weight, phrases) in rule.get("weights").and_then(Value::as_table).into_iter().flatten() {
            for phrase in phrases.as_array().into_iter().flatten().filter_map(Value::as_str) {
                compiler
                    .add(phrase, number, weight.parse()?, check)
                    .map_err(|fault| format!("{id}: {phrase}: {fault}"))?;
            }
        }
        let explanation = field("explanation").ok_or(format!("{id} has no explanation"))?.to_owned();
        rules.push(Rule { id: id.to_owned(), explanation, nature });
    }
    Ok((rules, compiler.finish()))
}
