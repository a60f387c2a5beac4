//! Decides tool calls from provenance, effect and policy.
