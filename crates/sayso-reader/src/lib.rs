//! Proposes grants from the user's own words, with no model and no grammar.
//!
//! A [`Request`] is the user's words cut into clauses, each with a verb and a mood. For one action of a call, the reader
//! then looks for a *witness* of each part in one clause: the verb, the kind of thing and every target. It also checks
//! that no *rival* fits as well, be that another tool, another value or another record.
//!
//! It only proposes, and when it is unsure it proposes nothing. Its words are data, in `data/languages`.

mod asked;
mod clauses;
mod continuation;
mod forms;
mod lexicon;
mod money;
mod pasted;
mod request;
mod sentences;
mod tokens;
mod witness;
mod work;

pub use asked::Asked;
pub use continuation::asks_user;
pub use request::{Mention, Request, Turn};
pub use witness::{Case, Rival};
pub use work::{CalledOff, Review, calls_off};
