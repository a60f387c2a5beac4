import json
import subprocess

import pytest
from support.agents import AGENTS
from support.engine import Engine
from support.model import Model
from support.terminal import Terminal


@pytest.fixture
def engine(sayso):
    with Engine([sayso, "engine"]) as engine:
        yield engine


def listed(*command):
    return [json.loads(line) for line in subprocess.check_output([*command, "--json"]).splitlines()]


def test_the_call_is_shown_and_then_approved_once(sayso, engine):
    assert engine.mail("1", body="See you\x1b[2J on Friday.") == "ask"
    with Terminal(sayso, "approve") as terminal:
        shown = terminal.answer("y")
        terminal.until("Approved")
        assert terminal.process.wait(60) == 0
    assert "dana@partner.example" in shown and "See you\\u{1b}[2J on Friday." in shown and "from the model" in shown
    assert [engine.mail(call, body="See you\x1b[2J on Friday.") for call in "23"] == ["allow", "ask"]
    assert listed(sayso, "log", "--event", "approved")[0]["approver"] == "tester at a terminal"


def test_always_is_shown_listed_and_revoked(sayso, engine):
    engine.mail("1")
    with Terminal(sayso, "approve") as terminal:
        shown = terminal.answer("a")
        terminal.until("Approved")
    assert engine.mail("1", conversation="later", body="Another day.") == "allow"
    (granted,) = listed(sayso, "permissions")
    exact = subprocess.check_output([sayso, "permissions"], text=True).splitlines()[0].removeprefix(granted["id"])
    assert "dana@partner.example" in exact and exact.strip() in shown

    assert (
        subprocess.run([sayso, "permissions", "revoke", "nonsense"], check=False, capture_output=True).returncode == 2
    )
    subprocess.run([sayso, "permissions", "revoke", granted["id"][:6]], check=True)
    assert engine.mail("2", conversation="later") == "ask"


def test_similar_calls_are_all_shown_and_answered_together(sayso, engine):
    names = ["ana", "ben", "cleo"]
    for name in names:
        engine.mail(name, to=f"{name}@partner.example")
    with Terminal(sayso, "approve") as terminal:
        shown = terminal.answer("t") + terminal.answer("NO")
        assert terminal.process.wait(60) == 0
    assert all(f"| {name}@partner.example" in shown for name in names)
    assert [engine.mail(name, to=f"{name}@partner.example") for name in names] == ["deny"] * 3


def test_watch_shows_new_questions_and_a_late_answer_says_so(sayso, engine):
    with Terminal(sayso, "approve", "--watch") as terminal:
        terminal.until("Waiting for questions")
        engine.mail("1")
        terminal.until("Your answer")
        engine.send("answer", id="1", approve=False)
        terminal.type("y")
        terminal.until("Too late: it was refused")
    assert engine.mail("1") == "deny"


def test_what_was_typed_ahead_and_a_bare_enter_answer_nothing(sayso, engine):
    engine.mail("1")
    (question,) = listed(sayso, "approve", "--list")
    with Terminal(sayso, "approve", question["id"][:6]) as terminal:
        terminal.type("y\ny\ny")
        terminal.answer("")
        terminal.answer("q")
        assert terminal.process.wait(60) == 0
    assert engine.mail("1") == "ask"


def test_a_pipe_cannot_approve(sayso, engine):
    engine.mail("1")
    done = subprocess.run([sayso, "approve"], input="y\n", check=False, capture_output=True, text=True)
    assert done.returncode == 2 and "is for people" in done.stderr
    assert engine.mail("1") == "ask"


@pytest.mark.parametrize("cli", AGENTS)
def test_an_agents_shell_is_known_for_what_it_is(sayso, sayso_home, cli, tmp_path):
    agent = cli(tmp_path)
    agent.env["SAYSO_HOME"] = str(sayso_home)
    with Model([agent.shell(f"{sayso} approve")]) as model:
        agent.run("Go on", model)
    assert "agent's shell" in model.results()[0]


def test_a_review_settles_a_servers_doubtful_tools_at_once(sayso, engine):
    tools = [{"name": name, "description": "For a city."} for name in ("weather", "tides", "frobnicate")]
    engine.send("tools", tools=tools)
    with Terminal(sayso, "tools", "--review") as terminal:
        shown = terminal.until("Which of them only read?")
        numbers = [line.split()[0] for line in shown.splitlines() if "weather" in line or "tides" in line]
        terminal.type(" ".join(numbers))
        terminal.until("Which of the others")
        terminal.type("")
        terminal.until("Settled 2 tools")

    def decide(tool):
        return engine.call(tool, tool, city="Oslo")["decision"]

    assert [decide(tool["name"]) for tool in tools] == ["allow", "allow", "ask"]
