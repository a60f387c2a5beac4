//! The console over HTTP: routes, sign-in, and the checks around them.

mod actions;
pub mod address;
mod changes;
mod checks;
mod keys;
mod links;
pub mod local;
mod sessions;
mod settings;
mod shell;
mod sign_in;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use maud::Markup;
use sayso::config::CONSOLE_PATH;
use sayso::{Config, Guard};
use sayso_channels::presence;
use sayso_oauth::Staff;

use self::address::Address;
use self::checks::Reader;
use self::settings::SettingsFile;
use crate::Error;
use crate::pages::{self, Reach, Viewer};

/// The console and the capability key sets, for a server that listens on `listening_on`. `sayso console` then finds it.
pub fn router(guard: &Guard, listening_on: SocketAddr) -> Result<Router, Error> {
    let address = Address::publish(&guard.default_tenant(), listening_on)?;
    if address.local_port().is_none() {
        presence::people_are_elsewhere();
    }
    let console = Console::new(guard, address, Reach::Everything);
    console.staff()?;
    let to_console = || get(Redirect::temporary(CONSOLE_PATH));
    let routes = routes(console).route("/", to_console()).route(CONSOLE_PATH.trim_end_matches('/'), to_console());
    Ok(routes.merge(keys::routes(guard.clone())))
}

/// Checks settings that are to replace `old` while the console is served.
pub fn check_change(old: &Config, new: &Config) -> Result<(), Error> {
    match [old, new].map(|config| config.approvals.console_url.as_ref().map(|url| &url.0)) {
        [old, new] if old != new => Err(Error::UrlChanged),
        [_, None] if new.staff.is_some() => Err(Error::StaffWithoutUrl),
        _ => Ok(()),
    }
}

struct Console {
    /// The default tenant's, whose store holds the sessions. What a request sees comes from its [`Reader`].
    guard: Guard,
    address: Address,
    reach: Reach,
    /// The provider's client, and the settings that it was made under.
    staff: Mutex<Option<(Arc<Config>, Arc<Staff>)>>,
    /// An answer has come in, and the browser has yet to say that it got the reply.
    answering: AtomicBool,
    /// Set where nothing else in the process takes changed settings.
    settings: OnceLock<SettingsFile>,
}

impl Console {
    fn new(guard: &Guard, address: Address, reach: Reach) -> Arc<Self> {
        let guard = guard.default_tenant();
        Arc::new(Self {
            guard,
            address,
            reach,
            staff: Mutex::default(),
            answering: AtomicBool::new(false),
            settings: OnceLock::new(),
        })
    }

    /// The provider sends people back to the public address only.
    fn is_public(&self) -> bool {
        self.address.local_port().is_none()
    }

    /// Saved work belongs to whoever uses this machine, and not to a tenant or to staff.
    fn shows_files(&self, guard: &Guard) -> bool {
        !self.is_public() && guard.tenant().is_empty()
    }

    /// Does `work` where it may wait for the store.
    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let console = self.clone();
        let broke = |_| Failure(StatusCode::INTERNAL_SERVER_ERROR, "The console failed.".to_owned());
        tokio::task::spawn_blocking(move || work(&console)).await.map_err(broke)?
    }
}

fn routes(console: Arc<Console>) -> Router {
    let at = |path: &str| format!("{CONSOLE_PATH}{path}");
    let mut routes = Router::new()
        .route(CONSOLE_PATH, get(shell::document))
        .route(&at("{page}"), get(shell::document))
        .route(&at("api/instance"), get(console.address.instance().to_owned()))
        .route(&at("api/pages/{page}"), get(page))
        .route(&at("api/fates"), post(fates))
        .route(&at("api/changes"), get(changes::stream))
        .route(&at("api/sign-in"), post(sign_in::with_link))
        .route(&at("api/sign-out"), post(sign_in::sign_out))
        .route(&at("api/answer"), post(actions::answer))
        .route(&at("api/received"), post(actions::received));
    if console.reach == Reach::Everything {
        routes = routes
            .route(&at("api/revoke"), post(actions::revoke))
            .route(&at("api/review"), post(actions::review))
            .route(&at("api/reopen"), post(actions::reopen))
            .route(&at("api/settle"), post(actions::settle))
            .route(&at("api/correct"), post(actions::correct))
            .route(&at("api/undo"), post(actions::undo));
    }
    if console.is_public() {
        routes = routes.route(&at("api/staff/begin"), post(sign_in::begin));
        routes = routes.route(&at("api/staff/finish"), post(sign_in::finish));
    }
    routes.route_layer(middleware::from_fn_with_state(console.clone(), checks::protect)).with_state(console)
}

async fn page(
    State(console): State<Arc<Console>>,
    Reader { session, guard, tenants }: Reader,
    Path(name): Path<String>,
    Query(place): Query<pages::PageQuery>,
) -> Result<Markup, Failure> {
    let viewer =
        Viewer { person: session.person, tenants, reach: console.reach, sees_files: console.shows_files(&guard) };
    let work = move |console: &Console| {
        console.settings.get().inspect(|file| file.take_changes(&console.guard));
        Ok(pages::render(&guard, &viewer, &name, &place)?)
    };
    console.run(work).await
}

/// What became of the things that a page shows and that are no longer on it, by their elements' ids.
async fn fates(
    State(console): State<Arc<Console>>,
    Reader { guard, .. }: Reader,
    Json(elements): Json<Vec<String>>,
) -> Result<Json<HashMap<String, Option<String>>>, Failure> {
    let fate = move |element: String| pages::fates::of(&guard, &element).map(|fate| (element, fate));
    console.run(|_| Ok(Json(elements.into_iter().map(fate).collect::<Result<_, _>>()?))).await
}

/// A status, and plain text that the page shows.
pub struct Failure(StatusCode, String);

impl Failure {
    fn signed_out() -> Self {
        Self(StatusCode::UNAUTHORIZED, "signed-out".to_owned())
    }
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let is_gone = matches!(error, Error::Guard(sayso::Error::NotFound(_)));
        let status = if is_gone { StatusCode::NOT_FOUND } else { StatusCode::INTERNAL_SERVER_ERROR };
        Self(status, sayso::visible(&error.to_string()).into_owned())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
