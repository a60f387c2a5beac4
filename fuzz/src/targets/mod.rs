//! Each target takes any text, and panics if a promise is broken.

mod doors;
mod files;
mod gate;
mod proxy;
mod text;

pub fn named(name: &str) -> Option<fn(&str)> {
    Some(match name {
        "scan" => text::scan,
        "defuse" => text::defuse,
        "secrets" => text::secrets,
        "phrases" => text::phrases,
        "framing" => text::framing,
        "json" => text::json,
        "request" => gate::request,
        "values" => gate::values,
        "results" => gate::results,
        "shell" => gate::shell,
        "project" => gate::project,
        "sql" => gate::sql,
        "mcp" => doors::mcp,
        "hook" => doors::hook,
        "proxy-request" => proxy::request,
        "proxy-reply" => proxy::reply,
        "proxy-path" => proxy::path,
        "script" => proxy::script,
        "setup" => files::setup,
        "lint" => files::lint,
        _ => return None,
    })
}

/// `text` cut in two at a place that its content decides.
fn halves(text: &str) -> (&[u8], &[u8]) {
    text.as_bytes().split_at(text.bytes().map(usize::from).sum::<usize>() % (text.len() + 1))
}
