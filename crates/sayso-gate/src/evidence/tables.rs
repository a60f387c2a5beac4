//! Records in plain text: a Markdown table, comma- or tab-separated lines, or blocks of `Field: value`.
//!
//! These formats escape nothing, so free text could forge a row. One free-text field or one uneven row spoils them all.

use sayso_action::{name_words, singular};
use sayso_manifest::VOCABULARY;
use serde_json::{Map, Value};

type Row<'a> = Vec<&'a str>;

pub fn parse(text: &str) -> Option<Value> {
    let (heading, rest) = text.split_once('\n')?;
    let text = if heading.trim_end().ends_with(':') { rest.trim_start() } else { text };
    let (names, rows) = table(text).or_else(|| blocks(text))?;
    let record = |row: Row<'_>| {
        let fields: Map<String, Value> =
            names.iter().zip(&row).map(|(name, cell)| ((*name).into(), (*cell).into())).collect();
        (row.len() == names.len() && fields.len() == names.len()).then_some(Value::Object(fields))
    };
    rows.into_iter().map(record).collect()
}

fn are_fields(names: &[&str]) -> bool {
    let is_field = |name: &&str| {
        name.len() <= 32
            && name.starts_with(char::is_alphabetic)
            && name.chars().all(|c| c.is_alphanumeric() || " _-".contains(c))
            && !name_words(name).iter().any(|word| VOCABULARY.fields.free_text.has(&singular(word)))
    };
    (2..=32).contains(&names.len()) && names.iter().all(is_field)
}

fn table(text: &str) -> Option<(Row<'_>, Vec<Row<'_>>)> {
    let heading = text.lines().next()?;
    let separator = ['|', '\t', ','].into_iter().find(|separator| heading.contains(*separator))?;
    let is_rule = |line: &&str| line.chars().all(|c| "|-: ".contains(c));
    let mut rows = text
        .lines()
        .filter(|line| !is_rule(line))
        .map(|line| line.trim_matches([' ', '|']).split(separator).map(str::trim).collect::<Row<'_>>());
    let names = rows.next().filter(|names| are_fields(names) && (separator != ',' || !text.contains('"')))?;
    Some((names, rows.collect()))
}

fn blocks(text: &str) -> Option<(Row<'_>, Vec<Row<'_>>)> {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    let (mut names, mut rows) = (Vec::new(), Vec::new());
    for block in lines.split(|line| line.is_empty() || *line == "---").filter(|block| !block.is_empty()) {
        let (own, row): (Row<'_>, Row<'_>) = block.iter().map(|line| line.split_once(": ")).collect::<Option<_>>()?;
        if rows.is_empty() && are_fields(&own) {
            names = own;
        } else if own != names {
            return None;
        }
        rows.push(row);
    }
    (rows.len() > 1).then_some((names, rows))
}
