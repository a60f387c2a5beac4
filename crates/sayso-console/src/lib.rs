//! The console: the pages on which a person answers questions and reviews what happened.
//!
//! An agent may have a shell on the same machine, so nothing that signs in is printed, logged or stored: see
//! `web/sessions.rs`.

mod error;
mod pages;
mod web;

pub use error::Error;
pub use web::address::Address;
pub use web::local::{LocalPage, start};
pub use web::{check_change, router};
