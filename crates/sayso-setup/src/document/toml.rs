//! TOML.

use serde_json::{Map, Value};
use similar::{Algorithm, DiffTag, capture_diff_slices};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike};

use super::{Step, steps};

const BOM: &str = "\u{feff}";

/// New tables get a `[header]` down to this depth, and are inline below it.
const HEADER_DEPTH: usize = 2;

pub(super) fn parse(text: &str) -> Result<Value, String> {
    ::toml::from_str(text).map_err(|error| {
        let before = error.span().map_or(0, |span| span.start);
        format!("{} on line {}", error.message(), 1 + text.bytes().take(before).filter(|byte| *byte == b'\n').count())
    })
}

pub(super) fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    let (mark, body) = text.strip_prefix(BOM).map_or(("", text), |body| (BOM, body));
    let mut document: DocumentMut = body.parse().ok()?;
    edit_table(document.as_table_mut(), old.as_object()?, new.as_object()?, HEADER_DEPTH)?;
    Some(format!("{mark}{}", in_the_manner_of(body, &document.to_string())))
}

fn edit_table(
    table: &mut dyn TableLike,
    old: &Map<String, Value>,
    new: &Map<String, Value>,
    headers: usize,
) -> Option<()> {
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        table.remove(key);
    }
    for (key, value) in new {
        match old.get(key) {
            Some(before) if before == value => {}
            Some(before) => edit_item(table.get_mut(key)?, before, value, headers.saturating_sub(1))?,
            None => drop(table.insert(key, item(value, headers)?)),
        }
    }
    Some(())
}

fn edit_item(item: &mut Item, old: &Value, new: &Value, headers: usize) -> Option<()> {
    match (item, old, new) {
        (Item::Table(table), Value::Object(old), Value::Object(new)) => {
            // A table that only its keys imply would vanish with the last of them.
            if new.is_empty() {
                table.set_implicit(false);
                table.set_dotted(false);
            }
            edit_table(table, old, new, headers)
        }
        (Item::ArrayOfTables(tables), Value::Array(old), Value::Array(new))
            if !new.is_empty() && new.iter().all(Value::is_object) =>
        {
            edit_tables(tables, old, new)
        }
        (Item::Value(value), ..) => edit_value(value, old, new),
        (other, ..) => self::item(new, 0).map(|new| *other = new),
    }
}

fn edit_value(value: &mut toml_edit::Value, old: &Value, new: &Value) -> Option<()> {
    match (value, old, new) {
        (toml_edit::Value::InlineTable(table), Value::Object(old), Value::Object(new)) => {
            edit_table(table, old, new, 0)
        }
        (toml_edit::Value::Array(list), Value::Array(old), Value::Array(new)) => edit_list(list, old, new),
        (other, ..) => {
            let decor = other.decor().clone();
            *other = inline(new)?;
            *other.decor_mut() = decor;
            Some(())
        }
    }
}

fn edit_list(list: &mut Array, old: &[Value], new: &[Value]) -> Option<()> {
    let prefix = |value: &toml_edit::Value| value.decor().prefix().and_then(|raw| raw.as_str()).map(str::to_owned);
    let indent = list.iter().filter_map(prefix).find_map(|prefix| Some(format!("\n{}", prefix.rsplit_once('\n')?.1)));
    for step in steps(old, new) {
        match step {
            Step::Change(index, before, value) => edit_value(list.get_mut(index)?, before, value)?,
            Step::Remove(index) => drop(list.remove(index)),
            Step::Insert(index, value) => {
                list.insert_formatted(index, inline(value)?.decorated(indent.as_deref().unwrap_or(" "), ""));
            }
        }
    }
    // A list on one line can hold no comments.
    if indent.is_none() && !list.to_string().contains('\n') {
        list.fmt();
    }
    Some(())
}

fn edit_tables(tables: &mut ArrayOfTables, old: &[Value], new: &[Value]) -> Option<()> {
    let mut list: Vec<Table> = std::mem::take(tables).into_iter().collect();
    for step in steps(old, new) {
        match step {
            Step::Change(index, before, value) => {
                edit_table(list.get_mut(index)?, before.as_object()?, value.as_object()?, 0)?
            }
            Step::Remove(index) => drop(list.remove(index)),
            Step::Insert(index, value) => list.insert(index, item(value, 1)?.into_table().ok()?),
        }
    }
    *tables = list.into_iter().collect();
    Some(())
}

fn item(value: &Value, headers: usize) -> Option<Item> {
    let (Value::Object(fields), 1..) = (value, headers) else { return inline(value).map(Item::Value) };
    let mut table = Table::new();
    table.set_implicit(!fields.is_empty());
    edit_table(&mut table, &Map::new(), fields, headers - 1)?;
    Some(Item::Table(table))
}

fn inline(value: &Value) -> Option<toml_edit::Value> {
    ::toml::Value::try_from(value).ok()?.to_string().parse().ok()
}

/// `toml_edit` ends every line with LF, and drops comments with their keys. This gives both back.
fn in_the_manner_of(original: &str, edited: &str) -> String {
    let end = if original.contains("\r\n") { "\r\n" } else { "\n" };
    let (old, new): (Vec<_>, Vec<_>) = (original.lines().collect(), edited.lines().collect());
    let (mut old_lines, mut new_lines) = (original.split_inclusive('\n'), new.iter());
    let mut text = String::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let before: Vec<_> = old_lines.by_ref().take(operation.old_range().len()).collect();
        if operation.tag() != DiffTag::Equal {
            let dropped = before.iter().filter_map(|line| comment(line)).filter(|comment| !edited.contains(comment));
            text.extend(dropped.flat_map(|comment| [comment, end]));
        }
        for (index, line) in new_lines.by_ref().take(operation.new_range().len()).enumerate() {
            match before.get(index).filter(|kept| operation.tag() == DiffTag::Equal && kept.ends_with('\n')) {
                Some(kept) => text.push_str(kept),
                None => text.extend([*line, end]),
            }
        }
    }
    text
}

/// The comment of a line that stands by itself: it starts at the first `#` before which the line is whole.
fn comment(line: &str) -> Option<&str> {
    let mut halves = line.match_indices('#').filter_map(|(at, _)| line.split_at_checked(at));
    halves.find(|(code, _)| code.parse::<DocumentMut>().is_ok()).map(|(_, comment)| comment.trim_end())
}
