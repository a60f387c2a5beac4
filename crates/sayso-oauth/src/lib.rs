//! OAuth on both sides of the gateway.
//!
//! Towards a remote server, [`SignIn`] obtains the user's tokens and [`Upstream`] hands them out. Towards clients,
//! [`Callers`] checks keys and tokens. The two sides share nothing, so a client's token cannot travel upstream.
//! [`Staff`] signs people in to the console.

mod caller;
mod callers;
mod discovery;
mod error;
mod http;
mod jwt;
mod logins;
pub mod origin;
mod redirect;
mod scopes;
mod sign_in;
mod staff;
mod tokens;
mod upstream;

pub use caller::Caller;
pub use callers::{Callers, Rejection};
pub use error::Error;
pub use http::http_client;
pub use sayso::http_client_builder;
pub use sign_in::{SignIn, SignInOptions, SignedIn, sign_out};
pub use staff::{Callback, Person, SIGN_IN_LASTS, Staff};
pub use upstream::Upstream;
