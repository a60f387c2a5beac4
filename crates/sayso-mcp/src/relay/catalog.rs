//! What each server lists, so that a request finds its server and a call its definition.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::backend::{Backend, STRAGGLER};
use super::{Session, names, tasks};
use crate::pins;
use crate::upstream::Connection;
use crate::wire::revision::Era;
use crate::wire::{Fault, Kind, raw};

const MOST_PAGES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
    Tasks,
}

impl List {
    pub const ALL: [Self; 5] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates, Self::Tasks];

    pub fn of(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|list| list.method() == method)
    }

    pub fn changed_by(notification: &str) -> &'static [Self] {
        match notification {
            "notifications/tools/list_changed" => &[Self::Tools],
            "notifications/prompts/list_changed" => &[Self::Prompts],
            "notifications/resources/list_changed" => &[Self::Resources, Self::Templates],
            _ => &[],
        }
    }

    pub fn method(self) -> &'static str {
        self.words().0
    }

    /// The result's field that holds the items.
    pub fn field(self) -> &'static str {
        self.words().1
    }

    /// The server capability that promises the list.
    pub fn capability(self) -> &'static str {
        self.words().2
    }

    /// The notification that says that the list has changed.
    pub fn change(self) -> String {
        format!("notifications/{}/list_changed", self.capability())
    }

    /// The field that identifies an item.
    fn key(self) -> &'static str {
        self.words().3
    }

    fn words(self) -> (&'static str, &'static str, &'static str, &'static str) {
        match self {
            Self::Tools => ("tools/list", "tools", "tools", "name"),
            Self::Prompts => ("prompts/list", "prompts", "prompts", "name"),
            Self::Resources => ("resources/list", "resources", "resources", "uri"),
            Self::Templates => ("resources/templates/list", "resourceTemplates", "resources", "uriTemplate"),
            Self::Tasks => ("tasks/list", "tasks", "tasks/list", "taskId"),
        }
    }
}

/// One listed item.
pub struct Entry {
    /// What the server calls it.
    pub name: String,
    /// A tool's accepted definition; else null.
    pub definition: Value,
    /// The server now offers a definition that the user has not accepted.
    pub held: bool,
}

impl Entry {
    pub fn unlisted(name: &str) -> Arc<Self> {
        Arc::new(Self { name: name.to_owned(), definition: Value::Null, held: false })
    }
}

/// Entries by the name that the client sees.
#[derive(Default)]
pub struct Catalog {
    entries: HashMap<List, HashMap<String, Arc<Entry>>>,
}

impl Catalog {
    pub fn forget(&mut self, lists: &[List]) {
        self.entries.retain(|list, _| !lists.contains(list));
    }

    fn get(&self, list: List, shown: &str) -> Option<Arc<Entry>> {
        self.entries.get(&list)?.get(shown).cloned()
    }

    /// How much of `uri` a resource or a template accounts for.
    fn claim_to(&self, uri: &str) -> Option<usize> {
        let templates = self.entries.get(&List::Templates).into_iter().flat_map(HashMap::keys);
        let fixed = templates.filter_map(|template| template.split('{').next()).filter(|fixed| uri.starts_with(fixed));
        self.get(List::Resources, uri).map(|_| usize::MAX).or_else(|| fixed.map(str::len).max())
    }
}

/// The server and entry behind the name of a tool or a prompt. A lone server is also trusted to know unlisted names.
pub async fn find(session: &Session, list: List, shown: &str) -> Option<(Arc<Backend>, Arc<Entry>)> {
    let usable = || {
        let backends = session.backends.iter();
        backends.filter(|backend| list == List::Tools || session.client.caller.may_use_all(backend.name()))
    };
    let look = || usable().find_map(|backend| Some((backend.clone(), backend.catalog.lock().get(list, shown)?)));
    if let Some(found) = look() {
        return Some(found);
    }
    Box::pin(refresh(session, list)).await;
    look().or_else(|| {
        usable().next().filter(|_| session.only_backend().is_some()).map(|only| (only.clone(), Entry::unlisted(shown)))
    })
}

/// The servers that may hold the resource `uri`: the one that lists it or its template, or else all with resources.
pub async fn holders(session: &Session, uri: &str) -> Vec<Arc<Backend>> {
    if session.only_backend().is_some() {
        return session.whole_backends().cloned().collect();
    }
    let best = || {
        let claims =
            session.whole_backends().filter_map(|backend| Some((backend.catalog.lock().claim_to(uri)?, backend)));
        claims.min_by_key(|(claim, _)| std::cmp::Reverse(*claim)).map(|(_, backend)| vec![backend.clone()])
    };
    if let Some(found) = best() {
        return found;
    }
    refresh(session, List::Resources).await;
    refresh(session, List::Templates).await;
    let has_resources = |backend: &&Arc<Backend>| backend.upstream.current().is_some_and(|up| up.offers("/resources"));
    best().unwrap_or_else(|| session.whole_backends().filter(has_resources).cloned().collect())
}

/// A modern client may have the list from its cache, and any client may be out of date.
async fn refresh(session: &Session, list: List) {
    let (missed, mut listed) = (Instant::now(), session.listed.lock().await);
    if listed.get(&list).is_some_and(|last| *last > missed) {
        return;
    }
    let listings = join_all(session.backends.iter().map(|backend| fetch(session, backend, list))).await;
    // Names are claimed in the order of the configuration, not of arrival.
    for (backend, items) in session.backends.iter().zip(listings) {
        let items: Vec<_> = items.iter().flatten().map(String::as_str).collect();
        if let Err(fault) = curate(session, backend, list, &items) {
            session.log.note(fault);
        }
    }
    listed.insert(list, Instant::now());
}

/// Every page of a server's list, not yet scanned.
pub async fn fetch(session: &Session, backend: &Backend, list: List) -> Result<Vec<String>, Fault> {
    let connection = backend.connection_among(session).await?;
    if session.only_backend().is_none() && !connection.offers(&format!("/{}", list.capability())) {
        return Ok(Vec::new());
    }
    let patience = if session.only_backend().is_some() { STRAGGLER * 4 } else { STRAGGLER };
    let pages = tokio::time::timeout(patience, pages(&connection, list, patience));
    let (items, is_whole) = pages.await.unwrap_or_else(|_| Err(connection.link.silent_for(patience)))?;
    if !is_whole {
        let (server, kind, count) = (backend.name(), list.field(), items.len());
        session
            .log
            .note(format_args!("{server} did not list all of its {kind}, so only the first {count} are offered"));
    }
    Ok(items)
}

/// The items, and whether they are all that the server has.
async fn pages(
    connection: &Connection,
    list: List,
    patience: std::time::Duration,
) -> Result<(Vec<String>, bool), Fault> {
    let (mut items, mut params) = (Vec::new(), json!({}));
    for _ in 0..MOST_PAGES {
        let page = connection.link.request(connection.own_request(list.method(), &params), patience).await?;
        if page.kind() == Kind::Error {
            let has_none =
                items.is_empty() && page.get(&["code"]) == Some(Fault::METHOD_NOT_FOUND.to_string().as_str());
            return Ok((items, has_none));
        }
        items.extend(raw::items(page.get(&[list.field()]).unwrap_or_default()).map(String::from));
        let next = json!({"cursor": page.string(&["nextCursor"])});
        if next == params || page.string(&["nextCursor"]).is_none() {
            return Ok((items, true));
        }
        params = next;
    }
    Ok((items, false))
}

/// Learns a server's items, and returns those that the client may see, as it should see them but not yet scanned.
pub fn curate<'a>(
    session: &Session,
    backend: &Backend,
    list: List,
    items: &[&'a str],
) -> Result<Vec<Cow<'a, str>>, Fault> {
    let (server, caller, mut seen) = (backend.name(), &session.client.caller, HashSet::new());
    if items.is_empty() || list != List::Tools && !caller.may_use_all(server) {
        return Ok(Vec::new());
    }
    let mut named = Vec::new();
    for item in items {
        let name = raw::get(item, &[list.key()]).and_then(raw::string).map(String::from);
        let definition = if list == List::Tools { sayso::json::parse_strict(item).ok() } else { Some(Value::Null) };
        match (name, definition) {
            (Some(id), _) if list == List::Tasks && tasks::is_foreign(session, backend, &id) => {}
            (Some(name), Some(definition)) if seen.insert(name.clone()) => {
                named.push((Cow::Borrowed(*item), Entry { name, definition, held: false }));
            }
            _ => session
                .log
                .note(format_args!("left out an item of {server}'s {} that is unreadable or repeated", list.field())),
        }
    }
    if list == List::Tools {
        hold_changed(session, server, &mut named)?;
    }
    let own_names: Vec<&str> = named.iter().map(|(_, entry)| entry.name.as_str()).collect();
    let shown_names = match list {
        List::Tools | List::Prompts => names::shown(session, list.field(), server, &own_names)?,
        _ => own_names.into_iter().map(String::from).collect(),
    };

    let to_legacy = session.is_legacy() && backend.upstream.current().is_some_and(|up| up.era == Era::Modern);
    let (mut visible, mut catalog) = (Vec::new(), backend.catalog.lock());
    for ((mut item, entry), shown) in named.into_iter().zip(shown_names) {
        if shown != entry.name {
            item = raw::set(&item, &["name"], &raw::quote(&shown)).into();
        } else if list == List::Tasks && session.only_backend().is_none() {
            item = raw::set(&item, &["taskId"], &tasks::qualified(backend, &shown)).into();
        }
        // Legacy clients reject the whole list for an output schema that is not of an object.
        let output = entry.definition.get("outputSchema");
        if to_legacy && output.is_some_and(|schema| schema.get("type") != Some(&json!("object"))) {
            item = raw::remove(&item, &["outputSchema"]).into();
        }
        let hidden =
            || session.guard.gate().hides(Some(server), &entry.name) || !caller.may_use(server, Some(&entry.name));
        if list != List::Tools || !hidden() {
            visible.push(item);
        }
        if list != List::Tasks {
            catalog.entries.entry(list).or_default().insert(shown, Arc::new(entry));
        }
    }
    Ok(visible)
}

/// Puts the accepted definition in the place of each that has changed, and tells the gate of them all.
fn hold_changed(session: &Session, server: &str, tools: &mut [(Cow<'_, str>, Entry)]) -> Result<(), Fault> {
    let offered: Vec<_> = tools.iter().map(|(_, entry)| (entry.name.as_str(), &entry.definition)).collect();
    let report = pins::check_tools(&session.guard, server, &offered)?;
    report.shadows.iter().for_each(|shadow| session.log.note(shadow));
    for change in report.changes {
        session.log.note(format_args!("{change}; review it with `sayso pins`"));
        let changed = tools.iter_mut().find(|(_, entry)| change.tool() == Some(&entry.name));
        if let Some((item, entry)) = changed.filter(|_| session.guard.enforces()) {
            *item = change.accepted().to_string().into();
            (entry.definition, entry.held) = (change.accepted().clone(), true);
        }
    }
    let definitions: Vec<_> = tools.iter().map(|(_, entry)| entry.definition.clone()).collect();
    Ok(session.conversation.declare(Some(server), &definitions)?)
}
