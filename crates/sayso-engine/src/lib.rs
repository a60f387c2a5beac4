//! The Guard over JSON lines.
