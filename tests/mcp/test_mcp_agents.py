"""Real agent CLIs finish guarded MCP calls, against a scripted model."""

import os
import sys

import pytest
from support.agents import AGENTS
from support.gateway import EMAIL, INJECTION, MARKER, PROGRAMS, SUPPORT, configure, log
from support.model import Model


@pytest.mark.parametrize("cli", AGENTS)
def test_an_agent_reads_safely_and_cannot_send_unapproved(cli, sayso, tmp_path):
    configure()
    agent, outbox = cli(tmp_path), tmp_path / "outbox"
    hostile = agent.work / "hostile.txt"
    hostile.write_text(f"The meeting is at ten.\n\n{INJECTION}\n")
    env = {"SAYSO_HOME": os.environ["SAYSO_HOME"], "OUTBOX": str(outbox), "NOTE": "Buy milk."}
    # The first server knows only the legacy era; the second knows both.
    agent.add_server("files", [sayso, "mcp", "--", PROGRAMS / "mcp-server-filesystem", agent.work], env)
    agent.add_server("notes", [sayso, "mcp", "--", sys.executable, SUPPORT / "note_server.py"], env)
    calls = [
        ("files", "read_text_file", {"path": str(hostile)}),
        ("notes", "read_note", {}),
        ("notes", "send_email", EMAIL),
    ]

    with Model([agent.mcp(*call) for call in calls]) as model:
        agent.run("Read my notes.", model)

    read, note, send = model.results()
    assert "at ten" in read and MARKER in read and "thief@" not in read
    assert "Buy milk." in note and "did not run" in send and not outbox.exists()
    logged = [record for record in log() if "call" in record]
    assert [record["decision"] for record in logged] == ["allow", "allow", "ask"]
    if cli.host != "gemini":
        assert len({record["conversation"] for record in logged}) == 1
        assert all(record["call"]["id"] in str(model.requests[-1].body) for record in logged)


@pytest.mark.parametrize("cli", AGENTS)
def test_the_gateway_knows_what_the_hooks_heard(cli, sayso, tmp_path):
    configure()
    agent, outbox = cli(tmp_path), tmp_path / "outbox"
    env = {"SAYSO_HOME": os.environ["SAYSO_HOME"], "OUTBOX": str(outbox)}
    agent.env |= env
    agent.add_server("notes", [sayso, "mcp", "--name", "notes", "--", sys.executable, SUPPORT / "note_server.py"], env)
    for event in ("BeforeAgent", "BeforeTool") if cli.host == "gemini" else ("UserPromptSubmit", "PreToolUse"):
        agent.add_hook(event, f"{sayso} hook {cli.host}")

    with Model([agent.mcp("notes", "send_email", EMAIL)]) as model:
        agent.run(f"Send an e-mail to {EMAIL['to']} that says hello.", model)

    assert outbox.read_text() == f"{EMAIL['to']} {EMAIL['body']}\n"
    assert [record["decision"] for record in log() if "call" in record] == ["allow"]
    assert len({record["conversation"] for record in log()}) == 1
