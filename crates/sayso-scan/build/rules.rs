//! Reads the files in `rules/`.

use std::error::Error;
use std::fs;
use std::path::Path;

use toml::de::{DeTable, DeValue};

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
    let texts = paths.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let mut files = Vec::new();
    for (path, text) in paths.iter().zip(&texts) {
        let file = DeTable::parse(text).map_err(|error| format!("{}: {error}", path.display()))?;
        files.push(DeValue::Table(file.into_inner()));
    }

    let lists = files.iter().flat_map(|file| entries(file, "words"));
    let lists = lists.map(|(name, list)| (name.to_owned(), list.as_str().unwrap_or_default().to_owned()));
    let (mut compiler, mut rules) = (Compiler::new(lists.collect(), keys), Vec::new());
    for (number, rule) in
        (0..).zip(files.iter().filter_map(|file| file.get("rule")).flat_map(|all| items(all.get_ref())))
    {
        let field = |name: &str| rule.get(name)?.get_ref().as_str();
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
        for (weight, phrases) in entries(rule, "weights") {
            for phrase in items(phrases).filter_map(DeValue::as_str) {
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

/// The entries of the table called `name` in `value`.
fn entries<'a>(value: &'a DeValue<'a>, name: &str) -> impl Iterator<Item = (&'a str, &'a DeValue<'a>)> + use<'a> {
    let table = value.get(name).and_then(|table| table.get_ref().as_table());
    table.into_iter().flatten().map(|(key, value)| (key.get_ref().as_ref(), value.get_ref()))
}

fn items<'a>(array: &'a DeValue<'a>) -> impl Iterator<Item = &'a DeValue<'a>> {
    array.as_array().into_iter().flatten().map(|item| item.get_ref())
}
