//! Line icons, drawn on a 24-unit square.

use maud::{Markup, Render, html};
use sayso::Effect;

#[derive(Clone, Copy)]
pub enum Icon {
    Back,
    Chart,
    Check,
    Clock,
    Coin,
    Cross,
    Eye,
    Flag,
    Globe,
    Inbox,
    Key,
    Lock,
    Pen,
    Person,
    Plane,
    Prompt,
    Query,
    Sliders,
    Spark,
    Speech,
    Trash,
    Warning,
}

impl From<Effect> for Icon {
    fn from(effect: Effect) -> Self {
        match effect {
            Effect::Read => Self::Eye,
            Effect::Execute => Self::Prompt,
            Effect::Fetch => Self::Globe,
            Effect::Write => Self::Pen,
            Effect::Send => Self::Plane,
            Effect::Spend => Self::Coin,
            Effect::Destroy => Self::Trash,
            Effect::Grant => Self::Key,
            Effect::Unknown => Self::Query,
        }
    }
}

impl Render for Icon {
    fn render(&self) -> Markup {
        const RING: &str = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";
        let (ring, lines) = match self {
            Self::Back => ("", "M15 5l-7 7 7 7"),
            Self::Chart => ("", "M5 20v-7M12 20V4M19 20V9"),
            Self::Check => ("", "M4.5 12.5l5 5 10-11"),
            Self::Clock => (RING, "M12 7v5l3 2"),
            Self::Coin => ("", "M3 6h18v12H3zM3 10h18M7 14.5h3"),
            Self::Cross => ("", "M6 6l12 12M18 6L6 18"),
            Self::Eye => ("", "M2 12q4-7 10-7t10 7q-4 7-10 7T2 12M12 9.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5"),
            Self::Flag => ("", "M5 21V4h14l-3 5 3 5H5"),
            Self::Globe => (RING, "M3 12h18M12 3q-7 9 0 18M12 3q7 9 0 18"),
            Self::Inbox => ("", "M3 13l3-8h12l3 8v6H3zM3 13h5l2 3h4l2-3h5"),
            Self::Key => ("", "M8 11.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M11.5 12.5L20 4M16.5 7.5l3 3"),
            Self::Lock => ("", "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4"),
            Self::Pen => ("", "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4"),
            Self::Person => ("", "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4 21q1-5 8-5t8 5"),
            Self::Plane => ("", "M21 3L3 10l7 4 4 7zM21 3L10 14"),
            Self::Prompt => ("", "M4 6l6 6-6 6M13 18h7"),
            Self::Query => (RING, "M9.5 9.5a2.5 2.5 0 1 1 3.7 2.2Q12 12.3 12 13.5M12 17v.01"),
            Self::Sliders => ("", "M4 7h16M4 17h16M9 4v6M15 14v6"),
            Self::Spark => ("", "M12 3q1 8 9 9-8 1-9 9-1-8-9-9 8-1 9-9"),
            Self::Speech => ("", "M4 4h16v13H9l-5 4z"),
            Self::Trash => ("", "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13"),
            Self::Warning => ("", "M12 3.5L2.5 20h19zM12 10v4M12 17v.01"),
        };
        html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d={ (ring) (lines) } {} } }
    }
}
