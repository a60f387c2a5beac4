//! The standing permissions: those given in answers, which can be revoked here, and those of `sayso.toml`.

use maud::{Markup, html};
use sayso::{Effect, Error, Guard, Permission};
use serde_json::json;

use super::icon::Icon;
use super::parts::{effect_tile, empty, heading, relative_time, timeline_url};
use super::text::{clipped, short};

pub fn page(guard: &Guard) -> Result<Markup, Error> {
    let (granted, configured) = (guard.permissions()?, &guard.config().allow);
    Ok(html! {
        (heading("Standing permissions", "Calls that these cover run without a question."))
        @if granted.is_empty() && configured.is_empty() {
            (empty(Icon::Key, "No standing permissions", "Answer a question with “Always”, and it is listed here."))
        }
        @if !granted.is_empty() {
            ul.card.rows {
                @for granted in granted.iter().rev() {
                    li { .row id={ "permission-" (granted.id) } tabindex="-1" data-stop {
                        (summary(&granted.permission, html! {
                            p.meta.dotted {
                                @match &granted.conversation {
                                    Some(id) => span { "For " a href=(timeline_url(id)) { "one conversation" } },
                                    None => span { "Always" },
                                }
                                span { (short(&granted.approver)) }
                                span { (relative_time(granted.time)) }
                            }
                        }))
                        button.small id={ "revoke-" (granted.id) } data-post="revoke" data-body=(json!({ "id": granted.id })) {
                            "Revoke"
                        }
                    } }
                }
            }
        }
        @if !configured.is_empty() {
            .heading.section { h2 { "From sayso.toml" } p.meta { "Edit " code { "allow" } " in the file to change these." } }
            ul.card.rows { @for permission in configured { li { .row { (summary(permission, html! {})) } } } }
        }
    })
}

/// The permission as an entry of `allow` in `sayso.toml`, never cut short.
pub fn exactly(permission: &Permission) -> Markup {
    html! { code.permission { (clipped(&permission.to_string(), usize::MAX)) } }
}

fn summary(permission: &Permission, origin: Markup) -> Markup {
    let verb = match permission.effect {
        Effect::Read => "Read",
        Effect::Execute => "Run",
        Effect::Fetch => "Open",
        Effect::Write => "Write to",
        Effect::Send => "Send to",
        Effect::Spend => "Pay",
        Effect::Destroy => "Delete or cancel",
        Effect::Grant => "Give access to",
        Effect::Unknown => "Act on",
    };
    let targets: Vec<&str> = permission.targets().map(String::as_str).collect();
    html! {
        (effect_tile(permission.effect))
        div {
            p.title {
                (verb) " "
                @if targets.is_empty() { "any target" } @else { (short(&targets.join(", "))) }
                @if let Some(most) = permission.up_to { ", up to " (most) }
                @if let Some(tool) = &permission.tool { " with " (short(tool)) }
            }
            (exactly(permission))
            (origin)
        }
    }
}
