//! The console and the approval channels.
