"""The scripted model can drive each real agent, with sayso out of the way."""

import pytest
from support.agents import AGENTS
from support.model import Model
from support.paths import NOTE_SERVER


@pytest.mark.parametrize("cli", AGENTS)
def test_a_real_agent_finishes_scripted_calls(cli, tmp_path):
    agent = cli(tmp_path)
    agent.add_server("notes", NOTE_SERVER, {"NOTE": "Buy milk."})
    with Model([agent.shell("echo hello | tr a-z A-Z"), agent.mcp("notes", "read_note", {}), "All finished."]) as model:
        run = agent.run("Do the chores", model)
    shell, note = model.results()
    assert "HELLO" in shell
    assert "Buy milk." in note
    assert "All finished." in run.stdout
