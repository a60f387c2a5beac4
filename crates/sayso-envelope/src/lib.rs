//! Keeps each text of a prompt in its own role.
