"""LangGraph, guarded. A call that needs approval is an interrupt, which any process may resume later."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolCall, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from ._conversation import Conversation
from ._decorator import raise_if_withheld
from ._guard import Guard
from ._native import SaysoError
from ._verdicts import Question

__all__ = ["GuardedToolNode"]

Result = ToolMessage | Command[Any]

# A graph that runs inside a tool gets its "human" messages from a model, and belongs to the outer conversation.
_outer: ContextVar[Conversation | None] = ContextVar("sayso_outer_conversation", default=None)


class GuardedToolNode(ToolNode):
    """A `ToolNode` whose calls pass the Guard. The thread's id names the conversation.

    No call of a turn runs until all of its questions are answered, so resuming never repeats one.
    """

    def __init__(self, guard: Guard, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> None:
        self._calls = GuardedCalls(guard, options.get("messages_key", "messages"))
        super().__init__(tools, wrap_tool_call=self._calls.run, awrap_tool_call=self._calls.arun, **options)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        self._ask(input, ensure_config(config))
        return super().invoke(input, config, **options)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        await asyncio.to_thread(self._ask, input, ensure_config(config))
        return await super().ainvoke(input, config, **options)

    def _ask(self, input: Any, config: RunnableConfig) -> None:
        calls, _ = self._parse_input(input)
        known = [(call, self.tools_by_name.get(call["name"])) for call in calls]
        self._calls.ask(known, self._extract_state(input, config), config)


@dataclasses.dataclass
class GuardedCalls:
    """What the node and LangChain's middleware share."""

    guard: Guard
    messages_key: str = "messages"

    def ask(self, calls: Sequence[tuple[ToolCall, BaseTool | None]], state: Any, config: RunnableConfig) -> None:
        """Interrupts the graph until no call waits for an answer."""
        chat = self._conversation(state, config)
        if _outer.get() is None:
            chat._call("follow", turns=[_turn(each) for each in self._messages(state) if _is_the_users(each)])
        for _, tool in calls:
            if tool:
                chat.declare([convert_to_openai_function(tool)])

        def waiting() -> list[Question]:
            verdicts = [chat._check(call["id"], call["name"], call["args"]) for call, tool in calls if tool]
            return [question for verdict in verdicts if (question := verdict.question_for_user)]

        while questions := waiting():
            answers = interrupt({"sayso": [dataclasses.asdict(question) for question in questions]})
            for question in questions:
                answer = answers.get(question.call_id) if isinstance(answers, Mapping) else answers
                if answer not in (None, "check"):
                    chat._confirm(question, answer, "langgraph")

    def run(self, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Result]) -> Result:
        chat, refusal = self._admit(request)
        if refusal:
            return refusal
        with _running(chat, request):
            result = execute(request)
        return self._observe(chat, request, result)

    async def arun(self, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[Result]]) -> Result:
        chat, refusal = await asyncio.to_thread(self._admit, request)
        if refusal:
            return refusal
        with _running(chat, request):
            result = await execute(request)
        return await asyncio.to_thread(self._observe, chat, request, result)

    def _messages(self, state: Any) -> list[BaseMessage]:
        if isinstance(state, list):
            return [message for message in state if isinstance(message, BaseMessage)]
        key = self.messages_key
        return convert_to_messages(state.get(key, []) if isinstance(state, Mapping) else getattr(state, key, []))

    def _messages_of(self, command: Command[Any]) -> list[BaseMessage]:
        """The messages that a command adds, as objects that stay in it when they are edited."""
        update = command.update
        if isinstance(update, dict) and self.messages_key in update:
            update[self.messages_key] = self._messages(update)
        elif isinstance(update, list):
            update[:] = convert_to_messages(update)
        return self._messages(update)

    def _conversation(self, state: Any, config: RunnableConfig) -> Conversation:
        if outer := _outer.get():
            return outer
        thread = config.get("configurable", {}).get("thread_id")
        if thread is None:
            thread = next((each.id for each in self._messages(state) if isinstance(each, HumanMessage)), None)
        if thread is None:
            raise SaysoError("sayso needs a `thread_id` in the config to tell conversations apart")
        return self.guard.conversation(str(thread))

    def _admit(self, request: ToolCallRequest) -> tuple[Conversation, ToolMessage | None]:
        chat, call = self._conversation(request.state, request.runtime.config), request.tool_call
        verdict = chat.authorize(call["name"], call["args"], call_id=call["id"])
        if verdict:
            return chat, None
        return chat, ToolMessage(str(verdict.message), name=call["name"], tool_call_id=call["id"], status="error")

    def _observe(self, chat: Conversation, request: ToolCallRequest, result: Result) -> Result:
        call_id = str(request.tool_call["id"])
        for each in result if isinstance(result, list) else [result]:
            for message in [each] if isinstance(each, ToolMessage) else self._messages_of(each):
                if not isinstance(message, ToolMessage) or message.tool_call_id != call_id:
                    continue
                if message.status == "error" and isinstance(message.content, str):
                    message.content = chat.fail(call_id, message.content)
                else:
                    message.content = chat.observe(call_id, message.content)
        return result


@contextlib.contextmanager
def _running(chat: Conversation, request: ToolCallRequest) -> Iterator[None]:
    token = _outer.set(chat)
    try:
        yield
    except GraphBubbleUp:
        raise
    except Exception as error:
        raise_if_withheld(error, chat.fail(str(request.tool_call["id"]), error))
        raise
    finally:
        _outer.reset(token)


def _is_the_users(message: BaseMessage) -> bool:
    """Graphs also use human messages for what another agent said (named) and for summaries (with a source)."""
    return isinstance(message, HumanMessage) and not message.name and "lc_source" not in message.additional_kwargs


def _turn(message: BaseMessage) -> dict[str, str | None]:
    return {"id": message.id, "text": message.text}
