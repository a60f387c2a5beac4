//! The native half of sayso for Python.
