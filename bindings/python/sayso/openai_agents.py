"""The OpenAI Agents SDK, guarded. A call that needs approval is one of the run's `interruptions`."""

from __future__ import annotations

import asyncio
import copy
import inspect
import json
from typing import Any, TypeVar

import agents
from agents import Agent, FunctionTool, RunContextWrapper, Tool, UserError
from agents.tool_context import ToolContext

from ._conversation import Conversation, _entered, current_conversation
from ._decorator import raise_if_withheld
from ._verdicts import Question

__all__ = ["GuardedAgent", "question_for"]

Context = TypeVar("Context")

_APPROVER = "openai-agents"
# The provider runs these out of the Guard's sight, but they hold none of the user's credentials.
_HOSTED = (
    agents.WebSearchTool,
    agents.FileSearchTool,
    agents.CodeInterpreterTool,
    agents.ImageGenerationTool,
    agents.ToolSearchTool,
)


class GuardedAgent(Agent[Context]):
    """An `Agent` whose function and MCP tools pass the Guard. Run it inside `with guard.conversation(...)`."""

    async def get_all_tools(self, run_context: RunContextWrapper[Context]) -> list[Tool]:
        for handoff in self.handoffs:
            _require_guarded(handoff if isinstance(handoff, Agent) else handoff._agent_ref and handoff._agent_ref())
        # The SDK also lists tools to load a stored run, which needs no conversation.
        if entered := _entered.get():
            await asyncio.to_thread(_record_rejections, entered[-1], run_context)
        return [_guard(tool) for tool in await super().get_all_tools(run_context)]


def question_for(interruption: agents.ToolApprovalItem) -> Question | None:
    """The Guard's question behind an interruption of the current conversation, to show to the user."""
    return next((each for each in current_conversation().waiting() if each.call_id == interruption.call_id), None)


def _require_guarded(agent: Any) -> None:
    if agent is not None and not isinstance(agent, GuardedAgent):
        raise UserError(f"a GuardedAgent passes work to {agent.name}, which must be a GuardedAgent too")


def _record_rejections(chat: Conversation, run: RunContextWrapper[Any]) -> None:
    """The SDK never invokes a rejected tool, so the audit log would otherwise not hear the answer."""
    for question in chat.waiting():
        if run.is_tool_approved(question.tool, question.call_id) is False:
            chat._confirm(question, False, _APPROVER)


def _guard(tool: Tool) -> Tool:
    if isinstance(tool, _HOSTED):
        return tool
    if not isinstance(tool, FunctionTool):
        raise UserError(f"sayso cannot guard a {type(tool).__name__}; offer it as a function tool or an MCP server")
    _require_guarded(tool._agent_instance)
    definition = {"name": tool.name, "description": tool.description, "inputSchema": tool.params_json_schema}

    async def begin() -> Conversation:
        chat = current_conversation()
        await asyncio.to_thread(chat._declare_once, {**definition, "annotations": tool.mcp_annotations})
        return chat

    async def needs_approval(run: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        chat = await begin()
        verdict = await asyncio.to_thread(chat._check, call_id, tool.name, arguments)
        if verdict.question_for_user and not chat.approver:
            return True
        own = tool.needs_approval(run, arguments, call_id) if callable(tool.needs_approval) else tool.needs_approval
        return bool(await own if inspect.isawaitable(own) else own)

    async def invoke(run: ToolContext[Any], raw: str) -> Any:
        chat, call_id = await begin(), run.tool_call_id
        try:
            arguments = json.loads(raw or "{}")
        except ValueError:
            return "The arguments were not JSON."
        if run.is_tool_approved(tool.name, call_id):
            verdict = await asyncio.to_thread(chat._check, call_id, tool.name, arguments)
            if verdict.question:
                await asyncio.to_thread(chat._confirm, verdict.question, True, _APPROVER)
        if not (verdict := await chat.aauthorize(tool.name, arguments, call_id=call_id)):
            return verdict.message
        try:
            # What was judged, not `raw`, in which another parser might read a repeated key differently.
            result = await tool.on_invoke_tool(run, json.dumps(arguments))
        except Exception as error:
            raise_if_withheld(error, await chat.afail(call_id, error))
            raise
        return await chat.aobserve(call_id, result)

    guarded = copy.copy(tool)
    guarded.on_invoke_tool, guarded.needs_approval = invoke, needs_approval
    return guarded
