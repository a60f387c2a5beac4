//! The one part of sayso that can allow a call.
//!
//! [`check`] takes a call's [`Action`]s, the [`Grant`]s on offer and the [`Evidence`]. It says how well each grant fits
//! each action, and hands out a [`Clearance`] only if every action is covered. It knows no human language, no tool
//! names and no shell, and it has no state.
//!
//! Read it in this order:
//!
//! | File | What it holds |
//! |---|---|
//! | `action.rs` | What a call does, and to what |
//! | `grant.rs` | What may be done |
//! | `check.rs` | Whether a grant covers an action, and has a use left |
//! | `vet.rs`, `words.rs` | Why a wrong proposal cannot serve an attacker |
//! | `records.rs`, `selector.rs` | How "Dana" or "my first meeting" becomes a value |
//! | `value.rs` | How values are compared |

mod action;
mod check;
mod grant;
mod records;
mod selector;
mod value;
mod vet;
mod words;

pub use action::{Action, Effect, Kind, Standing, Target};
pub use check::{Claim, Clearance, Done, Evidence, Fit, Outcome, Proof, Verdict, check};
pub use grant::{Applies, Grant, Rule, Subject, Terms, Uses};
pub use records::{Author, Field, Keeper, Listing, Record};
pub use selector::{Condition, Pick, Selector, Test};
pub use value::{Range, has_words, is_time, wildcard, words_of};
pub use words::Words;
