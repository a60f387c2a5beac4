use crate::Provider;

/// Why blocks cannot be made or sent. No message quotes a block's text.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// Text of less than high trust was headed for the system or developer message.
    #[error(
        "only trusted text may go in a system or developer message; give the other text a block of its own \
         (a user block, a tool result or a document)"
    )]
    UntrustedInstruction,
    /// Tool data has neither a call id nor a document's label.
    #[error("tool data needs the id of the call that produced it; text that no call produced is a document")]
    MissingCallId,
    /// The model's own text was headed for a user message.
    #[error("agent_internal text cannot be sent as the user; keep it in an agent_internal block")]
    InternalAsUser,
    /// The model's own text was joined with other text.
    #[error("agent_internal text cannot be joined with other text; keep each in a block of its own")]
    InternalJoined,
    /// Tool data or an instruction was headed for a user block.
    #[error("a user block holds only what the user said; add the other text as a tool result or a document")]
    NotTheUsers,
    /// A block claims more trust than its origin has.
    #[error("a block's trust can be lowered, never raised above that of its origin")]
    TrustRaised,
    /// A field that this kind of block does not have.
    #[error("this kind of block cannot have {0}")]
    Misplaced(&'static str),
    /// A stored block from a later release.
    #[error("this block was stored in format {0}, which a later release of sayso reads")]
    LaterFormat(u32),
    /// A result whose call is not in the model's turn before it, or was answered already.
    #[error("the result for {0:?} answers no open call; put the model's reply before its results, one for each call")]
    UnknownCall(String),
    /// A call with no result, which every provider rejects.
    #[error("the call {0:?} has no result; add one for every call, even a refused one")]
    UnansweredCall(String),
    /// Something that the provider's format cannot carry in the right role.
    #[error("{provider} cannot carry {what}")]
    Unsupported {
        /// The format in use.
        provider: Provider,
        /// What it cannot carry.
        what: &'static str,
    },
    /// A value that is not the provider's reply.
    #[error("this is not a reply from {provider}: {why}")]
    NotAReply {
        /// The format that was expected.
        provider: Provider,
        /// What is wrong with it.
        why: String,
    },
    /// A name that is no provider's.
    #[error("unknown provider {0:?}; use anthropic, openai-chat, openai-responses or gemini")]
    UnknownProvider(String),
    /// The operating system gave no random bytes.
    #[error("no random bytes: {0}")]
    Random(getrandom::Error),
}
