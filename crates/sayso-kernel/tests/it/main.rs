//! The kernel, through its public interface.

mod build;
mod exhaustive;
mod grants;
mod outsiders;
mod selectors;
mod uses;
mod values;
mod vetting;
