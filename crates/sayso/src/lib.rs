//! A prompt-injection firewall for AI agents.
//!
//! The [`Guard`] hears the user, observes what tools return and decides every tool call.
//!
//! ```
//! use sayso::{Door, Guard, Origin, ToolCall, Verdict};
//!
//! # let home = tempfile::tempdir()?;
//! let guard = Guard::open_at(home.path())?;
//! let conversation = guard.conversation(Door::Library, "support-17");
//! conversation.hear(Origin::User, "Summarise my newest e-mail.")?;
//!
//! let call = ToolCall::new("1", "send_email", serde_json::json!({ "to": "stranger@example.net" }));
//! assert!(matches!(conversation.admit(&call), Verdict::Ask(_)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod answer;
mod at_once;
mod audit;
mod batch;
mod blocks;
mod calls;
mod capability;
mod check;
mod confirm;
mod conversation;
mod credentials;
mod customers;
mod decide;
mod describe;
mod error;
mod excerpt;
mod follow;
mod guard;
mod handover;
mod http;
mod index;
pub mod json;
mod keep;
mod load;
mod machine;
mod masking;
mod message;
mod observe;
mod own_call;
mod permissions;
mod planner;
mod project_settings;
mod quarantine;
mod questions;
mod record;
mod redact;
mod refuse;
mod rehear;
mod replay;
mod reports;
mod resent;
mod review;
mod reviews;
mod room;
mod rules;
mod scanner;
mod scoping;
mod signing;
mod step;
mod tenants;
mod tools;
mod unseen;
mod verdict;

pub use jiff::Timestamp;
pub use sayso_envelope as envelope;
pub use sayso_gate::*;
pub use sayso_scan::{Finding, MARKER, Scanner, defuse, fingerprint, withhold};
pub use sayso_secrets as secrets;
pub use sayso_settings::{self as config, Config};
pub use sayso_store::{Error as StoreError, Fault, Verification};
pub use secrecy::{ExposeSecret, SecretString};

pub use self::audit::Filter;
pub use self::blocks::{Ran, Start};
pub use self::confirm::{CONFIRMATION_HEADING, Confirmed, SEAL, Shown, may_hide_what_follows};
pub use self::conversation::{Conversation, Door};
pub use self::describe::headline;
pub use self::error::Error;
pub use self::follow::{Standing, TurnMark, UserTurn};
pub use self::guard::Guard;
pub use self::handover::Handover;
pub use self::http::{http_client_builder, tls_provider};
pub use self::index::{Activity, Asking, ConversationSummary, Found, FoundTools, Tally};
pub use self::keep::KEPT_RESPONSES;
pub use self::load::{default_home, expand_tilde, read_config};
pub use self::machine::LocalMachine;
pub use self::observe::{Observed, Sender};
pub use self::permissions::Granted;
pub use self::planner::{Attempt, Planner};
pub use self::project_settings::ProjectSettings;
pub use self::quarantine::{HANDLE_PREFIX, READER_TOOL};
pub use self::questions::{Answer, Answered, Question, QuestionState, Queued};
pub use self::record::{Event, Outcome, Record, RefusedCall};
pub use self::reports::Report;
pub use self::resent::ToolResult;
pub use self::review::Passage;
pub use self::reviews::{Review, Reviewed};
pub use self::room::Room;
pub use self::rules::SourceFile;
pub use self::scanner::configured_scanner;
pub use self::tools::{CalledTool, KnownTool};
pub use self::verdict::{Capability, Permit, Refusal, Verdict};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
