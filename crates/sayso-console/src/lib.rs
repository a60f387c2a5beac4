//! The console, and the channels that bring a question to a person when the host has no dialog.
//!
//! An agent may have a shell on the same machine, so nothing that signs in is printed, logged or stored: see
//! `web/sessions.rs`.

mod channels;
mod error;
mod pages;
mod web;

pub use channels::ask::{ask, ask_while, stop_holding};
pub use channels::webhook::{announce, keep_announcing};
pub use error::Error;
pub use web::address::Address;
pub use web::local::start;
pub use web::{check_change, router};
