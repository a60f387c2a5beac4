//! Finds prompt injections in text.
