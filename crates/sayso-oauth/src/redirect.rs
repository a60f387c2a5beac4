//! The loopback address to which the browser brings the authorisation code.

use std::collections::HashMap;
use std::time::Duration;

use axum::Router;
use axum::extract::Query;
use axum::http::StatusCode;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use url::Url;

use crate::Error;
use crate::discovery::Issuer;
use crate::http::{Network, place};

const PATIENCE: Duration = Duration::from_secs(600);

type Answer = HashMap<String, String>;

pub(crate) struct Redirect {
    pub uri: String,
    listener: TcpListener,
}

impl Redirect {
    /// Listens at `registered`, or on a free port.
    pub async fn listen(registered: Option<&Url>) -> Result<Self, Error> {
        let address = match registered {
            None => ("127.0.0.1", 0),
            Some(uri) if uri.scheme() != "http" || place(uri) != Network::ThisMachine => {
                return Err(Error::Settings(format!("the redirect URI {uri} is not an http address on this machine")));
            }
            Some(uri) => (if uri.host_str() == Some("[::1]") { "::1" } else { "127.0.0.1" }, uri.port().unwrap_or(80)),
        };
        let busy = |error| Error::System(format!("cannot listen on port {}: {error}", address.1));
        let listener = TcpListener::bind(address).await.map_err(busy)?;
        let here = listener.local_addr().map_err(busy)?;
        Ok(Self { uri: registered.map_or_else(|| format!("http://{here}/callback"), Url::to_string), listener })
    }

    /// Waits for the answer that carries `state`; any web page can send others.
    pub async fn code(self, state: String, issuer: &Issuer) -> Result<String, Error> {
        let (sender, mut answers) = mpsc::channel(1);
        let receive = async move |Query(answer): Query<Answer>| {
            if answer.get("state") == Some(&state) && sender.try_send(answer).is_ok() {
                (StatusCode::OK, "sayso has the answer. Close this tab and return to the terminal.")
            } else {
                (StatusCode::BAD_REQUEST, "sayso is not waiting for this answer.")
            }
        };
        let (stop, stopped) = oneshot::channel::<()>();
        let server = axum::serve(self.listener, Router::new().fallback(receive));
        let server = tokio::spawn(server.with_graceful_shutdown(async { stopped.await.unwrap_or(()) }).into_future());
        let answer = timeout(PATIENCE, answers.recv()).await.ok().flatten();
        drop(stop);
        // Lets the page reach the browser, which may then keep an idle connection open.
        let _ = timeout(Duration::from_secs(1), server).await;
        read(answer.ok_or_else(|| Error::system("the browser gave no answer within 10 minutes"))?, issuer)
    }
}

/// `iss` is checked before anything else is believed, errors included (RFC 9207).
fn read(mut answer: Answer, issuer: &Issuer) -> Result<String, Error> {
    let may_be_absent = !issuer.authorization_response_iss_parameter_supported;
    if !answer.get("iss").map_or(may_be_absent, |iss| *iss == issuer.issuer) {
        return Err(Error::Protocol("the browser's answer is not from the issuer that was asked".into()));
    }
    if let Some(code) = answer.get("error") {
        return Err(Error::refused(code, answer.get("error_description").map(String::as_str)));
    }
    answer.remove("code").ok_or_else(|| Error::Protocol("the browser's answer has no code".into()))
}
