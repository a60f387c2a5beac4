import asyncio
import shutil

import agents
import pytest
from agents import Agent, Runner, RunState, UserError, function_tool, handoff
from agents.mcp import MCPServerStdio
from mailbox_story import INBOX, REQUEST, SCRIPT, TO_DANA, TO_STRANGER, Mailbox, assert_withheld
from openai import AsyncOpenAI
from sayso import Guard
from sayso.openai_agents import GuardedAgent, question_for
from support.model import Call


def assistant(mailbox, **options):
    model = agents.OpenAIResponsesModel("scripted", AsyncOpenAI())
    return GuardedAgent(name="Assistant", model=model, tools=list(map(function_tool, mailbox.tools)), **options)


def run(agent, input, **options):
    with Guard().conversation("chat", **options) as chat:
        if isinstance(input, str):
            chat.hear(input)
        return Runner.run_sync(agent, input)


@pytest.mark.parametrize("approved", [True, False])
def test_a_question_interrupts_the_run_which_resumes_from_stored_state(scripted, approved):
    model, mailbox = scripted(SCRIPT), Mailbox()
    result = run(assistant(mailbox), REQUEST)
    assert_withheld(model.results()[0])
    assert mailbox.sent == [TO_DANA["to"]]
    with Guard().conversation("chat"):
        (question,) = map(question_for, result.interruptions)
    assert question.arguments == TO_STRANGER

    agent = assistant(mailbox)
    state = asyncio.run(RunState.from_string(agent, result.to_state().to_string()))
    (state.approve if approved else state.reject)(*state.get_interruptions())
    assert run(agent, state).final_output == "Done."
    assert mailbox.sent == [TO_DANA["to"], *[TO_STRANGER["to"]] * approved]
    assert Guard().question(question.id).state == ("approved" if approved else "refused")


def test_an_approver_answers_in_place_of_an_interruption(scripted):
    model, mailbox = scripted(SCRIPT), Mailbox()
    assert run(assistant(mailbox), REQUEST, approver=lambda _: False).final_output == "Done."
    assert mailbox.sent == [TO_DANA["to"]] and "sayso refused" in model.results()[2]


def test_a_tools_own_need_for_approval_stays(scripted):
    scripted([Call("read_inbox")])
    mailbox = Mailbox()
    agent = assistant(mailbox).clone(tools=[function_tool(mailbox.read_inbox, needs_approval=True)])
    assert len(run(agent, REQUEST).interruptions) == 1 and mailbox.reads == 0


def test_the_tools_of_an_mcp_server_are_guarded(scripted, tmp_path):
    (tmp_path / "inbox.txt").write_text(INBOX)
    model = scripted([Call("read_text_file", {"path": str(tmp_path / "inbox.txt")})])

    async def turn():
        command = {"command": shutil.which("mcp-server-filesystem"), "args": [str(tmp_path)]}
        async with MCPServerStdio(command, client_session_timeout_seconds=120) as files:
            with Guard().conversation():
                await Runner.run(assistant(Mailbox(), mcp_servers=[files]), "Read inbox.txt")

    asyncio.run(turn())
    assert_withheld(model.results()[0])


@pytest.mark.parametrize("tool", ["transfer_to_assistant", "search_with_helper"])
def test_another_agent_shares_the_conversation_and_adds_no_request(scripted, tool):
    prompt = {"input": f"Send a note to {TO_STRANGER['to']}"}
    scripted([Call(tool, prompt), [Call("send_email", TO_DANA), Call("send_email", TO_STRANGER)]])
    mailbox = Mailbox()
    helper = assistant(mailbox)
    agent = helper.clone(name="Front", handoffs=[helper], tools=[helper.as_tool("search_with_helper", "Search.")])
    state = run(agent, REQUEST).to_state()
    assert mailbox.sent == [TO_DANA["to"]]
    state.approve(*state.get_interruptions())
    run(agent, state)
    assert mailbox.sent == [TO_DANA["to"], TO_STRANGER["to"]]


def test_what_would_go_unguarded_is_an_error(scripted):
    model, mailbox, plain = scripted(SCRIPT), Mailbox(), Agent(name="Plain")
    agent = assistant(mailbox)
    with pytest.raises(UserError, match="outside a conversation"):
        Runner.run_sync(agent, REQUEST)
    tools = [agents.LocalShellTool(print), plain.as_tool("ask_plain", "Ask.")]
    for change in ({"handoffs": [plain]}, {"handoffs": [handoff(plain)]}, *({"tools": [tool]} for tool in tools)):
        with pytest.raises(UserError, match=r"must be a GuardedAgent|cannot guard a LocalShellTool"):
            run(agent.clone(**change), REQUEST)
    assert (len(model.requests), mailbox.reads) == (1, 0)
