//! The ways in which a question reaches a person.

pub mod ask;
pub mod desktop;
pub mod presence;
pub mod webhook;
