//! The native half of sayso for Node.js.
