//! Summaries of the log, a chapter at a time, so that a page or a search need not read it all.
//!
//! Readers make and store them, so no call waits for that. Any of them can be made again from the log.

mod activity;
mod background;
mod chapters;
mod search;
mod words;

pub use self::activity::{Activity, Asking, ConversationSummary, Tally};
pub(crate) use self::background::Indexing;
pub use self::search::{Found, FoundTools};
