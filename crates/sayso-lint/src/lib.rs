//! Finds text that lands in the wrong role.
