//! The console over HTTP: routes, sign-in, and the checks around them.

mod actions;
mod changes;
mod checks;
pub mod links;
pub mod local;
mod sessions;
mod shell;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use maud::Markup;
use sayso::Guard;
use sayso::config::CONSOLE_PATH;

use self::checks::Reader;
use self::links::Address;
use self::sessions::{Sessions, random_token};
use crate::Error;
use crate::pages::{self, Reach};

/// The console and the capability key set, for a server that listens on `listening_on`. `sayso console` then finds it.
pub fn router(guard: Guard, listening_on: SocketAddr) -> Result<Router, Error> {
    let key_set = Json(guard.key_set());
    let public = guard.config().approvals.console_url.as_ref().map(|url| url.0.origin().ascii_serialization());
    let console = Console::new(guard, listening_on, public, Reach::Everything)?;
    console.address.publish(&console.guard)?;
    Ok(routes(console).route("/", get(Redirect::temporary(CONSOLE_PATH))).route("/.well-known/jwks.json", get(key_set)))
}

struct Console {
    guard: Guard,
    address: Address,
    reach: Reach,
    sessions: Sessions,
    /// An answer has come in, and the browser has yet to say that it got the reply.
    answering: AtomicBool,
}

impl Console {
    fn new(guard: Guard, socket: SocketAddr, public: Option<String>, reach: Reach) -> Result<Arc<Self>, Error> {
        let address = Address::new(socket, public, random_token()?);
        Ok(Arc::new(Self { guard, address, reach, sessions: Sessions::default(), answering: AtomicBool::new(false) }))
    }

    /// Consoles on one host share their cookies.
    fn cookie_name(&self) -> String {
        format!("sayso-{}", self.address.port())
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
        .route(&at("api/changes"), get(changes::stream))
        .route(&at("api/sign-in"), post(actions::sign_in))
        .route(&at("api/sign-out"), post(actions::sign_out))
        .route(&at("api/answer"), post(actions::answer))
        .route(&at("api/received"), post(actions::received));
    if console.reach == Reach::Everything {
        routes = routes.route(&at("api/revoke"), post(actions::revoke)).route(&at("api/review"), post(actions::review));
    }
    routes.route_layer(middleware::from_fn_with_state(console.clone(), checks::protect)).with_state(console)
}

async fn page(
    State(console): State<Arc<Console>>,
    Reader(session): Reader,
    Path(name): Path<String>,
    Query(place): Query<pages::Place>,
) -> Result<Markup, Failure> {
    console.run(move |console| Ok(pages::render(&console.guard, console.reach, &session.person, &name, &place)?)).await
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
        Self(StatusCode::INTERNAL_SERVER_ERROR, sayso::visible(&error.into().to_string()).into_owned())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
