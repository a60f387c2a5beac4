"""The Guard: one for a process, shared by its threads and conversations."""

from __future__ import annotations

import asyncio
import inspect
import json
import uuid
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, TypeVar

from . import _native
from ._conversation import Approver, Conversation, Planner
from ._envelope import Block, block_data
from ._functions import definition
from ._json import dump
from ._verdicts import Answer, Decision, Finding, Question, Scan

Tool = TypeVar("Tool")


class Guard:
    """Scans text, decides calls, and keeps questions and the audit log.

    `home` defaults to `SAYSO_HOME` or the platform's folder. `config` has the keys of `sayso.toml`, and stands in
    for that file. `planner` is a function from a system text and a user text to a model's answer. Every call into the
    Guard releases the GIL; a method whose name begins with `a` is the same method for asyncio.
    """

    def __init__(
        self,
        home: str | PathLike[str] | None = None,
        *,
        config: Mapping[str, Any] | None = None,
        planner: Planner | None = None,
    ) -> None:
        if planner is not None and (not callable(planner) or inspect.iscoroutinefunction(planner)):
            raise TypeError("the planner is a plain function; async calls run it in a thread")
        self.planner = planner
        self._native = _native.Guard(home, None if config is None else dump(config))

    def _call(self, operation: str, **fields: object) -> Any:
        return json.loads(self._native.call(dump({operation: fields})))

    def conversation(self, id: str | None = None, *, approver: Approver | None = None) -> Conversation:
        """The conversation called `id`, in any process that shares `home`; or a new one."""
        if not isinstance(id, str | None):
            raise TypeError(f"a conversation's id is a str, not {type(id).__name__}")
        return Conversation(self, uuid.uuid4().hex if id is None else id, approver)

    def scan(self, text: str) -> Scan:
        """Finds injections in `text`, and logs nothing."""
        scan = self._call("scan", text=text)
        return Scan(scan["text"], [Finding(**finding) for finding in scan["findings"]])

    def scope_tools(self, blocks: Iterable[Block], tools: Iterable[Tool]) -> list[Tool]:
        """The tools that a step may hold: all of them, or if `blocks` has untrusted text, those that only read.

        A tool is a function, or a definition in MCP's or any provider's form.
        """
        tools = list(tools)
        kept = self._call("scope", blocks=block_data(blocks), tools=list(map(definition, tools)))
        return [tools[index] for index in kept]

    def reader_tool(self) -> dict[str, Any] | None:
        """The MCP definition of `sayso_read`, to offer the model, if a reader and quarantine are configured."""
        tool: dict[str, Any] | None = self._call("reader_tool")
        return tool

    def waiting(self) -> list[Question]:
        """The questions that nobody has answered."""
        return [Question(**question) for question in self._call("waiting")]

    def question(self, id: str) -> Question | None:
        """A question as it stands now."""
        question = self._call("question", id=id)
        return Question(**question) if question else None

    def answer(self, question: Question | str, answer: Answer, *, by: str = "application") -> Question:
        """Records a person's answer, under the name `by`. The first answer stands."""
        id = question if isinstance(question, str) else question.id
        return Question(**self._call("answer", id=id, answer=answer, by=by))

    def log(
        self,
        *,
        conversation: str | None = None,
        tool: str | None = None,
        decision: Decision | None = None,
        limit: int | None = None,
    ) -> list[dict[str, Any]]:
        """Records of the audit log, oldest first, as `sayso log --json` gives them."""
        return list(self._call("log", conversation=conversation, tool=tool, decision=decision, limit=limit))

    async def ascan(self, text: str) -> Scan:
        return await asyncio.to_thread(self.scan, text)

    async def awaiting(self) -> list[Question]:
        return await asyncio.to_thread(self.waiting)

    async def aanswer(self, question: Question | str, answer: Answer, *, by: str = "application") -> Question:
        return await asyncio.to_thread(self.answer, question, answer, by=by)

    async def alog(
        self,
        *,
        conversation: str | None = None,
        tool: str | None = None,
        decision: Decision | None = None,
        limit: int | None = None,
    ) -> list[dict[str, Any]]:
        return await asyncio.to_thread(self.log, conversation=conversation, tool=tool, decision=decision, limit=limit)
