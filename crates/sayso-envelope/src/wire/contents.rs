//! Everything in blocks that a model may read, also where a block is of a kind that is unknown today.

use serde_json::Value;

use super::Entry;

/// Fields that hold bytes, a seal or the model's own signed reasoning.
const OPAQUE: [&str; 7] = ["type", "data", "signature", "thoughtSignature", "thinking", "file_data", "fingerprint"];

#[derive(Default)]
pub(super) struct Contents<'a> {
    /// The strings of the fields that are known to hold text.
    pub texts: Vec<&'a mut String>,
    /// Every other string.
    asides: Vec<&'a mut String>,
    /// Definitions of tools, and lists of them.
    tools: Vec<&'a mut Value>,
}

impl<'a> Contents<'a> {
    pub fn of(content: &'a mut Value) -> Self {
        let mut contents = Self::default();
        contents.add(content, true);
        contents
    }

    /// All strings but the texts. In a result, what looks like a tool is data too.
    pub fn into_asides(mut self) -> Vec<&'a mut String> {
        while let Some(tools) = self.tools.pop() {
            self.add(tools, false);
        }
        self.asides
    }

    /// Of the asides, ids and the like are left out: only several words can instruct.
    pub fn into_entries(self, text: impl Fn(&'a mut String) -> Entry<'a>) -> Vec<Entry<'a>> {
        let asides = self.asides.into_iter().filter(|aside| aside.contains(char::is_whitespace));
        let entries = self.texts.into_iter().map(text).chain(asides.map(Entry::Attached));
        entries.chain(self.tools.into_iter().map(Entry::Tools)).collect()
    }

    fn add(&mut self, value: &'a mut Value, is_text: bool) {
        match value {
            Value::String(text) => {
                if is_text {
                    self.texts.push(text);
                } else if !text.starts_with("data:") {
                    self.asides.push(text);
                }
            }
            Value::Array(blocks) => blocks.iter_mut().for_each(|block| self.add(block, is_text)),
            Value::Object(block) => {
                let is_plain = block.get("type").is_some_and(|kind| kind == "text");
                for (key, field) in block {
                    match key.as_str() {
                        "text" | "title" | "context" | "stdout" | "stderr" | "content" | "parts" | "tabs" => {
                            self.add(field, is_text)
                        }
                        "source" => self.add_source(field, is_text),
                        "data" if is_plain => self.add(field, is_text),
                        "definition" | "tools" if defines_tools(field) => self.tools.push(field),
                        key if field.is_string() && (OPAQUE.contains(&key) || key.starts_with("encrypted")) => {}
                        _ => self.add(field, false),
                    }
                }
            }
            _ => {}
        }
    }

    /// A source that is a string is an address.
    fn add_source(&mut self, source: &'a mut Value, is_text: bool) {
        let is_text = is_text && source.is_object();
        self.add(source, is_text);
    }
}

fn defines_tools(field: &Value) -> bool {
    match field {
        Value::Array(tools) => tools.iter().any(defines_tools),
        tool => tool.get("type").is_some_and(Value::is_string),
    }
}
