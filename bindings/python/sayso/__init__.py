"""A prompt-injection firewall for AI agents.

`Block` and `normalize` keep each text of a prompt in its own role. `Guard` decides each tool call.
"""

from ._conversation import Approver, Conversation, Planner, current_conversation
from ._decorator import guarded
from ._envelope import (
    Block,
    Fenced,
    Image,
    Origin,
    Provider,
    ToolUse,
    Trust,
    build_trusted_instruction,
    normalize,
    wrap_untrusted,
    wrap_user_query,
)
from ._guard import Guard
from ._native import EnvelopeError, SaysoError, __version__
from ._verdicts import Answer, ApprovalRequired, Decision, Denied, Finding, Question, Refused, Scan, Verdict

__all__ = [
    "Answer",
    "ApprovalRequired",
    "Approver",
    "Block",
    "Conversation",
    "Decision",
    "Denied",
    "EnvelopeError",
    "Fenced",
    "Finding",
    "Guard",
    "Image",
    "Origin",
    "Planner",
    "Provider",
    "Question",
    "Refused",
    "SaysoError",
    "Scan",
    "ToolUse",
    "Trust",
    "Verdict",
    "__version__",
    "build_trusted_instruction",
    "current_conversation",
    "guarded",
    "normalize",
    "wrap_untrusted",
    "wrap_user_query",
]
