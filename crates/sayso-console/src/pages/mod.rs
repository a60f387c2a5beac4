//! The console's pages, as HTML that the document's script puts in place.

mod arguments;
mod card;
mod conversations;
pub mod fates;
pub mod file_changes;
pub mod icon;
mod lead;
mod overview;
mod parts;
mod permissions;
mod query;
mod questions;
mod review;
mod search;
mod steps;
pub mod text;
mod timeline;
mod tools;

use std::time::Duration;

use maud::{Markup, html};
use sayso::Guard;
use sayso::config::{CONSOLE_PATH, Mode};

use self::icon::Icon;
use self::parts::Tone;
pub use self::query::PageQuery;
use crate::Error;

/// After this long a page shows what it has found, and says that there may be more.
const PATIENCE: Duration = Duration::from_millis(70);

/// What a console offers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Everything,
    /// A page that nobody asked for shows the waiting questions, and not the log.
    Questions,
}

/// Whom a page is for.
pub struct Viewer {
    pub person: String,
    /// Those that the person may choose among.
    pub tenants: Vec<String>,
    pub reach: Reach,
    /// Whether they may see and undo changes to this machine's files.
    pub sees_files: bool,
}

/// Two elements: the navigation, and the page called `name`.
pub fn render(guard: &Guard, viewer: &Viewer, name: &str, place: &PageQuery) -> Result<Markup, Error> {
    let (waiting, reach) = (guard.queue()?, viewer.reach);
    let whole = reach == Reach::Everything;
    let to_review = if whole { guard.review_count()? } else { 0 };
    let name = if whole { name } else { "questions" };
    let content = match (name, &place.id) {
        _ if place.menu_only => html! {},
        ("questions", _) => questions::page(guard, reach, place, &waiting)?,
        ("conversations", Some(id)) => timeline::page(guard, viewer, id, place, &waiting)?,
        ("conversations", None) => conversations::page(guard, place, &waiting)?,
        ("review", _) if place.view.as_deref() == Some("verdicts") => review::verdicts(guard)?,
        ("review", _) => review::page(guard, to_review)?,
        ("permissions", _) => permissions::page(guard)?,
        ("tools", _) => tools::page(guard, place)?,
        ("overview", _) => overview::page(guard, place)?,
        ("changes", _) if viewer.sees_files => file_changes::page(guard, place)?,
        _ => parts::empty(Icon::Query, "There is no such page", "Choose one from the menu."),
    };
    let menu = [
        ("questions", "Questions", Icon::Inbox, waiting.len(), Tone::Accent),
        ("conversations", "Conversations", Icon::Speech, 0, Tone::Plain),
        ("review", "Review", Icon::Flag, to_review, Tone::Bad),
        ("permissions", "Permissions", Icon::Key, 0, Tone::Plain),
        ("tools", "Tools", Icon::Sliders, 0, Tone::Plain),
        ("overview", "Overview", Icon::Chart, 0, Tone::Plain),
    ];
    // These cost too much to make again at every change.
    let stands_still = name == "changes"
        || (name == "conversations" && place.is_filtered())
        || (name == "tools" && place.is_about_calls());
    let name = if name == "changes" { "conversations" } else { name };
    let label = menu.iter().find(|item| item.0 == name).map_or("Not found", |item| item.1);
    Ok(html! {
        div {
            @if whole {
                nav aria-label="Pages" {
                    @for (page, label, icon, count, tone) in menu {
                        a id={ "to-" (page) } href={ (CONSOLE_PATH) (page) } aria-current=[(page == name).then_some("page")] {
                            (icon) (label)
                            @if count > 0 { span.count.(tone) { (count) } }
                        }
                    }
                }
            }
            .person {
                (tenant_choice(guard.tenant(), &viewer.tenants))
                (text::short(&viewer.person))
                @if whole { button.quiet.small #sign-out data-post="sign-out" { "Sign out" } }
            }
        }
        div data-temporary[!whole] data-still[stands_still] data-title={ @if !waiting.is_empty() { "(" (waiting.len()) ") " } (label) " · sayso" } {
            @if guard.config().mode == Mode::Observe {
                (parts::callout(Tone::Wary, Icon::Warning, html! {
                    "sayso is only observing: it logs what it would do, and every call runs."
                }))
            }
            (content)
            p.keys.dotted {
                span { kbd { "j" } " " kbd { "k" } " next and previous" }
                span { kbd { "Tab" } " buttons" }
                @if whole { span { kbd { "1" } "–" kbd { "6" } " pages" } span { kbd { "/" } " search" } }
            }
        }
    })
}

fn tenant_choice(current: &str, tenants: &[String]) -> Markup {
    html! {
        @if tenants.len() > 1 {
            select #tenant aria-label="Tenant" {
                @for name in tenants {
                    option value=(name) selected[name == current] { @if name.is_empty() { "(default)" } @else { (name) } }
                }
            }
        } @else if !current.is_empty() {
            span.chip.plain #tenant title="Tenant" { (current) }
        }
    }
}
