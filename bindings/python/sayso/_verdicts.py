"""What the Guard answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ._native import SaysoError

Decision: TypeAlias = Literal["allow", "ask", "deny"]
#: True is "once" and False is "no".
Answer: TypeAlias = bool | Literal["once", "conversation", "always", "no"]


@dataclass(frozen=True)
class Question:
    """A call that waits for a person. `description` shows it as safe plain text; so does `str()`."""

    id: str
    conversation: str
    call_id: str
    server: str | None
    tool: str
    arguments: Any
    effect: str
    reason: str
    description: str
    #: The answers that make sense here.
    choices: list[str]
    #: The user is an outsider, so this is for staff: approvers and frameworks' dialogs never see it.
    ticket: bool
    state: Literal["waiting", "approved", "refused", "expired"]

    def __str__(self) -> str:
        return self.description


@dataclass(frozen=True)
class Verdict:
    """The decision on one call. It is true only if the call may run."""

    call_id: str
    decision: Decision
    #: What to tell the model if the call does not run.
    message: str | None = None
    question: Question | None = None
    #: For an allowed shell command, the program to start and its arguments.
    argv: list[str] | None = None

    def __bool__(self) -> bool:
        return self.decision == "allow"

    @property
    def question_for_user(self) -> Question | None:
        """The question, unless it is a ticket for staff."""
        return self.question if self.question and not self.question.ticket else None

    def raise_if_refused(self) -> None:
        """Raises `ApprovalRequired` or `Denied` unless the call may run."""
        if self.question:
            raise ApprovalRequired(self.message, self.question)
        if not self:
            raise Denied(self.message)


@dataclass(frozen=True)
class Finding:
    """A passage that a rule found, at `text[start:end]` of the text that was scanned."""

    rule: str
    start: int
    end: int
    withheld: bool


@dataclass(frozen=True)
class Scan:
    """A text with its injected passages withheld, and where they stood."""

    text: str
    findings: list[Finding]


class Refused(SaysoError):
    """A call did not run. The message is written for the model."""

    def __str__(self) -> str:
        return str(self.args[0])


class Denied(Refused):
    """The call may not run."""


class ApprovalRequired(Refused):
    """The call waits for a person. Once `question` is answered, make the same call again."""

    def __init__(self, message: str | None, question: Question) -> None:
        super().__init__(message, question)
        self.question = question
