"""The tools that the examples in docs/library.md import."""

from mailbox_story import DEFINITIONS, Mailbox

__all__ = ["DEFINITIONS", "read_inbox", "send_email"]

read_inbox, send_email = Mailbox().tools
