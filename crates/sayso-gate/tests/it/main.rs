//! The gate, driven as a door would drive it.
#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod cases;
mod chat;
mod content;
mod inference;
mod limits;
mod links;
mod options;
mod outsiders;
mod permissions;
mod planner;
mod profiles;
mod properties;
mod records;
mod requests;
mod things;
mod witnesses;
