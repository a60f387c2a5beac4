"""One conversation with the Guard: what the user said, which calls may run, what tools returned."""

from __future__ import annotations

import asyncio
import inspect
import json
import os
import shutil
import sysconfig
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

from ._envelope import Block, Image, ToolUse
from ._functions import definition, name_of
from ._json import dump, dump_result
from ._native import SaysoError
from ._verdicts import Answer, ApprovalRequired, Question, Verdict

if TYPE_CHECKING:
    from typing import Self

    from ._guard import Guard

#: Puts a question to a person, and gives the answer, or None to leave it waiting.
Approver: TypeAlias = Callable[[Question], Answer | None | Awaitable[Answer | None]]
#: Gives a model's answer to a system text and a user text. If it raises, the user is asked.
Planner: TypeAlias = Callable[[str, str], str]
Tools: TypeAlias = Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]]
#: A request to the native half, or its reply.
Fields: TypeAlias = dict[str, Any]

_HANDLE_PREFIX = "$sayso_"

_entered: ContextVar[tuple[Conversation, ...]] = ContextVar("sayso_conversations", default=())


def current_conversation() -> Conversation:
    """The conversation of the innermost `with` block."""
    if entered := _entered.get():
        return entered[-1]
    raise SaysoError("a guarded tool was called outside a conversation; call it inside `with guard.conversation():`")


class Conversation:
    """Made by `Guard.conversation`. Inside `with`, it decides the calls of `guarded` functions.

    Leaving the block does not end it, so that a later turn or an approved call can go on.
    """

    def __init__(self, guard: Guard, id: str, approver: Approver | None) -> None:
        self.guard = guard
        self.id = id
        self.approver = approver
        self._native = guard._native
        self._folder: str | os.PathLike[str] = "."
        self._declared: dict[str, object] = {}

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _entered.set(_entered.get()[:-1])

    def _call(self, operation: str, text: str = "", /, **fields: object) -> Any:
        reply = self._native.converse(self.id, dump({operation: fields}), text)
        return None if reply == "null" else json.loads(reply)

    def hear(self, turn: str | Block) -> Block:
        """Tells the Guard of a turn, and gives the block to send. Plain text is the user's own words.

        A document comes back with its injected passages withheld. Only a user block can ask for anything.
        """
        block = turn if isinstance(turn, Block) else Block.user(turn)
        return Block._checked(self._call("hear", block=block._data))

    def declare(self, tools: Iterable[object], *, server: str | None = None) -> None:
        """Describes tools, as functions or as definitions in MCP's or any provider's form."""
        if isinstance(tools, Mapping):
            raise TypeError("declare takes a list of tools")
        self._call("declare", tools=list(map(definition, tools)), server=server)

    def context(self, facts: Mapping[str, object]) -> None:
        """States facts that the application has authenticated, such as which customer this is."""
        self._call("context", facts=facts)

    def grant(
        self,
        tool: str,
        arguments: Mapping[str, object],
        *,
        server: str | None = None,
        uses: int | None = None,
        lifetime: str | None = None,
    ) -> None:
        """States that `tool` may run. Each argument has a value, a list of values or `{"at_most": number}`."""
        options = {"server": server, "uses": uses, "lifetime": lifetime}
        given = {name: value for name, value in options.items() if value is not None}
        self._call("grant", tool=tool, arguments=arguments, **given)

    def authorize(
        self, tool: str, arguments: object, *, call_id: str | None = None, server: str | None = None
    ) -> Verdict:
        """Decides a call, asking the approver if need be. An allowed call counts as made."""
        return _verdict(self._with_approver("admit", _asked(call_id, tool, arguments, server)))

    def work_in(self, folder: str | os.PathLike[str]) -> None:
        """Names the project in which shell commands will run. Call it before the first turn."""
        self._call("work_in", folder=os.fspath(folder))
        self._folder = folder

    def authorize_shell(
        self, command: str, *, folder: str | os.PathLike[str] | None = None, call_id: str | None = None
    ) -> Verdict:
        """Decides a shell command. Start an allowed one's `argv` in `folder`: it runs confined where that holds."""
        program = shutil.which("sayso", path=sysconfig.get_path("scripts")) or shutil.which("sayso") or "sayso"
        shell = {"folder": os.fspath(folder or self._folder), "program": program}
        return _verdict(self._with_approver("admit", _asked(call_id, "Bash", {"command": command}) | {"shell": shell}))

    def observe(self, call_id: str, result: Any) -> Any:
        """Gives a call's result back for the model: the same object if it is clean, else with passages withheld."""
        result, text, is_json = _observation(result)
        if self._native.observe_at_once(self.id, call_id, text, is_json):
            return result
        return self._observe(call_id, result, text, is_json)

    def fail(self, call_id: str, error: object) -> str:
        """Records that an allowed call failed, and gives the error's text as the model may see it."""
        text = str(error)
        return self._call("fail", text, call_id=call_id) or text

    def fill(self, call_id: str, arguments: Any) -> Any:
        """Gives a call's arguments with each handle's text in its place. Authorize and run the call with these."""
        return self._call("fill", call_id=call_id, arguments=arguments) if _has_handle(arguments) else arguments

    def fill_answer(self, answer: str) -> str:
        """Gives the model's answer with its handles filled in, for the user. Keep the original in the history."""
        return str(self._call("fill_answer", answer))

    def defuse(self, answer: str) -> str:
        """Gives the model's answer, for the user, with each link and image made inert that could carry data out."""
        return str(self._call("defuse", answer))

    def read(self, arguments: object) -> Any:
        """Runs a call of `Guard.reader_tool`, and gives the reader's answer with handles for its strings."""
        return self._call("read", arguments=arguments)

    def run(self, call: ToolUse, tools: Tools) -> Block:
        """Decides a call of one of `tools`, makes it, and gives its result. A refusal or a failure is a result too.

        Raises `ApprovalRequired` if the call waits for an answer; run it again afterwards.
        """
        function = self._find(call, tools)
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"{call.name} is async; use `await conversation.arun(...)`")
        invoke = _started(call, function, self._with_approver("start", _to_start(call, function)))
        if isinstance(invoke, Block):
            return invoke
        try:
            result = invoke()
        except Exception as error:  # noqa: BLE001 - the model is told, and may try another way
            return self._failure(call, error)
        return self._result(call, result)

    def waiting(self) -> list[Question]:
        """This conversation's unanswered questions."""
        return [question for question in self.guard.waiting() if question.conversation == self.id]

    def confirmation(self, *, shown_last: bool = False, results: Iterable[object] = ()) -> str | None:
        """sayso's own text to end the turn with, if calls of this turn wait for the user. Keep it from the model.

        The user's next turn answers it: with a plain yes if you promise that it is `shown_last`, and else with a code.
        Where `results` list the record that a lone call names, it offers the same for the other records too.
        """
        text: str | None = self._call("confirmation", shown_last=shown_last, results=list(results))
        return text

    def confirmed(self) -> list[Question]:
        """The calls that the user's last turn confirmed, and that have not run. Make each again."""
        return [Question(**question) for question in self._call("confirmed")]

    def end(self) -> None:
        """Ends the conversation, and with it the permissions given for it."""
        self._call("end")
        self._declared.clear()

    async def ahear(self, turn: str | Block) -> Block:
        return await asyncio.to_thread(self.hear, turn)

    async def aauthorize(
        self, tool: str, arguments: object, *, call_id: str | None = None, server: str | None = None
    ) -> Verdict:
        return _verdict(await self._awith_approver("admit", _asked(call_id, tool, arguments, server)))

    async def aobserve(self, call_id: str, result: Any) -> Any:
        if isinstance(result, Iterator):
            return await asyncio.to_thread(self.observe, call_id, result)
        result, text, is_json = _observation(result)
        if self._native.observe_at_once(self.id, call_id, text, is_json):
            return result
        return await asyncio.to_thread(self._observe, call_id, result, text, is_json)

    async def afail(self, call_id: str, error: object) -> str:
        return await asyncio.to_thread(self.fail, call_id, error)

    async def arun(self, call: ToolUse, tools: Tools) -> Block:
        function = await asyncio.to_thread(self._find, call, tools)
        invoke = _started(call, function, await self._awith_approver("start", _to_start(call, function)))
        if isinstance(invoke, Block):
            return invoke
        try:
            result = await asyncio.to_thread(invoke)
            if inspect.isawaitable(result):
                result = await result
        except Exception as error:  # noqa: BLE001 - the model is told, and may try another way
            return await asyncio.to_thread(self._failure, call, error)
        return await asyncio.to_thread(self._result, call, result)

    def _admit_at_once(self, call_id: str, tool: str, arguments: object) -> Conversation | None:
        """Admits a call with a random id, if it may run and nothing has to wait. Gives the handle for its result."""
        if (native := self._native.admit_at_once(self.id, call_id, tool, dump(arguments))) is None:
            return None
        own = Conversation(self.guard, self.id, self.approver)
        own._native = native
        return own

    def _observe(self, call_id: str, result: Any, text: str, is_json: bool) -> Any:
        edited = self._call("observe", text, call_id=call_id, json=is_json)
        if edited is None:
            return result
        return json.loads(edited) if is_json else edited

    def _check(self, call_id: str | None, tool: str, arguments: object) -> Verdict:
        """Decides a call ahead of `authorize`, for frameworks that ask for approval in an earlier phase."""
        return _verdict(self._with_planner("check", _asked(call_id, tool, arguments)))

    def _with_approver(self, operation: str, fields: Fields) -> Fields:
        reply = self._with_planner(operation, fields)
        if not (self.approver and (question := _question_for_user(reply))):
            return reply
        answer = self.approver(question)
        if inspect.isawaitable(answer):
            raise TypeError("the approver is async, so the call must be too")
        return self._with_answer(question, answer, operation, fields)

    async def _awith_approver(self, operation: str, fields: Fields) -> Fields:
        reply = await asyncio.to_thread(self._with_planner, operation, fields)
        if not (self.approver and (question := _question_for_user(reply))):
            return reply
        answer = await asyncio.to_thread(self.approver, question)
        if inspect.isawaitable(answer):
            answer = await answer
        return await asyncio.to_thread(self._with_answer, question, answer, operation, fields)

    def _with_answer(self, question: Question, answer: Answer | None, operation: str, fields: Fields) -> Fields:
        if answer is not None:
            self.guard.answer(question, answer)
        return self._with_planner(operation, fields)

    def _with_planner(self, operation: str, fields: Fields) -> Fields:
        planner = self.guard.planner
        reply: Fields = self._call(operation, **fields, may_plan=planner is not None)
        if planner is not None and "plan" in reply:
            self._plan(planner, **reply["plan"])
            reply = self._call(operation, **fields)
        return reply

    def _plan(self, planner: Planner, system: str, user: str, request: str) -> None:
        try:
            answer = planner(system, user)
            failure = None if isinstance(answer, str) else f"it returned {type(answer).__name__}, not str"
        except Exception as error:  # noqa: BLE001 - the user is asked instead
            # Its message may quote a key.
            answer, failure = "", f"it raised {type(error).__name__}"
        self._call("accept_plan", "" if failure else answer, request=request, failure=failure)

    def _confirm(self, question: Question, answer: Answer, by: str) -> None:
        """Passes on what the conversation's own user answered. It counts for nothing if that is an outsider."""
        self._call("confirm", id=question.id, answer=answer, by=by)

    def _declare_once(self, tool: Mapping[str, Any]) -> None:
        if self._declared.get(tool["name"]) != tool:
            self.declare([tool])
            self._declared[tool["name"]] = tool

    def _find(self, call: ToolUse, tools: Tools) -> Callable[..., Any] | None:
        if not isinstance(call, ToolUse):
            raise TypeError("a call is a ToolUse, such as those in `Block.reply(response, provider).tool_calls`")
        by_name = tools if isinstance(tools, Mapping) else {name_of(tool): tool for tool in tools}
        if (function := by_name.get(call.name)) is None:
            return None
        self._declare_once(definition(function, name=call.name) | {"name": call.name})
        # `run` decides the call itself, so a guarded function must not do so a second time.
        if getattr(function, "__sayso_wrapper__", None) is getattr(function, "__func__", function):
            bare: Callable[..., Any] = function.__dict__["__wrapped__"]
            return bare.__get__(function.__self__) if inspect.ismethod(function) else bare
        return function

    def _failure(self, call: ToolUse, error: Exception) -> Block:
        return Block.tool_result(call.id, self.fail(call.id, repr(error)), is_error=True)

    def _result(self, call: ToolUse, result: Any) -> Block:
        parts: Any = result if isinstance(result, list | tuple) else [result]
        images = [part for part in parts if isinstance(part, Image)]
        if images:
            rest = [part for part in parts if not isinstance(part, Image)]
            result = "\n".join(rest) if all(isinstance(part, str) for part in rest) else rest
        result = self.observe(call.id, result)
        return Block.tool_result(call.id, str(result) if isinstance(result, str) else dump_result(result), *images)


def _has_handle(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_handle, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and _HANDLE_PREFIX in value


def _observation(result: Any) -> tuple[Any, str, bool]:
    """A result that has arrived whole, its text, and whether that is JSON."""
    if isinstance(result, str):
        return result, result, False
    if isinstance(result, Awaitable | AsyncIterator):
        raise TypeError("a result that has not arrived cannot be scanned; await it in an `async def` tool")
    if isinstance(result, Iterator):
        result = list(result)
    return result, dump_result(result), True


def _asked(call_id: str | None, tool: str, arguments: object, server: str | None = None) -> Fields:
    return {"id": call_id or os.urandom(12).hex(), "tool": tool, "arguments": arguments, "server": server}


def _verdict(reply: Fields) -> Verdict:
    question = reply.pop("question", None)
    return Verdict(**reply, question=question and Question(**question))


def _question_for_user(reply: Fields) -> Question | None:
    return _verdict(dict(reply)).question_for_user if "question" in reply else None


def _to_start(call: ToolUse, function: Callable[..., Any] | None) -> Fields:
    return {"call": call, "tool_exists": function is not None}


def _started(call: ToolUse, function: Any, reply: Fields) -> Block | Callable[[], Any]:
    """The call's result if the Guard has given one, and else what makes the call."""
    if "result" in reply:
        return Block._checked(reply["result"])
    if "arguments" not in reply:
        raise ApprovalRequired(reply["message"], Question(**reply["question"]))
    arguments = call.arguments if reply["arguments"] is None else reply["arguments"]
    return lambda: function(**arguments) if isinstance(arguments, dict) else function(arguments)
