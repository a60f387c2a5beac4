//! A prompt-injection firewall for AI agents.
