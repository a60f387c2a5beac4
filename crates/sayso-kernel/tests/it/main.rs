//! The kernel, through its public interface.
#![expect(clippy::indexing_slicing, reason = "test helpers fail by panicking")]

mod build;
mod exhaustive;
mod grants;
mod outsiders;
mod selectors;
mod uses;
mod values;
mod vetting;
