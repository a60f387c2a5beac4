//! The standing permissions: those given in answers, which can be revoked here, and those of `sayso.toml`.

use maud::{Markup, html};
use sayso::{Effect, Error, Guard, Permission};
use serde_json::json;

use super::icon::Icon;
use super::parts::{effect_tile, empty, heading, relative_time, timeline_url, verb};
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
                    li { .row id={ "permission-" (granted.id) } tabindex="-1" data-stop data-item data-gone="Revoked, or ended with its conversation." {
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

/// All that the permission says, never cut short.
pub fn in_words(permission: &Permission) -> Markup {
    let Permission { effect, to, tool, server, action, arguments, pin, up_to, by_hand: _, reached_by: _ } = permission;
    let name = |text: &str| html! { strong { (clipped(text, usize::MAX)) } };
    let listed = |values: &[String], separator: &str| {
        html! { @for (index, value) in values.iter().enumerate() { @if index > 0 { (separator) } (name(value)) } }
    };
    let through = html! {
        @if let Some(tool) = tool { (name(tool)) } @else { "any tool" }
        @if let Some(server) = server { " on " (name(server)) }
    };
    html! {
        p.permission {
            @if pin.is_some() {
                "Take " (through) " for a tool that " (does(*effect)) ", until its definition changes."
            } @else {
                @if to.is_empty() && (action.is_some() || !arguments.is_empty()) {
                    "Use " (through)
                    @if let Some(action) = action.as_ref().filter(|action| !action.is_empty()) { " for “" (short(action)) "”" }
                    ", which " (does(*effect))
                    @for (index, (argument, values)) in arguments.iter().enumerate() {
                        @if index == 0 { ", where " } @else { " and " }
                        (short(argument)) " is " (listed(values, ", "))
                    }
                } @else {
                    (verb(*effect)) " " @if to.is_empty() { "any target" } @else { (listed(to, " or ")) } ", with " (through)
                }
                @if let Some(most) = up_to { ", up to " strong { (most) } " each time" }
                "."
            }
        }
    }
}

fn does(effect: Effect) -> &'static str {
    match effect {
        Effect::Read => "only reads",
        Effect::Execute => "runs programs",
        Effect::Fetch => "opens links",
        Effect::Write => "makes changes",
        Effect::Send => "sends",
        Effect::Spend => "spends money",
        Effect::Destroy => "deletes or cancels",
        Effect::Grant => "gives access",
        Effect::Unknown => "sayso cannot classify",
    }
}

fn summary(permission: &Permission, origin: Markup) -> Markup {
    html! { (effect_tile(permission.effect)) div { (in_words(permission)) (origin) } }
}
