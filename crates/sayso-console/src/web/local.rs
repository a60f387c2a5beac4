//! A console on a free loopback port, served by a thread of this process for as long as the process lives.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use sayso::Guard;
use sayso_channels::{Browser, QuestionPage, warn};

use super::settings::SettingsFile;
use super::{Console, Reach};
use crate::{Address, Error};

/// This process's question pages, one for each installation. They stay up so that a late answer can be given.
static QUESTION_PAGES: Mutex<Vec<Arc<Console>>> = Mutex::new(Vec::new());

/// Serves the whole console on a free loopback port. It has `guard` take changes to `sayso.toml`.
pub fn start(guard: &Guard) -> Result<Address, Error> {
    let console = serve(guard, Reach::Everything)?;
    console.settings.get_or_init(|| SettingsFile::of(guard));
    Ok(console.address.clone())
}

/// The page that shows waiting questions and nothing else, which is started on first use.
pub struct LocalPage;

impl QuestionPage for LocalPage {
    fn open(&self, browser: &Browser, guard: &Guard) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        Ok(question_page(guard)?.open_in(browser, guard, None)?)
    }

    fn let_browser_catch_up(&self, guard: &Guard) {
        let Some(page) = question_pages().iter().find(|page| page.guard.home() == guard.home()).cloned() else {
            return;
        };
        let patience = Instant::now() + Duration::from_secs(2);
        while page.answering.load(Ordering::SeqCst) && Instant::now() < patience {
            thread::sleep(Duration::from_millis(5));
        }
    }
}

fn question_page(guard: &Guard) -> Result<Address, Error> {
    let mut pages = question_pages();
    if let Some(page) = pages.iter().find(|page| page.guard.home() == guard.home()) {
        return Ok(page.address.clone());
    }
    let page = serve(guard, Reach::Questions)?;
    pages.push(page.clone());
    Ok(page.address.clone())
}

fn question_pages() -> MutexGuard<'static, Vec<Arc<Console>>> {
    QUESTION_PAGES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn serve(guard: &Guard, reach: Reach) -> Result<Arc<Console>, Error> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(Error::Serve)?;
    listener.set_nonblocking(true).map_err(Error::Serve)?;
    let console = Console::new(guard, Address::local(listener.local_addr().map_err(Error::Serve)?)?, reach);
    let routes = super::routes(console.clone());
    let work = move || {
        let served = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
            runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await })
        });
        served.unwrap_or_else(|cause| warn(&Error::Serve(cause)));
    };
    thread::Builder::new().name("console".to_owned()).spawn(work).map_err(Error::Serve)?;
    Ok(console)
}
