//! OpenCode lists servers under `mcp`, with the program and its arguments in one list. Set-up sees them as others' are.

use serde_json::{Map, Value};

pub(super) fn to_usual(settings: Value) -> Value {
    with_servers(settings, "mcp", "mcpServers", |entry| {
        let Some((program, arguments)) = entry.get("command").and_then(Value::as_array).and_then(|it| it.split_first())
        else {
            return;
        };
        let (program, arguments) = (program.clone(), arguments.to_vec());
        entry.insert("command".into(), program);
        entry.extend((!arguments.is_empty()).then(|| ("args".into(), arguments.into())));
        rename(entry, "environment", "env");
    })
}

pub(super) fn to_own(settings: Value) -> Value {
    with_servers(settings, "mcpServers", "mcp", |entry| {
        let Some(program) = entry.get("command").filter(|program| program.is_string()).cloned() else { return };
        let arguments = entry.shift_remove("args").and_then(|arguments| arguments.as_array().cloned());
        entry.insert("command".into(), std::iter::once(program).chain(arguments.unwrap_or_default()).collect());
        rename(entry, "env", "environment");
    })
}

fn with_servers(mut settings: Value, old: &str, new: &str, change: impl Fn(&mut Map<String, Value>)) -> Value {
    if let Some(fields) = settings.as_object_mut().filter(|fields| fields.contains_key(old)) {
        rename(fields, old, new);
        let servers = fields.get_mut(new).and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
        servers.filter_map(Value::as_object_mut).for_each(change);
    }
    settings
}

fn rename(fields: &mut Map<String, Value>, old: &str, new: &str) {
    if let Some(value) = fields.shift_remove(old) {
        fields.insert(new.into(), value);
    }
}
