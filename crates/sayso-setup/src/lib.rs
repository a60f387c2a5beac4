//! Puts sayso in front of installed agents.
