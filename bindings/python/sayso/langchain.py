"""LangChain's `create_agent`, guarded. Interrupts are those of `sayso.langgraph`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from langchain.agents.middleware import AgentMiddleware
from langgraph.prebuilt.tool_node import ToolCallRequest

from ._guard import Guard
from .langgraph import GuardedCalls, Result

__all__ = ["GuardMiddleware"]


class GuardMiddleware(AgentMiddleware):
    """Passes every tool call through the Guard. List it last, so that it sees a call as the tool will."""

    def __init__(self, guard: Guard) -> None:
        self._calls = GuardedCalls(guard)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]) -> Result:
        self._ask(request)
        return self._calls.run(request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        await asyncio.to_thread(self._ask, request)
        return await self._calls.arun(request, handler)

    def _ask(self, request: ToolCallRequest) -> None:
        self._calls.ask([(request.tool_call, request.tool)], request.state, request.runtime.config)
