//! Conversations, approvals, capabilities and the audit log.
