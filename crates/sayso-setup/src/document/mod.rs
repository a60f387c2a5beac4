//! Someone else's settings file. Set-up works on plain values; this turns a new value into the smallest edit of
//! the text, so that comments, order and layout stay.

mod json;
mod opencode;
mod toml;

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use similar::{Algorithm, capture_diff_slices};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Format {
    Json,
    Toml,
    /// JSON whose servers have a shape of their own.
    OpenCode,
    /// A program. Its value has the whole text as `script`, unless it is empty.
    Script,
}

#[derive(Clone)]
pub(crate) struct Document {
    pub format: Format,
    pub text: String,
    /// Always an object.
    pub value: Value,
}

impl Format {
    /// `path` is the name that the client knows the file by. It may be a link to a file of any name.
    pub fn of(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => Self::Toml,
            Some("js") => Self::Script,
            _ if path.file_stem().is_some_and(|name| name == "opencode") => Self::OpenCode,
            _ => Self::Json,
        }
    }
}

impl Document {
    /// Fails with the reason, which quotes none of the text: it may hold tokens.
    pub fn parse(format: Format, text: &str) -> Result<Self, String> {
        let value = match format {
            Format::Json => json::parse(text)?,
            Format::Toml => toml::parse(text)?,
            Format::OpenCode => opencode::to_usual(json::parse(text)?),
            Format::Script => Value::from_iter(Some(("script", text)).filter(|_| !text.is_empty())),
        };
        Ok(Self { format, text: text.to_owned(), value })
    }

    /// The text, edited to hold `wanted`. It is read back to make sure that it does.
    pub fn rewrite(&self, wanted: &Value) -> Result<String, String> {
        if *wanted == self.value {
            return Ok(self.text.clone());
        }
        let edited = match self.format {
            Format::Json => json::rewrite(&self.text, &self.value, wanted),
            Format::Toml => toml::rewrite(&self.text, &self.value, wanted),
            Format::OpenCode => json::rewrite(&self.text, &json::parse(&self.text)?, &opencode::to_own(wanted.clone())),
            Format::Script => Some(wanted.get("script").and_then(Value::as_str).unwrap_or_default().to_owned()),
        };
        let holds = |text: &String| Self::parse(self.format, text).is_ok_and(|read| read.value == *wanted);
        edited.filter(holds).ok_or_else(|| "it cannot be edited safely; is a key there twice?".to_owned())
    }

    pub fn is_toml(&self) -> bool {
        self.format == Format::Toml
    }

    pub fn has_comments(&self) -> bool {
        matches!(self.format, Format::Json | Format::OpenCode) && !json::parses_with(&self.text, false, true)
    }

    pub fn has_trailing_commas(&self) -> bool {
        matches!(self.format, Format::Json | Format::OpenCode) && !json::parses_with(&self.text, true, false)
    }
}

/// The object at `path`, made if it is missing. None if something else is in the way.
pub(crate) fn object_at<'a>(value: &'a mut Value, path: &[&str]) -> Option<&'a mut Map<String, Value>> {
    path.iter().try_fold(value.as_object_mut()?, |object, key| {
        object.entry(*key).or_insert_with(|| Value::Object(Map::new())).as_object_mut()
    })
}

/// The list under `key`, made if it is missing. None if something else is in the way.
pub(crate) fn list_at<'a>(object: &'a mut Map<String, Value>, key: &str) -> Option<&'a mut Vec<Value>> {
    object.entry(key).or_insert_with(|| Value::Array(Vec::new())).as_array_mut()
}

/// One change to a list. Each index counts the changes before it.
enum Step<'a> {
    Change(usize, &'a Value, &'a Value),
    Remove(usize),
    Insert(usize, &'a Value),
}

fn steps<'a>(old: &'a [Value], new: &'a [Value]) -> Vec<Step<'a>> {
    let spelled = |values: &[Value]| values.iter().map(Value::to_string).collect::<Vec<_>>();
    let (mut old_values, mut new_values) = (old.iter(), new.iter());
    let (mut steps, mut index) = (Vec::new(), 0);
    for operation in capture_diff_slices(Algorithm::Myers, &spelled(old), &spelled(new)) {
        let mut gone = old_values.by_ref().take(operation.old_range().len());
        for value in new_values.by_ref().take(operation.new_range().len()) {
            match gone.next() {
                Some(before) if before == value => {}
                Some(before) => steps.push(Step::Change(index, before, value)),
                None => steps.push(Step::Insert(index, value)),
            }
            index += 1;
        }
        steps.extend(gone.map(|_| Step::Remove(index)));
    }
    steps
}

#[cfg(test)]
mod tests;
