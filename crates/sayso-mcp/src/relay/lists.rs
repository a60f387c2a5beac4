//! Answers the client's requests for lists.

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::future::join_all;

use super::backend::Backend;
use super::catalog::{self, List};
use super::exchange::Exchange;
use super::forward::forward;
use super::quarantine;
use super::screen::screen;
use crate::upstream::Terms;
use crate::wire::{Fault, Kind, Message, raw};

pub async fn answer(exchange: &Arc<Exchange>, list: List) -> Result<Message, Fault> {
    let page = match exchange.session.only_backend() {
        Some(backend) => page(exchange, backend, list).await?,
        None => merged(exchange, list).await?,
    };
    Ok(if list == List::Tools { quarantine::offer_reader(&exchange.conversation, page) } else { page })
}

/// A lone server's own page, with its own cursors.
async fn page(exchange: &Arc<Exchange>, backend: &Arc<Backend>, list: List) -> Result<Message, Fault> {
    let session = &exchange.session;
    let mut page = forward(exchange, backend, None, exchange.request.clone(), Terms::default()).await?;
    if page.kind() == Kind::Result {
        let items: Vec<_> = raw::items(page.get(&[list.field()]).unwrap_or_default()).collect();
        let visible = catalog::curate(session, backend, list, &items)?;
        if visible.len() != items.len() || visible.iter().any(|item| matches!(item, Cow::Owned(_))) {
            page = page.with(&[list.field()], format_args!("[{}]", visible.join(",")));
            // The list now depends on who asks, and on what the user accepts.
            if page.get(&["cacheScope"]).is_some() {
                page = page.with(&["cacheScope"], r#""private""#).with(&["ttlMs"], 0);
            }
        }
    }
    screen(session, &exchange.conversation, backend, page, None)
}

/// Everything that the healthy servers list, as one page.
async fn merged(exchange: &Exchange, list: List) -> Result<Message, Fault> {
    let session = &exchange.session;
    if exchange.request.string(&["cursor"]).is_some_and(|cursor| !cursor.is_empty()) {
        return Err(Fault::invalid_params("Invalid cursor"));
    }
    let as_page = |items: String| Message::result("null", format_args!("{{\"{}\":[{items}]}}", list.field()));
    let listings = join_all(session.backends.iter().map(|backend| catalog::fetch(session, backend, list))).await;
    let mut all = Vec::new();
    for (backend, items) in session.backends.iter().zip(listings) {
        let Ok(items) = items.inspect_err(|fault| session.log.note(format_args!("left out of a list: {fault}"))) else {
            continue;
        };
        backend.catalog.lock().forget(&[list]);
        let visible = catalog::curate(session, backend, list, &items.iter().map(String::as_str).collect::<Vec<_>>())?;
        let page = screen(session, &exchange.conversation, backend, as_page(visible.join(",")), None)?;
        all.extend(raw::items(page.get(&[list.field()]).unwrap_or_default()).map(String::from));
    }
    Ok(as_page(all.join(",")))
}
