//! The relay between one client and its servers, whatever the transport. All judging and scanning passes here.

mod approval;
mod backend;
mod call;
mod catalog;
mod dialog;
mod dispatch;
mod exchange;
mod forward;
mod handshake;
mod identity;
mod inbound;
mod input;
mod lists;
mod names;
mod portable;
mod quarantine;
mod roots;
mod saving;
mod schema;
mod screen;
mod session;
mod subscriptions;
mod tasks;

pub use dispatch::check_kept;
pub use session::{Client, Session, Sink, Transport};
