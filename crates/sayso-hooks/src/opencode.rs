//! What OpenCode does to a prompt.

use sayso_hosts::commands;

use crate::event::Event;

/// The user's words in `prompt`. With a command, that holds only its arguments.
pub(crate) fn typed(event: &Event<'_>, prompt: &str) -> String {
    // `opencode run` puts an argument that has spaces in quotes, and quoted words would ask for nothing.
    let inside = prompt.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let inside = inside.filter(|inside| !inside.replace("\\\"", "").contains('"'));
    let prompt = inside.map_or_else(|| prompt.to_owned(), |inside| inside.replace("\\\"", "\""));
    event.template.as_ref().map(|template| commands::request_of(template, &prompt)).unwrap_or(prompt)
}
