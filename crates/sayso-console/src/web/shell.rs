//! The one document of the console. It holds no data: its script signs in and fetches each page.

use std::sync::{Arc, LazyLock};

use axum::extract::State;
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::Console;
use crate::pages::icon::Icon;

const STYLE: &str = include_str!("../../assets/console.css");
const SCRIPT: &str = include_str!("../../assets/console.js");
const LOGO: &str = include_str!("../../assets/logo.svg");

/// Allows this script and this style sheet by digest. Not `'self'`: the same origin also relays what servers return.
pub static POLICY: LazyLock<String> = LazyLock::new(|| {
    // A checkout may have CRLF line ends, which the browser turns into LF before it takes the digest.
    let digest = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text.replace("\r\n", "\n")));
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; worker-src 'none'; \
         require-trusted-types-for 'script'; trusted-types pages",
        digest(SCRIPT),
        digest(STYLE),
    )
});

pub async fn document(State(console): State<Arc<Console>>) -> Markup {
    let has_staff = console.is_public() && console.guard.config().staff.is_some();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "sayso" }
                link rel="icon" href={ "data:image/svg+xml;base64," (BASE64_STANDARD.encode(LOGO)) };
                style { (PreEscaped(STYLE)) }
            }
            body {
                header.bar {
                    .inner { span.brand { (PreEscaped(LOGO)) "sayso" } div #navigation {} }
                }
                p #offline role="alert" hidden {
                    "The console has stopped or cannot be reached, so nothing on this page can be answered. "
                    @if has_staff { "It goes on by itself once sayso is back." } @else {
                        "Run " code { "sayso console" } " to get back in. Waiting calls are kept."
                    }
                }
                div role="status" { button.primary #news hidden {} }
                main #page {}
                div #notices {
                    @if has_staff {
                        section.empty #signed-out hidden {
                            (Icon::Lock) h1 { "Sign in to sayso" }
                            p #sign-in-note role="status" { "Use your organisation’s account." }
                            button.primary #sign-in { "Sign in" }
                        }
                    } @else {
                        (notice("signed-out", Icon::Lock, "Sign in from your terminal", html! {
                            "A sign-in ends after 12 hours, and when sayso restarts. Run " code { "sayso console" } ". It opens this page with a link that works once."
                        }))
                    }
                    (notice("stale", Icon::Lock, "This link has expired", html! {
                        "Run " code { "sayso console" } " for a new one, or " code { "sayso approve" }
                        " to answer in the terminal."
                    }))
                    (notice("stolen", Icon::Warning, "This link was used before", html! {
                        "Whoever used it has been signed out. If that was not you, check " code { "sayso log" }
                        " for answers that you did not give. " code { "sayso console" } " signs you in."
                    }))
                    (notice("answered", Icon::Check, "The agent has your answer", html! { "You can close this tab." }))
                    (notice("closed", Icon::Clock, "This page has closed", html! {
                        "The call was answered elsewhere, or the agent stopped waiting. Without an approval it does "
                        "not run. " code { "sayso console" } " shows what can still be answered."
                    }))
                    noscript { "The console needs JavaScript. " code { "sayso approve" } " answers in a terminal." }
                }
                div #toast { output #outcome {} button.small #take-back data-post="reopen" hidden { "Undo" } }
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    }
}

fn notice(id: &str, icon: Icon, title: &str, text: Markup) -> Markup {
    html! { section.empty id=(id) hidden { (icon) h1 { (title) } p { (text) } } }
}
