//! The ways in which a question reaches a person when the host has no dialog.

mod ask;
mod desktop;
mod error;
mod page;
pub mod presence;
mod webhook;

pub use self::ask::{ask, ask_while, stop_holding};
pub use self::desktop::Browser;
pub use self::error::{Error, warn};
pub use self::page::{QuestionPage, show_questions_on};
pub use self::webhook::{announce, keep_announcing};
