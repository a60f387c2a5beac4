//! The local page on which a person answers. The program supplies it, so that no door depends on the console.

use std::sync::OnceLock;

use sayso::Guard;

use crate::{Browser, Error};

/// A page that shows waiting questions.
pub trait QuestionPage: Sync {
    /// Serves the page, and signs the user in to it.
    fn open(&self, browser: &Browser, guard: &Guard) -> Result<(), Box<dyn std::error::Error + Send + Sync>>;

    /// Waits briefly until the browser knows how its answer went, since a hook exits as soon as it has its verdict.
    fn let_browser_catch_up(&self, guard: &Guard);
}

static PAGE: OnceLock<&'static dyn QuestionPage> = OnceLock::new();

/// Has this process open `page` for the calls that it holds.
pub fn show_questions_on(page: &'static dyn QuestionPage) {
    PAGE.get_or_init(|| page);
}

pub(crate) fn open(guard: &Guard) -> Result<(), Error> {
    let Some(page) = PAGE.get() else { return Ok(()) };
    // Without a browser there is no reason to listen on a port.
    page.open(&Browser::find(guard)?, guard).map_err(Error::Page)
}

pub(crate) fn let_browser_catch_up(guard: &Guard) {
    if let Some(page) = PAGE.get() {
        page.let_browser_catch_up(guard);
    }
}
